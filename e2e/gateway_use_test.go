package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	api "github.com/parley/parley/sdk/go/client"
)

// useOnce sends one request for a tool of the server bank.
func (h holder) useOnce(wait, key, tool, arguments string, fields ...string) response {
	return h.do("POST /v1/gateway/calls?wait="+wait, object(append(fields, `"server":"bank","tool":"`+tool+`","arguments":`+arguments)...), "Idempotency-Key: "+key)
}

func (h holder) useInFull(key, tool, arguments string, fields ...string) response {
	return h.useOnce("1m", key, tool, arguments, fields...)
}

// journaled gives an agent a call, and has it claim that with a journal.
func (h holder) journaled() (id, cited string) {
	id = h.server.admin().call(h.id+".work", "{}")
	h.must(id, "claim", `{"journal":true}`)
	return id, within(id)
}

func TestAFunctionRepeatsNoToolOfTheGatewayThroughAKill(t *testing.T) {
	s := serve(t)
	u, bot := newUpstream(t), s.agent("bot", declares("work"))
	s.policy("private", `@decision("redact") @redact_model("pin") @redact_record("iban") permit (principal, action, resource);`)
	s.ok("DELETE /v1/policies/default", "")
	s.front("bank", u.URL)
	s.pin("bank", payPin, lookPin)
	const payment = `{"cents":5,"pin":"unshown","iban":"unrecorded"}`
	id, cited := bot.journaled()

	first, second := bot.useInFull("a", "pay", payment, cited, `"attempt":1`), bot.useInFull("b", "pay", payment, cited, `"attempt":1`)
	assert.Equal(t, `["succeeded",{"cents":5,"pin":"[REDACTED]","iban":"[REDACTED]"}]`, first.at("[status,result.structuredContent]"))
	assert.Equal(t, `["semi_trusted_customer","server:bank"]`, s.get("/v1/calls/"+id).at("[trust,trust_lowered_by]"))
	require.Equal(t, `"succeeded"`, second.at("status"), second.body)
	assert.NotEqual(t, first.at("action_id"), second.at("action_id"))
	assert.Equal(t, first.body, bot.useInFull("a", "pay", payment, cited, `"attempt":1`).body)

	s.kill()
	s.start()
	bot.rerun(id)
	u.guard(func(w http.ResponseWriter, _ *http.Request) bool {
		w.WriteHeader(http.StatusServiceUnavailable)
		return true
	})
	bot.useOnce("0s", "c", "pay", payment, cited, `"attempt":1`).refused(409, "stale_attempt", "attempt")
	bot.useOnce("0s", "d", "pay", `{"cents":6}`, cited, `"attempt":2`).refused(409, "held", "")
	assert.Equal(t, first.body, bot.useInFull("e", "pay", payment, cited, `"attempt":2`).body)
	assert.Equal(t, second.body, bot.useInFull("f", "pay", payment, cited, `"attempt":2`).body)
	assert.Equal(t, []string{payment, payment}, u.ran("pay"))
}

func TestAFunctionUsesTheToolsOfTheGateway(t *testing.T) {
	s := serve(t)
	u, bot := newUpstream(t), s.agent("bot", declares("work"))
	release := make(chan struct{})
	u.tool("held", "Waits for a person.", nil)
	u.tool("slow", "Takes its time.", func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		<-release
		return said("done"), nil
	})
	for _, name := range []string{"broken", "retried"} {
		u.tool(name, "Fails.", func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return nil, errors.New("no luck with unshown")
		})
	}
	s.policy("private", `@decision("redact") @redact_model("pin") permit (principal, action, resource);`)
	s.front("bank", u.URL, trustedServer)
	s.pin("bank", payPin, lookPin, `{"name":"held","at_least":"require_approval"}`, `{"name":"slow"}`, `{"name":"broken"}`, `{"name":"retried","idempotent":true}`)
	waitsFor := func(id string) string { return s.get("/v1/calls/" + id).at("[status,reason]") }

	t.Run("the list", func(t *testing.T) {
		page := bot.ok("GET /v1/gateway/tools?limit=3", "")
		assert.Equal(t, `[["broken",true],["held",true],["look",false]]`, page.at("items.#.[name,mutates_state]"))
		assert.Equal(t, `["bank","Looks.","object"]`, page.at("items.2.[server,description,input_schema.type]"))
		assert.Equal(t, `["pay","retried","slow"]`, bot.connect().call("gateway.tools", `{"after":`+page.at("next")+`}`).Get("items.#.name").Raw)
		assert.Equal(t, "[]", s.agent("stranger").ok("GET /v1/gateway/tools", "").at("items"))
	})
	t.Run("reads and bad requests", func(t *testing.T) {
		_, cited := bot.journaled()
		assert.Equal(t, `["succeeded",{"cents":1}]`, bot.useInFull("r", "look", `{"cents":1}`, cited).at("[status,result.structuredContent,action_id]"))
		bot.useInFull("r", "look", "{}", cited, `"attempt":2`).refused(409, "stale_attempt", "attempt")
		assert.Equal(t, `"failed"`, bot.useInFull("x", "pay", `{"cents":"many"}`, cited).at("status"))
		assert.Equal(t, `"denied"`, bot.useInFull("y", "absent", "{}", cited).at("status"))
		bot.do("POST /v1/gateway/calls", `{"server":"bank","tool":"pay"}`).refused(422, "invalid_field", "Idempotency-Key")
		assert.Empty(t, u.ran("pay"))
	})
	t.Run("once", func(t *testing.T) {
		use := api.ToolUse{Server: "bank", Tool: "pay", Arguments: json.RawMessage(`{"cents":7}`), Once: "order-7"}
		first, err := bot.api().UseTool(api.Waiting(t.Context()), use)
		require.NoError(t, err)
		assert.Equal(t, "succeeded", first.Status)
		again := bot.connect().call("gateway.call", `{"server":"bank","tool":"pay","arguments":{"cents":8},"once":"order-7"}`)
		assert.Equal(t, first.ActionID, again.Get("action_id").Str)
		assert.Contains(t, again.Raw, "in other words")
		assert.Equal(t, []string{`{"cents":7}`}, u.ran("pay"))
	})
	t.Run("an approval", func(t *testing.T) {
		id, cited := bot.journaled()
		assert.Equal(t, `"pending"`, bot.useOnce("0s", "a", "held", "{}", cited).at("status"))
		assert.Equal(t, `["waiting","approval"]`, waitsFor(id))
		s.admin().say("approve", s.awaitApproval())
		assert.Equal(t, `"succeeded"`, bot.useInFull("a", "held", "{}", cited).at("status"))
		bot.useOnce("0s", "b", "held", "{}", cited)
		s.admin().say("reject", s.awaitApproval(), `"comment":"once is enough"`)
		assert.Regexp(t, `^\["rejected",.*once is enough`, bot.useInFull("b", "held", "{}", cited).at("[status,detail]"))
		assert.Len(t, u.ran("held"), 1)
	})
	t.Run("a worker that dies while the tool runs", func(t *testing.T) {
		id, cited := bot.journaled()
		begun := bot.useOnce("0s", "a", "slow", "{}", cited).Get("action_id").Str
		bot.rerun(id)
		assert.Equal(t, `"pending"`, bot.useOnce("0s", "b", "slow", "{}", cited).at("status"))
		assert.Equal(t, `"begun"`, s.get("/v1/actions/"+begun).at("status"))
		close(release)
		assert.Equal(t, `["`+begun+`","done"]`, bot.useInFull("b", "slow", "{}", cited).at("[action_id,result.content.0.text]"))
		assert.Len(t, u.ran("slow"), 1)
	})
	for tool, tries := range map[string]int{"broken": 1, "retried": 3} {
		t.Run("a doubt about "+tool, func(t *testing.T) {
			const arguments = `{"pin":"unshown"}`
			id, cited := bot.journaled()
			resolve := func(key, finding string, try int) {
				var pending response
				eventually(t, "the doubt", func() bool {
					pending = bot.useOnce("0s", key, tool, arguments, cited)
					return waitsFor(id) == `["waiting","in_doubt"]`
				})
				assert.Equal(t, `"pending"`, pending.at("status"))
				s.ok("POST /v1/actions/"+pending.Get("action_id").Str+"/resolve", fmt.Sprintf(`{"try":%d,"happened":%s}`, try, finding))
			}
			resolve("a", "false", tries)
			failed := bot.useInFull("a", tool, arguments, cited)
			assert.Regexp(t, `^\["failed","no luck with \[REDACTED\]`, failed.at("[status,detail]"))
			resolve("b", "true", tries+1)
			found := bot.useInFull("b", tool, arguments, cited)
			assert.Contains(t, found.words(), "A person has found that it happened")

			bot.rerun(id)
			assert.Equal(t, failed.body, bot.useInFull("c", tool, arguments, cited).body)
			assert.Equal(t, found.body, bot.useInFull("d", tool, arguments, cited).body)
			assert.Len(t, u.ran(tool), tries+1)
		})
	}
	t.Run("a server that is away", func(t *testing.T) {
		id, cited := bot.journaled()
		u.guard(func(w http.ResponseWriter, _ *http.Request) bool {
			w.WriteHeader(http.StatusServiceUnavailable)
			return true
		})
		failed := bot.useInFull("a", "pay", `{"cents":9}`, cited)
		assert.Equal(t, `"failed"`, failed.at("status"))
		u.gate.Store(nil)
		bot.rerun(id)
		assert.Equal(t, failed.body, bot.useInFull("b", "pay", `{"cents":9}`, cited).body)
		assert.NotContains(t, u.ran("pay"), `{"cents":9}`)
	})
}
