package main

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/parley/parley/domain/call"
	"github.com/parley/parley/domain/function"
	"github.com/parley/parley/handlers/calls"
	api "github.com/parley/parley/sdk/go/client"
)

// shownCall is a call with its journal, for those who may read that.
type shownCall struct {
	calls.CallState
	Journal []calls.JournalEntry `json:"journal,omitzero"`
}

func showCallCommand(r *remote) *cobra.Command {
	return &cobra.Command{
		Use: "show ID", Short: "Show a call with its input, its journal and its outcome", Args: exactly("ID"),
		RunE: r.run(func(cmd *cobra.Command, client *api.Client, args []string) (err error) {
			var c shownCall
			if c.CallState, err = callAPI[calls.CallState](cmd.Context(), client, http.MethodGet, api.Path("/v1/calls/%s", args[0]), nil); err != nil {
				return err
			}
			c.Journal, err = listAPI[calls.JournalEntry](cmd.Context(), client, api.Path("/v1/calls/%s/journal", args[0]), url.Values{})
			problem, refused := errors.AsType[*api.Problem](err)
			forbidden := refused && problem.Status == http.StatusForbidden
			if err != nil && !forbidden {
				return err
			}
			return r.details(cmd, c, append(callDetails(c.CallState), journalRows(c)...))
		}),
	}
}

func callDetails(c calls.CallState) [][]string {
	rows := [][]string{
		{"ID", c.ID}, {"Target", c.Target()}, {"Status", describeStatus(c)}, {"Next", nextStep(c)}, {"Caller", string(c.Caller)},
		{"Attempt", strconv.Itoa(c.Attempt)}, {"Worker", c.Worker}, {"Approval", c.ApprovalID},
		{"Trust", string(c.Trust)}, {"Lowered by", string(c.LoweredBy)},
		{"Retry of", c.RetryOf}, {"Replay of", c.ReplayOf}, {"Successor", c.Successor}, {"Created", localTime(c.CreatedAt)},
		{"Ended", localTime(c.EndedAt)}, {"Input", string(c.Input)}, {"Result", string(c.Result)},
	}
	if c.Error != nil {
		rows = append(rows, []string{"Error", describeFailure(c.Error)})
	}
	for _, note := range c.Notes {
		if note.Message != "" {
			rows = append(rows, []string{"Note", fmt.Sprintf("%s (attempt %d)", note.Message, note.Attempt)})
		}
	}
	return rows
}

// nextStep is the command that shows what a waiting call needs of a person.
func nextStep(c calls.CallState) string {
	switch c.Reason {
	case call.ReasonDiverged:
		return "parley calls resolve " + c.ID
	case call.ReasonInDoubt:
		return "parley actions --status in_doubt --call " + c.ID
	case call.ReasonQuestion, call.ReasonApproval:
		return "parley approvals show " + c.ApprovalID
	default:
		return ""
	}
}

func describeFailure(f *function.Failure) string {
	if f.Type == "" {
		return f.Message
	}
	return f.Type + ": " + f.Message
}

func journalRows(c shownCall) (rows [][]string) {
	var last calls.JournalEntry
	for _, entry := range c.Journal {
		if entry.Attempt != last.Attempt || entry.CallID != last.CallID {
			rows = append(rows, []string{fmt.Sprint("Attempt ", entry.Attempt), "of " + entry.CallID})
		}
		last = entry
		rows = append(rows, []string{"  " + string(entry.Kind), describeEntry(entry)})
		if entry.Kind == call.KindError && entry.Error != nil {
			for line := range strings.Lines(entry.Error.Traceback) {
				rows = append(rows, []string{" ", strings.ReplaceAll(strings.TrimRight(line, "\r\n"), "\t", "    ")})
			}
		}
	}
	return rows
}

// stepSuffix is what an SDK adds to the name that a step's author chose.
var stepSuffix = regexp.MustCompile(`:[0-9a-f]{32}(:\d+)?$`)

func describeEntry(e calls.JournalEntry) string {
	name := stepSuffix.ReplaceAllString(e.Name, "")
	switch {
	case e.Kind == call.KindSleep:
		return name + " until " + localTime(e.Until)
	case e.Kind == call.KindError && e.Error != nil:
		return describeFailure(e.Error) + " (on " + cmp.Or(e.Name, "a worker that made no claim") + ")"
	case e.Error != nil:
		return name + " failed: " + brief(describeFailure(e.Error))
	case e.Try > 0:
		return name + " failed"
	case e.Result != nil:
		return name + " = " + brief(string(e.Result))
	default:
		return strings.Join(strings.Fields(name+" "+brief(e.Resource)+" "+e.Status+" "+e.ID), " ")
	}
}

func retryCallCommand(r *remote) *cobra.Command {
	return &cobra.Command{
		Use: "retry ID", Short: "Go on with a call that did not succeed, without doing again what it has done", Args: exactly("ID"),
		RunE: r.run(func(cmd *cobra.Command, client *api.Client, args []string) error {
			c, err := callAPI[calls.CallState](cmd.Context(), client, http.MethodPost, api.Path("/v1/calls/%s/retry", args[0]), nil)
			if err != nil {
				return err
			}
			return r.reveal(cmd, c, c.ID, "The successor of %s is %s. Follow it with 'parley calls wait'.", args[0], c.Status)
		}),
	}
}

func divergedCallsCommand(r *remote) *cobra.Command {
	cmd := &cobra.Command{Use: "diverged", Short: "List the calls whose reruns wait for a person's choice", Args: exactly()}
	listPage(r, "/v1/divergences", nil, []string{"ID", "TARGET", "ATTEMPT", "GROUPS"}, func(d calls.Divergence) []string {
		return []string{d.CallID, d.Target, fmt.Sprint(d.Attempt), strings.Join(d.ApproverGroups, ", ")}
	})(cmd)
	return cmd
}

func resolveCallCommand(r *remote) *cobra.Command {
	var ruling call.Ruling
	cmd := &cobra.Command{
		Use: "resolve ID", Short: "Show where a call has diverged, or with --choice answer that", Args: exactly("ID"),
		RunE: r.run(func(cmd *cobra.Command, client *api.Client, args []string) error {
			if ruling.Choice == "" {
				d, err := callAPI[calls.Divergence](cmd.Context(), client, http.MethodGet, api.Path("/v1/calls/%s/divergence", args[0]), nil)
				if err != nil {
					return err
				}
				return r.details(cmd, d, divergenceDetails(d))
			}
			ruled, err := callAPI[call.Ruling](cmd.Context(), client, http.MethodPost, api.Path("/v1/calls/%s/resolve", args[0]), ruling)
			if err != nil {
				return err
			}
			return r.say(cmd, ruled, "The choice for attempt %d of the call %s is %s.", ruled.Attempt, args[0], ruled.Choice)
		}),
	}
	cmd.Flags().StringVar((*string)(&ruling.Choice), "choice", "", "old takes the old result, new runs the new as well, and fail fails the call")
	cmd.Flags().IntVar(&ruling.Attempt, "attempt", 0, "the attempt that you were shown")
	cmd.Flags().StringVar(&ruling.Comment, "comment", "", "why, for the record")
	cmd.MarkFlagsRequiredTogether("choice", "attempt")
	completeFlag(cmd, "choice", "old", "new", "fail")
	return cmd
}

func divergenceDetails(d calls.Divergence) [][]string {
	describe := func(e calls.Effect) string {
		words := []string{string(e.Kind), e.Name, e.Resource, canonical(e.Request), e.Status, e.ID}
		return strings.Join(slices.DeleteFunc(words, func(word string) bool { return word == "" }), " ")
	}
	rows := [][]string{{"Call", d.CallID}, {"Target", d.Target}, {"Replay of", d.ReplayOf}, {"Groups", strings.Join(d.ApproverGroups, ", ")}}
	for _, old := range d.Old {
		rows = append(rows, []string{fmt.Sprint("Old ", old.Entry), describe(old)})
	}
	for _, asked := range d.New {
		label := "New"
		if asked.Entry != 0 {
			label = fmt.Sprint("New for ", asked.Entry)
		}
		rows = append(rows, []string{label, describe(asked)})
	}
	return append(rows,
		[]string{"Choices", "old takes the old result, new runs the new as well as the old, and fail fails the call"},
		[]string{"Next", fmt.Sprintf("parley calls resolve %s --attempt %d --choice old|new|fail", d.CallID, d.Attempt)})
}
