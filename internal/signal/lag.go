package signal

import (
	"sync/atomic"
	"time"
)

// Lag tracks the age of the oldest work that a follower has not finished. The
// zero value has none.
type Lag struct{ since atomic.Int64 }

// Behind notes work that has waited since that time, unless older work is noted.
func (l *Lag) Behind(since time.Time) { l.since.CompareAndSwap(0, since.UnixNano()) }

// CaughtUp notes that the work is done.
func (l *Lag) CaughtUp() { l.since.Store(0) }

// Age is how long the oldest unfinished work has waited.
func (l *Lag) Age() time.Duration {
	since := l.since.Load()
	if since == 0 {
		return 0
	}
	return max(0, time.Since(time.Unix(0, since)))
}
