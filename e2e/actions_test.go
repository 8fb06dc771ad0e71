package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const permitAll = `permit (principal, action, resource);`

// propose is ask for an action that may need no approval.
func (h holder) propose(fields ...string) asked {
	h.server.t.Helper()
	answer := h.authorize(fields...)
	return asked{answer.Get("action_id").Str, answer.Get("action_hash").Str}
}

func (h holder) beginAction(a asked, fields ...string) response {
	h.server.t.Helper()
	return h.do("POST /v1/actions/"+a.id+"/begin", a.body(fields...))
}

func (h holder) tell(a asked, verb, body string) response {
	h.server.t.Helper()
	return h.do("POST /v1/actions/"+a.id+"/"+verb, body)
}

// run takes an action that needs no approval to its success.
func (h holder) run(fields ...string) asked {
	h.server.t.Helper()
	a := h.propose(fields...)
	h.ok("POST /v1/actions/"+a.id+"/begin", a.body())
	h.ok("POST /v1/actions/"+a.id+"/outcome", `{"try":1,"result":"paid"}`)
	return a
}

func (s *server) awaitAlerts(want string) {
	s.t.Helper()
	eventually(s.t, "the alerts are "+want, func() bool { return s.get("/v1/alerts").at("items.#.rule") == want })
}

func within(call string) string { return `"call_id":"` + call + `"` }

// rerun gives a call's claim back, and claims its next attempt with a journal.
func (h holder) rerun(id string) {
	h.server.t.Helper()
	attempt := h.must(id, "release", "").Get("attempt").Int() + 1
	eventually(h.server.t, "the next attempt", func() bool {
		return h.act(id, "claim", fmt.Sprintf(`{"attempt":%d,"journal":true}`, attempt)).status < 300
	})
}

func TestBadInputAboutAnActionChangesNothing(t *testing.T) {
	s := serve(t)
	s.policy("money", `@decision("require_approval") @approver_group("finance") permit (principal, action, resource);`)
	bot, thief, support, finance := s.agent("bot"), s.agent("thief"), s.key("approver"), s.key("approver", `"groups":["finance"]`)
	a := bot.ask(refund)
	bot.beginAction(a).refused(409, "not_approved", "")
	finance.ok(a.route("approve"), a.body())
	key := bot.beginAction(a).Get("idempotency_key").Str
	bot.tell(a, "outcome", `{"try":1,"error":"503","acted":false}`)
	assert.Equal(t, `[2,"`+key+`"]`, bot.beginAction(a).at("[try,idempotency_key]"))
	bot.tell(a, "outcome", `{"try":2,"error":"timed out"}`)

	stored := func() string { return s.get("/v1/events?stream=parley.decision-" + a.id).at("items.#") }
	before := stored()
	bot.tell(a, "begin", otherHash).refused(409, "action_hash_mismatch", "action_hash")
	bot.beginAction(a).refused(409, "in_doubt", "")
	thief.beginAction(a).refused(404, "not_found", "id")
	thief.tell(a, "outcome", `{"try":2,"result":1}`).refused(404, "not_found", "id")
	bot.tell(a, "outcome", `{"try":1,"result":1}`).refused(409, "stale_try", "try")
	bot.tell(a, "outcome", `{"try":3,"result":1}`).refused(409, "stale_try", "try")
	bot.tell(a, "outcome", `{"result":1}`).refused(422, "invalid_field", "try")
	bot.tell(a, "outcome", `{"try":2}`).refused(422, "invalid_field", "result")
	bot.tell(a, "resolve", `{"try":2,"happened":false}`).refused(403, "forbidden", "")
	support.tell(a, "resolve", `{"try":2,"happened":false}`).refused(403, "forbidden", "")
	finance.tell(a, "resolve", `{"try":1,"happened":false}`).refused(409, "stale_try", "try")
	finance.tell(a, "resolve", `{"try":2}`).refused(422, "invalid_field", "happened")
	printed, succeeded := finance.cli("actions", "resolve", a.id, "--happened=false")
	assert.False(t, succeeded)
	assert.Contains(t, printed, "--try")
	assert.Equal(t, before, stored())

	assert.Contains(t, s.cli("actions", "--status", "in_doubt"), `{"cents":500}`)
	assert.Regexp(t, `Try 1 .*did nothing: 503\nTry 2 .*may have acted: timed out`, s.cli("actions", "show", a.id))
	printed, succeeded = finance.cli("actions", "resolve", a.id, "--try", "2", "--happened=false")
	assert.True(t, succeeded, printed)
	assert.Equal(t, `"succeeded"`, bot.tell(a, "outcome", `{"try":2,"result":"late"}`).at("status"))
	bot.beginAction(a).refused(409, "already_begun", "")
	s.awaitAlerts(`["contradiction","in_doubt"]`)
	assert.Equal(t, `["failed","in_doubt","did_not_happen","succeeded"]`, s.get("/v1/receipts").at(`items.#(action_id=="`+a.id+`")#.decision`))
}

func TestFiftyAtOnceOverSeveralNodesBeginADeedOnce(t *testing.T) {
	t.Parallel()
	nodes := twoNodes(t)
	nodes[0].policy("open", permitAll)
	bot, stranger := nodes[0].agent("bot", `"capabilities":["pay"]`), nodes[0].agent("stranger")
	var begun atomic.Int64
	atOnce(50, func(i int) {
		by := bot.on(nodes[i%2])
		// Each wording displaces the others until one has begun, so a request that has lost asks again, as an SDK does.
		for tries := 0; tries == 0 || tries < 20 && begun.Load() == 0; tries++ {
			asked := by.do("POST /v1/authorize", fmt.Sprintf(`{"tool":"stripe","action":"refund","once":"r-1","parameters":{"wording":%d}}`, i%3))
			if by.tell(askedIn(asked), "begin", asked.at("{action_hash}")).status < 300 {
				begun.Add(1)
			}
		}
	})
	assert.EqualValues(t, 1, begun.Load())
	peer := nodes[1].agent("peer", `"capabilities":["pay"]`)
	assert.Equal(t, `["begun",true]`, peer.authorize(refund, `"once":"r-1"`).at("[status,parameters_differ]"))
	stranger.do("POST /v1/authorize", object(refund, `"once":"r-1"`)).refused(409, "once_taken", "once")
}

func askedIn(answer response) asked {
	return asked{answer.Get("action_id").Str, answer.Get("action_hash").Str}
}

func TestANewForbidStopsWhatWasDecidedBeforeIt(t *testing.T) {
	s := serve(t)
	s.policy("small", `permit (principal, action, resource in Tool::"mail");`)
	const mail, key = `"tool":"mail","action":"send"`, "Idempotency-Key: old"
	bot := s.agent("bot")
	toBegin, toConsume, spent, allowed := bot.ask(refund), bot.ask(refund), bot.ask(refund), bot.propose(mail)
	for _, a := range []asked{toBegin, toConsume, spent} {
		s.ok(a.route("approve"), a.body())
	}
	bot.ok(spent.route("consume"), spent.body(), key)
	assert.Equal(t, `"allow"`, bot.ok("POST /v1/authorize", object(mail), key).at("decision"))

	s.policy("stop", `forbid (principal, action, resource);`)
	bot.beginAction(toBegin).refused(403, "policy_denied", "")
	bot.beginAction(allowed).refused(403, "policy_denied", "")
	bot.say("consume", toConsume).refused(403, "policy_denied", "")
	bot.do(spent.route("consume"), spent.body(), key).refused(403, "policy_denied", "")
	assert.Equal(t, `"deny"`, bot.ok("POST /v1/authorize", object(mail), key).at("decision"))
	assert.Equal(t, `["repeat","consume","begin","begin"]`, s.get("/v1/decisions?decision=deny").at("items.#.occasion"))
	assert.Equal(t, `["unreported","denied","unreported","denied","denied"]`, s.get("/v1/actions").at("items.#.status"))
}

func TestADoubtReachesPeople(t *testing.T) {
	s := serve(t)
	s.policy("open", permitAll)
	hookURL, nextHook := receiver(t, "200")
	slackURL, nextSlack := receiver(t, "200 ok")
	s.ok("PUT /v1/channels/hook", `{"url":"`+hookURL+`","secret":"`+webhookSecret+`","event_types":["parley.action.in_doubt.v1"]}`)
	s.ok("PUT /v1/channels/slack", `{"kind":"slack","url":"`+slackURL+`","secret":"s","event_types":["parley.approval.requested.v1"]}`)
	bot := s.agent("bot")
	a := bot.propose(refund)
	bot.beginAction(a, `"ttl":"50ms"`)
	assert.Equal(t, a.id, nextHook().signedWith(t, webhookSecret).Get("data.action_id").Str)
	assert.Contains(t, string(nextSlack().body), "parley actions show "+a.id)
	s.awaitAlerts(`["in_doubt"]`)
}

func TestActionsOverWebSocketAndAMQP(t *testing.T) {
	s, _ := serveWithBroker(t)
	s.policy("open", permitAll)
	socket := s.agent("web").connect()
	for _, command := range []func(name, body string) response{
		s.amqpAgent("ann").command, func(name, body string) response { return response{Result: socket.call(name, body)} },
	} {
		a := askedIn(command("authorize", object(refund)))
		id := `"action_id":"` + a.id + `"`
		assert.Equal(t, "1", command("actions.begin", a.body(id)).at("try"))
		command("actions.outcome", object(id, `"try":1,"result":616581622363398142`))
		assert.Equal(t, `["succeeded",616581622363398142]`, command("actions.get", object(id)).at("[status,result]"))
		assert.Equal(t, `["`+a.id+`"]`, command("actions.list", "{}").at("items.#.id"))
	}
}

func TestAWorkerThatHasLostItsCallCanDoNothingInIt(t *testing.T) {
	s := serve(t)
	s.policy("open", permitAll)
	stale, live := s.agent("bot", declares("work")), s.agent("bot", declares("work"))
	id := s.admin().call("bot.work", "{}")
	stale.must(id, "claim", `{"journal":true}`)
	early := stale.propose(refund, within(id), `"attempt":1`)
	stale.must(id, "claim", `{"ttl":"100ms"}`)
	eventually(t, "the second attempt", func() bool { return live.act(id, "claim", `{"attempt":2,"journal":true}`).status < 300 })

	for by, fields := range map[holder][]string{stale: nil, live: {`"attempt":1`}} {
		field := map[holder]string{live: "attempt"}[by]
		by.do("POST /v1/calls", callBody("bot.work", "{}", append(fields, under(id))...)).refused(409, "stale_attempt", field)
		by.do("POST /v1/authorize", object(append(fields, refund, within(id))...)).refused(409, "stale_attempt", field)
		by.act(id, "steps", object(append(fields, `"name":"s","result":1`)...)).refused(409, "stale_attempt", field)
		by.act(id, "pause", object(append(fields, `"question":"?"`)...)).refused(409, "stale_attempt", field)
	}
	stale.beginAction(early).refused(409, "stale_attempt", "attempt")
	assert.Equal(t, early, live.propose(refund, within(id), `"attempt":2`))
	assert.Equal(t, "1", live.beginAction(early).at("try"))
}

func TestAnApprovalIsWithdrawnHoweverItsCallEnds(t *testing.T) {
	s := serve(t)
	bot := s.agent("bot", declares("work"))
	for _, report := range []string{`{"result":1}`, `{"error":"no"}`} {
		id := s.admin().call("bot.work", "{}")
		bot.must(id, "claim", "")
		a, question := bot.ask(refund, within(id)), bot.must(id, "pause", `{"question":"?"}`).Get("id").Str
		assert.Equal(t, `["waiting","question"]`, s.get("/v1/calls/"+id).at("[status,reason,deadline]"))
		bot.must(id, "result", report)
		for _, approval := range []string{a.id, question} {
			assert.Equal(t, `"withdrawn"`, s.get("/v1/approvals/"+approval+"?wait=1m").at("status"))
		}
	}
}

func TestTheCommandLineShowsAJournalAndAnswersADivergence(t *testing.T) {
	s := serve(t)
	s.policy("open", permitAll)
	bot, boss := s.agent("bot", declares("work")), s.agent("boss")
	id := boss.call("bot.work", "{}")
	bot.must(id, "claim", `{"journal":true,"worker":"host-1"}`)
	bot.must(id, "steps", `{"name":"look up","result":7}`)
	paid := bot.run(refund, within(id))
	bot.must(id, "result", `{"error":{"message":"'customer'","type":"KeyError","traceback":"Traceback\n  File agent.py"}}`)
	assert.Regexp(t, `(?s)Error +KeyError: 'customer'.*Attempt 1 .*step +look up = 7.*action +stripe.refund ch_1 succeeded.*on host-1.*File agent.py`, s.cli("calls", "show", id))
	shown, _ := boss.cli("calls", "show", id)
	assert.Contains(t, shown, "KeyError")
	assert.NotContains(t, shown+boss.ok("GET /v1/events", "").body, "agent.py", "a traceback is not for the caller")

	next := boss.must(id, "retry", "").Get("id").Str
	assert.Contains(t, s.cli("calls", "retry", id), next)
	bot.act(next, "claim", "").refused(409, "already_claimed", "journal")
	bot.must(next, "claim", `{"journal":true}`)
	reworded := object(strings.Replace(refund, "500", "501", 1), within(next))
	bot.do("POST /v1/authorize", reworded).refused(409, "held", "")
	answered := make(chan response)
	go func() { answered <- bot.do("POST /v1/authorize?wait=1m", reworded) }()
	s.awaitAlerts(`["diverged"]`)
	assert.Regexp(t, `Old 2 +action stripe.refund ch_1 \{"cents":500\} succeeded .*\nNew for 2 +action stripe.refund ch_1 \{"cents":501\}`, s.cli("calls", "resolve", next))
	s.cliFails("attempt 2", "calls", "resolve", next, "--attempt", "2", "--choice", "old")
	s.cli("calls", "resolve", next, "--attempt", "1", "--choice", "old")
	s.cliFails("has answered first, and chose old; this answer was not used", "calls", "resolve", next, "--attempt", "1", "--choice", "new")
	assert.Equal(t, `["`+paid.id+`","paid",true]`, (<-answered).at("[action_id,result,parameters_differ]"))
}

func TestAnOfferThatWasPassedOverIsMadeAgain(t *testing.T) {
	s, _ := serveWithBroker(t)
	web, ann := s.agent("web", declares("work")), s.amqpAgent("ann", declares("work"))
	for agent, next := range map[string]func() response{"web": web.next, "ann": ann.receive} {
		id := s.admin().call(agent+".work", "{}")
		for range 2 {
			assert.Equal(t, `["`+id+`",1]`, next().at("data.[call_id,attempt]"))
		}
	}
}

func TestAnAMQPWorkerDoesNotWorkOnACallThatHasEnded(t *testing.T) {
	s, _ := serveWithBroker(t)
	registered := s.ok("POST /v1/agents", `{"id":"crier","transport":"amqp",`+declares("shout")+`}`)
	handed := func(id string) bool {
		return s.get("/v1/events/"+cursorOf(response{Result: s.history("parley.call.requested.v1").Get(`items.#(subject=="` + id + `")`)})+"/recipients").at("items.0.status") == `"handed"`
	}
	cancelled := s.admin().call("crier.shout", `"too late"`)
	eventually(t, "the offer is in the queue", func() bool { return handed(cancelled) })
	s.admin().must(cancelled, "cancel", "")

	var printed strings.Builder
	worker := exec.CommandContext(t.Context(), os.Getenv("PARLEY_TEST_PYTHON"), "../examples/pika/worker.py", registered.Get("amqp.url").Str)
	worker.Env, worker.Stdout, worker.Stderr = []string{"PARLEY_URL=" + s.url}, &printed, t.Output()
	require.NoError(t, worker.Start())
	assert.Equal(t, `"HEAR YE"`, s.outcome(s.admin().call("crier.shout", `"hear ye"`)).at("result"))
	_, _ = worker.Process.Kill(), worker.Wait()
	assert.Equal(t, "shouting hear ye\n", printed.String())

	s.cli("redeliver", "--agent", "crier", "--since", "1h")
	s.admin().send("crier", `"after"`)
	listener := s.amqpAgent("crier")
	for e := listener.receive(); e.at("data") != `"after"`; e = listener.receive() {
		assert.NotEqual(t, cancelled, e.Get("subject").Str)
	}
}

func TestWhatALiveReplicaDeclaresStaysDeclared(t *testing.T) {
	s := serve(t, "--silence=2s")
	old := []string{declares("work"), `"triggers":[]`}
	newer := s.agent("bot", declares("work", "added"), `"triggers":[{"source":"bearer","target":"added"}]`)
	newer.beat()
	older := s.agent("bot", old...)
	declared := func() string {
		return s.get("/v1/agents/bot").at("functions.#.name") + s.get("/v1/triggers").at("items.#.id")
	}
	const both = `["work","added"]["bot.added"]`
	assert.Equal(t, both, declared())
	newer.beat()
	older.act(s.admin().call("bot.added", "{}"), "claim", "").refused(403, "wrong_identity", "id")

	eventually(t, "the silent replica's part is dropped", func() bool {
		older.beat()
		return declared() == `["work"][]`
	})
	eventually(t, "it is back with the replica", func() bool {
		older.beat()
		newer.beat()
		return declared() == both
	})
}

func TestAPersonAnswersADoubtAndADivergenceInTheConsole(t *testing.T) {
	s := serve(t)
	s.policy("open", permitAll)
	b, bot := browse(t), s.agent("bot", declares("work"))
	id := s.admin().call("bot.work", "{}")
	bot.must(id, "claim", `{"journal":true}`)
	a := bot.propose(refund, within(id))
	bot.beginAction(a)
	bot.rerun(id)
	reworded := object(`"tool":"stripe","action":"refund","resource":"ch_1","parameters":{"cents":500,"memo":"`+markup+`"}`, within(id))
	bot.do("POST /v1/authorize", reworded).refused(409, "held", "")

	b.open(s.key("approver").consoleLink())
	b.press("Did stripe.refund happen?")
	b.see("ch_1", "No outcome came.")
	b.fill("[name=result]", `{"id": "re_1"}`)
	b.press("It happened")
	b.see("found that it happened", "re_1")
	b.press("Actions")
	b.press("bot.work")
	b.see("An earlier run did", "re_1", "This run asks for", markup)
	assert.Equal(t, "0", b.count("main img"))
	b.press("Take the old result")
	b.see("bot.work takes the old result.")
	assert.JSONEq(t, `{"id":"re_1"}`, bot.ok("POST /v1/authorize", reworded).at("result"))
}
