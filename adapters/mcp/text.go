package mcp

import (
	"context"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// copiesOfText are made of what a tool has read: the result's JSON, and the message's around it.
const copiesOfText = 2

// textResult is the result of one of the mesh's tools. The SDK's type for it copies
// the text again at each level of the JSON, and escapes markup to six times its size.
type textResult struct {
	mcp.ResultBase
	Content    []textContent `json:"content"`
	IsError    bool          `json:"isError,omitempty"`
	ResultType string        `json:"resultType,omitempty"`
}

type textContent struct {
	Type string `json:"type"`
	Text string `json:"text"`
}

// withTextResults makes a textResult of what a tool from addTool returns, since a tool's handler can return only the SDK's type.
func (s *toolServer) withTextResults(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
		result, err := next(ctx, method, request)
		ofTool, isOfTool := result.(*mcp.CallToolResult)
		if err != nil || !isOfTool {
			return result, err
		}
		text := &textResult{IsError: ofTool.IsError}
		for _, content := range ofTool.Content {
			piece, isText := content.(*mcp.TextContent)
			if !isText {
				return result, nil
			}
			text.Content = append(text.Content, textContent{Type: "text", Text: piece.Text})
		}
		if s.isStateless() {
			text.ResultType = "complete"
		}
		return text, nil
	}
}
