package packages

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/parley/parley/domain/control"
	"github.com/parley/parley/domain/packaging"
	"github.com/parley/parley/internal/signal"
)

// runner brings one package's processes on this node into line with the control stream.
type runner struct {
	*Service
	name, install string
	workspace     Workspace
	stop          context.CancelCauseFunc
	done          chan struct{}
	// states holds the latest that it has not looked at.
	states chan *control.State

	mu sync.Mutex
	// serving is the replica that should be running, or nil. replicas has it, and those that are on trial or are stopping.
	serving  *replica
	replicas map[*replica]bool
}

// goal is all that a runner acts on. Work towards one goal is given up when there is another.
type goal struct {
	// setup is empty if no process should run. It changes whenever the process has to be replaced.
	setup string
	// trial is the id of the release that this node is to try, if there is one.
	trial      string
	switchedAt time.Time
	// revoked is the serving replica's token, if that no longer works.
	revoked string
}

func (s *Service) startRunner(ctx context.Context, p packaging.Package) *runner {
	r := &runner{
		Service: s, name: p.Name, install: p.Install, done: make(chan struct{}), states: make(chan *control.State, 1), replicas: map[*replica]bool{},
		workspace: s.Host.Open(p.Install, func() { s.Node.News.Wake(logTopic(p.Name)) }),
	}
	ctx, r.stop = context.WithCancelCause(ctx)
	go func() {
		defer close(r.done)
		r.run(ctx)
		r.workspace.Close()
		if errors.Is(context.Cause(ctx), errUninstalled) {
			s.forget(r.install)
			s.Node.News.Wake(logTopic(r.name))
		}
	}()
	return r
}

// tell never waits. Only one goroutine may call it.
func (r *runner) tell(state *control.State) {
	select {
	case <-r.states:
	default:
	}
	r.states <- state
}

func (r *runner) run(ctx context.Context) {
	var (
		pursued *goal
		giveUp  = func() {}
	)
	for {
		select {
		case state := <-r.states:
			if next := r.goalIn(state); pursued == nil || next != *pursued {
				giveUp()
				pursued, giveUp = &next, inBackground(ctx, func(ctx context.Context) { r.pursue(ctx, state, next) })
			}
		case <-ctx.Done():
			giveUp()
			r.serve(nil)
			for _, stopping := range r.liveReplicas() {
				<-stopping.done
			}
			return
		}
	}
}

func inBackground(ctx context.Context, work func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() { work(ctx) })
	return func() {
		cancel()
		running.Wait()
	}
}

func (r *runner) goalIn(state *control.State) (g goal) {
	if !r.AllowExec {
		return g
	}
	p := state.Packages.Any(r.name)
	if agent, _ := state.Agents.Agent(r.name); p.Enabled && p.Current.Exists() && !agent.Revoked {
		g.setup, g.switchedAt = setupOf(state, p.Current), p.SwitchedAt
	}
	if p.IsDeploying() && r.isOwn(p.Last.Node) {
		g.trial = p.Last.Release.ID
	}
	if serving := r.servingReplica(); serving != nil {
		if token, _ := state.Agents.Token(serving.token); !token.RevokedAt.IsZero() {
			g.revoked = token.ID
		}
	}
	return g
}

// setupOf tells apart the ways of running a release: by its secrets, and by the master key that makes its token.
func setupOf(state *control.State, release packaging.Release) string {
	setup := []string{release.ID, strconv.Itoa(state.MasterKeys.Generation())}
	names := release.SecretsIn(state.Secrets)
	for _, variable := range slices.Sorted(maps.Keys(names)) {
		sealed, _ := state.Secrets.Sealed(names[variable]) // An optional one may be missing.
		setup = append(setup, sealed.Ciphertext)
	}
	return strings.Join(setup, " ")
}

// pursue works towards a goal until it is reached, or ctx ends.
func (r *runner) pursue(ctx context.Context, state *control.State, g goal) {
	p := state.Packages.Any(r.name)
	for pauses := newBackOff(); ; {
		err := r.runCurrent(ctx, state, g)
		if ctx.Err() != nil {
			return
		}
		// An upgrade is tried even if the installed release cannot be run, since it may be the cure.
		if g.trial != "" {
			r.tryDeployment(ctx, state, g.setup != "")
			return
		}
		if err == nil {
			r.removeOldBuilds(ctx, p.Current)
			return
		}
		pause := pauses.NextBackOff()
		r.workspace.Note("could not run %s: %v; trying again in %s", p.Current.Manifest.Version, err, pause)
		r.recordUntilDone(ctx, packaging.NotStarted{Launch: r.newLaunch(p.Current), Ending: r.endingOf(err.Error(), pause)})
		if !signal.Pause(ctx, pause) {
			return
		}
	}
}

// runCurrent has the installed release run, or none if that is the goal.
func (r *runner) runCurrent(ctx context.Context, state *control.State, g goal) error {
	serving := r.servingReplica()
	switch {
	case g.setup == "":
		r.serve(nil)
		return nil
	case serving != nil && serving.setup == g.setup && serving.token != g.revoked && !serving.isOutdeclared.Load():
		serving.restartIfWaitingSince(g.switchedAt)
		return nil
	}
	release := state.Packages.Any(r.name).Current
	if err := r.workspace.Build(ctx, release); err != nil {
		return err
	}
	// A replica that works stays until its successor has shown that it works too.
	onTrial := serving != nil && serving.token != g.revoked && serving.hasProcess.Load()
	next, err := r.startReplica(ctx, state, release, onTrial)
	if err != nil {
		return err
	}
	if onTrial {
		if err := r.awaitProof(ctx, next); err != nil {
			next.stop()
			return err
		}
	}
	r.serve(next)
	return nil
}

// serve makes a replica the serving one, and has the one before it stop.
func (r *runner) serve(next *replica) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.serving != nil {
		r.serving.stop()
	}
	if r.serving = next; next != nil {
		next.isOnTrial.Store(false)
	}
}

func (r *runner) servingReplica() *replica {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.serving
}

func (r *runner) liveReplicas() []*replica {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Collect(maps.Keys(r.replicas))
}

// removeOldBuilds waits for the processes that still run in them.
func (r *runner) removeOldBuilds(ctx context.Context, current packaging.Release) {
	for _, other := range r.liveReplicas() {
		if other.release.ID == current.ID {
			continue
		}
		select {
		case <-other.done:
		case <-ctx.Done():
			return
		}
	}
	if err := r.workspace.KeepOnly(current.ID); err != nil {
		r.Node.Logger.Warn().Err(err).Str("package", r.name).Msg("an old build is left")
	}
}
