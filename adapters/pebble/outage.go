package pebble

import (
	"sync"
	"time"
)

// The log gives up once its background work has failed for this long, and this often. Appends would soon wait for it.
// Time is what counts, since each attempt on a failing disk may be slow. The attempts keep a stray error from ending the process.
const (
	outageLimit    = 10 * time.Second
	outageAttempts = 3
)

// outage follows the failures of background work since its last success.
type outage struct {
	mu       sync.Mutex
	began    time.Time
	attempts int
}

// fail notes a failed attempt, and reports whether to give up.
func (o *outage) fail(now time.Time) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.attempts == 0 {
		o.began = now
	}
	o.attempts++
	return o.attempts >= outageAttempts && now.Sub(o.began) >= outageLimit
}

// end notes a success.
func (o *outage) end() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.attempts = 0
}
