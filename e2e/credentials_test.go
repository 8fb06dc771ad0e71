package e2e

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/parley/parley/domain/control"
	"github.com/parley/parley/sdk/go/agent"
	api "github.com/parley/parley/sdk/go/client"
)

// replica runs a Go agent with the holder's token, and returns once it has registered with those capabilities, or failed to.
func (h holder) replica(capabilities ...string) error {
	a := agent.New(h.id, capabilities...)
	a.Client, a.Logger = h.api(), slog.New(slog.DiscardHandler)
	registrations := func() string { return h.server.history("parley.agent.registered.v1").at("items.#") }
	before := registrations()
	ctx, stop := context.WithCancel(h.server.t.Context())
	defer stop()
	ended := make(chan error, 1)
	go func() { ended <- a.Run(ctx) }()
	eventually(h.server.t, "a registration or a refusal", func() bool { return len(ended) > 0 || registrations() != before })
	if registrations() == before {
		return <-ended
	}
	stop()
	// The stop may come before the agent has its answer.
	if err := <-ended; !errors.Is(err, context.Canceled) {
		return err
	}
	return nil
}

func TestAnAgentKeepsOrDropsCapabilitiesAndAddsNone(t *testing.T) {
	s := serve(t)
	bob := s.agent("bob", `"capabilities":["review","search"]`)
	require.NoError(t, bob.replica("review"))
	assert.Equal(t, `["review"]`, s.get(bob.path("")).at("capabilities"))
	s.restart()
	require.NoError(t, bob.replica("review", "search"), "a rollback takes back what was dropped")

	require.ErrorContains(t, bob.replica("review", "billing"), "parley agents allow bob billing")
	assert.Equal(t, "bob may register with: review, search, billing.", s.cli("agents", "allow", "bob", "billing"))
	assert.Equal(t, `["review","search"]`, s.get(bob.path("")).at("capabilities"))
	require.NoError(t, bob.replica("review", "billing"))

	s.agent("bob", `"capabilities":["review"]`)
	bob.do("POST /v1/agents", `{"id":"bob","capabilities":["billing"]}`).refused(403, "forbidden", "capabilities")
}

func TestAnAMQPAgentKeepsItsQueueWhoeverRegistersItAgain(t *testing.T) {
	s, _ := serveWithBroker(t)
	calc := s.amqpAgent("calc")
	assert.Equal(t, `"amqp"`, calc.ok("POST /v1/agents", `{"id":"calc"}`).at("transport"))
	assert.Contains(t, s.cli("agents", "register", "calc"), "Its queue is "+calc.queue)
	_, calc.url, _ = strings.Cut(s.cli("agents", "token", "issue", "calc"), "\n")
	require.NoError(t, calc.dial())
	calc.send("calc", "1")
	assert.Equal(t, "1", calc.receive().at("data"))
	require.NoError(t, calc.conn.Close())

	s.host(calculator())
	eventually(t, "its functions", func() bool { return s.get("/v1/agents/calc").Get("functions.0").Exists() })
	assert.Equal(t, `"HI"`, s.outcome(s.admin().call("calc.shout", `"hi"`)).at("result"))
	assert.Equal(t, `"amqp"`, s.get("/v1/agents/calc").at("transport"))
}

func TestAGoAgentLeavesPushOnlyWhenItSaysSo(t *testing.T) {
	s := serve(t)
	url, _ := receiver(t, "200")
	s.pushAgent("calc", url)
	a := calculator()
	a.Client, a.Logger = s.admin().api(), slog.New(slog.DiscardHandler)
	require.ErrorContains(t, a.Run(t.Context()), "set Inbox or AMQP")
	a.Inbox = true
	s.host(a)
	eventually(t, "the move", func() bool { return s.get("/v1/agents/calc").Get("transport").Str == "inbox" })
}

func TestALeakedEnrollerIsReplaced(t *testing.T) {
	s := serve(t)
	leaked, next, admin := s.key("enroller"), s.key("enroller"), s.admin().api()
	old := s.holderOf(leaked.ok("POST /v1/agents", `{"id":"triage",`+declares("work")+`}`))
	for _, id := range []string{"planted", "pushed"} {
		leaked.ok("POST /v1/agents", `{"id":"`+id+`","transport":"push","endpoint":"http://127.0.0.1:9/"}`)
	}
	next.do("POST /v1/agents/triage/tokens", "").refused(403, "wrong_identity", "id")

	revoked, err := admin.RevokeKeyWith(t.Context(), leaked.id, api.Revocation{})
	require.NoError(t, err)
	assert.Equal(t, 3, revoked.ActiveTokens)
	require.NoError(t, admin.HandOver(t.Context(), leaked.id, next.id))
	issued, err := next.api().IssueToken(t.Context(), "triage")
	require.NoError(t, err)
	assert.Equal(t, `["key:`+next.id+`",["work"]]`, s.get("/v1/agents/triage").at("[owner,functions.#.name]"))

	next.ok("POST /v1/agents", `{"id":"pushed","endpoint":"http://127.0.0.1:9/"}`)
	s.ok("POST /v1/keys/"+leaked.id+"/revoke", `{"tokens":true}`)
	assert.Equal(t, `["pushed","triage"]`, s.get("/v1/agents").at("items.#.id"))
	old.do("GET /v1/mesh", "").refused(401, "token_revoked", "")
	holder{s, "triage", issued.Token}.beat()
	next.ok("POST /v1/agents", `{"id":"triage"}`)
}

func TestAKeyCanRevokeItselfWithAllThatItMade(t *testing.T) {
	s := serve(t, "--rate-limit=0")
	leaked := s.key("admin")
	child := s.holderOf(leaked.ok("POST /v1/keys", `{"name":"child","role":"admin"}`))
	var making errgroup.Group
	making.SetLimit(32)
	for range control.RevocationBatch {
		making.Go(func() error {
			_, err := child.api().CreateKey(t.Context(), api.Key{Name: "back door", Role: "admin"})
			return err
		})
	}
	require.NoError(t, making.Wait())
	assert.Equal(t, fmt.Sprintf("[%d,%[1]d]", control.RevocationBatch), s.ok("POST /v1/keys/"+child.id+"/revoke", "").at("[made.#,active_keys]"))
	assert.Equal(t, `["revoked",0]`, leaked.ok("POST /v1/keys/"+leaked.id+"/revoke", `{"keys":true}`, "Idempotency-Key: k").at("[status,active_keys]"))
	assert.Equal(t, `["admin"]`, s.get("/v1/keys?limit=1000").at(`items.#(status=="active")#.name`))
}

// signIn returns the header that has the holder's new cookie.
func (h holder) signIn(headers ...string) string {
	cookie, err := http.ParseSetCookie(holder{server: h.server}.ok("POST /v1/session", `{"token":"`+h.token+`"}`, headers...).header.Get("Set-Cookie"))
	require.NoError(h.server.t, err)
	return "Cookie: " + cookie.Name + "=" + cookie.Value
}

func TestSigningOutEndsEveryCopyOfTheCookieOnEveryNode(t *testing.T) {
	t.Parallel()
	nodes := twoNodes(t)
	person, here, there := nodes[0].key("auditor"), holder{server: nodes[0]}, holder{server: nodes[1]}
	cookie, elsewhere := person.signIn(), person.signIn()
	there.ok("GET /v1/keys", "", cookie)
	stream := there.client().stream("/v1/events?type=nothing", cookie)
	stream()

	here.ok("DELETE /v1/session", "", cookie)
	there.do("GET /v1/keys", "", cookie).refused(401, "unauthenticated", "")
	assert.Contains(t, stream()["data"], "the session has ended", "what it had opened ends too")
	there.ok("GET /v1/keys", "", elsewhere)

	replacement := person.signIn(elsewhere)
	there.do("GET /v1/keys", "", elsewhere).refused(401, "unauthenticated", "")
	there.ok("GET /v1/keys", "", replacement)
	here.do("GET /v1/agents/bot/connect", "", nodes[0].agent("bot").signIn()).refused(401, "unauthenticated", "Authorization")
}

func TestApproverGroupsBindAdmins(t *testing.T) {
	s := serve(t)
	s.policy("money", `@decision("require_approval") @approver_group("finance") permit (principal, action, resource in Tool::"stripe");`)
	bot, treasurer := s.agent("bot", declares("work")), s.key("admin", `"groups":["finance"]`)
	assert.Equal(t, 200, s.admin().say("approve", bot.ask(`"tool":"mail","action":"send"`)).status, "it names no group")

	id := s.admin().call("bot.work", "{}")
	bot.must(id, "claim", `{"journal":true}`)
	a := bot.ask(refund, within(id))
	for _, verb := range []string{"approve", "reject"} {
		s.admin().say(verb, a).refused(403, "forbidden", "")
		assert.Equal(t, 403, s.do("POST /aegis/v1/approvals/"+a.id+"/"+verb, "{}").status)
	}
	s.admin().say("edit", a, `"parameters":{"cents":1}`).refused(403, "forbidden", "")
	treasurer.ok(a.route("approve"), a.body())

	bot.beginAction(a)
	bot.tell(a, "outcome", `{"try":1,"error":"timed out"}`)
	const happened, runNew = `{"try":1,"happened":true}`, `{"attempt":2,"choice":"new"}`
	s.admin().tell(a, "resolve", happened).refused(403, "forbidden", "")
	assert.Equal(t, `"succeeded"`, treasurer.tell(a, "resolve", happened).at("status"))

	bot.rerun(id)
	bot.do("POST /v1/authorize", object(`"tool":"stripe","action":"credit"`, within(id))).refused(409, "held", "")
	eventually(t, "the call diverges", func() bool { return s.do("GET /v1/calls/"+id+"/divergence", "").status == 200 })
	s.admin().act(id, "resolve", runNew).refused(403, "forbidden", "")
	treasurer.must(id, "resolve", runNew)
}

func TestAFrozenAgentsAttemptsAreSummedUpOnTheRecord(t *testing.T) {
	s := serve(t)
	bot := s.agent("bot")
	s.ok("POST "+bot.path("/freeze"), "")
	bot.do("POST /v1/messages", `{"to":"bot"}`).refused(403, "agent_frozen", "")
	eventually(t, "the first is recorded", func() bool { return s.history("parley.agent.turned_away.v1").Get("items.0").Exists() })
	for range 30 {
		bot.do("POST /v1/authorize", object(refund)).refused(403, "agent_frozen", "")
		bot.do("POST /v1/approvals/x/consume", "{}").refused(403, "agent_frozen", "")
	}
	assert.Contains(t, s.get("/metrics").body, `parley_shut_out_requests_total{agent="bot"} 61`)
	s.restart()
	assert.Equal(t, `[["POST /v1/approvals/{id}/consume",30],["POST /v1/authorize",30],["POST /v1/messages",1]]`,
		strings.ReplaceAll(s.key("analyst").sql("SELECT request, sum(attempts) FROM refused_attempts WHERE agent_id = 'bot' GROUP BY 1").at("rows"), "\n", ""))
	assert.Equal(t, "2", s.history("parley.agent.turned_away.v1").at("items.#"))
}
