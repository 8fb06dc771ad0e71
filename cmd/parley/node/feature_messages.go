package node

import (
	"context"

	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/mesh"
	"github.com/parley/parley/handlers/command"
	"github.com/parley/parley/handlers/messages"
	messagesview "github.com/parley/parley/projections/messages"
)

var messagesFeature = feature{
	streams: []event.Category{mesh.MessageStreams, mesh.InboxStreams, mesh.LeaseStreams, mesh.ExpiryStreams, mesh.LoopStreams, mesh.ScheduleStreams},
	views:   messagesview.Views,
	sql:     messagesview.SQL,
	start: func(w *wiring) error {
		w.messages = &messages.Service{
			Node: w.node, Directory: w.directory, View: messagesview.Open(w.db), Policy: w.policies, Trust: w.trust, Limits: w.config.Limits,
			Keys:     messages.NewKeyIndex(w.repeats, w.node.Position()),
			Messages: w.stateless(mesh.MessageStreams),
			Expiries: w.stateless(mesh.ExpiryStreams),
			Loops:    w.stateless(mesh.LoopStreams),
			Inboxes:  command.NewStreams[mesh.Inbox](w.writer, mesh.InboxStreams),
			Delayed:  command.NewStreams[mesh.DelayedMessage](w.writer, mesh.ScheduleStreams),
			Leases:   command.NewStreams[mesh.Lease](w.writer, mesh.LeaseStreams),
		}
		w.reactors.Add(w.messages.Reactors()...)
		w.watch("inbox_age_seconds", "agent", "Age of the oldest mail that an agent has not acked.", func(ctx context.Context) (tally, error) {
			return w.messages.View.MailAges(ctx, w.node.Now(), worstShown)
		})
		w.rest.MessageRoutes(w.messages)
		w.commands.AddMessages(w.messages)
		return nil
	},
}
