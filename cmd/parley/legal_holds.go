package main

import (
	"net/http"

	"github.com/spf13/cobra"

	"github.com/parley/parley/domain/erasure"
	api "github.com/parley/parley/sdk/go/client"
)

func legalHoldsCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "legal-holds", Short: "Keep events from being erased"}
	r := newRemote(cmd)
	withList(cmd, "List the legal holds in force", func(cmd *cobra.Command) {
		cmd.RunE = listAll(r, "/v1/legal-holds", []string{"NAME", "CALL", "AGENT", "FROM", "TO", "PLACED BY", "REASON"}, func(h erasure.LegalHold) []string {
			return []string{h.Name, h.Call, h.Agent, localTime(h.From), localTime(h.To), string(h.PlacedBy), brief(h.Reason)}
		})
	})
	cmd.AddCommand(placeHoldCommand(r), releaseHoldCommand(r))
	return cmd
}

func placeHoldCommand(r *remote) *cobra.Command {
	var (
		terms    erasure.HoldTerms
		from, to = moment{}, moment{ends: true}
	)
	cmd := &cobra.Command{
		Use: "place NAME --reason TEXT", Short: "Place a hold on the events that meet every condition given, or on all", Args: exactly("NAME"),
		RunE: r.run(func(cmd *cobra.Command, client *api.Client, args []string) error {
			terms.From, terms.To = from.Time, to.Time
			hold, err := callAPI[erasure.LegalHold](cmd.Context(), client, http.MethodPut, api.Path("/v1/legal-holds/%s", args[0]), terms)
			if err != nil {
				return err
			}
			return r.say(cmd, hold, "The legal hold %s is in force.", hold.Name)
		}),
	}
	cmd.Flags().StringVar(&terms.Reason, "reason", "", "why; it is kept for good")
	cmd.Flags().StringVar(&terms.Call, "call", "", "only the tree of the call with this `id`")
	cmd.Flags().StringVar(&terms.Agent, "agent", "", "only what this `agent` did, was sent or took part in")
	cmd.Flags().Var(&from, "from", "a date, a time, or how long ago, such as 24h")
	cmd.Flags().Var(&to, "to", "the same; a date includes that day")
	return cmd
}

func releaseHoldCommand(r *remote) *cobra.Command {
	var release erasure.HoldRelease
	cmd := &cobra.Command{
		Use: "release NAME --reason TEXT", Short: "End a hold", Args: exactly("NAME"),
		RunE: r.run(func(cmd *cobra.Command, client *api.Client, args []string) error {
			ended, err := callAPI[erasure.HoldReleased](cmd.Context(), client, http.MethodPost, api.Path("/v1/legal-holds/%s/release", args[0]), release)
			if err != nil {
				return err
			}
			return r.say(cmd, ended, "Released the legal hold %s. Retention applies again; ask again for any erasure that it stood in the way of.", ended.Name)
		}),
	}
	cmd.Flags().StringVar(&release.Reason, "reason", "", "why; it is kept for good")
	return cmd
}
