// Package mcp shows the mesh to MCP clients as tools. It only translates: each
// tool calls the handler of its REST route, as the holder of the request's token.
package mcp

import (
	"context"
	"net/http"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/handlers"
)

// Handler serves streamable HTTP. It keeps no sessions, so any node can take any request.
func Handler(app *handlers.App, version string, explain func(context.Context, error) string) func(http.ResponseWriter, *http.Request, handlers.Caller) {
	return func(w http.ResponseWriter, r *http.Request, by handlers.Caller) {
		// One request can hold several calls.
		by.Key = ""
		s := &session{mcp.NewServer(&mcp.Implementation{Name: "parley", Version: version}, nil), app, by, explain}
		s.addMeshTools()
		if by.NeedAgentOr(access.SendAsKey) == nil {
			s.AddReceivingMiddleware(s.withFunctions)
		}
		// A token, which no other site's page can send, makes the check on Host needless, and behind a proxy it is wrong.
		options := &mcp.StreamableHTTPOptions{Stateless: true, JSONResponse: true, DisableLocalhostProtection: true}
		mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return s.Server }, options).ServeHTTP(w, r)
	}
}

// session is the tools of one caller, for one request.
type session struct {
	*mcp.Server
	app     *handlers.App
	by      handlers.Caller
	explain func(context.Context, error) string
}

// add gives results as text, since clients read structured ones as floats.
func add[A any](s *session, tool *mcp.Tool, run func(context.Context, A) (result any, failed bool, err error)) {
	s.AddTool(tool, func(ctx context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		var (
			arguments A
			result    any
			text      []byte
			failed    bool
		)
		given := request.Params.Arguments
		if len(given) == 0 || string(given) == "null" {
			given = []byte("{}")
		}
		err := codec.Decode(given, &arguments)
		if err == nil {
			result, failed, err = run(ctx, arguments)
		}
		if err == nil {
			text, err = codec.Encode(result)
		}
		if err != nil {
			text, failed = []byte(s.explain(ctx, err)), true
		}
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: string(text)}}, IsError: failed}, nil
	})
}
