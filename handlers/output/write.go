package output

import (
	"context"
	"slices"
	"time"

	"github.com/parley/parley/domain/call"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/output"
	"github.com/parley/parley/handlers/command"
	"github.com/parley/parley/handlers/reactor"
	"github.com/parley/parley/internal/signal"
	view "github.com/parley/parley/projections/output"
)

const (
	maxDelay = time.Second
	// restAfter is how long output must have stopped before its stream is ended without text.
	restAfter = time.Minute
)

// Write adds to a call's output. It returns only once that is stored, so a result that is sent next cannot overtake it.
func (s *Service) Write(ctx context.Context, by command.Caller, id string, write output.Write) (output.Receipt, error) {
	if err := call.CheckID("id", id); err != nil {
		return output.Receipt{}, err
	}
	if err := write.Check(); err != nil {
		return output.Receipt{}, err
	}
	// A worker that writes one piece after another is slowed to the call's rate. A refusal would halt its whole connection.
	if delay := s.Streams.Cached(id).Delay(s.Node.Now()); delay > 0 && !signal.Pause(ctx, min(delay, maxDelay)) {
		return output.Receipt{}, ctx.Err()
	}
	var c call.Call
	stored, err := s.Streams.Execute(ctx, id, command.Command[output.Output]{
		By: by, Request: command.Named("output.write", write),
		Gather: func(ctx context.Context, tx *command.Transaction[output.Output]) error {
			tree, err := s.Calls.Tree(ctx, id)
			if err != nil {
				return err
			}
			if c, err = write.Fence(tree, by.Principal, id); c.Trust.Tainted() {
				tx.Trust = c.Trust
			}
			return err
		},
		Decide: func(state output.Output, now time.Time) ([]event.Fact, error) {
			return state.Write(c, write, s.Retention, now)
		},
	})
	if len(stored.Events) > 0 {
		// Readers on this node need not wait for the view.
		s.Node.News.Wake(view.Of(id))
	}
	return stored.State.Receipt(), err
}

// rest ends the streams whose output has stopped with an event that has no text, so that all their text can age out.
func (s *Service) rest(ctx context.Context) error {
	quietSince := s.Node.Now().Add(-min(restAfter, s.Retention/2))
	for {
		pieces, err := s.View.Pieces(ctx, s.swept.Load(), reactor.SweepPage)
		if recent := slices.IndexFunc(pieces, func(p view.Piece) bool { return p.Recorded.After(quietSince) }); recent >= 0 {
			pieces = pieces[:recent]
		}
		if err != nil || len(pieces) == 0 {
			return err
		}
		reached := pieces[len(pieces)-1].Seq
		lasts := slices.DeleteFunc(pieces, func(p view.Piece) bool { return !p.Last })
		err = reactor.ForEach(lasts, func(p view.Piece) error {
			return s.Streams.Apply(ctx, p.Stream.ID(), func(state output.Output, _ time.Time) ([]event.Fact, error) { return state.Rest(), nil })
		})
		if err != nil {
			return err
		}
		s.swept.Store(reached)
	}
}
