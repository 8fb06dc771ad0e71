package main

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/control"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/mesh"
	"github.com/parley/parley/handlers/keys"
	"github.com/parley/parley/handlers/paging"
	api "github.com/parley/parley/sdk/go/client"
)

func keysCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "keys", Short: "List and manage keys", Args: exactly()}
	r := newRemote(cmd)
	cmd.RunE = r.run(func(cmd *cobra.Command, client *api.Client, _ []string) error {
		listed, err := listAPI[keys.KeyStatus](cmd.Context(), client, "/v1/keys", url.Values{})
		if err != nil {
			return err
		}
		slices.SortFunc(listed, func(a, b keys.KeyStatus) int { return a.IssuedAt.Compare(b.IssuedAt) })
		rows := [][]string{{"ID", "NAME", "ROLE", "STATUS", "EXPIRES", "CAPABILITIES", "GROUPS"}}
		for _, key := range listed {
			rows = append(rows, []string{key.ID, key.Name, string(key.Role), string(key.Status), localTime(key.ExpiresAt),
				strings.Join(key.Capabilities, ","), strings.Join(key.Groups, ",")})
		}
		return r.table(cmd, paging.Page[keys.KeyStatus]{Items: listed}, rows)
	})
	list := &cobra.Command{Use: "list", Short: "List the keys", Args: cmd.Args, RunE: cmd.RunE}
	cmd.AddCommand(list, createKeyCommand(r), expireKeyCommand(r), revokeKeyCommand(r), handOverCommand(r))
	cmd.AddCommand(masterKeysCommand(r), rotateMasterCommand(r), retireMasterCommand(r), renewKeyCommand(r))
	return cmd
}

func createKeyCommand(r *remote) *cobra.Command {
	var request access.KeyRequest
	cmd := &cobra.Command{
		Use:   "create NAME --role ROLE",
		Short: "Create a key and print its token",
		Args:  exactly("NAME"),
		RunE: r.run(func(cmd *cobra.Command, client *api.Client, args []string) error {
			request.Name = args[0]
			key, err := callAPI[keys.NewKey](cmd.Context(), client, http.MethodPost, "/v1/keys", request)
			if err != nil {
				return err
			}
			return r.reveal(cmd, key, key.Token, "Created the %s key %s. Its token is not shown again.", key.Role, key.ID)
		}),
	}
	roles := texts(access.Roles())
	cmd.Flags().StringVar((*string)(&request.Role), "role", "", "one of "+strings.Join(roles, ", "))
	cmd.Flags().StringVar(&request.TTL, "ttl", "", "how long the key works, such as 720h (default for ever)")
	cmd.Flags().StringSliceVarP(&request.Capabilities, "capability", "c", nil, "for an enroller: a capability that its agents may hold (default any)")
	cmd.Flags().StringSliceVarP(&request.Groups, "group", "g", nil, "for an approver or an admin: a group that policies can ask for")
	cobra.CheckErr(cmd.MarkFlagRequired("role"))
	completeFlag(cmd, "role", roles...)
	return cmd
}

func expireKeyCommand(r *remote) *cobra.Command {
	var lifetime event.Lifetime
	cmd := &cobra.Command{
		Use:   "expire ID",
		Short: "End a key now, or after --ttl",
		Args:  exactly("ID"),
		RunE: r.run(func(cmd *cobra.Command, client *api.Client, args []string) error {
			key, err := callAPI[keys.KeyStatus](cmd.Context(), client, http.MethodPost, api.Path("/v1/keys/%s/expire", args[0]), lifetime)
			if err != nil {
				return err
			}
			if key.Status != access.Active {
				return r.say(cmd, key, "The key %s (%s) is %s.", key.ID, key.Name, key.Status)
			}
			return r.say(cmd, key, "The key %s (%s) expires at %s.", key.ID, key.Name, localTime(key.ExpiresAt))
		}),
	}
	cmd.Flags().StringVar(&lifetime.TTL, "ttl", "", "how much longer the key works, such as 24h")
	return cmd
}

func revokeKeyCommand(r *remote) *cobra.Command {
	var with control.Revocation
	cmd := &cobra.Command{
		Use:   "revoke ID",
		Short: "Revoke a key, and list the keys that it made",
		Args:  exactly("ID"),
		RunE: r.run(func(cmd *cobra.Command, client *api.Client, args []string) error {
			key, err := callAPI[keys.RevokedKey](cmd.Context(), client, http.MethodPost, api.Path("/v1/keys/%s/revoke", args[0]), with)
			if err != nil {
				return err
			}
			if err := r.say(cmd, key, "The key %s (%s) is %s.", key.ID, key.Name, key.Status); err != nil || r.json {
				return err
			}
			return showRemains(r, cmd, key)
		}),
	}
	cmd.Flags().BoolVar(&with.Keys, "keys", false, "also revoke the keys that it made, and those that they made")
	cmd.Flags().BoolVar(&with.Tokens, "tokens", false, "also revoke the agents' tokens that it got, and with --keys those that they got, and unregister its push agents")
	return cmd
}

// showRemains lists what a revoked key made, and says how to end what still works.
func showRemains(r *remote, cmd *cobra.Command, key keys.RevokedKey) error {
	if len(key.Made) > 0 {
		rows := [][]string{{"MADE", "NAME", "ROLE", "STATUS", "ISSUED BY"}}
		for _, made := range key.Made {
			rows = append(rows, []string{made.ID, made.Name, string(made.Role), string(made.Status), string(made.IssuedBy)})
		}
		if err := r.table(cmd, key, rows); err != nil {
			return err
		}
	}
	if key.ActiveKeys > 0 {
		cmd.PrintErrf("Keys that came from it and still work: %d. To revoke them, repeat this with --keys.\n", key.ActiveKeys)
	}
	if key.ActiveTokens > 0 {
		cmd.PrintErrf("Agents' tokens that came from it and still work: %d. To revoke them, repeat this with --keys --tokens.\n", key.ActiveTokens)
	}
	return nil
}

func handOverCommand(r *remote) *cobra.Command {
	return &cobra.Command{
		Use:   "hand-over FROM TO",
		Short: "Give all the agents of one key to another",
		Args:  exactly("FROM", "TO"),
		RunE: r.run(func(cmd *cobra.Command, client *api.Client, args []string) error {
			path := api.Path("/v1/keys/%s/hand-over", args[0])
			handed, err := callAPI[mesh.HandedOver](cmd.Context(), client, http.MethodPost, path, mesh.Handover{To: args[1]})
			if err != nil {
				return err
			}
			return r.say(cmd, handed, "Agents handed from %s to %s: %d.", handed.From, handed.To, handed.Agents)
		}),
	}
}
