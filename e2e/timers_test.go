package e2e

import (
	"context"
	"errors"
	"fmt"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/parley/parley/sdk/go/agent"
	api "github.com/parley/parley/sdk/go/client"
)

func (c client) awaitQueuedFor(t *testing.T, id, reason string) (state response) {
	t.Helper()
	eventually(t, "the call is queued for a "+reason, func() bool {
		state = c.get("/v1/calls/" + id)
		return state.Get("queued_for").Str == reason
	})
	return state
}

func TestASleepOutlastsItsWorkerItsTimeoutAndTheServer(t *testing.T) {
	s := serve(t)
	worker := s.agent("sleeper", declares("nap"))
	id := s.admin().call("sleeper.nap", "{}", `"max_attempts":1`)
	worker.must(id, "claim", `{"journal":true}`)
	until := worker.must(id, "sleep", `{"name":"n","delay":"3s"}`).at("until")
	asleep := worker.must(id, "release", `{"sleep":"n"}`)
	assert.Equal(t, `["queued","sleep",`+until+`]`, asleep.at("[status,queued_for,retry_at]"))
	assert.InDelta(t, 15*time.Minute+3*time.Second, asleep.Get("deadline").Time().Sub(asleep.Get("created_at").Time()), float64(time.Millisecond))

	s.kill()
	s.start()
	woken := worker.ok("GET "+worker.path("/offers?wait=60s"), "").Get("items.0")
	assert.False(t, woken.Get("time").Time().Before(asleep.Get("retry_at").Time()), "it woke early")
	worker.must(id, "claim", `{"attempt":2,"journal":true}`)
	assert.Equal(t, `[`+until+`,0]`, worker.must(id, "sleep", `{"name":"n","delay":"1h"}`).at("[until,seconds]"))
	assert.Equal(t, `["sleep","over"]`, s.get("/v1/calls/"+id+"/journal").at("items.0.[kind,status]"))
	assert.Equal(t, `"succeeded"`, worker.must(id, "result", `{"attempt":2,"result":1}`).at("status"))
}

func TestARetryThatKeepsASleepingChildWaitsForItAndCancelsIt(t *testing.T) {
	s := serve(t)
	worker := s.agent("worker", declares("work"))
	parent := s.admin().call("worker.work", "{}")
	worker.must(parent, "claim", `{"journal":true}`)
	child := worker.call("worker.work", "1", under(parent))
	worker.must(child, "claim", `{"journal":true}`)
	until := worker.must(child, "sleep", `{"name":"n","delay":"336h"}`).Get("until").Time()
	worker.must(child, "release", `{"sleep":"n"}`)
	worker.must(parent, "result", `{"error":"no"}`)

	successor := s.admin().must(parent, "retry", "").Get("id").Str
	worker.must(successor, "claim", `{"journal":true}`)
	require.Equal(t, child, worker.call("worker.work", "1", under(successor)))
	assert.True(t, s.get("/v1/calls/"+successor).Get("deadline").Time().After(until))
	s.admin().must(successor, "cancel", "{}")
	assert.Equal(t, `"cancelled"`, s.outcome(child).at("status"))
}

func sleeper(id string, runs *atomic.Int32) *agent.Agent {
	a := agent.New(id)
	agent.Skill(a, "nap", func(ctx context.Context, seconds float64) (int32, error) {
		return runs.Add(1), agent.Sleep(ctx, "nap", time.Duration(seconds*float64(time.Second)))
	})
	return a
}

func TestGoFunctionsSleepDelayAndRetry(t *testing.T) {
	s := serve(t)
	var runs, plans atomic.Int32
	a := sleeper("timely", &runs)
	agent.Skill(a, "echo", func(_ context.Context, text string) (string, error) { return text, nil })
	agent.Skill(a, "race", func(ctx context.Context, _ any) (string, error) {
		ended := make(chan string, 2)
		go func() { ended <- fmt.Sprint("slept: ", agent.Sleep(ctx, "limit", time.Hour)) }()
		go func() { time.Sleep(2500 * time.Millisecond); ended <- "worked" }()
		return <-ended, nil
	})
	agent.Skill(a, "plan", func(ctx context.Context, _ any) ([]string, error) {
		// Each run works out other times.
		tomorrow := time.Now().Add(24 * time.Hour)
		call, errCall := agent.Start(ctx, api.Request{Target: "timely.echo", Input: "later", At: tomorrow})
		sent, errSend := agent.Publish(ctx, api.Message{To: "timely", Payload: "later", At: tomorrow})
		if plans.Add(1) < 4 {
			return nil, errors.New("an ordinary error")
		}
		return []string{call, sent.ID}, errors.Join(errCall, errSend)
	}, agent.Retry(api.RetryPolicy{MaxAttempts: 4, Backoff: api.Duration(time.Millisecond)}))
	s.host(a)

	t.Run("a short sleep is waited out", func(t *testing.T) {
		assert.Equal(t, `[1,1]`, s.outcome(s.admin().call("timely.nap", "0.2")).at("[attempt,result]"))
	})
	t.Run("over a long one the call is given back", func(t *testing.T) {
		id := s.admin().call("timely.nap", "1209600")
		assert.False(t, s.awaitQueuedFor(t, id, "sleep").Get("error").Exists())
		assert.Contains(t, s.cli("calls", "show", id), "asleep until")
		assert.Equal(t, `"cancelled"`, s.admin().must(id, "cancel", "{}").at("status"))
	})
	t.Run("but not while the sleep is a timeout for other work", func(t *testing.T) {
		assert.Equal(t, `[1,"worked"]`, s.outcome(s.admin().call("timely.race", "{}")).at("[attempt,result]"))
	})
	t.Run("a serverless function sleeps too", func(t *testing.T) {
		endpoint, pushed := httptest.NewUnstartedServer(nil), sleeper("pushed", new(atomic.Int32))
		pushed.Client = s.admin().api()
		handler, err := pushed.Handler(t.Context(), "http://"+endpoint.Listener.Addr().String())
		require.NoError(t, err)
		endpoint.Config.Handler = handler
		endpoint.Start()
		defer endpoint.Close()
		assert.Equal(t, "1", s.awaitQueuedFor(t, s.admin().call("pushed.nap", "3600"), "sleep").at("attempt"))
	})
	t.Run("reruns make one delayed call and one delayed message", func(t *testing.T) {
		id := s.admin().call("timely.plan", "{}")
		planned := s.outcome(id)
		require.Equal(t, `["succeeded",4]`, planned.at("[status,attempt]"), planned.body)
		assert.Equal(t, `[`+planned.at("result.0")+`]`, s.get("/v1/calls/"+id+"/tree").at(`items.#(queued_for=="delay")#.id`))
		assert.Equal(t, `[`+planned.at("result.1")+`]`, s.get("/v1/delayed-messages").at("items.#.id"))
	})
}

func TestDelayedWorkComesOnceInOrderUnlessItIsCancelled(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(*testing.T) []*server{
		"embedded":  func(t *testing.T) []*server { s := serve(t); return []*server{s, s} },
		"two nodes": func(t *testing.T) []*server { t.Parallel(); return twoNodes(t) },
	} {
		t.Run(name, func(t *testing.T) {
			nodes := start(t)
			s := nodes[0]
			alice, bob := s.agent("alice"), s.agent("bob", declares("work"))
			later := func(payload, when string, headers ...string) response {
				return alice.do("POST /v1/messages", `{"to":"bob","ttl":"1h","payload":`+payload+`,`+when+`}`, headers...)
			}
			later("0", `"at":"1970-01-01T00:00:00Z"`).refused(422, "invalid_field", "at")
			later("0", `"delay":"-1s"`).refused(422, "invalid_field", "delay")
			alice.do("POST /v1/calls", callBody("bob.work", "{}", `"at":"9999-01-01T00:00:00Z"`)).refused(422, "invalid_field", "at")

			dropped := later(`"never"`, `"delay":"1h"`).Get("id").Str
			bob.do("POST /v1/delayed-messages/"+dropped+"/cancel", "").refused(404, "not_found", "id")
			assert.Equal(t, `"cancelled"`, alice.on(nodes[1]).ok("POST /v1/delayed-messages/"+dropped+"/cancel", "").at("status"))
			assert.Equal(t, `["cancelled",0]`, alice.must(alice.call("bob.work", "{}", `"delay":"1h"`), "cancel", "{}").at("[status,attempt]"))

			at := time.Now().Add(3 * time.Second)
			when := `"at":"` + at.Format(time.RFC3339Nano) + `"`
			first := later("616581622363398142", when, "Idempotency-Key: k").Get("id").Str
			assert.Equal(t, first, later("616581622363398142", when, "Idempotency-Key: k").Get("id").Str)
			later("2", when)
			call := alice.call("bob.work", "{}", when)
			s.kill()
			s.start()

			var mail response
			eventually(t, "both arrive", func() bool {
				mail = bob.on(nodes[1]).inbox("mail_only=true")
				return mail.Get("items.#").Int() >= 2
			})
			assert.Equal(t, "[616581622363398142,2]", mail.at("items.#.data"))
			assert.Equal(t, `["`+first+`","agent:alice"]`, mail.at("items.0.[id,authid]"))
			assert.False(t, mail.Get("items.0.time").Time().Before(at.Truncate(time.Microsecond)), "it came early")
			alice.do("POST /v1/delayed-messages/"+first+"/cancel", "").refused(409, "already_sent", "")
			assert.Equal(t, `[["`+call+`",1]]`, bob.ok("GET "+bob.path("/offers?wait=60s"), "").at("items.#.data.[call_id,attempt]"))
		})
	}
}

func TestAKeySendsOneMessageWithADelayOrWithout(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(*testing.T) []*server{
		"embedded":  func(t *testing.T) []*server { s := serve(t); return []*server{s, s} },
		"two nodes": func(t *testing.T) []*server { t.Parallel(); return twoNodes(t) },
	} {
		t.Run(name, func(t *testing.T) {
			nodes := start(t)
			s := nodes[0]
			alice, bob := s.agent("alice"), s.agent("bob")
			send := func(node *server, key string, fields ...string) response {
				return alice.on(node).do("POST /v1/messages", object(append(fields, `"to":"bob","payload":"`+key+`"`)...), "Idempotency-Key: "+key)
			}
			sent := send(s, "now").Get("id").Str
			send(nodes[1], "now", `"delay":"1h"`).refused(409, "idempotency_conflict", "Idempotency-Key")
			scheduled := send(s, "later", `"delay":"1h"`).Get("id").Str
			send(s, "later").refused(409, "idempotency_conflict", "Idempotency-Key")
			s.restart()
			send(s, "later").refused(409, "idempotency_conflict", "Idempotency-Key")
			assert.Equal(t, []string{sent, scheduled}, []string{send(s, "now").Get("id").Str, send(s, "later", `"delay":"2h"`).Get("id").Str})

			// Of two that come at once both may be accepted, but only one is sent.
			want := []string{"now"}
			var racing sync.WaitGroup
			for i := range 20 {
				key := fmt.Sprint("race-", i)
				want = append(want, key)
				racing.Go(func() { send(s, key, `"delay":"1ms"`) })
				racing.Go(func() { send(nodes[1], key) })
			}
			racing.Wait()
			eventually(t, "all that is due is dealt with", func() bool {
				statuses := s.get("/v1/delayed-messages?limit=100").at("items.#.status")
				return strings.Count(statuses, "scheduled") == 1 && !strings.Contains(statuses, "due")
			})
			var got []string
			for _, payload := range bob.inbox("mail_only=true&limit=100").Get("items.#.data").Array() {
				got = append(got, payload.Str)
			}
			assert.ElementsMatch(t, want, got)
		})
	}
}

func TestADelayedMessageIsHeldToWhatHoldsWhenItIsDue(t *testing.T) {
	s := serve(t)
	frozen, revoked, bob := s.agent("frozen"), s.agent("revoked"), s.agent("bob")
	for _, sender := range []holder{frozen, revoked} {
		sender.ok("POST /v1/messages", `{"to":"bob","delay":"4s","trust":"untrusted_external"}`)
		s.ok("POST "+sender.path(map[string]string{"frozen": "/freeze", "revoked": "/revoke"}[sender.id]), "{}")
	}
	eventually(t, "one fails", func() bool { return s.get("/v1/delayed-messages").at("items.#.status") == `["failed","scheduled"]` })
	assert.Contains(t, s.cli("delayed"), "was revoked")
	s.ok("POST "+frozen.path("/unfreeze"), "{}")
	assert.Equal(t, `[["agent:frozen","untrusted_external"]]`, bob.inbox("wait=60s&type=parley.message.sent.v1").at("items.#.[authid,parleytrust]"))
}

func TestTheConsoleShowsWhatIsDelayedAndCancelsIt(t *testing.T) {
	s := serve(t)
	b, bob := browse(t), s.agent("bob", declares("work"))
	id := bob.call("bob.work", "{}", `"delay":"1h"`)
	bob.ok("POST /v1/messages", `{"to":"bob","delay":"1h"}`)
	b.open(s.admin().consoleLink())
	b.see("Overview")
	b.open(s.url + "/#/calls/" + id)
	b.see("delayed until")
	b.press("Delayed")
	b.see("unicast.bob")
	b.eval("window.confirm = () => true")
	b.press("Do not send")
	b.see("No delayed message has this status")
	assert.Equal(t, `["cancelled"]`, s.get("/v1/delayed-messages").at("items.#.status"))
}
