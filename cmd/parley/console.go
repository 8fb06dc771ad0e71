package main

import (
	"io"
	"net/http"

	"github.com/cli/browser"
	"github.com/spf13/cobra"

	"github.com/parley/parley/handlers/keys"
	api "github.com/parley/parley/sdk/go/client"
)

func consoleCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "console", Short: "Open the web console, signed in as the token's holder", Args: exactly()}
	r := newRemote(cmd)
	onlyPrint := cmd.Flags().Bool("print", false, "print the link, and open no browser")
	cmd.RunE = r.run(func(cmd *cobra.Command, client *api.Client, _ []string) error {
		link, err := callAPI[keys.Link](cmd.Context(), client, http.MethodPost, "/v1/session/links", nil)
		if err != nil {
			return err
		}
		address := client.URL + "/#code=" + link.Code
		err = r.reveal(cmd, map[string]string{"url": address}, address, "This link works once, until %s.", localTime(link.ExpiresAt))
		if err != nil || *onlyPrint {
			return err
		}
		openBrowser(cmd, address)
		return nil
	})
	return cmd
}

// openBrowser opens an address that has been printed.
func openBrowser(cmd *cobra.Command, address string) {
	browser.Stdout = io.Discard
	browser.Stderr = io.Discard
	if err := browser.OpenURL(address); err != nil {
		cmd.PrintErrln("No browser could be started, so open it yourself.")
	}
}
