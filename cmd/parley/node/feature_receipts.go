package node

import (
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/receipt"
	"github.com/parley/parley/handlers/command"
	"github.com/parley/parley/handlers/receipts"
	receiptsview "github.com/parley/parley/projections/receipts"
)

var receiptsFeature = feature{
	streams: []event.Category{receipt.Streams},
	views:   receiptsview.Views,
	sql:     receiptsview.SQL,
	start: func(w *wiring) error {
		w.receipts = &receipts.Service{
			Node: w.node, Directory: w.directory, View: receiptsview.Open(w.db), Trust: w.trust, Keys: w.payloadKeys,
			Chain: command.NewStreams[receipt.Head](w.writer, receipt.Streams),
		}
		w.reactors.Add(w.receipts.Reactors()...)
		w.rest.ReceiptRoutes(w.receipts)
		return nil
	},
}
