package main

import (
	"github.com/spf13/cobra"

	"github.com/parley/parley/cmd/parley/internal/logcopy"
	"github.com/parley/parley/cmd/parley/node"
	"github.com/parley/parley/handlers/command"
)

const keepsOldKeys = "has earlier versions of its keys, with those of any erased payloads, until you scavenge it."

func logCommand() *cobra.Command {
	var (
		out  printer
		mesh string
	)
	copyCommand := &cobra.Command{
		Use:   "copy FROM TO",
		Short: "Copy a log, with the same bytes and order",
		Long: `Copy a log, with the same bytes and order: to move it, back it up or restore it.

FROM and TO are each a data folder or an esdb:// URL. Copying again goes on from
where TO ends, and a server refuses a copy that is half written. No server may
be using TO, or a folder that is FROM. The master key is not copied.`,
		Example: "  parley log copy ~/.parley 'esdb://127.0.0.1:2113?tls=false'",
		Args:    exactly("FROM", "TO"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := fromEnvironment(cmd.Flags()); err != nil {
				return err
			}
			show, finish := shareBar("Copying")
			return node.WithLog(cmd.Context(), args[0], mesh, true, func(source command.Store) error {
				return node.WithLog(cmd.Context(), args[1], mesh, false, func(target command.Store) error {
					copied, err := logcopy.Copy(cmd.Context(), node.Catalog(), source, target, show)
					finish()
					if err != nil {
						return err
					}
					if copied.AwaitsScavenge {
						cmd.PrintErrln("The target " + keepsOldKeys)
					}
					return out.say(cmd, copied, "Copied %d events; %d were there already, and %d heartbeats, leases and pieces of output were left out.",
						copied.Written, copied.Present, copied.Skipped)
				})
			})
		},
	}
	copyCommand.Flags().StringVar(&mesh, "mesh", defaultMesh, "the mesh whose events to copy (PARLEY_MESH)")
	out.addFlag(copyCommand.Flags())
	cmd := commandGroup("log", "Work on a log directly")
	cmd.AddCommand(copyCommand, holdLogCommand())
	return cmd
}
