package calls

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/call"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/notice"
	"github.com/parley/parley/domain/trust"
	"github.com/parley/parley/handlers/command"
	"github.com/parley/parley/handlers/directory"
	"github.com/parley/parley/handlers/outbound"
	view "github.com/parley/parley/projections/calls"
)

// Call starts a call, and returns it as it stands. Under a parent, the caller's
// idempotency key is the parent's alone, so a retried parent finds its children.
func (s *Service) Call(ctx context.Context, by command.Caller, request call.Request) command.Pending[CallState] {
	order, c, err := s.prepare(ctx, by, request)
	if err != nil {
		return command.Refused[CallState](err)
	}
	root := call.RootOf(request.Parent)
	if request.Parent == "" {
		if root, err = s.Trees.streams.OpenedBy(ctx, by); err != nil {
			return command.Refused[CallState](err)
		}
	}
	var (
		assigned       call.Order
		sessionRefusal error
		backupAt       time.Time
		placed         = call.Placement{ID: root}
	)
	c.Gather = func(ctx context.Context, tx *treeTransaction) (err error) {
		assigned = s.gatherOrder(ctx, by, order, tx.State.Call(order.Parent))
		if session := cmp.Or(order.Session, tx.State.Call(order.Parent).Session); session != "" {
			sessionRefusal = s.Sessions.CheckInvite(ctx, by.Principal, "session", session, event.AgentActor(assigned.Agent), tx.State)
		}
		backupAt, err = s.backupOfMail(ctx, by, order)
		return err
	}
	c.Decide = func(tree call.Tree, now time.Time) (_ []event.Fact, err error) {
		placed, err = tree.Request(by.Principal, root, assigned, s.Limits, now)
		if err == nil && slices.ContainsFunc(placed.Facts, isOffer) {
			err = sessionRefusal
		}
		if err == nil && !backupAt.IsZero() {
			return tree.HeldFromTheStart(placed.Facts, backupAt, now), nil
		}
		return placed.Facts, err
	}
	c.OnRefusal = func(ctx context.Context, err error) error { return s.Policy.RecordDenial(ctx, by.Principal, err) }

	return command.Then(s.Trees.streams.Submit(ctx, root, c), func(ctx context.Context, result treeOutcome) (CallState, error) {
		if refused, isRefused := command.FactOf[call.Refused](result.Events); isRefused {
			return CallState{}, refused.Err()
		}
		if held := placed.Err(); held != nil {
			if err := s.Actions.CatchUpOnEffects(ctx, result.Latest.Call(request.Parent)); err != nil {
				return CallState{}, err
			}
			return CallState{}, held
		}
		if refusal := s.invite(ctx, by.Principal, result.Events); refusal != nil {
			// Someone else began the session after it was checked, so the call could not use it.
			_, err := s.Cancel(ctx, by, placed.ID, call.Cancellation{})
			return CallState{}, errors.Join(refusal, err)
		}
		if err := s.holdOffer(ctx, result.Events); err != nil {
			return CallState{}, err
		}
		return s.showOutcome(ctx, by, result.Latest.Call(placed.ID))
	})
}

func isOffer(fact event.Fact) bool {
	_, is := fact.(call.Requested)
	return is
}

// invite brings the agent of a new offer into the call's session, and refuses a host who has no part in that.
// An outage does not count, since the session learns of the offer when it is next used.
func (s *Service) invite(ctx context.Context, host access.Principal, events []event.Event) error {
	offer, ok := command.FactOf[call.Requested](events)
	if !ok || offer.Session == "" {
		return nil
	}
	if err := s.Sessions.Invite(ctx, host, "session", offer.Session, event.AgentActor(offer.AgentID)); errors.Is(err, fault.Forbidden) {
		return err
	}
	return nil
}

// prepare checks a request, and returns its command as far as idempotency goes.
func (s *Service) prepare(ctx context.Context, by command.Caller, request call.Request) (order call.Order, c treeCommand, err error) {
	if err := by.NeedAgentOr(access.SendAsKey); err != nil {
		return order, c, err
	}
	order, err = request.Check(s.Node.MaxEventBytes)
	if err != nil {
		return order, c, err
	}
	// A repeat may come with another trace, with times that were worked out later, and from another attempt.
	request.TraceParent, request.Timeout, request.Schedule, request.Place = "", "", event.Schedule{}, call.Place{}
	if hook := request.Webhook; hook != nil {
		if err := outbound.CheckURL(s.Poster, "webhook.url", hook.URL); err != nil {
			return order, c, err
		}
		order.Recipient = hook.Sealed(s.MasterKey)
		// The secret is at least 24 random bytes, so it cannot be guessed even with an old master key.
		request.Webhook = &notice.Webhook{URL: hook.URL, Secret: s.MasterKey.StableName(hook.Secret)}
	}
	if request.Parent == "" {
		return order, treeCommand{By: by, Request: command.Named("call", request), Opens: true}, nil
	}

	c = treeCommand{By: by.Within(request.Parent), Repeats: command.DecisionKnows}
	// A successor of the parent must arrive at the same digest, so that names the first call of the line.
	if call.MayHaveOrigin(request.Parent) {
		tree, err := s.Trees.Tree(ctx, request.Parent)
		if err != nil {
			return order, c, err
		}
		request.Parent = tree.Call(request.Parent).Origin()
	}
	c.Request = command.Named("call", request)
	order.Asked.Key = by.Key
	order.Asked.Digest, err = command.DigestOf(c.Request)
	return order, c, err
}

// AwaitCall is Call, made again for up to that long while it is held.
func (s *Service) AwaitCall(ctx context.Context, by command.Caller, request call.Request, wait time.Duration) (CallState, error) {
	if request.Parent == "" {
		wait = 0
	}
	return directory.WhileRefused(ctx, s.Directory, by, fault.Held, view.ChangesOf(request.Parent), wait,
		func(by command.Caller) (CallState, error) { return s.Call(ctx, by, request)(ctx) })
}

// gatherOrder gives an order its agent and its trust. What stands in the way goes in Unassignable, which a repeat ignores.
func (s *Service) gatherOrder(ctx context.Context, by command.Caller, order call.Order, parent call.Call) call.Order {
	order.Unassignable = s.assign(ctx, by.Actor, &order, "")
	if order.Unassignable == nil && !parent.Underway() {
		// Or an agent could shed its trust by leaving out the parent, or by naming one from its queue.
		var inherited trust.Label
		inherited, order.Unassignable = s.Trust.TrustOf(ctx, by.Principal, by.Work)
		order.Origin = trust.Worst(inherited, order.Origin)
	}
	return s.withSpan(order)
}

func (s *Service) withSpan(order call.Order) call.Order {
	if s.Trees.span != nil {
		order.NewSpan = fmt.Sprintf("%016x", rand.Uint64()|1) // A span's id is never all zeros.
	}
	return order
}

// Cancel ends a call and every open call below it.
func (s *Service) Cancel(ctx context.Context, by command.Caller, id string, request call.Cancellation) (CallState, error) {
	for {
		// Cancelling twice is harmless, and each batch is a command of its own, so none has the caller's key.
		result, err := s.Trees.submit(ctx, id, treeCommand{
			By: withoutKey(by),
			Decide: func(tree call.Tree, now time.Time) ([]event.Fact, error) {
				return tree.Cancel(by.Principal, id, request, now)
			},
		})(ctx)
		if err != nil {
			return CallState{}, err
		}
		if len(result.Events) == 0 {
			return s.showOutcome(ctx, by, result.Latest.Call(id))
		}
	}
}

func withoutKey(by command.Caller) command.Caller {
	by.Key = ""
	return by
}
