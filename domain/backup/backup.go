// Package backup holds the record of backups and restores, and the words for the work that a restore holds.
package backup

import (
	"time"

	"github.com/parley/parley/domain/event"
)

// Streams has two streams, whose ids follow.
var Streams = event.Category{Name: "backup", Loading: event.LastEvent, Facts: []event.Fact{Begun{}, Sent{}, Restored{}}}

// The ids of the streams.
const (
	Backups  = "backups"
	Restores = "restores"
)

// Begun is stored before any of the log leaves the server, so each backup holds its own.
type Begun struct {
	BackupID string `json:"backup_id"`
}

// Sent records that the server has read a backup to its end.
type Sent struct {
	BackupID string `json:"backup_id"`
	Events   int64  `json:"events"`
	Checksum string `json:"checksum" doc:"The SHA-256 that the backup ends with."`
}

// Restored records that the log was put back as it was at an earlier time. All that was open then is held by now.
type Restored struct {
	BackupID string    `json:"backup_id,omitzero" doc:"Absent if the log was put back by other means than parley restore."`
	BackupAt time.Time `json:"backup_at"`
}

func (f Begun) Header() event.Envelope {
	return event.Envelope{Type: "parley.backup.begun.v1", Subject: f.BackupID}
}

func (f Sent) Header() event.Envelope {
	return event.Envelope{Type: "parley.backup.sent.v1", Subject: f.BackupID}
}

func (f Restored) Header() event.Envelope {
	return event.Envelope{Type: "parley.backup.restored.v1", Subject: f.BackupID}
}

// Gap is the time that the last restore has lost. It is zero for a mesh that was never restored.
type Gap struct{ BackupAt, RestoredAt time.Time }

// Evolve applies one event. The last event alone fixes the state.
func (g Gap) Evolve(e event.Event) Gap {
	if restored, ok := e.Fact.(Restored); ok {
		return Gap{restored.BackupAt, e.Recorded}
	}
	return g
}

// MayHide reports whether what fell due at that time, and is not in the log, may have been done all the same.
func (g Gap) MayHide(due time.Time) bool { return due.Before(g.RestoredAt) }
