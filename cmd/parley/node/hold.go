package node

import (
	"context"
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
)

// Hold makes a log that was put back safe to serve.
type Hold struct {
	Mesh     string
	BackupAt time.Time
	// Partial accepts a copy that did not finish, as far as it has got.
	Partial bool
	// MasterKey is asked for only if the log is erasable.
	MasterKey func() (access.MasterKey, error)
	// Progress is told how far the search for open work has got.
	Progress func(done float64)
}

// Held is what a hold has done.
type Held struct {
	Restored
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
	if done.Erasable, err = hasPayloadKeys(ctx, log, h.Mesh); err != nil {
		return done, err
	}
	var keys *erasable.Keys
	if done.Erasable {
		if keys, done.LaterKey, err = h.openKeys(ctx, log); err != nil {
			return done, fmt.Errorf("the log is erasable, and was not changed: %w. For a copy, give all the keys of its source", err)
		}
	}
	if err := log.SetUnfinished(ctx, command.HoldJob); err != nil {
		return done, err
	}
	if done.Erasable {
		done.Erased, done.AwaitsScavenge, err = h.settleKeys(ctx, log, keys)
	}
	if err == nil {
		done.Held, err = holdOpenWork(ctx, log, h.Mesh, backup.Restored{BackupAt: h.BackupAt}, h.Progress)
	}
	if err != nil {
		return done, fmt.Errorf("the hold is unfinished, and goes on when you run it again: %w", err)
	}
	return done, log.SetUnfinished(ctx, command.NoJob)
}

func (h Hold) openKeys(ctx context.Context, log command.Store) (_ *erasable.Keys, hasLater bool, _ error) {
	master, err := h.MasterKey()
	if err != nil {
		return nil, false, err
	}
	if _, err := directory.FollowRotations(ctx, log, h.Mesh, master); err != nil {
		return nil, false, err
	}
	keys, err := erasable.OpenKeys(ctx, log, h.Mesh, master, Warnings())
	if err != nil {
		return nil, false, err
	}
	return keys, master.HasUnused(), keys.CheckMaster(ctx)
}

// settleKeys has the pools agree with the rest of the log. A copy that was cut short, or whose source was in use,
// can have them as they were after a rotation or an erasure that it has no record of.
func (h Hold) settleKeys(ctx context.Context, log command.Store, keys *erasable.Keys) (erased int64, awaitsScavenge bool, err error) {
	if err := keys.Rewrap(ctx); err != nil {
		return 0, false, err
	}
	n, writer := offlineNode(log, h.Mesh)
	defer writer.Close()
	if erased, err = newRepeater(n, writer, keys).RecordUnlisted(ctx); err != nil {
		return 0, false, err
	}
	gone, err := keys.Reclaim(ctx)
	return erased, !gone, err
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
