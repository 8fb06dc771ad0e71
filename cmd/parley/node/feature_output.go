package node

import (
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/output"
	"github.com/parley/parley/handlers/command"
	outputs "github.com/parley/parley/handlers/output"
	outputview "github.com/parley/parley/projections/output"
)

var outputFeature = feature{
	streams: []event.Category{output.Streams},
	views:   outputview.Views,
	sql:     outputview.SQL,
	start: func(w *wiring) error {
		service := &outputs.Service{
			Node: w.node, Directory: w.directory, View: outputview.Open(w.db), Streams: command.NewStreams[output.Output](w.writer, output.Streams),
			Retention: output.Streams.Retention(w.config.HeartbeatRetention), MasterKey: w.masterKey, Calls: w.trees, Trust: w.trust,
		}
		w.reactors.Add(service.Reactors()...)
		w.rest.OutputRoutes(service)
		w.commands.AddOutput(service)
		return nil
	},
}
