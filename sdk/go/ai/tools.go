package ai

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/parley/parley/sdk/go/agent"
	"github.com/parley/parley/sdk/go/client"
	"github.com/parley/parley/sdk/go/internal/schema"
	"github.com/parley/parley/sdk/go/internal/wire"
)

const (
	// maxTools is OpenAI's limit, and more than a model chooses well among.
	maxTools = 128
	// maxResultRunes keeps one result from filling the model's context.
	maxResultRunes = 100_000
	maxNameBytes   = 64
)

var notInAName = regexp.MustCompile(`[^A-Za-z0-9_-]`)

// refusals are the codes with which Parley says no to what a model has asked for, and nothing has happened.
var refusals = []string{
	"invalid_input", "malformed_json", "policy_denied", "forbidden", "consent_exceeded", "approval_expired", "once_taken",
	"unknown_agent", "unknown_function", "not_found",
}

// isRefusal also counts a field that is invalid, if the model chose it, as with an amount that a budget cannot add up.
func isRefusal(err error) bool {
	if problem, ok := errors.AsType[*client.Problem](err); ok && problem.Code == "invalid_field" {
		return strings.HasPrefix(problem.Field, "parameters") || problem.Field == "resource"
	}
	return slices.Contains(refusals, client.Code(err))
}

// Tool is one or more tools for a model, from Func, Mesh or Gateway.
type Tool struct {
	list func(context.Context) ([]tool, error)
}

type tool struct {
	ToolSpec
	// wrapped says that what it takes is the argument input.
	wrapped bool
	run     func(ctx context.Context, input json.RawMessage) (any, error)
}

// newTool changes a name that the providers would refuse, and keeps it apart from others.
func newTool(name, description string, inputSchema json.RawMessage, run func(context.Context, json.RawMessage) (any, error)) tool {
	if safe := notInAName.ReplaceAllString(name, "_"); safe != name || len(name) > maxNameBytes {
		name = fmt.Sprintf("%.55s_%.4x", safe, sha256.Sum256([]byte(name)))
	}
	object, wrapped := schema.ForTool(decoded(inputSchema))
	return tool{ToolSpec{name, description, object}, wrapped, run}
}

// Func makes a tool of a function, such as one from agent.Protect. The model is told of arguments that do not fit In,
// of a refusal by the guard, and of an error that says that nothing was done. Any other error ends the conversation.
func Func[In, Out any](name, description string, run func(context.Context, In) (Out, error)) Tool {
	wanted, err := shapeOf[In]()
	return Tool{func(context.Context) ([]tool, error) {
		if err != nil {
			return nil, fmt.Errorf("the tool %s: %w", name, err)
		}
		return []tool{newTool(name, description, wanted.encoded, func(ctx context.Context, input json.RawMessage) (any, error) {
			in, err := parse[In](input, wanted)
			if err != nil {
				return nil, ToolError("the arguments do not fit the schema: %v", err)
			}
			return run(ctx, in)
		})}, nil
	}}
}

func gather(ctx context.Context, sources []Tool) (all []tool, _ error) {
	for _, source := range sources {
		tools, err := source.list(ctx)
		if err != nil {
			return nil, err
		}
		if len(all)+len(tools) > maxTools {
			return nil, fmt.Errorf("a model can have at most %d tools; name those that it needs", maxTools)
		}
		for _, t := range tools {
			if slices.ContainsFunc(all, func(other tool) bool { return other.Name == t.Name }) {
				return nil, fmt.Errorf("there are two tools named %s", t.Name)
			}
			all = append(all, t)
		}
	}
	return all, nil
}

// use returns an error only where the conversation cannot go on.
func use(ctx context.Context, tools []tool, call ToolCall) (ToolResult, error) {
	result, err := run(ctx, tools, call)
	if err != nil && ctx.Err() == nil && isForModel(err) {
		return ToolResult{ID: call.ID, Text: shortened(cmp.Or(err.Error(), "it failed")), IsError: true}, nil
	}
	if err != nil {
		return ToolResult{}, err
	}
	encoded, err := wire.Encode(result)
	text := string(encoded)
	if strings.HasPrefix(text, `"`) {
		text, err = wire.As[string](encoded)
	}
	return ToolResult{ID: call.ID, Text: shortened(text)}, err
}

func run(ctx context.Context, tools []tool, call ToolCall) (any, error) {
	at := slices.IndexFunc(tools, func(t tool) bool { return t.Name == call.Name })
	if at < 0 {
		return nil, ToolError("there is no tool %s", call.Name)
	}
	t := tools[at]
	input := json.RawMessage(cmp.Or(strings.TrimSpace(call.Arguments), "{}"))
	if !json.Valid(input) || input[0] != '{' {
		return nil, ToolError("the arguments are not a JSON object")
	}
	input = withoutNulls(t.Schema, input)
	if t.wrapped {
		members, _ := wire.As[map[string]json.RawMessage](input) // It is an object.
		if input = members["input"]; input == nil {
			return nil, ToolError("the argument input is missing")
		}
	}
	return t.run(ctx, input)
}

// isForModel reports whether an error is a refusal. After any other the tool may have acted,
// and a model that asked again in other words would have it act twice.
func isForModel(err error) bool {
	if agent.Declined(err) {
		return true
	}
	if failure, ok := errors.AsType[*client.Failure](err); ok {
		return slices.Contains([]string{"tool_error", "invalid_input", "NotAllowed"}, failure.Code)
	}
	if _, ok := errors.AsType[*client.Problem](err); ok {
		return errors.Is(err, agent.ErrNotAllowed) && isRefusal(err)
	}
	cutShort := client.Temporary(err) || errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded)
	return errors.Is(err, agent.ErrNotAllowed) && !cutShort
}

func shortened(text string) string {
	if start := fmt.Sprintf("%.*s", maxResultRunes, text); len(start) < len(text) {
		return start + "\n[The rest is left out.]"
	}
	return text
}
