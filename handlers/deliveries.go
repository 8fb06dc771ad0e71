package handlers

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/control"
	"github.com/parley/parley/domain/delivery"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/projections"
)

// retryPage is how many dead letters one request sends again.
const retryPage = 1000

// recording is the command that stores facts whatever the state.
func recording(by Caller, request any, facts ...event.Fact) command[stateless] {
	return command[stateless]{by: by, request: request, decide: func(*turn[stateless]) ([]event.Fact, error) { return facts, nil }}
}

// Reply puts an answer or a refusal in an agent's inbox. With a key, it does so once.
func (a *App) Reply(ctx context.Context, key string, request delivery.Request, reply event.Fact) Pending[struct{}] {
	by := Caller{Principal: system.Principal, Key: key}
	stored := a.replies.submit(ctx, cmp.Or(request.AgentID, delivery.Nobody), recording(by, nil, reply))
	return then(stored, func(context.Context, outcome[stateless]) (struct{}, error) { return struct{}{}, nil })
}

// Park records a dead letter.
func (a *App) Park(ctx context.Context, parked delivery.Parked) error {
	_, err := a.deliveries.execute(ctx, parked.AgentID, recording(system, nil, parked))
	return err
}

// Deliveries says what became of an event for each recipient. Its sender may ask too.
func (a *App) Deliveries(ctx context.Context, by Caller, cursor event.Ref, paging Paging) (Page[projections.Delivery], error) {
	var none Page[projections.Delivery]
	if cursor.Stream != a.messages.name(string(by.Actor)) && !by.Can(access.ReadAll) {
		return none, by.Need(access.ReadAll)
	}
	checkpoint, err := a.checkpointOf(ctx, relayName)
	if err == nil {
		err = a.settle(ctx)
	}
	if err != nil {
		return none, err
	}
	relayed, _, err := a.views.Seq(ctx, "", checkpoint)
	if err != nil {
		return none, err
	}
	seq, err := a.place(ctx, a.views.Seq, "", cursor, func() error { return fault.NotFound.At("cursor", "there is no event %.200q", cursor) })
	if err != nil {
		return none, err
	}
	all, err := a.views.Deliveries(ctx, seq, relayed, paging.After, paging.Limit+1)
	return paginate(slices.Values(all), paging.Limit, func(d projections.Delivery) string { return d.AgentID }), err
}

// DeadLetters lists parked deliveries, oldest first. An empty agent matches all.
func (a *App) DeadLetters(ctx context.Context, by Caller, agent string, paging Paging) (Page[projections.DeadLetter], error) {
	var none Page[projections.DeadLetter]
	if err := by.Need(access.ReadAll); err != nil {
		return none, err
	}
	afterEvent, afterAgent, _ := strings.Cut(paging.After, "/")
	cursor, err := event.ParseRef(afterEvent)
	if err != nil {
		return none, fault.Within("after", err)
	}
	if err := a.settle(ctx); err != nil {
		return none, err
	}
	seq, err := a.place(ctx, a.views.Seq, "", cursor, func() error { return fault.InvalidCursor.At("after", "there is no event %.200q", cursor) })
	if err != nil {
		return none, err
	}
	all, err := a.views.DeadLetters(ctx, agent, seq, afterAgent, paging.Limit+1)
	return paginate(slices.Values(all), paging.Limit, func(d projections.DeadLetter) string { return d.Event.String() + "/" + d.AgentID }), err
}

// Retry asks for an agent's dead letters to be sent to its queue again.
type Retry struct {
	Event event.Ref `json:"event,omitzero" doc:"One event's cursor. Without it, the oldest 1,000."`
}

// Retried counts the dead letters that are on their way again.
type Retried struct {
	Count int `json:"count"`
}

// RetryDeadLetters sends parked events to an agent's queue again.
func (a *App) RetryDeadLetters(ctx context.Context, by Caller, id string, retry Retry) (Retried, error) {
	if err := a.mayMendQueue(ctx, by, id); err != nil {
		return Retried{}, err
	}
	result, err := a.deliveries.execute(ctx, id, command[stateless]{by: by, request: named("dead_letters.retry", retry),
		decide: func(t *turn[stateless]) (facts []event.Fact, err error) {
			if err := a.settle(t.ctx); err != nil {
				return nil, err
			}
			from, _, err := a.views.Seq(t.ctx, "", retry.Event)
			if err != nil {
				return nil, err
			}
			parked, err := a.views.DeadLetters(t.ctx, id, from, "", retryPage)
			for _, letter := range parked {
				if retry.Event.IsZero() || letter.Event == retry.Event {
					facts = append(facts, delivery.Retried{AgentID: id, Event: letter.Event})
				}
			}
			if err == nil && len(facts) == 0 && !retry.Event.IsZero() {
				err = fault.NotFound.At("event", "%.200q is not parked for %s", retry.Event, id)
			}
			return facts, err
		}})
	return Retried{len(result.events)}, err
}

// Refill asks for an agent's queue to be filled from the log again.
type Refill struct {
	Since *time.Time `json:"since" nullable:"false"`
}

// Redeliver sends everything that reached an agent since a time to its queue again, acked or not.
func (a *App) Redeliver(ctx context.Context, by Caller, id string, refill Refill) (delivery.RefillRequested, error) {
	if err := a.mayMendQueue(ctx, by, id); err != nil {
		return delivery.RefillRequested{}, err
	}
	if refill.Since == nil {
		return delivery.RefillRequested{}, fault.InvalidField.At("since", "is required")
	}
	requested := delivery.RefillRequested{AgentID: id, Since: *refill.Since}
	_, err := a.deliveries.execute(ctx, id, recording(by, named("redeliver", refill), requested))
	return requested, err
}

func (a *App) mayMendQueue(ctx context.Context, by Caller, id string) error {
	if err := by.Need(access.Administer); err != nil {
		return err
	}
	return a.directory.check(ctx, func(state *control.State) error { return state.Agents.HasQueue(id) })
}
