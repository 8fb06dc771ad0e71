package node

import (
	"context"

	"github.com/parley/parley/domain/backup"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/handlers/backups"
	"github.com/parley/parley/handlers/command"
	backupsview "github.com/parley/parley/projections/backups"
)

// Backups release the work of calls, actions, triggers and messages. The first three in turn ask what a restore has lost.
var backupsFeature = feature{
	streams: []event.Category{backup.Streams},
	views:   backupsview.Views,
	sql:     backupsview.SQL,
	start: func(w *wiring) (err error) {
		service := &backups.Service{
			Node: w.node, View: backupsview.Open(w.db), MasterKey: w.masterKey, Record: command.NewStreams[backup.Gap](w.writer, backup.Streams),
			Calls: w.calls, Actions: w.actions, Deliveries: w.triggers.Deliveries, Messages: w.messages.Delayed,
		}
		service.Source, _ = w.stored.(backups.Source)
		ctx, cancel := context.WithTimeout(context.Background(), command.CommitTimeout)
		defer cancel()
		service.Gap, err = service.Record.State(ctx, backup.Restores)
		w.calls.Restores, w.actions.Restores, w.triggers.Gap = service, service, service.Gap
		w.rest.BackupRoutes(service)
		return err
	},
}
