package node

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/parley/parley/adapters/erasable"
	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/action"
	"github.com/parley/parley/domain/backup"
	"github.com/parley/parley/domain/call"
	"github.com/parley/parley/domain/mesh"
	"github.com/parley/parley/domain/trigger"
	"github.com/parley/parley/handlers/backups"
	"github.com/parley/parley/handlers/command"
	"github.com/parley/parley/handlers/directory"
	"github.com/parley/parley/handlers/erasures"
)

// Hold makes a log that was put back safe to serve.
type Hold struct {
	Mesh     string
	BackupAt time.Time
	// Partial accepts a copy that did not finish, as far as it has got.
	Partial bool
	// MasterKey is asked for only if the log is erasable.
	MasterKey func() (access.MasterKey, error)
	// Erasures, unless it is nil, lists those to repeat. It is read twice.
	Erasures ErasureList
	// Progress is told how far the search for open work has got.
	Progress func(done float64)
}

// Held is what a hold has done.
type Held struct {
	Restored
	// Unlisted counts the events whose keys were gone, though no erasure on the record had taken them.
	Unlisted int64 `json:"unlisted"`
	// AwaitsScavenge says that the log is an EventStoreDB which still has keys that were erased.
	AwaitsScavenge bool `json:"awaits_scavenge,omitzero"`
}

// Run needs the log to itself. If it is cut short, no server takes the log until it has run again.
func (h Hold) Run(ctx context.Context, log command.Store) (done Held, err error) {
	takenOver := []command.Job{command.HoldJob}
	if h.Partial {
		takenOver = append(takenOver, command.CopyJob)
	}
	if err := command.CheckFinished(ctx, log, takenOver...); err != nil {
		return done, err
	}
	if err := h.checkErasures(ctx, log); err != nil {
		return done, err
	}
	if done.Erasable, err = hasPayloadKeys(ctx, log, h.Mesh); err != nil {
		return done, err
	}
	var keys *erasable.Keys
	if done.Erasable {
		if keys, done.LaterKey, err = h.openKeys(ctx, log); err != nil {
			return done, fmt.Errorf("the log is erasable, and was not changed: %w", err)
		}
	}
	if err := log.SetUnfinished(ctx, command.HoldJob); err != nil {
		return done, err
	}
	if done.Erasable {
		err = h.settleKeys(ctx, log, keys, &done)
	}
	if err == nil {
		done.Held, err = holdOpenWork(ctx, log, h.Mesh, backup.Restored{BackupAt: h.BackupAt}, h.Progress)
	}
	if err != nil {
		return done, fmt.Errorf("the hold is unfinished, and goes on when you run it again: %w", err)
	}
	return done, log.SetUnfinished(ctx, command.NoJob)
}

func (h Hold) checkErasures(ctx context.Context, log command.Log) error {
	if h.Erasures == nil {
		return nil
	}
	n, writer := offlineNode(log, h.Mesh)
	defer writer.Close()
	founding, err := n.Event(ctx, foundingOf(h.Mesh))
	if err != nil {
		return err
	}
	return erasures.CheckList(h.Erasures, founding.ID)
}

func (h Hold) openKeys(ctx context.Context, log command.Store) (keys *erasable.Keys, hasLater bool, _ error) {
	master, err := h.MasterKey()
	if err != nil {
		return nil, false, err
	}
	if _, err = directory.FollowRotations(ctx, log, h.Mesh, master); err == nil {
		keys, err = erasable.OpenKeys(ctx, log, h.Mesh, master, Warnings())
	}
	if err == nil {
		err = keys.CheckMaster(ctx)
	}
	if errors.Is(err, access.ErrMissingKey) {
		err = fmt.Errorf("%w. For a copy, give all the keys of its source", err)
	}
	return keys, master.HasUnused(), err
}

// settleKeys has the pools agree with the rest of the log. A copy that was cut short, or whose source was in use,
// can have them as they were after a rotation or an erasure that it has no record of.
func (h Hold) settleKeys(ctx context.Context, log command.Store, keys *erasable.Keys, done *Held) (err error) {
	if err := keys.Rewrap(ctx); err != nil {
		return err
	}
	if h.Erasures != nil {
		if done.Erased, err = repeatErasures(ctx, log, h.Mesh, keys, h.Erasures); err != nil {
			return err
		}
		keys.Forget()
	}
	n, writer := offlineNode(log, h.Mesh)
	defer writer.Close()
	if done.Unlisted, err = newRepeater(n, writer, keys).RecordUnlisted(ctx); err != nil {
		return err
	}
	gone, err := keys.Reclaim(ctx)
	done.AwaitsScavenge = !gone
	return err
}

func holdOpenWork(ctx context.Context, log command.Log, meshName string, restored backup.Restored, progress func(float64)) (backups.Tally, error) {
	n, writer := offlineNode(log, meshName)
	defer writer.Close()
	restorer := backups.Restorer{
		Node:       n,
		Record:     command.NewStreams[backup.Gap](writer, backup.Streams),
		Calls:      command.NewStreams[call.Tree](writer, call.Streams),
		Actions:    command.NewStreams[action.Action](writer, action.Streams),
		Deliveries: command.NewStreams[trigger.Delivery](writer, trigger.Streams),
		Messages:   command.NewStreams[mesh.DelayedMessage](writer, mesh.ScheduleStreams),
	}
	return restorer.HoldOpenWork(ctx, restored, progress)
}

// offlineNode is for commands that have no idempotency key, so its writer needs no index.
func offlineNode(log command.Log, meshName string) (*command.Node, *command.Writer) {
	n := &command.Node{Mesh: meshName, Log: log, Catalog: Catalog(), Clock: time.Now, Logger: Warnings()}
	return n, command.NewWriter(n, log, nil)
}
