package gateway

import (
	"context"
	"errors"
	"time"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/control"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/gateway"
	"github.com/parley/parley/domain/redact"
	"github.com/parley/parley/domain/trust"
	"github.com/parley/parley/handlers/command"
)

// This file is for servers that their agents reach by themselves, as AegisAgent's do. Whoever enrols agents can report
// on one, which can only withhold things. Accepting a tool takes an admin.

// Announce records such a server.
func (s *Service) Announce(ctx context.Context, by command.Caller, name, endpoint string, level trust.Level) (ServerSummary, error) {
	return s.report(ctx, by, name, func(state control.State) ([]event.Fact, error) {
		current, err := state.Servers.Server(name)
		if err == nil && !by.Can(access.Administer) {
			level = trust.Lowest(level, current.Setup.Trust)
		}
		return state.Servers.List(name, endpoint, level)
	})
}

// ReportTools records the tools that it has.
func (s *Service) ReportTools(ctx context.Context, by command.Caller, name string, definitions []codec.Raw) (Server, error) {
	_, err := s.report(ctx, by, name, func(state control.State) ([]event.Fact, error) {
		server, err := state.Servers.Server(name)
		if err != nil {
			return nil, err
		}
		if server.Connects() {
			return nil, fault.Forbidden.New("Parley asks the server %s for its tools itself", name)
		}
		listed, err := gateway.ReadList(definitions)
		return server.See(listed, by.Actor), fault.Within("tools", err)
	})
	if err != nil {
		return Server{}, err
	}
	return s.describe(s.Directory.Last(), name)
}

// ReportHarm puts it in quarantine.
func (s *Service) ReportHarm(ctx context.Context, by command.Caller, name string) (ServerSummary, error) {
	return s.report(ctx, by, name, func(state control.State) ([]event.Fact, error) {
		if server, _ := state.Servers.Server(name); server.Connects() && !by.Can(access.Administer) {
			return nil, by.Need(access.Administer)
		}
		return state.Servers.Quarantine(name, true)
	})
}

func (s *Service) report(ctx context.Context, by command.Caller, name string, decide func(control.State) ([]event.Fact, error)) (ServerSummary, error) {
	if err := by.Need(access.Enrol); err != nil {
		return ServerSummary{}, err
	}
	result, err := s.Directory.Change(ctx, command.As(by.Principal), nil, func(state control.State, _ time.Time) ([]event.Fact, error) { return decide(state) })
	server, _ := result.State.Servers.Server(name)
	return s.summarize(server), err
}

// expose records that an agent reads what a server says. The caller is that agent, or a key that speaks for it.
func (s *Service) expose(ctx context.Context, by command.Caller, agent string, server gateway.Server) error {
	if known, _ := s.Directory.Last().Agents.Agent(agent); !known.Registered {
		return nil
	}
	if !by.Is(agent) {
		by = command.As(access.Principal{Actor: event.AgentActor(agent)})
	}
	return s.Trust.Read(ctx, by, server.Label())
}

// Inspect looks at a result that an agent has had from a server, and raises an alert for what it should not hold.
func (s *Service) Inspect(ctx context.Context, by command.Caller, flagged gateway.Flagged, text string) ([]redact.Finding, error) {
	if err := by.NeedSelfOr(flagged.AgentID, access.Enrol); err != nil {
		return nil, err
	}
	state, err := s.Directory.Fresh(ctx)
	if err != nil {
		return nil, err
	}
	server, unknownServer := state.Servers.Server(flagged.Server)
	// AegisAgent's SDK may report before its agent has registered.
	_, unmanaged := state.Agents.Managed(by.Principal, flagged.AgentID)
	if errors.Is(unmanaged, fault.UnknownAgent) {
		unmanaged = access.CheckName("agent_id", flagged.AgentID)
	}
	if err := fault.First(unknownServer, unmanaged, event.CheckLine("tool_key", flagged.Tool, maxToolNameBytes)); err != nil {
		return nil, err
	}
	if err := s.expose(ctx, by, flagged.AgentID, server); err != nil {
		return nil, err
	}
	var inspection redact.Inspection
	inspection.Strike(text)
	flagged.Findings = inspection.Findings
	return flagged.Findings, s.flag(ctx, flagged)
}

const maxToolNameBytes = 128
