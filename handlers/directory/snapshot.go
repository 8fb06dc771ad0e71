package directory

import (
	"context"
	"time"

	"github.com/parley/parley/domain/control"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/handlers/command"
	"github.com/parley/parley/internal/signal"
)

const (
	snapshotName = "control"
	// A snapshot is saved once the stream has grown by snapshotEvery events, which is looked at every snapshotInterval.
	snapshotEvery    = 200
	snapshotInterval = 10 * time.Second
)

// snapshot spares a start the replay of the control stream.
type snapshot struct {
	// Build is that of the program that saved it. Another may fold the same events differently.
	Build string
	Last  event.Anchor
	State control.State
}

// restore has the stream loaded from the snapshot on, if there is one that this program made from this log.
func (d *Directory) restore(ctx context.Context) error {
	var saved snapshot
	if !d.node.Cache.Load(snapshotName, &saved) || saved.Build != d.build || saved.Last.Ref.Stream != d.Stream() {
		return nil
	}
	last, err := d.node.AnchorAt(ctx, saved.Last.Ref)
	if err != nil || last != saved.Last {
		return err
	}
	restored := command.Snapshot[control.State]{State: saved.State, Next: last.Ref.Revision + 1, Position: last.Position}
	d.streams.Restore(control.StreamID, restored)
	d.saved.Store(&restored)
	return nil
}

// KeepSnapshot saves one now and then, and as ctx ends.
func (d *Directory) KeepSnapshot(ctx context.Context) error {
	for running := true; running; {
		running = signal.Pause(ctx, snapshotInterval)
		if err := d.saveSnapshot(context.WithoutCancel(ctx)); err != nil {
			d.node.Logger.Warn().Err(err).Msg("the snapshot of the control stream was not saved, so the next start will take longer")
		}
	}
	return nil
}

func (d *Directory) saveSnapshot(ctx context.Context) error {
	const timeout = 2 * time.Second
	latest := d.latest.Load().Snapshot
	saved := d.saved.Load()
	// A snapshot is signed with the master key, so one from before a rotation will not be loaded.
	isVoid := saved.Next > 0 && saved.State.MasterKeys.Generation() != latest.State.MasterKeys.Generation()
	if latest.Next < saved.Next+snapshotEvery && !isVoid {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	last, err := d.node.AnchorAt(ctx, event.Ref{Stream: d.Stream(), Revision: latest.Next - 1})
	if err != nil {
		return err
	}
	if err := d.node.Cache.Save(snapshotName, snapshot{d.build, last, latest.State}); err != nil {
		return err
	}
	d.saved.Store(&latest)
	return nil
}

// At returns the state as it was at a position of the log.
func (d *Directory) At(ctx context.Context, position event.Position) (control.State, error) {
	var from command.Snapshot[control.State]
	for _, known := range []*command.Snapshot[control.State]{d.saved.Load(), &d.latest.Load().Snapshot} {
		if !position.Before(known.Position) {
			from = *known
		}
	}
	for {
		records, err := d.node.Log.Read(ctx, d.Stream(), from.Next, command.ReadPage)
		if err != nil || len(records) == 0 {
			return from.State, command.LogError(err)
		}
		for _, record := range records {
			if position.Before(record.Position) {
				return from.State, nil
			}
			e, err := d.node.Catalog.Decode(record)
			if err != nil {
				return from.State, err
			}
			from.State, from.Next = from.State.Evolve(e), record.Revision+1
		}
	}
}
