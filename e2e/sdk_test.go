package e2e

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/parley/parley/sdk/go/agent"
	api "github.com/parley/parley/sdk/go/client"
)

func (h holder) api() *api.Client { return &api.Client{URL: h.server.url, Token: h.token} }

// host runs an agent in this process until stop is called or the test ends.
func (s *server) host(a *agent.Agent) (stop func()) {
	a.Client, a.Logger = s.admin().api(), slog.New(slog.DiscardHandler)
	ctx, stop := context.WithCancel(context.Background())
	ended := make(chan error, 1)
	go func() { ended <- a.Run(ctx) }()
	s.t.Cleanup(func() { stop(); assert.NoError(s.t, <-ended) })
	s.awaitAgent(a.ID)
	return stop
}

func (s *server) awaitAgent(id string) {
	eventually(s.t, id+" registers", func() bool { return s.do("GET /v1/agents/"+id, "").status == http.StatusOK })
}

func TestAnAgentThatIsStoppedWhileItRegistersHasNotFailed(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	away := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		stop()
		w.WriteHeader(http.StatusServiceUnavailable)
	}))
	defer away.Close()
	a := agent.New("early")
	a.Client, a.Logger = &api.Client{URL: away.URL, Token: "any"}, slog.New(slog.DiscardHandler)
	assert.NoError(t, a.Run(ctx))
}

// pendingApproval waits for the only one.
func (s *server) pendingApproval() (a api.Approval) {
	eventually(s.t, "someone asks", func() bool {
		item := s.get("/v1/approvals?status=pending").Get("items.0")
		a = api.Approval{ID: item.Get("id").Str, ActionHash: item.Get("action_hash").Str}
		return item.Exists()
	})
	return a
}

// stayOnPort makes a restart keep the address that agents know.
func (s *server) stayOnPort() {
	s.flags = append(s.flags, "--listen", strings.TrimPrefix(s.url, "http://"))
}

type sum struct {
	A int64 `json:"a"`
	B int64 `json:"b"`
}

func calculator() *agent.Agent {
	a := agent.New("calc")
	maths := agent.Prefix(a, "maths")
	agent.Skill(maths, "add", func(_ context.Context, s sum) (int64, error) { return s.A + s.B, nil }, agent.Describe("Adds."))
	agent.Skill(a, "shout", func(_ context.Context, s string) (string, error) { return strings.ToUpper(s), nil })
	agent.Skill(a, "panic", func(context.Context, any) (any, error) { panic("oops") })
	agent.Skill(a, "flaky", func(ctx context.Context, _ any) (int, error) {
		first, err := agent.Step(ctx, "first", func(ctx context.Context) (int, error) { return agent.InfoOf(ctx).Attempt, nil })
		if err == nil && agent.InfoOf(ctx).Attempt == 1 {
			err = agent.Retryable(errors.New("not yet"))
		}
		return first, err
	})
	agent.Reasoner(a, "doubles", func(ctx context.Context, numbers []int64) ([]int64, error) {
		var requests []api.Request
		for _, n := range numbers {
			requests = append(requests, api.Request{Target: "calc.maths_add", Input: sum{n, n}})
		}
		doubled, err := agent.FanOut[int64](ctx, requests...)
		return doubled, errors.Join(err, agent.Note(ctx, "doubled"), agent.Memory(ctx, "global").Set(ctx, "last", doubled))
	})
	return a
}

func checkCalculator(t *testing.T, s *server) {
	outcome := func(function, input string) response { return s.outcome(s.admin().call("calc."+function, input)) }
	assert.Equal(t, "616581622363398143", outcome("maths_add", `{"a":616581622363398142,"b":1}`).at("result"))
	assert.Equal(t, "[2,4,4]", outcome("doubles", "[1,2,2]").at("result"))
	assert.Equal(t, "[2,4,4]", s.get(slot("global", "last")).at("value"))
	assert.Equal(t, `["failed","panic"]`, outcome("panic", "null").at("[status,error.code]"))
	assert.Equal(t, "[2,1]", outcome("flaky", "null").at("[attempt,result]"), "the second attempt has the first one's step")
	assert.Equal(t, http.StatusUnprocessableEntity, s.do("POST /v1/calls", callBody("calc.maths_add", `{"a":"one","b":1}`)).status)
}

func TestGoFunctionsServeOverEachTransport(t *testing.T) {
	t.Parallel()
	t.Run("websocket", func(t *testing.T) {
		s, a := serve(t), calculator()
		a.Concurrency = 1
		s.host(a)
		checkCalculator(t, s)
	})
	t.Run("amqp", func(t *testing.T) {
		s, _ := serveWithBroker(t)
		a := calculator()
		a.AMQP, a.Concurrency = true, 1
		s.host(a)
		checkCalculator(t, s)
	})
	t.Run("push", func(t *testing.T) {
		s, a, mux := serve(t), calculator(), http.NewServeMux()
		endpoint := httptest.NewServer(mux)
		defer endpoint.Close()
		a.Client = s.admin().api()
		handler, err := a.Handler(t.Context(), endpoint.URL)
		require.NoError(t, err)
		mux.Handle("/", handler)
		checkCalculator(t, s)
		assert.Equal(t, http.StatusUnauthorized, client{t: t, url: endpoint.URL}.do("POST /", "{}").status)
	})
}

func TestAGoAgentHandlesMessagesPreferencesAndTriggers(t *testing.T) {
	s := serve(t)
	a := agent.New("echo")
	a.Profile = &api.Profile{Verbosity: "concise"}
	a.OnMessage = func(ctx context.Context, e api.Event) error {
		return agent.Send(ctx, strings.TrimPrefix(e.Actor, "agent:"), e.Data)
	}
	agent.Skill(a, "total", func(ctx context.Context, n int64) (string, error) {
		return fmt.Sprint(n, " ", agent.InfoOf(ctx).Delivery != nil), nil
	}, agent.On(api.Trigger{Source: "bearer", Secret: webhookSecret}), agent.Transform(func(s sum) (int64, error) { return s.A + s.B, nil }))
	s.host(a)

	ann := s.agent("ann")
	ann.send("echo", `{"n":616581622363398142}`)
	assert.Equal(t, `{"n":616581622363398142}`, ann.next().at("data"))
	profile, err := ann.api().Preferences(t.Context(), "echo")
	require.NoError(t, err)
	assert.Equal(t, "concise", profile.Verbosity)

	assert.Equal(t, `"7 false"`, s.outcome(ann.call("echo.total", "7")).at("result"))
	trigger := hook{s, s.get("/v1/triggers").Get("items.0.id").Str, webhookSecret}
	trigger.send("one", `{"a":1,"b":2}`)
	eventually(t, "the delivery is a call", func() bool { return s.get("/v1/calls").Get("items.#").Int() == 2 })
	assert.Equal(t, `"3 true"`, s.outcome(s.get("/v1/calls").Get(`items.#(caller%"trigger:*").id`).Str).at("result"))
}

func TestAGoAgentFinishesItsWorkWhenItIsStopped(t *testing.T) {
	s, a := serve(t), agent.New("slow")
	began, proceed := make(chan struct{}), make(chan struct{})
	agent.Skill(a, "work", func(ctx context.Context, _ any) (string, error) {
		close(began)
		<-proceed
		return "done", agent.Note(ctx, "still here")
	})
	stop := s.host(a)
	id := s.admin().call("slow.work", "null")
	<-began
	stop()
	close(proceed)
	assert.Equal(t, `[1,"done"]`, s.outcome(id).at("[attempt,result]"))
}

func TestAGoAgentGivesBackEachCallThatOutlastsItsDrain(t *testing.T) {
	s, old := serve(t), agent.New("slow")
	// No claim lapses within the test, so only a call that was given back reaches the successor.
	old.Concurrency, old.ClaimTTL, old.DrainTimeout = 32, 5*time.Minute, time.Millisecond
	var began atomic.Int64
	agent.Skill(old, "work", func(ctx context.Context, _ any) (string, error) {
		began.Add(1)
		<-ctx.Done()
		return "too late", nil
	})
	stop := s.host(old)
	ids := make([]string, old.Concurrency)
	for i := range ids {
		ids[i] = s.admin().call("slow.work", "null")
	}
	eventually(t, "each call runs", func() bool { return began.Load() == int64(len(ids)) })
	stop()

	successor := agent.New("slow")
	agent.Skill(successor, "work", func(context.Context, any) (string, error) { return "done", nil })
	s.host(successor)
	for _, id := range ids {
		assert.Equal(t, `"done"`, s.outcome(id).at("result"))
	}
}

// roleVariable makes the test binary be the agent buyer, so that a test can kill it.
const roleVariable = "PARLEY_TEST_BE_BUYER"

func beBuyer() {
	a := agent.New("buyer")
	a.ClaimTTL = 5 * time.Second
	agent.Reasoner(a, "buy", func(ctx context.Context, item string) (string, error) {
		first, err := agent.Call[int64](ctx, "shop.ticket", item)
		if err != nil {
			return "", err
		}
		second, err := agent.Call[int64](ctx, "shop.ticket", item)
		if err != nil {
			return "", err
		}
		answer, err := agent.Pause(ctx, "Buy it?", item)
		return fmt.Sprint(first, " ", second, " ", answer.Status), err
	})
	a.Main()
}

func TestAPausedFunctionSurvivesTheDeathOfItsAgentAndOfParley(t *testing.T) {
	s := serve(t)
	s.stayOnPort()
	var tickets atomic.Int64
	shop := agent.New("shop")
	agent.Skill(shop, "ticket", func(context.Context, string) (int64, error) { return tickets.Add(1), nil })
	s.host(shop)
	startBuyer := func() (kill func()) {
		cmd := exec.CommandContext(t.Context(), os.Args[0])
		cmd.Env = []string{roleVariable + "=1", "PARLEY_URL=" + s.url, "PARLEY_TOKEN=" + s.token}
		require.NoError(t, cmd.Start())
		return func() { _, _ = cmd.Process.Kill(), cmd.Wait() }
	}

	kill := startBuyer()
	s.awaitAgent("buyer")
	id := s.admin().call("buyer.buy", `"hat"`)
	asked := s.pendingApproval()
	kill()
	s.kill()
	s.start()
	defer startBuyer()()
	_, err := s.key("approver").api().Approve(t.Context(), asked.ID, api.Answer{})
	require.NoError(t, err)

	assert.Equal(t, `["succeeded","1 2 approved"]`, s.outcome(id).at("[status,result]"))
	assert.EqualValues(t, 2, tickets.Load())
	assert.Equal(t, "3", s.get("/v1/calls/"+id+"/tree").at("items.#"))
	assert.Equal(t, "1", s.get("/v1/approvals").at("items.#"))
}

func TestTheSDKBringsNoStorageOrPolicy(t *testing.T) {
	t.Parallel()
	output, err := exec.CommandContext(t.Context(), "go", "list", "-deps", "../sdk/go/...").Output()
	require.NoError(t, err)
	assert.Contains(t, string(output), "parley/sdk/go/agent")
	assert.NotRegexp(t, `pebble|sqlite|cedar|(?i:eventstore|kurrent)|parley/(adapters|handlers|projections)`, string(output))
}

func TestAFunctionAsksForConsentAndTellsItsProgress(t *testing.T) {
	s, a := serve(t), agent.New("janitor")
	agent.Skill(a, "wipe", func(ctx context.Context, _ any) (bool, error) { return true, agent.Progress(ctx, 50) }, agent.Consent("admin"))
	s.host(a)
	s.agent("intern").do("POST /v1/calls", callBody("janitor.wipe", "null")).refused(403, "consent_exceeded", "consent")
	id := s.admin().call("janitor.wipe", "null", `"consent":"admin"`)
	s.outcome(id)
	assert.Equal(t, "50", s.get("/v1/calls/"+id+"/tree").at("items.0.progress"))
	ended, err := s.admin().api().GetCall(t.Context(), id)
	require.NoError(t, err)
	assert.JSONEq(t, "true", string(ended.Result))
}

func TestALargeInputReachesAFunctionWhole(t *testing.T) {
	s, a := serve(t), agent.New("mirror")
	agent.Skill(a, "echo", func(_ context.Context, text string) (string, error) { return text, nil })
	s.host(a)
	text := strings.Repeat("€", 200_000)
	assert.Equal(t, text, s.outcome(s.admin().call("mirror.echo", `"`+text+`"`)).Get("result").Str)
}
