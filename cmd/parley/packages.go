package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/parley/parley/domain/packaging"
	"github.com/parley/parley/handlers/packages"
	api "github.com/parley/parley/sdk/go/client"
)

// packageWait is how long start and stop wait for the outcome.
const packageWait = "?wait=45s"

func packagePath(name string) string { return api.Path("/v1/packages/%s", name) }

func catalogueCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "catalogue", Aliases: []string{"catalog"}, Short: "List the packages that come with Parley", Args: exactly()}
	cmd.RunE = listAll(newRemote(cmd), "/v1/catalogue", []string{"NAME", "VERSION", "NEEDS", "DESCRIPTION"}, func(m packaging.Manifest) []string {
		return []string{m.Name, m.Version, strings.Join(m.Programs(), " "), m.Description}
	})
	return cmd
}

func psCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "ps [NAME]", Short: "List the packages and their processes, or show one", Args: cobra.MaximumNArgs(1)}
	r := newRemote(cmd)
	cmd.RunE = r.run(func(cmd *cobra.Command, client *api.Client, args []string) error {
		if len(args) == 1 {
			return showPackage(r, cmd, client, args[0])
		}
		all, err := listAPI[packages.Package](cmd.Context(), client, "/v1/packages", url.Values{})
		if err != nil {
			return err
		}
		rows := [][]string{{"NAME", "VERSION", "STATUS", "NODE", "PID", "SINCE", "RESTARTS", "PROBLEM"}}
		for _, p := range all {
			rows = append(rows, processRows(p)...)
		}
		return r.table(cmd, map[string]any{"items": all}, rows)
	})
	return cmd
}

func processRows(p packages.Package) (rows [][]string) {
	if len(p.Processes) == 0 {
		version := cmp.Or(p.Release.Manifest.Version, p.Deployment.Release.Manifest.Version)
		return [][]string{{p.Name, version, string(p.Status), "", "", "", "", p.Problem}}
	}
	for _, process := range p.Processes {
		pid, since, problem := strconv.Itoa(process.PID), process.StartedAt, ""
		if !process.IsUp() {
			pid, since, problem = "", process.EndedAt, process.Reason+"; next try at "+localTime(process.RestartAt)
		} else if process.Status == p.Status {
			problem = p.Problem
		}
		rows = append(rows, []string{
			p.Name, process.Version, string(process.Status), process.Node, pid, localTime(since), strconv.Itoa(process.Restarts), problem,
		})
	}
	return rows
}

func showPackage(r *remote, cmd *cobra.Command, client *api.Client, name string) error {
	p, err := callAPI[packages.Package](cmd.Context(), client, http.MethodGet, packagePath(name), nil)
	if err != nil {
		return err
	}
	release := p.Release
	if !release.Exists() {
		release = p.Deployment.Release
	}
	rows := slices.Concat([][]string{{"Status", string(p.Status)}, {"Problem", p.Problem}}, contentsRows(release.Contents))
	rows = append(rows, labelled("Settings", pairs(release.Environment(), "="))...)
	maps.DeleteFunc(release.Secrets, func(variable, _ string) bool { return slices.Contains(p.UnsetSecrets, variable) })
	rows = append(rows, labelled("Secrets", pairs(release.Secrets, " from "))...)
	rows = append(rows, labelled("Not set", p.UnsetSecrets)...)
	rows = append(rows, labelled("Servers", release.Manifest.Tools)...)
	if release.ID == p.Release.ID {
		rows = append(rows, []string{"Deployed", localTime(p.DeployedAt) + " by " + string(p.DeployedBy)})
	}
	if last := p.Deployment; last.Release.ID != release.ID {
		rows = append(rows, []string{"Upgrade", strings.TrimSuffix(fmt.Sprintf("%s %s: %s", last.Release.Manifest.Version, last.Status, last.Reason), ": ")})
	}
	for _, process := range p.Processes {
		state := fmt.Sprint("pid ", process.PID)
		if !process.IsUp() {
			state = "next try at " + localTime(process.RestartAt)
		}
		rows = append(rows, []string{"Process", fmt.Sprintf("%s %s on %s, %s", process.Version, process.Status, process.Node, state)})
	}
	return r.details(cmd, p, rows)
}

func startCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "start NAME", Short: "Start a package, and keep it running", Args: exactly("NAME")}
	r := newRemote(cmd)
	cmd.RunE = r.run(func(cmd *cobra.Command, client *api.Client, args []string) error {
		p, err := callAPI[packages.Package](cmd.Context(), client, http.MethodPost, packagePath(args[0])+"/start"+packageWait, nil)
		if err != nil {
			return err
		}
		if err := checkRunning(p); err != nil {
			return err
		}
		return r.say(cmd, p, "%s is %s.", p.Name, p.Status)
	})
	return cmd
}

// checkRunning fails for a package that was meant to run, and does not.
func checkRunning(p packages.Package) error {
	switch p.Status {
	case packaging.Restarting:
		return errors.New(visible(fmt.Sprintf("%s is installed, but %s. It is restarted with back-off; see 'parley logs %[1]s'", p.Name, p.Problem)))
	case packaging.Unresponsive:
		return fmt.Errorf("%s has a process, but %s. For a new one, run 'parley stop %[1]s' and 'parley start %[1]s'", p.Name, p.Problem)
	default:
		return nil
	}
}

func stopCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "stop NAME", Short: "Stop a package, once it has finished or given back its calls", Args: exactly("NAME")}
	r := newRemote(cmd)
	cmd.RunE = r.run(func(cmd *cobra.Command, client *api.Client, args []string) error {
		p, err := callAPI[packages.Package](cmd.Context(), client, http.MethodPost, packagePath(args[0])+"/stop"+packageWait, nil)
		if err != nil {
			return err
		}
		if p.Status == packaging.NotInstalled {
			return r.say(cmd, p, "%s is not installed, because %s.", p.Name, p.Problem)
		}
		return r.say(cmd, p, "%s is %s.", p.Name, p.Status)
	})
	return cmd
}

func uninstallCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "uninstall NAME", Short: "Stop a package, and remove it with its data, its log and its own secrets", Args: exactly("NAME")}
	r := newRemote(cmd)
	yes := cmd.Flags().BoolP("yes", "y", false, "do not ask, even on a terminal")
	cmd.RunE = r.run(func(cmd *cobra.Command, client *api.Client, args []string) error {
		if !*yes && isTerminal() && !confirm(cmd, fmt.Sprintf("Remove %s with its data, its log and its own secrets?", visible(args[0]))) {
			return errors.New("nothing was removed")
		}
		removed, err := callAPI[packaging.Uninstalled](cmd.Context(), client, http.MethodDelete, packagePath(args[0]), nil)
		if err != nil {
			return err
		}
		return r.text(cmd, removed, "Removed "+removed.Name+" with its data, its log and its own secrets."+callsLeft(cmd.Context(), client, removed.Name))
	})
	return cmd
}

// callsLeft says so if an agent that has gone still has calls, since those would run if it came back.
func callsLeft(ctx context.Context, client *api.Client, agent string) string {
	for _, status := range []string{"queued", "waiting", "running"} {
		for _, err := range api.List[api.Call](ctx, client, "/v1/calls", url.Values{"agent": {agent}, "status": {status}}) {
			if err == nil {
				return fmt.Sprintf("\nIt has open calls, which go on if you install it again. To cancel them, see 'parley calls --agent %s'.", agent)
			}
		}
	}
	return ""
}

// usersOfSecret says which packages a secret reaches. It is "" if they cannot be listed, or have nothing to do with it.
func usersOfSecret(ctx context.Context, client *api.Client, name string) string {
	all, _ := listAPI[packages.Package](ctx, client, "/v1/packages", url.Values{}) // The secret is stored all the same.
	var users []string
	for _, p := range all {
		if slices.Contains(slices.Collect(maps.Values(p.Release.Secrets)), name) {
			users = append(users, p.Name)
		} else if packaging.OwnsSecret(p.Name, name) {
			return fmt.Sprintf("The package %s has no such variable; 'parley ps %[1]s' lists those that it has.", p.Name)
		}
	}
	if len(users) == 0 {
		return ""
	}
	return fmt.Sprintf("It goes to %s, and 'parley ps' shows how the restart went.", strings.Join(users, ", "))
}
