package packages

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/parley/parley/domain/control"
	"github.com/parley/parley/domain/packaging"
	view "github.com/parley/parley/projections/packages"
)

// retryPause is how soon the log is asked again when it was away.
const retryPause = time.Second

const filesLeft = "the files of a package that was uninstalled are left"

var errUninstalled = errors.New("the package was uninstalled")

// runners are this node's, one for each install.
type runners struct {
	mu        sync.Mutex
	byInstall map[string]*runner
	stopped   bool
}

// Run has this node's processes follow the control stream until ctx ends. While nothing changes it only sweeps, once a minute.
func (s *Service) Run(ctx context.Context) error {
	defer s.Drain()
	news, stop := s.Node.News.Listen(view.Changes)
	defer stop()
	sweeps := time.NewTicker(packaging.HostInterval)
	defer sweeps.Stop()
	for isSweepDue, isFirst := true, true; ; isFirst = false {
		var retry <-chan time.Time
		state, err := s.Directory.Fresh(ctx)
		if err == nil && isSweepDue {
			err = s.sweep(ctx, state)
		}
		if err == nil {
			isSweepDue = false
			s.follow(ctx, state)
		} else {
			retry = time.After(retryPause)
		}
		if isFirst && !s.AllowExec && s.Node.IsAlone() && s.Directory.Last().Packages.ByName.Len() > 0 {
			s.Node.Logger.Warn().Msg("there are packages, but " + noExec)
		}
		select {
		case <-news:
		case <-retry:
		case <-sweeps.C:
			isSweepDue = true
		case <-ctx.Done():
			return nil
		}
	}
}

// follow gives each install a runner, tells it of the state, and ends those of the installs that are gone.
func (s *Service) follow(ctx context.Context, state *control.State) {
	all := &s.runners
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.stopped {
		return
	}
	if all.byInstall == nil {
		all.byInstall = map[string]*runner{}
	}
	for p := range state.Packages.After("") {
		if all.byInstall[p.Install] == nil {
			all.byInstall[p.Install] = s.startRunner(ctx, p)
		}
	}
	for install, r := range all.byInstall {
		if state.Packages.Any(r.name).Install == install {
			r.tell(state)
		} else {
			r.stop(errUninstalled)
		}
	}
}

// forget drops the runner of a package that is gone, with its files.
func (s *Service) forget(install string) {
	if err := s.Host.Remove(install); err != nil {
		s.Node.Logger.Warn().Err(err).Msg(filesLeft)
	}
	s.runners.mu.Lock()
	defer s.runners.mu.Unlock()
	delete(s.runners.byInstall, install)
}

// Drain stops this node's processes in good order. The node calls it while it still serves, so that they can give their calls back.
func (s *Service) Drain() {
	s.runners.mu.Lock()
	s.runners.stopped = true
	s.runners.mu.Unlock()
	stopping := s.runners.all()
	for _, r := range stopping {
		r.stop(context.Canceled)
	}
	for _, r := range stopping {
		<-r.done
	}
}

func (all *runners) all() []*runner {
	all.mu.Lock()
	defer all.mu.Unlock()
	return slices.Collect(maps.Values(all.byInstall))
}

func (all *runners) awaitRemoval(ctx context.Context, install string) {
	for _, r := range all.all() {
		if r.install != install {
			continue
		}
		select {
		case <-r.done:
		case <-time.After(stopGrace):
		case <-ctx.Done():
		}
	}
}
