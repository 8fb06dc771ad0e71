package main

import (
	"net/http"

	"github.com/spf13/cobra"

	"github.com/parley/parley/cmd/parley/internal/api"
	"github.com/parley/parley/domain/approval"
	"github.com/parley/parley/handlers"
)

func approvalsCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "approvals", Short: "List and answer what agents ask of people"}
	r := newRemote(cmd)
	withList(cmd, "List the approvals", func(cmd *cobra.Command) {
		query := queryFlags(cmd, map[string]string{"status": "only those that are pending, approved, rejected, expired or withdrawn"})
		cmd.RunE = r.run(func(cmd *cobra.Command, client api.Client, _ []string) error {
			page, err := api.Call[handlers.Page[approval.Approval]](cmd.Context(), client, http.MethodGet, "/v1/approvals?"+query(), nil)
			if err != nil {
				return err
			}
			rows := [][]string{{"ID", "STATUS", "AGENT", "EXPIRES", "QUESTION"}}
			for _, a := range page.Items {
				rows = append(rows, []string{a.ID, a.Status, a.AgentID, localTime(a.ExpiresAt), brief(a.Question)})
			}
			return r.table(cmd, page, rows)
		})
	})
	show := &cobra.Command{
		Use: "show ID", Short: "Show an approval in full", Args: exactly("ID"),
		RunE: r.run(func(cmd *cobra.Command, client api.Client, args []string) error {
			a, err := api.Call[approval.Approval](cmd.Context(), client, http.MethodGet, api.Path("/v1/approvals/%s", args[0]), nil)
			if err != nil {
				return err
			}
			return r.details(cmd, a, [][]string{
				{"ID", a.ID}, {"Status", a.Status}, {"Agent", a.AgentID}, {"Call", a.CallID}, {"Question", a.Question}, {"Details", string(a.Details)},
				{"Expires", localTime(a.ExpiresAt)}, {"Decided by", string(a.DecidedBy)}, {"Comment", a.Comment}, {"Response", string(a.Response)},
			})
		}),
	}
	cmd.AddCommand(show, answerCommand(r, "approve", "Say yes"), answerCommand(r, "reject", "Say no"))
	return cmd
}

func answerCommand(r *remote, verb, short string) *cobra.Command {
	var (
		answer   approval.Answer
		response string
	)
	cmd := &cobra.Command{
		Use: verb + " ID", Short: short, Args: exactly("ID"),
		RunE: r.run(func(cmd *cobra.Command, client api.Client, args []string) (err error) {
			if answer.Response, err = jsonFlag(cmd, "response", response); err != nil {
				return err
			}
			a, err := api.Call[approval.Approval](cmd.Context(), client, http.MethodPost, api.Path("/v1/approvals/%s/", args[0])+verb, answer)
			if err != nil {
				return err
			}
			return r.say(cmd, a, "The approval %s is %s.", a.ID, a.Status)
		}),
	}
	cmd.Flags().StringVar(&answer.Comment, "comment", "", "why, for the agent and the record")
	cmd.Flags().StringVar(&response, "response", "", "`JSON` for the agent, or - for standard input")
	return cmd
}
