package main

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/spf13/cobra"

	"github.com/parley/parley/domain/approval"
	"github.com/parley/parley/domain/backup"
	"github.com/parley/parley/domain/canon"
	"github.com/parley/parley/domain/codec"
	api "github.com/parley/parley/sdk/go/client"
)

func approvalsCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "approvals", Short: "List and answer what agents ask of people"}
	r := newRemote(cmd)
	withList(cmd, "List the approvals", listPage(r, "/v1/approvals",
		map[string]string{"status": "only those that are pending, approved, rejected, expired, withdrawn or consumed"},
		[]string{"ID", "STATUS", "AGENT", "EXPIRES", "QUESTION", "ABOUT"}, func(a approval.Approval) []string {
			about := canonical(a.Details)
			if a.Action != nil {
				about = strings.TrimSpace(a.Action.ResourceName() + " " + canonical(a.Action.Parameters))
			}
			status := string(a.Status)
			if a.Live() && backup.WarningIn(a.Reason) != "" {
				status += " (may have run)"
			}
			return []string{a.ID, status, a.AgentID, localTime(a.ExpiresAt), brief(a.Question), brief(about)}
		}))
	show := &cobra.Command{
		Use: "show ID", Short: "Show an approval in full", Args: exactly("ID"),
		RunE: r.run(func(cmd *cobra.Command, client *api.Client, args []string) error {
			a, err := callAPI[approval.Approval](cmd.Context(), client, http.MethodGet, api.Path("/v1/approvals/%s", args[0]), nil)
			if err != nil {
				return err
			}
			return r.details(cmd, a, approvalDetails(a, answererOf(cmd.Context(), client, a)))
		}),
	}
	var edit approval.Edit
	cmd.AddCommand(show, rulingCommand(r, "approve", "Say yes", &edit), rulingCommand(r, "reject", "Say no", &edit), editCommand(r, &edit))
	return cmd
}

func approvalDetails(a approval.Approval, answerer string) [][]string {
	rows := [][]string{{"ID", a.ID}, {"Status", string(a.Status)}, {"Agent", a.AgentID}, {"Call", a.CallID}, {"Question", a.Question}, {"Details", canonical(a.Details)}}
	if a.Action == nil {
		rows = append(rows, []string{"Why", a.Reason})
	}
	if a.Action != nil {
		rows = append(rows, [][]string{
			{"Tool", a.Action.Tool}, {"Action", a.Action.Action}, {"Resource", a.Action.ResourceName()}, {"Parameters", canonical(a.Action.Parameters)},
			{"Hash", a.ActionHash}, {"Why", a.Reason}, {"Risk", string(a.Risk)}, {"Trust", string(a.Trust)},
			{"Lowered by", string(a.LoweredBy)}, {"Groups", strings.Join(a.ApproverGroups, ", ")},
		}...)
	}
	if original := a.OriginalAction; original != nil {
		rows = append(rows, []string{"Edited from", strings.TrimSpace(original.ResourceName() + " " + canonical(original.Parameters))})
	}
	return append(rows, [][]string{
		{"Expires", localTime(a.ExpiresAt)}, {"Decided by", answerer}, {"Comment", a.Comment}, {"Response", string(a.Response)},
		{"Used", localTime(a.ConsumedAt)},
	}...)
}

// canonical shows JSON without the escapes that its author chose, which could hide a word from a reader.
func canonical(value codec.Raw) string {
	form, _ := canon.Form(value) // What was stored is sound, and what is absent is empty.
	return codec.Visible(form, "")
}

func rulingCommand(r *remote, verb, short string, edit *approval.Edit) *cobra.Command {
	var response string
	cmd := &cobra.Command{
		Use: verb + " ID", Short: short, Args: exactly("ID"),
		RunE: r.run(func(cmd *cobra.Command, client *api.Client, args []string) (err error) {
			if edit.Response, err = jsonFlag(cmd, "response", response); err != nil {
				return err
			}
			a, err := callAPI[approval.Approval](cmd.Context(), client, http.MethodPost, api.Path("/v1/approvals/%s/", args[0])+verb, edit)
			if problem, ok := errors.AsType[*api.Problem](err); ok && problem.Field == "action_hash" && edit.ActionHash == "" {
				return fmt.Errorf("read the action with 'parley approvals show %s', and give its hash with --hash", args[0])
			}
			if err != nil {
				return err
			}
			said := fmt.Sprintf("The approval %s is %s.", a.ID, a.Status)
			if warning := backup.WarningIn(a.Reason); warning != "" && a.Status == approval.StatusApproved {
				said += " " + warning
			}
			return r.say(cmd, a, "%s", said)
		}),
	}
	cmd.Flags().StringVar(&edit.ActionHash, "hash", "", "the hash of the action that you saw; a question has none")
	cmd.Flags().StringVar(&edit.Comment, "comment", "", "why, for the agent and the record")
	cmd.Flags().StringVar(&response, "response", "", "`JSON` for the agent, or - for standard input")
	return cmd
}

func editCommand(r *remote, edit *approval.Edit) *cobra.Command {
	var parameters, resource string
	cmd := rulingCommand(r, "edit", "Change the action, and say yes to that", edit)
	cmd.Flags().StringVar(&parameters, "parameters", "", "a `JSON` object in place of all the parameters, or - for standard input")
	cmd.Flags().StringVar(&resource, "resource", "", "another resource")
	cmd.MarkFlagsOneRequired("parameters", "resource")
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) (err error) {
		if cmd.Flags().Changed("resource") {
			edit.Resource = &resource
		}
		edit.Parameters, err = jsonFlag(cmd, "parameters", parameters)
		return err
	}
	return cmd
}
