package harness

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	domain "github.com/parley/parley/domain/gateway"
	"github.com/parley/parley/sdk/go/client"
)

// gateway offers a coding agent the tools of Parley's gateway. Given the gateway's own URL and the worker's token,
// its uses would cite no call, and its shell could do all that the worker can.
type gateway struct {
	*call
	fail context.CancelCauseFunc
	// acting lets one action go on at a time, and guards done, which is as the guard's.
	acting sync.Mutex
	done   map[string]int
}

// offeredTools returns those that are wanted, each named server or server.tool. With nil, that is all.
func (c *call) offeredTools(ctx context.Context, wanted []string) (tools []client.OfferedTool, _ error) {
	found := map[string]bool{}
	for tool, err := range c.api.GatewayTools(ctx) {
		if err != nil {
			return nil, err
		}
		name := tool.Server + "." + tool.Name
		found[tool.Server], found[name] = true, true
		if wanted == nil || slices.Contains(wanted, tool.Server) || slices.Contains(wanted, name) {
			tools = append(tools, tool)
		}
	}
	for _, name := range wanted {
		if !found[name] {
			return nil, fmt.Errorf("the gateway has no tools for this agent in %q", name)
		}
	}
	return tools, nil
}

func (g *gateway) mount(ctx context.Context, routes *http.ServeMux, tools []client.OfferedTool) error {
	server := mcp.NewServer(&mcp.Implementation{Name: gatewayName, Version: "1"}, nil)
	for _, tool := range tools {
		handle := func(request context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			ctx, cancel := context.WithCancel(ctx)
			defer cancel()
			defer context.AfterFunc(request, cancel)()
			return g.use(ctx, tool, r.Params.Arguments)
		}
		if err := addTool(server, tool, handle); err != nil {
			return err
		}
	}
	options := &mcp.StreamableHTTPOptions{Stateless: true, PropagateRequestCancellation: true}
	routes.Handle(mcpPath, mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, options))
	return nil
}

// addTool turns the panic with which the library refuses a schema into an error.
func addTool(server *mcp.Server, tool client.OfferedTool, handle mcp.ToolHandler) (err error) {
	defer func() {
		if refused := recover(); refused != nil {
			err = fmt.Errorf("the tool %s.%s cannot be offered: %v", tool.Server, tool.Name, refused)
		}
	}()
	server.AddTool(&mcp.Tool{Name: tool.Server + domain.Separator + tool.Name, Description: tool.Description, InputSchema: tool.InputSchema}, handle)
	return nil
}

func (g *gateway) use(ctx context.Context, tool client.OfferedTool, arguments json.RawMessage) (*mcp.CallToolResult, error) {
	use := client.ToolUse{Server: tool.Server, Tool: tool.Name, Arguments: arguments, CallID: g.id, Attempt: g.place.Attempt, Branch: g.place.Branch}
	if !tool.MutatesState {
		return g.resultOf(g.send(ctx, use))
	}
	// The server refuses arguments that have no hash, and says why.
	hash, _ := client.Action{Tool: tool.Server, Action: tool.Name, MutatesState: true, Parameters: arguments}.Hash()
	g.acting.Lock()
	defer g.acting.Unlock()
	use.Once = g.once(hash, g.done[hash])
	answer, err := g.send(ctx, use)
	// After any other end, such as the agent's giving up on the wait, an equal use is the same action.
	if err == nil && ctx.Err() == nil && (answer.Status == "succeeded" || answer.Status == "failed") {
		g.done[hash]++
	}
	return g.resultOf(answer, err)
}

func (g *gateway) send(ctx context.Context, use client.ToolUse) (answer client.ToolAnswer, err error) {
	err = g.untilDecided(ctx, func(ctx context.Context, _ bool) (bool, error) {
		answer, err = g.api.UseTool(ctx, use)
		return err == nil && answer.Status != "pending", err
	})
	return answer, err
}

func (g *gateway) resultOf(answer client.ToolAnswer, err error) (*mcp.CallToolResult, error) {
	problem, isProblem := errors.AsType[*client.Problem](err)
	switch {
	case isProblem && isAboutTheRequest(problem):
		return toolText(problem.Detail, true), nil
	case isProblem:
		g.fail(err)
		return nil, err
	case err != nil:
		return nil, err
	case answer.Status != "succeeded":
		return toolText(strings.TrimSuffix(answer.Status+": "+answer.Detail, ": "), true), nil
	}
	var result mcp.CallToolResult
	if json.Unmarshal(answer.Result, &result) == nil && len(result.Content) > 0 {
		return &mcp.CallToolResult{Content: result.Content, IsError: result.IsError}, nil
	}
	// A person who resolves an action need not give what the tool would have.
	return toolText(cmp.Or(string(answer.Result), "null"), result.IsError), nil
}

func toolText(text string, isError bool) *mcp.CallToolResult {
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}, IsError: isError}
}
