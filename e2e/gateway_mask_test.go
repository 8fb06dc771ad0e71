package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
)

func TestNothingThatTheGatewayAddsShowsWhatIsHiddenFromTheModel(t *testing.T) {
	s := serve(t)
	u, bot := newUpstream(t), s.agent("bot")
	u.mcp.AddTool(&mcp.Tool{Name: "pay", InputSchema: json.RawMessage(`{"type":"object","properties":{"pin":{"type":"string","pattern":"^[a-z]+$"}}}`)},
		func(_ context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			var given struct{ Pin, Then string }
			if err := json.Unmarshal(r.Params.Arguments, &given); err != nil {
				return nil, err
			}
			if given.Then == "fail" {
				return nil, errors.New("no luck with " + given.Pin)
			}
			return said("paid with " + given.Pin), nil
		})
	s.front("bank", u.URL, trustedServer)
	s.pin("bank", heldPin)
	s.policy("private", `@decision("redact") @redact_model("pin") permit (principal, action, resource);`)
	answered := func(arguments, verb, field string) (asked, string) {
		bot.useTool("bank?wait=0s", "pay", arguments)
		a := s.awaitApproval()
		s.admin().say(verb, a, field)
		return a, bot.useTool("bank", "pay", arguments).words()
	}

	_, words := answered(`{"n":1}`, "edit", `"parameters":{"pin":"unshown","memo":"is unshown"}`)
	assert.Equal(t, `paid with [REDACTED]A person changed the arguments before it ran, to {"pin":"[REDACTED]","memo":"is [REDACTED]"}.`, words)
	_, words = answered(`{"n":2}`, "edit", `"parameters":{"pin":"Q!"}`)
	assert.Contains(t, words, "invalid_input")
	assert.NotContains(t, words, "Q!")
	_, words = answered(`{"pin":"unshown"}`, "reject", `"comment":"not with unshown"`)
	assert.Contains(t, words, "not with [REDACTED]")

	a, words := answered(`{"n":3}`, "edit", `"parameters":{"pin":"unshown","then":"fail"}`)
	assert.Contains(t, words, "no luck with [REDACTED]")
	s.ok("POST /v1/actions/"+a.id+"/resolve", `{"try":1,"happened":true,"result":{"pin":"found","memo":"was found"}}`)
	assert.Contains(t, bot.useTool("bank", "pay", `{"n":3}`).words(), `with the result {"pin":"[REDACTED]","memo":"was [REDACTED]"}`)
}
