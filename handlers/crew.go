package handlers

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/parley/parley/internal/signal"
	"github.com/parley/parley/projections"
)

const (
	// laneWidth is how many tasks run at once for one receiver, so that a slow one holds up no other.
	laneWidth = 32
	crewSize  = 1024
)

// crew runs a reactor's slow tasks side by side, each at most once at a time.
type crew struct {
	running sync.WaitGroup
	freed   chan struct{}

	mu      sync.Mutex
	tasks   map[string]bool
	lanes   map[string]int
	trouble error
}

// start does nothing if the task is running or there is no room for it.
func (c *crew) start(lane, task string, work func() error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.tasks[task] || c.lanes[lane] == laneWidth || len(c.tasks) == crewSize {
		return
	}
	c.tasks[task] = true
	c.lanes[lane]++
	c.running.Go(func() { c.finish(lane, task, work()) })
}

func (c *crew) finish(lane, task string, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.tasks, task)
	if c.lanes[lane]--; c.lanes[lane] == 0 {
		delete(c.lanes, lane)
	}
	if err != nil {
		// A task that failed waits for the next tick, or an outage would spin.
		c.trouble = err
		return
	}
	select {
	case c.freed <- struct{}{}:
	default:
	}
}

func (c *crew) fullLanes() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	full := []string{}
	for lane, width := range c.lanes {
		if width == laneWidth {
			full = append(full, lane)
		}
	}
	return full
}

func (c *crew) takeTrouble() (err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	err, c.trouble = c.trouble, nil
	return err
}

// withCrew makes a reactor that calls fill whenever there may be new tasks, or room for them.
func (a *App) withCrew(name string, topic projections.Topic, fill func(context.Context, *crew) error) *reaction {
	r := &reaction{name: name}
	r.run = func(ctx context.Context, lag *signal.Lag) error {
		c := &crew{freed: make(chan struct{}, 1), tasks: map[string]bool{}, lanes: map[string]int{}}
		defer c.running.Wait()
		news, stop := a.views.Listen(topic)
		defer stop()
		for ticks, prompted := time.Tick(deadlineInterval), false; ; {
			var err error
			// News comes from the views, so there is no need to hurry them.
			if !prompted {
				err = a.settle(ctx)
			}
			if prompted = false; err == nil {
				err = cmp.Or(fill(ctx, c), c.takeTrouble())
			}
			if err == nil {
				lag.CaughtUp()
			} else if ctx.Err() == nil {
				lag.Behind(time.Now())
				a.reportStall(r, err)
			}
			select {
			case <-news:
				prompted = true
			case <-c.freed:
			case <-ticks:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	}
	return r
}
