package main

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/spf13/cobra"

	"github.com/parley/parley/domain/audit"
	"github.com/parley/parley/domain/credential"
	auditing "github.com/parley/parley/handlers/audit"
	api "github.com/parley/parley/sdk/go/client"
)

func auditCommand() *cobra.Command {
	cmd := commandGroup("audit", "Export, verify and replay the log")
	r := newRemote(cmd)
	key := &cobra.Command{
		Use: "key", Short: "Print the public key that checks the mesh's signatures", Args: exactly(),
		RunE: func(cmd *cobra.Command, args []string) error {
			r.tokenless = true
			return r.run(func(cmd *cobra.Command, client *api.Client, _ []string) error {
				key, err := callAPI[auditing.PublicKey](cmd.Context(), client, http.MethodGet, "/v1/audit/key", nil)
				if err != nil {
					return err
				}
				return r.say(cmd, key, "%s", key.Key)
			})(cmd, args)
		},
	}
	checkpoint := &cobra.Command{
		Use: "checkpoint", Short: "Print a signed checkpoint of the log as it is now", Args: exactly(),
		RunE: r.run(func(cmd *cobra.Command, client *api.Client, _ []string) error {
			signed, err := callAPI[audit.Checkpoint](cmd.Context(), client, http.MethodPost, "/v1/audit/checkpoint", nil)
			if err != nil {
				return err
			}
			return r.text(cmd, signed, signed.Note)
		}),
	}
	vc := &cobra.Command{
		Use: "credential ID", Short: "Print the Verifiable Credential of a finished call, or of a delivery's vc_id, as a JWT", Args: exactly("ID"),
		RunE: r.run(func(cmd *cobra.Command, client *api.Client, args []string) error {
			id := args[0]
			if !strings.HasPrefix(id, "urn:") {
				id = credential.CallPrefix + id
			}
			secured, err := callAPI[credential.Secured](cmd.Context(), client, http.MethodGet, api.Path("/v1/credentials/%s", id), nil)
			if err != nil {
				return err
			}
			return r.say(cmd, secured, "%s", secured.JWT)
		}),
	}
	cmd.AddCommand(key, checkpoint, exportCommand(r), packCommand(r), verifyCommand(r), replayLogCommand(r), whyCommand(r), vc)
	return cmd
}

func whyCommand(r *remote) *cobra.Command {
	return &cobra.Command{
		Use: "why ID", Short: "Show what led to an event, call, decision, approval or delivery", Args: exactly("ID"),
		RunE: r.run(func(cmd *cobra.Command, client *api.Client, args []string) error {
			chain, err := callAPI[auditing.Chain](cmd.Context(), client, http.MethodGet, "/v1/audit/why?id="+url.QueryEscape(args[0]), nil)
			if err != nil {
				return err
			}
			rows := [][]string{{" ", "TIME", "BY", "WHAT"}}
			for _, step := range chain.Steps {
				mark, by := " ", string(step.Actor)
				if step.Asked {
					mark = ">"
				}
				if step.ActorName != "" {
					by = fmt.Sprintf("%s (%s)", step.ActorName, step.Actor)
				}
				rows = append(rows, []string{mark, localTime(step.RecordedAt), by, step.Summary})
			}
			if chain.Truncated {
				defer cmd.PrintErrln("The chain has more events than these.")
			}
			return r.table(cmd, chain, rows)
		}),
	}
}
