package main

import (
	"errors"
	"fmt"
	"net/http"
	"os"

	"github.com/spf13/cobra"

	"github.com/parley/parley/cmd/parley/internal/mcpconfig"
	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/gateway"
	"github.com/parley/parley/domain/secret"
	gateways "github.com/parley/parley/handlers/gateway"
	api "github.com/parley/parley/sdk/go/client"
)

func importCommand(r *remote) *cobra.Command {
	cmd := &cobra.Command{
		Use: "import FILE", Short: "Put the servers of an mcpServers file behind the gateway, and store their secrets", Args: exactly("FILE"),
		Long: "Put the servers of an mcpServers file behind the gateway, and store their secrets. " +
			"It prints what to put in the file in their place, and leaves the file as it is.",
	}
	termsOf := termsFlags(cmd)
	cmd.RunE = r.run(func(cmd *cobra.Command, client *api.Client, args []string) error {
		content, err := readFile(cmd, args[0])
		if err != nil {
			return err
		}
		entries, err := mcpconfig.Read(content, os.LookupEnv)
		if err != nil {
			return fmt.Errorf("%s: %w", args[0], err)
		}
		var failures []error
		replacements := map[string]any{}
		for _, entry := range entries {
			if entry.Disabled {
				cmd.PrintErrf("%s is disabled, and was left out.\n", visible(entry.Key))
				continue
			}
			server, err := importServer(cmd, client, entry, termsOf)
			if err != nil {
				failures = append(failures, fmt.Errorf("%s: %w", visible(entry.Key), err))
				continue
			}
			cmd.PrintErrf("%s: %d secrets stored, %d tools to pin. %s\n", server.Name, len(entry.Secrets), server.New+server.Changed, visible(server.Problem))
			replacements[entry.Key] = map[string]any{
				"type": "http", "url": client.URL + "/mcp/" + server.Name, "headers": map[string]string{"Authorization": "Bearer ${PARLEY_TOKEN}"},
			}
		}
		if len(replacements) > 0 {
			cmd.PrintErrln("Read each server's tools with 'parley servers diff', and accept them with 'parley servers pin'.")
			cmd.PrintErrf("Put this in place of those servers in %s, which still holds their secrets:\n", args[0])
			failures = append(failures, printSettings(cmd, map[string]any{"mcpServers": replacements}))
		}
		return errors.Join(failures...)
	})
	return cmd
}

func importServer(
	cmd *cobra.Command, client *api.Client, entry mcpconfig.Entry, termsOf func(*api.Client, string) (gateway.Terms, error),
) (server gateways.Server, err error) {
	if entry.Err != nil {
		return server, entry.Err
	}
	terms, err := termsOf(client, entry.Name)
	if err != nil {
		return server, err
	}
	for name, value := range entry.Secrets {
		if _, err := callAPI[gateways.StoredSecret](cmd.Context(), client, http.MethodPut, api.Path("/v1/secrets/%s", name), secret.Value{Value: value}); err != nil {
			return server, fmt.Errorf("the secret %s: %w", name, err)
		}
	}
	// An import prints no definitions, so it must not count as having shown them.
	setup := gateway.ServerSetup{Connection: entry.Connection, Terms: terms, Summary: true}
	return callAPI[gateways.Server](cmd.Context(), client, http.MethodPut, serverPath(entry.Name), setup)
}

// printSettings writes JSON for a person to paste into a file.
func printSettings(cmd *cobra.Command, settings any) error {
	encoded, err := codec.Encode(settings)
	if err == nil {
		_, err = cmd.OutOrStdout().Write(gateways.Lines(encoded))
	}
	return err
}
