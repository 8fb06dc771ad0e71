// Package mcp shows the mesh to MCP clients as tools. It only translates: each
// tool calls the handler of its REST route, as the holder of the request's token.
package mcp

import (
	"bytes"
	"cmp"
	"context"
	"net/http"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/rs/zerolog"

	"github.com/parley/parley/adapters/edge"
	"github.com/parley/parley/adapters/rest"
	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/handlers/agents"
	"github.com/parley/parley/handlers/calls"
	"github.com/parley/parley/handlers/command"
	"github.com/parley/parley/handlers/gateway"
	memories "github.com/parley/parley/handlers/memory"
	"github.com/parley/parley/handlers/messages"
	"github.com/parley/parley/handlers/query"
	"github.com/parley/parley/internal/quota"
)

// Services are the features behind the tools.
type Services struct {
	Agents   *agents.Service
	Messages *messages.Service
	Calls    *calls.Service
	Query    *query.Service
	Memory   *memories.Service
	Gateway  *gateway.Service
}

// endpoint is what all requests share.
type endpoint struct {
	Services
	version string
	explain func(context.Context, error) string
	logger  zerolog.Logger
	running cancellable
}

// Mount serves streamable HTTP at /mcp, and at /mcp/{name} for one server. It keeps no sessions, so any node can take any request.
func Mount(server *rest.Server, services Services, version string, logger zerolog.Logger) {
	e := &endpoint{Services: services, version: version, explain: server.Explain, logger: logger}
	server.Mount("/mcp", e.serveMesh)
	server.Mount("/mcp/{name}", e.serveOne)
}

func (e *endpoint) serveMesh(w http.ResponseWriter, r rest.ForeignRequest, allowance *edge.Allowance) (err error) {
	s, err := e.newServer(r, allowance)
	if err != nil {
		return err
	}
	switch mode := r.URL.Query().Get("tools"); mode {
	case "", "search":
		s.searchOnly = mode != ""
	default:
		return fault.InvalidField.At("tools", "can only be search")
	}
	if s.servers, err = e.Gateway.Servers(r.Context(), s.by); err != nil {
		return err
	}
	// Without sessions there is nobody to tell of a change, so clients must not wait for word of one.
	s.declare(&mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{ListChanged: false}})
	s.addMeshTools()
	s.AddReceivingMiddleware(s.withTextResults)
	if s.mayAct() {
		s.AddReceivingMiddleware(s.withServers, s.withFunctions)
	}
	s.deliver(w, s.serveBySDK)
	return nil
}

func (e *endpoint) newServer(r rest.ForeignRequest, allowance *edge.Allowance) (*toolServer, error) {
	wait, err := edge.ParseWait(cmp.Or(r.URL.Query().Get("wait"), actionWait.String()))
	// One request can hold several calls, which must not share an idempotency key.
	r.By.Key = ""
	return &toolServer{endpoint: e, by: r.By, allowance: allowance, request: r, wait: wait}, err
}

func (e *endpoint) implementation() *mcp.Implementation {
	return &mcp.Implementation{Name: "parley", Version: e.version}
}

// declare makes the SDK's server.
func (s *toolServer) declare(capabilities *mcp.ServerCapabilities) {
	s.Server = mcp.NewServer(s.implementation(), &mcp.ServerOptions{
		Capabilities: capabilities,
		// Each token has tools of its own.
		SetCacheable: func(_ context.Context, _ mcp.Request, c *mcp.Cacheable) { c.CacheScope = "private" },
	})
}

func (s *toolServer) serveBySDK(w http.ResponseWriter) {
	// The edge has checked Origin and the size of the body. The SDK's check of Host would refuse everyone behind a proxy.
	options := &mcp.StreamableHTTPOptions{Stateless: true, JSONResponse: true, DisableLocalhostProtection: true, MaxRequestBodyBytes: -1}
	if len(s.servers) > 0 {
		s.noteCancellation(w)
		// Only a stream can carry progress.
		options.JSONResponse = !bytes.Contains(s.request.Data, []byte(`"progressToken"`))
	}
	mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return s.Server }, options).ServeHTTP(w, s.request.Request)
}

// toolServer has the tools of one caller, for one request.
type toolServer struct {
	*mcp.Server
	*endpoint
	by        command.Caller
	allowance *edge.Allowance
	request   rest.ForeignRequest
	// wait is how long a call through the gateway waits for its action.
	wait time.Duration
	// servers are those behind the gateway that the caller may use.
	servers []string
	// searchOnly leaves the tools of agents and servers out of the list.
	searchOnly bool
	delivery   delivery
}

func (s *toolServer) mayAct() bool { return s.by.NeedAgentOr(access.SendAsKey) == nil }

// onlyReading puts work that stores nothing under the quota. Call done when it has finished reading.
// What it read stays charged until the answer has been sent. Each call of a batch has an account of its own.
func (s *toolServer) onlyReading(ctx context.Context) (_ context.Context, done func()) {
	account := &quota.Account{Copies: copiesOfText}
	s.allowance.OpenAccount(account)
	return quota.With(ctx, account), func() { context.AfterFunc(s.request.Context(), account.Release) }
}

// answer is what a tool returns. It is failed if the tool ran a function and the function failed.
type answer struct {
	value  any
	failed bool
}

// addTool gives results as text, since clients read the numbers of structured ones as floats.
func addTool[A any](s *toolServer, run func(context.Context, A) (answer, error), tool *mcp.Tool) {
	s.AddTool(tool, func(ctx context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		if tool.Annotations != nil && tool.Annotations.ReadOnlyHint {
			var done func()
			ctx, done = s.onlyReading(ctx)
			defer done()
		}
		text, failed, err := runTool(ctx, run, request.Params.Arguments)
		if err != nil {
			text, failed = s.explain(ctx, err), true
		}
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}, IsError: failed}, nil
	})
}

func runTool[A any](ctx context.Context, run func(context.Context, A) (answer, error), given []byte) (text string, failed bool, err error) {
	if len(given) == 0 || string(given) == "null" {
		given = []byte("{}")
	}
	var arguments A
	if err := codec.Decode(given, &arguments); err != nil {
		return "", false, err
	}
	result, err := run(ctx, arguments)
	if err != nil {
		return "", false, err
	}
	encoded, err := codec.Encode(result.value)
	return string(encoded), result.failed, err
}
