package triggers

import (
	"context"
	"errors"
	"time"

	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/trigger"
	"github.com/parley/parley/handlers/command"
	"github.com/parley/parley/handlers/paging"
	view "github.com/parley/parley/projections/triggers"
)

// TriggerDelivery is one webhook or tick, and what became of it.
type TriggerDelivery = view.TriggerDelivery

// HookDelivery is one delivery with what the provider sent.
type HookDelivery struct {
	view.TriggerDelivery
	Shop    string          `json:"shop,omitzero" doc:"For shopify: the shop's domain."`
	Payload codec.Raw       `json:"payload"`
	Signed  *trigger.Signed `json:"signed,omitzero"`
}

// Replays counts the deliveries that will be dispatched again.
type Replays struct {
	Count int `json:"count"`
}

// HookDeliveries lists a trigger's deliveries, newest first.
func (s *Service) HookDeliveries(ctx context.Context, by command.Caller, id string, status trigger.DeliveryStatus, want paging.Request) (page paging.Page[TriggerDelivery], err error) {
	if _, err := s.Trigger(ctx, by, id); err != nil {
		return page, err
	}
	if err := s.Node.AwaitView(ctx, s.View); err != nil {
		return page, err
	}
	found, err := s.View.TriggerDeliveries(ctx, id, status, want.After, want.Limit)
	return paging.Of(found, func(d TriggerDelivery) string { return d.ID }), err
}

// HookDelivery returns one of a trigger's deliveries.
func (s *Service) HookDelivery(ctx context.Context, by command.Caller, id, deliveryID string) (found HookDelivery, err error) {
	t, err := s.Trigger(ctx, by, id)
	if err != nil {
		return found, err
	}
	if err := s.Node.AwaitViewAtHead(ctx, s.View); err != nil {
		return found, err
	}
	found.TriggerDelivery, err = s.View.TriggerDelivery(ctx, id, deliveryID)
	if err != nil {
		return found, err
	}
	_, received, err := s.Arrival(ctx, deliveryID)
	if err != nil {
		return found, err
	}
	found.Shop, found.Payload, found.Signed = received.Shop, received.Payload, received.WholeSigned()
	return found, s.Trust.Read(ctx, by, t.Label())
}

// Delivery returns a delivery's state, whoever asks. It is for other features.
func (s *Service) Delivery(ctx context.Context, id string) (trigger.Delivery, error) {
	return s.Deliveries.State(ctx, id)
}

// Arrival returns the first event of a delivery that exists, whoever asks.
func (s *Service) Arrival(ctx context.Context, id string) (event.Event, trigger.Received, error) {
	e, err := s.Node.Event(ctx, event.Ref{Stream: s.Deliveries.Name(id)})
	received, _ := e.Fact.(trigger.Received)
	return e, received, err
}

// ReplayDelivery dispatches a delivery again, whatever became of it before.
func (s *Service) ReplayDelivery(ctx context.Context, by command.Caller, id, deliveryID string) (Replays, error) {
	if _, err := s.administered(ctx, by, id); err != nil {
		return Replays{}, err
	}
	if !trigger.IsDeliveryID(deliveryID) {
		return Replays{}, trigger.UnknownDelivery()
	}
	if err := s.Erasures.CheckReopening(ctx); err != nil {
		return Replays{}, err
	}
	result, err := s.Deliveries.Execute(ctx, deliveryID, command.Command[trigger.Delivery]{
		By: by, Request: command.Named("triggers.replay", id),
		Decide: func(state trigger.Delivery, _ time.Time) ([]event.Fact, error) { return state.Replay(id) },
	})
	return Replays{len(result.Events)}, err
}

// ReplayFailed dispatches each failed delivery again, oldest first.
func (s *Service) ReplayFailed(ctx context.Context, by command.Caller, id string) (replays Replays, err error) {
	if _, err := s.administered(ctx, by, id); err != nil {
		return replays, err
	}
	if err := s.Node.AwaitViewAtHead(ctx, s.View); err != nil {
		return replays, err
	}
	for after := ""; ; {
		failed, err := s.View.FailedDeliveries(ctx, id, after, dispatchBatch)
		if err != nil {
			return replays, err
		}
		if err := s.Erasures.CheckReopening(ctx); err != nil {
			return replays, err
		}
		for _, seen := range failed.Items {
			result, err := s.Deliveries.Execute(ctx, seen.ID, command.Command[trigger.Delivery]{
				// One that has failed again since a first request is left alone by its repeat.
				By: by, Request: command.Named("triggers.replay", id),
				Decide: func(state trigger.Delivery, _ time.Time) ([]event.Fact, error) {
					if state.Replays != seen.Replays {
						return nil, nil // Someone else replayed it meanwhile.
					}
					return state.Replay(id)
				},
			})
			if err != nil && !errors.Is(err, fault.Erased) {
				return replays, err
			}
			after = seen.ID
			replays.Count += len(result.Events)
		}
		if !failed.More {
			return replays, nil
		}
	}
}
