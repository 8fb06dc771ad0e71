package limit

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/parley/parley/domain/function"
)

// turn is a call whose key is the first letter of its id, below those calls.
func turn(id string, above ...string) Turn {
	return Turn{Ticket: Ticket{CallID: id}, Key: id[:1], Origin: id, Above: above}
}

func queue(overall, byKey function.Bound, holders []Turn, lines ...[]Turn) Queue {
	q := Queue{Overall: NewLane(overall, holders, len(holders)), ByKey: map[string]*Lane{}, Lines: lines}
	for _, line := range lines {
		var own []Turn
		for _, holder := range holders {
			if holder.Key == line[0].Key {
				own = append(own, holder)
			}
		}
		q.ByKey[line[0].Key] = NewLane(byKey, own, len(own))
		for _, waiter := range line {
			if len(waiter.Above) > 0 {
				q.Recursive = append(q.Recursive, waiter)
			}
		}
	}
	return q
}

func TestWhoseTurnItIs(t *testing.T) {
	none, one, two, three := function.Bound{}, function.Bound{Concurrency: 1}, function.Bound{Concurrency: 2}, function.Bound{Concurrency: 3}
	busy, quiet := []Turn{turn("a1"), turn("a2"), turn("a3")}, []Turn{turn("b1")}
	for name, c := range map[string]struct {
		queue Queue
		want  string
	}{
		"keys take turns":                    {queue(three, none, nil, busy, quiet), "a1 b1 a2"},
		"a full key holds up no other":       {queue(three, one, []Turn{turn("a0")}, busy, quiet), "b1"},
		"a rate counts what has started":     {queue(function.Bound{Rate: 2}, none, []Turn{turn("a0")}, busy), "a1"},
		"limits that are gone hold nobody":   {queue(none, none, nil, busy), "a1 a2 a3"},
		"a call lends its place to one":      {queue(one, one, []Turn{turn("a0")}, []Turn{turn("a1"), turn("a2", "a0"), turn("a3", "a0")}), "a2"},
		"which lends it on":                  {queue(one, none, []Turn{turn("a0"), turn("a1", "a0")}, []Turn{turn("a2", "a0"), turn("a3", "a1", "a0")}), "a3"},
		"a lent place is counted once":       {queue(two, none, []Turn{turn("a0"), turn("a1", "a0")}, busy[1:]), "a2"},
		"nobody lends another key's place":   {queue(none, one, []Turn{turn("a0"), turn("b0")}, []Turn{turn("b1", "a0")}), ""},
		"a borrower is held to the rate too": {queue(function.Bound{Concurrency: 1, Rate: 1}, none, []Turn{turn("a0")}, []Turn{turn("a1", "a0")}), ""},
	} {
		var admitted []string
		for _, ticket := range c.queue.Admit() {
			admitted = append(admitted, ticket.CallID)
		}
		assert.Equal(t, c.want, strings.Join(admitted, " "), name)
	}
}

func TestOnlyARealDeadlockIsBroken(t *testing.T) {
	full := func(holders ...string) *Lane {
		var turns []Turn
		for _, id := range holders {
			turns = append(turns, turn(id))
		}
		return NewLane(function.Bound{Concurrency: len(holders)}, turns, 0)
	}
	waits := func(id, above string, lane *Lane) Waiter { return Waiter{turn(id, above), []*Lane{lane}} }
	f, g := full("f0"), full("g0")
	for name, c := range map[string]struct {
		waiters []Waiter
		want    string
	}{
		"two that call each other":           {[]Waiter{waits("g1", "f0", g), waits("f1", "g0", f)}, "g1"},
		"one that only waits for the circle": {[]Waiter{waits("f2", "e0", f), waits("g1", "f0", g), waits("f1", "g0", f)}, "g1"},
		"a holder is still at work":          {[]Waiter{waits("g1", "f0", full("g0", "g9")), waits("f1", "g0", f)}, ""},
		"a chain that ends in slow work":     {[]Waiter{waits("g1", "f0", g), waits("h1", "g0", full("h0"))}, ""},
	} {
		victim, found := Deadlocked(c.waiters)
		assert.Equal(t, []any{c.want, c.want != ""}, []any{victim.CallID, found}, name)
	}
}
