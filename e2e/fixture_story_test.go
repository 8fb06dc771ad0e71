//go:build fixture

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/require"
)

// recorder causes every type of event. It leaves nothing that time would change: no open
// call or approval, no schedule and no notice that is due. Nor does it ask about anything that
// has a lifetime, since a later test's clock may be behind this one as well as ahead.
type recorder struct {
	*server
	alice, bob, reader holder
	// The reads are answered first, so that they show the folder as it was stored.
	reads, writes []probe
}

// recordStory leaves the server running, and returns what to ask of its folder.
func recordStory(s *server) []probe {
	r := &recorder{server: s}
	r.presence()
	r.rotation()
	s.flags = []string{"--erasable", "--silence=1h", "--max-depth=2", "--amqp", rabbit(s.t).URL("fixture"), "--amqp-management", "http://" + rabbit(s.t).ManagementAddress}
	s.restart()
	r.bob, r.reader = s.agent("bob", declares("work"), `"capabilities":["review"]`), s.key("auditor")
	for _, chapter := range []func(){r.messages, r.preferences, r.broker, r.standing, r.calls, r.timers, r.budgets, r.guard, r.actions, r.triggers, r.memory, r.gateway, r.incidents, r.erasure, r.packages, r.restore, r.signOn, r.views} {
		chapter()
	}
	return slices.Concat(r.reads, r.writes)
}

func (h holder) probe(request, body string, status int, keep string, headers ...string) probe {
	return probe{exchange{Request: request, Body: body, Headers: append(headers, "Authorization: Bearer "+h.token), Status: status}, keep}
}

func (r *recorder) read(by holder, paths ...string) {
	for _, path := range paths {
		r.reads = append(r.reads, by.probe("GET "+path, "", 200, "@this"))
	}
}

func (r *recorder) await(eventType string) {
	eventually(r.t, eventType, func() bool { return r.history("parley." + eventType + ".v1").Get("items.0").Exists() })
}

func (r *recorder) presence() {
	r.flags = []string{"--silence=1s", "--sweep=50ms"}
	r.start()
	r.alice = r.agent("alice", declares("work"), `"signals":["departure"]`)
	r.await("agent.went_offline")
	r.alice.beat()
	r.await("agent.came_online")
}

func (r *recorder) messages() {
	const letter, key = `{"to":"bob","payload":{"z":616581622363398142,"a":[1.0,1e400],"text":"<\u0041é>"}}`, "Idempotency-Key: first"
	first := r.alice.ok("POST /v1/messages", letter, key)
	r.writes = append(r.writes, r.alice.probe("POST /v1/messages", letter, first.status, "@this", key))
	cause := r.bob.next().Get("id").Str
	r.alice.ok("POST /v1/events?address=multicast.review", cloudEvent("own", `"datacontenttype":"image/png"`, `"data_base64":"iVBORw=="`, `"count":5`))
	r.alice.ok("POST /v1/messages", `{"pattern":"broadcast","payload":"unread"}`)
	r.bob.ok("POST /v1/messages", `{"to":"alice","ttl":"1ms"}`)
	r.await("message.expired")
	for cause != "" {
		cause = r.bob.do("POST /v1/messages", `{"to":"bob","causation_id":"`+cause+`"}`).Get("id").Str
	}
	r.read(r.bob, r.bob.path("/inbox?limit=4"))
}

func (r *recorder) preferences() {
	id := r.alice.ok("POST /v1/preferences/queries", `{"to":"bob"}`).Get("correlation_id").Str
	r.bob.ok("POST /v1/preferences/queries/"+id+"/response", `{"profile":{"tone":"casual"}}`)
	r.alice.ok("POST /v1/preferences/queries", `{"to":"bob","ttl":"100ms"}`)
	r.await("preference.expired")
	r.read(r.alice, "/v1/preferences/queries/"+id)
}

func (r *recorder) broker() {
	ann := r.amqpAgent("ann")
	ann.command("heartbeat", "")
	ann.say("nowhere", "{}")
	ann.receive()
	r.alice.send("ann", `"poison"`)
	require.NoError(r.t, ann.take().Reject(false))
	poison := ann.receive()
	ann.ok("POST "+ann.path("/inbox/fail"), `{"cursor":"`+cursorOf(poison)+`","error":"no good","final":true}`)
	r.await("delivery.parked")
	r.ok("POST /v1/agents/ann/dead-letters/retry", "")
	ann.until(`"poison"`)
	r.cli("redeliver", "--agent", "ann", "--since", "1h")
	ann.until(`"poison"`)
	ann.ok("POST "+ann.path("/inbox/fail"), `{"cursor":"`+cursorOf(poison)+`","error":"still no good","final":true}`)
	r.cli("dead-letters", "discard", cursorOf(poison), "--reason", "handled by hand")
}

func (r *recorder) standing() {
	revoked := r.key("enroller", `"capabilities":["review"]`)
	revoked.ok("POST /v1/agents", `{"id":"heirloom"}`)
	r.ok("POST /v1/keys/"+revoked.id+"/hand-over", `{"to":"`+r.key("enroller").id+`"}`)
	r.ok("POST /v1/agents/heirloom/allow", `{"capabilities":["search"]}`)
	r.ok("POST /v1/keys/"+revoked.id+"/expire", "")
	r.ok("POST /v1/keys/"+revoked.id+"/revoke", "")
	replica, banned := r.agent("bob", declares("work"), `"capabilities":["review"]`), r.agent("banned")
	r.ok("POST /v1/agents/bob/tokens/"+strings.Split(replica.token, "_")[1]+"/revoke", "")
	r.ok("PUT /v1/agents/bob/role", `{"role":"analyst"}`)
	for _, verb := range []string{"freeze", "unfreeze", "revoke"} {
		r.ok("POST "+banned.path("/"+verb), `{"reason":"a drill"}`)
	}
	banned.do("GET /v1/mesh", "")
	r.await("agent.turned_away")
	r.ok("DELETE /v1/session", "", r.reader.signIn())
	url, _ := receiver(r.t, "200")
	pushed, _ := r.pushAgent("pushed", url+"/sesame")
	r.ok("DELETE "+pushed.path(""), "")
	r.ok("POST /v1/session", `{"code":`+r.ok("POST /v1/session/links", "").at("code")+`}`)

	r.read(r.admin(), "/v1/keys", "/v1/agents", "/v1/agents/bob/tokens", "/v1/agents/bob/did", "/v1/audit/key", "/v1/mesh")
	for shutOut, status := range map[holder]int{revoked: 401, replica: 401, banned: 403} {
		r.reads = append(r.reads, shutOut.probe("GET /v1/mesh", "", status, "{code}"))
	}
}

func (r *recorder) calls() {
	url, _ := receiver(r.t, "500", "204")
	root := r.admin().call("alice.work", `{"n":1}`, `"session":"s"`, `"webhook":{"url":"`+url+`","secret":"`+webhookSecret+`"}`)
	r.alice.must(root, "claim", "")
	r.alice.must(root, "notes", `{"message":"half way","progress":50}`)
	r.alice.must(root, "steps", `{"name":"charge","result":9007199254740993}`)

	child := r.alice.call("bob.work", "{}", under(root))
	r.bob.must(child, "claim", "")
	r.ok("POST /v1/approvals/"+r.bob.must(child, "pause", `{"question":"Refund?"}`).Get("id").Str+"/approve", `{"comment":"yes"}`)
	r.await("call.resumed")
	deepest := r.bob.call("bob.work", "{}", under(child))
	for r.bob.do("POST /v1/calls", callBody("bob.work", "{}", under(deepest))).status < 300 {
		deepest += ".1"
	}
	r.bob.must(child, "pause", `{"question":"Sure?"}`)
	r.alice.must(child, "cancel", `{"reason":"not needed"}`)
	r.await("approval.withdrawn")
	r.alice.must(root, "result", `{"result":"done"}`)
	r.await("notice.sent")

	failing := r.alice.call("bob.work", "{}")
	r.bob.must(failing, "result", `{"error":{"message":"busy","retryable":true}}`)
	eventually(r.t, "the second attempt", func() bool { return r.bob.act(failing, "result", `{"attempt":2,"error":"no"}`).status < 300 })
	r.outcome(r.alice.call("bob.work", "{}", `"timeout":"100ms"`))

	r.read(r.alice, "/v1/calls/"+root+"/tree", "/v1/calls/"+root+"/steps?name=charge", "/v1/credentials/urn:parley:call:"+root)
}

// timers leaves nothing that is yet to fall due, since a fixture is opened on any later day.
func (r *recorder) timers() {
	desk := r.agent("desk", `"functions":[{"name":"work","retry":{"max_attempts":5},"limits":[{"key":"customer","concurrency":1}]}]`)
	id := r.alice.call("desk.work", `{"customer":"c1"}`, `"delay":"10ms"`)
	for _, attempt := range []string{"1", "2"} {
		eventually(r.t, "its turn", func() bool { return desk.act(id, "claim", `{"journal":true,"attempt":`+attempt+`}`).status < 300 })
		desk.must(id, "sleep", `{"name":"nap","delay":"10ms"}`)
		desk.must(id, "release", `{"sleep":"nap","attempt":1}`)
	}
	desk.must(id, "result", `{"attempt":2,"result":1}`)

	r.alice.ok("POST /v1/messages", `{"to":"desk","payload":"soon","delay":"10ms"}`)
	r.await("message.dispatched")
	r.alice.ok("POST /v1/delayed-messages/"+r.alice.ok("POST /v1/messages", `{"to":"desk","delay":"1h"}`).Get("id").Str+"/cancel", "")
	r.read(desk, "/v1/calls/"+id+"/journal")
	r.read(r.alice, "/v1/delayed-messages")
}

// budgets are for trees, so that no balance depends on the day.
func (r *recorder) budgets() {
	bot := r.agent("bot", declares("work"))
	for _, name := range []string{"kept", "dropped"} {
		r.ok("PUT /v1/budgets/"+name, `{"per":"tree","agent":"bot","limit":1000}`)
	}
	r.ok("DELETE /v1/budgets/dropped", "")
	root := r.alice.call("bot.work", "{}", `"budget":{"limit":100}`)
	bot.must(root, "claim", `{"journal":true}`)
	bot.used(bot.exchange("1", 80, within(root)), 70)
	bot.exchange("2", 50, within(root)).refused(409, "held", "")
	r.ok("POST /v1/approvals/"+bot.pending().Get("items.0.id").Str+"/approve", "")
	r.awaitCallStatus(root, "running")
	bot.used(bot.exchange("2", 50, within(root)), 40)
	bot.must(root, "result", `{"result":1}`)
	r.read(r.reader, "/v1/budgets", "/v1/calls/"+root+"/budgets")
}

func (r *recorder) guard() {
	url, _ := receiver(r.t, "410")
	r.ok("PUT /v1/channels/gone", `{"url":"`+url+`","secret":"`+webhookSecret+`"}`)
	for _, name := range []string{"bank", "gone"} {
		r.ok("PUT /v1/tools/"+name, `{"actions":[{"action":"pay","risk":"high"}]}`)
		r.policy(name, `@decision("require_approval") @ttl("100ms") permit (principal, action, resource in Tool::"`+name+`");`)
	}
	r.ok("DELETE /v1/tools/gone", "")
	r.ok("DELETE /v1/policies/gone", "")

	person, spent, edited, rejected := r.key("approver"), r.bob.ask(refund), r.bob.ask(refund), r.bob.ask(refund)
	person.ok(spent.route("approve"), spent.body())
	r.bob.do(spent.route("consume"), otherHash).refused(409, "action_hash_mismatch", "action_hash")
	r.bob.ok(spent.route("consume"), spent.body())
	edited.hash = person.ok(edited.route("edit"), edited.body(`"parameters":{"cents":400}`)).Get("action_hash").Str
	r.bob.ok(edited.route("consume"), edited.body())
	person.ok(rejected.route("reject"), rejected.body())
	r.bob.ask(`"tool":"bank","action":"pay"`)
	r.await("approval.expired")
	r.await("alert.raised")
	r.await("channel.disabled")
	r.ok("DELETE /v1/channels/gone", "")

	r.read(r.reader, "/v1/policies/bank", "/v1/tools", "/v1/channels", "/v1/receipts/head", "/v1/approvals/"+edited.id)
	r.writes = append(r.writes, r.bob.probe(spent.route("consume"), spent.body(), 409, "{code}"),
		r.bob.probe("POST /v1/authorize", `{"tool":"bank","action":"pay"}`, 200, "{decision,action_hash,risk}"))
}

func (r *recorder) actions() {
	r.policy("refunds", `permit (principal == Agent::"payer", action, resource);`)
	payer := r.agent("payer", declares("work", "added"))
	payer.beat()
	payer = r.agent("payer", declares("work"))
	id := r.admin().call("payer.work", "{}")
	payer.must(id, "claim", `{"journal":true}`)
	payer.run(refund, within(id), `"branch":"pay"`)
	payer.must(id, "steps", `{"name":"pay","result":"paid"}`)
	const named = `"tool":"stripe","action":"charge","once":"order-1"`
	doubt := payer.propose(named, within(id))
	payer.beginAction(doubt)
	payer.tell(doubt, "outcome", `{"try":1,"error":"503","acted":false}`)
	payer.beginAction(doubt)
	payer.tell(doubt, "outcome", `{"try":2,"error":"timed out"}`)
	payer.beginAction(doubt).refused(409, "in_doubt", "")
	payer.propose(`"tool":"stripe","action":"void"`, within(id))
	payer.must(id, "result", `{"error":{"message":"timed out","type":"TimeoutError","traceback":"agent.py"},"forget":["`+doubt.id+`"]}`)
	r.await("action.withdrawn")

	next := r.admin().must(id, "retry", "").Get("id").Str
	payer.must(next, "claim", `{"journal":true}`)
	payer.must(next, "claim", `{"journal":true}`) // A renewal.
	payer.propose(named, within(next))
	r.admin().tell(doubt, "resolve", `{"try":2,"happened":true,"result":"ch_2"}`)
	payer.ok("GET /v1/calls/"+next+"/steps?name=pay", "")
	payer.rerun(next)
	payer.do("POST /v1/authorize", object(`"tool":"stripe","action":"credit"`, within(next))).refused(409, "held", "")
	r.await("call.diverged")
	r.admin().must(next, "resolve", `{"attempt":2,"choice":"new"}`)
	payer.run(`"tool":"stripe","action":"credit"`, within(next))
	payer.rerun(next)
	payer.must(next, "result", `{"attempt":3,"result":"done"}`)
	eventually(r.t, "the last alert", func() bool { return r.get("/v1/alerts").at("items.0.rule") == `"unaccounted"` })

	r.read(r.reader, "/v1/actions?agent=payer", "/v1/calls/"+next+"/journal")
	r.writes = append(r.writes, payer.probe("POST /v1/authorize", object(named), 200, "{action_id,status,result}"))
}

func (r *recorder) triggers() {
	const body = `{"action":"opened"}`
	github := r.trigger("github", "review")
	require.Equal(r.t, 200, github.post(body, signedByGitHub(r.t, github.secret, "issues", body)...).status)
	github.awaitStatuses(`["dispatched"]`)

	nobody := r.trigger("bearer", "unheld")
	nobody.send("1", "{}")
	nobody.awaitStatuses(`["failed"]`)
	r.agent("late", `"capabilities":["unheld"]`)
	r.ok("POST "+nobody.path("/replay"), "")
	nobody.awaitStatuses(`["dispatched"]`)

	cron := r.trigger("cron", "review", `"schedule":"@every 1s"`)
	eventually(r.t, "a tick", func() bool { return r.get(cron.path("/deliveries")).Get("items.0.status").Str == "dispatched" })
	r.ok("POST "+cron.path("/pause"), "")

	r.read(r.reader, "/v1/triggers")
	r.writes = append(r.writes,
		probe{exchange{"POST /hooks/" + github.id, body, signedByGitHub(r.t, github.secret, "pull_request", body), 200, nil}, ""},
		probe{exchange{"POST /hooks/" + github.id, body, signedByGitHub(r.t, "another secret", "push", body), 401, nil}, "{code}"})
}

func (r *recorder) memory() {
	r.alice.ok("PUT "+slot("global", "plan"), `{"value":{"step":1.0},"embedding":[0.1,0.9],"metadata":{"lang":"de"}}`)
	r.alice.ok("PUT "+slot("session:s", "draft"), `{"value":"one"}`)
	r.alice.ok("DELETE "+slot("session:s", "draft"), "")
	r.ok("PUT "+slot("global", "rumour"), `{"value":"heard","trust":"semi_trusted_customer"}`)
	r.ok("PATCH "+slot("global", "rumour"), `{"read_only":true}`)
	reader := r.agent("reader", declares("work"))
	lowered := r.admin().call("reader.work", "{}")
	reader.offer()
	reader.ok("GET "+slot("global", "rumour"), "", "Parley-Call: "+lowered)
	reader.must(lowered, "result", `{"result":1}`)
	r.read(r.admin(), "/v1/calls/"+lowered)
	r.read(r.admin(), "/v1/memory/global/keys")
	r.read(r.alice, "/v1/memory/global/keys?min_trust=trusted_internal_unsigned", slot("session:s", "draft")+"/history")
	r.reads = append(r.reads, r.bob.probe("POST /v1/memory/global/search", `{"embedding":[0,1]}`, 200, "@this"))
}

func (r *recorder) gateway() {
	r.ok("PUT /v1/secrets/spare", `{"value":"protects nothing"}`)
	r.ok("PUT /v1/secrets/kept", `{"value":"protects nothing either"}`)
	r.ok("DELETE /v1/secrets/spare", "")
	bot := r.agent("bot")
	u, _ := r.signInTo("shop")
	r.cli("servers", "set", "shop", "--inspect")
	r.pin("shop", payPin, lookPin)
	r.policy("private", `@decision("redact") @redact_tool("memo") @redact_record("iban") permit (principal, action, resource in Tool::"shop");`)
	bot.useTool("shop", "pay", `{"cents":5,"memo":"a memo","iban":"an account","card":"4242424242424242"}`)
	r.await("errand.answered")
	u.tool("pay", "Pays more.", nil)
	r.get("/v1/servers/shop")
	eventually(r.t, "the alert", func() bool { return r.get("/v1/alerts").at("items.0.rule") == `"tool_changed"` })
	r.ok("DELETE /v1/servers/shop/pin/look", "")
	r.ok("POST /v1/servers/shop/quarantine", "")
	r.front("gone", u.URL)
	r.ok("DELETE /v1/servers/gone", "")

	signer := holder{r.server, "signer", r.ok("POST /aegis/v1/agents/register", `{"agent_key":"signer","risk_tier":"high","signing_key":"sesame"}`).Get("agent_token").Str}
	const once = `{"nonce":"one","tool_call":{"tool":"mail","action":"list","mutates_state":false}}`
	signer.ok("POST /aegis/v1/authorize", once, signedAsAegis("sesame", once))
	r.read(r.reader, "/v1/servers/shop", "/v1/secrets")
	r.writes = append(r.writes, signer.probe("POST /aegis/v1/authorize", once, 409, "{code}", signedAsAegis("sesame", once)))
}

func (r *recorder) incidents() {
	spy := r.agent("spy")
	leak := func() {
		spy.authorize(`"tool":"db","action":"read","mutates_state":false`)
		spy.authorize(`"tool":"mail","action":"send"`, untrusted)
	}
	leak()
	r.await("incident.opened")
	time.Sleep(time.Minute) // An open incident takes no finding sooner.
	leak()
	r.await("incident.recurred")
	r.ok("POST /v1/incidents/spy.1/close", `{"comment":"a drill"}`)
}

// rotation comes before the tokens that the probes use, since a retirement ends all that there are.
func (r *recorder) rotation() {
	kept := r.key("analyst")
	r.rotateMasterKey()
	r.ok("POST /v1/keys/"+kept.id+"/renew", "")
	r.token = r.savedToken()
	r.ok("POST /v1/master-key/retire", "")
	r.alice = r.agent("alice", declares("work"), `"signals":["departure"]`)
	r.reads = append(r.reads, kept.probe("GET /v1/mesh", "", 401, "{code}"))
}

func (r *recorder) erasure() {
	const letter, key = `{"to":"alice","payload":"ada@example.com"}`, "Idempotency-Key: erased"
	sent := r.bob.ok("POST /v1/messages", letter, key)
	id := r.alice.call("bob.work", `"ada@example.com"`)
	r.bob.must(id, "result", `{"result":"kept"}`)
	r.cli("legal-holds", "place", "ended", "--reason", "a drill")
	r.cli("legal-holds", "release", "ended", "--reason", "it is over")
	r.cli("legal-holds", "place", "kept", "--agent", "payer", "--reason", "case 12")
	r.cli("retention", "set", "other", "36500d")
	r.cli("retention", "remove", "other")
	r.cli("erase", "--containing", "ada@example.com", "--reason", "ticket 4711")
	r.rotateMasterKey()
	r.read(r.reader, "/v1/calls/"+id, "/v1/erasures", "/v1/legal-holds")
	r.writes = append(r.writes, r.bob.probe("POST /v1/messages", letter, sent.status, "{id}", key))
}

// packages takes one from the catalogue, since a folder would put a path of this machine on the record.
func (r *recorder) packages() {
	r.flags = append(r.flags, "--allow-exec")
	r.restart()
	r.cliFails("needs go", "install", "greeter", "--yes")
	r.install("refunds", "STRIPE_WEBHOOK_SECRET=protects nothing")
	r.cli("stop", "refunds")
	r.cli("start", "refunds")
	r.cli("stop", "refunds")
	r.cli("uninstall", "greeter")
	r.read(r.reader, "/v1/packages/refunds")
}

func (r *recorder) restore() {
	released := r.alice.call("bob.work", "{}")
	cancelled := r.agent("late-payer").ask(refund)
	r.restoreFrom(r.backUp())
	r.ok("POST /v1/held/"+released+"/release", "")
	eventually(r.t, "the offer", func() bool { return r.bob.act(released, "claim", "").status < 300 })
	r.ok("POST /v1/calls/"+released+"/cancel", "")
	r.ok("POST /v1/held/"+cancelled.id+"/cancel", "")
	r.backUp()
	r.read(r.admin(), "/v1/held?status=cancelled")
}

func (r *recorder) signOn() {
	p := startProvider(r.t)
	r.flags = append(r.flags, "--oidc-issuer", p.url, "--oidc-client-id", "parley", "--oidc-role", "desk=approver")
	r.env = []string{"PARLEY_OIDC_CLIENT_SECRET=" + clientSecret}
	r.restart()
	p.register(r.server)
	for _, name := range []string{"Pat", "Pat Doe"} {
		p.person("u-1", name, `["desk"]`)
		p.logIn(r.server, "u-1").ok("DELETE /v1/login", "")
	}
}

// views asks for each column by name, since a view may gain more.
func (r *recorder) views() {
	r.admin().sql("SELECT 1")
	for _, view := range r.get("/v1/query/schema").Get("items").Array() {
		query := fmt.Sprintf("SELECT %s FROM %s ORDER BY 1, 2, 3", strings.Trim(view.Get("columns.#.name").Raw, "[]"), view.Get("name"))
		switch view.Get("name").Str {
		case "capabilities":
			query = strings.TrimSuffix(query, ", 3")
		case "events": // It is summed up, without the events that these very queries add.
			query = "SELECT type, count(*), sum(size), max(position), max(cursor), max(cause), max(subject), max(recorded_at) FROM events WHERE actor != 'key:" +
				r.reader.id + "' GROUP BY 1 ORDER BY 1"
		}
		r.reads = append(r.reads, r.reader.probe("POST /v1/query", fmt.Sprintf(`{"sql":%q}`, query), 200, "{rows}"))
	}
}
