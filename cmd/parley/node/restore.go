package node

import (
	"context"
	"errors"
	"iter"

	"github.com/parley/parley/adapters/backupfile"
	"github.com/parley/parley/adapters/datadir"
	"github.com/parley/parley/adapters/erasable"
	"github.com/parley/parley/adapters/pebble"
	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/backup"
	"github.com/parley/parley/domain/control"
	"github.com/parley/parley/domain/erasure"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/handlers/backups"
	"github.com/parley/parley/handlers/command"
	"github.com/parley/parley/handlers/directory"
	"github.com/parley/parley/handlers/erasures"
)

// ErasureList yields the lines that parley erasures export has written.
type ErasureList = iter.Seq2[erasure.ErasureListLine, error]

// Restore puts a backup into an empty data folder.
type Restore struct {
	Data   datadir.Dir
	Backup *backupfile.Reader
	Key    access.MasterKey
	// KeyText, unless it is empty, becomes the folder's master.key.
	KeyText string
	// Erasures, unless it is nil, lists those to repeat.
	Erasures ErasureList
	// Progress is told how far the search for open work has got.
	Progress func(done float64)
}

// Restored is what a restore or a hold has done to a log that was put back.
type Restored struct {
	Held backups.Tally `json:"held"`
	// Erasable says whether the mesh was so when the backup was taken.
	Erasable bool `json:"erasable"`
	// Erased counts the events that later erasures took.
	Erased int64 `json:"erased"`
	// LaterKey says that one of the master keys that were given is one that the log has not used.
	LaterKey bool `json:"later_key"`
}

// Run leaves the data folder with no log, unless it succeeds.
func (r Restore) Run(ctx context.Context) (done Restored, err error) {
	if err := r.Backup.Header.CheckKey(r.Key); err != nil {
		return done, err
	}
	err = r.Data.Restore(r.KeyText, func(staging string) (err error) {
		done, err = r.stage(ctx, staging)
		return err
	})
	return done, err
}

// stage returns an error if the disk fills. The log would otherwise end the process, and the staging folder keep the disk full.
func (r Restore) stage(ctx context.Context, staging string) (Restored, error) {
	type outcome struct {
		done Restored
		err  error
	}
	ended := make(chan outcome)
	options := pebble.Options{
		Dir: staging, Mesh: r.Backup.Header.Mesh, Catalog: Catalog(), Logger: Warnings(),
		Abandon: func(err error) { ended <- outcome{err: err} },
	}
	go func() {
		done, err := r.buildLog(ctx, options)
		ended <- outcome{done, err}
	}()
	first := <-ended
	return first.done, first.err
}

func (r Restore) buildLog(ctx context.Context, options pebble.Options) (done Restored, err error) {
	if err := pebble.Restore(ctx, options, r.Backup.Next); err != nil {
		return done, err
	}
	if err := r.Backup.CheckSigned(r.Key); err != nil {
		return done, err
	}
	log, err := pebble.Open(options)
	if err != nil {
		return done, err
	}
	done, err = r.makeSafe(ctx, log)
	return done, errors.Join(err, log.Close())
}

// Check reads the backup and the list of erasures, and writes nothing.
func (r Restore) Check() error {
	if err := r.Backup.Header.CheckKey(r.Key); err != nil {
		return err
	}
	var founding event.Record
	for founding.Ref != foundingOf(r.Backup.Header.Mesh) {
		var err error
		if founding, err = r.Backup.Next(); err != nil {
			return err
		}
	}
	// The record's bytes may not outlast the next read.
	founded, undecoded := Catalog().Decode(founding)
	if err := r.Backup.CheckRest(); err != nil {
		return err
	}
	if err := errors.Join(r.Backup.CheckSigned(r.Key), undecoded); err != nil || r.Erasures == nil {
		return err
	}
	return erasures.CheckList(r.Erasures, founded.ID)
}

func foundingOf(meshName string) event.Ref {
	return event.Ref{Stream: control.Streams.Stream(meshName, control.StreamID)}
}

// makeSafe is all that is done to the log once it has the backup's events, and before a server can open it.
func (r Restore) makeSafe(ctx context.Context, log *pebble.Log) (done Restored, err error) {
	header := r.Backup.Header
	if _, err := directory.FollowRotations(ctx, log, header.Mesh, r.Key); err != nil {
		return done, err
	}
	keys, err := erasable.OpenKeys(ctx, log, header.Mesh, r.Key, Warnings())
	if err != nil {
		return done, err
	}
	done.Erasable, done.LaterKey = !keys.Lookup.IsZero(), r.Key.HasUnused()
	if r.Erasures != nil {
		if done.Erased, err = repeatErasures(ctx, log, header.Mesh, keys, r.Erasures); err != nil {
			return done, err
		}
	}
	done.Held, err = holdOpenWork(ctx, log, header.Mesh, backup.Restored{BackupID: header.ID, BackupAt: header.TakenAt}, r.Progress)
	return done, err
}

func repeatErasures(ctx context.Context, log command.Log, meshName string, keys *erasable.Keys, list ErasureList) (int64, error) {
	n, writer := offlineNode(log, meshName)
	defer writer.Close()
	founding, err := n.Event(ctx, foundingOf(n.Mesh))
	if err != nil {
		return 0, err
	}
	return newRepeater(n, writer, keys).Repeat(ctx, founding.ID, list)
}

func newRepeater(n *command.Node, writer *command.Writer, keys *erasable.Keys) *erasures.Repeater {
	return &erasures.Repeater{
		Node: n, Keys: keys,
		Listings: command.NewStreams[erasure.Listing](writer, erasure.Streams),
		Ledger:   command.NewStreams[erasure.Ledger](writer, erasure.LedgerStreams),
	}
}
