package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"time"

	"github.com/spf13/cobra"

	"github.com/parley/parley/adapters/claudecode"
	"github.com/parley/parley/domain/codec"
	api "github.com/parley/parley/sdk/go/client"
)

const (
	// hookWait is how long a tool waits for a person.
	hookWait = 4 * time.Minute
	// hookSlack is the time that the command has beyond that, and Claude Code beyond the command's. It lets a tool run if it has to stop a hook.
	hookSlack = 20 * time.Second
)

var plainURL = regexp.MustCompile(`^[\w:/.~\[\]-]+$`)

func hooksCommand() *cobra.Command {
	cmd := commandGroup("hooks", "Put a coding agent's own tools under policy")
	r := newRemote(cmd)
	settings := &cobra.Command{
		Use: "claude-code", Short: "Print the settings with which Claude Code asks before each tool", Args: exactly(),
		Long: "Print the settings with which Claude Code asks before each tool. Start it with an agent's token in PARLEY_TOKEN, and parley on its PATH.",
		RunE: func(cmd *cobra.Command, _ []string) error {
			r.tokenless = true
			client, err := r.client()
			if err != nil {
				return err
			}
			if !plainURL.MatchString(client.URL) {
				return fmt.Errorf("%q cannot stand in a command; give the server's URL with no login or query", client.URL)
			}
			// Claude Code lets the tool run after any failure but the exit code 2.
			hook := map[string]any{
				"type": "command", "command": "parley hooks claude-code ask --url '" + client.URL + "' || exit 2", "timeout": (hookWait + 2*hookSlack).Seconds(),
			}
			return printSettings(cmd, map[string]any{"hooks": map[string]any{claudecode.Event: []any{map[string]any{"matcher": "*", "hooks": []any{hook}}}}})
		},
	}
	settings.AddCommand(&cobra.Command{
		Use: "ask", Short: "Be the hook: read its input, and print Parley's answer", Args: exactly(),
		RunE: r.run(func(cmd *cobra.Command, client *api.Client, _ []string) error {
			ctx, cancel := context.WithTimeout(cmd.Context(), hookWait+hookSlack)
			defer cancel()
			input, err := readFile(cmd, "-")
			if err != nil {
				return err
			}
			if !codec.Raw(input).IsValid() {
				return errors.New("standard input is not the JSON that Claude Code gives a hook")
			}
			output, err := callAPI[claudecode.Output](ctx, client, http.MethodPost, claudecode.Path+"?wait="+hookWait.String(), codec.Raw(input))
			if err != nil {
				return err
			}
			if output.Verdict.Event != claudecode.Event {
				return fmt.Errorf("%s did not answer as Parley does", client.URL)
			}
			return codec.WriteLine(cmd.OutOrStdout(), output)
		}),
	})
	cmd.AddCommand(settings)
	return cmd
}
