// Parley is an event-sourced message bus and control plane for AI agents.
// This command is both the server and its client.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// A second signal ends the process at once.
	context.AfterFunc(ctx, stop)
	if err := rootCommand().ExecuteContext(ctx); err != nil {
		fmt.Fprintln(os.Stderr, "parley:", describeError(err))
		os.Exit(1)
	}
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "parley",
		Short:         "An event-sourced message bus and control plane for AI agents",
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see '%s --help'", err, cmd.CommandPath())
	})
	root.AddCommand(serveCommand(), agentsCommand(), sendCommand(), delayedCommand(), listenCommand(),
		callCommand(), callsCommand(), approvalsCommand(), actionsCommand(), triggersCommand(), memoryCommand(),
		guardCommand(), policyCommand(), toolsCommand(), channelsCommand(), decisionsCommand(), receiptsCommand(), alertsCommand(), incidentsCommand(),
		budgetsCommand(), usageCommand(), serversCommand(), secretsCommand(), hooksCommand(), harnessCommand(),
		eraseCommand(), erasuresCommand(), legalHoldsCommand(), retentionCommand(),
		auditCommand(), queryCommand(), viewsCommand(), initCommand(), consoleCommand(), signInCommand(), signOutCommand(),
		tailCommand(), statusCommand(), keysCommand(), deadLettersCommand(), redeliverCommand(), logCommand(), versionCommand())
	root.AddCommand(configCommand(), backupCommand(), restoreCommand(), heldCommand())
	root.AddCommand(catalogueCommand(), installCommand(), upgradeCommand(), uninstallCommand(), startCommand(), stopCommand(), psCommand(), logsCommand(), exampleCommand())
	return root
}

// fromEnvironment gives each flag that was not set the value of PARLEY_<FLAG>.
func fromEnvironment(flags *pflag.FlagSet) (err error) {
	flags.VisitAll(func(flag *pflag.Flag) {
		variable := "PARLEY_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
		if value := os.Getenv(variable); value != "" && !flag.Changed && err == nil {
			if errSet := flag.Value.Set(value); errSet != nil {
				err = fmt.Errorf("%s: %w", variable, errSet)
			}
			flag.Changed = true
		}
	})
	return err
}

// stamped is the version that make dist gives to the linker.
var stamped string

func version() string {
	if stamped != "" {
		return stamped
	}
	if build, ok := debug.ReadBuildInfo(); ok {
		return build.Main.Version
	}
	return "unknown"
}

func versionCommand() *cobra.Command {
	var out printer
	cmd := &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  exactly(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			return out.say(cmd, map[string]string{"version": version(), "go": runtime.Version()},
				"parley %s (%s, %s/%s)", version(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
		},
	}
	out.addFlag(cmd.Flags())
	return cmd
}

// exactly wants these arguments, and names the first that is missing or extra.
func exactly(names ...string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) < len(names):
			return fmt.Errorf("%s is missing; see '%s --help'", names[len(args)], cmd.CommandPath())
		case len(args) > len(names):
			return fmt.Errorf("unexpected argument %q; see '%s --help'", args[len(names)], cmd.CommandPath())
		default:
			return nil
		}
	}
}

func completeFlag[T ~string](cmd *cobra.Command, flag string, values ...T) {
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(texts(values), cobra.ShellCompDirectiveNoFileComp)))
}

// texts returns the values of a closed set as plain strings.
func texts[T ~string](values []T) []string {
	plain := make([]string, len(values))
	for i, value := range values {
		plain[i] = string(value)
	}
	return plain
}

// commandGroup has only subcommands. Without a RunE, cobra would answer a mistyped one with help and exit 0.
func commandGroup(use, short string) *cobra.Command {
	return &cobra.Command{Use: use, Short: short, Args: exactly(), RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() }}
}
