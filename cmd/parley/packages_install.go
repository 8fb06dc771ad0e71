package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/parley/parley/domain/packaging"
	"github.com/parley/parley/handlers/packages"
	api "github.com/parley/parley/sdk/go/client"
)

// deployment is what install and upgrade share.
type deployment struct {
	*remote
	source packaging.Source
	env    []string
	yes    bool
	// upgrade is the name of the installed package, or "" for an install.
	upgrade string
	stopped bool
}

func newDeployment(cmd *cobra.Command) *deployment {
	d := &deployment{remote: newRemote(cmd)}
	cmd.Flags().StringVar(&d.source.Ref, "ref", "", "for a git URL: the `branch`, tag or commit")
	cmd.Flags().StringVar(&d.source.Subfolder, "subfolder", "", "the `folder` in the source that has parley.yaml")
	cmd.Flags().StringArrayVarP(&d.env, "env", "e", nil, "a setting, as `NAME=VALUE`; NAME alone takes its value from your environment, which suits secrets")
	cmd.Flags().BoolVarP(&d.yes, "yes", "y", false, "agree to what the package asks for")
	return d
}

func installCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "install SOURCE", Short: "Build and start a package from the catalogue, a folder or a git URL", Args: exactly("SOURCE"),
		Example: `  parley install refunds
  parley install ./greeter
  parley install https://git.example/agents.git@v1.2.0//greeter`,
	}
	d := newDeployment(cmd)
	cmd.Flags().BoolVar(&d.stopped, "no-start", false, "build it, and leave it stopped")
	cmd.RunE = d.run(func(cmd *cobra.Command, client *api.Client, args []string) error {
		return d.deploy(cmd, client, args[0])
	})
	return cmd
}

func upgradeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "upgrade NAME [SOURCE]", Short: "Build a package anew, and move its calls over if the new build works",
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) == 1 {
				return nil
			}
			return exactly("NAME", "SOURCE")(cmd, args)
		},
	}
	d := newDeployment(cmd)
	cmd.RunE = d.run(func(cmd *cobra.Command, client *api.Client, args []string) error {
		d.upgrade = args[0]
		return d.deploy(cmd, client, strings.Join(args[1:], ""))
	})
	return cmd
}

func (d *deployment) deploy(cmd *cobra.Command, client *api.Client, location string) (err error) {
	if err := d.locate(location); err != nil {
		return err
	}
	request := packages.DeployRequest{Source: d.source, Stopped: d.stopped}
	if request.Env, err = parseSettings(d.env); err != nil {
		return err
	}
	plan, err := callAPI[packages.PackagePlan](cmd.Context(), client, http.MethodPost, "/v1/package-plans", packages.PlanRequest{Source: d.source, Upgrade: d.upgrade})
	if err != nil {
		return err
	}
	if err := showPlan(cmd, plan, request.Settings); err != nil {
		return err
	}
	if !d.yes && !confirm(cmd, "Go ahead?") {
		return errors.New("nothing was done; answer yes, or give --yes")
	}
	if request.Secrets, err = askForSecrets(cmd, plan, request.Env, !d.yes); err != nil {
		return err
	}
	request.Digest = plan.Digest
	p, err := d.send(cmd, client, plan.Manifest.Name, request)
	if err != nil {
		return err
	}
	return d.report(cmd, p)
}

// locate makes a folder's path absolute, since the server has another working folder. A bare name is a folder only if that is a package.
func (d *deployment) locate(location string) (err error) {
	d.source.Location = location
	if location == "" || d.source.Kind() == packaging.FromGit {
		return nil
	}
	if strings.Contains(location, "://") {
		return fmt.Errorf("%q is not a git URL with a path, over https, http, ssh, git or file", location)
	}
	if folder, subfolder, found := strings.Cut(location, "//"); found && folder != "" && d.source.Subfolder == "" {
		location, d.source.Subfolder = folder, subfolder
	}
	if filepath.Base(location) == packaging.ManifestFile {
		location = filepath.Dir(location)
	}
	_, errNoPackage := os.Stat(filepath.Join(location, d.source.Subfolder, packaging.ManifestFile))
	if errNoPackage == nil || strings.ContainsAny(location, `./\`) {
		d.source.Location, err = filepath.Abs(location)
	}
	return err
}

func parseSettings(given []string) (map[string]string, error) {
	env := map[string]string{}
	for _, setting := range given {
		name, value, hasValue := strings.Cut(setting, "=")
		if !hasValue {
			if value, hasValue = os.LookupEnv(name); !hasValue {
				return nil, fmt.Errorf("--env %s has no value, and your environment has no such variable", name)
			}
		}
		env[name] = value
	}
	return env, nil
}

// askForSecrets asks for those that are not set, and for the optional ones only if a person is there to skip them.
func askForSecrets(cmd *cobra.Command, plan packages.PackagePlan, given map[string]string, isAttended bool) (map[string]string, error) {
	secrets := map[string]string{}
	canSkip := isAttended && isTerminal()
	for _, wanted := range plan.Secrets {
		if _, isGiven := given[wanted.Name]; isGiven || wanted.IsSet || wanted.Optional && !canSkip {
			continue
		}
		prompt := wanted.Name
		if wanted.Optional {
			prompt += " (Enter skips it)"
		}
		value, err := askHidden(cmd, prompt)
		if err != nil {
			return nil, err
		}
		if value != "" {
			secrets[wanted.Name] = value
		}
	}
	return secrets, nil
}

// send shows the package's log until the deployment has ended. An interrupt cancels it.
func (d *deployment) send(cmd *cobra.Command, client *api.Client, name string, request packages.DeployRequest) (packages.Package, error) {
	ctx, path := cmd.Context(), packagePath(name)
	log := logReader{client: client, name: name, out: cmd.ErrOrStderr(), cursor: "start"}
	if before, err := log.page(ctx, "limit=1"); err == nil {
		log.cursor = before.Cursor
	}
	method, route := http.MethodPut, path
	if d.upgrade != "" {
		method, route = http.MethodPost, path+"/upgrade"
	}
	p, err := callAPI[packages.Package](ctx, client, method, route, request)
	if err != nil {
		return p, err
	}
	own := p.Deployment.Release.ID
	isOver := func() bool {
		return p.IsSettled() || p.Deployment.Status == packaging.DeploymentFailed || p.Deployment.Release.ID != own
	}
	for err == nil && ctx.Err() == nil && !isOver() {
		err = retryThroughOutage(ctx, cmd, func() error {
			latest, err := callAPI[packages.Package](ctx, client, http.MethodGet, path+"?wait=500ms", nil)
			if err == nil {
				p = latest
			}
			return err
		})
		log.showNew(ctx)
	}
	log.showNew(ctx)
	switch {
	case ctx.Err() != nil && p.Deployment.Status == packaging.DeploymentOpen:
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
		defer cancel()
		return callAPI[packages.Package](ctx, client, http.MethodDelete, path+"/deployment", nil)
	case err == nil && p.Deployment.Release.ID != own:
		return p, errors.New("a later request has taken the place of this one")
	default:
		return p, err
	}
}

func (d *deployment) report(cmd *cobra.Command, p packages.Package) error {
	switch {
	case !p.Release.Exists():
		return errors.New(visible(fmt.Sprintf("%s was not installed: %s", p.Name, p.Deployment.Reason)))
	case d.upgrade != "" && p.Deployment.Status == packaging.DeploymentFailed:
		return errors.New(visible(fmt.Sprintf("%s was not upgraded, and %s goes on: %s", p.Name, p.Release.Manifest.Version, p.Deployment.Reason)))
	}
	if err := checkRunning(p); err != nil {
		return err
	}
	return d.say(cmd, p, "%s %s is installed, and is %s.", p.Name, p.Release.Manifest.Version, p.Status)
}
