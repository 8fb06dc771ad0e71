package agent

import (
	"context"
	"encoding/json"

	"github.com/parley/parley/sdk/go/client"
	"github.com/parley/parley/sdk/go/internal/deeds"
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
	if t.MutatesState {
		body.Once = t.once(r, deeds.From(ctx), arguments)
	}
	r.journal.markErrorsHandled()
	answer, err := postUntilDecided(ctx, r, "/v1/gateway/calls", body, func(o client.ToolAnswer) bool { return o.Status != "pending" })
	if err == nil && answer.Status == "succeeded" {
		deeds.From(ctx).NoteAction(t.Server+"."+t.Name, answer.ActionID, true)
	}
	return answer, err
}

// once names a use as that of a protected tool without a resource is named.
func (t GatewayTool) once(r *run, call *deeds.ToolCall, arguments json.RawMessage) string {
	// The server refuses arguments that have no hash, and says why.
	hash, _ := client.Action{Tool: t.Server, Action: t.Name, MutatesState: true, Parameters: arguments}.Hash()
	if r.CallID != "" {
		return call.OnceInCall(hash)
	}
	asProtected := use[any]{tool: &guarded[any]{Tool: Tool{Name: t.Server, Action: t.Name}}, run: r, tickets: &r.tickets}
	return call.OnceOutsideCall(hash, asProtected.defaultOnce)
}
