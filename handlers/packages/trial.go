package packages

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/parley/parley/domain/control"
	"github.com/parley/parley/domain/event"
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
	next, err := r.startReplica(ctx, state, release, true)
	if err != nil {
		return err
	}
	if err = r.awaitProof(ctx, next); err == nil {
		err = r.changeUntilDone(ctx, finish)
	}
	defer r.checkDeclared()
	if err != nil {
		next.stop()
		return err
	}
	r.serve(next)
	return nil
}

// checkDeclared has the serving replica started afresh if the one that lost a trial registered after it. The
// loser's functions and triggers would stand otherwise, since an agent is what it last registered.
func (r *runner) checkDeclared() {
	serving := r.servingReplica()
	if serving == nil {
		return
	}
	agents := r.Directory.Last().Agents
	agent, _ := agents.Agent(r.name)
	if token, _ := agents.Token(serving.token); token.Version != agent.Latest {
		serving.isOutdeclared.Store(true)
	}
}

// awaitProof waits until a replica has shown that it works: it has sent a heartbeat, and has stayed up
// for a moment after. A program need not send any, so if the serving one does not, staying up is enough.
func (r *runner) awaitProof(ctx context.Context, next *replica) error {
	serving := r.servingReplica()
	var firstBeat time.Time
	for began := time.Now(); signal.Pause(ctx, pollInterval); {
		if firstBeat.IsZero() && next.hasBeaten(ctx) {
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
		case waited >= packaging.StartingTime && (serving == nil || !serving.hasBeaten(ctx)):
			return nil
		case waited >= heartbeatTimeout:
			return fmt.Errorf("the new process sent no heartbeat within %s", heartbeatTimeout)
		}
	}
	return ctx.Err()
}
