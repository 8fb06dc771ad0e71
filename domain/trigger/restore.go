package trigger

import (
	"time"

	"github.com/parley/parley/domain/backup"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
)

// Held is the status of a delivery that may have been dispatched before the mesh was restored.
const Held DeliveryStatus = "held"

// HoldOpen holds a delivery after a restore if it was still to be dispatched.
func (d Delivery) HoldOpen(backupAt time.Time) []event.Fact {
	if d.Status != Pending {
		return nil
	}
	return []event.Fact{backup.Held{Work: d.work(), BackupAt: backupAt}}
}

// ReceiveTick is Receive for the tick of a time. One that fell due before a restore may have fired then, and is held.
func (d Delivery) ReceiveTick(t Trigger, tick Arrival, due time.Time, gap backup.Gap) []event.Fact {
	facts := d.Receive(DeliveryID(t.ID, tick.Key), t, tick, "")
	if len(facts) == 0 || !gap.MayHide(due) {
		return facts
	}
	return append(facts, d.Evolve(event.Event{Fact: facts[0]}).HoldOpen(gap.BackupAt)...)
}

// ReleaseHeld lets a held delivery be dispatched, unless it is erased.
func (d Delivery) ReleaseHeld() []event.Fact {
	if d.Status != Held || d.erased {
		return nil
	}
	return []event.Fact{backup.Released{Work: d.work()}}
}

// CancelHeld has a held delivery ignored.
func (d Delivery) CancelHeld() ([]event.Fact, error) {
	switch d.Status {
	case Held:
		return []event.Fact{backup.Cancelled{Work: d.work()}}, nil
	case Ignored:
		return nil, nil
	default:
		return nil, fault.AlreadyDecided.New("the delivery %s is not held", d.DeliveryID)
	}
}

func (d Delivery) work() backup.Work { return backup.Work{Kind: backup.Delivery, ID: d.DeliveryID} }
