package packages

import (
	"cmp"
	"context"
	"crypto/rand"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/control"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/packaging"
	"github.com/parley/parley/handlers/command"
	"github.com/parley/parley/handlers/directory"
	"github.com/parley/parley/handlers/paging"
)

// PlanRequest asks what an install or an upgrade would do.
type PlanRequest struct {
	packaging.Source
	Upgrade string `json:"upgrade,omitzero" doc:"The name of the installed package that this would replace."`
}

// PackagePlan is what a package asks for. Nothing of it has been run.
type PackagePlan struct {
	packaging.Contents
	Secrets   []PlannedSecret   `json:"secrets"`
	Env       map[string]string `json:"env" doc:"The settings that it would get."`
	Servers   []PlannedServer   `json:"servers" doc:"Those of the gateway that it could use."`
	Installed packaging.Release `json:"installed,omitzero" doc:"What it would replace."`
	Gains     []string          `json:"gains,omitzero" doc:"What it asks for, and the installed release does not."`
}

// PlannedSecret says where a variable would get its value.
type PlannedSecret struct {
	packaging.WantedSecret
	Secret string `json:"secret" doc:"The name of the secret that would fill it."`
	IsSet  bool   `json:"is_set"`
	Shared bool   `json:"shared" doc:"That secret is the mesh's, and not this package's own."`
}

// PlannedServer is one that a package could use, because it asks for it, or through its id or its capabilities.
type PlannedServer struct {
	Name   string `json:"name"`
	Exists bool   `json:"exists"`
}

// DeployRequest installs or upgrades a package.
type DeployRequest struct {
	packaging.Source
	Digest string `json:"digest" required:"true" doc:"That of the plan which was agreed to. If the source has changed since, nothing is done."`
	packaging.Settings
	Stopped bool `json:"stopped,omitzero" doc:"For an install: do not start it."`
}

// Catalogue lists the packages that come with Parley.
func (s *Service) Catalogue(by command.Caller, want paging.Request) (paging.Page[packaging.Manifest], error) {
	if err := by.Need(access.ReadAll); err != nil {
		return paging.Page[packaging.Manifest]{}, err
	}
	manifests, err := s.Host.Catalogue()
	manifests = slices.DeleteFunc(manifests, func(m packaging.Manifest) bool { return m.Name <= want.After })
	return paging.Take(slices.Values(manifests), want.Limit, func(m packaging.Manifest) string { return m.Name }), err
}

// Plan reads a source, and says what installing it would give it.
func (s *Service) Plan(ctx context.Context, by command.Caller, r PlanRequest) (PackagePlan, error) {
	contents, err := s.inspect(ctx, by, r.Source, r.Upgrade)
	if err != nil {
		return PackagePlan{}, err
	}
	manifest := contents.Manifest
	if err := checkSameName(cmp.Or(r.Upgrade, manifest.Name), manifest); err != nil {
		return PackagePlan{}, err
	}
	state, err := s.Directory.Fresh(ctx)
	if err != nil {
		return PackagePlan{}, err
	}
	if err := state.CheckPackageID(manifest.Name); err != nil {
		return PackagePlan{}, err
	}
	installed := state.Packages.Any(manifest.Name).Current
	release := packaging.SetUp("", contents, packaging.Settings{}, installed, state.Secrets)
	plan := PackagePlan{Contents: contents, Secrets: []PlannedSecret{}, Env: release.Environment(), Servers: plannedServers(state, manifest), Installed: installed}
	if installed.Exists() {
		plan.Gains = manifest.Beyond(installed.Manifest)
	}
	for _, wanted := range manifest.Secrets {
		name := release.Secrets[wanted.Name]
		plan.Secrets = append(plan.Secrets, PlannedSecret{wanted, name, state.Secrets.Has(name), !packaging.OwnsSecret(manifest.Name, name)})
	}
	return plan, nil
}

func plannedServers(state *control.State, manifest packaging.Manifest) []PlannedServer {
	exists := map[string]bool{}
	for _, name := range manifest.Tools {
		exists[name] = false
	}
	for server := range state.Servers.After("") {
		if name := server.Setup.Name; slices.Contains(manifest.Tools, name) || server.Admits(manifest.Name, manifest.Capabilities) {
			exists[name] = server.Connects()
		}
	}
	servers := []PlannedServer{}
	for _, name := range slices.Sorted(maps.Keys(exists)) {
		servers = append(servers, PlannedServer{name, exists[name]})
	}
	return servers
}

// inspect reads a source. For an upgrade, what the source leaves out is as the installed package has it.
func (s *Service) inspect(ctx context.Context, by command.Caller, source packaging.Source, upgrade string) (none packaging.Contents, err error) {
	if err := s.needExec(by); err != nil {
		return none, err
	}
	if upgrade != "" {
		state, err := s.Directory.Fresh(ctx)
		if err != nil {
			return none, err
		}
		installed, err := state.Packages.Installed(upgrade)
		if err != nil {
			return none, err
		}
		if before := installed.Current.Source; source.Location == "" {
			source = packaging.Source{Location: before.Location, Ref: cmp.Or(source.Ref, before.Ref), Subfolder: cmp.Or(source.Subfolder, before.Subfolder)}
		}
	}
	if source, err = source.Normal(); err != nil {
		return none, err
	}
	return s.Host.Inspect(ctx, source)
}

func checkSameName(name string, manifest packaging.Manifest) error {
	if manifest.Name != name {
		return fault.InvalidField.At("source", "holds the package %s, not %.100q", manifest.Name, name)
	}
	return nil
}

// Install has a package built and started, and waits that long for the outcome.
func (s *Service) Install(ctx context.Context, by command.Caller, name string, r DeployRequest, wait time.Duration) (Package, error) {
	contents, err := s.inspect(ctx, by, r.Source, "")
	if err != nil {
		return Package{}, err
	}
	return s.deploy(ctx, by, name, r, control.DeploymentRequest{Contents: contents, Stopped: r.Stopped}, wait)
}

// Upgrade has another release take the place of the installed one, if it builds and starts.
func (s *Service) Upgrade(ctx context.Context, by command.Caller, name string, r DeployRequest, wait time.Duration) (Package, error) {
	contents, err := s.inspect(ctx, by, r.Source, name)
	if err != nil {
		return Package{}, err
	}
	return s.deploy(ctx, by, name, r, control.DeploymentRequest{Contents: contents, IsUpgrade: true}, wait)
}

func (s *Service) deploy(
	ctx context.Context, by command.Caller, name string, r DeployRequest, deployment control.DeploymentRequest, wait time.Duration,
) (Package, error) {
	if err := checkSameName(name, deployment.Contents.Manifest); err != nil {
		return Package{}, err
	}
	switch r.Digest {
	case "":
		return Package{}, fault.InvalidField.At("digest", "is required; get it from the plan, which says what the package asks for")
	case deployment.Contents.Digest:
	default:
		return Package{}, fault.VersionConflict.At("digest", "the source has changed since it was shown; look at it again")
	}
	deployment.ID, deployment.Node, deployment.Settings = newID(), s.NodeID, r.Settings
	request := directory.Blinded(func(blind access.Blinder) any {
		return command.Named("packages.deploy", name, deployment.IsUpgrade, r.Source, r.Digest, r.Stopped, blinded(r.Env, blind), blinded(r.Secrets, blind))
	})
	_, err := s.Directory.Administer(ctx, by, request, func(state control.State, _ time.Time) ([]event.Fact, error) {
		return state.RequestDeployment(by.Principal, deployment, s.MasterKey.Seal)
	})
	if err != nil {
		return Package{}, err
	}
	return s.Package(ctx, by, name, wait)
}

func blinded(values map[string]string, blind access.Blinder) map[string]string {
	hidden := map[string]string{}
	for name, value := range values {
		hidden[name] = blind(value)
	}
	return hidden
}

// newID is short, since it ends up in paths.
func newID() string { return strings.ToLower(rand.Text()[:12]) }
