package node

import (
	"context"

	"github.com/parley/parley/domain/erasure"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/handlers/command"
	"github.com/parley/parley/handlers/erasures"
	erasuresview "github.com/parley/parley/projections/erasures"
)

var erasuresFeature = feature{
	streams: []event.Category{erasure.Streams, erasure.LedgerStreams, erasure.PoolStreams, erasure.PurgeStreams},
	views:   erasuresview.Views,
	sql:     erasuresview.SQL,
	start: func(w *wiring) error {
		w.erasures = &erasures.Service{
			Node: w.node, Directory: w.directory, View: erasuresview.Open(w.db), MasterKey: w.masterKey, Keys: w.payloadKeys, Views: w.db,
			Listings: command.NewStreams[erasure.Listing](w.writer, erasure.Streams),
			Ledger:   command.NewStreams[erasure.Ledger](w.writer, erasure.LedgerStreams),
			Purges:   command.NewStreams[erasure.Purges](w.writer, erasure.PurgeStreams),
			Forget: func() {
				w.payloadKeys.Forget()
				w.writer.Forget()
				w.trees.Forget()
			},
		}
		w.calls.Erasures, w.triggers.Erasures = w.erasures, w.erasures
		w.rest.ErasureRoutes(w.erasures)
		if w.isErasable() {
			w.resealers = append(w.resealers, w.payloadKeys.Rewrap)
			w.reactors.Add(w.erasures.Reactors()...)
			w.tasks = append(w.tasks, w.erasures.KeepPurged, w.erasures.KeepReporting)
		} else if !w.node.IsAlone() {
			w.tasks = append(w.tasks, func(ctx context.Context) error { return w.awaitErasable(ctx, erasuresview.Changes) })
		}
		return nil
	},
}
