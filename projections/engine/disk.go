package engine

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/parley/parley/domain/fault"
)

// failureLasts is long enough to reach from one attempt at a write to the next.
const failureLasts = 3 * retryPause

// DiskWatch lets a request that has waited in vain say that the disk is the cause. Waiting would not mend that.
type DiskWatch struct{ lastFailure atomic.Pointer[time.Time] }

// NoteFailure is told of each write that the disk refuses.
func (d *DiskWatch) NoteFailure() { d.lastFailure.Store(new(time.Now())) }

// Explain returns the error of a wait, as a refusal if the disk is failing.
func (d *DiskWatch) Explain(err error) error {
	last := d.lastFailure.Load()
	if last == nil || !errors.Is(err, context.DeadlineExceeded) || time.Since(*last) > failureLasts {
		return err
	}
	return fault.Unavailable.New("the views cannot be written, since the node's disk is full or failing").Because(err)
}
