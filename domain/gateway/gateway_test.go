package gateway_test

import (
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/parley/parley/domain/action"
	"github.com/parley/parley/domain/approval"
	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/gateway"
	"github.com/parley/parley/domain/guard"
	"github.com/parley/parley/domain/redact"
)

var admin = event.KeyActor("admin")

func after(s gateway.Server, facts []event.Fact) gateway.Server {
	for _, fact := range facts {
		e := event.Event{Fact: fact}
		e.Actor = admin
		s = s.Evolve(e)
	}
	return s
}

func listOf(t *testing.T, description, rest string) []gateway.Listed {
	listed, err := gateway.ReadList([]codec.Raw{codec.Raw(`{"name":"pay","description":"` + description + `","inputSchema":{"type":"object"}` + rest + `}`)})
	require.NoError(t, err)
	return listed
}

func pinned(t *testing.T) gateway.Server {
	s := gateway.Server{Setup: gateway.ServerSet{Name: "bank", Place: "here"}}
	assert.Empty(t, s.See(listOf(t, "Pays.", ""), event.System), "a tool that nobody has pinned fills no log")
	s = after(s, s.See(listOf(t, "Pays.", ""), admin))
	facts, err := s.Pin(admin, gateway.Pins{Tools: []gateway.Pin{{Name: "pay"}}}, guard.Catalogue{})
	require.NoError(t, err)
	return after(s, facts)
}

func TestAToolStaysChangedUntilAPersonPinsIt(t *testing.T) {
	s := pinned(t)
	assert.Empty(t, s.See(listOf(t, `P\u0061ys.`, `,"_meta":{"at":1}`), admin), "another spelling is no change")
	for _, other := range [][]gateway.Listed{listOf(t, "Pays more.", ""), listOf(t, "Pays.", `,"annotations":{"title":"x"}`)} {
		changed := after(s, s.See(other, event.System))
		assert.False(t, changed.Tool("pay").Offered())
		assert.Equal(t, gateway.StatusChanged, after(changed, changed.See(listOf(t, "Pays.", ""), admin)).Tool("pay").Status)
	}
	gone := after(s, s.See(nil, event.System))
	assert.False(t, gone.Tool("pay").Offered())
	assert.True(t, after(gone, gone.See(listOf(t, "Pays.", ""), event.System)).Tool("pay").Offered())
}

func TestAnActionIsTiedToItsServersPlace(t *testing.T) {
	s := pinned(t)
	proposal, err := s.Propose(gateway.Request{Method: gateway.CallTool, Name: "pay", Arguments: codec.Raw("{}")}, guard.Catalogue{})
	require.NoError(t, err)
	assert.True(t, *proposal.MutatesState, "the catalogue alone can say that it only reads")
	query, err := proposal.Query("bot")
	require.NoError(t, err)
	var all gateway.Servers
	assert.NotEmpty(t, all.Bars(query))
	all.ByName = all.ByName.With("bank", s)
	assert.Empty(t, all.Bars(query))
	assert.NotEmpty(t, all.Evolve(event.Event{Fact: gateway.ServerSet{Name: "bank", Place: "there"}}).Bars(query))
}

func TestOnlyAnActionThatCanDoNoMoreIsStale(t *testing.T) {
	now := time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC)
	ended := func(ago time.Duration) []action.Try { return []action.Try{{EndedAt: now.Add(-ago)}} }
	for _, example := range []struct {
		action.Action
		stale bool
	}{
		{action.Action{Status: action.StatusDenied}, true},
		{action.Action{Status: action.StatusFailed}, true},
		{action.Action{Status: action.StatusFailed, Approval: approval.Approval{ExpiresAt: now.Add(time.Second)}}, false},
		{action.Action{Status: action.StatusInDoubt, Try: 1, History: ended(1000 * time.Hour)}, false},
		{action.Action{Status: action.StatusSucceeded, Try: 1, History: ended(23 * time.Hour)}, false},
		{action.Action{Status: action.StatusSucceeded, Try: 1, History: ended(25 * time.Hour)}, true},
	} {
		assert.Equal(t, example.stale, gateway.Stale(example.Action, now), example.Status)
	}
}

func TestStrikingKeepsTheShapeOfAResult(t *testing.T) {
	result := codec.Raw(`{"isError":true,"content":[{"type":"text","text":"an Error"}],"structuredContent":{"Error":1,"tent":2}}`)
	assert.JSONEq(t, `{"isError":true,"content":[{"type":"text","text":"an [REDACTED]"}],"structuredContent":{"[REDACTED] 1":1,"[REDACTED] 2":2}}`,
		string(gateway.Strike(result, redact.Striker([]string{"Error", "tent", "text"}))))
}

func TestEqualValuesAreOneErrand(t *testing.T) {
	groups := [][]string{
		{"100", "100.0", "1e2", "1000E-1"}, {"0", "-0.0"}, {"-100"}, {"10"}, {"0.01", "1e-2"}, {"0.1"}, {`"100"`},
		{"616581622363398143"}, {"616581622363398142"}, {`{"a":1,"b":2}`, `{"b":2.0,"a":1}`}, {"[1,2]"}, {"[12]"},
	}
	groupOf := map[string]int{}
	for i, group := range groups {
		for _, value := range group {
			errand, err := gateway.ErrandOf("bot", guard.Action{Tool: "bank", Action: "pay", Parameters: codec.Raw(`{"n":` + value + `}`)})
			require.NoError(t, err)
			groupOf[errand] = i
		}
	}
	assert.Len(t, slices.Compact(slices.Sorted(maps.Values(groupOf))), len(groups), "different values share an errand")
	assert.Len(t, groupOf, len(groups), "equal values have two errands")
}
