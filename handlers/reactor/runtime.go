// Package reactor runs the work that follows from events, or from time passing. It knows no feature.
//
// Every reactor is a handler on one Watermill router, behind one chain of metrics, poison queue, retry and
// recovery. A message is a batch of events from the log, or a tick. A reactor must be safe to run twice.
package reactor

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/ThreeDotsLabs/watermill"
	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/ThreeDotsLabs/watermill/message/router/middleware"
	"github.com/rs/zerolog"
	"golang.org/x/sync/errgroup"

	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/reactor"
	"github.com/parley/parley/handlers/command"
	"github.com/parley/parley/internal/signal"
	"github.com/parley/parley/projections/engine"
)

// Reactor is made by Every, Often, Follow or WithPool.
type Reactor struct {
	name string
	// produce sends the reactor its messages for one term. It returns early only with an error that must stop the node.
	produce func(ctx context.Context, t *term) error

	lag        signal.Lag
	complaints zerolog.BurstSampler
}

// Runtime runs a node's reactors.
type Runtime struct {
	Node        *command.Node
	Checkpoints *command.Streams[reactor.Progress]
	Failures    *command.Streams[command.Stateless]
	Leases      *command.Streams[reactor.Lease]
	// Connected, if set, reports whether this node has a connection to the broker.
	Connected func() bool
	// CountEvents, if set, gives the number of lasting events that the views hold. Reactors rest while that stands still.
	CountEvents func() int64
	// Observe, if set, is told how each message went.
	Observe func(name string, took time.Duration, err error)
	// Middleware goes at the end of the chain, next to the reactors.
	Middleware []message.HandlerMiddleware

	reactors []*Reactor
	leading  atomic.Bool
	// leaseRenewed is when the last successful claim of the lease began.
	leaseRenewed atomic.Pointer[time.Time]
}

// Add takes reactors on. Call it before Run.
func (rt *Runtime) Add(reactors ...*Reactor) {
	for _, r := range reactors {
		r.complaints.Burst, r.complaints.Period = 1, time.Minute
	}
	rt.reactors = append(rt.reactors, reactors...)
}

// Leading reports whether this node is running the reactors.
func (rt *Runtime) Leading() bool { return rt.leading.Load() }

// Lags gives, for each reactor, the age of its oldest unfinished work.
func (rt *Runtime) Lags() map[string]time.Duration {
	lags := map[string]time.Duration{}
	for _, r := range rt.reactors {
		lags[r.name] = r.lag.Age()
	}
	return lags
}

// runTerm runs every reactor until ctx ends, and returns once none is at work.
func (rt *Runtime) runTerm(ctx context.Context) error {
	rt.leading.Store(true)
	defer rt.leading.Store(false)
	// Watermill would log each start, stop and nack. The chain reports what an operator needs.
	router, err := message.NewRouter(message.RouterConfig{}, watermill.NopLogger{})
	if err != nil {
		return err
	}
	poison, err := middleware.PoisonQueueWithFilter(failurePublisher{rt}, "failures", isOwnFault)
	if err != nil {
		return err
	}
	retry := middleware.Retry{
		MaxRetries: 3, InitialInterval: 50 * time.Millisecond, MaxInterval: time.Second, Multiplier: 3,
		ShouldRetry: func(attempt middleware.RetryParams) bool { return isOwnFault(attempt.Err) },
	}
	router.AddMiddleware(rt.measure, poison, retry.Middleware, middleware.Recoverer)
	router.AddMiddleware(rt.Middleware...)

	producers, ctx := errgroup.WithContext(engine.WithReservedPool(ctx))
	for _, r := range rt.reactors {
		defer r.lag.CaughtUp()
		router.AddConsumerHandler(r.name, r.name, &term{runtime: rt, reactor: r, producers: producers}, handle)
	}
	routerErr := router.Run(ctx)
	return errors.Join(producers.Wait(), routerErr)
}

// isOwnFault tells an error that would come again from an outage, which is sat out however long it takes.
func isOwnFault(err error) bool {
	return !fault.Temporary(err) && !errors.Is(err, context.Canceled) && !errors.Is(err, context.DeadlineExceeded)
}

// measure is the first of the chain. It also hands the error to the subscriber, to which Watermill says only nack.
func (rt *Runtime) measure(next message.HandlerFunc) message.HandlerFunc {
	return func(m *message.Message) ([]*message.Message, error) {
		w, began := workOf(m), time.Now()
		produced, err := next(m)
		w.err = err
		if rt.Observe != nil {
			rt.Observe(w.reactor, time.Since(began), err)
		}
		return produced, err
	}
}

// failurePublisher is the poison queue: a stream in the log for each reactor. It takes only single events.
// A tick is refused since the next does the same work, and a batch so that its events are tried one by one.
type failurePublisher struct{ runtime *Runtime }

var errNotOneEvent = errors.New("it is not given up on")

func (p failurePublisher) Publish(_ string, poisoned ...*message.Message) error {
	for _, m := range poisoned {
		w := workOf(m)
		if len(w.events) != 1 {
			return errNotOneEvent
		}
		if err := p.runtime.recordFailure(m.Context(), w.reactor, w.events[0].Ref(), errors.New(m.Metadata.Get(middleware.ReasonForPoisonedKey))); err != nil {
			return err
		}
	}
	return nil
}

func (failurePublisher) Close() error { return nil }

func (rt *Runtime) recordFailure(ctx context.Context, name string, ref event.Ref, cause error) error {
	rt.Node.Logger.Error().Err(cause).Str("reactor", name).Stringer("event", ref).Msg("a reactor gave up on an event")
	once := command.System
	once.Key = ref.String()
	_, err := rt.Failures.Execute(ctx, name, command.Command[command.Stateless]{
		By: once, Decide: command.Record[command.Stateless](reactor.Failed{Reactor: name, Event: ref, Reason: command.Reason(cause)}),
	})
	return err
}
