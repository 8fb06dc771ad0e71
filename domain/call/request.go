package call

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/budget"
	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/function"
	"github.com/parley/parley/domain/notice"
	"github.com/parley/parley/domain/trust"
)

const (
	defaultTimeout = 15 * time.Minute
	// limitedTimeout is the default for a function with limits, whose calls are meant to queue.
	limitedTimeout = 24 * time.Hour
	// MaxTimeout is the longest that a call may be given.
	MaxTimeout = 30 * 24 * time.Hour
)

// Request asks for a call.
type Request struct {
	Target      string          `json:"target,omitzero" example:"billing.refund" doc:"agent.function; or else give capability and function."`
	Capability  string          `json:"capability,omitzero"`
	Function    string          `json:"function,omitzero"`
	Input       codec.Raw       `json:"input,omitzero" doc:"Any JSON value; {} if left out."`
	Timeout     string          `json:"timeout,omitzero" doc:"For the whole call, time in the queue included. By default 15m, or 24h if the function has limits, and the pauses of its retry policy."`
	MaxAttempts int             `json:"max_attempts,omitzero" minimum:"1" maximum:"100" doc:"By default that of the function's retry policy, or 3."`
	Parent      string          `json:"parent,omitzero" doc:"A call that the caller is working on."`
	Consent     access.Consent  `json:"consent,omitzero" enum:"read,execute,admin" doc:"The parent's by default, and execute for a root."`
	Trust       trust.Level     `json:"trust,omitzero" doc:"Lowers the trust that the call would have."`
	Session     string          `json:"session,omitzero" doc:"Names the memory that related calls share. The parent's by default."`
	Notify      *bool           `json:"notify,omitzero" nullable:"false" doc:"Put the outcome in the caller's inbox. The default is false over HTTP, and true for the command."`
	Webhook     *notice.Webhook `json:"webhook,omitzero" doc:"Where to post the outcome."`
	TraceParent string          `json:"traceparent,omitzero"`
	Budget      *budget.Cap     `json:"budget,omitzero" nullable:"false" doc:"Limits what the whole tree spends. Only a root can have one."`
	Detached    bool            `json:"detached,omitzero" doc:"The parent will not wait for it. It then borrows no place under a limit, and its sleeps put off no timeout above it."`
	// Schedule delays the call. Its timeout runs from then.
	event.Schedule
	// Place is within the parent.
	Place
}

// Order is a Request that is well formed, with what the server has worked out for it.
type Order struct {
	Request
	timeout time.Duration

	// Agent is who gets the call. Check leaves it empty for a capability.
	Agent string
	// Declared is the function as that agent has it, but that a trigger may have given it another retry policy.
	Declared function.Function
	// Origin is the trust of a root. It can lower that of a child.
	Origin    trust.Label
	Recipient notice.Recipient
	Cause     event.Cause
	// NewSpan is the id of the call's span, if the server exports spans.
	NewSpan string
	// Asked has the request's idempotency key and digest, by which its parent knows it.
	Asked Mark
	// Unassignable is why no agent can take the call, which matters only if it is new.
	Unassignable error
}

// Check refuses a request that is wrong whatever the state of the mesh.
func (r Request) Check(maxInputBytes int) (Order, error) {
	o := Order{Request: r}
	if o.Input == nil {
		o.Input = codec.Raw("{}")
	}
	if err := o.resolveTarget(); err != nil {
		return o, err
	}
	timeout, err := event.ParseSpan("timeout", r.Timeout, 0, time.Millisecond, MaxTimeout)
	if err != nil {
		return o, err
	}
	o.timeout = timeout
	if err := function.CheckAttempts(r.MaxAttempts); err != nil {
		return o, err
	}
	if r.Parent != "" {
		if err := CheckID("parent", r.Parent); err != nil {
			return o, err
		}
	}
	if err := o.checkBudget(); err != nil {
		return o, err
	}
	if r.Session != "" {
		if err := access.CheckName("session", r.Session); err != nil {
			return o, err
		}
	}
	if r.Webhook != nil {
		if err := r.Webhook.Check(); err != nil {
			return o, fault.Within("webhook", err)
		}
	}
	return o, fault.First(
		r.Consent.Check(),
		r.Trust.Check(),
		r.Place.Check(),
		event.CheckOptional("traceparent", r.TraceParent),
		codec.CheckData("input", o.Input, maxInputBytes),
	)
}

// resolveTarget checks whom the order is for, and splits a target into its agent and its function.
func (o *Order) resolveTarget() (err error) {
	switch {
	case o.Target != "" && o.Capability+o.Function != "":
		return fault.InvalidField.At("target", "give target, or capability and function, not both")
	case o.Target != "":
		o.Agent, o.Function, err = function.ParseTarget(o.Target)
		return err
	case o.Capability == "":
		return fault.InvalidField.At("target", "give target as agent.function, or capability and function")
	default:
		return fault.First(access.CheckName("capability", o.Capability), access.CheckName("function", o.Function))
	}
}

// Limits stop agents that call, or forward to, one another without end.
type Limits struct{ Depth, Size int }

// The most that Limits may be. Ids hold no more levels, and a node keeps an active tree in memory.
const (
	MaxDepth = 100
	MaxSize  = 1_000_000
)

// Breach says which limit something at that depth, joining so many others, would pass. It is "" for none.
func (l Limits) Breach(depth, others int) string {
	switch {
	case depth > l.Depth:
		return fmt.Sprintf("it would be %d steps from where the work began, and the limit is %d (--max-depth)", depth, l.Depth)
	case others >= l.Size:
		return fmt.Sprintf("%d have already come of the same beginning, which is the limit (--max-tree-size)", others)
	default:
		return ""
	}
}

// Err is the refusal that the fact records.
func (f Refused) Err() error {
	return fault.LimitReached.New("%s was not called: %s", f.Target, f.Reason)
}

// Request decides on a call. root is the tree's id.
func (t Tree) Request(by access.Principal, root string, o Order, limits Limits, now time.Time) (Placement, error) {
	if o.Parent != "" {
		return t.requestChild(by, o, limits, now)
	}
	if t.size > 0 {
		return Placement{ID: root}, nil
	}
	facts, err := o.facts(by, root, Call{}, now)
	return Placement{ID: root, Facts: t.starting(o.withBudget(root, facts), o.Declared.Limits, now)}, err
}

func (t Tree) requestChild(by access.Principal, o Order, limits Limits, now time.Time) (Placement, error) {
	parent := t.Call(o.Parent)
	ask := Ask{
		Place: o.Place, Kind: KindChild, Key: o.Asked.Key, Digest: o.Asked.Digest,
		Name: cmp.Or(o.Target, o.Capability+"."+o.Function), Request: o.Input, Starts: o.Unassignable == nil,
	}
	p, fresh, err := t.place(by, "parent", o.Parent, ask, now)
	if err != nil {
		return Placement{}, err
	}
	id := parent.ID + "." + strconv.Itoa(parent.children+1)
	var failed Call
	if fresh {
		failed = t.childToRetry(parent, ask.Digest)
	} else if len(p.Facts) > 0 && p.ID != "" && p.Earlier.CallID != parent.ID {
		// A successor keeps the children that succeeded or are open, and gives the others successors.
		matched, _ := p.Facts[0].(Matched)
		matched.ID = t.Latest(p.ID).ID
		if t.Call(matched.ID).unsuccessful() {
			failed = t.Call(matched.ID)
			matched.ID = id
		}
		p.ID = matched.ID
		p.Facts[0] = matched
		if adopted := t.Call(matched.ID); adopted.Status.Open() && !adopted.Detached {
			p.Facts = append(p.Facts, t.postpone(parent, adopted.timedFrom, now)...)
		}
	}
	if !fresh && failed.ID == "" {
		p.Facts = t.withConsequences(now, p.Facts...)
		return p, nil
	}
	if failed.Held() {
		return Placement{}, errHeldBack(failed)
	}
	if reason := limits.Breach(parent.Depth+1, t.size); reason != "" && o.Unassignable == nil {
		facts, err := parent.refuseChild(o.Agent+"."+o.Function, reason)
		return Placement{Facts: facts}, err
	}
	facts, err := o.facts(by, id, parent, now)
	if err != nil {
		return Placement{}, err
	}
	if fresh {
		p.ID = id
		p.Facts = append(p.Facts, parent.entering(ask, id)...)
	}
	if failed.ID != "" {
		requested, _ := facts[0].(Requested)
		requested.RetryOf = failed.ID
		requested.Origin = failed.Origin()
		facts[0] = requested.lowered(failed.Label())
	}
	p.Facts = t.withConsequences(now, t.starting(append(p.Facts, facts...), o.Declared.Limits, now)...)
	return p, nil
}

// facts makes the call that an order asks for. parent is the zero Call for a root.
func (o Order) facts(by access.Principal, id string, parent Call, now time.Time) ([]event.Fact, error) {
	ceiling := access.ConsentExecute
	if by.Can(access.Administer) {
		ceiling = access.ConsentAdmin
	}
	ceiling = cmp.Or(parent.Consent, ceiling)
	_, hasInbox := by.Actor.Agent()
	label := trust.Worst(parent.Label(), o.Origin)
	label = trust.Worst(cmp.Or(label, trust.Own), o.Trust.From(trust.ByRequest))
	startsAt, errSchedule := o.Time(now)
	attempts := cmp.Or(o.MaxAttempts, o.Declared.Retry.Attempts())
	requested := Requested{
		About: About{id}, Parent: parent.ID, Caller: by.Actor, AgentID: o.Agent, Function: o.Function, Capability: o.Capability,
		Input: o.Input, Attempt: 1, MaxAttempts: attempts, Retry: o.Declared.Retry, Deadline: startsAt.Add(o.timeoutFor(attempts)), Detached: o.Detached,
		Consent: cmp.Or(o.Consent, parent.Consent, access.ConsentExecute), Trust: label.Trust, LoweredBy: label.LoweredBy,
		Session: cmp.Or(o.Session, parent.Session), Notify: o.Notify != nil && *o.Notify,
		TraceParent: cmp.Or(o.TraceParent, parent.TraceParent), Cause: cmp.Or(parent.Request, o.Cause), Format: journalFormat,
	}
	switch {
	case o.Unassignable != nil:
		return nil, o.Unassignable
	case errSchedule != nil:
		return nil, errSchedule
	case requested.Consent.Exceeds(ceiling):
		return nil, fault.ConsentExceeded.At("consent", "%s can give at most %s here", by.Actor, ceiling)
	case o.Declared.Consent.Exceeds(requested.Consent):
		return nil, fault.ConsentExceeded.At("consent", "%s.%s needs %s, and the call has %s",
			o.Agent, o.Function, o.Declared.Consent, requested.Consent)
	case requested.Notify && !hasInbox:
		return nil, fault.InvalidField.At("notify", "only an agent has an inbox")
	}
	if startsAt.After(now) || len(o.Declared.Limits) > 0 {
		requested.Attempt, requested.StartsAt = 0, startsAt
	}
	if o.NewSpan != "" {
		requested.Span = Span{o.NewSpan, requested.TraceParent}
		requested.TraceParent = traceOf(requested.TraceParent, RootOf(id), o.NewSpan)
	}
	if o.Recipient.URL != "" {
		return []event.Fact{requested, WebhookSet{About{id}, o.Recipient}}, nil
	}
	return []event.Fact{requested}, nil
}

// timeoutFor leaves a call that names no timeout the time for its function's limits and retries.
func (o Order) timeoutFor(attempts int) time.Duration {
	usual := defaultTimeout
	if len(o.Declared.Limits) > 0 {
		usual = limitedTimeout
	}
	return cmp.Or(o.timeout, usual+o.Declared.Retry.AllPauses(attempts))
}

// refuseChild records only a parent's first refusal, so that a loop cannot fill the log.
func (c Call) refuseChild(target, reason string) ([]event.Fact, error) {
	refused := Refused{About{c.ID}, target, reason}
	if c.limited {
		return nil, refused.Err()
	}
	return []event.Fact{refused}, nil
}

// traceOf is the traceparent of a new span. Without a parent, the trace is named for the root call.
func traceOf(parent, root, span string) string {
	if parent == "" {
		return "00-" + strings.ReplaceAll(root, "-", "") + "-" + span + "-01"
	}
	parts := strings.Split(parent, "-")
	return "00-" + parts[1] + "-" + span + "-" + parts[3]
}
