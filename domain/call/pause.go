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

const maxOpenQuestions = 1000

// Pause asks a person a question, and holds the call until the answer.
type Pause struct {
	approval.Question
	Place
	Release bool `json:"release,omitzero" doc:"The worker will not wait: offer the call again as soon as there is an answer."`
}

// Pause decides on a pause. If it is new, its approval has that id. asked has the request's key and digest.
func (t Tree) Pause(by access.Principal, id, approvalID string, pause Pause, asked Mark, now time.Time) (Placement, error) {
	c := t.Call(id)
	ask := Ask{Place: Place{cmp.Or(pause.Attempt, c.Attempt), pause.Branch}, Kind: KindQuestion, Key: asked.Key, Digest: asked.Digest}
	p, fresh, err := t.place(by, "id", id, ask, now)
	if err != nil {
		return Placement{}, err
	}
	if !fresh {
		p.Facts = t.withConsequences(now, p.Facts...)
		return p, nil
	}
	request, err := approval.Ask(approval.Parties{ApprovalID: approvalID, AgentID: c.AgentID, CallID: id}, pause.Question, now)
	if err != nil {
		return Placement{}, err
	}
	if c.overdue(now) {
		return Placement{}, fault.CallEnded.New("the call %s is past its deadline", id)
	}
	if len(c.questions) == maxOpenQuestions {
		return Placement{}, fault.LimitReached.New("the call already has %d questions open, which is the limit", maxOpenQuestions)
	}
	if c.Trust.Tainted() {
		request.Trust, request.LoweredBy = c.Trust, c.LoweredBy
	}
	request.Reason = c.Warning
	p.ID = approvalID
	p.Facts = append(c.entering(ask, approvalID), Paused{About{id}, request, pause.Release})
	p.Facts = t.withConsequences(now, p.Facts...)
	return p, nil
}

// PauseAt returns the event that asked a question in the call's journal.
func (c Call) PauseAt(approvalID string) event.Ref {
	number, _ := c.journal.byID.Get(approvalID)
	return event.Ref{Stream: c.Request.Ref.Stream, Revision: c.journal.entry(number).Revision}
}

// Asks reports whether the call is open and waits for the answer to that question.
func (c Call) Asks(approvalID string) bool { return c.Status.Open() && c.asks(approvalID) }

func (c Call) asks(approvalID string) bool { return slices.Contains(c.questions, approvalID) }

// Resume ends the wait for a question whose approval has come to that status.
func (t Tree) Resume(id, approvalID string, status approval.Status, now time.Time) []event.Fact {
	c := t.Call(id)
	if !c.Asks(approvalID) {
		return nil
	}
	c.answer(approvalID, false)
	resumed := c.resumption(now)
	resumed.ApprovalID = approvalID
	resumed.Unanswered = status == approval.StatusExpired
	return t.withTimeouts(now, resumed)
}

func (c *Call) answer(approvalID string, unanswered bool) {
	c.questions = slices.DeleteFunc(slices.Clone(c.questions), func(id string) bool { return id == approvalID })
	if number, known := c.journal.byID.Get(approvalID); known && unanswered {
		entry := c.journal.entry(number)
		entry.unanswered = true
		c.journal.put(entry)
	}
}
