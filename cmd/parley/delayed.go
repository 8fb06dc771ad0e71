package main

import (
	"errors"
	"net/http"
	"time"

	"github.com/spf13/cobra"

	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/mesh"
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
	filters := map[string]string{"status": "only messages with this status"}
	listPage(r, "/v1/delayed-messages", filters, []string{"ID", "SENDER", "ADDRESS", "AT", "STATUS", "REFUSAL"}, func(m mesh.DelayedMessage) []string {
		return []string{m.ID, string(m.Sender), string(m.Address), localTime(m.At), string(m.Status), brief(m.Refusal)}
	})(cmd)
	completeFlag(cmd, "status", "scheduled", "due", "sent", "failed", "cancelled")
}
