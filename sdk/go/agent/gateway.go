package agent

import (
	"context"
	"encoding/json"

	"github.com/parley/parley/sdk/go/client"
)

// GatewayTool is a tool of an MCP server behind the gateway.
type GatewayTool client.OfferedTool

// GatewayTools returns those that the agent may use.
func GatewayTools(ctx context.Context) (tools []GatewayTool, _ error) {
	r, ok := runOf(ctx)
	if !ok {
		return nil, errOutside
	}
	for tool, err := range r.api.GatewayTools(ctx) {
		if err != nil {
			return nil, err
		}
		tools = append(tools, GatewayTool(tool))
	}
	return tools, nil
}

// Use has the gateway run the tool, and waits for a person if policy says so. A use that mutates is an action,
// and a rerun gets its outcome. One that only reads is made again, unless it is inside a step.
func (t GatewayTool) Use(ctx context.Context, arguments json.RawMessage) (client.ToolAnswer, error) {
	r, ok := runOf(ctx)
	if !ok {
		return client.ToolAnswer{}, errOutside
	}
	place := r.place(ctx)
	body := client.ToolUse{Server: t.Server, Tool: t.Name, Arguments: arguments, CallID: r.CallID, Attempt: place.Attempt, Branch: place.Branch}
	if r.CallID == "" {
		body.CausationID = r.event.ID
	}
	if r.CallID == "" && t.MutatesState {
		asProtected := use[any]{tool: &guarded[any]{Tool: Tool{Name: t.Server, Action: t.Name}}, run: r, tickets: &r.tickets}
		body.Once = asProtected.defaultOnce()
	}
	r.journal.markErrorsHandled()
	return postUntilDecided(ctx, r, "/v1/gateway/calls", body, func(o client.ToolAnswer) bool { return o.Status != "pending" })
}
