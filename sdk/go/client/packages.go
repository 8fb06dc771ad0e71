package client

import (
	"context"
	"iter"
	"net/http"
	"net/url"
)

// PlanPackage says what a package asks for. Give the plan's digest to InstallPackage or UpgradePackage.
func (c *Client) PlanPackage(ctx context.Context, request PlanRequest) (PackagePlan, error) {
	return Do[PackagePlan](ctx, c, http.MethodPost, "/v1/package-plans", request)
}

// InstallPackage has a package built and started. AwaitPackage gives the outcome.
func (c *Client) InstallPackage(ctx context.Context, name string, request DeployRequest) (Package, error) {
	return Do[Package](ctx, c, http.MethodPut, Path("/v1/packages/%s", name), request)
}

// UpgradePackage has a package replaced, if the new build works. AwaitPackage gives the outcome.
func (c *Client) UpgradePackage(ctx context.Context, name string, request DeployRequest) (Package, error) {
	return Do[Package](ctx, c, http.MethodPost, Path("/v1/packages/%s/upgrade", name), request)
}

// AwaitPackage waits while a package is being deployed, started or stopped.
func (c *Client) AwaitPackage(ctx context.Context, name string) (Package, error) {
	for {
		p, err := get[Package](ctx, c, Path("/v1/packages/%s", name)+"?wait=30s")
		if err != nil || p.Deployment.Status != "in_progress" && p.Status != "starting" && p.Status != "stopping" {
			return p, err
		}
	}
}

// Packages lists them, with their processes.
func (c *Client) Packages(ctx context.Context) iter.Seq2[Package, error] {
	return List[Package](ctx, c, "/v1/packages", url.Values{})
}

// StartPackage has a package run.
func (c *Client) StartPackage(ctx context.Context, name string) error {
	return c.send(ctx, http.MethodPost, Path("/v1/packages/%s/start", name), nil)
}

// StopPackage has a package stop.
func (c *Client) StopPackage(ctx context.Context, name string) error {
	return c.send(ctx, http.MethodPost, Path("/v1/packages/%s/stop", name), nil)
}

// UninstallPackage stops a package, and removes it with its data and its own secrets.
func (c *Client) UninstallPackage(ctx context.Context, name string) error {
	return c.send(ctx, http.MethodDelete, Path("/v1/packages/%s", name), nil)
}

// PackageLog returns the lines that follow a page's cursor, or the last ones if that is "".
func (c *Client) PackageLog(ctx context.Context, name, after string) (LogPage, error) {
	return get[LogPage](ctx, c, Path("/v1/packages/%s/logs", name)+"?after="+url.QueryEscape(after))
}
