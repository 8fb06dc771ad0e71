package agent

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/parley/parley/sdk/go/client"
	"github.com/parley/parley/sdk/go/internal/deeds"
	"github.com/parley/parley/sdk/go/internal/wire"
)

var (
	errUndecided     = errors.New("the action's turn has not come")
	errNotAsApproved = errors.New("what would run is not exactly what was approved")
)

// use is one use of a protected tool, from asking for it to saying how it ended.
type use[P any] struct {
	tool *guarded[P]
	// run is nil outside an agent.
	run *run
	api *client.Client
	// toolCall is nil unless a model has asked for it.
	toolCall *deeds.ToolCall

	unheard *unheard
	tickets *tickets
	// slot is what this use has in common with a retry of it, which finds the ticket by that.
	slot   string
	ticket ticket
	// isRetry says that it took its once from an earlier use, which may have acted.
	isRetry bool

	parameters P
	proposal   client.Proposal
	hash       string
	decision   client.Decision
	leave      client.Leave
}

func (g *guarded[P]) newUse(ctx context.Context, parameters P) (u *use[P], err error) {
	r, inAgent := runOf(ctx)
	u = &use[P]{tool: g, run: r, api: g.Client, tickets: &g.tickets, unheard: new(unheard), parameters: parameters}
	u.toolCall = deeds.From(ctx)
	u.proposal = client.Proposal{Idempotent: g.Idempotent, Place: r.place(ctx)}
	u.proposal.Action, u.hash, err = g.describe(parameters)
	if err != nil {
		return nil, err
	}
	if inAgent {
		r.journal.markErrorsHandled()
		u.api = r.api
		u.tickets = &r.tickets
		u.unheard = &r.unheard
		u.proposal.CallID = r.CallID
		if r.CallID == "" {
			u.proposal.CausationID = r.event.ID
		}
	}
	if u.api == nil {
		return nil, errors.New("outside an agent's functions, the tool needs a Client")
	}
	if named, isNamed := implementing[Oncer](parameters); isNamed {
		u.proposal.Once = named.Once()
		if u.proposal.Once == "" {
			return nil, errors.New("its once is empty")
		}
	} else if u.proposal.CallID != "" && !g.ReadOnly {
		u.proposal.Once = u.toolCall.OnceInCall(u.hash)
	}
	u.takeTicket()
	return u, nil
}

func (u *use[P]) takeTicket() {
	unnamed := u.proposal.Once == "" && u.proposal.CallID == ""
	u.slot = u.hash + u.proposal.Once
	if unnamed && u.run != nil && u.resource() != "" {
		// A handler has no journal that would notice a retry with other parameters.
		// So a second use on the same resource counts as a retry, and gets the same once.
		u.slot = u.target()
	}
	u.ticket = u.tickets.take(u.slot, u.hash)
	u.isRetry = u.ticket.once != ""
	if !unnamed {
		return
	}
	if u.tool.ReadOnly {
		u.ticket.once = u.ownOnce()
	} else {
		u.ticket.once = u.toolCall.OnceOutsideCall(u.hash, u.ownOnce)
	}
	u.proposal.Once = u.ticket.once
}

func (u *use[P]) ownOnce() string {
	if u.isRetry {
		return u.ticket.once
	}
	return u.defaultOnce()
}

func (u *use[P]) resource() string {
	if u.proposal.Resource == nil {
		return ""
	}
	return *u.proposal.Resource
}

// target names the tool and the resource, as every SDK does.
func (u *use[P]) target() string {
	sum := sha256.Sum256([]byte(u.tool.Name + "\n" + u.tool.Action + "\n" + u.resource()))
	return hex.EncodeToString(sum[:8])
}

func (u *use[P]) defaultOnce() string {
	if u.run == nil {
		return rand.Text()
	}
	source := u.run.event.Origin()
	if strings.HasPrefix(u.run.event.Actor, "trigger:") {
		// A trigger's replay is a new message with the same cause.
		source = u.run.event.CausationID
	}
	return fmt.Sprint("parley:", source, "/", u.target(), "/", u.tickets.next(u.target()))
}

// permit returns once the tool may run, or its action has an outcome to give.
func (u *use[P]) permit(ctx context.Context) error {
	err := u.ask(ctx)
	if err == nil || u.runsUnasked(ctx, err) {
		return nil
	}
	cutShort := ctx.Err() != nil || errors.Is(err, client.ErrUnreachable)
	if cutShort || u.isRetry {
		u.tickets.keep(u.slot, u.ticket)
	}
	if cutShort && u.decision.Status != "" {
		return fmt.Errorf("the action %s was still %s: %w", u.decision.ActionID, u.decision.Status, err)
	}
	return err
}

// ask asks until the answer is final. An outage fails the first request, but does not end a wait that has begun.
func (u *use[P]) ask(ctx context.Context) error {
	err := u.askOnce(ctx, false)
	if !mustWait(err) {
		return err
	}
	for {
		// If this use has sent a begin and lost the answer, the action may be begun already, and the server would wait for it in vain.
		err := u.askOnce(ctx, u.ticket.beginKey == "")
		if !mustWait(err) && !client.Temporary(err) {
			return err
		}
		if !sleep(ctx, 50*time.Millisecond) {
			return context.Cause(ctx)
		}
	}
}

func (u *use[P]) askOnce(ctx context.Context, wait bool) error {
	decision, err := request(ctx, u.run, wait, func(ctx context.Context) (client.Decision, error) {
		return u.api.Authorize(client.WithKey(ctx, u.ticket.key), u.proposal)
	})
	if err != nil {
		return err
	}
	u.decision = decision
	err = u.follow(ctx)
	if decision.Status == "withdrawn" && mustWait(err) {
		// Under the same key, the next request would get the withdrawn action again.
		u.ticket.key = rand.Text()
	}
	return err
}

// mustWait reports whether the action waits for a person, or for another use of it to end.
func mustWait(err error) bool {
	return errors.Is(err, errUndecided) || slices.Contains([]string{"held", "in_doubt", "already_begun", "not_approved"}, client.Code(err))
}

// runsUnasked reports whether the tool is harmless enough to run while the server is away.
// In a rerun it is not, since an earlier attempt may have been told no.
func (u *use[P]) runsUnasked(ctx context.Context, err error) bool {
	unanswered := errors.Is(err, client.ErrUnreachable) && u.decision.Status == ""
	return unanswered && u.tool.ReadOnly && !u.tool.HighRisk && !u.tool.strict.Load() && InfoOf(ctx).Attempt <= 1
}

// request sends a request, and tells the run what it is doing. With wait, the server holds the request until a person
// has answered, and an agent that stops gives the call back. Without, an agent that stops lets the request finish.
func request[T any](ctx context.Context, r *run, wait bool, send func(context.Context) (T, error)) (T, error) {
	if wait {
		defer r.waiting(ctx)()
		return send(client.Waiting(ctx))
	}
	defer r.working("request")()
	return send(ctx)
}

func (u *use[P]) follow(ctx context.Context) error {
	d := u.decision
	if d.Decision != "allow" || d.Risk == "high" || d.Risk == "critical" {
		u.tool.strict.Store(true)
	}
	if d.Differs && u.run != nil {
		u.run.log.Warn("an action was first asked for in other words", "action", d.ActionID)
	}
	switch {
	case !d.Differs && d.ActionHash != u.hash:
		return errors.New("the decision is for another action")
	case d.Raised != nil || d.Status == "succeeded":
		return nil //nolint:nilerr // What the tool raised is the action's outcome, which the caller gives back.
	case d.Status == "allowed" || d.Status == "failed" || d.Repeatable || d.Status == "begun" && u.ticket.beginKey != "":
		return u.begin(ctx)
	// Another call may have asked for it too, and ended.
	case d.Status == "waiting" || d.Status == "begun" || d.Status == "in_doubt" || d.Status == "withdrawn" && d.Detail == "call_ended":
		return errUndecided
	case d.Status == "denied":
		return errors.New(d.Reason)
	case d.Status == "unreported":
		return errors.New("an agent that reports no outcomes may have run it")
	default:
		return errors.New(strings.TrimSuffix("its approval is "+d.Status+": "+d.Detail, ": "))
	}
}

// begin reads the parameters back from what was permitted, so that nothing can have changed them during a wait.
func (u *use[P]) begin(ctx context.Context) (err error) {
	d := u.decision
	permitted := u.hash
	switch {
	case d.Action != nil:
		permitted = d.CurrentHash
		u.parameters, err = wire.As[P](d.Action.Parameters)
	case d.Approval.ID != "":
		u.parameters, err = wire.As[P](u.proposal.Parameters)
	}
	if err != nil {
		return fmt.Errorf("the approved parameters do not fit: %w", err)
	}
	_, hash, err := u.tool.describe(u.parameters)
	if err != nil {
		return fmt.Errorf("%w: %w", errNotAsApproved, err)
	}
	if hash != permitted {
		return errNotAsApproved
	}
	if !d.MutatesState && d.Approval.ID != "" {
		return u.api.Consume(ctx, d.Approval.ID, permitted)
	}
	if !d.MutatesState {
		return nil
	}
	err = u.sendBegin(ctx, permitted, false)
	if client.Code(err) == "in_doubt" {
		return u.sendBegin(ctx, permitted, true)
	}
	return err
}

// sendBegin keeps its idempotency key until there is an answer. If the answer is lost, the next begin is then a repeat, and gets it.
func (u *use[P]) sendBegin(ctx context.Context, hash string, wait bool) (err error) {
	resent := u.ticket.beginKey != ""
	u.ticket.beginKey = cmp.Or(u.ticket.beginKey, rand.Text())
	u.leave, err = request(ctx, u.run, wait, func(ctx context.Context) (client.Leave, error) {
		start := client.Start{ActionHash: hash, CallID: u.proposal.CallID, Attempt: u.proposal.Attempt, GivenUp: u.unheard.givenUp(u.resource())}
		return u.api.BeginWithKey(ctx, u.ticket.beginKey, u.decision.ActionID, start)
	})
	if err == nil || ctx.Err() == nil && !client.Temporary(err) {
		u.ticket.beginKey = ""
	}
	if client.Code(err) == "corrected" && u.run != nil {
		u.run.corrected.Store(true)
	}
	if resent && client.Code(err) == "already_begun" {
		return errors.New("the answer to its begin was lost")
	}
	return err
}

// perform runs the tool, and reports its outcome, even if it panics.
func (u *use[P]) perform(ctx context.Context, tool func(context.Context) (any, error)) (err error) {
	step := fmt.Sprint(u.leave.ActionID, "/", u.leave.Try)
	inside := below(branchOf(ctx), step)
	defer u.run.working(inside)()
	u.unheard.await(ctx, u.resource(), u.leave.ActionID)
	var result any
	err = errors.New("the tool panicked")
	defer func() {
		if err == nil {
			u.reportSuccess(ctx, result)
			u.noteResult(ctx)
		} else {
			u.reportFailure(ctx, u.noteError(err))
		}
	}()
	// What the tool does inside is a part of this action, and no repeat of what another has done.
	result, err = tool(context.WithValue(within(deeds.With(ctx, nil), inside, step), keyInContext{}, u.leave.IdempotencyKey))
	return err
}

// raised returns the error that an earlier run got from the tool.
func (u *use[P]) raised() error {
	err := revive(u.decision.Raised)
	if u.decision.Status != "failed" {
		return err
	}
	unacted := &unactedError{error: err}
	unacted.reported.Store(true)
	return unacted
}

// noteResult notes that the run has the action's result, unless its caller may have stopped waiting.
func (u *use[P]) noteResult(ctx context.Context) {
	if ctx.Err() == nil {
		u.unheard.settle(u.resource(), u.decision.ActionID)
	}
}

// noteError prepares for a retry of a tool that has failed, and returns the error.
func (u *use[P]) noteError(err error) error {
	// Under the same key, a retry would get this error again.
	u.tickets.keep(u.slot, newTicket(u.hash, u.ticket.once))
	u.unheard.giveUp(u.resource(), u.decision.ActionID)
	if u.run == nil {
		return err
	}
	return u.run.journal.noteError(u.decision.ActionID, err)
}

func (u *use[P]) reportSuccess(ctx context.Context, result any) {
	encoded, err := wire.Encode(result)
	if err == nil && len(encoded) <= maxRecordedBytes {
		if err := u.report(ctx, client.Outcome{Result: encoded}); err == nil {
			return
		}
	}
	// The result cannot be recorded. That the tool acted matters more than what it returned.
	_ = u.report(ctx, client.Outcome{Result: []byte("null")})
}

func (u *use[P]) reportFailure(ctx context.Context, err error) {
	outcome := client.Outcome{Error: preserve(err)}
	if unacted, ok := errors.AsType[*unactedError](err); ok && !unacted.reported.Swap(true) {
		outcome.Acted = new(false)
		u.unheard.settle(u.resource(), u.decision.ActionID)
	} else if ok {
		unacted.passedOn.Store(true)
	}
	// A tool that its worker has cut short has no error of its own.
	if outcome.Acted != nil || !u.run.stopped() {
		_ = u.report(ctx, outcome)
	}
}

// report logs its error. An action whose outcome is not taken comes to be in doubt.
func (u *use[P]) report(ctx context.Context, outcome client.Outcome) error {
	outcome.Try = u.leave.Try
	_, err := retryThroughOutage(ctx, u.run, func(ctx context.Context) (client.ActionState, error) {
		return u.api.ReportOutcome(ctx, u.leave.ActionID, outcome)
	})
	if err != nil && u.run != nil {
		u.run.log.Warn("an outcome was not taken", "action", u.leave.ActionID, "error", err)
	}
	return err
}
