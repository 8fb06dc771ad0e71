package messages

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/control"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/mesh"
	"github.com/parley/parley/handlers/command"
	"github.com/parley/parley/handlers/paging"
	"github.com/parley/parley/handlers/reactor"
)

// stampBytes is room for what the server adds to a message's payload.
const stampBytes = 4096

type delayedCommand = command.Command[mesh.DelayedMessage]

// schedule holds a letter to all that a send is held to, and keeps it until its time.
func (s *Service) schedule(ctx context.Context, by command.Caller, letter mesh.Letter, envelope event.Envelope) command.Pending[Sent] {
	if err := by.NeedAgentOr(access.SendAsKey); err != nil {
		return command.Refused[Sent](err)
	}
	if room := s.Node.MaxEventBytes - stampBytes; len(envelope.Data) > room {
		return command.Refused[Sent](fault.TooLarge.At("payload", "has %d bytes; the limit with a delay is %d (--max-event-bytes)", len(envelope.Data), room))
	}
	// A repeat may come with another trace, and with a time that was worked out later.
	content := letter
	content.TraceParent, content.Schedule = "", event.Schedule{}
	p := posting{command.Named("schedule", content), []event.Envelope{envelope}, envelope.Address, "to", "causation_id", letter.Trust}
	refusal := s.vet(ctx, by, p)
	id := by.Within("schedule").StreamID()
	stored := s.Delayed.Submit(context.WithoutCancel(ctx), id, delayedCommand{
		By: by, Request: p.request, Opens: true, Cause: event.Cause{ID: letter.CausationID, Ref: p.envelopes[0].Cause},
		Gather: func(ctx context.Context, tx *command.Transaction[mesh.DelayedMessage]) (err error) {
			tx.Trust, err = trustOf(ctx, s.Trust, tx, by, p)
			return err
		},
		Decide: func(_ mesh.DelayedMessage, now time.Time) ([]event.Fact, error) {
			if refusal != nil {
				return nil, refusal
			}
			scheduled, err := letter.Scheduled(id, envelope.Address, now)
			return []event.Fact{scheduled}, err
		},
		OnRefusal: func(ctx context.Context, err error) error { return s.Policy.RecordDenial(ctx, by.Principal, err) },
	})
	return command.Then(stored, func(_ context.Context, result command.Outcome[mesh.DelayedMessage]) (Sent, error) {
		return Sent{ID: id, Recipients: []string{}, At: result.State.At}, nil
	})
}

// CancelDelayed keeps a message from being sent.
func (s *Service) CancelDelayed(ctx context.Context, by command.Caller, id string) (mesh.DelayedMessage, error) {
	if len(id) > 36 || strings.Trim(id, "0123456789abcdef-") != "" {
		return mesh.DelayedMessage{}, mesh.ErrNotDelayed
	}
	result, err := s.Delayed.Execute(ctx, id, delayedCommand{
		By:     command.As(by.Principal),
		Decide: func(m mesh.DelayedMessage, _ time.Time) ([]event.Fact, error) { return m.Cancel(by.Principal) },
	})
	return result.Latest, err
}

// DelayedMessages lists them, newest first. An agent sees only its own.
func (s *Service) DelayedMessages(ctx context.Context, by command.Caller, status mesh.DelayStatus, want paging.Request) (paging.Page[mesh.DelayedMessage], error) {
	var sender event.Actor
	if !by.Can(access.ReadAll) {
		if err := by.NeedAgentOr(access.ReadAll); err != nil {
			return paging.Page[mesh.DelayedMessage]{}, err
		}
		sender = by.Actor
	}
	if err := s.Node.AwaitView(ctx, s.View.Delayed); err != nil {
		return paging.Page[mesh.DelayedMessage]{}, err
	}
	found, err := s.View.DelayedMessages(ctx, sender, status, want.After, want.Limit)
	return paging.Of(found, func(m mesh.DelayedMessage) string { return m.ID }), err
}

// sendDue sends the delayed messages whose time has come.
func (s *Service) sendDue(ctx context.Context) error {
	for {
		if err := s.Node.AwaitView(ctx, s.View.Delayed); err != nil {
			return err
		}
		due, err := s.View.DueMessages(ctx, s.Node.Now(), reactor.SweepPage)
		if err != nil {
			return err
		}
		// Each sender's messages to one address go one after another, which keeps their order.
		lines := map[string][]string{}
		for _, m := range due {
			line := string(m.Sender) + " " + string(m.Address)
			lines[line] = append(lines[line], m.ID)
		}
		err = reactor.ForEach(slices.Collect(maps.Values(lines)), func(ids []string) error {
			for _, id := range ids {
				if err := s.dispatch(ctx, id); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil || len(due) < reactor.SweepPage {
			return err
		}
	}
}

// dispatch makes three appends, and may be run again after any of them.
func (s *Service) dispatch(ctx context.Context, id string) error {
	due, err := s.Delayed.Execute(ctx, id, delayedCommand{
		By:     command.System,
		Decide: func(m mesh.DelayedMessage, now time.Time) ([]event.Fact, error) { return m.FallDue(now), nil },
	})
	if err != nil || due.Latest.Status != mesh.DelayDue {
		return err
	}
	var reason string
	err = s.sendScheduled(ctx, id)
	if errors.Is(err, fault.AgentFrozen) {
		return nil // It stays due until the freeze is lifted.
	}
	if refusal, isRefusal := errors.AsType[*fault.Error](err); isRefusal && !fault.Temporary(refusal) {
		reason = command.Reason(err)
	} else if err != nil {
		return err
	}
	return s.Delayed.Apply(ctx, id, func(m mesh.DelayedMessage, _ time.Time) ([]event.Fact, error) { return m.Dispatch(reason), nil })
}

// sendScheduled asks policy again, since it may have changed while the message waited.
func (s *Service) sendScheduled(ctx context.Context, id string) error {
	e, err := s.Node.Event(ctx, event.Ref{Stream: s.Delayed.Name(id)})
	if err != nil {
		return err
	}
	scheduled, _ := e.Fact.(mesh.MessageScheduled)
	by := command.Caller{Principal: access.Principal{Actor: e.Actor}, Key: id}.Within("schedule")
	now := s.Node.Now()
	envelope, refusal := scheduled.Letter.Envelope(by.Principal, now)
	envelope.ID, envelope.Time, envelope.Cause = id, event.FormatTime(now), e.Cause
	if refusal == nil {
		refusal = s.Directory.Check(ctx, func(state *control.State) error { return state.CheckStanding(e.Actor, now) })
	}
	if refusal == nil {
		refusal = s.Policy.CheckRoute(ctx, e.Actor, "to", envelope.Address)
	}
	_, _, err = s.SendOnce(ctx, by, envelope, e.Trust, refusal)
	return s.Policy.RecordDenial(ctx, by.Principal, err)
}
