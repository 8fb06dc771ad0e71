package e2e

import (
	"encoding/json"
	"net/http"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
)

// RoundTrip sends a request with the holder's token.
func (h holder) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+h.token)
	return http.DefaultTransport.RoundTrip(r)
}

type mcpUser struct {
	*mcp.ClientSession
	t *testing.T
}

func (h holder) mcp() mcpUser {
	t := h.server.t
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).
		Connect(t.Context(), &mcp.StreamableClientTransport{Endpoint: h.server.url + "/mcp", HTTPClient: &http.Client{Transport: h}}, nil)
	require.NoError(t, err)
	t.Cleanup(func() { _ = session.Close() })
	return mcpUser{session, t}
}

func (u mcpUser) toolNames() (names []string) {
	for tool, err := range u.Tools(u.t.Context(), nil) {
		require.NoError(u.t, err)
		names = append(names, tool.Name)
	}
	return names
}

func (u mcpUser) use(name, arguments string, fails bool) string {
	u.t.Helper()
	result, err := u.CallTool(u.t.Context(), &mcp.CallToolParams{Name: name, Arguments: json.RawMessage(arguments)})
	require.NoError(u.t, err)
	text := result.Content[0].(*mcp.TextContent).Text
	require.Equal(u.t, fails, result.IsError, text)
	return text
}

func TestMCPShowsTheMeshUnderTheCallersRole(t *testing.T) {
	s := serve(t)
	s.host(calculator())
	ann, bob := s.agent("ann"), s.agent("bob", `"capabilities":["review"]`)
	client{t: t, url: s.url}.do("POST /mcp", "{}").refused(401, "unauthenticated", "Authorization")

	asAgent := ann.mcp()
	assert.Subset(t, asAgent.toolNames(), []string{"find_agents", "send_message", "call_function", "await_call", "calc__maths_add"})
	assert.NotContains(t, asAgent.toolNames(), "query")
	assert.Equal(t, "616581622363398143", asAgent.use("calc__maths_add", `{"a":616581622363398142,"b":1}`, false))
	assert.Equal(t, `"HI"`, asAgent.use("calc__shout", `{"input":"hi"}`, false))
	assert.Equal(t, `"HO"`, asAgent.use("call_function", `{"target":"calc.shout","input":"ho"}`, false))
	assert.Equal(t, `"HO"`, asAgent.use("await_call", `{"id":`+s.get("/v1/calls").at("items.0.id")+`}`, false))
	assert.Contains(t, asAgent.use("calc__maths_add", `{"a":"one","b":1}`, true), "integer")
	assert.Contains(t, asAgent.use("calc__panic", `{}`, true), "oops")
	assert.Equal(t, `["bob"]`, gjson.Get(asAgent.use("find_agents", `{"capability":"review"}`, false), "items.#.id").Raw)
	assert.Contains(t, asAgent.use("find_agents", `{"status":"active"}`, true), "must be online or offline")
	asAgent.use("send_message", `{"to":"bob","payload":"hello"}`, false)
	assert.Equal(t, `["agent:ann","hello"]`, bob.next().at("[authid,data]"))

	asAnalyst := s.key("analyst").mcp()
	assert.ElementsMatch(t, []string{"find_agents", "query"}, asAnalyst.toolNames())
	assert.Equal(t, "[[3]]", gjson.Get(asAnalyst.use("query", `{"sql":"select count(*) from agents"}`, false), "rows").Raw)
	asAnalyst.use("query", `{"sql":"delete from agents"}`, true)
	_, err := asAnalyst.CallTool(t.Context(), &mcp.CallToolParams{Name: "calc__shout", Arguments: map[string]string{"input": "hi"}})
	require.ErrorContains(t, err, "unknown tool")
}

func TestAToolsResultFitsTheClientsRevisionOfMCP(t *testing.T) {
	ann := serve(t).agent("ann")
	findAgents := func(revision, meta string) response {
		return ann.do("POST /mcp", rpcBody("tools/call", `{"name":"find_agents","_meta":{`+meta+`}}`),
			"Content-Type: application/json", "Accept: application/json, text/event-stream",
			"Mcp-Protocol-Version: "+revision, "Mcp-Method: tools/call", "Mcp-Name: find_agents")
	}
	assert.JSONEq(t, `["content"]`, findAgents("2025-06-18", "").at("result.@keys"))

	stateless := findAgents("2026-07-28", `"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}`)
	assert.JSONEq(t, `["complete","text","parley"]`, stateless.at(`result.[resultType,content.0.type,_meta.*serverInfo.name]`))
}
