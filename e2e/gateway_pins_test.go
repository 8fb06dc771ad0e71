package e2e

import (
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

	accept("")
	allowed, reported := s.agent("allowed"), s.agent("reported")
	assert.Equal(t, `"allow"`, fetch(allowed).at("decision"))
	s.ok(server+"/inspect", `{"agent_id":"reported","tool_key":"fetch","response_text":"hello"}`)
	for _, h := range []holder{approved, allowed, reported} {
		assert.Equal(t, `["untrusted_external","server:web"]`, h.authorize(refund).at("[trust,trust_lowered_by]"), h.id)
	}
}
