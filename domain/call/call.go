package call

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/backup"
	"github.com/parley/parley/domain/budget"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/function"
	"github.com/parley/parley/domain/table"
	"github.com/parley/parley/domain/trust"
)

// Status is where a call stands.
type Status string

// The statuses. The last four are final.
const (
	StatusQueued    Status = "queued"
	StatusRunning   Status = "running"
	StatusWaiting   Status = "waiting"
	StatusSucceeded Status = "succeeded"
	StatusFailed    Status = "failed"
	StatusCancelled Status = "cancelled"
	StatusTimedOut  Status = "timed_out"
)

// Open reports whether a call in this status has no outcome yet.
func (s Status) Open() bool { return s == StatusQueued || s == StatusRunning || s == StatusWaiting }

// Abandons reports whether a call that ends so takes those below it along.
func (s Status) Abandons() bool { return s == StatusCancelled || s == StatusTimedOut }

// Call is one call without its payloads, which stay in the log.
type Call struct {
	ID             string         `json:"id"`
	Status         Status         `json:"status" enum:"queued,running,waiting,succeeded,failed,cancelled,timed_out"`
	Reason         Reason         `json:"reason,omitzero" enum:"restored,diverged,in_doubt,question,approval" doc:"Why it is waiting."`
	QueuedFor      QueuedFor      `json:"queued_for,omitzero" enum:"delay,sleep,limit" doc:"Why it is not on offer. A delay or a sleep ends at retry_at."`
	Detached       bool           `json:"detached,omitzero" doc:"Its parent does not wait for it."`
	Parent         string         `json:"parent,omitzero"`
	Depth          int            `json:"depth" doc:"0 for a root."`
	Caller         event.Actor    `json:"caller"`
	AgentID        string         `json:"agent_id"`
	Function       string         `json:"function"`
	Capability     string         `json:"capability,omitzero"`
	Attempt        int            `json:"attempt"`
	MaxAttempts    int            `json:"max_attempts"`
	Consent        access.Consent `json:"consent" enum:"read,execute,admin"`
	Trust          trust.Level    `json:"trust" doc:"That of its input, lowered by whatever it has since been handed."`
	LoweredBy      trust.Source   `json:"trust_lowered_by,omitzero"`
	Session        string         `json:"session,omitzero"`
	Progress       *float64       `json:"progress,omitzero" nullable:"false"`
	ApprovalID     string         `json:"approval_id,omitzero" doc:"The first approval that it is waiting for."`
	Worker         string         `json:"worker,omitzero" doc:"Who claimed its last attempt: the claim's name, or else its token's id."`
	RetryOf        string         `json:"retry_of,omitzero" doc:"The call whose journal it goes on from."`
	ReplayOf       string         `json:"replay_of,omitzero" doc:"The call whose work it does again."`
	Successor      string         `json:"successor,omitzero" doc:"The call that retries or replays it."`
	TraceParent    string         `json:"traceparent,omitzero"`
	CreatedAt      time.Time      `json:"created_at"`
	StartedAt      time.Time      `json:"started_at,omitzero"`
	EndedAt        time.Time      `json:"ended_at,omitzero"`
	Deadline       time.Time      `json:"deadline,omitzero" doc:"Absent once it has ended, and while its timeout stands still."`
	ClaimExpiresAt time.Time      `json:"claim_expires_at,omitzero"`
	RetryAt        time.Time      `json:"retry_at,omitzero" doc:"When it is next offered."`
	Erased         bool           `json:"erased,omitzero" doc:"Some of its payloads were erased, and placeholders stand for them."`
	Warning        string         `json:"warning,omitzero" doc:"Set if it, or the call that it comes of, was open at a restore."`

	// These are the events that hold its payloads. Latest has the outcome or the last error.
	Request event.Cause `json:"-"`
	Latest  event.Ref   `json:"-"`
	Notes   []int64     `json:"-"`
	Span    Span        `json:"-"`
	Webhook int64       `json:"-"`
	// Revision is that of the last event about it.
	Revision int64 `json:"-"`

	// predecessors had the call before its agent, and lastError is why its last attempt ended.
	predecessors []event.Actor
	lastError    string

	// phase is its status, but for any wait.
	phase     Status
	journal   journal
	questions []string
	// adopter is the successor that has kept it as a child, and adopted those that it has kept itself.
	adopter string
	adopted []string
	// origin is the call that began its journal, if that is another, and follows says that it has entries of another.
	origin            string
	follows, predates bool

	notify            bool
	token             string
	timeout, claimTTL time.Duration
	children          int
	// setbacks counts the attempts that ended in an error, and failures those of them that count against MaxAttempts.
	setbacks, failures int
	lapses             int
	retry              *function.RetryPolicy
	// remaining is what is left of a timeout that stands still, and timedFrom when the last sleep that it does not count ends.
	remaining time.Duration
	timedFrom time.Time
	// alarms are the ends of its sleeps that no worker is known to have seen.
	alarms []alarm
	// turn is the revision of its last Enqueued, if it has one.
	turn int64
	// released says that the worker has left for the wait, and resumed that it has not been heard from since.
	released, resumed bool
	// parked says that no attempt is under way until a wait ends, and answered that one has while others go on.
	parked, answered bool
	// limited says that a refusal of a child is on the record.
	limited bool
	// budget is the one that the caller of a root gave its tree.
	budget *budget.Cap
	// restored is set while a restore holds it, and skipped is how many numbers its next attempt leaves out.
	restored *restoreHold
	skipped  int
}

// Target is agent.function.
func (c Call) Target() string { return c.AgentID + "." + c.Function }

// Involves reports whether the caller made the call, is its agent, or may read everything.
func (c Call) Involves(by access.Principal) bool {
	return c.ID != "" && (by.Actor == c.Caller || by.Is(c.AgentID) || by.Can(access.ReadAll))
}

// workedOnBy reports whether the caller has the call, or had it before a takeover.
func (c Call) workedOnBy(by access.Principal) bool {
	return c.ID != "" && (by.Is(c.AgentID) || slices.Contains(c.predecessors, by.Actor))
}

// above is the id of the call that this one works for, and empty for a root.
func (c Call) above() string { return cmp.Or(c.adopter, c.Parent) }

// Offered reports whether the call waits for a worker to claim it.
func (c Call) Offered() bool { return c.phase == StatusQueued && !c.betweenAttempts() }

func (c Call) betweenAttempts() bool { return !c.RetryAt.IsZero() || c.parked || c.QueuedFor != "" }

// Withdrawn reports whether the call was ended under its worker.
func (c Call) Withdrawn() bool { return c.Status.Abandons() || c.journal.ruling.choice == FailCall }

// Underway reports whether a worker has begun the current attempt.
func (c Call) Underway() bool { return c.phase == StatusRunning }

// Holds reports whether that attempt may still report.
func (c Call) Holds(attempt int) bool {
	return c.Status.Open() && c.Attempt == attempt && !c.betweenAttempts()
}

func newCall(fact Requested, e *event.Event) Call {
	return Call{
		ID: fact.CallID, Parent: fact.Parent, Depth: strings.Count(fact.CallID, "."), Caller: fact.Caller,
		Function: fact.Function, Capability: fact.Capability, MaxAttempts: fact.MaxAttempts, Consent: fact.Consent,
		Trust: fact.Trust, LoweredBy: fact.LoweredBy, Session: fact.Session, TraceParent: e.TraceParent, CreatedAt: e.Recorded, Deadline: fact.Deadline,
		RetryOf: fact.RetryOf, ReplayOf: fact.ReplayOf, Request: e.AsCause(), Span: fact.Span, notify: fact.Notify,
		Detached: fact.Detached, retry: fact.Retry, timedFrom: fact.StartsAt,
		timeout: fact.Deadline.Sub(event.Later(e.Recorded, fact.StartsAt)), origin: fact.Origin, follows: fact.RetryOf+fact.ReplayOf != "", predates: fact.Format == 0,
	}
}

func (c *Call) evolve(e *event.Event) {
	c.Erased = c.Erased || e.Erased
	switch fact := e.Fact.(type) {
	case Requested:
		if fact.Attempt != c.Attempt || c.phase == "" {
			c.startAttempt(fact)
		}
	case Enqueued:
		c.AgentID = fact.AgentID
		c.RetryAt = time.Time{}
		c.QueuedFor = QueuedForLimit
		c.turn = e.Revision
	case Claimed:
		c.dropAlarms(e.Recorded)
		c.StartedAt = cmp.Or(c.StartedAt, e.Recorded)
		c.journal.run.journaled = c.journal.run.journaled || fact.Journal
		c.phase = StatusRunning
		c.Worker = fact.Worker
		c.token = fact.TokenID
		c.resumed = false
		c.ClaimExpiresAt = fact.ExpiresAt
		c.claimTTL = fact.ExpiresAt.Sub(e.Recorded)
	case Interrupted:
		c.noteInterruption(fact, e)
	case Noted:
		c.Notes = append(slices.Clip(c.Notes), e.Revision)
		if fact.Progress != nil {
			c.Progress = fact.Progress
		}
	case Paused, Blocked, Resumed:
		c.wait(e)
	case Rescheduled:
		if !c.Deadline.IsZero() {
			c.remaining = c.Deadline.Sub(event.Later(e.Recorded, c.timedFrom))
		}
		c.timedFrom = cmp.Or(fact.From, c.timedFrom)
		c.Deadline = fact.Deadline
	case WebhookSet:
		c.Webhook = e.Revision
	case Exposed:
		c.Trust, c.LoweredBy = fact.Trust, fact.LoweredBy
	case BudgetSet, BudgetAwaited:
		c.noteBudget(e)
	case backup.Held:
		c.noteHeld(fact)
	case backup.Released:
		c.restored = nil
	case Refused:
		c.limited = true
	case End:
		c.phase = fact.End().Status
		c.Reason = ""
		c.QueuedFor = ""
		c.EndedAt = e.Recorded
		c.Latest = e.Ref()
		c.Deadline = time.Time{}
		c.ClaimExpiresAt = time.Time{}
		c.RetryAt = time.Time{}
	default:
		c.record(e)
	}
	c.Status = c.phase
	c.ApprovalID = ""
	c.Revision = e.Revision
	if c.Reason != "" {
		c.Status = StatusWaiting
		c.ApprovalID = c.firstApproval()
	}
}

func (c *Call) wait(e *event.Event) {
	switch fact := e.Fact.(type) {
	case Paused:
		c.dropAlarms(e.Recorded)
		c.enterAsked(KindQuestion, "", fact.Approval.ApprovalID, e)
		c.questions = append(slices.Clip(c.questions), fact.Approval.ApprovalID)
		c.released = c.released || fact.Release
		c.phase = StatusRunning
		c.Reason = cmp.Or(c.Reason, ReasonQuestion)
		c.ClaimExpiresAt = time.Time{}
		c.answered = false
	case Blocked:
		c.dropAlarms(e.Recorded)
		c.Reason = fact.Reason
		c.ClaimExpiresAt = fact.ClaimExpiresAt
		c.answered = false
	case Resumed:
		c.answer(fact.ApprovalID, fact.Unanswered)
		c.noteAnswerWhileHeld()
		c.Reason = fact.Reason
		c.ClaimExpiresAt = fact.ClaimExpiresAt
		c.resumed = true
		c.answered = fact.Reason != ""
		if !fact.RetryAt.IsZero() {
			c.endAttempt(fact.RetryAt)
		}
	}
}

func (c *Call) startAttempt(fact Requested) {
	c.phase = StatusQueued
	c.AgentID = fact.AgentID
	c.Attempt = fact.Attempt
	c.skipped = 0
	c.RetryAt = fact.StartsAt
	c.QueuedFor = ""
	if !fact.StartsAt.IsZero() {
		c.QueuedFor = QueuedForDelay
	}
	c.Worker = ""
	c.token = ""
	c.claimTTL = DefaultClaimTTL
	c.resumed = false
	c.released = false
	c.journal.startRun()
}

func (c *Call) noteInterruption(fact Interrupted, e *event.Event) {
	c.endAttempt(fact.RetryAt)
	if fact.Asleep {
		// Going to sleep is no error.
		c.QueuedFor = QueuedForSleep
		return
	}
	c.Latest = e.Ref()
	c.lastError = fmt.Sprintf("%.200s", fact.Error.Message)
	c.setbacks++
	if fact.Error.Code == CodeClaimLapsed {
		c.lapses++
	}
	if fact.Counted {
		c.failures++
	}
}

func (c *Call) endAttempt(retryAt time.Time) {
	c.phase = StatusQueued
	c.QueuedFor = ""
	c.RetryAt = retryAt
	c.ClaimExpiresAt = time.Time{}
	c.parked = retryAt.IsZero()
	c.journal.run.hold = hold{}
	c.journal.run.acting = table.Table[string]{}
}

func (c *Call) firstApproval() string {
	if len(c.questions) > 0 {
		return c.questions[0]
	}
	for id := range c.journal.approvals.Under("") {
		return id
	}
	return ""
}
