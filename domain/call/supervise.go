package call

import (
	"cmp"
	"time"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/function"
)

const (
	// cancelBatch keeps one append well inside EventStoreDB's default limit.
	cancelBatch    = 200
	maxReasonBytes = 1000
)

// Cancellation asks to cancel a call and all below it.
type Cancellation struct {
	Reason string `json:"reason,omitzero" maxLength:"1000"`
}

// Cancel ends the open calls of a subtree, from the top and a batch at a time.
// Those that are left can no longer report, and Advance ends them too.
func (t Tree) Cancel(by access.Principal, id string, request Cancellation, now time.Time) ([]event.Fact, error) {
	switch top := t.Call(id); {
	case !top.Involves(by):
		return nil, Unknown("id")
	case by.Actor != top.Caller && !by.Can(access.Administer):
		return nil, fault.Forbidden.New("only its caller or an admin can cancel a call")
	}
	if err := event.CheckLine("reason", request.Reason, maxReasonBytes); err != nil {
		return nil, err
	}
	var facts []event.Fact
	for c := range t.family(id) {
		if len(facts) >= cancelBatch {
			break
		}
		if c.Status.Open() {
			facts = append(facts, c.cancel(cmp.Or(request.Reason, "cancelled by "+string(by.Actor)))...)
		}
	}
	return t.withConsequences(now, facts...), nil
}

func (c Call) cancel(reason string) []event.Fact {
	failure := function.Failure{Message: reason, Code: string(StatusCancelled)}
	return c.withdraw(StatusCancelled, Cancelled{c.outcome(StatusCancelled), failure})
}

// withdraw follows an outcome with word to the agent, if it has begun.
func (c Call) withdraw(status Status, outcome event.Fact) []event.Fact {
	if c.phase == StatusQueued {
		return []event.Fact{outcome}
	}
	return []event.Fact{outcome, Withdrawn{About{c.ID}, c.AgentID, status}}
}

// abandoned returns the call above this one that was cancelled or timed out, if any.
func (t Tree) abandoned(id string) *Call {
	for above := range t.ancestors(id) {
		if above.Status.Abandons() {
			return &above
		}
	}
	return nil
}

func (c Call) overdue(now time.Time) bool { return !c.Deadline.IsZero() && !now.Before(c.Deadline) }

// Grace is how long the server must have been listening before a claim of that
// length can lapse, so that its own downtime takes no work from a live worker.
func Grace(ttl time.Duration) time.Duration { return min(ttl, DefaultClaimTTL) }

// Advance decides what the passing of time does to a call.
func (t Tree) Advance(id string, listenedFor time.Duration, now time.Time) []event.Fact {
	c := t.Call(id)
	switch above := t.abandoned(id); {
	case !c.Status.Open():
		return nil
	case above != nil:
		return t.withConsequences(now, c.cancel("the call "+above.ID+" above it ended as "+string(above.Status))...)
	case c.overdue(now):
		failure := function.Failure{Message: "the call had no outcome by " + event.FormatTime(c.Deadline), Code: string(StatusTimedOut)}
		if c.lastError != "" {
			failure.Message += "; the last error was: " + c.lastError
		}
		return c.withdraw(StatusTimedOut, TimedOut{c.outcome(StatusTimedOut), failure})
	case !c.ClaimExpiresAt.IsZero() && !now.Before(c.ClaimExpiresAt) && listenedFor >= Grace(c.claimTTL):
		// A lapse during or just after a wait is no failure: workers come and go while a person takes days to answer, or a function sleeps.
		counted := !c.resumed && !c.Deadline.IsZero() && !c.lapsesInSleep()
		// Nor is it the function's fault if the server went away under its claim.
		counted = counted && listenedFor >= now.Sub(c.ClaimExpiresAt.Add(-c.claimTTL))
		failure := function.Failure{Message: "the worker did not renew its claim", Code: CodeClaimLapsed, Retryable: true}
		return t.withConsequences(now, c.interrupt(failure, counted, now))
	case !c.journal.run.quietAt.IsZero() && !now.Before(c.journal.run.quietAt):
		return t.withConsequences(now, t.afterQuiet(c))
	default:
		return nil
	}
}

// RetryDue reports whether the call's back-off is over.
func (c Call) RetryDue(now time.Time) bool { return !c.RetryAt.IsZero() && !now.Before(c.RetryAt) }

// Remind offers an attempt again that its agent has acked and not claimed.
func (c Call) Remind(first Requested) []event.Fact {
	if !c.Offered() {
		return nil
	}
	return []event.Fact{c.offer(first, c.AgentID, c.Attempt)}
}

func (c Call) offer(first Requested, agent string, attempt int) Requested {
	first.AgentID = agent
	first.Attempt = attempt
	first.StartsAt = time.Time{}
	first.Limited = c.turn != 0
	first.Deadline = c.Deadline
	first.TraceParent = c.TraceParent
	first.Cause = c.Request
	return first.lowered(c.Label())
}

// An offer that is passed over is made again after FirstReminder, and then after twice as long each time, up to LastReminder.
const (
	FirstReminder = 5 * time.Second
	LastReminder  = 10 * time.Minute
)
