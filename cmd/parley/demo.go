package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/spf13/cobra"

	"github.com/parley/parley/cmd/parley/internal/demo"
	"github.com/parley/parley/cmd/parley/node"
	"github.com/parley/parley/sdk/go/client"
)

// serveDemo runs a server on throwaway data, with sample agents that stop before it does.
func serveDemo(cmd *cobra.Command, config node.Config, listening func(url string)) error {
	if config.EventStore != "" || config.TLSCert != "" {
		return errors.New("--demo does not go with --eventstore or --tls-cert")
	}
	serving, stop := context.WithCancel(context.WithoutCancel(cmd.Context()))
	defer stop()
	started := make(chan string, 1)
	var errDemo error
	var agents sync.WaitGroup
	agents.Go(func() {
		defer stop()
		select {
		case url := <-started:
			saved, _ := config.Data.AdminToken() // There is none if the environment gave one.
			errDemo = demo.Run(cmd.Context(), &client.Client{URL: url, Token: cmp.Or(config.AdminToken, saved)})
		case <-serving.Done():
		}
	})
	err := node.Run(serving, config, func(url string) {
		listening(url)
		fmt.Fprintf(cmd.OutOrStdout(), "\nThis is a demo, and its data goes when it stops. In another terminal, try:\n\n"+
			"  export PARLEY_URL=%s PARLEY_DATA=%s\n  parley console\n  parley approvals\n  parley actions --status in_doubt\n  parley servers show courier\n", url, config.Data)
		started <- url
	})
	stop()
	agents.Wait()
	// An interrupt makes the sample agents fail, which is not worth reporting.
	if err != nil || cmd.Context().Err() != nil {
		return err
	}
	return errDemo
}
