package main

import (
	"testing"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/assert"
)

func TestEveryGroupOfCommandsRefusesAMistypedOne(t *testing.T) {
	var check func(*cobra.Command)
	check = func(group *cobra.Command) {
		for _, cmd := range group.Commands() {
			// Cobra checks the arguments only of a command that can run.
			assert.True(t, cmd.Runnable() && cmd.Args != nil, cmd.CommandPath())
			check(cmd)
		}
	}
	check(rootCommand())
}
