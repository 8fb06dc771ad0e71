package call

import (
	"cmp"
	"slices"
	"time"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/approval"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
)

// Pause asks a person a question, and holds the call until the answer.
type Pause struct {
	approval.Question
	Attempt int  `json:"attempt,omitzero" doc:"The current one by default."`
	Release bool `json:"release,omitzero" doc:"The worker will not wait: offer the call again as soon as there is an answer."`
}

// Pause decides on a pause, whose approval will have that id.
func (t Tree) Pause(by access.Principal, id, approvalID string, pause Pause, now time.Time) ([]event.Fact, error) {
	c, err := t.held(by, id, cmp.Or(pause.Attempt, t.Call(id).Attempt))
	asked, badQuestion := approval.Ask(approval.Parties{ApprovalID: approvalID, AgentID: c.AgentID, CallID: id}, pause.Question, now)
	switch err = cmp.Or(err, badQuestion); {
	case err != nil:
		return nil, err
	case c.overdue(now):
		return nil, fault.CallEnded.New("the call %s is past its deadline", id)
	case c.Status == StatusWaiting:
		return nil, fault.CallWaiting.New("the call is already waiting for the approval %s", c.ApprovalID)
	default:
		return t.withTimeouts(now, Paused{About{id}, asked, pause.Release}), nil
	}
}

// Resume ends the wait for an approval that is over. A worker that has stayed
// goes on with its attempt; if it has gone, its claim lapses.
func (t Tree) Resume(id, approvalID string, now time.Time) []event.Fact {
	c := t.Call(id)
	if c.ApprovalID != approvalID {
		return nil
	}
	if c.released {
		return t.withTimeouts(now, Resumed{About: About{id}, ApprovalID: approvalID, RetryAt: now})
	}
	return t.withTimeouts(now, Resumed{About: About{id}, ApprovalID: approvalID, ClaimExpiresAt: now.Add(c.claimTTL)})
}

// withTimeouts adds to facts what keeps this true: a call's timeout stands
// still exactly while it, or a call below it, is waiting for a person.
func (t Tree) withTimeouts(now time.Time, facts ...event.Fact) []event.Fact {
	var affected []string
	for _, fact := range facts {
		_, pauses := fact.(Paused)
		if id := fact.Header().Subject; pauses || (t.waiting > 0 && t.Call(id).Status == StatusWaiting) {
			for ; id != "" && !slices.Contains(affected, id); id = parentOf(id) {
				affected = append(affected, id)
			}
		}
	}
	if len(affected) == 0 {
		return facts
	}
	for _, fact := range facts {
		t = t.Evolve(event.Event{Fact: fact, Stamp: event.Stamp{Recorded: now}})
	}
	for _, id := range affected {
		switch c, stopped := t.Call(id), t.waitsBelow(id); {
		case !c.Status.Open() || stopped == c.Deadline.IsZero():
		case stopped:
			facts = append(facts, Rescheduled{About: About{id}})
		default:
			facts = append(facts, Rescheduled{About{id}, now.Add(c.remaining)})
		}
	}
	return facts
}

func (t Tree) waitsBelow(id string) bool {
	if t.waiting > 0 {
		for c := range t.Subtree(id, "") {
			if c.Status == StatusWaiting {
				return true
			}
		}
	}
	return false
}
