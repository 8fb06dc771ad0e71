package gateway

import (
	"context"
	"slices"

	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/handlers/command"
	"github.com/parley/parley/handlers/paging"
)

// OfferedTool is a pinned tool, as a function hands it to a model.
type OfferedTool struct {
	Server       string    `json:"server"`
	Name         string    `json:"name"`
	Description  string    `json:"description"`
	InputSchema  codec.Raw `json:"input_schema"`
	MutatesState bool      `json:"mutates_state" doc:"By the word of whoever pinned it."`
}

// cursor sorts as the list does, since a space comes before all that a name can have.
func (o Offer) cursor() string { return o.Server + " " + o.Name }

// Tools lists those that the calling agent may use.
func (s *Service) Tools(ctx context.Context, by command.Caller, want paging.Request) (page paging.Page[OfferedTool], _ error) {
	if _, isAgent := by.Actor.Agent(); !isAgent {
		return page, fault.Forbidden.New("only an agent can use a server; 'parley servers show' lists the tools of one")
	}
	names, err := s.Servers(ctx, by)
	if err != nil {
		return page, err
	}
	offers := slices.DeleteFunc(s.Offers(ctx, names...), func(o Offer) bool { return o.cursor() <= want.After })
	return paging.Map(paging.Take(slices.Values(offers), want.Limit, Offer.cursor), func(o Offer) OfferedTool {
		definition := codec.ObjectOf(o.Definition)
		return OfferedTool{o.Server, o.Name, definition.Text("description"), definition.Get("inputSchema"), o.Mutates}
	}), nil
}
