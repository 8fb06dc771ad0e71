package node

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/rs/zerolog"

	"github.com/parley/parley/adapters/backupfile"
	"github.com/parley/parley/adapters/datadir"
	"github.com/parley/parley/adapters/pebble"
	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/action"
	"github.com/parley/parley/domain/backup"
	"github.com/parley/parley/domain/call"
	"github.com/parley/parley/domain/mesh"
	"github.com/parley/parley/domain/trigger"
	"github.com/parley/parley/handlers/backups"
	"github.com/parley/parley/handlers/command"
)

// Restore puts a backup into an empty data folder.
type Restore struct {
	Data   datadir.Dir
	Backup *backupfile.Reader
	Key    access.MasterKey
	// KeyText, unless it is empty, becomes the folder's master.key.
	KeyText string
	// Progress is told how far the search for open work has got.
	Progress func(done float64)
}

// Run returns what it has held. Unless it succeeds, the data folder has no log.
func (r Restore) Run(ctx context.Context) (held backups.Tally, err error) {
	header := r.Backup.Header
	if err := header.CheckKey(r.Key); err != nil {
		return nil, err
	}
	err = r.Data.Restore(r.KeyText, func(staging string) (err error) {
		options := pebble.Options{Dir: staging, Mesh: header.Mesh, Catalog: Catalog(), Logger: warningsLogger()}
		if err := pebble.Restore(ctx, options, r.Backup.Next); err != nil {
			return err
		}
		if err := r.Backup.CheckSigned(r.Key); err != nil {
			return err
		}
		log, err := pebble.Open(options)
		if err != nil {
			return err
		}
		held, err = r.makeSafe(ctx, log)
		return errors.Join(err, log.Close())
	})
	return held, err
}

// makeSafe is all that is done to the log once it has the backup's events, and before a server can open it.
func (r Restore) makeSafe(ctx context.Context, log *pebble.Log) (backups.Tally, error) {
	header := r.Backup.Header
	return HoldOpenWork(ctx, log, header.Mesh, backup.Restored{BackupID: header.ID, BackupAt: header.TakenAt}, r.Progress)
}

// HoldOpenWork makes a log that was put back safe to serve. No server may be using it.
func HoldOpenWork(ctx context.Context, log command.Log, meshName string, restored backup.Restored, progress func(float64)) (backups.Tally, error) {
	n := &command.Node{Mesh: meshName, Log: log, Catalog: Catalog(), Clock: time.Now, Logger: warningsLogger()}
	// No command here has an idempotency key, so the writer needs no index.
	writer := command.NewWriter(n, log, nil)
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

func warningsLogger() zerolog.Logger { return zerolog.New(os.Stderr).Level(zerolog.WarnLevel) }
