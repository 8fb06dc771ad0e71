package node

import (
	"context"

	"github.com/parley/parley/domain/call"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/handlers/calls"
	"github.com/parley/parley/handlers/command"
	callsview "github.com/parley/parley/projections/calls"
)

// Calls start in two steps, since memory, actions and the relay read the trees, and the service uses those three.
var callTreesFeature = feature{
	streams: []event.Category{call.Streams, call.RenewalStreams},
	views:   callsview.Views,
	sql:     callsview.SQL,
	start: func(w *wiring) error {
		w.callsView = callsview.Open(w.db)
		w.trees = calls.NewTrees(w.node, w.callsView, command.NewStreams[call.Tree](w.writer, call.Streams), w.span)
		return nil
	},
}

var callsFeature = feature{
	start: func(w *wiring) error {
		w.calls = &calls.Service{
			Node: w.node, Directory: w.directory, View: w.callsView, Trees: w.trees, Limits: w.config.Limits, MasterKey: w.masterKey, Poster: w.poster,
			Policy: w.policies, Actions: w.actions, Sessions: w.memory, Presence: w.presence, Mailboxes: w.messages, Queues: w.relay, Trust: w.trust,
			Renewals: command.NewStreams[call.Renewal](w.writer, call.RenewalStreams), RenewalRetention: w.config.HeartbeatRetention,
		}
		w.reactors.Add(w.calls.Reactors()...)
		w.watch("calls_open", "state", "Calls that are on offer, running, or waiting for a reason.", w.callsView.OpenCalls)
		w.watch("call_queue_age_seconds", "agent", "Age of the oldest call that an agent has not claimed.", func(ctx context.Context) (tally, error) {
			return w.callsView.OfferAges(ctx, w.node.Now(), worstShown)
		})
		w.rest.CallRoutes(w.calls)
		w.commands.AddCalls(w.calls)
		return nil
	},
}
