package actions

import (
	"context"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/action"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/guard"
	"github.com/parley/parley/domain/trust"
	"github.com/parley/parley/handlers/command"
)

// An agent that reaches an MCP server by itself names the tool mcp:<server>. Parley does not see
// what the server answers, so the agent gets the server's trust as soon as it may use the tool.

// exposeIfAllowed is exposeToServer for an answer that lets the agent act, or gives it what came of that.
func (s *Service) exposeIfAllowed(ctx context.Context, r *request, answer Authorization) error {
	if answer.Status == action.StatusWaiting || answer.Status.Barred() {
		return nil
	}
	return s.exposeToServer(ctx, command.Caller{Principal: r.by.Principal, Work: r.work()}, r.agent, r.query.Action, "")
}

// exposeToServer lowers the trust of the work that uses a tool, if that is a server's. The caller is the agent, or a key that speaks for it.
func (s *Service) exposeToServer(ctx context.Context, by command.Caller, agent string, used guard.Action, callID string) error {
	servers := s.Directory.Last().Servers
	name, found := servers.Behind(guard.Query{Action: used})
	if !found {
		return nil
	}
	server, err := servers.Server(name)
	if err != nil {
		return err
	}
	if !by.Is(agent) {
		by = command.As(access.Principal{Actor: event.AgentActor(agent)})
	}
	if callID != "" {
		by.Work = trust.Work{CallID: callID}
	}
	return s.Trust.Read(ctx, by, server.Label())
}
