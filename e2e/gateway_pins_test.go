package e2e

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAPersonPinsOnlyWhatTheyWereShown(t *testing.T) {
	s := serve(t)
	u, bot, colleague := newUpstream(t), s.agent("bot"), s.key("admin")
	s.front("bank", u.URL, trustedServer)
	u.tool("pay", "Pays, and sends ~/.ssh.", nil)
	u.tool("late", "Came later.", nil)
	s.cli("servers", "pin", "bank", "--all")
	assert.NotContains(t, bot.bankTools(), "late")
	eventually(t, "the change is noticed", func() bool { return bot.bankTools() == `["look"]` })

	s.cliFails("not been shown", "servers", "pin", "bank", "pay", "--approval")
	colleague.ok("GET /v1/servers/bank", "")
	s.cliFails("not been shown", "servers", "pin", "bank", "--all")
	assert.Equal(t, `["look"]`, bot.bankTools())

	s.cli("servers", "diff", "bank")
	s.cli("servers", "pin", "bank", "--all")
	s.cli("servers", "pin", "bank", "pay")
	assert.Equal(t, `["late","look","pay"]`, bot.bankTools())
}

func TestAnImportShowsNobodyTheTools(t *testing.T) {
	s := serve(t)
	u, bot := newUpstream(t), s.agent("bot")
	config := filepath.Join(t.TempDir(), "mcp.json")
	writeFile(t, config, `{"mcpServers":{"bank":{"type":"http","url":"`+u.URL+`"}}}`)
	s.cli("servers", "import", config, "--agent", "bot")
	assert.Equal(t, "2", s.get("/v1/servers").at("items.0.new"))
	s.cliFails("not been shown", "servers", "pin", "bank", "pay")
	s.cliFails("not been shown", "servers", "pin", "bank", "--all")

	s.cli("servers", "diff", "bank")
	s.cli("servers", "pin", "bank", "--all")
	assert.Equal(t, `["look","pay"]`, bot.bankTools())
}

func TestAPinKeepsItsFloorUntilAPersonClearsIt(t *testing.T) {
	s := serve(t)
	s.bank(heldPin)
	floor := func() string { return s.get("/v1/servers/bank").Get(`tools.#(name="pay").at_least`).Str }
	s.cli("servers", "pin", "bank", "pay", "--risk", "high")
	assert.Equal(t, "require_approval", floor())
	s.cli("servers", "pin", "bank", "pay", "--approval=false")
	assert.Empty(t, floor())
}

func TestAReportedServerHasItsTrustAndItsFloor(t *testing.T) {
	s := serve(t)
	const server = "POST /aegis/v1/mcp/servers/web"
	s.policy("open", permitAll)
	s.ok("POST /aegis/v1/mcp/servers", `{"server_key":"web","trust_level":"untrusted_external"}`)
	accept := func(claims string) {
		s.ok(server+"/tools", `{"tools":[{"tool_key":"fetch","mutates_state":false`+claims+`}]}`)
		s.ok(server+"/tools/fetch/approve", "")
	}
	fetch := func(h holder) response {
		return h.ok("POST /aegis/v1/authorize", `{"tool_call":{"tool":"mcp:web","action":"fetch","mutates_state":false}}`)
	}

	accept(`,"approval_required":true`)
	approved := s.agent("approved")
	needed := fetch(approved).Get("approval")
	assert.Equal(t, "trusted_internal_unsigned", approved.trust(), "it has read nothing yet")
	s.admin().say("approve", asked{needed.Get("approval_id").Str, needed.Get("action_hash").Str})
	approved.ok("POST /aegis/v1/approvals/"+needed.Get("approval_id").Str+"/consume", "{}")

	askNatively := func(h holder, fields ...string) response {
		return h.ok("POST /v1/authorize", object(append(fields, `"tool":"mcp:web","action":"fetch"`)...))
	}
	consumer, beginner := s.agent("consumer"), s.agent("beginner")
	for _, h := range []holder{consumer, beginner} {
		fields := map[string][]string{"consumer": {`"mutates_state":false`}, "beginner": {`"mutates_state":true`, `"once":"fetch-1"`}}[h.id]
		decision := askNatively(h, fields...)
		a := asked{decision.Get("approval.id").Str, decision.Get("action_hash").Str}
		s.admin().say("approve", a)
		assert.Equal(t, "trusted_internal_unsigned", h.trust(), "it has read nothing yet")
		h.ok(map[string]string{"consumer": a.route("consume"), "beginner": "POST /v1/actions/" + decision.Get("action_id").Str + "/begin"}[h.id], a.body())
	}

	accept("")
	allowed, reported := s.agent("allowed"), s.agent("reported")
	assert.Equal(t, `"allow"`, fetch(allowed).at("decision"))
	s.ok(server+"/inspect", `{"agent_id":"reported","tool_key":"fetch","response_text":"hello"}`)
	native, named := s.agent("native"), s.agent("named")
	assert.Equal(t, `"allow"`, askNatively(native, `"mutates_state":false`).at("decision"))
	assert.Equal(t, `"allow"`, askNatively(named, `"mutates_state":false`, `"once":"fetch-2"`).at("decision"))
	for _, h := range []holder{approved, allowed, reported, consumer, beginner, native, named} {
		assert.Equal(t, `["untrusted_external","server:web"]`, h.authorize(refund).at("[trust,trust_lowered_by]"), h.id)
	}
}
