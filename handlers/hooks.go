package handlers

import (
	"cmp"
	"context"
	"errors"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/control"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/trigger"
)

// metaRoom is kept free for the _meta that dispatch adds, so that what was accepted can be dispatched.
const metaRoom = 2048

// HookAnswer is the answer to a webhook.
type HookAnswer struct {
	ID        string `json:"id" doc:"The delivery."`
	Duplicate bool   `json:"duplicate" doc:"A copy came before it."`
	Ignored   bool   `json:"ignored" doc:"The trigger's filter does not take it."`

	// Text, if set, is all that the provider may be sent.
	Text *string `json:"-"`
}

// ReceiveHook verifies what came to a trigger's URL, and stores it once.
func (a *App) ReceiveHook(ctx context.Context, id string, request trigger.Request) (HookAnswer, error) {
	return a.receiveHook(ctx, id, request, "")
}

func (a *App) receiveHook(ctx context.Context, id string, request trigger.Request, testedBy event.Actor) (HookAnswer, error) {
	t, err := a.verifyHook(ctx, id, request)
	if err != nil {
		return HookAnswer{}, err
	}
	arrival, err := t.Read(request, max(a.config.MaxEventBytes-metaRoom, a.config.MaxEventBytes/2))
	if err != nil {
		a.noteRefusal(t, trigger.Refusal{Reason: trigger.Unreadable, Detail: reasonOf(err)})
		return HookAnswer{}, err
	}
	if arrival.Challenge != "" {
		return HookAnswer{Text: &arrival.Challenge}, nil
	}
	answer, err := a.storeArrival(ctx, t, arrival, testedBy)
	if t.Source == trigger.Slack {
		// Slack would show any other answer to the person who typed the command.
		answer.Text = new(string)
	}
	return answer, err
}

func (a *App) verifyHook(ctx context.Context, id string, request trigger.Request) (t trigger.Trigger, err error) {
	var refusal *trigger.Refusal
	err = a.directory.check(ctx, func(state *control.State) error {
		refusal = nil
		if t, err = state.Triggers.Known(id); err != nil || t.Source == trigger.Cron {
			return trigger.Unknown(id)
		}
		secrets, err := a.openSecrets(t)
		if err != nil {
			return err
		}
		if refusal = t.Verify(request, secrets, clock()); refusal != nil {
			return fault.BadSignature.New("%s", refusal.Detail)
		}
		return nil
	})
	if refusal != nil && errors.Is(err, fault.BadSignature) {
		a.noteRefusal(t, *refusal)
	}
	return t, err
}

func (a *App) openSecrets(t trigger.Trigger) (secrets []string, err error) {
	for _, sealed := range t.Secrets(clock()) {
		secret, err := a.config.MasterKey.Open(sealed)
		if err != nil {
			return nil, err
		}
		secrets = append(secrets, secret)
	}
	return secrets, nil
}

func (a *App) storeArrival(ctx context.Context, t trigger.Trigger, arrival trigger.Arrival, testedBy event.Actor) (HookAnswer, error) {
	arrival.Key = cmp.Or(arrival.Key, newID())
	id := trigger.DeliveryID(t.ID, arrival.Key)
	result, err := a.hooks.execute(ctx, id, command[trigger.Delivery]{by: onBehalfOf(t),
		decide: func(turn *turn[trigger.Delivery]) ([]event.Fact, error) {
			return turn.state.Receive(t, arrival, testedBy), nil
		}})
	return HookAnswer{ID: id, Duplicate: len(result.events) == 0, Ignored: result.state.Status == trigger.Ignored}, err
}

func onBehalfOf(t trigger.Trigger) Caller {
	return Caller{Principal: access.Principal{Actor: t.Actor()}}
}

// TestTrigger passes a sample, signed as the provider would, through all that a real delivery meets.
func (a *App) TestTrigger(ctx context.Context, by Caller, id string, sample trigger.Sample) (HookAnswer, error) {
	t, err := a.administered(ctx, by, id)
	if err != nil {
		return HookAnswer{}, err
	}
	key := "test-" + by.streamID()
	if t.Source == trigger.Cron {
		arrival, err := t.Tick(clock())
		if err != nil {
			return HookAnswer{}, err
		}
		arrival.Key = key
		return a.storeArrival(ctx, t, arrival, by.Actor)
	}
	secrets, err := a.openSecrets(t)
	if err == nil && len(secrets) == 0 {
		err = fault.InvalidField.At("id", "the trigger has no secret to sign a sample with; give it one first")
	}
	if err != nil {
		return HookAnswer{}, err
	}
	request, err := t.Sample(sample, key, secrets[0], clock())
	if err != nil {
		return HookAnswer{}, err
	}
	return a.receiveHook(ctx, id, request, by.Actor)
}

func (a *App) administered(ctx context.Context, by Caller, id string) (trigger.Trigger, error) {
	state, err := a.directory.fresh(ctx)
	if err = cmp.Or(by.Need(access.Administer), err); err != nil {
		return trigger.Trigger{}, err
	}
	return state.Triggers.Known(id)
}
