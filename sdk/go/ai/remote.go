package ai

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/parley/parley/sdk/go/agent"
	"github.com/parley/parley/sdk/go/client"
	"github.com/parley/parley/sdk/go/internal/wire"
)

// Mesh offers the functions of an agent, or one agent.function. Each use is a child call.
func Mesh(target string) Tool {
	id, only, _ := strings.Cut(target, ".")
	return Tool{func(ctx context.Context) (tools []tool, _ error) {
		functions, err := listed(ctx, "mesh "+target, func(ctx context.Context) ([]client.Function, error) {
			found, err := client.Do[client.Agent](ctx, agent.Client(ctx), http.MethodGet, client.Path("/v1/agents/%s", id), nil)
			return slices.DeleteFunc(found.Functions, func(f client.Function) bool { return only != "" && f.Name != only }), err
		})
		for _, f := range functions {
			tools = append(tools, newTool(id+"__"+f.Name, f.Description, f.InputSchema, func(ctx context.Context, input json.RawMessage) (any, error) {
				result, err := agent.Call[json.RawMessage](ctx, id+"."+f.Name, input)
				return result, asToolError(err)
			}))
		}
		return tools, err
	}}
}

// Gateway offers the pinned tools of an MCP server behind the gateway, or one server.tool.
func Gateway(target string) Tool {
	server, only, _ := strings.Cut(target, ".")
	return Tool{func(ctx context.Context) (tools []tool, _ error) {
		offered, err := listed(ctx, "gateway "+target, func(ctx context.Context) ([]agent.GatewayTool, error) {
			all, err := agent.GatewayTools(ctx)
			return slices.DeleteFunc(all, func(t agent.GatewayTool) bool { return t.Server != server || only != "" && t.Name != only }), err
		})
		for _, t := range offered {
			tools = append(tools, newTool(server+"__"+t.Name, t.Description, t.InputSchema, func(ctx context.Context, input json.RawMessage) (any, error) {
				return useGateway(ctx, t, input)
			}))
		}
		return tools, err
	}}
}

// listed records a list of tools, so that a rerun still has one that it was using when that is no longer offered.
func listed[T any](ctx context.Context, what string, list func(context.Context) ([]T, error)) ([]T, error) {
	if agent.Client(ctx) == nil {
		return nil, errors.New("the tools of the mesh and of the gateway work only inside an agent's function or handler")
	}
	return agent.RepeatableStep(ctx, "tools:"+what, func(ctx context.Context) ([]T, error) {
		tools, err := list(ctx)
		if err == nil && len(tools) == 0 {
			err = fmt.Errorf("there are no tools for this agent in the %s", what)
		}
		return tools, err
	})
}

func asToolError(err error) error {
	if isRefusal(err) {
		return ToolError("%v", err)
	}
	return err
}

func useGateway(ctx context.Context, t agent.GatewayTool, input json.RawMessage) (string, error) {
	outcome, err := t.Use(ctx, input)
	if err != nil {
		return "", asToolError(err)
	}
	if outcome.Status != "succeeded" {
		return "", ToolError("%s", strings.TrimSuffix(outcome.Status+": "+outcome.Detail, ": "))
	}
	// A person who resolves an action need not give what the tool would have.
	result, _ := wire.As[mcpResult](outcome.Result)
	if result.IsError {
		return "", ToolError("%s", result.text())
	}
	return cmp.Or(result.text(), string(outcome.Result)), nil
}

type mcpResult struct {
	Content []struct {
		Type, Text string
		Resource   struct{ Text string }
	}
	IsError bool
}

func (r mcpResult) text() string {
	parts := make([]string, len(r.Content))
	for i, part := range r.Content {
		parts[i] = cmp.Or(part.Text, part.Resource.Text, "["+part.Type+"]")
	}
	return strings.Join(parts, "\n")
}
