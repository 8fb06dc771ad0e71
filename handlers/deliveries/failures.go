package deliveries

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/delivery"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/handlers/command"
	view "github.com/parley/parley/projections/deliveries"
)

type transaction = command.Transaction[command.Stateless]

// MailFailure says that a handler could not deal with an event.
type MailFailure struct {
	Cursor event.Ref `json:"cursor" required:"true" doc:"The event's <parleystream>@<parleyrevision>."`
	Error  string    `json:"error,omitzero" doc:"For people. Up to 500 characters of its first line are kept."`
	Final  bool      `json:"final,omitzero" doc:"No further try could succeed, so it is parked at once."`
}

// Setback says what a reader does after a failure.
type Setback struct {
	Status   string `json:"status" enum:"retrying,parked,acked" doc:"Unless it is retrying, go on with the next event. acked means that another reader has handled it."`
	Failures int    `json:"failures"`
	RetryIn  string `json:"retry_in,omitzero" doc:"How long to wait before the next try, such as 1.5s."`
}

// Fail counts a failure that an agent reports.
func (s *Service) Fail(ctx context.Context, by command.Caller, id string, failure MailFailure) command.Pending[Setback] {
	if err := s.Directory.CheckInbox(ctx, by.Principal, id, access.ActForAgent); err != nil {
		return command.Refused[Setback](err)
	}
	if failure.Cursor.IsZero() {
		return command.Refused[Setback](fault.InvalidField.At("cursor", "is required"))
	}
	return s.count(ctx, by, command.Named("inbox.fail", failure), delivery.Report{
		AgentID: id, Event: failure.Cursor, Reason: delivery.HandlerFailed, Error: command.Reason(errors.New(failure.Error)), Final: failure.Final,
	})
}

// Returned counts a failure that has taken an event out of an agent's queue.
func (s *Service) Returned(ctx context.Context, agent string, ref event.Ref, reason delivery.Reason) error {
	_, err := s.count(ctx, command.System, nil, delivery.Report{AgentID: agent, Event: ref, Reason: reason})(ctx)
	if errors.Is(err, fault.InvalidCursor) {
		s.Node.Logger.Error().Err(err).Str("agent", agent).Msg("a queue gave back an event that Parley did not send to it")
		return nil
	}
	return err
}

func (s *Service) count(ctx context.Context, by command.Caller, request any, report delivery.Report) command.Pending[Setback] {
	var (
		cursor = report.Event
		known  view.Standing
	)
	counted := s.Streams.Submit(ctx, report.AgentID, command.Command[command.Stateless]{
		By: by, Request: request,
		Gather: func(ctx context.Context, tx *transaction) (err error) {
			report.Event, known, err = s.standingOf(ctx, tx, report.AgentID, cursor)
			report.ExpiresAt = known.ExpiresAt
			return err
		},
		Decide: func(_ command.Stateless, now time.Time) ([]event.Fact, error) {
			if known.Acked {
				return nil, nil
			}
			return known.Fail(report, s.Patience, now), nil
		},
	})
	return command.Then(counted, func(_ context.Context, result command.Outcome[command.Stateless]) (Setback, error) {
		// A repeat gathers nothing, and has only the events of its first time.
		for _, e := range result.Events {
			known.Trouble = known.Evolve(e)
		}
		return setbackOf(known, s.Node.Now()), nil
	})
}

func setbackOf(known view.Standing, now time.Time) Setback {
	switch {
	case known.Parked:
		return Setback{Status: "parked", Failures: known.Failures}
	case known.Acked:
		return Setback{Status: "acked", Failures: known.Failures}
	default:
		// It is rounded up, since a try that comes early does not count.
		pause := max(known.RetryAt.Sub(now), 0).Truncate(time.Millisecond) + time.Millisecond
		return Setback{Status: "retrying", Failures: known.Failures, RetryIn: pause.String()}
	}
}

// standingOf returns the event that a cursor names, or names a copy of, and what has become of it.
// The view is read at the very revision that the append expects, so two nodes cannot both count from the same state.
func (s *Service) standingOf(ctx context.Context, tx *transaction, agent string, cursor event.Ref) (event.Ref, view.Standing, error) {
	place, err := s.Inboxes.PlaceInInbox(ctx, agent, "cursor", cursor)
	if err != nil {
		return cursor, view.Standing{}, err
	}
	if delivery.Streams.Has(cursor.Stream) {
		retried, err := command.FactAt[delivery.Retried](ctx, s.Node, cursor)
		if err != nil {
			return cursor, view.Standing{}, err
		}
		cursor = retried.Event
	}
	// Loading the stream has moved the node's position past its last event.
	if err := s.Node.AwaitView(ctx, s.View); err != nil {
		return cursor, view.Standing{}, err
	}
	known, err := s.View.Standing(ctx, agent, cursor, place)
	known.Trouble = known.After(tx.Staged(), cursor)
	return cursor, known, err
}

// resend puts an event back in an agent's queue once its pause is over.
func (s *Service) resend(ctx context.Context, due view.Resend) error {
	by := command.System
	by.Key = fmt.Sprint(due.Event, "/", due.At.UnixMicro())
	var known view.Standing
	_, err := s.Streams.Execute(ctx, due.AgentID, command.Command[command.Stateless]{
		By: by,
		Gather: func(ctx context.Context, tx *transaction) (err error) {
			_, known, err = s.standingOf(ctx, tx, due.AgentID, due.Event)
			return err
		},
		Decide: func(_ command.Stateless, now time.Time) ([]event.Fact, error) {
			if !known.ResendIsDue(now) {
				return nil, nil
			}
			return []event.Fact{delivery.Retried{AgentID: due.AgentID, Event: due.Event, Automatic: true, ExpiresAt: known.ExpiresAt}}, nil
		},
	})
	return err
}
