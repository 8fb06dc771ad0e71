package gateway

import (
	"context"
	"sync"
	"time"

	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/control"
	"github.com/parley/parley/domain/gateway"
	"github.com/parley/parley/handlers/command"
)

// listPatience is how long a list of tools waits for its servers. It has only pinned definitions, so it can do without them.
const listPatience = time.Second

// Offer is a pinned tool.
type Offer struct {
	Server, Name string
	Definition   codec.Raw
	Mutates      bool
}

// Servers returns the names of those that the caller may use.
func (s *Service) Servers(ctx context.Context, by command.Caller) (names []string, err error) {
	id, isAgent := by.Actor.Agent()
	if !isAgent {
		return nil, nil
	}
	state, err := s.Directory.Fresh(ctx)
	if err != nil {
		return nil, err
	}
	for server := range state.Servers.After("") {
		if state.MayUse(id, server) {
			names = append(names, server.Setup.Name)
		}
	}
	return names, nil
}

// Offers returns the tools of those servers, which the caller must have been admitted to.
func (s *Service) Offers(ctx context.Context, names ...string) []Offer {
	ctx, cancel := context.WithTimeout(ctx, listPatience)
	defer cancel()
	var checks sync.WaitGroup
	for _, name := range names {
		if l := s.links.existing(name); l != nil {
			checks.Go(func() { _, _ = l.checked(ctx, time.Now().Add(-checkAge)) }) // A call gets the error.
		}
	}
	checks.Wait()

	var offers []Offer
	state := s.Directory.Last()
	for _, name := range names {
		server, _ := state.Servers.Server(name)
		for _, tool := range server.Tools {
			if tool.Offered() && !server.Quarantined {
				offers = append(offers, s.offerOf(state, server, tool))
			}
		}
	}
	return offers
}

// Pinned returns the definition of one tool of a server that the caller has been admitted to, or nil.
func (s *Service) Pinned(name, tool string) codec.Raw {
	server, _ := s.Directory.Last().Servers.Server(name)
	if found := server.Tool(tool); found.Offered() {
		return found.Definition
	}
	return nil
}

// offerOf puts the word of whoever pinned the tool in place of the server's hints.
func (s *Service) offerOf(state *control.State, server gateway.Server, tool gateway.Tool) Offer {
	proposal, _ := server.Propose(gateway.Request{Method: gateway.CallTool, Name: tool.Name, Arguments: codec.Raw("{}")}, state.Tools)
	definition := codec.ObjectOf(tool.Definition).Without("execution")
	hints := codec.ObjectOf(definition.Get("annotations")).Without("readOnlyHint", "idempotentHint", "destructiveHint", "openWorldHint")
	if !*proposal.MutatesState {
		hints = hints.With("readOnlyHint", codec.Raw("true"))
	} else if tool.Idempotent {
		hints = hints.With("idempotentHint", codec.Raw("true"))
	}
	// Clients refuse a result that does not fit its schema, as one with a blanked number would not.
	if server.Setup.Inspect || s.Policy.RedactsResults(state) {
		definition = definition.Without("outputSchema")
	}
	return Offer{server.Setup.Name, tool.Name, definition.With("annotations", hints.Encode()).Encode(), *proposal.MutatesState}
}
