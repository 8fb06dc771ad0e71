package handlers

import (
	"context"
	"errors"
	"time"

	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/reactor"
	"github.com/parley/parley/internal/signal"
)

const (
	leaseID = "reactors"
	// A holder renews three times in a term. The others look more often, so that
	// one takes over at most a term and two looks after the last renewal.
	renewInterval = reactor.LeaseTerm / 3
	lookInterval  = 500 * time.Millisecond
)

// RunReactors runs the reactors until ctx ends. Where nodes share the log, only
// the one with the lease does. The lease merely saves work: every reactor is
// safe to run twice.
func (a *App) RunReactors(ctx context.Context) error {
	if a.config.Node == "" {
		return a.react(ctx)
	}
	c := candidate{app: a}
	for {
		if c.claim(ctx) {
			if err := c.lead(ctx); err != nil {
				return err
			}
		}
		if !signal.Pause(ctx, lookInterval) {
			return nil
		}
	}
}

// Leading reports whether this node is running the reactors.
func (a *App) Leading() bool { return a.leading.Load() }

// checkLease refuses once the lease may have passed to another node, as after a
// pause. Only effects outside the log need it; an append has its revision.
func (a *App) checkLease() error {
	if renewed := a.leaseRenewed.Load(); a.config.Node != "" && (renewed == nil || time.Since(*renewed) >= reactor.LeaseTerm) {
		return fault.Unavailable.New("this node's lease has run out")
	}
	return nil
}

// candidate is one node's view of the lease.
type candidate struct {
	app *App
	// revision is where the lease's stream has stood since unchangedSince.
	revision       int64
	unchangedSince time.Time
}

func (c *candidate) claim(ctx context.Context) (held bool) {
	ctx, cancel := context.WithTimeout(ctx, renewInterval)
	defer cancel()
	// The decision may outlive this call, so it works on a copy.
	before, began := *c, time.Now()
	result, err := c.app.leases.execute(ctx, leaseID, command[reactor.Lease]{by: system,
		decide: func(t *turn[reactor.Lease]) ([]event.Fact, error) {
			var unrenewedFor time.Duration
			if t.next == before.revision {
				unrenewedFor = time.Since(before.unchangedSince)
			}
			if t.state.Holder != c.app.config.Node && c.app.Leading() {
				return nil, nil // Another has led meanwhile, so the reactors must start afresh.
			}
			return t.state.Claim(c.app.config.Node, unrenewedFor), nil
		}})
	if err == nil && result.next != c.revision {
		c.revision, c.unchangedSince = result.next, time.Now()
	}
	if held = len(result.events) > 0; held {
		c.app.leaseRenewed.Store(&began)
	}
	return held
}

// lead runs the reactors until a renewal fails or ctx ends.
func (c *candidate) lead(ctx context.Context) error {
	log := c.app.config.Logger.With().Str("node", c.app.config.Node).Logger()
	log.Info().Msg("this node now runs the reactors")
	term, endTerm := context.WithCancel(ctx)
	finished := make(chan error, 1)
	go func() {
		defer endTerm()
		finished <- c.app.react(term)
	}()
	for signal.Pause(term, renewInterval) {
		if !c.claim(term) && term.Err() == nil {
			log.Warn().Msg("this node could not renew its lease, and stops its reactors")
			break
		}
	}
	endTerm()
	err := <-finished
	if ctx.Err() == nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), farewellTimeout)
	defer cancel()
	_, unreleased := c.app.leases.execute(ctx, leaseID, command[reactor.Lease]{by: system,
		decide: func(t *turn[reactor.Lease]) ([]event.Fact, error) { return t.state.Release(c.app.config.Node), nil }})
	if unreleased != nil && !errors.Is(unreleased, context.Canceled) {
		log.Warn().Err(unreleased).Msg("the lease was not released, and will lapse")
	}
	return err
}
