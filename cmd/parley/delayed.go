package main

import (
	"errors"
	"net/http"
	"time"

	"github.com/spf13/cobra"

	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/mesh"
	"github.com/parley/parley/handlers/paging"
	api "github.com/parley/parley/sdk/go/client"
)

func addScheduleFlags(cmd *cobra.Command, schedule *event.Schedule) {
	cmd.Flags().StringVar(&schedule.Delay, "delay", "", "wait this long first, such as 90s or 72h")
	cmd.Flags().Func("at", "wait until this time first, such as 2027-03-01T09:00:00+01:00", func(text string) error {
		at, err := time.Parse(time.RFC3339, text)
		if err != nil {
			return errors.New("it is not a time with a zone, such as 2027-03-01T09:00:00+01:00")
		}
		schedule.At = &at
		return nil
	})
	cmd.MarkFlagsMutuallyExclusive("delay", "at")
}

func delayedCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "delayed", Short: "List and cancel delayed messages"}
	r := newRemote(cmd)
	withList(cmd, "List the latest delayed messages", func(cmd *cobra.Command) { listDelayed(cmd, r) })
	cmd.AddCommand(&cobra.Command{
		Use: "cancel ID", Short: "Keep a delayed message from being sent", Args: exactly("ID"),
		RunE: r.run(func(cmd *cobra.Command, client *api.Client, args []string) error {
			m, err := callAPI[mesh.DelayedMessage](cmd.Context(), client, http.MethodPost, api.Path("/v1/delayed-messages/%s/cancel", args[0]), nil)
			if err != nil {
				return err
			}
			return r.say(cmd, m, "The message %s will not be sent.", m.ID)
		}),
	})
	return cmd
}

func listDelayed(cmd *cobra.Command, r *remote) {
	query := queryFlags(cmd, map[string]string{"status": "only messages with this status"})
	completeFlag(cmd, "status", "scheduled", "due", "sent", "failed", "cancelled")
	cmd.RunE = r.run(func(cmd *cobra.Command, client *api.Client, _ []string) error {
		page, err := callAPI[paging.Page[mesh.DelayedMessage]](cmd.Context(), client, http.MethodGet, "/v1/delayed-messages?"+query(), nil)
		if err != nil {
			return err
		}
		rows := [][]string{{"ID", "SENDER", "ADDRESS", "AT", "STATUS", "REFUSAL"}}
		for _, m := range page.Items {
			rows = append(rows, []string{m.ID, string(m.Sender), string(m.Address), localTime(m.At), string(m.Status), brief(m.Refusal)})
		}
		return r.table(cmd, page, rows)
	})
}
