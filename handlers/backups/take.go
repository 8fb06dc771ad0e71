package backups

import (
	"context"
	"time"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/backup"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/handlers/command"
)

// maxRunning bounds the backups under way, since each keeps the log from dropping its old files.
const maxRunning = 4

// File is a backup that is being written.
type File interface {
	Begin(mesh, id string, takenAt time.Time, key access.MasterKey) error
	Add(event.Record) error
	End() (events int64, checksum string, err error)
}

// Take writes the whole log, as it is now, to the file.
func (s *Service) Take(ctx context.Context, by command.Caller, file File) error {
	if err := by.Need(access.Administer); err != nil {
		return err
	}
	if s.Source == nil {
		return fault.MethodNotAllowed.New("this mesh's log is in EventStoreDB; use that database's own backups, or 'parley log copy URL FOLDER'. " +
			"After putting either back, run 'parley log hold URL' before any node starts")
	}
	defer s.running.Add(-1)
	if s.running.Add(1) > maxRunning {
		return fault.Overloaded.New("%d backups are already under way", maxRunning)
	}
	id := command.NewID()
	takenAt, err := s.record(ctx, by, backup.Begun{BackupID: id})
	if err != nil {
		return err
	}
	generation := s.MasterKey.Generation()
	key, _ := s.MasterKey.Only(s.MasterKey.Fingerprint()) // A rotation meanwhile must not change the key that signs the end.
	if err := file.Begin(s.Node.Mesh, id, takenAt, key); err != nil {
		return err
	}
	err = s.Source.Snapshot(ctx, func(record event.Record) error {
		// The first rotation has the revision 0, and makes the second key.
		if access.RotationStreams.Has(record.Stream) && int(record.Revision)+2 > generation {
			return fault.Unavailable.New("the master key was rotated just as the backup began; take it again")
		}
		return file.Add(record)
	})
	if err != nil {
		return err
	}
	events, checksum, err := file.End()
	if err != nil {
		return err
	}
	_, err = s.record(ctx, by, backup.Sent{BackupID: id, Events: events, Checksum: checksum})
	return err
}

// record leaves out the caller's idempotency key, since a repeat is another copy of the log.
func (s *Service) record(ctx context.Context, by command.Caller, fact event.Fact) (time.Time, error) {
	result, err := s.Record.Execute(ctx, backup.Backups, command.Command[backup.Gap]{By: command.As(by.Principal), Decide: command.Record[backup.Gap](fact)})
	if err != nil {
		return time.Time{}, err
	}
	return result.Events[0].Recorded, nil
}
