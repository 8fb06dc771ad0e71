package main

import (
	"github.com/spf13/cobra"

	"github.com/parley/parley/examples/refund/refunds"
)

// builtIn has the commands of the catalogue's packages that are linked in, so that a new user can run one without a toolchain.
var builtIn = map[string][]string{"refunds": {"parley", "example", "refunds"}}

func exampleCommand() *cobra.Command {
	cmd := commandGroup("example", "Run an example that is built in")
	cmd.Hidden = true
	cmd.AddCommand(&cobra.Command{Use: "refunds", Args: exactly(), Run: func(*cobra.Command, []string) { refunds.Main() }})
	return cmd
}
