// Package gateway holds the rules for the MCP servers that Parley fronts: who may use each, and which of its tools a person has accepted.
package gateway

import (
	"iter"
	"slices"
	"strings"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/guard"
	"github.com/parley/parley/domain/table"
	"github.com/parley/parley/domain/trust"
)

// Facts are this package's part of the control stream.
var Facts = []event.Fact{ServerSet{}, ServerRemoved{}, QuarantineSet{}, ToolsSeen{}, Pinned{}, Unpinned{}}

// ServerSet records a server, which replaces any of that name and keeps its pins.
type ServerSet struct {
	Name string `json:"name"`
	Terms
	Address
	Connection access.Sealed `json:"connection,omitzero" doc:"The whole URL, the headers and the environment."`
	Place      string        `json:"place,omitzero" doc:"A keyed hash of the connection."`
}

// ServerRemoved ends a server, with its pins.
type ServerRemoved struct {
	Name string `json:"name"`
}

// QuarantineSet withholds all of a server, or ends that.
type QuarantineSet struct {
	Name        string `json:"name"`
	Quarantined bool   `json:"quarantined"`
}

func (f ServerSet) Header() event.Envelope {
	return event.Envelope{Type: "parley.server.set.v1", Subject: f.Name}
}

func (f ServerRemoved) Header() event.Envelope {
	return event.Envelope{Type: "parley.server.removed.v1", Subject: f.Name}
}

func (f QuarantineSet) Header() event.Envelope {
	return event.Envelope{Type: "parley.server.quarantine_set.v1", Subject: f.Name}
}

// Server is one as it stands.
type Server struct {
	Setup       ServerSet `json:"setup"`
	Quarantined bool      `json:"quarantined"`
	// Tools are in order of name.
	Tools []Tool `json:"tools"`
}

// Evolve applies one event that is about this server.
func (s Server) Evolve(e event.Event) Server {
	switch fact := e.Fact.(type) {
	case ServerSet:
		s.Setup = fact
	case QuarantineSet:
		s.Quarantined = fact.Quarantined
	case ToolsSeen:
		s.Tools = afterSeeing(s.Tools, fact, e.Actor)
	case Pinned:
		s.Tools = afterPinning(s.Tools, fact)
	case Unpinned:
		s.Tools = afterUnpinning(s.Tools, fact)
	}
	return s
}

// Connects reports whether Parley reaches the server itself. It only keeps the pins of one that AegisAgent's SDK has registered.
func (s Server) Connects() bool { return s.Setup.Connection != access.Sealed{} }

// InUse reports whether the gateway keeps a link to the server.
func (s Server) InUse() bool { return s.Connects() && !s.Quarantined }

// Admits reports whether an agent with those capabilities may use the server.
func (s Server) Admits(agent string, capabilities []string) bool {
	return s.Connects() && (slices.Contains(s.Setup.Agents, agent) ||
		slices.ContainsFunc(capabilities, func(held string) bool { return slices.Contains(s.Setup.Capabilities, held) }))
}

// Label is the trust of all that the server says.
func (s Server) Label() trust.Label { return s.Setup.Trust.From(trust.Server(s.Setup.Name)) }

// Servers is every server.
type Servers struct{ ByName table.Table[Server] }

// Evolve applies one event.
func (all Servers) Evolve(e event.Event) Servers {
	switch fact := e.Fact.(type) {
	case ServerRemoved:
		all.ByName = all.ByName.Without(fact.Name)
	case ServerSet, QuarantineSet, ToolsSeen, Pinned, Unpinned:
		name := fact.Header().Subject
		server, _ := all.ByName.Get(name)
		all.ByName = all.ByName.With(name, server.Evolve(e))
	}
	return all
}

// After yields the servers whose names sort after the given one.
func (all Servers) After(name string) iter.Seq[Server] { return all.ByName.After(name) }

// Server returns the one of that name.
func (all Servers) Server(name string) (Server, error) {
	server, exists := all.ByName.Get(name)
	if !exists {
		return server, fault.NotFound.At("name", "there is no server %.120q", name)
	}
	return server, nil
}

// Quarantine decides on withholding all of a server, or on ending that.
func (all Servers) Quarantine(name string, quarantined bool) ([]event.Fact, error) {
	server, err := all.Server(name)
	if err != nil || server.Quarantined == quarantined {
		return nil, err
	}
	return []event.Fact{QuarantineSet{name, quarantined}}, nil
}

// UserOf returns a server that needs the secret, or "".
func (all Servers) UserOf(secret string) string {
	for server := range all.After("") {
		if slices.Contains(server.Setup.Secrets, secret) {
			return server.Setup.Name
		}
	}
	return ""
}

// Behind returns the name of the server that a query is about, if it comes through the gateway, or names one as AegisAgent does.
func (all Servers) Behind(q guard.Query) (name string, found bool) {
	if q.Pin != "" {
		return q.Action.Tool, true
	}
	name, isNamed := strings.CutPrefix(guard.Normal(q.Action.Tool), "mcp:")
	_, exists := all.ByName.Get(name)
	return name, isNamed && exists
}

// Bars says why a query about a server's tool is denied whatever policy says, or returns "".
func (all Servers) Bars(q guard.Query) string {
	name, found := all.Behind(q)
	if !found {
		return ""
	}
	server, exists := all.ByName.Get(name)
	tool := server.Tool(q.Action.Action)
	switch {
	case !exists:
		return "the server was removed"
	case server.Quarantined:
		return "the server is in quarantine"
	case q.Pin == server.readingPin():
		return ""
	case IsReading(q.Pin):
		return "the server has been set up anew since this was asked for"
	case !tool.Offered():
		return tool.WhyWithheld()
	case q.Pin != "" && q.Pin != server.PinOf(tool):
		return "the tool has changed since this was asked for"
	default:
		return ""
	}
}
