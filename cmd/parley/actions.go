package main

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/spf13/cobra"

	"github.com/parley/parley/domain/action"
	api "github.com/parley/parley/sdk/go/client"
)

func actionsCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "actions", Short: "List what tools have done, and resolve what is in doubt"}
	r := newRemote(cmd)
	withList(cmd, "List the latest actions", listPage(r, "/v1/actions",
		map[string]string{"status": "only those with this status, such as in_doubt", "call": "only those of this call", "agent": "only those of this agent"},
		[]string{"ID", "STATUS", "AGENT", "ACTION", "RESOURCE", "DECIDED", "PARAMETERS"}, func(a action.Action) []string {
			return []string{a.ID, actionStatus(a), a.AgentID, a.Action.Name(), brief(a.Action.ResourceName()), localTime(a.DecidedAt), brief(canonical(a.Action.Parameters))}
		}))
	show := &cobra.Command{
		Use: "show ID", Short: "Show an action with each of its tries", Args: exactly("ID"),
		RunE: r.run(func(cmd *cobra.Command, client *api.Client, args []string) error {
			a, err := callAPI[action.Action](cmd.Context(), client, http.MethodGet, api.Path("/v1/actions/%s", args[0]), nil)
			if err != nil {
				return err
			}
			return r.details(cmd, a, actionDetails(a))
		}),
	}
	cmd.AddCommand(show, resolveActionCommand(r))
	return cmd
}

func actionStatus(a action.Action) string {
	if a.Held {
		return string(a.Status) + " (held)"
	}
	return string(a.Status)
}

func actionDetails(a action.Action) [][]string {
	rows := [][]string{
		{"ID", a.ID}, {"Status", actionStatus(a)}, {"Agent", a.AgentID}, {"Call", a.CallID}, {"Tool", a.Action.Tool}, {"Action", a.Action.Action},
		{"Resource", a.Action.ResourceName()}, {"Parameters", canonical(a.Action.Parameters)}, {"Hash", a.ActionHash}, {"Once", a.Once},
		{"Why", a.Reason}, {"Groups", strings.Join(a.ApproverGroups, ", ")}, {"Decided", localTime(a.DecidedAt)},
		{"Provider's key", a.IdempotencyKey}, {"Result", canonical(a.Result)}, {"Restored", a.Warning},
	}
	for _, try := range a.History {
		rows = append(rows, []string{fmt.Sprint("Try ", try.Number), describeTry(try)})
	}
	if a.Status == action.StatusInDoubt {
		rows = append(rows, []string{"Next", fmt.Sprintf("look at the provider's records, then: parley actions resolve %s --try %d --happened=true|false", a.ID, a.Try)})
	}
	return rows
}

func describeTry(try action.Try) string {
	words := "begun " + localTime(try.BegunAt)
	switch {
	case try.Error != nil && try.Outcome == action.StatusFailed:
		words += "; did nothing: " + describeFailure(try.Error)
	case try.Error != nil:
		words += "; may have acted: " + describeFailure(try.Error)
	case try.Outcome != "":
		words += "; " + string(try.Outcome)
	case !try.EndedAt.IsZero():
		words += "; no outcome came"
	}
	if found := try.Resolution; found != nil {
		words += strings.TrimSuffix(fmt.Sprintf("; %s found that it %s: %s", found.By, happenedOrNot(found.Happened), found.Comment), ": ")
	}
	return words
}

func happenedOrNot(happened bool) string {
	if happened {
		return "happened"
	}
	return "did not happen"
}

func resolveActionCommand(r *remote) *cobra.Command {
	var result string
	resolution := action.Resolution{Happened: new(bool)}
	cmd := &cobra.Command{
		Use: "resolve ID --happened=true|false", Short: "Say whether an action in doubt happened", Args: exactly("ID"),
		RunE: r.run(func(cmd *cobra.Command, client *api.Client, args []string) (err error) {
			if resolution.Result, err = jsonFlag(cmd, "result", result); err != nil {
				return err
			}
			if !cmd.Flags().Changed("try") {
				// The server refuses this if there has been another, which the person may not have looked for.
				resolution.Try = 1
			}
			a, err := callAPI[action.Action](cmd.Context(), client, http.MethodPost, api.Path("/v1/actions/%s/resolve", args[0]), resolution)
			if problem, ok := errors.AsType[*api.Problem](err); ok && problem.Field == "try" && !cmd.Flags().Changed("try") {
				return fmt.Errorf("it was begun more than once; read it with 'parley actions show %s', and give its last try with --try", args[0])
			}
			if err != nil {
				return err
			}
			return r.say(cmd, a, "It is on the record that the action %s %s.", a.ID, happenedOrNot(*resolution.Happened))
		}),
	}
	cmd.Flags().BoolVar(resolution.Happened, "happened", false, "true if the provider's records have it; false lets it be begun again")
	cmd.Flags().IntVar(&resolution.Try, "try", 0, "the last try that you looked for, if there are several")
	cmd.Flags().StringVar(&result, "result", "", "the `JSON` that the tool would have returned, or - for standard input")
	cmd.Flags().StringVar(&resolution.Comment, "comment", "", "what you found, for the record")
	cobra.CheckErr(cmd.MarkFlagRequired("happened"))
	return cmd
}
