package backups

import (
	"context"
	"sync"
	"time"

	"github.com/parley/parley/domain/action"
	"github.com/parley/parley/domain/backup"
	"github.com/parley/parley/domain/call"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/mesh"
	"github.com/parley/parley/domain/trigger"
	"github.com/parley/parley/handlers/command"
	"github.com/parley/parley/handlers/reactor"
)

// Tally counts work by its kind.
type Tally map[backup.Kind]int

// Restorer makes a log that was put back safe to serve. It needs no view, and no server may be using the log.
type Restorer struct {
	Node       *command.Node
	Record     *command.Streams[backup.Gap]
	Calls      *command.Streams[call.Tree]
	Actions    *command.Streams[action.Action]
	Deliveries *command.Streams[trigger.Delivery]
	Messages   *command.Streams[mesh.DelayedMessage]

	mu   sync.Mutex
	held Tally
}

// HoldOpenWork holds all that is open, and then records the restore. It may stop anywhere and run again.
func (r *Restorer) HoldOpenWork(ctx context.Context, restored backup.Restored, progress func(done float64)) (Tally, error) {
	r.held = Tally{}
	err := command.ReadToHead(ctx, r.Node.Log, func(records []event.Record, head event.Position) error {
		var begun []event.Stream
		for _, record := range records {
			if record.Revision == 0 {
				begun = append(begun, record.Stream)
			}
		}
		progress(float64(records[0].Position.Commit) / float64(head.Commit))
		return reactor.ForEach(begun, func(stream event.Stream) error { return r.holdStream(ctx, stream, restored.BackupAt) })
	})
	if err != nil {
		return nil, err
	}
	return r.held, r.Record.Apply(ctx, backup.Restores, command.Record[backup.Gap](restored))
}

func (r *Restorer) holdStream(ctx context.Context, stream event.Stream, backupAt time.Time) error {
	switch {
	case call.Streams.Has(stream):
		return hold(ctx, r, r.Calls, stream, backupAt)
	case action.Streams.Has(stream):
		return hold(ctx, r, r.Actions, stream, backupAt)
	case trigger.Streams.Has(stream):
		return hold(ctx, r, r.Deliveries, stream, backupAt)
	case mesh.ScheduleStreams.Has(stream):
		return hold(ctx, r, r.Messages, stream, backupAt)
	default:
		return nil
	}
}

type holdable[S any] interface {
	command.Aggregate[S]
	HoldOpen(backupAt time.Time) []event.Fact
}

func hold[S holdable[S]](ctx context.Context, r *Restorer, streams *command.Streams[S], stream event.Stream, backupAt time.Time) error {
	state, err := streams.State(ctx, stream.ID())
	if err != nil && !fault.Temporary(err) {
		// No server can load this stream either, so its work cannot go on. It must not cost the rest of the backup.
		r.Node.Logger.Warn().Err(err).Str("stream", string(stream)).Msg("a stream has a damaged event, and is left as it is")
		return nil
	}
	for err == nil && len(state.HoldOpen(backupAt)) > 0 {
		var result command.Outcome[S]
		result, err = streams.Execute(ctx, stream.ID(), command.Command[S]{
			By:     command.System,
			Decide: func(current S, _ time.Time) ([]event.Fact, error) { return current.HoldOpen(backupAt), nil },
		})
		r.count(result.Events)
		state = result.Latest
	}
	return err
}

func (r *Restorer) count(events []event.Event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for i := range events {
		if held, ok := events[i].Fact.(backup.Held); ok && held.Kind != backup.Question {
			r.held[held.Kind]++
		}
	}
}
