package messages

import (
	"context"
	"errors"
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
	view "github.com/parley/parley/projections/messages"
)

// stampBytes is room for what the server adds to a message's payload.
const stampBytes = 4096

type delayedCommand = command.Command[mesh.DelayedMessage]

// scheduleScope keeps what is derived from a delayed message's key apart from other uses of that key.
const scheduleScope = "schedule"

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
	id, err := s.Delayed.OpenedBy(ctx, by.Within(scheduleScope))
	if err != nil {
		return command.Refused[Sent](err)
	}
	stored := s.Delayed.Submit(context.WithoutCancel(ctx), id, delayedCommand{
		By: by, Request: p.request, Opens: true, Cause: event.Cause{ID: letter.CausationID, Ref: p.envelopes[0].Cause},
		Gather: func(ctx context.Context, tx *command.Transaction[mesh.DelayedMessage]) (err error) {
			if err := s.checkKeyNotSent(ctx, by); err != nil {
				return err
			}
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
		s.Keys.scheduled.Advance(s.Node.Position())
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

// startDueLines gives each line one task, so that its messages keep their order, and each sender a lane, so that none holds up another.
func (s *Service) startDueLines(ctx context.Context, pool *reactor.Pool) error {
	lines, err := reactor.Due(ctx, s.Node.Now(), 0, func(ctx context.Context, now time.Time, _ int) ([]view.Line, error) {
		return s.View.DueLines(ctx, now)
	})
	for _, line := range lines {
		pool.Start(string(line.Sender), string(line.Sender)+" "+string(line.Address), func() error { return s.sendDue(ctx, line) })
	}
	return err
}

func (s *Service) sendDue(ctx context.Context, line view.Line) error {
	ids, err := s.View.DueMessages(ctx, line, s.Node.Now(), reactor.SweepPage)
	if err != nil {
		return err
	}
	for _, id := range ids {
		if err := s.dispatch(ctx, id); err != nil {
			return err
		}
	}
	return nil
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
	// After a freeze the message stays due, and so do those behind it.
	if refusal, isRefusal := errors.AsType[*fault.Error](err); isRefusal && !fault.Temporary(refusal) && !errors.Is(err, fault.AgentFrozen) {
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
	by := command.Caller{Principal: access.Principal{Actor: e.Actor}, Key: id}.Within(scheduleScope)
	now := s.Node.Now()
	envelope, refusal := scheduled.Letter.Envelope(by.Principal, now)
	envelope.ID, envelope.Time, envelope.Cause = id, event.FormatTime(now), e.Cause
	if refusal == nil {
		refusal = s.Directory.Check(ctx, func(state *control.State) error { return state.CheckStanding(e.Actor, now) })
	}
	if refusal == nil {
		refusal = s.Policy.CheckRoute(ctx, e.Actor, "to", envelope.Address)
	}
	// Another node may have scheduled it, and a message behind it in the same append must find its key.
	s.Keys.scheduled.Advance(s.Node.Position())
	asScheduled := command.Caller{Principal: by.Principal, Key: e.Key}
	_, _, err = s.sendOnce(ctx, by, envelope, func(ctx context.Context, tx *messageTransaction) error {
		tx.Trust = e.Trust
		return s.checkKeyNotSentBefore(ctx, tx, asScheduled)
	}, refusal)
	return s.Policy.RecordDenial(ctx, by.Principal, err)
}
