package main

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/parley/parley/domain/gateway"
	"github.com/parley/parley/domain/guard"
	gateways "github.com/parley/parley/handlers/gateway"
	api "github.com/parley/parley/sdk/go/client"
)

func diffCommand(r *remote) *cobra.Command {
	return &cobra.Command{
		Use: "diff NAME", Short: "Show the tools that are new, and how the changed ones differ from their pins", Args: exactly("NAME"),
		RunE: r.run(func(cmd *cobra.Command, client *api.Client, args []string) error {
			server, err := callAPI[gateways.Server](cmd.Context(), client, http.MethodGet, serverPath(args[0]), nil)
			if err != nil {
				return err
			}
			server.Tools = slices.DeleteFunc(server.Tools, func(t gateways.ServerTool) bool { return t.Status == gateway.StatusPinned })
			var text strings.Builder
			for _, tool := range server.Tools {
				shown := cmp.Or(tool.Diff, "It has changed back to what was pinned.\n")
				if tool.Status == gateway.StatusNew {
					shown = string(gateways.Lines(tool.Definition))
				}
				fmt.Fprintf(&text, "%s@%s is %s:\n%s\n", tool.Name, tool.Digest[:gateway.ShortDigest], tool.Status, shown)
			}
			if server.Problem != "" {
				cmd.PrintErrln("The server could not be asked, so this is what it had before:", visible(server.Problem))
			}
			return r.text(cmd, server, cmp.Or(text.String(), "No tool is new or changed.\n"))
		}),
	}
}

func pinCommand(r *remote) *cobra.Command {
	var terms gateway.Pin
	cmd := &cobra.Command{
		Use: "pin NAME [TOOL[@DIGEST]...]", Short: "Accept tools as they were last shown, and offer them to agents",
		Long: "Accept tools as they were last shown, and offer them to agents. A new tool counts as mutating, whatever its own hint says. " +
			"A tool is refused unless you have been shown it as it is now, or give the digest that diff prints.",
		Example: `  parley servers pin files read_text_file list_directory --read-only
  parley servers pin files write_file --approval`,
		Args: func(cmd *cobra.Command, args []string) error { return exactly("NAME")(cmd, args[:min(len(args), 1)]) },
	}
	flags := cmd.Flags()
	all := flags.Bool("all", false, "all the new tools that you were last shown")
	readOnly := flags.Bool("read-only", false, "they change nothing, so they run on one decision; --read-only=false takes that back")
	needsApproval := flags.Bool("approval", false, "a person approves each call, whatever policy says; --approval=false takes that back")
	flags.StringVar((*string)(&terms.Risk), "risk", "", "low, medium, high or critical (default as before, or medium)")
	flags.BoolVar(&terms.Idempotent, "idempotent", false, "running one twice is as good as once, so a call that is in doubt can be made again")
	completeFlag(cmd, "risk", guard.RiskLow, guard.RiskMedium, guard.RiskHigh, guard.RiskCritical)
	cmd.RunE = r.run(func(cmd *cobra.Command, client *api.Client, args []string) error {
		if *all == (len(args) > 1) {
			return errors.New("name the tools, or give --all")
		}
		if flags.Changed("read-only") {
			terms.MutatesState = new(!*readOnly)
		}
		if *needsApproval {
			terms.AtLeast = guard.RequireApproval
		} else if flags.Changed("approval") {
			terms.AtLeast = guard.Allow
		}
		wanted, err := args[1:], error(nil)
		if *all {
			if wanted, err = newTools(cmd, client, args[0]); err != nil {
				return err
			}
		}
		var pins gateway.Pins
		for _, named := range wanted {
			terms.Name, terms.Digest, _ = strings.Cut(named, "@")
			pins.Tools = append(pins.Tools, terms)
		}
		server, err := callAPI[gateways.Server](cmd.Context(), client, http.MethodPost, serverPath(args[0])+"/pin", pins)
		if err != nil {
			return err
		}
		return r.say(cmd, server, "%s has %s, %d new and %d changed.", server.Name, counted(server.Pinned, "pinned tool"), server.New, server.Changed)
	})
	return cmd
}

// newTools gives no digests, so that Parley refuses any tool that only somebody else has been shown.
func newTools(cmd *cobra.Command, client *api.Client, name string) (named []string, err error) {
	server, err := callAPI[gateways.Server](cmd.Context(), client, http.MethodGet, serverPath(name)+"?recorded=true", nil)
	for _, tool := range server.Tools {
		if tool.Status == gateway.StatusNew {
			named = append(named, tool.Name)
		}
	}
	if err == nil && len(named) == 0 {
		err = fmt.Errorf("%s has no new tools; one that has changed must be named", name)
	}
	return named, err
}

func unpinCommand(r *remote) *cobra.Command {
	return &cobra.Command{
		Use: "unpin NAME TOOL", Short: "Withhold a tool", Args: exactly("NAME", "TOOL"),
		RunE: r.run(func(cmd *cobra.Command, client *api.Client, args []string) error {
			server, err := callAPI[gateways.Server](cmd.Context(), client, http.MethodDelete, api.Path("/v1/servers/%s/pin/%s", args[0], args[1]), nil)
			if err != nil {
				return err
			}
			return r.say(cmd, server, "%s of %s is withheld.", args[1], server.Name)
		}),
	}
}
