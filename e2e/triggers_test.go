package e2e

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-github/v93/github"
	"github.com/slack-go/slack"
	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	stripe "github.com/stripe/stripe-go/v85/webhook"
	"github.com/tidwall/gjson"
)

type hook struct {
	server     *server
	id, secret string
}

func (s *server) trigger(source, target string, fields ...string) hook {
	s.t.Helper()
	made := s.ok("POST /v1/triggers", "{"+strings.Join(append(fields, `"source":"`+source+`","target":"`+target+`"`), ",")+"}")
	return hook{s, made.Get("id").Str, made.Get("secret").Str}
}

func (h hook) post(body string, headers ...string) response {
	return holder{server: h.server}.do("POST /hooks/"+h.id, body, headers...)
}

// send posts to a trigger of the source bearer.
func (h hook) send(id, body string) response {
	return h.post(body, "Authorization: Bearer "+h.secret, "Idempotency-Key: "+id)
}

func (h hook) path(rest string) string { return "/v1/triggers/" + h.id + rest }

func (h hook) awaitStatuses(want string) {
	h.server.t.Helper()
	eventually(h.server.t, "deliveries are "+want, func() bool { return h.server.get(h.path("/deliveries")).at("items.#.status") == want })
}

func mac(secret, text string) []byte {
	sum := hmac.New(sha256.New, []byte(secret))
	sum.Write([]byte(text))
	return sum.Sum(nil)
}

// signedByGitHub returns headers that GitHub's library accepts; it has no signer.
func signedByGitHub(t *testing.T, secret, kind, body string) []string {
	signature := fmt.Sprintf("sha256=%x", mac(secret, body))
	require.NoError(t, github.ValidateSignature(signature, []byte(body), []byte(secret)))
	return []string{github.SHA256SignatureHeader + ": " + signature, github.EventTypeHeader + ": " + kind, github.DeliveryIDHeader + ": id-" + kind}
}

// signedBySlack returns headers that Slack's library accepts; it has no signer.
func signedBySlack(t *testing.T, secret, body string) []string {
	now := strconv.FormatInt(time.Now().Unix(), 10)
	signature := fmt.Sprintf("v0=%x", mac(secret, "v0:"+now+":"+body))
	verifier, err := slack.NewSecretsVerifier(http.Header{"X-Slack-Signature": {signature}, "X-Slack-Request-Timestamp": {now}}, secret)
	require.NoError(t, err)
	_, err = verifier.Write([]byte(body))
	require.NoError(t, errors.Join(err, verifier.Ensure()))
	return []string{"X-Slack-Signature: " + signature, "X-Slack-Request-Timestamp: " + now}
}

func signedByStripe(secret, body string, at time.Time) string {
	return "Stripe-Signature: " + stripe.GenerateTestSignedPayload(&stripe.UnsignedPayload{Payload: []byte(body), Secret: secret, Timestamp: at}).Header
}

func signedAsStandard(t *testing.T, family, body string) []string {
	signer, err := standardwebhooks.NewWebhook(webhookSecret)
	require.NoError(t, err)
	now := time.Now()
	signature, err := signer.Sign("msg_1", now, []byte(body))
	require.NoError(t, err)
	return []string{family + "-id: msg_1", fmt.Sprint(family, "-timestamp: ", now.Unix()), family + "-signature: v1,b2xk " + signature}
}

func TestEachSourceVerifiesTheRawBytes(t *testing.T) {
	s := serve(t)
	agent := s.agent("agent", declares("handle"))
	const secret = webhookSecret
	body := fmt.Sprintf("{ \"id\": \"evt_1\", \"event_id\": \"Ev1\", \"type\": \"Thing\", \"action\": \"opened\",\r\n"+
		"\"object_kind\": \"push\", \"n\": 1.10, \"webhookTimestamp\": %d }", time.Now().UnixMilli())
	hexMAC, base64MAC := hex.EncodeToString(mac(secret, body)), base64.StdEncoding.EncodeToString(mac(secret, body))
	for _, example := range []struct {
		source, kind, key string
		headers           []string
	}{
		{"github", "issues.opened", "id-issues", signedByGitHub(t, secret, "issues", body)},
		{"stripe", "Thing", "evt_1", []string{signedByStripe(secret, body, time.Now())}},
		{"slack", "Thing", "Ev1", signedBySlack(t, secret, body)},
		{"standard", "Thing", "msg_1", signedAsStandard(t, "webhook", body)},
		{"standard", "Thing", "msg_1", signedAsStandard(t, "svix", body)},
		{"gitlab", "push", "msg_1", signedAsStandard(t, "webhook", body)},
		{"shopify", "orders/paid", "w1", []string{"X-Shopify-Hmac-Sha256: " + base64MAC, "X-Shopify-Topic: orders/paid", "X-Shopify-Webhook-Id: w1"}},
		{"linear", "thing.opened", "l1", []string{"Linear-Signature: " + hexMAC, "Linear-Delivery: l1"}},
		{"hmac", "Thing", "h1", []string{"X-Signature: sha256=" + hexMAC, "Idempotency-Key: h1"}},
		{"gitlab", "push", "g1", []string{"X-Gitlab-Token: " + secret, "Idempotency-Key: g1"}},
		{"bearer", "Thing", "b1", []string{"Authorization: Bearer " + secret, "Idempotency-Key: b1"}},
	} {
		h := s.trigger(example.source, "agent.handle", `"secret":"`+secret+`"`)
		h.post(body).refused(401, "bad_signature", "")
		if !strings.Contains(example.headers[0], secret) {
			h.post(body+" ", example.headers...).refused(401, "bad_signature", "")
		}
		require.Equal(t, 200, h.post(body, example.headers...).status, example.source)
		offer := agent.offer()
		assert.Equal(t, fmt.Sprintf("[%q,%q,%q,%q]", h.id, example.source, example.kind, example.key),
			offer.Get("input._meta.[trigger_id,source,event_type,idempotency_key]").Raw)
		assert.Equal(t, `[1.10,"semi_trusted_customer"]`, offer.Get("[input.event.n,trust]").Raw)
		assert.Equal(t, "urn:parley:delivery:"+offer.Get("input._meta.event_id").Str, offer.Get("input._meta.vc_id").Str)

		s.ok("POST "+h.path("/test"), "")
		assert.True(t, agent.offer().Get("input._meta.test").Bool(), example.source)
	}
}

func TestTwentyCopiesGiveOneCall(t *testing.T) {
	nodes := twoNodes(t)
	s := nodes[0]
	s.agent("agent", declares("handle"))
	h, other := s.trigger("bearer", "agent.handle"), s.trigger("bearer", "agent.handle")
	var (
		copies sync.WaitGroup
		firsts atomic.Int64
	)
	for i := range 20 {
		copies.Go(func() {
			answer := hook{nodes[i%2], h.id, h.secret}.send("same", "{}")
			if assert.Equal(t, 200, answer.status, answer.body) && !answer.Get("duplicate").Bool() {
				firsts.Add(1)
			}
		})
	}
	copies.Wait()
	h.awaitStatuses(`["dispatched"]`)
	assert.EqualValues(t, 1, firsts.Load())
	assert.Len(t, s.history("parley.trigger.received.v1").Get("items").Array(), 1)
	assert.Len(t, s.get("/v1/calls").Get("items").Array(), 1)
	assert.Equal(t, "false", other.send("same", "{}").at("duplicate"))
}

func TestProvidersFormsAndGreetings(t *testing.T) {
	s := serve(t)
	agent := s.agent("agent", declares("handle"))
	hub, chat := s.trigger("github", "agent.handle"), s.trigger("slack", "agent.handle", `"secret":"s"`)

	assert.Equal(t, "true", hub.post(`{"zen":"z"}`, signedByGitHub(t, hub.secret, "ping", `{"zen":"z"}`)...).at("ignored"))
	form := "payload=" + url.QueryEscape(`{"ref":"a&b"}`)
	hub.post(form, signedByGitHub(t, hub.secret, "push", form)...)
	assert.JSONEq(t, `{"ref":"a&b"}`, agent.offer().Get("input.event").Raw)

	const challenge = `{"type":"url_verification","challenge":"<b>x"}`
	answer := chat.post(challenge, signedBySlack(t, "s", challenge)...)
	assert.Equal(t, "<b>x text/plain; charset=utf-8", answer.body+" "+answer.header.Get("Content-Type"))
	const command = "command=%2Fdeploy&text=to+prod&trigger_id=1.2"
	answer = chat.post(command, signedBySlack(t, "s", command)...)
	assert.Equal(t, "200 ", fmt.Sprint(answer.status, " ", answer.body))
	assert.Equal(t, `["to prod","/deploy"]`, agent.offer().Get("input.[event.text,_meta.event_type]").Raw)
}

func TestRefusalsAreListedAndStayOutOfTheLog(t *testing.T) {
	s := serve(t, "--public-url=https://parley.example/mesh/")
	const body = `{"id":"evt_1","type":"charge.refunded"}`
	h := s.trigger("stripe", "billing.handle")
	assert.Equal(t, `["https://parley.example/mesh/hooks/`+h.id+`",false]`, s.get(h.path("")).at("[url,has_secret,secret]"))
	post := func(secret string, age time.Duration) response {
		return h.post(body, signedByStripe(secret, body, time.Now().Add(-age)))
	}

	post("whsec_first", 0).refused(401, "bad_signature", "")
	s.ok("POST "+h.path("/secret"), `{"secret":"whsec_first"}`)
	before := s.rawHistory()
	post("whsec_wrong", 0).refused(401, "bad_signature", "")
	post("whsec_first", time.Hour).refused(401, "bad_signature", "")
	assert.Equal(t, `["stale_timestamp","wrong_signature","no_secret"]`, s.get(h.path("/refusals")).at("items.#.reason"))
	assert.Contains(t, s.get("/metrics").body, `parley_hook_refusals_total{reason="stale_timestamp",source="stripe"} 1`)
	assert.Equal(t, before, s.rawHistory())
	assert.NotContains(t, fmt.Sprintf("%s", before), "whsec_first")

	s.ok("POST "+h.path("/secret"), `{"secret":"whsec_second"}`)
	assert.Equal(t, []int{200, 200}, []int{post("whsec_first", 0).status, post("whsec_second", 0).status})
	s.ok("POST "+h.path("/secret"), `{"secret":"whsec_third","overlap":"0s"}`)
	assert.Equal(t, []int{401, 200}, []int{post("whsec_second", 0).status, post("whsec_third", 0).status})
	s.ok("DELETE "+h.path(""), "")
	post("whsec_third", 0).refused(404, "not_found", "id")
}

func TestAPausedTriggerHoldsItsDeliveriesInOrder(t *testing.T) {
	s := serve(t)
	agent := s.agent("agent", `"capabilities":["orders"]`)
	h := s.trigger("bearer", "orders", `"event_types":["order"]`)
	s.ok("POST "+h.path("/pause"), "")
	for i, kind := range []string{"order.paid", "ordering", "order.sent"} {
		require.Equal(t, 200, h.send(strconv.Itoa(i), `{"type":"`+kind+`"}`).status)
	}
	s.kill()
	s.start()
	h.awaitStatuses(`["pending","ignored","pending"]`)
	s.ok("POST "+h.path("/resume"), "")
	for _, kind := range []string{"order.paid", "order.sent"} {
		assert.Equal(t, `["`+kind+`","trigger:`+h.id+`"]`, agent.next().at("[data.event.type,authid]"))
	}
	h.awaitStatuses(`["dispatched","ignored","dispatched"]`)
}

func TestFailedDeliveriesCanBeReplayed(t *testing.T) {
	s := serve(t)
	h, toNobody := s.trigger("bearer", "late.handle"), s.trigger("bearer", "unheld")
	first := h.send("1", `{"n":1}`).Get("id").Str
	toNobody.send("1", "{}")
	h.awaitStatuses(`["failed"]`)
	toNobody.awaitStatuses(`["failed"]`)
	assert.Regexp(t, `no agent .*late.*\{"n":1\}`, s.get(h.path("/deliveries/"+first)).at("[reason,payload]"))

	late := s.agent("late", declares("handle"))
	h.send("2", `{"n":2}`)
	late.must(late.offer().Get("call_id").Str, "result", `{"error":"a bug"}`)
	h.awaitStatuses(`["failed","failed"]`)
	assert.Equal(t, "2", s.ok("POST "+h.path("/replay"), "").at("count"))
	for _, want := range []string{"1", "2"} {
		assert.Equal(t, want, late.offer().Get("input.event.n").Raw)
	}
	assert.Equal(t, "0", s.ok("POST "+h.path("/replay"), "").at("count"))

	h.awaitStatuses(`["dispatched","dispatched"]`)
	s.do("POST "+toNobody.path("/deliveries/"+first+"/replay"), "").refused(404, "not_found", "delivery_id")
	s.ok("POST "+h.path("/deliveries/"+first+"/replay"), "")
	assert.Equal(t, first, late.offer().Get("input._meta.event_id").Str)

	for range 2 {
		toNobody.awaitStatuses(`["failed"]`)
		assert.Equal(t, "1", s.ok("POST "+toNobody.path("/replay"), "", "Idempotency-Key: once").at("count"))
	}
	assert.Equal(t, "1", s.get(toNobody.path("/deliveries")).at("items.0.replays"), "a repeat leaves alone what has failed again")
}

func TestAnAgentDeclaresItsTriggers(t *testing.T) {
	s := serve(t)
	register := func(triggers string) response {
		return s.ok("POST /v1/agents", `{"id":"bot",`+declares("on_hook")+`,"triggers":`+triggers+`}`)
	}
	first := register(`[{"source":"bearer","target":"on_hook"}]`)
	bot, h := s.holderOf(first), hook{s, "bot.on_hook", first.Get("triggers.0.secret").Str}
	assert.Equal(t, `["`+s.url+`/hooks/bot.on_hook"]`, register(`[{"source":"bearer","target":"on_hook"}]`).at("triggers.0.[url,secret]"))
	s.ok("PATCH "+h.path(""), `{"timeout":"2h"}`)
	register(`[{"source":"bearer","target":"on_hook"}]`)
	assert.Equal(t, `"2h"`, s.get(h.path("")).at("timeout"), "registering again leaves what an admin changed")
	s.trigger("bearer", "bot.on_hook")
	assert.Equal(t, `["bot.on_hook"]`, bot.client().get("/v1/triggers").at("items.#.id"))

	// A deploy unregisters the agent for a while, which must lose nothing.
	bot.ok("DELETE "+bot.path(""), "")
	h.send("1", "{}")
	h.awaitStatuses(`["dispatched"]`)
	assert.Equal(t, `"on_hook"`, s.agent("bot", declares("on_hook")).offer().Get("function").Raw)

	register(`[]`)
	h.send("2", "{}").refused(404, "not_found", "id")
}

func TestACronTickFiresOnceAmongNodes(t *testing.T) {
	nodes := twoNodes(t)
	nodes[0].agent("clock", declares("tick"))
	h := nodes[0].trigger("cron", "clock.tick", `"schedule":"* * * * * *"`, `"timezone":"Asia/Kolkata"`)
	h.post("{}").refused(404, "not_found", "id")
	calls := func(s *server) []gjson.Result {
		return s.history("parley.call.requested.v1").Get("items.#.data.input.event.fired_at").Array()
	}
	eventually(t, "it ticks", func() bool { return len(calls(nodes[0])) >= 2 })

	first := leader(t, nodes)
	survivor := nodes[1-slices.Index(nodes, first)]
	first.kill()
	before := len(calls(survivor))
	eventually(t, "the other node takes over", func() bool { return len(calls(survivor)) >= before+2 })
	seen := map[string]bool{}
	for _, tick := range calls(survivor) {
		require.False(t, seen[tick.Str], tick.Str)
		seen[tick.Str] = true
	}
}
