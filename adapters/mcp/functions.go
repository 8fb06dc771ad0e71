package mcp

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/parley/parley/domain/call"
	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/gateway"
	"github.com/parley/parley/handlers/agents"
	"github.com/parley/parley/handlers/paging"
)

const (
	separator = gateway.Separator
	// maxListed is more tools than a model can choose among. call_function reaches the rest.
	maxListed = 1000
)

// toolName is what the models' APIs take, which is less than MCP does.
var toolName = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)

// withFunctions adds agents' functions as a request needs them: all for a list, and one for a call.
func (s *toolServer) withFunctions(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
		switch request := request.(type) {
		case *mcp.ListToolsRequest:
			if err := s.addAllFunctions(ctx); err != nil {
				return nil, errors.New(s.explain(ctx, err))
			}
		case *mcp.CallToolRequest:
			// An unknown agent has no functions, and the library then says that there is no such tool.
			if id, _, isFunction := strings.Cut(request.Params.Name, separator); isFunction {
				agent, _ := s.Agents.Agent(ctx, s.by, id)
				s.addFunctions(agent)
			}
		}
		return next(ctx, method, request)
	}
}

func (s *toolServer) addAllFunctions(ctx context.Context) error {
	if s.searchOnly {
		return nil
	}
	ctx, done := s.onlyReading(ctx)
	defer done()
	listed := 0
	return s.eachAgent(ctx, func(agent agents.Agent) (more bool) {
		listed += s.addFunctions(agent)
		return listed < maxListed
	})
}

func (s *toolServer) eachAgent(ctx context.Context, visit func(agents.Agent) (more bool)) error {
	for want := (paging.Request{Limit: maxListed}); ; {
		page, err := s.Agents.Agents(ctx, agents.AgentFilter{}, want)
		if err != nil {
			return err
		}
		for _, agent := range page.Items {
			if !visit(agent) {
				return nil
			}
		}
		if want.After = page.Next; page.Next == "" {
			return nil
		}
	}
}

// functionTool is an agent's function as a tool.
type functionTool struct {
	*mcp.Tool
	target string
	// wrapped says that the function's input is the argument input.
	wrapped bool
}

// functionsOf has none for an agent with the name of a server, whose tools it could otherwise pose as.
func (s *toolServer) functionsOf(agent agents.Agent) (tools []functionTool) {
	for _, f := range agent.Functions {
		name := agent.ID + separator + f.Name
		// An id that holds the separator is left out, or its function could take the name of another agent's.
		if before, _, _ := strings.Cut(name, separator); before != agent.ID || !toolName.MatchString(name) || slices.Contains(s.servers, before) {
			continue
		}
		schema, wrapped := argumentsOf(f.InputSchema)
		description := cmp.Or(f.Description, "The "+string(f.Kind)+" "+f.Name+" of the agent "+agent.ID+".")
		tools = append(tools, functionTool{&mcp.Tool{Name: name, Description: description, InputSchema: schema}, agent.ID + "." + f.Name, wrapped})
	}
	return tools
}

func (s *toolServer) addFunctions(agent agents.Agent) (added int) {
	tools := s.functionsOf(agent)
	for _, tool := range tools {
		addTool(s, func(ctx context.Context, input codec.Raw) (answer, error) {
			if tool.wrapped {
				var arguments struct {
					Input codec.Raw `json:"input"`
				}
				if err := codec.Decode(input, &arguments); err != nil {
					return answer{}, err
				}
				input = arguments.Input
			}
			return s.call(ctx, call.Request{Target: tool.target, Input: input})
		}, tool.Tool)
	}
	return len(tools)
}
