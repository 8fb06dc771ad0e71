package e2e

import (
	"cmp"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/tidwall/gjson"
)

// walk tries the rows of whoMay as each kind of caller.
type walk struct {
	*server
	// callers end in the admin, who may remove what a row is about.
	callers []*caller
	targets int
}

type caller struct {
	holder
	name string
	// cookie is the header of its session in the console.
	cookie string
	socket *socket
}

func newWalk(s *server) *walk {
	w := &walk{server: s}
	for _, name := range []string{"agent", "agent+analyst", "agent+auditor", "enroller", "analyst", "auditor", "approver", "admin"} {
		c := &caller{name: name}
		if kind, role, _ := strings.Cut(name, "+"); kind == "agent" {
			c.holder = s.agent("outside-" + role)
			s.ok("PUT "+c.path("/role"), `{"role":"`+role+`"}`)
		} else {
			c.holder = s.key(name)
		}
		c.cookie = c.signIn()
		w.callers = append(w.callers, c)
	}
	return w
}

func (c *caller) may(row string) bool {
	kind, role, _ := strings.Cut(c.name, "+")
	return slices.ContainsFunc(strings.Fields(whoMay[row]), func(word string) bool {
		return word == public || word == c.name || word == kind || word == role
	})
}

// hidden is what an outsider is not even told exists.
var hidden = regexp.MustCompile(`/(queries|calls|approvals|actions|delayed-messages)/|^command (preferences|messages|calls|approvals|actions)\.|await_call`)

// judge holds an answer to the table. A request that is let in may still be wrong in another way.
func (w *walk) judge(row string, c *caller, status int, answer string) {
	refused := status == http.StatusForbidden || status == http.StatusNotFound && hidden.MatchString(row)
	assert.Equal(w.t, c.may(row), !refused, "%s as %s: %.300s", row, c.name, answer)
	assert.True(w.t, status != http.StatusUnauthorized && status < 500, "%s as %s: %.300s", row, c.name, answer)
}

// target is an agent for one row to act on, which is none of the callers. Its function
// refuses a tool's empty input, so that no tool waits for a result.
func (w *walk) target() holder {
	w.targets++
	return w.agent(fmt.Sprint("target", w.targets), `"functions":[{"name":"work","input_schema":{"type":"object","required":["n"]}}]`)
}

// subjectOf makes what a row's {id} should name.
func subjectOf(row string, target holder) (id, secret string) {
	about := func(words ...string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(row, word) })
	}
	call := func() string { return target.call(target.id+".work", `{"n":1}`) }
	switch {
	case about("/preferences/queries/", "preferences.respond"):
		return target.ok("POST /v1/preferences/queries", `{"to":"`+target.id+`","ttl":"1h"}`).Get("correlation_id").Str, ""
	case about("{id}/divergence"):
		id = call()
		target.must(id, "claim", `{"journal":true}`)
		target.call(target.id+".work", `{"n":1}`, under(id))
		target.rerun(id)
		target.do("POST /v1/calls", callBody(target.id+".work", `{"n":2}`, under(id))).refused(409, "held", "")
		eventually(target.server.t, "the call diverges", func() bool { return target.server.status(id) == "waiting" })
		return id, ""
	case about("/delayed-messages/", "messages.cancel"):
		return target.ok("POST /v1/messages", `{"pattern":"broadcast","delay":"1h"}`).Get("id").Str, ""
	case about("/actions/", "actions."):
		return target.ask(refund).id, ""
	case about("/calls/", "calls."):
		id = call()
		target.must(id, "steps", `{"name":"s","result":1}`)
		return id, ""
	case about("await_call"):
		id = call()
		target.must(id, "result", `{"result":1}`)
		return id, ""
	case about("/approvals/", "approvals."):
		return target.ok("POST /v1/calls/"+call()+"/pause", `{"question":"?"}`).Get("id").Str, ""
	case about("/mcp/servers/"):
		target.server.ok("POST /aegis/v1/mcp/servers", `{"server_key":"k"}`)
		return target.id, ""
	case about("/mcp/{name}", "/gateway/calls", "gateway.call"):
		target.server.ok("PUT /v1/servers/"+target.id, `{"url":"`+newUpstream(target.server.t).URL+`","agents":["`+target.id+`"]}`)
		return target.id, ""
	case about("/slack/"):
		url, _ := receiver(target.server.t, "200")
		target.server.ok("PUT /v1/channels/slack", `{"kind":"slack","url":"`+url+`","secret":"s","approver_group":"nobody"}`)
		return "slack", ""
	case about("/triggers/", "/hooks/"):
		made := target.server.trigger("bearer", target.id+".work")
		return made.id, made.secret
	default:
		return target.id, ""
	}
}

// bodyFor has the rows that would refuse an empty one before they look at the caller, or that name their subject there.
var bodyFor = map[string]string{
	"POST /v1/agents": `{"id":"by-{caller}"}`, "POST /v1/messages": `{"pattern":"broadcast"}`, "POST /v1/events": cloudEvent("1"),
	"POST /v1/calls": `{"target":"{id}.work","input":{"n":1}}`, "POST /v1/calls/{id}/result": `{"result":1}`, "POST /v1/query": "{}",
	"PUT /v1/memory/{scope}/keys/{key}": `{"value":1}`, "POST /v1/memory/{scope}/search": `{"embedding":[1]}`,
	"POST /v1/actions/{id}/outcome": `{"result":1}`, "POST /v1/calls/{id}/steps": `{"name":"t","result":1}`,
	"POST /v1/calls/{id}/sleep":      `{"name":"n","delay":"1s"}`,
	"POST /aegis/v1/agents/register": `{"agent_key":"by-{caller}"}`,

	"POST /v1/gateway/calls": `{"server":"{id}","tool":"look"}`, "command gateway.call": `{"server":"{id}","tool":"look"}`,

	"POST /aegis/v1/mcp/servers/{key}/inspect": `{"agent_id":"{id}"}`, "POST /v1/hooks/claude-code": `{"hook_event_name":"PreToolUse","tool_name":"Read"}`,
	"tool get_memory": `{"scope":"agent:{id}","key":"k"}`, "tool list_memory": `{"scope":"agent:{id}"}`, "tool call_tool": `{"name":"search_tools"}`,
	"tool set_memory": `{"scope":"agent:{id}","key":"k","value":1}`, "tool delete_memory": `{"scope":"agent:{id}","key":"k"}`,
	"tool send_message": `{"to":"{id}"}`, "tool call_function": `{"target":"{id}.work"}`, "tool await_call": `{"id":"{id}"}`,

	"command send": `{"to":"{id}"}`, "command publish": `{"address":"unicast.{id}","event":` + cloudEvent("2") + `}`, "command register": `{"id":"{id}"}`,
	"command preferences.query": `{"to":"{id}"}`, "command preferences.respond": `{"correlation_id":"{id}"}`,
	"command call": `{"target":"{id}.work","input":{"n":1}}`, "command calls.get": `{"call_id":"{id}"}`, "command calls.cancel": `{"call_id":"{id}"}`,
	"command calls.claim": `{"call_id":"{id}"}`, "command calls.result": `{"call_id":"{id}","result":1}`, "command calls.note": `{"call_id":"{id}"}`,
	"command calls.step": `{"call_id":"{id}","name":"t","result":1}`, "command calls.pause": `{"call_id":"{id}"}`,
	"command calls.sleep": `{"call_id":"{id}","name":"n","delay":"1s"}`, "command messages.cancel": `{"message_id":"{id}"}`,
	"POST /v1/calls/{id}/output": `{"text":"x"}`, "command calls.emit": `{"call_id":"{id}","text":"x"}`, "command calls.output": `{"call_id":"{id}"}`,
	"command calls.journal": `{"call_id":"{id}"}`, "command calls.release": `{"call_id":"{id}"}`, "command calls.retry": `{"call_id":"{id}"}`,
	"command actions.get": `{"action_id":"{id}"}`, "command actions.begin": `{"action_id":"{id}"}`, "command actions.outcome": `{"action_id":"{id}","result":1}`,
	"command approvals.get": `{"approval_id":"{id}"}`, "command approvals.consume": `{"approval_id":"{id}"}`,
	"command memory.get": `{"scope":"agent:{id}","key":"k"}`, "command memory.set": `{"scope":"agent:{id}","key":"k","value":1}`,
	"command memory.delete": `{"scope":"agent:{id}","key":"k"}`, "command memory.keys": `{"scope":"agent:{id}"}`,
	"command memory.search": `{"scope":"agent:{id}","embedding":[1]}`,
}

func (c *caller) body(row, id string) string {
	return strings.NewReplacer("{id}", id, "{caller}", c.id).Replace(bodyFor[row])
}

// routes restarts the server, to read what it logged of them.
func (s *server) routes() (patterns []string) {
	s.stop()
	for _, pattern := range gjson.Get(s.stderr.String(), `..#(message=="serving").routes`).Array() {
		patterns = append(patterns, pattern.Str)
	}
	s.start()
	return patterns
}

// requestFor has the patterns that need more than their wildcards filled in.
var requestFor = map[string]string{
	"/": "GET /nowhere", "GET /{$}": "GET /", "GET /console/": "GET /console/app.js", "/mcp": "POST /mcp", "/mcp/{name}": "POST /mcp/{name}",
	"POST /v1/events": "POST /v1/events?address=broadcast", "GET /v1/calls/{id}/steps": "GET /v1/calls/{id}/steps?name=s",
	"GET /v1/audit/why": "GET /v1/audit/why?id=x", "GET /v1/audit/inclusion": "GET /v1/audit/inclusion?event={cursor}",
	"PUT /v1/retention/{kind}": "PUT /v1/retention/other", "DELETE /v1/retention/{kind}": "DELETE /v1/retention/other",
	"GET /v1/audit/consistency": "GET /v1/audit/consistency?from=1",
}

func (w *walk) route(row string) {
	target := w.target()
	id, secret := subjectOf(row, target)
	request := strings.NewReplacer("{id}", id, "{scope}", "agent:"+target.id, "{name}", id, "{key}", "k", "{delivery_id}", "x", "{token_id}", "x", "{tool}", "x",
		"{did}", "did:key:z6MkhaXgBZDvotDkL5257faiztiGiC2QtKLGpbnnEGta2doK", "{cursor}", "parley.control-main@0").Replace(cmp.Or(requestFor[row], row))
	visitor, admin := holder{server: w.server}, w.callers[len(w.callers)-1]

	switch whoMay[row] {
	case absent:
		visitor.do(request, "").refused(404, "not_found", "")
	case outputToken:
		admin.do(request, "", admin.cookie).refused(401, "unauthenticated", "token")
	case signIn, signed:
		code := map[string]string{signIn: "unauthenticated", signed: "bad_signature"}[whoMay[row]]
		visitor.do(request, "{}").refused(401, code, "")
		admin.do(request, "{}", admin.cookie).refused(401, code, "")
		if secret != "" {
			holder{w.server, "", secret}.ok(request, "{}")
		}
	default:
		w.strangers(row, request, admin.cookie)
		for _, c := range w.callers {
			answer := c.do(request, c.body(row, id))
			w.judge(row, c, statusOf(answer), answer.body)
			if answer = visitor.do(request, c.body(row, id), c.cookie); row == "POST /v1/session/links" || row == "GET /v1/connect" {
				answer.refused(401, "unauthenticated", "Authorization") // A session cannot prolong itself, or open what would outlive it.
			} else {
				w.judge(row, c, statusOf(answer), "by cookie: "+answer.body)
			}
			if row == "DELETE /v1/session" {
				c.cookie = c.signIn()
			}
		}
	}
}

// statusOf reads it from the denial of a hook, which always answers 200.
func statusOf(answer response) int {
	code, _, _ := strings.Cut(answer.Get("hookSpecificOutput.permissionDecisionReason").Str, ":")
	return cmp.Or(map[string]int{"unauthenticated": 401, "forbidden": 403, "internal": 500}[code], answer.status)
}

// strangers have no valid credential, or a cookie that another site's page made the browser send.
func (w *walk) strangers(row, request, cookie string) {
	for _, stranger := range []struct {
		headers []string
		status  int
	}{
		{nil, 401},
		{[]string{"Authorization: Bearer parley_abc_0123"}, 401},
		{[]string{strings.Replace(cookie, "=", "=A", 1)}, 401},
		{[]string{cookie, "Sec-Fetch-Site: same-site"}, 403},
	} {
		if whoMay[row] == public {
			stranger.status = 200
		}
		assert.Equal(w.t, stranger.status, statusOf(holder{server: w.server}.do(request, "", stranger.headers...)), "%s with %.30q", row, stranger.headers)
	}
}

func (c *caller) rpc(method, params string) response {
	return c.ok("POST /mcp", `{"jsonrpc":"2.0","id":1,"method":"`+method+`","params":`+params+`}`,
		"Content-Type: application/json", "Accept: application/json, text/event-stream")
}

// tools are the rows for all that any caller is shown.
func (w *walk) tools() (rows []string) {
	target := w.target()
	for _, c := range w.callers {
		for _, name := range c.rpc("tools/list", "{}").Get("result.tools.#.name").Array() {
			rows = append(rows, "tool "+strings.Replace(name.Str, target.id, "{id}", 1))
		}
	}
	slices.Sort(rows)
	return slices.Compact(rows)
}

func (w *walk) tool(row, name string) {
	id, _ := subjectOf(row, w.target())
	for _, c := range w.callers {
		answer := c.rpc("tools/call", `{"name":"`+strings.Replace(name, "{id}", id, 1)+`","arguments":`+cmp.Or(c.body(row, id), "{}")+`}`)
		code, _, _ := strings.Cut(answer.Get("result.content.0.text").Str, ":")
		if strings.HasPrefix(answer.Get("error.message").Str, "unknown tool") {
			code = "forbidden"
		}
		w.judge(row, c, map[string]int{"forbidden": 403, "wrong_identity": 403, "not_found": 404, "internal": 500}[code], answer.body)
	}
}

// commands are the rows for all that the server names when it is sent an unknown one.
func (w *walk) commands() (rows []string) {
	socket := w.callers[0].connect()
	defer socket.conn.CloseNow()
	socket.write(`{"command":"?"}`)
	_, list, _ := strings.Cut(socket.answer().Get("problem.detail").Str, "is not one of ")
	for name := range strings.SplitSeq(strings.Replace(list, "; an agent's WebSocket also takes ", ", ", 1), ", ") {
		rows = append(rows, "command "+name)
	}
	return rows
}

// command is for agents alone, since an agent's WebSocket lets in no key.
func (w *walk) command(row, name string) {
	id, _ := subjectOf(row, w.target())
	for _, c := range w.callers {
		if !strings.HasPrefix(c.name, "agent") {
			continue
		}
		if c.socket == nil {
			c.socket = c.connect()
		}
		c.socket.write(`{"command":%q,"id":1,"body":%s}`, name, cmp.Or(c.body(row, id), "{}"))
		answer := c.socket.answer()
		w.judge(row, c, int(answer.Get("problem.status").Int()), answer.Raw)
		if name == "unregister" {
			c.socket.call("register", "{}")
		}
	}
}
