package triggers

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/parley/parley/domain/call"
	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/mesh"
	"github.com/parley/parley/domain/trigger"
	"github.com/parley/parley/handlers/command"
	"github.com/parley/parley/handlers/reactor"
)

const dispatchBatch = 256

// startDispatches gives each trigger one task, so that its deliveries keep their order.
func (s *Service) startDispatches(ctx context.Context, pool *reactor.Pool) error {
	waiting, err := s.View.TriggersWithPending(ctx)
	if err != nil || len(waiting) == 0 {
		return err
	}
	state, err := s.Directory.Fresh(ctx)
	if err != nil {
		return err
	}
	for _, id := range waiting {
		if state.Triggers.Any(id).Status != trigger.StatusPaused {
			pool.Start(id, id, func() error { return s.dispatchPending(ctx, id) })
		}
	}
	return nil
}

func (s *Service) dispatchPending(ctx context.Context, triggerID string) error {
	pending, err := s.View.PendingDeliveries(ctx, triggerID, dispatchBatch)
	if err != nil || len(pending) == 0 {
		return err
	}
	for _, id := range pending {
		// Read after the delivery was seen, so that a pause which came before the delivery holds it.
		state, err := s.Directory.Fresh(ctx)
		if err != nil {
			return err
		}
		t := state.Triggers.Any(triggerID)
		if t.Status == trigger.StatusPaused {
			return nil
		}
		if err := s.dispatch(ctx, state.Agents, t, id); err != nil {
			return err
		}
	}
	// Another node may have dispatched these, and the next round must not see them again.
	return s.Node.AwaitViewAtHead(ctx, s.View)
}

func (s *Service) dispatch(ctx context.Context, registry mesh.Registry, t trigger.Trigger, id string) error {
	round, err := s.Deliveries.State(ctx, id)
	if err != nil || round.Status != trigger.Pending {
		return err
	}
	e, received, err := s.Arrival(ctx, id)
	if err != nil {
		return err
	}
	input, err := received.Envelope(e.Recorded)
	if err != nil {
		return err
	}
	dispatched := trigger.Dispatched{Of: round.Of}
	switch {
	case e.Erased:
		err = fault.Erased.New("its payload was erased")
	case t.Calls():
		dispatched.CallID, err = s.dispatchCall(ctx, t, round, s.orderFor(registry, t, input, e.AsCause()))
	default:
		dispatched.MessageID, err = s.dispatchMessage(ctx, t, round.DispatchKey(), input, e.AsCause())
	}
	var outcome event.Fact = dispatched
	if refusal, isRefusal := errors.AsType[*fault.Error](err); isRefusal && !fault.Temporary(refusal) {
		outcome = trigger.DispatchFailed{Of: round.Of, Reason: command.Reason(err)}
	} else if err != nil {
		return err
	}
	_, err = s.Deliveries.Execute(ctx, id, command.Command[trigger.Delivery]{
		By: command.System, Cause: e.AsCause(),
		Decide: func(state trigger.Delivery, _ time.Time) ([]event.Fact, error) {
			return state.Settle(round, outcome), nil
		},
	})
	return err
}

// orderFor does not hold the input against the function's schema, which the provider has never seen, and lets the call
// wait for an agent that has left. A refusal goes in Unassignable, so that it counts only if the call has not been made yet.
func (s *Service) orderFor(registry mesh.Registry, t trigger.Trigger, input codec.Raw, cause event.Cause) call.Order {
	order, requestErr := call.Request{Target: t.Target, Input: input, Timeout: t.Timeout}.Check(s.Node.MaxEventBytes)
	agent, known := registry.Agent(order.Agent)
	declared, functionErr := agent.Function(order.Function)
	order.Declared, order.Origin, order.Cause = declared.Function, t.Label(), cause
	order.Declared.Retry = cmp.Or(t.Retry, declared.Retry)
	switch {
	case t.Status == trigger.StatusRemoved:
		order.Unassignable = errRemoved
	case requestErr != nil:
		order.Unassignable = requestErr
	case !known || agent.Revoked:
		order.Unassignable = mesh.Unknown("target", order.Agent)
	default:
		order.Unassignable = functionErr
	}
	return order
}

var errRemoved error = fault.NotFound.New("the trigger was removed")

func (s *Service) dispatchCall(ctx context.Context, t trigger.Trigger, round trigger.Delivery, order call.Order) (id string, err error) {
	by, id := onBehalfOf(t).Principal, round.DispatchKey()
	if round.CallID != "" {
		return s.Calls.Redeliver(ctx, by, round.CallID, id, order)
	}
	return id, s.Calls.Deliver(ctx, by, id, order)
}

func (s *Service) dispatchMessage(ctx context.Context, t trigger.Trigger, key string, payload codec.Raw, cause event.Cause) (string, error) {
	by := onBehalfOf(t)
	by.Key = key
	envelope, refusal := mesh.Letter{Capability: t.Target, Payload: payload}.Envelope(by.Principal, s.Node.Now())
	envelope.Cause, envelope.CausationID = cause.Ref, cause.ID
	if t.Status == trigger.StatusRemoved {
		refusal = errRemoved
	}
	id, recipients, err := s.Messages.SendOnce(ctx, by, envelope, t.Trust, refusal)
	if err == nil && len(recipients) == 0 {
		err = fault.UnknownAgent.At("target", "no registered agent has the capability %s", t.Target)
	}
	return id, err
}
