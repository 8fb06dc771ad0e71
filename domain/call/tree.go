// Package call holds the rules for calls of agents' functions. A whole tree of
// calls is one aggregate, so its limits and its outcomes rest on one order.
package call

import (
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/event"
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
	Parent         string         `json:"parent,omitzero"`
	Depth          int            `json:"depth" doc:"0 for a root."`
	Caller         event.Actor    `json:"caller"`
	AgentID        string         `json:"agent_id"`
	Function       string         `json:"function"`
	Capability     string         `json:"capability,omitzero"`
	Attempt        int            `json:"attempt"`
	MaxAttempts    int            `json:"max_attempts"`
	Consent        access.Consent `json:"consent" enum:"read,execute,admin"`
	Trust          trust.Level    `json:"trust"`
	Session        string         `json:"session,omitzero"`
	Progress       *float64       `json:"progress,omitzero" nullable:"false"`
	ApprovalID     string         `json:"approval_id,omitzero" doc:"What it is waiting for."`
	TraceParent    string         `json:"traceparent,omitzero"`
	CreatedAt      time.Time      `json:"created_at"`
	StartedAt      time.Time      `json:"started_at,omitzero"`
	EndedAt        time.Time      `json:"ended_at,omitzero"`
	Deadline       time.Time      `json:"deadline,omitzero" doc:"Absent once it has ended, and while its timeout stands still."`
	ClaimExpiresAt time.Time      `json:"claim_expires_at,omitzero"`
	RetryAt        time.Time      `json:"retry_at,omitzero"`

	// These are the events that hold its payloads. Latest has the outcome or the last error.
	Request event.Cause `json:"-"`
	Latest  event.Ref   `json:"-"`
	Notes   []int64     `json:"-"`
	Span    Span        `json:"-"`
	// Revision is that of the last event about it.
	Revision int64 `json:"-"`

	// predecessors had the call before its agent, and lastError is why its last attempt ended.
	predecessors []event.Actor
	lastError    string

	steps              table.Table[int64]
	stepCount          int
	notify, webhook    bool
	worker             string
	claimTTL           time.Duration
	children, failures int
	// remaining is what is left of a timeout that stands still.
	remaining time.Duration
	// released says that the worker has left for the wait, and resumed that it has not been heard from since.
	released, resumed bool
	// limited says that a refusal of a child is on the record.
	limited bool
}

// Target is agent.function.
func (c Call) Target() string { return c.AgentID + "." + c.Function }

// Involves reports whether the caller made the call, is its agent, or may read everything.
func (c Call) Involves(by access.Principal) bool {
	return c.ID != "" && (by.Actor == c.Caller || by.Is(c.AgentID) || by.Can(access.ReadAll))
}

// Offered reports whether the call waits for a worker to claim it.
func (c Call) Offered() bool { return c.Status == StatusQueued && c.RetryAt.IsZero() }

// Holds reports whether that attempt may still report.
func (c Call) Holds(attempt int) bool {
	return c.Status.Open() && c.Attempt == attempt && c.RetryAt.IsZero()
}

// Tree is a root call and all below it.
type Tree struct {
	calls         table.Table[*Call]
	size, waiting int
	notes, steps  int
	// members is everyone who made a call or was given one.
	members []event.Actor
}

// Weight is roughly the memory that the state holds.
func (t Tree) Weight() int { return 1000*t.size + 8*t.notes + 300*t.steps }

// Call returns the zero Call for an id that is not in the tree.
func (t Tree) Call(id string) Call {
	if c, ok := t.calls.Get(sortKey(id)); ok {
		return *c
	}
	return Call{}
}

// CalledOff reports whether a call, or one above it, was cancelled or has timed out.
func (t Tree) CalledOff(id string) bool {
	for ; id != ""; id = parentOf(id) {
		if t.Call(id).Status.Abandons() {
			return true
		}
	}
	return false
}

// Has reports whether the actor takes part in the tree.
func (t Tree) Has(actor event.Actor) bool { return slices.Contains(t.members, actor) }

// Subtree yields a call and all below it, each parent before its children. With
// after, it begins behind that call.
func (t Tree) Subtree(id, after string) iter.Seq[Call] {
	return func(yield func(Call) bool) {
		if after == "" {
			if after = id; !yield(t.Call(id)) {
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

// ancestors yields the calls above one, nearest first.
func (t Tree) ancestors(id string) iter.Seq[Call] {
	return func(yield func(Call) bool) {
		for above := parentOf(id); above != "" && yield(t.Call(above)); {
			above = parentOf(above)
		}
	}
}

// Evolve applies one event.
func (t Tree) Evolve(e event.Event) Tree {
	fact, ok := e.Fact.(interface{ about() string })
	if !ok {
		return t
	}
	before := t.Call(fact.about())
	after := before.evolve(&e)
	if before.ID == "" {
		t.size++
		if after.Parent != "" {
			parent := t.Call(after.Parent)
			parent.children++
			t.calls = t.calls.With(sortKey(parent.ID), &parent)
		}
	}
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
	t.steps += after.stepCount - before.stepCount
	t.notes += len(after.Notes) - len(before.Notes)
	t.calls = t.calls.With(sortKey(after.ID), &after)
	return t
}

// handOver gives a call's children to the agent that has taken it over.
func (t Tree) handOver(c *Call, from string) Tree {
	if former := event.AgentActor(from); !slices.Contains(c.predecessors, former) {
		c.predecessors = append(slices.Clip(c.predecessors), former)
	}
	for n := range c.children {
		child := t.Call(c.ID + "." + strconv.Itoa(n+1))
		child.Caller = event.AgentActor(c.AgentID)
		t.calls = t.calls.With(sortKey(child.ID), &child)
	}
	return t
}

// Predecessors returns, for a call's agent, those that had the call before. Their idempotency keys under it are now its own.
func (t Tree) Predecessors(by access.Principal, id string) []event.Actor {
	if c := t.Call(id); id != "" && by.Is(c.AgentID) {
		return c.predecessors
	}
	return nil
}

func (c Call) evolve(e *event.Event) Call {
	switch fact := e.Fact.(type) {
	case Requested:
		if c.ID == "" {
			c = Call{
				ID: fact.CallID, Parent: fact.Parent, Depth: strings.Count(fact.CallID, "."), Caller: fact.Caller,
				Function: fact.Function, Capability: fact.Capability, MaxAttempts: fact.MaxAttempts, Consent: fact.Consent,
				Trust: fact.Trust, Session: fact.Session, TraceParent: e.TraceParent, CreatedAt: e.Recorded, Deadline: fact.Deadline,
				Request: e.AsCause(), Span: fact.Span, notify: fact.Notify,
			}
		}
		c.Status, c.AgentID, c.Attempt, c.RetryAt = StatusQueued, fact.AgentID, fact.Attempt, time.Time{}
		c.worker, c.claimTTL, c.resumed = "", DefaultClaimTTL, false
	case Claimed:
		if c.StartedAt.IsZero() {
			c.StartedAt = e.Recorded
		}
		c.Status, c.worker, c.resumed = StatusRunning, fact.Worker, false
		c.ClaimExpiresAt, c.claimTTL = fact.ExpiresAt, fact.ExpiresAt.Sub(e.Recorded)
	case Interrupted:
		c.Status, c.RetryAt, c.ClaimExpiresAt, c.Latest = StatusQueued, fact.RetryAt, time.Time{}, e.Ref()
		if c.lastError = fmt.Sprintf("%.200s", fact.Error.Message); fact.Counted {
			c.failures++
		}
	case Noted:
		if c.Notes = append(slices.Clip(c.Notes), e.Revision); fact.Progress != nil {
			c.Progress = fact.Progress
		}
	case Stepped:
		c.steps, c.stepCount = c.steps.With(fact.Name, e.Revision), c.stepCount+1
	case Paused:
		c.Status, c.ApprovalID, c.ClaimExpiresAt, c.released = StatusWaiting, fact.Approval.ApprovalID, time.Time{}, fact.Release
	case Resumed:
		c.Status, c.ApprovalID, c.ClaimExpiresAt, c.RetryAt, c.resumed = StatusRunning, "", fact.ClaimExpiresAt, fact.RetryAt, true
		if !fact.RetryAt.IsZero() {
			c.Status = StatusQueued
		}
	case Rescheduled:
		c.remaining, c.Deadline = c.Deadline.Sub(e.Recorded), fact.Deadline
	case WebhookSet:
		c.webhook = true
	case Refused:
		c.limited = true
	case End:
		c.Status, c.EndedAt, c.Latest, c.ApprovalID = fact.End().Status, e.Recorded, e.Ref(), ""
		c.Deadline, c.ClaimExpiresAt, c.RetryAt = time.Time{}, time.Time{}, time.Time{}
	}
	c.Revision = e.Revision
	return c
}
