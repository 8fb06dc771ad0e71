package node

import (
	"context"
	"fmt"
	"time"

	"github.com/parley/parley/domain/action"
	"github.com/parley/parley/domain/backup"
	"github.com/parley/parley/domain/call"
	"github.com/parley/parley/domain/mesh"
	"github.com/parley/parley/domain/trigger"
	"github.com/parley/parley/handlers/backups"
	"github.com/parley/parley/handlers/command"
)

// Hold makes a log that was put back safe to serve.
type Hold struct {
	Mesh     string
	BackupAt time.Time
	// Partial accepts a copy that did not finish, as far as it has got.
	Partial bool
	// Progress is told how far the search for open work has got.
	Progress func(done float64)
}

// Run needs the log to itself. If it is cut short, no server takes the log until it has run again.
func (h Hold) Run(ctx context.Context, log command.Store) (backups.Tally, error) {
	takenOver := []command.Job{command.HoldJob}
	if h.Partial {
		takenOver = append(takenOver, command.CopyJob)
	}
	if err := command.CheckFinished(ctx, log, takenOver...); err != nil {
		return nil, err
	}
	if err := log.SetUnfinished(ctx, command.HoldJob); err != nil {
		return nil, err
	}
	held, err := holdOpenWork(ctx, log, h.Mesh, backup.Restored{BackupAt: h.BackupAt}, h.Progress)
	if err != nil {
		return nil, fmt.Errorf("the hold is unfinished, and goes on when you run it again: %w", err)
	}
	// A copy that was cut short has not got erased keys out of its files.
	if _, err := log.Reclaim(ctx); err != nil {
		return nil, err
	}
	return held, log.SetUnfinished(ctx, command.NoJob)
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
