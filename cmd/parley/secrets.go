package main

import (
	"net/http"
	"strings"

	"github.com/spf13/cobra"

	"github.com/parley/parley/domain/secret"
	gateways "github.com/parley/parley/handlers/gateway"
	api "github.com/parley/parley/sdk/go/client"
)

func secretsCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "secrets", Short: "Manage the credentials that Parley gives to servers and packages"}
	r := newRemote(cmd)
	withList(cmd, "List their names", func(cmd *cobra.Command) {
		cmd.RunE = listAll(r, "/v1/secrets", []string{"NAME", "SET", "BY"}, func(s gateways.StoredSecret) []string {
			return []string{s.Name, localTime(s.SetAt), string(s.SetBy)}
		})
	})
	set := &cobra.Command{
		Use: "set NAME", Short: "Store a secret from standard input, in place of any of that name", Args: exactly("NAME"),
		Example: `  printenv GITHUB_TOKEN | parley secrets set github`,
		RunE: r.run(func(cmd *cobra.Command, client *api.Client, args []string) error {
			value, err := askSecret(cmd)
			if err != nil {
				return err
			}
			stored, err := callAPI[gateways.StoredSecret](cmd.Context(), client, http.MethodPut, api.Path("/v1/secrets/%s", args[0]), secret.Value{Value: value})
			if err != nil {
				return err
			}
			if users := usersOfSecret(cmd.Context(), client, stored.Name); users != "" {
				return r.say(cmd, stored, "Stored it. %s", users)
			}
			if strings.Contains(stored.Name, ":") {
				return r.say(cmd, stored, "Stored it.")
			}
			return r.say(cmd, stored, "Stored it. Write %s where a server needs it.", secret.Reference(stored.Name))
		}),
	}
	cmd.AddCommand(set, removeCommand(r, "secret", "/v1/secrets/%s"))
	return cmd
}

// askSecret keeps what is typed off the screen.
func askSecret(cmd *cobra.Command) (string, error) {
	if !isTerminal() {
		return readSecret(cmd, "-")
	}
	return askHidden(cmd, "Secret")
}
