package handlers

import (
	"context"

	"github.com/parley/parley/domain/control"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/guard"
)

// SetTool puts a tool in the catalogue, in place of any of that name.
func (a *App) SetTool(ctx context.Context, by Caller, name string, actions guard.Actions) (guard.ToolSet, error) {
	result, err := a.administer(ctx, by, named("tools.set", name, actions), func(*turn[control.State]) ([]event.Fact, error) {
		return guard.SetTool(name, actions)
	})
	tool, _ := factOf[guard.ToolSet](result.events)
	return tool, err
}

// RemoveTool takes a tool out of the catalogue.
func (a *App) RemoveTool(ctx context.Context, by Caller, name string) (guard.ToolRemoved, error) {
	return remove[guard.ToolRemoved](ctx, a, by, named("tools.remove", name), func(state control.State) ([]event.Fact, error) {
		tool, err := state.Tools.Tool(name)
		return []event.Fact{guard.ToolRemoved{Name: tool.Name}}, err
	})
}

// Tool returns one entry of the catalogue.
func (a *App) Tool(ctx context.Context, by Caller, name string) (guard.ToolSet, error) {
	return inspect(ctx, a, by, func(state *control.State) (guard.ToolSet, error) { return state.Tools.Tool(name) })
}

// Tools lists the catalogue.
func (a *App) Tools(ctx context.Context, by Caller, paging Paging) (Page[guard.ToolSet], error) {
	return inspect(ctx, a, by, func(state *control.State) (Page[guard.ToolSet], error) {
		return paginate(state.Tools.After(paging.After), paging.Limit, func(t guard.ToolSet) string { return t.Name }), nil
	})
}
