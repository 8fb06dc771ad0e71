// Package directory is the control stream: the mesh's keys, agents and settings. It says who is calling, and whether they may.
package directory

import (
	"context"
	"crypto/rand"
	"errors"
	"strings"
	"sync/atomic"
	"time"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/control"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/handlers/command"
)

// maxStaleness is how old a node's knowledge of keys and agents may be when it
// lets a request through.
const maxStaleness = time.Second

// Directory is the node's copy of the control stream's state.
type Directory struct {
	// OnAttempt is told of each request by an agent that is shut out. The wiring sets it before any is served.
	OnAttempt func(agent, request string)
	// Logins is set by the wiring too.
	Logins Logins

	node      *command.Node
	streams   *command.Streams[control.State]
	masterKey access.MasterKey
	// adminToken, if set, is an admin's token that the log knows nothing of.
	adminToken string
	// build names this program, and saved is the last snapshot that it has saved or loaded.
	build string
	saved atomic.Pointer[command.Snapshot[control.State]]

	latest atomic.Pointer[reading]
	// refreshing is a lock that a caller can stop waiting for.
	refreshing chan struct{}
}

// reading is the state as it was at or after a moment.
type reading struct {
	command.Snapshot[control.State]

	asOf time.Time
}

// Open loads the control stream, and refuses a log of a newer format or of another master key.
func Open(
	ctx context.Context, node *command.Node, streams *command.Streams[control.State], masterKey access.MasterKey, adminToken, build string,
) (*Directory, error) {
	d := &Directory{node: node, streams: streams, masterKey: masterKey, adminToken: adminToken, build: build, refreshing: make(chan struct{}, 1)}
	d.latest.Store(&reading{})
	d.saved.Store(&command.Snapshot[control.State]{})
	if err := d.restore(ctx); err != nil {
		return nil, err
	}
	// The first load has no deadline, unlike a command: the stream may be long.
	if _, err := d.Fresh(ctx); err != nil {
		return nil, err
	}
	_, err := d.Change(ctx, command.System, nil, func(state control.State, _ time.Time) ([]event.Fact, error) {
		return state.Join(masterKey.FirstFingerprint())
	})
	return d, err
}

// Stream is the name of the control stream.
func (d *Directory) Stream() event.Stream { return d.streams.Name(control.StreamID) }

// LogID tells this mesh's log from any other. A copy has the same.
func (d *Directory) LogID() string { return d.Last().LogID }

// Last returns the state as it was last read, however long ago.
func (d *Directory) Last() *control.State { return &d.latest.Load().State }

// Recent returns a state that is at most a second old.
func (d *Directory) Recent(ctx context.Context) (*control.State, error) {
	latest, err := d.since(ctx, time.Now().Add(-maxStaleness))
	return &latest.State, err
}

// Fresh returns the state with everything that was in the log when it was called.
func (d *Directory) Fresh(ctx context.Context) (*control.State, error) {
	state, _, err := d.FreshRevision(ctx)
	return state, err
}

// FreshRevision is Fresh with a number that changes whenever the state does.
func (d *Directory) FreshRevision(ctx context.Context) (*control.State, int64, error) {
	latest, err := d.since(ctx, time.Now())
	return &latest.State, latest.Next, err
}

// Check passes the test on a recent state, but refuses only on a fresh one,
// since another node may have just registered what is missing here.
func (d *Directory) Check(ctx context.Context, test func(*control.State) error) error {
	state, err := d.Recent(ctx)
	if err != nil || test(state) == nil {
		return err
	}
	// A refusal may have to be recorded, so it is confirmed even if the caller has hung up.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), command.CommitTimeout)
	defer cancel()
	if state, err = d.Fresh(ctx); err != nil {
		return err
	}
	return test(state)
}

// Inspect is Fresh for a caller who must be allowed to read everything.
func (d *Directory) Inspect(ctx context.Context, by command.Caller) (*control.State, error) {
	if err := by.Need(access.ReadAll); err != nil {
		return nil, err
	}
	return d.Fresh(ctx)
}

// since returns a state read after that moment. Callers that wait together share one read.
func (d *Directory) since(ctx context.Context, moment time.Time) (*reading, error) {
	if latest := d.latest.Load(); latest.asOf.After(moment) {
		return latest, nil
	}
	select {
	case d.refreshing <- struct{}{}:
		defer func() { <-d.refreshing }()
	case <-ctx.Done():
		return &reading{}, command.LogError(ctx.Err())
	}
	if latest := d.latest.Load(); latest.asOf.After(moment) {
		return latest, nil
	}
	began := time.Now()
	current, err := d.streams.Current(ctx, control.StreamID)
	if err != nil {
		return &reading{}, err
	}
	if err := d.keepUp(ctx, current.State.MasterKeys); err != nil {
		return &reading{}, err
	}
	latest := &reading{current, began}
	d.latest.Store(latest)
	return latest, nil
}

// Outcome is that of a command on the control stream.
type Outcome = command.Outcome[control.State]

// Change runs a command on the control stream. Once it returns, every request
// to this node is checked against the result. A request with secrets is given as a Blinded.
func (d *Directory) Change(ctx context.Context, by command.Caller, request any, decide command.Decision[control.State]) (Outcome, error) {
	blinded, hasSecrets := request.(Blinded)
	if !hasSecrets {
		blinded = func(access.Blinder) any { return request }
	}
	result, err := d.executeBlinded(ctx, by, blinded, decide)
	if errors.Is(err, errOtherGeneration) {
		if err := d.Adopt(ctx); err != nil {
			return result, err
		}
		result, err = d.executeBlinded(ctx, by, blinded, decide)
	}
	if err != nil {
		return result, err
	}
	_, err = d.Fresh(ctx)
	return result, err
}

func (d *Directory) execute(ctx context.Context, by command.Caller, request any, decide command.Decision[control.State]) (Outcome, error) {
	return d.streams.Execute(ctx, control.StreamID, command.Command[control.State]{
		By: by, Request: request,
		Decide: func(state control.State, now time.Time) ([]event.Fact, error) {
			// No secret in this stream is ever sealed under a key that the stream has left behind.
			if state.MasterKeys.Generation() != d.masterKey.Generation() {
				return nil, errOtherGeneration
			}
			// The caller may have been revoked since the edge let them in. Asking
			// again here means that no change in this stream ever follows its author's revocation.
			if by.Principal != command.System.Principal && by.Principal != ConfiguredAdmin {
				if _, err := d.confirm(&state, by.Principal); err != nil {
					return nil, err
				}
			}
			facts, err := decide(state, now)
			if err != nil {
				return nil, err
			}
			return facts, state.CheckIssued(facts)
		},
	})
}

// Administer is Change for commands that only an admin may give.
func (d *Directory) Administer(ctx context.Context, by command.Caller, request any, decide command.Decision[control.State]) (Outcome, error) {
	if err := by.Need(access.Administer); err != nil {
		return Outcome{}, err
	}
	return d.Change(ctx, by, request, decide)
}

// NewCredential makes one for a key or a token that is about to be issued.
func (d *Directory) NewCredential() access.Credential {
	return d.masterKey.NewCredential(strings.ToLower(rand.Text()[:20]))
}
