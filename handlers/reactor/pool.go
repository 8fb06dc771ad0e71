package reactor

import (
	"context"
	"sync"
	"time"

	"github.com/parley/parley/handlers/command"
	"github.com/parley/parley/internal/signal"
)

const (
	// LaneWidth is how many tasks run at once for one receiver, so that a slow one holds up no other.
	LaneWidth = 32
	poolSize  = 1024
)

// Pool is a worker pool for a reactor's slow tasks. It runs each at most once at a time.
type Pool struct {
	running sync.WaitGroup
	freed   chan struct{}

	mu    sync.Mutex
	tasks map[string]bool
	lanes map[string]int
	err   error
}

// WithPool makes a reactor that calls fill whenever the view may have new tasks, or the pool room for them.
// The context that fill gets lasts for the whole term, so its tasks may use it. The view is nil if they come from elsewhere.
func WithPool(name string, view command.View, topic signal.Topic, fill func(context.Context, *Pool) error) *Reactor {
	return &Reactor{name: name, produce: func(ctx context.Context, t *term) error {
		pool := &Pool{freed: make(chan struct{}, 1), tasks: map[string]bool{}, lanes: map[string]int{}}
		defer pool.running.Wait()
		node := t.runtime.Node
		news, stop := node.News.Listen(topic)
		defer stop()
		var rest rest
		if view != nil {
			rest.countEvents = t.runtime.CountEvents
		}
		ticks := time.Tick(DeadlineInterval)
		for hasNews, isResting := false, false; ; {
			look := rest.after(func(ctx context.Context) error {
				// News comes from the view, so there is then no need to hurry it.
				if !hasNews && view != nil {
					if err := node.AwaitView(ctx, view); err != nil {
						return err
					}
				}
				return fill(ctx, pool)
			})
			if !isResting {
				t.tick(ctx, func(context.Context) error { return look(ctx) })
			}
			if err := pool.takeError(); err != nil && ctx.Err() == nil {
				t.reportStall(err)
			}
			hasNews, isResting = false, false
			select {
			case <-news:
				hasNews = true
			case <-pool.freed:
			case <-ticks:
				isResting = rest.lasts()
			case <-ctx.Done():
				return nil
			}
		}
	}}
}

// Start does nothing if the task is running or there is no room for it.
func (p *Pool) Start(lane, task string, do func() error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.tasks[task] || p.lanes[lane] == LaneWidth || len(p.tasks) == poolSize {
		return
	}
	p.tasks[task] = true
	p.lanes[lane]++
	p.running.Go(func() { p.finish(lane, task, recovering(do)) })
}

func (p *Pool) finish(lane, task string, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.tasks, task)
	p.lanes[lane]--
	if p.lanes[lane] == 0 {
		delete(p.lanes, lane)
	}
	if err != nil {
		// A task that failed waits for the next tick, or an outage would spin.
		p.err = err
		return
	}
	select {
	case p.freed <- struct{}{}:
	default:
	}
}

// FullLanes returns those that have no room.
func (p *Pool) FullLanes() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	full := []string{}
	for lane, width := range p.lanes {
		if width == LaneWidth {
			full = append(full, lane)
		}
	}
	return full
}

func (p *Pool) takeError() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	err := p.err
	p.err = nil
	return err
}
