package call

import (
	"slices"
	"time"

	"github.com/parley/parley/domain/action"
	"github.com/parley/parley/domain/event"
)

// Reason is what a call waits for a person to do.
type Reason string

// The reasons. Where several hold, a call shows the first.
const (
	ReasonRestored Reason = "restored"
	ReasonDiverged Reason = "diverged"
	ReasonInDoubt  Reason = "in_doubt"
	ReasonQuestion Reason = "question"
	ReasonApproval Reason = "approval"
)

// waits counts what the call waits for, and gives the reason to show.
func (c Call) waits() (count int, reason Reason) {
	j := &c.journal
	if j.approvals.Len() > 0 {
		reason = ReasonApproval
	}
	if len(c.questions) > 0 {
		reason = ReasonQuestion
	}
	if j.run.awaited.Len() > 0 {
		reason = ReasonInDoubt
	}
	if j.run.diverged {
		count = 1
		reason = ReasonDiverged
	}
	if c.Held() {
		count++
		reason = ReasonRestored
	}
	return count + j.approvals.Len() + len(c.questions) + j.run.awaited.Len(), reason
}

// watched reports whether a waiting call's claim must still be renewed. It must while one of its actions
// is running: if the worker dies, only the lapse of the claim puts that action in doubt.
// Likewise only a lapse gets the call another worker for the end of a sleep.
func (c Call) watched() bool {
	return c.journal.run.acting.Len() > 0 || len(c.alarms) > 0 && c.phase == StatusRunning
}

// resumption ends one of a call's waits. A worker that has stayed goes on with its attempt; if it has gone, its claim lapses.
func (c Call) resumption(now time.Time) Resumed {
	resumed := Resumed{About: About{c.ID}}
	_, resumed.Reason = c.waits()
	if c.Held() {
		return resumed
	}
	if c.parked || c.QueuedFor == QueuedForSleep || c.released && c.phase == StatusRunning {
		resumed.RetryAt = now
	} else if c.phase == StatusRunning {
		resumed.ClaimExpiresAt = now.Add(c.claimTTL)
	}
	return resumed
}

// withConsequences adds to facts the changes of status and of timeouts that follow from them.
func (t Tree) withConsequences(now time.Time, facts ...event.Fact) []event.Fact {
	facts = t.withoutEndedSleeps(now, facts)
	if t.waiting == 0 && !slices.ContainsFunc(facts, beginsWait) {
		return facts
	}
	after := t.after(now, facts)
	for _, id := range subjects(facts) {
		c := after.Call(id)
		had, _ := t.Call(id).waits()
		switch has, reason := c.waits(); {
		case !c.Status.Open():
		case has < had:
			facts = append(facts, c.resumption(now))
		case has > 0 && c.watched() && (reason != c.Reason || c.ClaimExpiresAt.IsZero()):
			facts = append(facts, Blocked{About{id}, reason, now.Add(c.claimTTL)})
		case reason != c.Reason:
			facts = append(facts, Blocked{About: About{id}, Reason: reason})
		}
	}
	return t.withTimeouts(now, facts...)
}

func beginsWait(fact event.Fact) bool {
	switch fact := fact.(type) {
	case Entered:
		return fact.Status == action.StatusWaiting
	case ActionMoved:
		return fact.Status == action.StatusWaiting
	case Paused, BudgetAwaited, DoubtAwaited, Diverged:
		return true
	default:
		return false
	}
}

// withTimeouts adds to facts what keeps this true: a call's timeout stands
// still exactly while it, or a call below it, is waiting for a person.
func (t Tree) withTimeouts(now time.Time, facts ...event.Fact) []event.Fact {
	after := t.after(now, facts)
	var affected []string
	for _, id := range subjects(facts) {
		was := t.Call(id)
		is := after.Call(id)
		if (was.Status == StatusWaiting) != (is.Status == StatusWaiting) || len(was.adopted) != len(is.adopted) {
			for ; id != "" && !slices.Contains(affected, id); id = after.Call(id).above() {
				affected = append(affected, id)
			}
		}
	}
	for _, id := range affected {
		switch c, stopped := after.Call(id), after.waitsBelow(id); {
		case !c.Status.Open() || stopped == c.Deadline.IsZero():
		case stopped:
			facts = append(facts, Rescheduled{About: About{id}})
		default:
			facts = append(facts, Rescheduled{About: About{id}, Deadline: event.Later(now, c.timedFrom).Add(c.remaining)})
		}
	}
	return facts
}

func (t Tree) after(now time.Time, facts []event.Fact) Tree {
	for _, fact := range facts {
		t = t.Evolve(event.Event{Fact: fact, Stamp: event.Stamp{Recorded: now}})
	}
	return t
}

func subjects(facts []event.Fact) (ids []string) {
	for _, fact := range facts {
		if id := fact.Header().Subject; !slices.Contains(ids, id) {
			ids = append(ids, id)
		}
	}
	return ids
}

func (t Tree) waitsBelow(id string) bool {
	if t.waiting > 0 {
		for c := range t.family(id) {
			if c.Status == StatusWaiting {
				return true
			}
		}
	}
	return false
}
