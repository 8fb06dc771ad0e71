package triggers

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/control"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/trigger"
	"github.com/parley/parley/handlers/command"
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
func (s *Service) ReceiveHook(ctx context.Context, id string, request trigger.Request) (HookAnswer, error) {
	if request.IsSlackProbe() {
		if t, err := s.hookOf(ctx, id); err == nil && t.Source == trigger.Slack {
			return HookAnswer{Text: new(string)}, nil
		}
	}
	return s.receive(ctx, id, request, "")
}

// NoteUnreadable lists a request whose body could not be read among the trigger's refusals.
func (s *Service) NoteUnreadable(ctx context.Context, id string, cause error) {
	if t, err := s.hookOf(ctx, id); err == nil {
		s.noteRefusal(t, trigger.Refusal{Reason: trigger.Unreadable, Detail: command.Reason(cause)})
	}
}

func (s *Service) hookOf(ctx context.Context, id string) (t trigger.Trigger, err error) {
	err = s.Directory.Check(ctx, func(state *control.State) (err error) {
		t, err = state.Triggers.Known(id)
		return err
	})
	return t, err
}

func (s *Service) receive(ctx context.Context, id string, request trigger.Request, testedBy event.Actor) (HookAnswer, error) {
	t, secrets, err := s.verify(ctx, id, request)
	if err != nil {
		return HookAnswer{}, err
	}
	maxBytes := max(s.Node.MaxEventBytes-metaRoom, s.Node.MaxEventBytes/2)
	arrival, err := t.Read(request, maxBytes)
	if err != nil {
		s.noteRefusal(t, trigger.Refusal{Reason: trigger.Unreadable, Detail: command.Reason(err)})
		return HookAnswer{}, err
	}
	if arrival.Challenge != "" {
		return HookAnswer{Text: &arrival.Challenge}, nil
	}
	arrival.Signed = t.Signed(request, secrets, arrival.Payload, maxBytes)
	answer, err := s.store(ctx, t, arrival, testedBy)
	if t.Source == trigger.Slack {
		// Slack would show any other answer to the person who typed the command.
		answer.Text = new(string)
	}
	return answer, err
}

func (s *Service) verify(ctx context.Context, id string, request trigger.Request) (t trigger.Trigger, secrets []string, err error) {
	var refusal *trigger.Refusal
	err = s.Directory.Check(ctx, func(state *control.State) (err error) {
		refusal = nil
		if t, err = state.Triggers.Known(id); err != nil || t.Source == trigger.Cron {
			return trigger.Unknown(id)
		}
		secrets, err = s.openSecrets(t)
		if err != nil {
			return err
		}
		if refusal = t.Verify(request, secrets, s.Node.Now()); refusal != nil {
			return fault.BadSignature.New("%s", refusal.Detail)
		}
		return nil
	})
	if refusal != nil && errors.Is(err, fault.BadSignature) {
		s.noteRefusal(t, *refusal)
	}
	return t, secrets, err
}

func (s *Service) openSecrets(t trigger.Trigger) (secrets []string, err error) {
	for _, encrypted := range t.Secrets(s.Node.Now()) {
		secret, err := s.MasterKey.Open(encrypted)
		if err != nil {
			return nil, err
		}
		secrets = append(secrets, secret)
	}
	return secrets, nil
}

func (s *Service) store(ctx context.Context, t trigger.Trigger, arrival trigger.Arrival, testedBy event.Actor) (HookAnswer, error) {
	arrival.Key = cmp.Or(arrival.Key, command.NewID())
	id, err := s.Deliveries.Named(ctx, trigger.DeliveryID(t.ID, arrival.Key))
	if err != nil {
		return HookAnswer{}, err
	}
	result, err := s.Deliveries.Execute(ctx, id, command.Command[trigger.Delivery]{
		By: onBehalfOf(t), Gather: command.Stamp[trigger.Delivery](t.Trust),
		Decide: func(state trigger.Delivery, _ time.Time) ([]event.Fact, error) {
			return state.Receive(id, t, arrival, testedBy), nil
		},
	})
	return HookAnswer{ID: id, Duplicate: len(result.Events) == 0, Ignored: result.State.Status == trigger.Ignored}, err
}

func onBehalfOf(t trigger.Trigger) command.Caller {
	return command.As(access.Principal{Actor: t.Actor()})
}

// TestTrigger passes a sample, signed as the provider would, through all that a real delivery meets.
func (s *Service) TestTrigger(ctx context.Context, by command.Caller, id string, sample trigger.Sample) (HookAnswer, error) {
	t, err := s.administered(ctx, by, id)
	if err != nil {
		return HookAnswer{}, err
	}
	key := "test-" + by.StreamID()
	if t.Source == trigger.Cron {
		arrival, err := t.Tick(s.Node.Now())
		if err != nil {
			return HookAnswer{}, err
		}
		arrival.Key = key
		return s.store(ctx, t, arrival, by.Actor)
	}
	secrets, err := s.openSecrets(t)
	if err != nil {
		return HookAnswer{}, err
	}
	if len(secrets) == 0 {
		return HookAnswer{}, fault.InvalidField.At("id", "the trigger has no secret to sign a sample with; give it one first")
	}
	request, err := t.Sample(sample, key, secrets[0], s.Node.Now())
	if err != nil {
		return HookAnswer{}, err
	}
	return s.receive(ctx, id, request, by.Actor)
}
