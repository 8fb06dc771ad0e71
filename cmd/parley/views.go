package main

import (
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/parley/parley/cmd/parley/node"
)

func viewsCommand() *cobra.Command {
	var (
		out    printer
		config = node.Config{Logger: node.Warnings()}
	)
	rebuild := &cobra.Command{
		Use: "rebuild", Short: "Build a stopped server's views again from its log", Args: exactly(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := fromEnvironment(cmd.Flags()); err != nil {
				return err
			}
			config.MasterKey = strings.TrimSpace(os.Getenv("PARLEY_KEY"))
			show, finish := shareBar("Rebuilding")
			began := time.Now()
			events, err := node.RebuildViews(cmd.Context(), config, show)
			finish()
			if err != nil {
				return err
			}
			return out.say(cmd, map[string]int64{"events": events}, "Rebuilt the views from %d events in %s.", events, time.Since(began).Round(time.Millisecond))
		},
	}
	flags := rebuild.Flags()
	flags.StringVar((*string)(&config.Data), "data", defaultData(), "the server's data `folder`")
	flags.StringVar(&config.Mesh, "mesh", defaultMesh, "as for parley serve")
	flags.StringVar(&config.EventStore, "eventstore", "", "as for parley serve")
	out.addFlag(flags)
	cmd := commandGroup("views", "Work on the views directly")
	cmd.AddCommand(rebuild)
	return cmd
}
