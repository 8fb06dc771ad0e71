package e2e

import (
	"bufio"
	"fmt"
	"io/fs"
	"maps"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheLifeOfAKey(t *testing.T) {
	s := serve(t)
	brief, ended, revoked := s.key("analyst", `"ttl":"300ms"`), s.key("auditor", `"ttl":"1h"`), s.key("enroller", `"capabilities":["read"]`)
	ended.ok("GET /v1/keys", "")
	worker := s.holderOf(revoked.ok("POST /v1/agents", `{"id":"worker","capabilities":["read"]}`))
	revoked.do("POST /v1/agents", `{"id":"payer","capabilities":["pay"]}`).refused(403, "forbidden", "capabilities")

	assert.Equal(t, `"expired"`, s.ok("POST /v1/keys/"+ended.id+"/expire", "").at("status"))
	ended.do("GET /v1/mesh", "").refused(401, "token_expired", "")
	s.ok("POST /v1/keys/"+revoked.id+"/revoke", "")
	revoked.do("GET /v1/mesh", "").refused(401, "token_revoked", "")
	worker.beat()
	eventually(t, "the key's end", func() bool { return brief.do("GET /v1/mesh", "").at("code") == `"token_expired"` })

	keys := s.get("/v1/keys")
	root := keys.Get(`items.#(issued_by=="system").id`).Str
	assert.Equal(t, `["revoked","key:`+root+`"]`, keys.at(`items.#(role=="enroller").[status,issued_by]`))
	assert.NotContains(t, keys.body, "parley_")

	// Revoking the server's own admin key is how its token is rotated.
	old := s.client
	s.ok("POST /v1/keys/"+root+"/revoke", "")
	s.restart()
	assert.NotEqual(t, old.token, s.token)
	holder{s, root, old.token}.do("GET /v1/keys", "").refused(401, "token_revoked", "")
}

func TestARequestThatWasOnItsWayIsCheckedAgain(t *testing.T) {
	s := serve(t)
	for route, c := range map[string]struct {
		by            holder
		shutOut, body string
	}{
		"/v1/keys":     {s.key("admin"), "/v1/keys/%s/revoke", `{"name":"back door","role":"admin"}`},
		"/v1/messages": {s.agent("alice"), "/v1/agents/%s/freeze", `{"pattern":"broadcast"}`},
	} {
		conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", strings.TrimPrefix(s.url, "http://"))
		require.NoError(t, err)
		fmt.Fprintf(conn, "POST %s HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer %s\r\nExpect: 100-continue\r\nContent-Length: %d\r\n\r\n", route, c.by.token, len(c.body))
		answers := bufio.NewReader(conn)
		status := func() int {
			answer, err := http.ReadResponse(answers, nil)
			require.NoError(t, err)
			require.NoError(t, answer.Body.Close())
			return answer.StatusCode
		}
		require.Equal(t, http.StatusContinue, status(), "the token has been checked once")
		s.ok("POST "+fmt.Sprintf(c.shutOut, c.by.id), "")
		fmt.Fprint(conn, c.body)
		assert.Contains(t, []int{401, 403}, status(), route)
		require.NoError(t, conn.Close())
	}
}

// The words of whoMay that are not roles.
const (
	// anyone is the holder of any valid token.
	anyone = "admin approver auditor analyst enroller agent"
	public = "public"
	// A route that is signed or signIn takes a proof of its own, and no token in its place.
	signed, signIn = "signed", "sign-in"
	// outputToken is for the route that takes one of those, and no other.
	outputToken = "output-token"
	// absent is what answers where there is no route.
	absent = "absent"
)

// whoMay has all that a server serves: routes, the tools at /mcp, and the commands of WebSocket and AMQP.
// Whatever names an agent, a call, an approval or a scope names another agent's. An agent that was
// granted a role, such as agent+auditor, may do what either may.
var whoMay = map[string]string{
	"GET /healthz": public, "GET /readyz": public,
	"GET /metrics":   "admin auditor analyst",
	"GET /v1/config": "admin auditor", "POST /v1/config/diff": "admin", "POST /v1/config/apply": "admin",
	"POST /v1/backups": "admin", "GET /v1/held": "admin", "GET /v1/held/{id}": "admin",
	"POST /v1/held/release": "admin", "POST /v1/held/{id}/release": "admin", "POST /v1/held/{id}/cancel": "admin",
	"GET /v1/keys": "admin auditor", "GET /v1/key-names": "admin approver auditor analyst",
	"POST /v1/keys": "admin", "POST /v1/keys/{id}/expire": "admin", "POST /v1/keys/{id}/revoke": "admin",
	"GET /v1/master-key": "admin auditor", "POST /v1/master-key/rotate": "admin", "POST /v1/master-key/retire": "admin", "POST /v1/keys/{id}/renew": "admin",
	"POST /v1/keys/{id}/hand-over": "admin", "POST /v1/agents/{id}/tokens": "admin", "POST /v1/agents/{id}/allow": "admin",
	"GET /v1/mesh": anyone, "GET /v1/agents": anyone, "GET /v1/agents/{id}": anyone,
	"POST /v1/agents":             "admin enroller",
	"DELETE /v1/agents/{id}":      "admin",
	"POST /v1/agents/{id}/freeze": "admin", "POST /v1/agents/{id}/unfreeze": "admin",
	"POST /v1/agents/{id}/revoke": "admin", "PUT /v1/agents/{id}/role": "admin",
	"GET /v1/agents/{id}/tokens":                    "admin auditor",
	"POST /v1/agents/{id}/tokens/{token_id}/revoke": "admin",
	"POST /v1/agents/{id}/heartbeat":                "admin",
	"GET /v1/agents/{id}/inbox":                     "admin auditor",
	"POST /v1/agents/{id}/inbox/fail":               "admin",
	"POST /v1/agents/{id}/inbox/renew":              "admin",
	"POST /v1/agents/{id}/inbox/release":            "admin",
	"POST /v1/agents/{id}/inbox/ack":                "admin",
	"GET /v1/agents/{id}/connect":                   "",
	"GET /v1/connect":                               anyone,
	"POST /v1/messages":                             "admin agent", "POST /v1/events": "admin agent",
	"GET /v1/events":                     "admin auditor agent",
	"GET /v1/events/{cursor}/recipients": "admin auditor", "GET /v1/dead-letters": "admin auditor",
	"POST /v1/agents/{id}/dead-letters/discard": "admin",
	"POST /v1/agents/{id}/dead-letters/retry":   "admin", "POST /v1/agents/{id}/redeliver": "admin",
	"POST /v1/preferences/queries":               "agent",
	"GET /v1/preferences/queries/{id}":           "admin auditor",
	"POST /v1/preferences/queries/{id}/response": "",
	"POST /v1/calls":                             "admin agent", "GET /v1/calls": "admin auditor agent",
	"GET /v1/calls/{id}": "admin auditor", "GET /v1/calls/{id}/tree": "admin auditor", "POST /v1/calls/{id}/cancel": "admin",
	"POST /v1/calls/{id}/claim": "", "POST /v1/calls/{id}/result": "", "POST /v1/calls/{id}/notes": "", "POST /v1/calls/{id}/pause": "",
	"GET /v1/approvals": "admin approver auditor agent", "GET /v1/approvals/{id}": "admin approver auditor",
	"POST /v1/approvals/{id}/approve": "admin approver", "POST /v1/approvals/{id}/reject": "admin approver",
	"POST /v1/approvals/{id}/edit": "admin approver", "POST /v1/approvals/{id}/consume": "",
	"GET /v1/actions": "admin approver auditor agent", "GET /v1/actions/{id}": "admin approver auditor",
	"POST /v1/actions/{id}/begin": "", "POST /v1/actions/{id}/outcome": "", "POST /v1/actions/{id}/resolve": "admin approver",
	"GET /v1/divergences": "admin approver auditor", "GET /v1/calls/{id}/divergence": "admin approver auditor", "POST /v1/calls/{id}/resolve": "admin approver",
	"GET /v1/calls/{id}/journal": "admin auditor", "POST /v1/calls/{id}/release": "", "POST /v1/calls/{id}/retry": "admin",
	"GET /v1/calls/{id}/output": "admin auditor", "POST /v1/calls/{id}/output": "", "POST /v1/calls/{id}/output/tokens": "admin auditor",
	"GET /v1/output": outputToken, "OPTIONS /v1/output": public, "command calls.output": "auditor", "command calls.emit": "",
	"GET /v1/agents/{id}/offers": "admin auditor",
	"POST /v1/authorize":         "agent", "GET /v1/decisions": "admin auditor agent",
	"GET /v1/receipts": "admin auditor", "GET /v1/receipts/head": "admin auditor", "GET /v1/guard": "admin auditor analyst",
	"GET /v1/policies": "admin auditor", "GET /v1/policies/{name}": "admin auditor", "POST /v1/policies/{name}/test": "admin auditor",
	"PUT /v1/policies/{name}": "admin", "DELETE /v1/policies/{name}": "admin",
	"GET /v1/tools": "admin auditor", "GET /v1/tools/{name}": "admin auditor", "PUT /v1/tools/{name}": "admin", "DELETE /v1/tools/{name}": "admin",
	"GET /v1/gateway/tools": "agent", "POST /v1/gateway/calls": "", "command gateway.tools": "agent", "command gateway.call": "",
	"GET /v1/servers": "admin auditor", "GET /v1/servers/{name}": "admin auditor", "PUT /v1/servers/{name}": "admin", "DELETE /v1/servers/{name}": "admin",
	"POST /v1/servers/{name}/pin": "admin", "DELETE /v1/servers/{name}/pin/{tool}": "admin", "POST /v1/servers/{name}/login": "admin",
	"POST /v1/servers/{name}/quarantine": "admin", "POST /v1/servers/{name}/restore": "admin", "GET /v1/oauth/callback": signIn,
	"GET /v1/catalogue": "admin auditor", "POST /v1/package-plans": "admin", "GET /v1/packages": "admin auditor", "GET /v1/packages/{name}": "admin auditor",
	"PUT /v1/packages/{name}": "admin", "POST /v1/packages/{name}/upgrade": "admin", "DELETE /v1/packages/{name}/deployment": "admin",
	"POST /v1/packages/{name}/start": "admin", "POST /v1/packages/{name}/stop": "admin", "DELETE /v1/packages/{name}": "admin",
	"GET /v1/packages/{name}/logs": "admin auditor",
	"GET /v1/secrets":              "admin auditor", "PUT /v1/secrets/{name}": "admin", "DELETE /v1/secrets/{name}": "admin",
	"PUT /v1/agents/{id}/tier": "admin", "POST /v1/hooks/claude-code": "agent", "/mcp/{name}": "",
	"GET /v1/budgets": "admin approver auditor", "GET /v1/budgets/{name}": "admin approver auditor", "GET /v1/calls/{id}/budgets": "admin auditor",
	"PUT /v1/budgets/{name}": "admin", "DELETE /v1/budgets/{name}": "admin", "GET /v1/usage": "admin auditor analyst agent",
	"POST /v1/exchanges": "agent", "POST /v1/exchanges/{id}/usage": "agent", "command exchanges.begin": "agent", "command exchanges.usage": "agent",
	"GET /v1/channels": "admin auditor", "PUT /v1/channels/{name}": "admin", "DELETE /v1/channels/{name}": "admin",
	"GET /v1/alerts": "admin auditor", "GET /v1/incidents": "admin auditor", "GET /v1/incidents/{id}": "admin auditor",
	"POST /v1/incidents/{id}/close": "admin", "GET /v1/audit/key": public, "GET /v1/dids/{did}": public, "GET /v1/agents/{id}/did": anyone,
	"GET /v1/audit/checkpoint": anyone, "GET /v1/audit/consistency": anyone, "GET /v1/audit/inclusion": "admin auditor agent",
	"POST /v1/audit/checkpoint": "admin auditor", "GET /v1/audit/events": "admin auditor", "GET /v1/audit/pack": "admin auditor",
	"POST /v1/erasures": "admin", "GET /v1/erasures": "admin auditor", "GET /v1/erasures/{id}": "admin auditor", "GET /v1/erasure-list": "admin auditor",
	"GET /v1/legal-holds": "admin auditor", "PUT /v1/legal-holds/{name}": "admin", "POST /v1/legal-holds/{name}/release": "admin",
	"GET /v1/retention": "admin auditor", "PUT /v1/retention/{kind}": "admin", "DELETE /v1/retention/{kind}": "admin",
	"GET /v1/audit/payload-keys": "admin auditor",
	"GET /v1/audit/why":          "admin auditor", "GET /v1/credentials/{id}": "admin auditor agent",
	"POST /v1/calls/{id}/sleep": "", "command calls.sleep": "",
	"GET /v1/delayed-messages": "admin auditor agent", "POST /v1/delayed-messages/{id}/cancel": "admin", "command messages.cancel": "",
	"GET /v1/calls/{id}/steps": "admin auditor", "POST /v1/calls/{id}/steps": "",
	"GET /v1/session": anyone, "DELETE /v1/session": anyone, "POST /v1/session/links": anyone, "POST /v1/session": signIn,
	"GET /v1/sign-on": public, "POST /v1/sign-on": signIn, "GET /v1/sign-on/callback": signIn, "POST /v1/login": signIn, "DELETE /v1/login": signIn,
	// The walk's server has no single sign-on.
	"GET /.well-known/oauth-protected-resource/mcp": absent,

	"GET /v1/capabilities": anyone, "GET /v1/activity": "admin auditor analyst", "GET /v1/agents/{id}/inbox/depth": "admin auditor",
	"GET /v1/events/{cursor}": "admin auditor agent",
	"POST /v1/query":          "admin auditor analyst", "GET /v1/query/schema": "admin auditor analyst",
	"POST /hooks/{id}": signed, "POST /hooks/slack/{name}": signed,
	"POST /v1/triggers": "admin", "GET /v1/triggers": "admin auditor agent", "GET /v1/triggers/{id}": "admin auditor",
	"PATCH /v1/triggers/{id}": "admin", "DELETE /v1/triggers/{id}": "admin", "POST /v1/triggers/{id}/secret": "admin",
	"POST /v1/triggers/{id}/pause": "admin", "POST /v1/triggers/{id}/resume": "admin", "POST /v1/triggers/{id}/test": "admin",
	"GET /v1/triggers/{id}/refusals": "admin auditor", "GET /v1/triggers/{id}/deliveries": "admin auditor",
	"GET /v1/triggers/{id}/deliveries/{delivery_id}":         "admin auditor",
	"POST /v1/triggers/{id}/deliveries/{delivery_id}/replay": "admin", "POST /v1/triggers/{id}/replay": "admin",
	"GET /v1/memory/{scope}/keys": "admin auditor", "GET /v1/memory/{scope}/keys/{key}": "admin auditor",
	"GET /v1/memory/{scope}/keys/{key}/history": "admin auditor", "GET /v1/memory/{scope}/changes": "admin auditor",
	"POST /v1/memory/{scope}/search":    "admin auditor",
	"PUT /v1/memory/{scope}/keys/{key}": "admin", "PATCH /v1/memory/{scope}/keys/{key}": "admin", "DELETE /v1/memory/{scope}/keys/{key}": "admin",

	"GET /openapi.json": public, "GET /openapi.yaml": public, "GET /openapi-3.0.json": public, "GET /openapi-3.0.yaml": public,
	"GET /{$}": public, "GET /console": public, "GET /console/": public, "/": absent,

	"GET /aegis/health":         public,
	"GET /aegis/v1/mcp/servers": "admin auditor", "POST /aegis/v1/mcp/servers": "admin enroller", "POST /aegis/v1/mcp/servers/{key}/tools": "admin enroller",
	"POST /aegis/v1/mcp/servers/{key}/quarantine": "admin enroller", "POST /aegis/v1/mcp/servers/{key}/restore": "admin",
	"POST /aegis/v1/mcp/servers/{key}/tools/{tool}/approve": "admin", "POST /aegis/v1/mcp/servers/{key}/tools/{tool}/disable": "admin",
	"POST /aegis/v1/mcp/servers/{key}/inspect": "admin",
	"GET /aegis/v1/agents":                     anyone, "POST /aegis/v1/agents/register": "admin enroller",
	"POST /aegis/v1/agents/{id}/freeze": "admin", "POST /aegis/v1/agents/{id}/unfreeze": "admin", "POST /aegis/v1/agents/{id}/revoke": "admin",
	"POST /aegis/v1/authorize": "agent", "GET /aegis/v1/decisions": "admin auditor agent",
	"GET /aegis/v1/policies": "admin auditor", "POST /aegis/v1/policies": "admin", "POST /aegis/v1/tools": "admin",
	"GET /aegis/v1/approvals": "admin approver auditor agent", "GET /aegis/v1/approvals/{id}": "admin approver auditor",
	"POST /aegis/v1/approvals/{id}/approve": "admin approver", "POST /aegis/v1/approvals/{id}/reject": "admin approver",
	"POST /aegis/v1/approvals/{id}/edit": "admin approver", "POST /aegis/v1/approvals/{id}/consume": "",
	"GET /aegis/v1/receipts": "admin auditor", "POST /aegis/v1/receipts/verify-chain": anyone, "GET /aegis/v1/audit/events": "admin auditor",
	"GET /aegis/v1/soc/summary": "admin auditor analyst", "GET /aegis/v1/stats": "admin auditor analyst",
	"GET /aegis/v1/alerts": "admin auditor", "GET /aegis/v1/incidents": "admin auditor",
	"GET /aegis/v1/incidents/{id}/narrate": "admin auditor", "POST /aegis/v1/incidents/{id}/close": "admin",

	"/mcp": anyone, "tool find_agents": anyone, "tool query": "admin auditor analyst", "tool send_message": "admin agent",
	"tool search_tools": "admin agent", "tool call_tool": "admin agent",
	"tool get_memory": "admin agent+auditor", "tool list_memory": "admin agent+auditor", "tool set_memory": "admin", "tool delete_memory": "admin",
	"tool call_function": "admin agent", "tool {id}__work": "admin agent", "tool await_call": "admin agent+auditor",

	"command credit": "agent", "command ack": "agent", "command heartbeat": "agent", "command send": "agent", "command publish": "agent",
	"command inbox.fail": "agent", "command inbox.renew": "agent", "command inbox.release": "agent",
	"command agents": "agent", "command register": "", "command unregister": "agent",
	"command preferences.query": "agent", "command preferences.respond": "",
	"command call": "agent", "command calls.get": "auditor", "command calls.cancel": "", "command calls.claim": "",
	"command calls.result": "", "command calls.note": "", "command calls.step": "", "command calls.pause": "",
	"command authorize": "agent", "command approvals.get": "auditor", "command approvals.consume": "", "command query": "auditor analyst",
	"command actions.get": "auditor", "command actions.list": "agent", "command actions.begin": "", "command actions.outcome": "",
	"command calls.journal": "auditor", "command calls.release": "", "command calls.retry": "",
	"command memory.get": "auditor", "command memory.keys": "auditor", "command memory.search": "auditor",
	"command memory.set": "", "command memory.delete": "",
}

// The server itself says what it serves, so nothing new can be left open by accident.
func TestWhoMayUseEachRoute(t *testing.T) {
	s := serve(t, "--log-level=debug", "--allow-exec")
	w := newWalk(s)
	served := slices.Concat(w.tools(), w.commands(), s.routes())
	require.ElementsMatch(t, served, slices.Collect(maps.Keys(whoMay)), "whoMay, the second list, needs one row for each thing that is served")
	for _, row := range served {
		switch kind, name, _ := strings.Cut(row, " "); kind {
		case "tool":
			w.tool(row, name)
		case "command":
			w.command(row, name)
		default:
			w.route(row)
		}
	}
}

func TestAnAgentReadsOnlyItsOwnHistory(t *testing.T) {
	s := serve(t)
	alice, bob, eve := s.agent("alice"), s.agent("bob"), s.agent("eve")
	alice.send("bob", `"private"`)
	alice.ok("POST /v1/messages", `{"pattern":"broadcast","payload":"public"}`)
	eve.send("bob", `"mine"`)
	assert.Equal(t, `["public","mine"]`, eve.ok("GET /v1/events", "").at("items.#.data"))
	eve.do("GET /v1/events?after="+bob.inbox("limit=1").Get("cursor").Str, "").refused(422, "invalid_cursor", "after")

	s.ok("PUT /v1/agents/eve/role", `{"role":"auditor"}`)
	assert.Equal(t, `["private","public","mine"]`, eve.ok("GET /v1/events?type=parley.message.*", "").at("items.#.data"))
	s.ok("PUT /v1/agents/eve/role", `{}`)
	assert.Equal(t, `2`, eve.ok("GET /v1/events", "").at("items.#"))
}

func TestNoSecretIsStoredInTheLogOrTheViews(t *testing.T) {
	s := serve(t)
	masterKey, err := os.ReadFile(filepath.Join(s.dir, "master.key"))
	require.NoError(t, err)
	secrets := []string{s.token, s.agent("alice").token, s.key("auditor").token, string(masterKey[:64])}
	s.get("/v1/mesh")

	var all strings.Builder
	require.NoError(t, filepath.WalkDir(s.dir, func(path string, entry fs.DirEntry, err error) error {
		require.NoError(t, err)
		info, err := entry.Info()
		require.NoError(t, err)
		if name := entry.Name(); name == "master.key" || name == "admin.token" || entry.IsDir() {
			assert.Zero(t, info.Mode().Perm()&0o077, "others can read %s", path)
			return nil
		}
		content, err := os.ReadFile(path)
		all.Write(content)
		return err
	}))
	require.Contains(t, all.String(), "parley.token.issued.v1", "the search must be able to see events")
	for _, secret := range secrets {
		assert.Zero(t, strings.Count(all.String(), secret[len(secret)-40:]))
	}
}
