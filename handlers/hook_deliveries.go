package handlers

import (
	"context"

	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/trigger"
	"github.com/parley/parley/projections"
)

// HookDelivery is one delivery with what the provider sent.
type HookDelivery struct {
	projections.TriggerDelivery
	Payload codec.Raw `json:"payload"`
}

// HookDeliveries lists a trigger's deliveries, newest first.
func (a *App) HookDeliveries(ctx context.Context, by Caller, id, status string, paging Paging) (Page[projections.TriggerDelivery], error) {
	if _, err := a.Trigger(ctx, by, id); err != nil {
		return Page[projections.TriggerDelivery]{}, err
	}
	if err := a.settle(ctx); err != nil {
		return Page[projections.TriggerDelivery]{}, err
	}
	found, err := a.views.TriggerDeliveries(ctx, id, status, paging.After, paging.Limit)
	return pageOf(found, func(d projections.TriggerDelivery) string { return d.ID }), err
}

// HookDelivery returns one of a trigger's deliveries.
func (a *App) HookDelivery(ctx context.Context, by Caller, id, deliveryID string) (found HookDelivery, err error) {
	if _, err = a.Trigger(ctx, by, id); err != nil {
		return found, err
	}
	if err = a.settleAtHead(ctx); err != nil {
		return found, err
	}
	if found.TriggerDelivery, err = a.views.TriggerDelivery(ctx, id, deliveryID); err != nil {
		return found, err
	}
	_, received, err := a.arrivalOf(ctx, deliveryID)
	found.Payload = received.Payload
	return found, err
}

func (a *App) arrivalOf(ctx context.Context, deliveryID string) (event.Event, trigger.Received, error) {
	e, err := a.read(ctx, event.Ref{Stream: a.hooks.name(deliveryID)})
	received, _ := e.Fact.(trigger.Received)
	return e, received, err
}

// Replays counts the deliveries that will be dispatched again.
type Replays struct {
	Count int `json:"count"`
}

// ReplayDelivery dispatches a delivery again, whatever became of it before.
func (a *App) ReplayDelivery(ctx context.Context, by Caller, id, deliveryID string) (Replays, error) {
	if _, err := a.administered(ctx, by, id); err != nil {
		return Replays{}, err
	}
	if !trigger.IsDeliveryID(deliveryID) {
		return Replays{}, trigger.UnknownDelivery()
	}
	result, err := a.hooks.execute(ctx, deliveryID, command[trigger.Delivery]{by: by, request: named("triggers.replay", id),
		decide: func(t *turn[trigger.Delivery]) ([]event.Fact, error) { return t.state.Replay(id) }})
	return Replays{len(result.events)}, err
}

// ReplayFailed dispatches each failed delivery again, oldest first.
func (a *App) ReplayFailed(ctx context.Context, by Caller, id string) (replays Replays, err error) {
	if _, err = a.administered(ctx, by, id); err != nil {
		return replays, err
	}
	if err = a.settleAtHead(ctx); err != nil {
		return replays, err
	}
	// What has been replayed is no longer failed, so a repeat needs no key.
	by.Key = ""
	for failed, after := (projections.Part[projections.TriggerDelivery]{More: true}), ""; failed.More; {
		if failed, err = a.views.FailedDeliveries(ctx, id, after, dispatchBatch); err != nil {
			return replays, err
		}
		for _, seen := range failed.Items {
			result, err := a.hooks.execute(ctx, seen.ID, command[trigger.Delivery]{by: by,
				decide: func(t *turn[trigger.Delivery]) ([]event.Fact, error) {
					if t.state.Replays != seen.Replays {
						return nil, nil // Someone else replayed it meanwhile.
					}
					return t.state.Replay(id)
				}})
			if err != nil {
				return replays, err
			}
			after, replays.Count = seen.ID, replays.Count+len(result.events)
		}
	}
	return replays, nil
}
