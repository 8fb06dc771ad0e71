package e2e

import (
	"encoding/json"
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/slack-go/slack"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAWebhookChannelIsToldOfApprovals(t *testing.T) {
	s := serve(t)
	hookURL, next := receiver(t, "500", "200")
	s.ok("PUT /v1/channels/finance", `{"url":"`+hookURL+`/sesame","secret":"`+webhookSecret+`","approver_group":"finance"}`)
	s.policy("money", `@decision("require_approval") @approver_group("finance") permit (principal, action, resource in Tool::"stripe");`)
	bot := s.agent("bot")
	bot.ask(`"tool":"other","action":"thing"`)
	a := bot.ask(refund)
	for range 2 {
		assert.Equal(t, `["`+a.id+`","`+a.hash+`",500]`, next().signedWith(t, webhookSecret).Get("data.[approval_id,action_hash,action.parameters.cents]").Raw)
	}
	s.key("approver", `"groups":["finance"]`).ok(a.route("reject"), a.body())
	assert.Equal(t, "parley.approval.rejected.v1", next().Get("type").Str)
	assert.NotContains(t, s.get("/v1/events").body+s.get("/v1/channels").body, "sesame")
}

func TestSlackButtonsDecideForMappedUsers(t *testing.T) {
	s := serve(t)
	slackURL, next := receiver(t, "200 ok")
	person, bot := s.key("approver"), s.agent("bot")
	made := s.ok("PUT /v1/channels/ops", `{"kind":"slack","url":"`+slackURL+`","secret":"signing","approvers":{"U1":"`+person.id+`"}}`)
	assert.Equal(t, s.url+"/hooks/slack/ops", made.Get("callback_url").Str)

	a := bot.ask(`"tool":"mail","action":"send","parameters":{"body":"<!channel> <https://evil.example|fine> \u202e \u0061"}`)
	message := next()
	var parsed slack.WebhookMessage
	require.NoError(t, json.Unmarshal(message.body, &parsed))
	for _, block := range parsed.Blocks.BlockSet[:2] {
		require.NoError(t, block.(*slack.SectionBlock).Text.Validate())
		assert.Equal(t, slack.PlainTextType, block.(*slack.SectionBlock).Text.Type)
	}
	assert.Contains(t, message.Get("blocks.1.text.text").Str, `{"body":"\u003c!channel\u003e \u003chttps://evil.example|fine\u003e \u202e a"}`)

	click := func(user, secret string) response {
		body := url.Values{"payload": {fmt.Sprintf(`{"type":"block_actions","user":{"id":%q},"response_url":%q,"actions":[%s]}`,
			user, slackURL, message.Get("blocks.2.elements.0").Raw)}}.Encode()
		return holder{server: s}.do("POST /hooks/slack/ops", body, signedBySlack(t, secret, body)...)
	}
	click("U1", "guessed").refused(401, "bad_signature", "")
	assert.Equal(t, 200, click("U2", "signing").status)
	assert.Equal(t, "ephemeral", next().Get("response_type").Str)
	assert.Equal(t, `"pending"`, s.get("/v1/approvals/"+a.id).at("status"))

	assert.Equal(t, 200, click("U1", "signing").status)
	assert.Equal(t, `[true,"This was approved by <@U1>."]`, next().Get("[replace_original,blocks.2.text.text]").Raw)
	assert.Equal(t, `["approved","key:`+person.id+`"]`, s.get("/v1/approvals/"+a.id).at("[status,decided_by]"))

	bot.ask(`"tool":"mail","action":"send","parameters":{"body":"` + strings.Repeat("x", 20_000) + `"}`)
	assert.Equal(t, `["reject"]`, next().Get(`blocks.#(type=="actions").elements.#.action_id`).Raw)

	s.ok("POST /v1/keys/"+person.id+"/revoke", "")
	click("U1", "signing")
	assert.Contains(t, string(next().body), "was revoked")
}

func TestChannelsThatAskAreToldOfFailedCallsAndDeadLetters(t *testing.T) {
	s := serve(t)
	hookURL, nextPost := receiver(t, "200")
	slackURL, nextMessage := receiver(t, "200 ok")
	usualURL, nextUsual := receiver(t, "200")
	const failures = `"parley.call.failed.v1","parley.call.timed_out.v1"`
	s.ok("PUT /v1/channels/hook", `{"url":"`+hookURL+`","secret":"`+webhookSecret+`","event_types":[`+failures+`,"parley.delivery.parked.v1"]}`)
	s.ok("PUT /v1/channels/slack", `{"kind":"slack","url":"`+slackURL+`","secret":"signing","event_types":[`+failures+`]}`)
	s.ok("PUT /v1/channels/usual", `{"url":"`+usualURL+`","secret":"`+webhookSecret+`"}`)
	bot := s.agent("bot", declares("work"))

	failed := s.ok("POST /v1/calls", `{"target":"bot.work"}`).Get("id").Str
	bot.ok("POST /v1/calls/"+failed+"/result", `{"error":{"code":"declined","message":"card 4242"}}`)
	assert.Equal(t, `["parley.call.failed.v1","`+failed+`","declined"]`, nextPost().signedWith(t, webhookSecret).Get("[type,subject,data.error.code]").Raw)
	assert.Equal(t, "A call of bot.work has failed, on attempt 1.\nOpen the console, or see: parley calls show "+failed, nextMessage().Get("blocks.0.text.text").Str)

	s.ok("POST /v1/calls", `{"target":"bot.work","timeout":"1ms"}`)
	assert.Equal(t, "parley.call.timed_out.v1", nextPost().Get("type").Str)
	assert.Equal(t, "A call has timed out", nextMessage().Get("text").Str)

	s.agent("ann").send("bot", `"hello"`)
	bot.ok("POST "+bot.path("/inbox/fail"), `{"cursor":`+bot.inbox("").at("cursor")+`,"error":"no","final":true}`)
	assert.Equal(t, "parley.delivery.parked.v1", nextPost().Get("type").Str)
	assert.Equal(t, `["parley.alert.raised.v1","dead_letter"]`, nextUsual().Get("[type,data.rule]").Raw, "it was told of no call before this")
}
