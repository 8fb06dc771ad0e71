package main

import (
	"net/http"
	"net/url"
	"slices"

	"github.com/spf13/cobra"

	"github.com/parley/parley/domain/mesh"
	"github.com/parley/parley/handlers/agents"
	"github.com/parley/parley/handlers/paging"
	api "github.com/parley/parley/sdk/go/client"
)

func tokenCommand(r *remote) *cobra.Command {
	cmd := commandGroup("token", "Issue, list and revoke an agent's tokens, and leave its registration as it is")
	cmd.AddCommand(issueTokenCommand(r), listTokensCommand(r), revokeTokenCommand(r))
	return cmd
}

func issueTokenCommand(r *remote) *cobra.Command {
	return &cobra.Command{
		Use: "issue ID", Short: "Print a new token for an agent, or for an AMQP agent a new broker URL", Args: exactly("ID"),
		ValidArgsFunction: r.completeAgent,
		RunE: r.run(func(cmd *cobra.Command, client *api.Client, args []string) error {
			issued, err := callAPI[agents.NewToken](cmd.Context(), client, http.MethodPost, api.Path("/v1/agents/%s/tokens", args[0]), nil)
			if err != nil {
				return err
			}
			secret := issued.Secret
			if issued.AMQP != nil {
				secret = issued.AMQP.URL
			}
			return r.reveal(cmd, issued, secret, "Issued the token %s for %s. It is not shown again.", issued.ID, issued.AgentID)
		}),
	}
}

func listTokensCommand(r *remote) *cobra.Command {
	return &cobra.Command{
		Use: "list ID", Short: "List an agent's tokens", Args: exactly("ID"),
		ValidArgsFunction: r.completeAgent,
		RunE: r.run(func(cmd *cobra.Command, client *api.Client, args []string) error {
			listed, err := listAPI[mesh.Token](cmd.Context(), client, api.Path("/v1/agents/%s/tokens", args[0]), url.Values{})
			if err != nil {
				return err
			}
			slices.SortFunc(listed, func(a, b mesh.Token) int { return a.IssuedAt.Compare(b.IssuedAt) })
			header := []string{"ID", "ISSUED BY", "ISSUED", "REVOKED"}
			return showPage(r, cmd, paging.Page[mesh.Token]{Items: listed}, header, func(token mesh.Token) []string {
				return []string{token.ID, string(token.IssuedBy), localTime(token.IssuedAt), localTime(token.RevokedAt)}
			})
		}),
	}
}

func revokeTokenCommand(r *remote) *cobra.Command {
	return &cobra.Command{
		Use: "revoke ID TOKEN_ID", Short: "Revoke one of an agent's tokens", Args: exactly("ID", "TOKEN_ID"),
		ValidArgsFunction: r.completeAgent,
		RunE: r.run(func(cmd *cobra.Command, client *api.Client, args []string) error {
			path := api.Path("/v1/agents/%s/tokens/%s/revoke", args[0], args[1])
			token, err := callAPI[mesh.Token](cmd.Context(), client, http.MethodPost, path, nil)
			if err != nil {
				return err
			}
			return r.say(cmd, token, "Revoked the token %s of %s.", token.ID, token.AgentID)
		}),
	}
}
