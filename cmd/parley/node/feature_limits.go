package node

import (
	"context"

	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/limit"
	"github.com/parley/parley/handlers/limits"
	limitsview "github.com/parley/parley/projections/limits"
)

var limitsFeature = feature{
	streams: []event.Category{limit.Streams},
	views:   limitsview.Views,
	sql:     limitsview.SQL,
	start: func(w *wiring) error {
		service := &limits.Service{Node: w.node, Directory: w.directory, View: limitsview.Open(w.db), Streams: w.stateless(limit.Streams), Calls: w.calls}
		w.watch("calls_limited", "target", "Calls that wait for a function's limits.", func(ctx context.Context) (tally, error) {
			return service.View.WaitingTurns(ctx, worstShown)
		})
		w.reactors.Add(service.Reactors()...)
		return nil
	},
}
