package agent

import (
	"context"
	"encoding/json"

	"github.com/parley/parley/sdk/go/client"
)

// GatewayTool is a tool of an MCP server behind the gateway.
type GatewayTool struct {
	Server       string          `json:"server"`
	Name         string          `json:"name"`
	Description  string          `json:"description"`
	InputSchema  json.RawMessage `json:"input_schema"`
	MutatesState bool            `json:"mutates_state"`
}

// GatewayOutcome is how a use of a GatewayTool has ended.
type GatewayOutcome struct {
	// Status is succeeded, failed, denied, rejected, expired or withdrawn.
	Status string `json:"status"`
	// Result is the server's, as MCP has it.
	Result json.RawMessage `json:"result"`
	Detail string          `json:"detail"`
}

// GatewayTools returns those that the agent may use.
func GatewayTools(ctx context.Context) (tools []GatewayTool, _ error) {
	r, ok := runOf(ctx)
	if !ok {
		return nil, errOutside
	}
	for tool, err := range client.List[GatewayTool](ctx, r.api, "/v1/gateway/tools", nil) {
		if err != nil {
			return nil, err
		}
		tools = append(tools, tool)
	}
	return tools, nil
}

// Use has the gateway run the tool, and waits for a person if policy says so. A use that mutates is an action,
// and a rerun gets its outcome. One that only reads is made again, unless it is inside a step.
func (t GatewayTool) Use(ctx context.Context, arguments any) (GatewayOutcome, error) {
	r, ok := runOf(ctx)
	if !ok {
		return GatewayOutcome{}, errOutside
	}
	body := struct {
		client.Place
		Server      string `json:"server"`
		Tool        string `json:"tool"`
		Arguments   any    `json:"arguments"`
		CallID      string `json:"call_id,omitzero"`
		Once        string `json:"once,omitzero"`
		CausationID string `json:"causation_id,omitzero"`
	}{Place: r.place(ctx), Server: t.Server, Tool: t.Name, Arguments: arguments, CallID: r.CallID}
	if r.CallID == "" {
		body.CausationID = r.event.ID
	}
	if r.CallID == "" && t.MutatesState {
		asProtected := use[any]{tool: &guarded[any]{Tool: Tool{Name: t.Server, Action: t.Name}}, run: r, tickets: &r.tickets}
		body.Once = asProtected.defaultOnce()
	}
	r.journal.markErrorsHandled()
	return postUntilDecided(ctx, r, "/v1/gateway/calls", body, func(o GatewayOutcome) bool { return o.Status != "pending" })
}
