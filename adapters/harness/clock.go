package harness

import (
	"context"
	"sync"
	"time"
)

// clock keeps the time limit, which stands still while anything waits for a person. It also knows whether that is all that goes on.
type clock struct {
	mu    sync.Mutex
	timer *time.Timer
	limit time.Duration
	// used is the time that was used before since.
	used  time.Duration
	since time.Time

	waits, tools int
	// resumed closes when the last of the waits has ended, and toolsEnded when the last of the tools has.
	resumed, toolsEnded chan struct{}
	wasIdle             bool
	onIdle              func(bool)
}

func startClock(limit, used time.Duration, onExpiry func(), onIdle func(bool)) *clock {
	return &clock{timer: time.AfterFunc(limit-used, onExpiry), limit: limit, used: used, since: time.Now(), onIdle: onIdle}
}

func (c *clock) stop() { c.timer.Stop() }

func (c *clock) elapsed() time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.waits > 0 {
		return c.used
	}
	return c.used + time.Since(c.since)
}

// pause stops the clock until resume is called.
func (c *clock) pause() (resume func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.waits++
	if c.waits == 1 {
		c.timer.Stop()
		c.resumed = make(chan struct{})
		c.used += time.Since(c.since)
	}
	c.tellIdle()
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.waits--
		if c.waits == 0 {
			close(c.resumed)
			c.since = time.Now()
			c.timer.Reset(c.limit - c.used)
		}
		c.tellIdle()
	}
}

// awaitRunning returns once nothing waits for a person.
func (c *clock) awaitRunning(ctx context.Context) error {
	c.mu.Lock()
	isPaused, resumed := c.waits > 0, c.resumed
	c.mu.Unlock()
	if !isPaused {
		return nil
	}
	select {
	case <-resumed:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// setTools says how many tools are running, which a stop would cut short.
func (c *clock) setTools(running int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.tools == 0 && running > 0 {
		c.toolsEnded = make(chan struct{})
	}
	if c.tools > 0 && running == 0 {
		close(c.toolsEnded)
	}
	c.tools = running
	c.tellIdle()
}

// awaitTools returns once no tool is running, or that long has passed.
func (c *clock) awaitTools(patience time.Duration) {
	c.mu.Lock()
	areRunning, ended := c.tools > 0, c.toolsEnded
	c.mu.Unlock()
	if areRunning {
		select {
		case <-ended:
		case <-time.After(patience):
		}
	}
}

func (c *clock) tellIdle() {
	if idle := c.waits > 0 && c.tools == 0; idle != c.wasIdle {
		c.wasIdle = idle
		c.onIdle(idle)
	}
}
