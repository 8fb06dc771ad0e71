package call

import (
	"time"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/approval"
	"github.com/parley/parley/domain/backup"
	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/function"
	"github.com/parley/parley/domain/notice"
	"github.com/parley/parley/domain/trust"
)

// Streams has one stream for each tree of calls, named by its root.
var Streams = event.Category{Name: "calls", Facts: append([]event.Fact{
	Requested{}, Claimed{}, Succeeded{}, Failed{}, Cancelled{}, TimedOut{}, Withdrawn{},
	Interrupted{}, Noted{}, Paused{}, Blocked{}, Resumed{}, Rescheduled{}, WebhookSet{}, Refused{}, Exposed{}, Enqueued{},
	BudgetSet{}, BudgetAwaited{}, backup.Held{}, backup.Released{},
}, journalFacts...)}

// journalFormat is in the request of each call whose journal has its actions.
const journalFormat = 1

// About names the call that a fact is about.
type About struct {
	CallID string `json:"call_id"`
}

func (a About) about() string { return a.CallID }

// header sends the event to that agent's inbox, if one is named.
func (a About) header(eventType, agent string) event.Envelope {
	header := event.Envelope{Type: eventType, Subject: a.CallID, CorrelationID: RootOf(a.CallID)}
	if agent != "" {
		header.Address = event.Unicast(agent)
	}
	return header
}

// Requested offers a call to its agent. There is one for each attempt, and another if an offer was passed over.
// A call that is delayed or limited begins with one for attempt 0, which goes to no inbox.
type Requested struct {
	About
	Parent      string                `json:"parent,omitzero"`
	Caller      event.Actor           `json:"caller"`
	AgentID     string                `json:"agent_id"`
	Function    string                `json:"function"`
	Capability  string                `json:"capability,omitzero" doc:"Set if any holder of it will do."`
	Input       codec.Raw             `json:"input"`
	Attempt     int                   `json:"attempt"`
	MaxAttempts int                   `json:"max_attempts"`
	Deadline    time.Time             `json:"deadline,omitzero" doc:"Absent while the timeout stands still."`
	Consent     access.Consent        `json:"consent" enum:"read,execute,admin"`
	Trust       trust.Level           `json:"trust"`
	LoweredBy   trust.Source          `json:"trust_lowered_by,omitzero"`
	Session     string                `json:"session,omitzero"`
	Notify      bool                  `json:"notify,omitzero" doc:"The outcome goes to the caller's inbox."`
	Span        Span                  `json:"span,omitzero"`
	Format      int                   `json:"journal_format,omitzero" doc:"Absent if the call is from a release that kept actions out of the journal."`
	RetryOf     string                `json:"retry_of,omitzero" doc:"The call whose journal this one goes on from."`
	Origin      string                `json:"origin,omitzero" doc:"With retry_of: the call that began that journal."`
	ReplayOf    string                `json:"replay_of,omitzero" doc:"The call whose work this one does again."`
	Round       string                `json:"round,omitzero" doc:"Names the trigger's replay that made it."`
	Detached    bool                  `json:"detached,omitzero" doc:"Its parent does not wait for it."`
	Retry       *function.RetryPolicy `json:"retry,omitzero" nullable:"false"`
	StartsAt    time.Time             `json:"starts_at,omitzero" doc:"Only for attempt 0: when the first attempt is due."`
	Limited     bool                  `json:"limited,omitzero" doc:"It has waited for its turn under a function's limits."`

	TraceParent string      `json:"-"`
	Cause       event.Cause `json:"-"`
}

// Span is set where the server exports a span for the call. The event's traceparent then names that span.
type Span struct {
	ID     string `json:"id"`
	Parent string `json:"parent,omitzero" doc:"The traceparent that it is a child of."`
}

// Claimed starts an attempt, or renews its claim.
type Claimed struct {
	About
	Attempt   int       `json:"attempt"`
	Worker    string    `json:"worker,omitzero"`
	ExpiresAt time.Time `json:"expires_at"`
	TokenID   string    `json:"token_id,omitzero"`
	Journal   bool      `json:"journal,omitzero"`
	Limited   bool      `json:"limited,omitzero" doc:"The call has waited for its turn under a function's limits."`
}

// Outcome is what every end of a call has.
type Outcome struct {
	About
	Status     Status `json:"status" enum:"succeeded,failed,cancelled,timed_out"`
	Target     string `json:"target" doc:"agent.function"`
	Attempt    int    `json:"attempt"`
	Notified   string `json:"notified,omitzero" doc:"The caller, if the event goes to its inbox."`
	Webhook    bool   `json:"webhook,omitzero" doc:"The event is also posted to the caller's webhook."`
	ApprovalID string `json:"approval_id,omitzero" doc:"The approval that the call was waiting for."`
}

// End is a fact that ends a call.
type End interface{ End() Outcome }

// End implements End.
func (o Outcome) End() Outcome { return o }

// Succeeded is the outcome with a result.
type Succeeded struct {
	Outcome
	Result codec.Raw `json:"result"`
}

// Failed is the outcome of an error that is final, or of the last attempt.
type Failed struct {
	Outcome
	Error function.Failure `json:"error"`
}

// Cancelled is the outcome of cancelling the call or one above it.
type Cancelled struct {
	Outcome
	Error function.Failure `json:"error"`
}

// TimedOut is the outcome of passing the deadline.
type TimedOut struct {
	Outcome
	Error function.Failure `json:"error"`
}

// Payload returns the result or the error of a fact that ends a call or an attempt.
func Payload(fact event.Fact) (codec.Raw, *function.Failure) {
	switch fact := fact.(type) {
	case Succeeded:
		return fact.Result, nil
	case Failed:
		return nil, &fact.Error
	case Cancelled:
		return nil, &fact.Error
	case TimedOut:
		return nil, &fact.Error
	case Interrupted:
		return nil, &fact.Error
	default:
		return nil, nil
	}
}

// Withdrawn tells the agent that is working on a call to stop.
type Withdrawn struct {
	About
	AgentID string `json:"agent_id"`
	Status  Status `json:"status" enum:"cancelled,timed_out,failed"`
}

// Interrupted ends an attempt without an outcome.
type Interrupted struct {
	About
	Attempt int              `json:"attempt"`
	Error   function.Failure `json:"error"`
	Counted bool             `json:"counted" doc:"Whether it counts against max_attempts."`
	RetryAt time.Time        `json:"retry_at,omitzero" doc:"Absent if the next attempt waits for a person's answer."`
	Asleep  bool             `json:"asleep,omitzero" doc:"The next attempt waits for the end of a sleep."`
}

// Noted records what a function says of its work.
type Noted struct {
	About
	Note
}

// Paused records that a call waits for a person. The approval is opened from it.
type Paused struct {
	About
	Approval approval.Requested `json:"approval"`
	Release  bool               `json:"release,omitzero"`
}

// Blocked records what a call waits for, where a Paused does not say it all.
type Blocked struct {
	About
	Reason         Reason    `json:"reason" enum:"restored,diverged,in_doubt,question,approval"`
	ClaimExpiresAt time.Time `json:"claim_expires_at,omitzero" doc:"Absent if the claim needs no renewing."`
}

// Resumed records that one wait is over. It has one of the two times, unless the call is on offer or about to be.
type Resumed struct {
	About
	ApprovalID     string    `json:"approval_id,omitzero" doc:"If the wait was for a question."`
	Unanswered     bool      `json:"unanswered,omitzero" doc:"That question expired."`
	Reason         Reason    `json:"reason,omitzero" enum:"restored,diverged,in_doubt,question,approval" doc:"What the call still waits for."`
	ClaimExpiresAt time.Time `json:"claim_expires_at,omitzero"`
	RetryAt        time.Time `json:"retry_at,omitzero"`
}

// Rescheduled stops a call's timeout, starts it again, or puts it off.
type Rescheduled struct {
	About
	Deadline time.Time `json:"deadline,omitzero" doc:"Absent when the timeout stops."`
	From     time.Time `json:"from,omitzero" doc:"The end of a sleep or a delay, until which the timeout does not run."`
}

// WebhookSet says where to tell of the outcome. It is apart from Requested, which the agent reads.
type WebhookSet struct {
	About
	notice.Recipient
}

// Refused records that a limit kept a call from having another child.
type Refused struct {
	About
	Target string `json:"target"`
	Reason string `json:"reason"`
}

func (f Requested) Header() event.Envelope {
	header := f.header("parley.call.requested.v1", "")
	if f.Attempt > 0 {
		header.Address = event.Unicast(f.AgentID)
	}
	header.TraceParent = f.TraceParent
	header.CausationID = f.Cause.ID
	header.Cause = f.Cause.Ref
	return header
}

func (f Claimed) Header() event.Envelope { return f.header("parley.call.claimed.v1", "") }

func (f Succeeded) Header() event.Envelope { return f.header("parley.call.succeeded.v1", f.Notified) }

func (f Failed) Header() event.Envelope { return f.header("parley.call.failed.v1", f.Notified) }

func (f Cancelled) Header() event.Envelope { return f.header("parley.call.cancelled.v1", f.Notified) }

func (f TimedOut) Header() event.Envelope { return f.header("parley.call.timed_out.v1", f.Notified) }

func (f Withdrawn) Header() event.Envelope { return f.header("parley.call.withdrawn.v1", f.AgentID) }

func (f Interrupted) Header() event.Envelope { return f.header("parley.call.interrupted.v1", "") }

func (f Noted) Header() event.Envelope { return f.header("parley.call.noted.v1", "") }

func (f Paused) Header() event.Envelope { return f.header("parley.call.paused.v1", "") }

func (f Blocked) Header() event.Envelope { return f.header("parley.call.blocked.v1", "") }

func (f Resumed) Header() event.Envelope { return f.header("parley.call.resumed.v1", "") }

func (f Rescheduled) Header() event.Envelope { return f.header("parley.call.rescheduled.v1", "") }

func (f WebhookSet) Header() event.Envelope { return f.header("parley.call.webhook_set.v1", "") }

func (f Refused) Header() event.Envelope { return f.header("parley.call.refused.v1", "") }
