package node

import (
	"context"

	"github.com/parley/parley/domain/delivery"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/handlers/deliveries"
	"github.com/parley/parley/handlers/relay"
	deliveriesview "github.com/parley/parley/projections/deliveries"
)

var deliveriesFeature = feature{
	streams: []event.Category{delivery.Streams},
	views:   deliveriesview.Views,
	sql:     deliveriesview.SQL,
	start: func(w *wiring) error {
		w.mail = &deliveries.Service{
			Node: w.node, Directory: w.directory, View: deliveriesview.Open(w.db), Inboxes: w.messages, Patience: w.config.MailRetry,
			Relayed: func(ctx context.Context) (event.Ref, error) { return w.reactors.Saved(ctx, relay.Name) },
			Streams: w.stateless(delivery.Streams),
		}
		w.reactors.Add(w.mail.Reactors()...)
		w.watch("dead_letters", "", "Events that are parked.", w.mail.View.Parked)
		w.rest.DeliveryRoutes(w.mail)
		w.commands.AddDeliveries(w.mail)
		return nil
	},
}
