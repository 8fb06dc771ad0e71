package main

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/parley/parley/adapters/harness"
)

func harnessCommand() *cobra.Command {
	cmd := commandGroup("harness", "Work with the coding agents that functions hand tasks to")
	cmd.AddCommand(harnessDoctorCommand(), &cobra.Command{
		Use: "run", Short: "Run a coding agent for an SDK, which starts this command itself", Args: exactly(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			// A terminal's signal comes here too, but the worker lets its functions finish, so only the end
			// of the input stops the work. If the signals were ignored, the coding agent would inherit that.
			signal.Notify(make(chan os.Signal, 1), os.Interrupt, syscall.SIGTERM, syscall.SIGPIPE)
			return harness.Serve(context.WithoutCancel(cmd.Context()), cmd.InOrStdin(), cmd.OutOrStdout())
		},
	})
	return cmd
}

func harnessDoctorCommand() *cobra.Command {
	var out printer
	cmd := &cobra.Command{
		Use: "doctor [AGENT]", Short: "Check that coding agents are installed, have a key, and ask before they act",
		Long: "Check that coding agents are installed, have a key, and ask before they act. It needs no server and asks no model.\n" +
			"It fails if the agent that you name is not ready, or without a name if none is.",
		Args: cobra.MaximumNArgs(1), ValidArgs: harness.Agents(),
		RunE: func(cmd *cobra.Command, names []string) error {
			if len(names) == 0 {
				names = harness.Agents()
			}
			var found []harness.Diagnosis
			rows := [][]string{{"AGENT", "VERSION", "MODE", "STATUS"}}
			errNotReady := errors.New("no coding agent that was checked is ready")
			for _, name := range names {
				d, err := harness.Diagnose(cmd.Context(), name)
				if err != nil {
					return err
				}
				if len(d.Problems) == 0 {
					errNotReady = nil
				}
				found = append(found, d)
				rows = append(rows, []string{d.Agent, d.Version, d.Mode, cmp.Or(strings.Join(d.Problems, "; "), "ready")})
			}
			if err := out.table(cmd, found, rows); err != nil {
				return err
			}
			return errNotReady
		},
	}
	out.addFlag(cmd.Flags())
	return cmd
}
