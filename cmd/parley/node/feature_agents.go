package node

import (
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/mesh"
	"github.com/parley/parley/handlers/agents"
	agentsview "github.com/parley/parley/projections/agents"
)

var agentsFeature = feature{
	streams: []event.Category{mesh.AttemptStreams},
	views:   agentsview.Views,
	sql:     agentsview.SQL,
	start: func(w *wiring) error {
		w.agents = &agents.Service{
			Node: w.node, Directory: w.directory, View: agentsview.Open(w.db), MasterKey: w.masterKey, Poster: w.poster,
			Presence: w.presence, Triggers: w.triggers, Broker: w.relay,
		}
		attempts := &agents.Attempts{Node: w.node, Streams: w.stateless(mesh.AttemptStreams), Count: w.metrics.CountShutOut()}
		w.directory.OnAttempt = attempts.Note
		w.tasks = append(w.tasks, attempts.Run)
		w.watch("agents", "status", "Registered agents.", w.agents.View.Presence)
		w.rest.AgentRoutes(w.agents)
		w.commands.AddAgents(w.agents)
		return nil
	},
}
