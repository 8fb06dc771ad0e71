package packages

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v7"

	"github.com/parley/parley/domain/control"
	"github.com/parley/parley/domain/packaging"
	"github.com/parley/parley/handlers/command"
)

const (
	// stopGrace is a little longer than the SDKs take to let running functions finish.
	stopGrace = 25 * time.Second
	// A process is restarted after firstPause, and after twice as long each time up to longestPause, unless it was up for steadyTime.
	firstPause   = time.Second
	longestPause = 5 * time.Minute
	steadyTime   = time.Minute
)

func newBackOff() *backoff.ExponentialBackOff {
	return &backoff.ExponentialBackOff{InitialInterval: firstPause, Multiplier: 2, MaxInterval: longestPause}
}

// replica keeps one release running, with one token and one set of secrets, until it is stopped.
type replica struct {
	runner  *runner
	release packaging.Release
	setup   string
	token   string
	secrets map[string]string

	stop context.CancelFunc
	done chan struct{}
	// firstEnd gets how its first process ended.
	firstEnd chan string
	// restarts gets the time at which somebody last asked for it to be started.
	restarts   chan time.Time
	hasProcess atomic.Bool
	isOnTrial  atomic.Bool
	// isOutdeclared says that another release has registered since this one did.
	isOutdeclared atomic.Bool
}

// startReplica returns one that outlives ctx.
func (r *runner) startReplica(ctx context.Context, state *control.State, release packaging.Release, onTrial bool) (*replica, error) {
	credential := r.Directory.NewCredential()
	next := &replica{
		runner: r, release: release, setup: setupOf(state, release), token: credential.ID,
		secrets: map[string]string{packaging.TokenVariable: r.MasterKey.Token(credential.ID)},
		done:    make(chan struct{}), firstEnd: make(chan string, 1), restarts: make(chan time.Time, 1),
	}
	next.isOnTrial.Store(onTrial)
	for variable, name := range release.SecretsIn(state.Secrets) {
		sealed, err := state.Secrets.Sealed(name)
		if err != nil {
			continue // Only an optional one can be missing.
		}
		if next.secrets[variable], err = r.MasterKey.Open(sealed); err != nil {
			return nil, err
		}
	}
	running, stop := context.WithCancel(context.WithoutCancel(ctx))
	next.stop = stop
	// The sweep must know of the token before it exists.
	r.mu.Lock()
	r.replicas[next] = true
	r.mu.Unlock()
	err := r.issueToken(ctx, r.name, credential)
	if err != nil {
		stop()
	}
	go next.run(running)
	return next, err
}

func (p *replica) run(ctx context.Context) {
	r := p.runner
	defer p.end(context.WithoutCancel(ctx))
	pauses := newBackOff()
	for restarts := 0; ctx.Err() == nil; restarts++ {
		launch := r.newLaunch(p.release)
		launch.TokenID, launch.Restarts = p.token, restarts
		began := time.Now()
		how, wasStarted := p.runProcess(ctx, launch)
		endedAt := time.Now()
		if endedAt.Sub(began) >= steadyTime {
			pauses.Reset()
		}
		pause := pauses.NextBackOff()
		ending := r.endingOf(how, pause)
		if ctx.Err() != nil || p.isOnTrial.Load() {
			ending.RestartAt = time.Time{}
			r.workspace.Note("%s: %s", launch.Version, how)
		} else {
			r.workspace.Note("%s: %s; restarting in %s", launch.Version, how, pause)
		}
		if wasStarted {
			r.recordUntilDone(ctx, packaging.Exited{Launch: launch, Ending: ending})
		} else {
			r.recordUntilDone(ctx, packaging.NotStarted{Launch: launch, Ending: ending})
		}
		if restarts == 0 {
			p.firstEnd <- how
		}
		if wasAskedFor := p.pause(ctx, pause, endedAt); wasAskedFor {
			pauses.Reset()
		}
	}
}

// runProcess returns when the process has ended.
func (p *replica) runProcess(ctx context.Context, launch packaging.Launch) (how string, wasStarted bool) {
	r := p.runner
	// Its files may have been removed since the last start.
	if err := r.workspace.Build(ctx, p.release); err != nil {
		return err.Error(), false
	}
	env := p.release.Environment()
	env[packaging.URLVariable] = r.URL()
	began := r.Node.Now()
	r.workspace.Note("starting %s", launch.Version)
	process, err := r.workspace.Start(p.release, env, p.secrets)
	if err != nil {
		return err.Error(), false
	}
	p.hasProcess.Store(true)
	defer p.hasProcess.Store(false)
	// The process must answer a stop even while the log is away.
	recorded := inBackground(ctx, func(ctx context.Context) {
		r.recordUntilDone(ctx, packaging.Started{Launch: launch, PID: process.PID(), At: began})
	})
	defer recorded()
	return process.Wait(ctx, stopGrace), true
}

// pause is cut short by a request to start that was made since the last process ended.
func (p *replica) pause(ctx context.Context, length time.Duration, endedAt time.Time) (wasAskedFor bool) {
	for over := time.After(length); ; {
		select {
		case askedAt := <-p.restarts:
			if askedAt.After(endedAt) {
				return true
			}
		case <-over:
			return false
		case <-ctx.Done():
			return false
		}
	}
}

func (p *replica) restartIfWaitingSince(askedAt time.Time) {
	select {
	case <-p.restarts:
	default:
	}
	p.restarts <- askedAt
}

func (p *replica) end(ctx context.Context) {
	r := p.runner
	_ = r.revokeToken(ctx, p.token) // The next sweep does it otherwise.
	r.mu.Lock()
	delete(r.replicas, p)
	r.mu.Unlock()
	close(p.done)
}

// hasBeaten reports whether any of its processes has sent a heartbeat.
func (p *replica) hasBeaten(ctx context.Context) (bool, error) {
	r := p.runner
	if err := r.Node.AwaitView(ctx, r.Heartbeats); err != nil {
		return false, err
	}
	return r.hasBeaten(ctx, r.name, p.token, time.Time{})
}

func (r *runner) newLaunch(release packaging.Release) packaging.Launch {
	return packaging.Launch{ID: command.NewID(), Package: r.name, Node: r.NodeID, ReleaseID: release.ID, Version: release.Manifest.Version}
}

func (r *runner) endingOf(how string, pause time.Duration) packaging.Ending {
	return packaging.Ending{Reason: command.Reason(errors.New(how)), RestartAt: r.Node.Now().Add(pause)}
}
