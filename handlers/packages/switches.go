package packages

import (
	"context"
	"time"

	"github.com/parley/parley/domain/control"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/packaging"
	"github.com/parley/parley/handlers/command"
)

// Start has a package run, and waits that long for it to do so.
func (s *Service) Start(ctx context.Context, by command.Caller, name string, wait time.Duration) (Package, error) {
	if err := s.needExec(by); err != nil {
		return Package{}, err
	}
	_, err := s.Directory.Administer(ctx, by, command.Named("packages.start", name), func(state control.State, _ time.Time) ([]event.Fact, error) {
		if _, err := state.Packages.Installed(name); err != nil {
			return nil, err
		}
		return []event.Fact{packaging.Enabled{Name: name}}, state.CheckPackageID(name)
	})
	if err != nil {
		return Package{}, err
	}
	return s.Package(ctx, by, name, wait)
}

// Stop has a package stop, and waits that long for its processes to end.
func (s *Service) Stop(ctx context.Context, by command.Caller, name string, wait time.Duration) (Package, error) {
	_, err := s.Directory.Administer(ctx, by, command.Named("packages.stop", name), func(state control.State, _ time.Time) ([]event.Fact, error) {
		return state.StopPackage(name)
	})
	if err != nil {
		return Package{}, err
	}
	return s.Package(ctx, by, name, wait)
}

// Cancel ends an install or an upgrade that is in progress, and leaves the package as it was.
func (s *Service) Cancel(ctx context.Context, by command.Caller, name string) (Package, error) {
	_, err := s.Directory.Administer(ctx, by, command.Named("packages.cancel", name), func(state control.State, _ time.Time) ([]event.Fact, error) {
		return state.Packages.Any(name).Cancel("it was cancelled"), nil
	})
	if err != nil {
		return Package{}, err
	}
	return s.Package(ctx, by, name, 0)
}

// Uninstall stops a package, and then removes it with all that it has.
func (s *Service) Uninstall(ctx context.Context, by command.Caller, name string) (packaging.Uninstalled, error) {
	uninstalled := packaging.Uninstalled{Name: name}
	// The processes need their tokens to finish their work, so they end first.
	stopped, err := s.stopIfKnown(ctx, by.Within("stop"), name)
	if err != nil {
		return uninstalled, err
	}
	_, err = s.Directory.Administer(ctx, by, command.Named("packages.uninstall", name), func(state control.State, _ time.Time) ([]event.Fact, error) {
		return state.UninstallPackage(by.Principal, name)
	})
	if err != nil {
		return uninstalled, err
	}
	// A repeat may come when there is another package of that name.
	if s.Directory.Last().Packages.Any(name).Install != stopped.Install {
		s.runners.awaitRemoval(ctx, stopped.Install)
	}
	return uninstalled, nil
}

// stopIfKnown lets the repeat of an uninstall get as far as its first answer.
func (s *Service) stopIfKnown(ctx context.Context, by command.Caller, name string) (packaging.Package, error) {
	state, err := s.Directory.Fresh(ctx)
	if err != nil {
		return packaging.Package{}, err
	}
	p := state.Packages.Any(name)
	if p.Name == "" {
		return p, nil
	}
	_, err = s.Directory.Administer(ctx, by, command.Named("packages.stop", name), func(state control.State, _ time.Time) ([]event.Fact, error) {
		// It is stored even if the package has stopped already, so that a repeat finds it, and stops no later one.
		_, err := state.Packages.Known(name)
		return append(state.Packages.Any(name).Cancel("it was uninstalled"), packaging.Disabled{Name: name}), err
	})
	if err == nil {
		_, err = s.Package(ctx, by, name, stopGrace+recordTimeout)
	}
	return p, err
}
