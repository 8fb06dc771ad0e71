package packages

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/parley/parley/domain/control"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/mesh"
	"github.com/parley/parley/domain/packaging"
	"github.com/parley/parley/handlers/command"
	"github.com/parley/parley/handlers/paging"
)

// pollInterval is how often a package is looked at while somebody waits for it. Its status also changes with time alone.
const pollInterval = 100 * time.Millisecond

// Package is one with its health.
type Package struct {
	Name         string               `json:"name"`
	Status       packaging.Status     `json:"status" enum:"installing,failed,starting,running,restarting,unresponsive,stopping,stopped"`
	Problem      string               `json:"problem,omitzero" doc:"Why it is not running as it should."`
	Release      packaging.Release    `json:"release,omitzero" doc:"What is installed."`
	UnsetSecrets []string             `json:"unset_secrets,omitzero" doc:"The optional variables that it goes without."`
	DeployedBy   event.Actor          `json:"deployed_by,omitzero"`
	DeployedAt   time.Time            `json:"deployed_at,omitzero"`
	Deployment   packaging.Deployment `json:"deployment" doc:"The latest install or upgrade."`
	Processes    []PackageProcess     `json:"processes" doc:"Those that are up or are to be restarted, on every node."`
}

// PackageProcess is a process with its health.
type PackageProcess struct {
	packaging.Process
	Status packaging.Status `json:"status" enum:"starting,running,restarting,unresponsive,stopping"`
}

// IsSettled is false while it is being deployed, started or stopped.
func (p Package) IsSettled() bool {
	return p.Deployment.Status != packaging.DeploymentOpen && p.Status != packaging.Starting && p.Status != packaging.Stopping
}

// Packages lists those that are installed, or are being installed.
func (s *Service) Packages(ctx context.Context, by command.Caller, want paging.Request) (page paging.Page[Package], err error) {
	state, err := s.currentState(ctx, by)
	if err != nil {
		return page, err
	}
	listed := slices.DeleteFunc(slices.Collect(state.Packages.After(want.After)), packaging.Package.NeverInstalled)
	found := paging.Take(slices.Values(listed), want.Limit, func(p packaging.Package) string { return p.Name })
	page = paging.Page[Package]{Items: make([]Package, len(found.Items)), Next: found.Next}
	for i, p := range found.Items {
		if page.Items[i], err = s.describe(ctx, state, p); err != nil {
			return page, err
		}
	}
	return page, nil
}

// Package shows one. It waits that long while the package is being deployed, started or stopped.
func (s *Service) Package(ctx context.Context, by command.Caller, name string, wait time.Duration) (Package, error) {
	for deadline := time.Now().Add(wait); ; {
		state, err := s.currentState(ctx, by)
		if err != nil {
			return Package{}, err
		}
		p, err := state.Packages.Known(name)
		if err != nil {
			return Package{}, err
		}
		shown, err := s.describe(ctx, state, p)
		if err != nil || shown.IsSettled() || !time.Now().Before(deadline) || s.Node.IsDraining() {
			return shown, err
		}
		if _, err := s.Node.AwaitNews(ctx, nil, time.After(pollInterval)); err != nil {
			return Package{}, err
		}
		if by.Principal, err = s.Directory.Confirm(ctx, by.Principal); err != nil {
			return Package{}, err
		}
	}
}

func (s *Service) currentState(ctx context.Context, by command.Caller) (*control.State, error) {
	state, err := s.Directory.Inspect(ctx, by)
	if err != nil {
		return nil, err
	}
	if err := s.Node.AwaitView(ctx, s.View); err != nil {
		return nil, err
	}
	return state, s.Node.AwaitView(ctx, s.Heartbeats)
}

func (s *Service) describe(ctx context.Context, state *control.State, p packaging.Package) (Package, error) {
	shown := Package{Name: p.Name, Release: p.Current, DeployedBy: p.DeployedBy, DeployedAt: p.DeployedAt, Deployment: p.Last, Processes: []PackageProcess{}}
	shown.Release.Secrets = p.Current.SecretsIn(state.Secrets)
	for _, variable := range slices.Sorted(maps.Keys(shown.Release.Secrets)) {
		if !state.Secrets.Has(shown.Release.Secrets[variable]) {
			shown.UnsetSecrets = append(shown.UnsetSecrets, variable)
		}
	}
	processes, err := s.View.Processes(ctx, p.Name)
	if err != nil {
		return shown, err
	}
	var statuses []packaging.Status
	for _, process := range processes {
		pulse, err := s.pulseOf(ctx, process)
		if err != nil {
			return shown, err
		}
		status := p.StatusOf(process, pulse, s.Node.Now())
		if status == packaging.Stopped {
			continue
		}
		if status == packaging.Restarting {
			shown.Problem = process.Reason
		}
		shown.Processes, statuses = append(shown.Processes, PackageProcess{process, status}), append(statuses, status)
	}
	markReplaced(shown.Processes, p.Current.ID)
	shown.Status = p.Status(statuses)
	s.explain(&shown, state)
	return shown, nil
}

// markReplaced shows a process as stopping once a later one of the installed release runs on its node.
func markReplaced(oldestFirst []PackageProcess, installed string) {
	for i, process := range oldestFirst {
		isReplaced := slices.ContainsFunc(oldestFirst[i+1:], func(later PackageProcess) bool {
			return later.Node == process.Node && later.ReleaseID == installed && later.Status == packaging.Running
		})
		if isReplaced && process.IsUp() {
			oldestFirst[i].Status = packaging.Stopping
		}
	}
}

// explain gives the causes that no process shows.
func (s *Service) explain(p *Package, state *control.State) {
	agent, _ := state.Agents.Agent(p.Name)
	hasNoProcess := p.Status == packaging.Starting && len(p.Processes) == 0
	switch {
	case p.Status == packaging.NotInstalled:
		p.Problem = p.Deployment.Reason
	case hasNoProcess && agent.Revoked:
		p.Status, p.Problem = packaging.Stopped, "its agent was revoked"
	case hasNoProcess && !s.AllowExec:
		p.Status, p.Problem = packaging.Stopped, noExec
	case agent.Frozen:
		p.Problem = "its agent is frozen"
	case p.Status == packaging.Unresponsive:
		p.Problem = "its heartbeats have stopped"
	}
}

// pulseOf says whether a process that is up has sent a heartbeat, and whether it has done so lately.
func (s *Service) pulseOf(ctx context.Context, process packaging.Process) (pulse packaging.Pulse, err error) {
	if !process.IsUp() {
		return pulse, nil
	}
	if pulse.Ever, err = s.hasBeaten(ctx, process.Package, process.TokenID, process.StartedAt); err != nil || !pulse.Ever {
		return pulse, err
	}
	pulse.Lately, err = s.hasBeaten(ctx, process.Package, process.TokenID, s.Node.Now().Add(-s.Silence))
	return pulse, err
}

func (s *Service) hasBeaten(ctx context.Context, agent, token string, since time.Time) (bool, error) {
	beats, err := s.Heartbeats.Beats(ctx, agent, since)
	return slices.ContainsFunc(beats, func(beat mesh.Beat) bool { return beat.TokenID == token }), err
}

// Up gives 1 for each package that runs, and 0 for each that should and does not.
func (s *Service) Up(ctx context.Context) (map[string]float64, error) {
	state, err := s.Directory.Recent(ctx)
	if err != nil {
		return nil, err
	}
	up := map[string]float64{}
	for p := range state.Packages.After("") {
		shown, err := s.describe(ctx, state, p)
		if err != nil {
			return nil, err
		}
		switch shown.Status {
		case packaging.Running:
			up[p.Name] = 1
		case packaging.Starting, packaging.Restarting, packaging.Unresponsive:
			up[p.Name] = 0
		default:
		}
	}
	return up, nil
}
