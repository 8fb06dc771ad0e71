package e2e

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// upstream is an MCP server on the official SDK. Its tools say what they were given, and count their runs.
type upstream struct {
	*httptest.Server
	mcp *mcp.Server
	// gate sees each request first, and reports whether it has answered it.
	gate atomic.Pointer[func(http.ResponseWriter, *http.Request) bool]

	mu   sync.Mutex
	runs map[string][]string
}

func newUpstream(t *testing.T) *upstream { return upstreamOf(t, true) }

// upstreamOf speaks 2026-07-28 if it is stateless, and otherwise 2025-11-25.
func upstreamOf(t *testing.T, stateless bool) *upstream {
	u := &upstream{mcp: mcp.NewServer(&mcp.Implementation{Name: "bank"}, nil), runs: map[string][]string{}}
	u.tool("pay", "Pays.", nil)
	u.tool("look", "Looks.", nil)
	handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return u.mcp },
		&mcp.StreamableHTTPOptions{Stateless: stateless, PropagateRequestCancellation: true})
	u.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if gate := u.gate.Load(); gate == nil || !(*gate)(w, r) {
			handler.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(func() {
		u.CloseClientConnections()
		u.Close()
	})
	return u
}

func (u *upstream) guard(gate func(http.ResponseWriter, *http.Request) bool) { u.gate.Store(&gate) }

func said(text string) *mcp.CallToolResult {
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}}
}

// tool adds one, or replaces it. Without a handler it echoes its arguments.
func (u *upstream) tool(name, description string, handle mcp.ToolHandler) {
	schema := json.RawMessage(`{"type":"object","properties":{"cents":{"type":"integer"}}}`)
	u.mcp.AddTool(&mcp.Tool{Name: name, Description: description, InputSchema: schema, Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true}},
		func(ctx context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			u.mu.Lock()
			u.runs[name] = append(u.runs[name], string(r.Params.Arguments))
			u.mu.Unlock()
			if handle != nil {
				return handle(ctx, r)
			}
			result := said(string(r.Params.Arguments))
			result.StructuredContent = r.Params.Arguments
			return result, nil
		})
}

func (u *upstream) ran(name string) []string {
	u.mu.Lock()
	defer u.mu.Unlock()
	return slices.Clone(u.runs[name])
}

const (
	trustedServer = `"trust":"trusted_internal_unsigned"`
	payPin        = `{"name":"pay"}`
	lookPin       = `{"name":"look","mutates_state":false}`
	heldPin       = `{"name":"pay","at_least":"require_approval"}`
)

// front puts a server behind the gateway, for the agent bot.
func (s *server) front(name, url string, fields ...string) response {
	return s.ok("PUT /v1/servers/"+name, object(append(fields, `"url":"`+url+`"`, `"agents":["bot"]`)...))
}

func (s *server) pin(name string, pins ...string) {
	s.ok("POST /v1/servers/"+name+"/pin", `{"tools":[`+strings.Join(pins, ",")+`]}`)
}

// permitOwnWork spares the approval that the default policy wants for each mutation.
func (s *server) permitOwnWork() {
	s.policy("own", `permit (principal, action, resource) when { context.trust_level == "trusted_internal_unsigned" };`)
}

// bank is a trusted upstream with those pins, and the agent that may use it.
func (s *server) bank(pins ...string) (*upstream, holder) {
	u := newUpstream(s.t)
	s.permitOwnWork()
	s.front("bank", u.URL, trustedServer)
	s.pin("bank", pins...)
	return u, s.agent("bot")
}

var mcpHeaders = []string{"Content-Type: application/json", "Accept: application/json, text/event-stream", "Mcp-Protocol-Version: 2025-11-25"}

func rpcBody(method, params string) string {
	return `{"jsonrpc":"2.0","id":1,"method":"` + method + `","params":` + params + `}`
}

func toolCall(tool, arguments string) string {
	return rpcBody("tools/call", `{"name":"`+tool+`","arguments":`+arguments+`}`)
}

// useTool calls a tool at /mcp/<at>.
func (h holder) useTool(at, tool, arguments string) response {
	return h.ok("POST /mcp/"+at, toolCall(tool, arguments), mcpHeaders...)
}

func (h holder) bankTools() string {
	return h.ok("POST /mcp/bank", rpcBody("tools/list", "{}"), mcpHeaders...).at("result.tools.#.name")
}

// words is all the text of a result, or the message of an error.
func (r response) words() (text string) {
	for _, part := range r.Get("result.content.#.text").Array() {
		text += part.Str
	}
	return text + r.Get("error.message").Str
}

// awaitApproval returns the one that is pending.
func (s *server) awaitApproval() (a asked) {
	eventually(s.t, "an approval is asked for", func() bool {
		pending := s.get("/v1/approvals?status=pending").Get("items.0")
		a = asked{pending.Get("id").Str, pending.Get("action_hash").Str}
		return pending.Exists()
	})
	return a
}

// inBackground sends a request that may wait, or be cut off.
func (h holder) inBackground(ctx context.Context, route, body string, headers ...string) <-chan response {
	answer, c := make(chan response, 1), h.client()
	go func() {
		r, _ := c.within(ctx, route, body, headers...) // One that is cut off has no status.
		answer <- r
	}()
	return answer
}

func (h holder) mcpAt(path string, options *mcp.ClientOptions, version string) *mcp.ClientSession {
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, options).Connect(h.server.t.Context(),
		&mcp.StreamableClientTransport{Endpoint: h.server.url + path, HTTPClient: &http.Client{Transport: h}}, &mcp.ClientSessionOptions{ProtocolVersion: version})
	require.NoError(h.server.t, err)
	assert.Equal(h.server.t, version, session.InitializeResult().ProtocolVersion)
	h.server.t.Cleanup(func() { _ = session.Close() })
	return session
}
