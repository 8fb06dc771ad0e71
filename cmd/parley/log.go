package main

import (
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/parley/parley/cmd/parley/internal/logcopy"
	"github.com/parley/parley/cmd/parley/node"
	"github.com/parley/parley/handlers/backups"
	"github.com/parley/parley/handlers/command"
)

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
						cmd.PrintErrln("The target has the keys of erased payloads until you scavenge it.")
					}
					return out.say(cmd, copied, "Copied %d events; %d were there already, and %d heartbeats and leases were left out.",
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

func holdLogCommand() *cobra.Command {
	var (
		out      printer
		hold     node.Hold
		backupAt moment
	)
	cmd := &cobra.Command{
		Use:   "hold PLACE --backup-at TIME",
		Short: "Hold the open work in a log that was put back by other means than parley restore",
		Long: `Hold the open work in a log that was put back by other means than parley restore.

PLACE is a data folder or an esdb:// URL. No server may be using it. If the
command is interrupted, a server refuses the log until you have run it again.`,
		Example: "  parley log hold 'esdb://127.0.0.1:2113?tls=false' --backup-at 2027-03-01T02:00:00Z",
		Args:    exactly("PLACE"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := fromEnvironment(cmd.Flags()); err != nil {
				return err
			}
			if backupAt.After(time.Now()) {
				return errors.New("--backup-at must be a time in the past")
			}
			show, finish := shareBar("Holding open work")
			hold.BackupAt, hold.Progress = backupAt.UTC(), show
			return node.WithLog(cmd.Context(), args[0], hold.Mesh, true, func(log command.Store) error {
				held, err := hold.Run(cmd.Context(), log)
				finish()
				if err != nil {
					return err
				}
				return out.text(cmd, map[string]backups.Tally{"held": held}, describeHeld(held))
			})
		},
	}
	cmd.Flags().StringVar(&hold.Mesh, "mesh", defaultMesh, "the mesh whose work to hold (PARLEY_MESH)")
	cmd.Flags().BoolVar(&hold.Partial, "partial", false, "accept a copy that did not finish, and whose source is lost, as far as it has got")
	cmd.Flags().Var(&backupAt, "backup-at", "when the backup was taken: a date, a time, or how long ago, such as 24h")
	out.addFlag(cmd.Flags())
	cobra.CheckErr(cmd.MarkFlagRequired("backup-at"))
	return cmd
}
