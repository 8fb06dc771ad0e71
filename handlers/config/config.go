// Package config exports a mesh's set-up as a file, compares a file with the mesh, and applies one.
package config

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/config"
	"github.com/parley/parley/domain/control"
	"github.com/parley/parley/domain/erasure"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/gateway"
	"github.com/parley/parley/domain/trigger"
	"github.com/parley/parley/handlers/command"
	"github.com/parley/parley/handlers/directory"
	"github.com/parley/parley/internal/yamlfile"
)

// Gateway does what a change to a server takes beyond its event.
type Gateway interface {
	// PinListed asks a server for its tools, and pins each that has its digest. It says why it has not pinned any other.
	PinListed(ctx context.Context, by command.Caller, name string, pins gateway.Pins) (problems map[string]string, err error)
	// EndStrayLogins forgets the OAuth tokens under each of the names that no server has.
	EndStrayLogins(ctx context.Context, names ...string) error
}

// Service is the feature.
type Service struct {
	Node      *command.Node
	Directory *directory.Directory
	Ledger    *command.Streams[erasure.Ledger]
	Gateway   Gateway
	Vault     trigger.Vault
	Checks    config.Checks
}

// SetupExport is a mesh's set-up.
type SetupExport struct {
	Source string   `json:"source" doc:"In YAML."`
	Sealed []string `json:"sealed" doc:"The paths of the values that are left out, and that no secret has. Another mesh cannot take those entries as they are."`
}

func (s *Service) mesh(state control.State, ledger erasure.Ledger, now time.Time) config.Mesh {
	return config.Mesh{State: state, Ledger: ledger, Vault: s.Vault, Now: now, Checks: s.Checks}
}

func (s *Service) current(ctx context.Context, by command.Caller) (config.Mesh, error) {
	state, err := s.Directory.Inspect(ctx, by)
	if err != nil {
		return config.Mesh{}, err
	}
	ledger, err := s.Ledger.State(ctx, erasure.LedgerID)
	return s.mesh(*state, ledger, s.Node.Now()), err
}

// Export returns the set-up, with no secret in it.
func (s *Service) Export(ctx context.Context, by command.Caller) (SetupExport, error) {
	mesh, err := s.current(ctx, by)
	if err != nil {
		return SetupExport{}, err
	}
	setup, sealed, err := config.Export(mesh)
	if err != nil {
		return SetupExport{}, err
	}
	source, err := yamlfile.Write(setup)
	return SetupExport{string(source), sealed}, err
}

// Diff says what Apply would do. It too is only for admins, since it tests a guess at a sealed value.
func (s *Service) Diff(ctx context.Context, by command.Caller, given SetupFile) (Comparison, error) {
	f, mesh, err := s.open(ctx, by, given)
	if err != nil {
		return Comparison{}, err
	}
	plan, err := f.plan(mesh)
	if err != nil {
		return Comparison{}, err
	}
	return compare(plan, nil)
}

func (s *Service) open(ctx context.Context, by command.Caller, given SetupFile) (f file, mesh config.Mesh, err error) {
	if err := by.Need(access.Administer); err != nil {
		return f, mesh, err
	}
	if f, err = parse(given); err != nil {
		return f, mesh, err
	}
	mesh, err = s.current(ctx, by)
	return f, mesh, err
}

// Apply makes the mesh match a file. All but retention and new pins is one append, and whatever a crash leaves undone, applying again does.
// So a repeat needs no idempotency key, and its answer is what was left to do.
func (s *Service) Apply(ctx context.Context, by command.Caller, given SetupFile) (Comparison, error) {
	f, mesh, err := s.open(ctx, by, given)
	if err != nil {
		return Comparison{}, err
	}
	by = command.As(by.Principal)
	if err := s.Gateway.EndStrayLogins(ctx, slices.Collect(maps.Keys(f.setup.Servers))...); err != nil {
		return Comparison{}, err
	}
	var plan config.Plan
	_, err = s.Directory.Administer(ctx, by, nil, func(state control.State, now time.Time) (_ []event.Fact, err error) {
		plan, err = f.plan(s.mesh(state, mesh.Ledger, now))
		return plan.Control, err
	})
	if err != nil {
		return Comparison{}, err
	}
	if err := s.Gateway.EndStrayLogins(ctx, removedServers(plan)...); err != nil {
		return Comparison{}, err
	}
	if _, err := s.Ledger.Execute(ctx, erasure.LedgerID, command.Command[erasure.Ledger]{By: by, Decide: plan.Retain}); err != nil {
		return Comparison{}, err
	}
	problems, err := s.pin(ctx, by, plan)
	if err != nil {
		return Comparison{}, err
	}
	return compare(plan, problems)
}

func removedServers(plan config.Plan) (names []string) {
	for _, fact := range plan.Control {
		if removed, ok := fact.(gateway.ServerRemoved); ok {
			names = append(names, removed.Name)
		}
	}
	return names
}
