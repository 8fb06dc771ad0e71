// Package call holds the rules for calls of agents' functions. A whole tree of
// calls is one aggregate, so its limits and its outcomes rest on one order.
package call

import (
	"cmp"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/table"
)

// Tree is a root call and all below it.
type Tree struct {
	calls          table.Table[*Call]
	size, waiting  int
	notes, entries int
	// successors counts the roots after the first, and rounds has the one that each replay of a trigger made.
	successors int
	rounds     table.Table[string]
	// members is everyone who made a call or was given one, beginning with the caller of the root.
	members []event.Actor
	owed    table.Table[owedAction]
	// hasSlept says that some timeout in it has been put off, by a sleep or a delay.
	hasSlept bool
	// erased says that some payload in it was, so no call of it can run again.
	erased bool
}

// Weight is roughly the memory that the state holds.
func (t Tree) Weight() int { return 1000*t.size + 8*t.notes + 600*t.entries }

// Call returns the zero Call for an id that is not in the tree.
func (t Tree) Call(id string) Call {
	if c, ok := t.calls.Get(sortKey(id)); ok && RootOf(c.ID) == RootOf(id) {
		return *c
	}
	return Call{}
}

// Ended reports whether a call has its outcome, or is being cancelled with one above it.
func (t Tree) Ended(id string) bool { return !t.Call(id).Status.Open() || t.abandoned(id) != nil }

// Has reports whether the actor takes part in the tree.
func (t Tree) Has(actor event.Actor) bool { return slices.Contains(t.members, actor) }

// Origin returns who made the call at the root, or "" for an empty tree.
func (t Tree) Origin() event.Actor {
	if len(t.members) == 0 {
		return ""
	}
	return t.members[0]
}

// Subtree yields a call and all below it, each parent before its children. With
// after, it begins behind that call.
func (t Tree) Subtree(id, after string) iter.Seq[Call] {
	return func(yield func(Call) bool) {
		if after == "" {
			after = id
			if !yield(t.Call(id)) {
				return
			}
		}
		for c := range t.calls.After(sortKey(after)) {
			if !strings.HasPrefix(c.ID, id+".") || !yield(*c) {
				return
			}
		}
	}
}

// family yields a call and all that work for it: those below it, and those that it has kept from the call that it retries.
func (t Tree) family(id string) iter.Seq[Call] {
	return func(yield func(Call) bool) {
		for queue := []string{id}; len(queue) > 0; queue = queue[1:] {
			// A subtree that a successor has adopted works for that successor, and is skipped. No id begins with "-".
			skipped := "-"
			for c := range t.Subtree(queue[0], "") {
				if c.adopter != "" && c.ID != queue[0] && !strings.HasPrefix(c.ID, skipped) {
					skipped = c.ID + "."
				}
				if strings.HasPrefix(c.ID+".", skipped) {
					continue
				}
				queue = append(queue, t.stillAdopted(c)...)
				if !yield(c) {
					return
				}
			}
		}
	}
}

// stillAdopted returns the children that a call has adopted, and that no later successor has taken from it.
func (t Tree) stillAdopted(c Call) []string {
	return slices.DeleteFunc(slices.Clone(c.adopted), func(id string) bool { return t.Call(id).adopter != c.ID })
}

// ancestors yields the calls that one works for, nearest first.
func (t Tree) ancestors(id string) iter.Seq[Call] {
	return func(yield func(Call) bool) {
		for above := t.Call(id).above(); above != "" && yield(t.Call(above)); {
			above = t.Call(above).above()
		}
	}
}

func (t Tree) with(c Call) Tree {
	t.calls = t.calls.With(sortKey(c.ID), &c)
	return t
}

// Evolve applies one event.
func (t Tree) Evolve(e event.Event) Tree {
	id, ok := callIn(e.Fact)
	if !ok {
		return t
	}
	before := t.Call(id)
	after := before
	switch fact := e.Fact.(type) {
	case Requested:
		if before.ID == "" {
			t, after = t.create(fact, &e)
		}
	case Matched:
		t = t.adopt(&after, t.Call(fact.ID))
	}
	t.entries -= after.journal.size
	after.evolve(&e)
	t.entries += after.journal.size
	if after.AgentID != before.AgentID {
		if before.ID != "" {
			t = t.handOver(&after, before.AgentID)
		}
		for _, member := range []event.Actor{after.Caller, event.AgentActor(after.AgentID)} {
			if !t.Has(member) {
				t.members = append(slices.Clip(t.members), member)
			}
		}
	}
	if before.Status == StatusWaiting {
		t.waiting--
	}
	if after.Status == StatusWaiting {
		t.waiting++
	}
	if _, ends := e.Fact.(End); ends {
		t = t.noteRetryable(after)
	}
	if moved, ok := e.Fact.(ActionMoved); ok {
		t = t.noteOwed(after, moved.ActionID)
	}
	t.erased = t.erased || e.Erased
	t.hasSlept = t.hasSlept || !after.timedFrom.IsZero()
	t.notes += len(after.Notes) - len(before.Notes)
	return t.with(after)
}

// create makes a call from its first request, and tells its parent and the call that it follows.
func (t Tree) create(fact Requested, e *event.Event) (Tree, Call) {
	c := newCall(fact, e)
	t.size++
	if fact.Parent != "" {
		parent := t.Call(fact.Parent)
		c.Warning = parent.Warning
		parent.children++
		parent.enterAsked(KindChild, fact.AgentID+"."+fact.Function, c.ID, e)
		t = t.with(parent)
	}
	if !c.follows {
		return t, c
	}
	former := t.Call(cmp.Or(fact.RetryOf, fact.ReplayOf))
	if fact.ReplayOf != "" {
		c.journal = former.journalForReplay()
	} else {
		c.journal = former.journalForRetry()
	}
	c.Warning = cmp.Or(c.Warning, former.Warning)
	former.Successor = c.ID
	if fact.Parent == "" {
		t.successors++
	}
	if fact.Round != "" {
		t.rounds = t.rounds.With(fact.Round, c.ID)
	}
	return t.with(former), c
}

// adopt makes a child that a successor has matched work for that successor.
func (t Tree) adopt(c *Call, child Call) Tree {
	if child.ID == "" || child.above() == c.ID {
		return t
	}
	child.adopter = c.ID
	child.Caller = event.AgentActor(c.AgentID)
	c.adopted = append(slices.Clip(c.adopted), child.ID)
	return t.with(child)
}

// childIDs returns those of the children that a call has adopted or made.
func (c Call) childIDs() []string {
	ids := slices.Clone(c.adopted)
	for n := range c.children {
		ids = append(ids, c.ID+"."+strconv.Itoa(n+1))
	}
	return ids
}

// handOver gives a call's children to the agent that has taken it over.
func (t Tree) handOver(c *Call, from string) Tree {
	if former := event.AgentActor(from); !slices.Contains(c.predecessors, former) {
		c.predecessors = append(slices.Clip(c.predecessors), former)
	}
	for _, id := range c.childIDs() {
		child := t.Call(id)
		child.Caller = event.AgentActor(c.AgentID)
		t = t.with(child)
	}
	return t
}
