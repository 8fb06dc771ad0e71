package handlers

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/control"
	"github.com/parley/parley/domain/event"
)

// maxStaleness is how old a node's knowledge of keys and agents may be when it
// lets a request through.
const maxStaleness = time.Second

// directory is the node's copy of the control stream's state.
type directory struct {
	streams *streams[control.State]
	latest  *atomic.Pointer[reading]
	// refreshing is a lock that a caller can stop waiting for.
	refreshing chan struct{}
}

// reading is the state as it was at or after a moment.
type reading struct {
	state control.State
	next  int64
	asOf  time.Time
}

func newDirectory(streams *streams[control.State]) directory {
	d := directory{streams, new(atomic.Pointer[reading]), make(chan struct{}, 1)}
	d.latest.Store(&reading{})
	return d
}

// fresh returns the state with everything that was in the log when it was called.
func (d directory) fresh(ctx context.Context) (*control.State, error) {
	return d.since(ctx, time.Now())
}

// revision changes with the state that check lets requests through on.
func (d directory) revision(ctx context.Context) (int64, error) {
	_, err := d.since(ctx, time.Now().Add(-maxStaleness))
	return d.latest.Load().next, err
}

// check passes the test on a recent state, but refuses only on a fresh one,
// since another node may have just registered what is missing here.
func (d directory) check(ctx context.Context, test func(*control.State) error) error {
	state, err := d.since(ctx, time.Now().Add(-maxStaleness))
	if err != nil || test(state) == nil {
		return err
	}
	if state, err = d.fresh(ctx); err != nil {
		return err
	}
	return test(state)
}

// since returns a state read after that moment. Callers that wait together share one read.
func (d directory) since(ctx context.Context, moment time.Time) (*control.State, error) {
	if latest := d.latest.Load(); latest.asOf.After(moment) {
		return &latest.state, nil
	}
	select {
	case d.refreshing <- struct{}{}:
		defer func() { <-d.refreshing }()
	case <-ctx.Done():
		return nil, logTrouble(ctx.Err())
	}
	if latest := d.latest.Load(); latest.asOf.After(moment) {
		return &latest.state, nil
	}
	began := time.Now()
	snap, err := d.streams.current(ctx, d.streams.name(control.StreamID))
	if err != nil {
		return nil, err
	}
	latest := &reading{snap.state, snap.next, began}
	d.latest.Store(latest)
	return &latest.state, nil
}

// govern runs a command on the control stream. Once it returns, every request
// to this node is checked against the result.
func (a *App) govern(
	ctx context.Context, by Caller, request any, decide func(*turn[control.State]) ([]event.Fact, error),
) (outcome[control.State], error) {
	result, err := a.control.execute(ctx, control.StreamID, command[control.State]{by: by, request: request,
		decide: func(t *turn[control.State]) ([]event.Fact, error) {
			// Nothing follows a revocation in this stream under the revoked credential.
			if by.Principal != system.Principal && by.Principal != configuredAdmin {
				if _, err := t.state.Confirm(by.Principal, t.now); err != nil {
					return nil, err
				}
			}
			return decide(t)
		}})
	if err == nil {
		_, err = a.directory.fresh(ctx)
	}
	return result, err
}

// administer is govern for commands that only an admin may give.
func (a *App) administer(
	ctx context.Context, by Caller, request any, decide func(*turn[control.State]) ([]event.Fact, error),
) (outcome[control.State], error) {
	if err := by.Need(access.Administer); err != nil {
		return outcome[control.State]{}, err
	}
	return a.govern(ctx, by, request, decide)
}

// remove is administer for a command whose answer is the one fact that it records.
func remove[F event.Fact](ctx context.Context, a *App, by Caller, request any, decide func(control.State) ([]event.Fact, error)) (F, error) {
	result, err := a.administer(ctx, by, request, func(t *turn[control.State]) ([]event.Fact, error) { return decide(t.state) })
	fact, _ := factOf[F](result.events)
	return fact, err
}

// inspect reads from the head of the control stream, for a caller who may read everything.
func inspect[T any](ctx context.Context, a *App, by Caller, read func(*control.State) (T, error)) (result T, err error) {
	if err := by.Need(access.ReadAll); err != nil {
		return result, err
	}
	state, err := a.directory.fresh(ctx)
	if err != nil {
		return result, err
	}
	return read(state)
}

// factOf returns the first fact of type F among the events.
func factOf[F event.Fact](events []event.Event) (fact F, found bool) {
	for i := range events {
		if fact, found = events[i].Fact.(F); found {
			break
		}
	}
	return fact, found
}
