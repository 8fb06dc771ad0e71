package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/parley/parley/domain/trigger"
	"github.com/parley/parley/handlers/paging"
	"github.com/parley/parley/handlers/triggers"
	api "github.com/parley/parley/sdk/go/client"
)

func testTriggerCommand(r *remote) *cobra.Command {
	var (
		sample  trigger.Sample
		payload string
	)
	cmd := &cobra.Command{
		Use: "test ID", Short: "Deliver a correctly signed sample", Args: exactly("ID"),
		Long: "Deliver a sample, signed as the provider would sign it. The target really gets it, with \"test\": true in _meta.",
		RunE: r.run(func(cmd *cobra.Command, client *api.Client, args []string) (err error) {
			if sample.Payload, err = jsonFlag(cmd, "payload", payload); err != nil {
				return err
			}
			answer, err := callAPI[triggers.HookAnswer](cmd.Context(), client, http.MethodPost, api.Path("/v1/triggers/%s/test", args[0]), sample)
			if err != nil {
				return err
			}
			if answer.Ignored {
				return r.say(cmd, answer, "Stored the delivery %s, which the trigger's filter does not take.", answer.ID)
			}
			if reason := awaitDispatch(cmd.Context(), client, args[0], answer.ID); reason != "" {
				return fmt.Errorf("the delivery %s was stored, but not dispatched: %s", answer.ID, reason)
			}
			return r.say(cmd, answer, "Stored the delivery %s. See 'parley triggers deliveries %s'.", answer.ID, args[0])
		}),
	}
	cmd.Flags().StringVar(&sample.EventType, "event-type", "", "its event type (default one that the trigger takes)")
	cmd.Flags().StringVar(&payload, "payload", "", "a `JSON` object, or - for standard input")
	return cmd
}

func hookDeliveriesCommand(r *remote) *cobra.Command {
	cmd := &cobra.Command{Use: "deliveries ID", Short: "List a trigger's latest deliveries", Args: exactly("ID")}
	query := queryFlags(cmd, map[string]string{"status": "only those that are pending, ignored, dispatched or failed"})
	cmd.RunE = r.run(func(cmd *cobra.Command, client *api.Client, args []string) error {
		path := api.Path("/v1/triggers/%s/deliveries?", args[0]) + query()
		page, err := callAPI[paging.Page[triggers.TriggerDelivery]](cmd.Context(), client, http.MethodGet, path, nil)
		if err != nil {
			return err
		}
		return showPage(r, cmd, page, []string{"ID", "RECEIVED", "EVENT TYPE", "STATUS", "OUTCOME"}, func(d triggers.TriggerDelivery) []string {
			outcome := d.Reason
			if d.CallID != "" {
				outcome = fmt.Sprintf("call %s %s", d.CallID, d.CallStatus)
			} else if d.MessageID != "" {
				outcome = "message " + d.MessageID
			}
			return []string{d.ID, localTime(d.ReceivedAt), d.EventType, string(d.Status), outcome}
		})
	})
	return cmd
}

func signedCommand(r *remote) *cobra.Command {
	return &cobra.Command{
		Use: "signed ID DELIVERY", Short: "Print the very bytes that a provider signed", Args: exactly("ID", "DELIVERY"),
		RunE: r.run(func(cmd *cobra.Command, client *api.Client, args []string) error {
			d, err := callAPI[triggers.HookDelivery](cmd.Context(), client, http.MethodGet, api.Path("/v1/triggers/%s/deliveries/%s", args...), nil)
			if err != nil {
				return err
			}
			if d.Signed == nil {
				return errors.New("no signed bytes were kept: the delivery was not signed, was too large, or came to a release that kept none")
			}
			if r.json {
				return r.text(cmd, d.Signed, "")
			}
			if term.IsTerminal(int(os.Stdout.Fd())) {
				return errors.New("these are a stranger's raw bytes, so send them to a file or a pipe")
			}
			_, err = cmd.OutOrStdout().Write(append([]byte(d.Signed.Preamble), d.Signed.Body...))
			return err
		}),
	}
}

func refusalsCommand(r *remote) *cobra.Command {
	return &cobra.Command{
		Use: "refusals ID", Short: "List the latest requests that a trigger turned away", Args: exactly("ID"),
		RunE: r.run(func(cmd *cobra.Command, client *api.Client, args []string) error {
			page, err := callAPI[paging.Page[triggers.HookRefusal]](cmd.Context(), client, http.MethodGet, api.Path("/v1/triggers/%s/refusals", args[0]), nil)
			if err != nil {
				return err
			}
			rows := [][]string{{"AT", "REASON", "DETAIL"}}
			for _, refusal := range page.Items {
				rows = append(rows, []string{localTime(refusal.At), string(refusal.Reason), refusal.Detail})
			}
			return r.table(cmd, page, rows)
		}),
	}
}

func replayCommand(r *remote) *cobra.Command {
	var failed bool
	cmd := &cobra.Command{
		Use: "replay ID {DELIVERY | --failed}", Short: "Dispatch a delivery again, or all that failed",
		Args: func(cmd *cobra.Command, args []string) error {
			if failed {
				return exactly("ID")(cmd, args)
			}
			return exactly("ID", "DELIVERY")(cmd, args)
		},
		RunE: r.run(func(cmd *cobra.Command, client *api.Client, args []string) error {
			route := "/v1/triggers/%s/deliveries/%s/replay"
			if failed {
				route = "/v1/triggers/%s/replay"
			}
			replays, err := callAPI[triggers.Replays](cmd.Context(), client, http.MethodPost, api.Path(route, args...), nil)
			if err != nil {
				return err
			}
			return r.say(cmd, replays, "Deliveries to be dispatched again: %d.", replays.Count)
		}),
	}
	cmd.Flags().BoolVar(&failed, "failed", false, "replay every failed delivery")
	return cmd
}

// awaitDispatch returns why a delivery found no target, if that shows within a moment. A paused trigger's stays pending.
func awaitDispatch(ctx context.Context, client *api.Client, triggerID, id string) string {
	for began := time.Now(); time.Since(began) < 2*time.Second; time.Sleep(50 * time.Millisecond) {
		d, err := callAPI[triggers.HookDelivery](ctx, client, http.MethodGet, api.Path("/v1/triggers/%s/deliveries/%s", triggerID, id), nil)
		if err != nil || d.Status != trigger.Pending {
			return d.Reason
		}
	}
	return ""
}
