package client

import (
	"context"
	"iter"
)

// GatewayTools yields the pinned tools that the agent may use.
func (c *Client) GatewayTools(ctx context.Context) iter.Seq2[OfferedTool, error] {
	return List[OfferedTool](ctx, c, "/v1/gateway/tools", nil)
}

// UseTool has the gateway run a tool. Give each use a fresh key with WithKey, and send it again with that key while it is pending.
func (c *Client) UseTool(ctx context.Context, use ToolUse) (ToolAnswer, error) {
	return post[ToolAnswer](ctx, c, "/v1/gateway/calls"+waitIn(ctx), use)
}
