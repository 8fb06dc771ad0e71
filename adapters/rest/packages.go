package rest

import (
	"context"
	"time"

	"github.com/parley/parley/domain/packaging"
	"github.com/parley/parley/handlers/command"
	"github.com/parley/parley/handlers/packages"
	"github.com/parley/parley/handlers/paging"
)

type packageQuery struct {
	ByName
	Waiting
}

type packageLogQuery struct {
	ByName
	Waiting
	After string `query:"after" doc:"The cursor of an earlier answer, or start for the oldest line that is kept. Without it the last lines are given."`
	Limit int    `query:"limit" minimum:"1" maximum:"1000" default:"100"`
}

// PackageRoutes adds the routes of packages.
func (s *Server) PackageRoutes(service *packages.Service) {
	route(s, operation("GET /v1/catalogue", "listCatalogue", "List the packages that come with Parley"),
		func(_ context.Context, r request, p *Paged) (paging.Page[packaging.Manifest], error) {
			return service.Catalogue(r.by, p.paging())
		})
	jsonRoute(s, operation("POST /v1/package-plans", "planPackage", "Say what a package asks for, without running any of it"),
		func(ctx context.Context, r request, _ *none, wanted packages.PlanRequest) (packages.PackagePlan, error) {
			return service.Plan(ctx, r.by, wanted)
		})
	route(s, operation("GET /v1/packages", "listPackages", "List the packages, with their processes"),
		func(ctx context.Context, r request, p *Paged) (paging.Page[packages.Package], error) {
			return service.Packages(ctx, r.by, p.paging())
		})
	route(s, operation("GET /v1/packages/{name}", "getPackage", "Show a package, or wait while it is deployed, started or stopped"), onPackage(service.Package))
	jsonRoute(s, operation("PUT /v1/packages/{name}", "installPackage", "Build a package and start it"), deploying(service.Install))
	jsonRoute(s, operation("POST /v1/packages/{name}/upgrade", "upgradePackage", "Replace a package with a build that works"), deploying(service.Upgrade))
	route(s, operation("POST /v1/packages/{name}/start", "startPackage", "Have a package run"), onPackage(service.Start))
	route(s, operation("POST /v1/packages/{name}/stop", "stopPackage", "Have a package stop, and cancel its deployment"), onPackage(service.Stop))
	route(s, operation("DELETE /v1/packages/{name}/deployment", "cancelDeployment", "Cancel an install or an upgrade that is in progress"),
		func(ctx context.Context, r request, p *ByName) (packages.Package, error) {
			return service.Cancel(ctx, r.by, p.Name)
		})
	route(s, operation("DELETE /v1/packages/{name}", "uninstallPackage", "Stop a package, and remove it with its data and its secrets"),
		func(ctx context.Context, r request, p *ByName) (packaging.Uninstalled, error) {
			return service.Uninstall(ctx, r.by, p.Name)
		})
	route(s, operation("GET /v1/packages/{name}/logs", "readPackageLog", "Read what a package has written on this node, or wait for more"),
		func(ctx context.Context, r request, p *packageLogQuery) (packages.LogPage, error) {
			wait, err := p.duration()
			if err != nil {
				return packages.LogPage{}, err
			}
			return service.Logs(ctx, r.by, p.Name, paging.Request{After: p.After, Limit: p.Limit}, wait)
		})
}

func onPackage(
	do func(context.Context, command.Caller, string, time.Duration) (packages.Package, error),
) func(context.Context, request, *packageQuery) (packages.Package, error) {
	return func(ctx context.Context, r request, p *packageQuery) (packages.Package, error) {
		wait, err := p.duration()
		if err != nil {
			return packages.Package{}, err
		}
		return do(ctx, r.by, p.Name, wait)
	}
}

func deploying(
	deploy func(context.Context, command.Caller, string, packages.DeployRequest, time.Duration) (packages.Package, error),
) func(context.Context, request, *packageQuery, packages.DeployRequest) (packages.Package, error) {
	return func(ctx context.Context, r request, p *packageQuery, wanted packages.DeployRequest) (packages.Package, error) {
		wait, err := p.duration()
		if err != nil {
			return packages.Package{}, err
		}
		r.releaseBody()
		return deploy(ctx, r.by, p.Name, wanted, wait)
	}
}
