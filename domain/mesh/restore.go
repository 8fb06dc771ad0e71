package mesh

import (
	"time"

	"github.com/parley/parley/domain/backup"
	"github.com/parley/parley/domain/event"
)

// DelayHeld is the status of a message that may have been sent, or cancelled, before the mesh was restored.
const DelayHeld DelayStatus = "held"

// HoldOpen holds a message after a restore if it was still to be sent.
func (m DelayedMessage) HoldOpen(backupAt time.Time) []event.Fact {
	if m.Status != DelayScheduled && m.Status != DelayDue {
		return nil
	}
	return []event.Fact{backup.Held{Work: m.work(), BackupAt: backupAt}}
}

// ReleaseHeld lets a held message be sent at its time, unless it is erased.
func (m DelayedMessage) ReleaseHeld() []event.Fact {
	if m.Status != DelayHeld || m.erased {
		return nil
	}
	return []event.Fact{backup.Released{Work: m.work()}}
}

func (m DelayedMessage) work() backup.Work { return backup.Work{Kind: backup.Message, ID: m.ID} }
