package commands

import (
	"cmp"
	"context"

	"github.com/parley/parley/domain/mesh"
	"github.com/parley/parley/handlers/agents"
	"github.com/parley/parley/handlers/command"
	"github.com/parley/parley/handlers/paging"
)

type (
	discoveryBody struct {
		agents.AgentFilter
		After string `json:"after"`
	}
)

// AddAgents adds the commands of that feature.
func (t *Table) AddAgents(service *agents.Service) {
	add(t, "register", func(ctx context.Context, by command.Caller, registration mesh.Registration) command.Pending[agents.Enrolment] {
		id, _ := by.Actor.Agent()
		// An agent stays on the transport that it is using, unless it names another.
		registration.ID = cmp.Or(registration.ID, id)
		if by.Credential == "" {
			registration.Transport = cmp.Or(registration.Transport, mesh.TransportAMQP)
		}
		return command.Done(service.Register(ctx, by, registration))
	})
	add(t, "unregister", func(ctx context.Context, by command.Caller, _ noBody) command.Pending[mesh.Departed] {
		id, _ := by.Actor.Agent()
		return command.Done(service.Unregister(ctx, by, id))
	})
	add(t, "agents", func(ctx context.Context, _ command.Caller, d discoveryBody) command.Pending[paging.Page[agents.Agent]] {
		return command.Done(service.Agents(ctx, d.AgentFilter, paging.Request{After: d.After, Limit: commandPage}))
	})
}
