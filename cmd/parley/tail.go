package main

import (
	"context"
	"net/url"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/parley/parley/cmd/parley/internal/api"
	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/handlers"
)

func tailCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "tail",
		Short:   "Print events as they are recorded",
		Example: "  parley tail --from-start --type 'parley.agent.*'",
		Args:    exactly(),
	}
	r := newRemote(cmd)
	flags := cmd.Flags()
	eventType := flags.String("type", "", "only this type, or those that match a trailing *")
	after := flags.String("after", "", "begin after this `cursor`, <parleystream>@<parleyrevision>")
	fromStart := flags.Bool("from-start", false, "begin with the first event")
	heartbeats := flags.Bool("heartbeats", false, "show heartbeats too")
	count := flags.UintP("count", "n", 0, "exit after this many events")
	cmd.MarkFlagsMutuallyExclusive("after", "from-start")

	cmd.RunE = r.run(func(cmd *cobra.Command, client api.Client, _ []string) error {
		if *fromStart {
			*after = handlers.FromStart
		}
		query := url.Values{"type": {*eventType}, "after": {*after}, "heartbeats": {strconv.FormatBool(*heartbeats || *eventType != "")}}
		ctx, stop := context.WithCancel(cmd.Context())
		defer stop()
		var printed uint
		show := func(stored codec.Raw) error {
			e, err := event.Parse(stored)
			if err != nil {
				return err
			}
			if err := r.event(cmd, &e, describeRecord(&e)); err != nil {
				return err
			}
			if printed++; printed == *count {
				stop()
			}
			return ctx.Err()
		}
		// A server that was never there is a mistake, not an outage to sit out.
		connected := false
		follow := func() error { return client.Follow(ctx, query, func() { connected = true }, show) }
		if err := follow(); ctx.Err() == nil && (!connected || !api.Temporary(err)) {
			return err
		}
		return persist(ctx, cmd, follow)
	})
	return cmd
}

func describeRecord(e *event.Event) string {
	summary := e.Type + "  " + string(e.Actor)
	if e.Address != "" {
		summary += " -> " + string(e.Address)
	}
	return summary
}
