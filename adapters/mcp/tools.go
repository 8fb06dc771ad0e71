package mcp

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/call"
	"github.com/parley/parley/domain/mesh"
	"github.com/parley/parley/handlers"
	"github.com/parley/parley/projections"
)

const (
	// callPatience stays inside the minute after which many clients give up.
	callPatience = 50 * time.Second
	agentsPage   = 50
	queryRows    = 1000
)

func tool(name, description string, readOnly bool, properties string, required ...string) *mcp.Tool {
	return &mcp.Tool{Name: name, Description: description, Annotations: &mcp.ToolAnnotations{ReadOnlyHint: readOnly},
		InputSchema: map[string]any{"type": "object", "properties": json.RawMessage("{" + properties + "}"), "required": append([]string{}, required...)}}
}

type (
	discovery struct {
		projections.AgentFilter
		After string `json:"after"`
	}
	aboutCall struct {
		ID string `json:"id"`
	}
	// progress is a call that has not ended.
	progress struct {
		ID     string      `json:"id"`
		Status call.Status `json:"status"`
		Hint   string      `json:"hint"`
	}
)

func (s *session) addMeshTools() {
	add(s, tool("find_agents", "List agents with their capabilities and functions. Pass next as after for more.", true,
		`"capability":{"type":"string"},"function":{"type":"string"},"status":{"enum":["online","offline"]},"after":{"type":"string"}`),
		func(ctx context.Context, d discovery) (any, bool, error) {
			agents, err := s.app.Agents(ctx, d.AgentFilter, handlers.Paging{After: d.After, Limit: agentsPage})
			return agents, false, err
		})
	if s.by.NeedAgentOr(access.SendAsKey) == nil {
		s.addActingTools()
	}
	if s.by.Can(access.Query) {
		add(s, tool("query", "Run one read-only SELECT in SQLite's dialect. Times are UTC, like 2030-01-31 09:00:00.000. The views:"+s.views(), true,
			`"sql":{"type":"string"},"limit":{"type":"integer"}`, "sql"),
			func(ctx context.Context, q handlers.SQL) (any, bool, error) {
				q.Limit = cmp.Or(q.Limit, queryRows)
				table, err := s.app.QueryTable(ctx, s.by, q)
				return table, false, err
			})
	}
}

func (s *session) views() string {
	var text strings.Builder
	for _, v := range projections.PublicViews {
		fmt.Fprintf(&text, "\n%s(%s)", v.Name, strings.Join(v.Readable(s.by.Can(access.ReadAll)), ", "))
	}
	return text.String()
}

func (s *session) addActingTools() {
	add(s, tool("send_message", "Send a payload to an agent (to), to the holders of a capability, or to all (pattern broadcast).", false,
		`"to":{"type":"string"},"capability":{"type":"string"},"pattern":{"enum":["broadcast"]},"payload":{}`, "payload"),
		func(ctx context.Context, letter mesh.Letter) (any, bool, error) {
			sent, err := s.app.Send(ctx, s.by, letter)(ctx)
			return sent, false, err
		})
	add(s, tool("call_function", "Call agent.function (target), or a function on any holder of a capability, and wait for its result.", false,
		`"target":{"type":"string"},"capability":{"type":"string"},"function":{"type":"string"},"input":{}`), s.call)
	add(s, tool("await_call", "Wait for the result of a call that had not ended.", true, `"id":{"type":"string"}`, "id"),
		func(ctx context.Context, c aboutCall) (any, bool, error) { return s.await(ctx, c.ID) })
}

func (s *session) call(ctx context.Context, request call.Request) (any, bool, error) {
	placed, err := s.app.Call(ctx, s.by, request)(ctx)
	if err != nil {
		return nil, true, err
	}
	return s.await(ctx, placed.ID)
}

func (s *session) await(ctx context.Context, id string) (any, bool, error) {
	switch state, err := s.app.AwaitOutcome(ctx, s.by, id, callPatience); {
	case err != nil:
		return nil, true, err
	case state.Status.Open():
		return progress{id, state.Status, "It has not ended. Use await_call with this id, and do not call it again."}, false, nil
	case state.Status != call.StatusSucceeded:
		return state.Error, true, nil
	default:
		return state.Result, false, nil
	}
}
