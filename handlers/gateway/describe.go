package gateway

import (
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/rogpeppe/go-internal/diff"

	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/control"
	"github.com/parley/parley/domain/gateway"
	"github.com/parley/parley/domain/guard"
)

// ServerSummary is a server without its secrets and its tools.
type ServerSummary struct {
	Name string `json:"name"`
	gateway.Address
	gateway.Terms
	Quarantined bool   `json:"quarantined,omitzero"`
	Reported    bool   `json:"reported,omitzero" doc:"Its agents reach it by themselves, and report its tools through AegisAgent's routes."`
	Protocol    string `json:"protocol,omitzero" doc:"The revision of MCP that it speaks with this node."`
	Problem     string `json:"problem,omitzero" doc:"Why this node could not use it, when it last tried."`
	New         int    `json:"new" doc:"How many of its tools have that status."`
	Pinned      int    `json:"pinned"`
	Changed     int    `json:"changed"`
}

// Server is one with its tools.
type Server struct {
	ServerSummary
	Tools []ServerTool `json:"tools"`
}

// ServerTool is a tool, with what the catalogue says of it.
type ServerTool struct {
	gateway.Tool
	MutatesState *bool         `json:"mutates_state,omitzero" nullable:"false" doc:"Absent for a new one."`
	Risk         guard.Risk    `json:"risk,omitzero" enum:"low,medium,high,critical"`
	AtLeast      guard.Outcome `json:"at_least,omitzero" enum:"require_approval,deny"`
	Diff         string        `json:"diff,omitzero" doc:"From the pinned definition to this one, in the unified format."`
}

func (s *Service) summarize(server gateway.Server) ServerSummary {
	summary := ServerSummary{Name: server.Setup.Name, Address: server.Setup.Address, Terms: server.Setup.Terms, Quarantined: server.Quarantined}
	summary.Reported = !server.Connects()
	counts := map[gateway.Status]int{}
	for _, tool := range server.Tools {
		counts[tool.Status]++
	}
	summary.New, summary.Pinned, summary.Changed = counts[gateway.StatusNew], counts[gateway.StatusPinned], counts[gateway.StatusChanged]
	if l := s.links.existing(summary.Name); l != nil {
		if c := l.latest.Load(); c.err != nil {
			summary.Problem = l.problem(c.err)
		} else if c.session != nil {
			summary.Protocol = c.session.Protocol()
		}
	}
	return summary
}

func (s *Service) describe(state *control.State, name string) (Server, error) {
	server, err := state.Servers.Server(name)
	described := Server{ServerSummary: s.summarize(server), Tools: []ServerTool{}}
	for _, tool := range server.Tools {
		shown := ServerTool{Tool: tool}
		if profile, listed := state.Tools.Profile(name, tool.Name); listed {
			if tool.Status == gateway.StatusNew {
				profile = profile.Cautious()
			}
			shown.MutatesState, shown.Risk, shown.AtLeast = profile.MutatesState, profile.Risk, profile.AtLeast
		}
		if tool.Status == gateway.StatusChanged {
			// The first line is the command that would have made it.
			_, shown.Diff, _ = strings.Cut(string(diff.Diff("pinned", Lines(tool.Accepted), "now", Lines(tool.Definition))), "\n")
		}
		described.Tools = append(described.Tools, shown)
	}
	return described, err
}

// Lines lays a definition out for a person, with its hidden characters escaped.
func Lines(definition codec.Raw) []byte {
	laidOut := codec.Raw(codec.Visible(definition, ""))
	_ = laidOut.Indent(jsontext.WithIndent("  "), jsontext.ReorderRawObjects(true)) // It is valid.
	return append(laidOut, '\n')
}
