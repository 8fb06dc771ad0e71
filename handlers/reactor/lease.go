package reactor

import (
	"context"
	"errors"
	"time"

	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/reactor"
	"github.com/parley/parley/handlers/command"
	"github.com/parley/parley/internal/signal"
)

const (
	leaseID = "reactors"
	// A holder renews three times in a term. The others look more often, so that
	// one takes over at most a term and two looks after the last renewal.
	renewInterval = reactor.LeaseTerm / 3
	lookInterval  = 500 * time.Millisecond
	// renewRetryPause is the wait after a renewal that failed.
	renewRetryPause = 100 * time.Millisecond
)

// Run runs the reactors until ctx ends. Where nodes share the log, only the one with
// the lease does. The lease merely saves work: every reactor is safe to run twice.
func (rt *Runtime) Run(ctx context.Context) error {
	if rt.Node.IsAlone() {
		return rt.runTerm(ctx)
	}
	c := candidate{runtime: rt, steadySince: time.Now()}
	for {
		if c.take(ctx) {
			if err := c.lead(ctx); err != nil {
				return err
			}
		}
		if !signal.Pause(ctx, lookInterval) {
			return nil
		}
	}
}

// CheckLease refuses once the lease may have passed to another node, as after a
// pause. Only effects outside the log need it; an append has its revision.
func (rt *Runtime) CheckLease() error {
	if renewed := rt.leaseRenewed.Load(); !rt.Node.IsAlone() && (renewed == nil || time.Since(*renewed) >= reactor.LeaseTerm) {
		return fault.Unavailable.New("this node's lease has run out")
	}
	return nil
}

// candidate is one node's view of the lease.
type candidate struct {
	runtime *Runtime
	// revision is where the lease's stream has stood since unchangedSince.
	revision       int64
	unchangedSince time.Time
	// connected is what each look at the broker's connection has found since steadySince.
	connected   bool
	steadySince time.Time
}

func (c *candidate) reach() reactor.Reach {
	if c.runtime.Connected == nil {
		return reactor.Unsettled
	}
	if connected := c.runtime.Connected(); connected != c.connected {
		c.connected, c.steadySince = connected, time.Now()
	}
	switch {
	case time.Since(c.steadySince) < reactor.LeaseTerm:
		return reactor.Unsettled
	case c.connected:
		return reactor.Connected
	default:
		return reactor.CutOff
	}
}

func (c *candidate) take(ctx context.Context) (held bool) {
	ctx, cancel := context.WithTimeout(ctx, renewInterval)
	defer cancel()
	held, _ = c.claim(ctx, false) // The next look tries again.
	return held
}

// renew keeps trying until the lease is nearly over, since the end of a term cuts off pushes that may have run for minutes.
func (c *candidate) renew(ctx context.Context) (held bool) {
	ctx, cancel := context.WithDeadline(ctx, c.runtime.leaseRenewed.Load().Add(reactor.LeaseTerm-lookInterval))
	defer cancel()
	for {
		if held, err := c.claim(ctx, true); err == nil {
			return held
		}
		if !signal.Pause(ctx, renewRetryPause) {
			return false
		}
	}
}

func (c *candidate) claim(ctx context.Context, renewing bool) (held bool, err error) {
	reach := c.reach()
	// The command may outlive this call, so it works on a copy.
	before, began, name := *c, time.Now(), c.runtime.Node.Name
	var unrenewedFor time.Duration
	result, err := c.runtime.Leases.Execute(ctx, leaseID, command.Command[reactor.Lease]{
		By: command.System,
		Gather: func(_ context.Context, tx *command.Transaction[reactor.Lease]) error {
			unrenewedFor = 0
			if tx.Next == before.revision {
				unrenewedFor = time.Since(before.unchangedSince)
			}
			return nil
		},
		Decide: func(lease reactor.Lease, _ time.Time) ([]event.Fact, error) {
			if renewing && lease.Holder != name {
				return nil, nil // Another has led meanwhile, so the reactors must start afresh.
			}
			return lease.Claim(name, unrenewedFor, reach), nil
		},
	})
	if err != nil {
		return false, err
	}
	if result.Next != c.revision {
		c.revision, c.unchangedSince = result.Next, time.Now()
	}
	if len(result.Events) == 0 {
		return false, nil
	}
	c.runtime.leaseRenewed.Store(&began)
	return true, nil
}

// lead runs the reactors until the lease is lost or ctx ends.
func (c *candidate) lead(ctx context.Context) error {
	rt := c.runtime
	log := rt.Node.Logger.With().Str("node", rt.Node.Name).Logger()
	log.Info().Msg("this node now runs the reactors")
	termCtx, endTerm := context.WithCancel(ctx)
	finished := make(chan error, 1)
	go func() {
		defer endTerm()
		finished <- rt.runTerm(termCtx)
	}()
	for signal.Pause(termCtx, time.Until(rt.leaseRenewed.Load().Add(renewInterval))) {
		if !c.renew(termCtx) && termCtx.Err() == nil {
			log.Warn().Msg("this node could not renew its lease, and stops its reactors")
			break
		}
	}
	endTerm()
	termErr := <-finished
	if ctx.Err() == nil && termErr == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownTimeout)
	defer cancel()
	err := rt.Leases.Apply(ctx, leaseID, func(lease reactor.Lease, _ time.Time) ([]event.Fact, error) { return lease.Release(rt.Node.Name), nil })
	if err != nil && !errors.Is(err, context.Canceled) {
		log.Warn().Err(err).Msg("the lease was not released, and will lapse")
	}
	return termErr
}
