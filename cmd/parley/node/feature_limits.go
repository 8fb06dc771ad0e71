package node

import (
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
		w.reactors.Add(service.Reactors()...)
		return nil
	},
}
