package upstream

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	rules "github.com/parley/parley/domain/gateway"
	"github.com/parley/parley/handlers/gateway"
)

// request has the SDK send a message. The tap has its result.
func (s *session) request(ctx context.Context, m gateway.Message, meta mcp.Meta) error {
	switch c := s.client; m.Method {
	case rules.CallTool:
		return typed(ctx, m, meta, func(ctx context.Context, params *mcp.CallToolParamsRaw) (*mcp.CallToolResult, error) {
			return c.CallTool(ctx, &mcp.CallToolParams{
				Meta: params.Meta, Name: params.Name, Arguments: params.Arguments,
				InputResponses: params.InputResponses, RequestState: params.RequestState,
			})
		})
	case rules.ListTools:
		return typed(ctx, m, meta, c.ListTools)
	case rules.ListResources:
		return typed(ctx, m, meta, c.ListResources)
	case rules.ListResourceTemplates:
		return typed(ctx, m, meta, c.ListResourceTemplates)
	case rules.ReadResource:
		return typed(ctx, m, meta, c.ReadResource)
	case rules.ListPrompts:
		return typed(ctx, m, meta, c.ListPrompts)
	case rules.GetPrompt:
		return typed(ctx, m, meta, c.GetPrompt)
	case rules.Complete:
		return typed(ctx, m, meta, c.Complete)
	default:
		return fmt.Errorf("the gateway does not pass on %s", m.Method)
	}
}

func typed[P any, Params interface {
	*P
	mcp.Params
}, R any](ctx context.Context, m gateway.Message, meta mcp.Meta, send func(context.Context, Params) (R, error)) error {
	params := Params(new(P))
	if err := json.Unmarshal(m.Params, params); err != nil {
		return err
	}
	params.SetMeta(meta)
	_, err := send(ctx, params)
	return err
}
