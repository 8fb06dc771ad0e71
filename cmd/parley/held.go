package main

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/spf13/cobra"

	"github.com/parley/parley/handlers/backups"
	"github.com/parley/parley/handlers/paging"
	api "github.com/parley/parley/sdk/go/client"
)

func heldCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "held", Short: "List, release and cancel the work that a restore holds"}
	r := newRemote(cmd)
	withList(cmd, "List the held work, oldest first", listPage(r, "/v1/held",
		map[string]string{"status": "those that are released, cancelled or happened, in place of held", "kind": "only each call, action, delivery or message"},
		[]string{"ID", "KIND", "STATUS", "WHAT", "IN CALL", "BACKUP"}, func(work backups.HeldWork) []string {
			return []string{work.ID, string(work.Kind), string(work.Status), brief(work.Summary), work.CallID, localTime(work.BackupAt)}
		}))
	cmd.AddCommand(releaseHeldCommand(r), &cobra.Command{
		Use: "cancel ID", Short: "Keep held work from going on", Args: exactly("ID"),
		RunE: r.run(func(cmd *cobra.Command, client *api.Client, args []string) error {
			work, err := callAPI[backups.HeldWork](cmd.Context(), client, http.MethodPost, api.Path("/v1/held/%s/cancel", args[0]), nil)
			if err != nil {
				return err
			}
			return r.say(cmd, work, "The %s %s is %s.", work.Kind, work.ID, work.Status)
		}),
	})
	return cmd
}

func releaseHeldCommand(r *remote) *cobra.Command {
	var all, yes bool
	cmd := &cobra.Command{
		Use: "release ID | --all", Short: "Let held work go on, though it may have run already",
		Args: func(cmd *cobra.Command, args []string) error {
			if all {
				return exactly()(cmd, args)
			}
			return exactly("ID or --all")(cmd, args)
		},
		RunE: r.run(func(cmd *cobra.Command, client *api.Client, args []string) error {
			path := "/v1/held"
			if !all {
				path = api.Path("/v1/held/%s", args[0])
			}
			if !yes && isTerminal() {
				if err := confirmRelease(cmd, client, path, all); err != nil {
					return err
				}
			}
			released, err := callAPI[backups.ReleasedWork](cmd.Context(), client, http.MethodPost, path+"/release", nil)
			if err != nil {
				return err
			}
			summary := strings.TrimSpace(fmt.Sprintf("Released %d. %s", released.Count, released.Warning))
			if len(released.StillHeld) > 0 {
				summary += fmt.Sprintf("\nStill held: %s. Work that was erased cannot go on; cancel it.", strings.Join(released.StillHeld, ", "))
			}
			return r.text(cmd, released, summary)
		}),
	}
	cmd.Flags().BoolVar(&all, "all", false, "release all that is still held")
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask first, as is done on a terminal")
	return cmd
}

// confirmRelease gives a person the warning while it can still change their mind.
func confirmRelease(cmd *cobra.Command, client *api.Client, path string, isList bool) (err error) {
	var work backups.HeldWork
	if isList {
		page, err := callAPI[paging.Page[backups.HeldWork]](cmd.Context(), client, http.MethodGet, path+"?limit=1", nil)
		if err != nil || len(page.Items) == 0 {
			return err
		}
		work = page.Items[0]
	} else if work, err = callAPI[backups.HeldWork](cmd.Context(), client, http.MethodGet, path, nil); err != nil {
		return err
	}
	if !confirm(cmd, visible(work.Warning)+"\nRelease all the same?") {
		return errors.New("nothing was released")
	}
	return nil
}
