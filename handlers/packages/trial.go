package packages

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/parley/parley/domain/control"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/mesh"
	"github.com/parley/parley/domain/packaging"
	"github.com/parley/parley/handlers/command"
	"github.com/parley/parley/internal/signal"
)

const (
	// heartbeatTimeout is how long a new process has for its first heartbeat, where the old one sends any.
	heartbeatTimeout = time.Minute
	// proofTime is how long a new process must stay up after that heartbeat.
	proofTime = 2 * time.Second
)

// tryDeployment builds the requested release, runs it beside the installed one if that runs, and records how that went.
func (r *runner) tryDeployment(ctx context.Context, state *control.State, mustRun bool) {
	release := state.Packages.Any(r.name).Last.Release
	err := r.deploy(ctx, state, release, mustRun)
	if err == nil || ctx.Err() != nil {
		return
	}
	r.workspace.Note("%s was not deployed: %v", release.Manifest.Version, err)
	_ = r.changeUntilDone(ctx, func(state control.State, _ time.Time) ([]event.Fact, error) {
		return state.FailDeployment(r.name, release.ID, command.Reason(err)), nil
	}) // It fails only if the node stops, and the next start tries the deployment again.
}

func (r *runner) deploy(ctx context.Context, state *control.State, release packaging.Release, mustRun bool) error {
	finish := func(state control.State, _ time.Time) ([]event.Fact, error) {
		if state.Packages.Any(r.name).Current.ID == release.ID {
			return nil, nil
		}
		return state.FinishDeployment(r.name, release.ID, r.MasterKey)
	}
	if err := r.workspace.Build(ctx, release); err != nil {
		return err
	}
	if !mustRun {
		return r.changeUntilDone(ctx, finish)
	}
	onTrial := *state
	onTrial.Secrets = packaging.SecretsAfter(state.Secrets, state.Packages.Any(r.name).NewSecrets)
	registeredAt := r.agent().RegisteredAt
	next, err := r.startReplica(ctx, &onTrial, release, true)
	if err != nil {
		return err
	}
	if err = r.awaitProof(ctx, next); err == nil {
		err = r.checkCapabilities(ctx, next)
	}
	if err == nil {
		err = r.changeUntilDone(ctx, finish)
	}
	// An agent is what it last registered, so whichever replica is left has to be the last to do so.
	if err != nil {
		next.stop()
		if serving := r.servingReplica(); serving != nil && !r.agent().RegisteredAt.Equal(registeredAt) {
			serving.isOutdeclared.Store(true)
		}
		return err
	}
	token, _ := r.Directory.Last().Agents.Token(next.token)
	next.isOutdeclared.Store(token.Version != r.agent().Latest)
	r.serve(next)
	return nil
}

func (r *runner) agent() mesh.Agent {
	agent, _ := r.Directory.Last().Agents.Agent(r.name)
	return agent
}

// checkCapabilities fails a release that could register only because the one before it lists a capability, and so could never start again.
func (r *runner) checkCapabilities(ctx context.Context, next *replica) error {
	hasRegistered, err := next.hasBeaten(ctx)
	if err != nil || !hasRegistered {
		return err
	}
	return packaging.Package{Name: r.name, Current: next.release}.CheckCapabilities(r.agent().Capabilities)
}

// awaitProof waits until a replica has shown that it works: it has sent a heartbeat, and has stayed up
// for a moment after. A program need not send any, so if the serving one does not, staying up is enough.
func (r *runner) awaitProof(ctx context.Context, next *replica) error {
	var firstBeat time.Time
	for began := time.Now(); signal.Pause(ctx, pollInterval); {
		// A view that is away proves nothing, and is asked again.
		if hasBeaten, _ := next.hasBeaten(ctx); hasBeaten && firstBeat.IsZero() {
			firstBeat = time.Now()
		}
		select {
		case how := <-next.firstEnd:
			return errors.New("the new process did not stay up: " + how)
		default:
		}
		switch waited := time.Since(began); {
		case !firstBeat.IsZero():
			if time.Since(firstBeat) >= proofTime {
				return nil
			}
		case waited >= packaging.StartingTime && r.sendsNoHeartbeats(ctx):
			return nil
		case waited >= heartbeatTimeout:
			return fmt.Errorf("the new process sent no heartbeat within %s", heartbeatTimeout)
		}
	}
	return ctx.Err()
}

func (r *runner) sendsNoHeartbeats(ctx context.Context) bool {
	serving := r.servingReplica()
	if serving == nil {
		return true
	}
	hasBeaten, err := serving.hasBeaten(ctx)
	return err == nil && !hasBeaten
}
