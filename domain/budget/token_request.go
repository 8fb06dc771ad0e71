package budget

import (
	"fmt"
	"time"

	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
)

const (
	// ReportWait is how long after an account's latest reservation an exchange waits for
	// others to report, if that could make room, before a person is asked.
	ReportWait = 30 * time.Second
	// QuietTime is how long nobody is asked again after a request that went unanswered.
	QuietTime = time.Hour
)

// TokenRequest asks people for more tokens. An account has one at a time, which all its exchanges share.
type TokenRequest struct {
	ApprovalID string    `json:"approval_id"`
	AgentID    string    `json:"agent_id"`
	CallID     string    `json:"call_id,omitzero"`
	Version    int64     `json:"version,omitzero" doc:"Of the budget."`
	Overrun    Overrun   `json:"overrun"`
	Grant      Amount    `json:"grant" doc:"What a yes adds to the limit."`
	ExpiresAt  time.Time `json:"expires_at"`
}

// Question is what people are asked.
func (r TokenRequest) Question() string {
	return fmt.Sprintf("May %s go %s tokens over %s? A yes adds %s tokens for this %s.",
		r.AgentID, r.Overrun.Over, titleOf(r.Overrun.Budget), r.Grant, r.Overrun.Per)
}

// Answer is how a request ended.
type Answer string

// The answers, which are spelt like the statuses of an approval.
const (
	Approved  Answer = "approved"
	Rejected  Answer = "rejected"
	Expired   Answer = "expired"
	Withdrawn Answer = "withdrawn"
)

// Asked opens a request for more tokens.
type Asked struct {
	Ledger `json:"ledger"`
}

// Answered ends it.
type Answered struct {
	Ledger     `json:"ledger"`
	ApprovalID string `json:"approval_id"`
	Answer     Answer `json:"answer" enum:"approved,rejected,expired,withdrawn"`
}

func (f Asked) Header() event.Envelope { return f.header("parley.budget.asked.v1") }

func (f Answered) Header() event.Envelope { return f.header("parley.budget.answered.v1") }

// Asking reports whether a request is open.
func (l Ledger) Asking() bool { return l.Question.ApprovalID != "" }

// Admit returns nil if an exchange's claim fits. Otherwise its error is fault.Held, or fault.OverBudget once people
// have refused. needsPerson says that it is held for a request, and not just for other exchanges to report.
func (l Ledger) Admit(c Claim, now time.Time) (needsPerson bool, _ error) {
	l = l.Under(c.Budget, c.Account)
	overrun, over := l.Overrun(c)
	switch {
	case !over:
		return false, nil
	case l.Asking():
		return true, l.Question.Held()
	case !overrun.Over.Exceeds(l.Reserved) && now.Sub(l.ReservedAt) < ReportWait:
		return false, fault.Held.New("other exchanges have reserved the rest of %s; send the request again, with wait", titleOf(l.Budget))
	case l.Rejected:
		return false, fault.OverBudget.New("%s, and a person has refused more", overrun)
	case now.Before(l.ExpiredAt.Add(QuietTime)):
		return false, fault.OverBudget.New("%s, and nobody answered the request for more", overrun)
	default:
		return true, fault.Held.New("%s", overrun)
	}
}

// Held is the refusal for an exchange that waits for the answer.
func (r TokenRequest) Held() error {
	return fault.Held.New("a person is being asked for more of %s, in the approval %s; send the request again, with wait", titleOf(r.Overrun.Budget), r.ApprovalID)
}

// Ask opens a request for a claim that needs a person, unless one is open. The caller gives its parties and its end.
// A yes adds the budget's limit once more, so that a loop comes back to people only after that much again.
func (l Ledger) Ask(c Claim, r TokenRequest, now time.Time) []event.Fact {
	if needsPerson, _ := l.Admit(c, now); !needsPerson || l.Asking() {
		return nil
	}
	l = l.Under(c.Budget, c.Account)
	r.Overrun, _ = l.Overrun(c)
	r.Version, r.Grant = l.Version, l.Limit
	if r.Overrun.Over.Exceeds(r.Grant) {
		r.Grant = r.Overrun.Over
	}
	l.Question = r
	return []event.Fact{Asked{l}}
}

// Moot reports whether the open request has lost its point: its period is over, or its budget has changed.
func (l Ledger) Moot(all Budgets, now time.Time) bool {
	current, exists := all.ByName.Get(l.Budget)
	return !l.Until.IsZero() && !now.Before(l.Until) || l.Budget != "" && (!exists || current.Version != l.Question.Version)
}

// Close records how the request with that approval ended.
func (l Ledger) Close(approvalID string, answer Answer, now time.Time) []event.Fact {
	if l.Question.ApprovalID != approvalID {
		return nil
	}
	switch {
	case l.Question.Version != l.Version:
		// The answer is about a limit that no longer holds.
	case answer == Approved:
		l.Granted = l.Granted.Plus(l.Question.Grant)
	case answer == Rejected:
		l.Rejected = true
	case answer == Expired:
		l.ExpiredAt = now
	}
	l.Question = TokenRequest{}
	return []event.Fact{Answered{l, approvalID, answer}}
}
