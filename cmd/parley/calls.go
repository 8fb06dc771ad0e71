package main

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/parley/parley/domain/call"
	"github.com/parley/parley/handlers/calls"
	"github.com/parley/parley/handlers/paging"
	api "github.com/parley/parley/sdk/go/client"
)

func callsCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "calls", Short: "List, inspect, cancel and retry calls"}
	r := newRemote(cmd)
	withList(cmd, "List the latest calls", func(cmd *cobra.Command) { listCalls(cmd, r) })
	wait := &cobra.Command{
		Use: "wait ID", Short: "Wait for a call and print its result", Args: exactly("ID"),
		RunE: r.run(func(cmd *cobra.Command, client *api.Client, args []string) error {
			return r.awaitCall(cmd, client, args[0])
		}),
	}
	cmd.AddCommand(showCallCommand(r), callTreeCommand(r), wait, cancelCallCommand(r), retryCallCommand(r), divergedCallsCommand(r), resolveCallCommand(r))
	cmd.AddCommand(callOutputCommand(r), outputTokenCommand(r))
	return cmd
}

func listCalls(cmd *cobra.Command, r *remote) {
	filters := map[string]string{"status": "only calls with this status", "agent": "only calls to this agent", "function": "only calls of this function"}
	listPage(r, "/v1/calls", filters, []string{"ID", "TARGET", "STATUS", "CALLER", "CREATED"}, func(c calls.CallSummary) []string {
		status := withReason(c.Status, c.Reason) + queuedFor(c.QueuedFor, c.RetryAt)
		return []string{c.ID, c.AgentID + "." + c.Function, status, string(c.Caller), localTime(c.CreatedAt)}
	})(cmd)
	completeFlag(cmd, "status", "queued", "running", "waiting", "succeeded", "failed", "cancelled", "timed_out")
}

func describeStatus(c calls.CallState) string {
	if c.Progress != nil && c.Status.Open() {
		return fmt.Sprintf("%s %g%%", withReason(c.Status, c.Reason), *c.Progress)
	}
	return withReason(c.Status, c.Reason) + queuedFor(c.QueuedFor, c.RetryAt)
}

// queuedFor is what follows the status of a call that is not on offer.
func queuedFor(reason call.QueuedFor, until time.Time) string {
	switch reason {
	case call.QueuedForDelay:
		return " (delayed until " + localTime(until) + ")"
	case call.QueuedForSleep:
		return " (asleep until " + localTime(until) + ")"
	case call.QueuedForLimit:
		return " (held by a limit)"
	default:
		return ""
	}
}

func withReason(status call.Status, reason call.Reason) string {
	if reason == "" {
		return string(status)
	}
	return fmt.Sprintf("%s (%s)", status, reason)
}

func callTreeCommand(r *remote) *cobra.Command {
	return &cobra.Command{
		Use: "tree ID", Short: "Show a call and all below it", Args: exactly("ID"),
		RunE: r.run(func(cmd *cobra.Command, client *api.Client, args []string) error {
			listed, err := listAPI[calls.CallState](cmd.Context(), client, api.Path("/v1/calls/%s/tree", args[0]), url.Values{})
			if err != nil {
				return err
			}
			rows := [][]string{{"TARGET", "STATUS", "ID", "LAST WORD"}}
			for _, c := range listed {
				var last string
				for _, note := range c.Notes {
					last = cmp.Or(note.Message, last)
				}
				if c.Error != nil {
					last = c.Error.Message
				}
				rows = append(rows, []string{strings.Repeat("  ", c.Depth-listed[0].Depth) + c.AgentID + "." + c.Function, describeStatus(c), c.ID, brief(last)})
			}
			return r.table(cmd, paging.Page[calls.CallState]{Items: listed}, rows)
		}),
	}
}

func cancelCallCommand(r *remote) *cobra.Command {
	var cancellation call.Cancellation
	cmd := &cobra.Command{
		Use: "cancel ID", Short: "Cancel a call and every open call below it", Args: exactly("ID"),
		RunE: r.run(func(cmd *cobra.Command, client *api.Client, args []string) error {
			c, err := callAPI[calls.CallState](cmd.Context(), client, http.MethodPost, api.Path("/v1/calls/%s/cancel", args[0]), cancellation)
			if err != nil {
				return err
			}
			return r.say(cmd, c, "The call %s has ended as %s.", c.ID, c.Status)
		}),
	}
	cmd.Flags().StringVar(&cancellation.Reason, "reason", "", "why, for the record")
	return cmd
}
