package main

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/parley/parley/domain/guard"
	"github.com/parley/parley/handlers/policies"
	api "github.com/parley/parley/sdk/go/client"
)

func policyCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "policy", Aliases: []string{"policies"}, Short: "Manage the Cedar policies that decide what agents may do"}
	r := newRemote(cmd)
	withList(cmd, "List the policies in force", func(cmd *cobra.Command) {
		cmd.RunE = listAll(r, "/v1/policies", []string{"NAME", "VERSION", "SET", "BY", "DESCRIPTION"}, func(p guard.Policy) []string {
			return []string{p.Name, strconv.Itoa(p.Version), localTime(p.SetAt), string(p.SetBy), brief(p.Description)}
		})
	})
	show := &cobra.Command{
		Use: "show NAME", Short: "Print a policy's source", Args: exactly("NAME"),
		RunE: r.run(func(cmd *cobra.Command, client *api.Client, args []string) error {
			policy, err := callAPI[guard.Policy](cmd.Context(), client, http.MethodGet, api.Path("/v1/policies/%s", args[0]), nil)
			if err != nil {
				return err
			}
			return r.text(cmd, policy, policy.Source)
		}),
	}
	cmd.AddCommand(show, setPolicyCommand(r), testPolicyCommand(r), removeCommand(r, "policy", "/v1/policies/%s"))
	return cmd
}

// draft is a policy in a file.
type draft struct {
	name string
	guard.Text
}

func draftCommand(r *remote, use, short string, run func(*cobra.Command, *api.Client, draft) error) *cobra.Command {
	var d draft
	cmd := &cobra.Command{
		Use: use + " FILE", Short: short, Args: exactly("FILE"),
		RunE: r.run(func(cmd *cobra.Command, client *api.Client, args []string) error {
			file := args[0]
			if file == "-" && d.name == "" {
				return errors.New("a policy from standard input needs --name")
			}
			source, err := readText(cmd, file)
			if err != nil {
				return err
			}
			d.name = cmp.Or(d.name, strings.TrimSuffix(filepath.Base(file), filepath.Ext(file)))
			d.Source = source
			err = run(cmd, client, d)
			problem, ok := errors.AsType[*api.Problem](err)
			if ok && problem.Field == "source" {
				return errInSource(file, problem)
			}
			if ok && problem.Field == "name" {
				return fmt.Errorf("%w\nGive the policy another name with --name", err)
			}
			return err
		}),
	}
	cmd.Flags().StringVar(&d.name, "name", "", "the policy's name (default the file's, without its extension)")
	cmd.Flags().StringVar(&d.Description, "description", "", "a line for the list of policies")
	return cmd
}

func setPolicyCommand(r *remote) *cobra.Command {
	return draftCommand(r, "set", "Put a policy in force, in place of any of that name", func(cmd *cobra.Command, client *api.Client, d draft) error {
		policy, err := callAPI[guard.Policy](cmd.Context(), client, http.MethodPut, api.Path("/v1/policies/%s", d.name), d.Text)
		if err != nil {
			return err
		}
		return r.say(cmd, policy, "The policy %s is in force, since version %d.", policy.Name, policy.Version)
	})
}

func testPolicyCommand(r *remote) *cobra.Command {
	var last int
	cmd := draftCommand(r, "test", "Replay past decisions under a draft, and show those that would change", func(cmd *cobra.Command, client *api.Client, d draft) error {
		if last < 1 {
			return errors.New("--last must be at least 1")
		}
		all := policies.Trial{Items: []policies.Change{}}
		for more := true; more; more = all.Next != "" && all.Replayed < last {
			query := url.Values{"after": {all.Next}, "limit": {strconv.Itoa(min(last-all.Replayed, 1000))}}
			page, err := callAPI[policies.Trial](cmd.Context(), client, http.MethodPost, api.Path("/v1/policies/%s/test?", d.name)+query.Encode(), d.Text)
			if err != nil {
				return err
			}
			all = policies.Trial{Replayed: all.Replayed + page.Replayed, Items: append(all.Items, page.Items...), Next: page.Next}
		}
		return showTrial(r, cmd, all)
	})
	cmd.Flags().IntVar(&last, "last", 100_000, "how many of the latest decisions to replay")
	return cmd
}

func showTrial(r *remote, cmd *cobra.Command, trial policies.Trial) error {
	rows := [][]string{{"TIME", "AGENT", "ACTION", "PARAMETERS", "WAS", "WOULD BE", "REASON"}}
	for _, c := range trial.Items {
		rows = append(rows, []string{localTime(c.Was.DecidedAt), c.Was.AgentID, actionName(c.Was.Action), brief(string(c.Was.Action.Parameters)),
			outcomeOf(c.Was.Verdict), outcomeOf(c.WouldBe), c.WouldBe.Reason})
	}
	if r.json {
		return r.table(cmd, trial, rows)
	}
	if len(trial.Items) > 0 {
		if err := r.table(cmd, trial, rows); err != nil {
			return err
		}
	}
	which := "all"
	if trial.Next != "" {
		which = "the last"
	}
	return r.say(cmd, nil, "Of %s %d decisions, %d would change.", which, trial.Replayed, len(trial.Items))
}

// errInSource names the file in place of the field that it was sent as.
func errInSource(file string, problem *api.Problem) error {
	return fmt.Errorf("%s:%s", file, visible(strings.TrimPrefix(problem.Detail, "source:")))
}
