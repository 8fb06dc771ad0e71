package e2e

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/parley/parley/sdk/go/agent"
	api "github.com/parley/parley/sdk/go/client"
)

// gauge remembers the most that were ever at work under each name.
type gauge struct {
	mu        sync.Mutex
	now, most map[string]int
}

func (g *gauge) work(names ...string) {
	add := func(change int) {
		g.mu.Lock()
		defer g.mu.Unlock()
		for _, name := range names {
			g.now[name] += change
			g.most[name] = max(g.most[name], g.now[name])
		}
	}
	add(1)
	time.Sleep(30 * time.Millisecond)
	add(-1)
}

func (g *gauge) peak(name string) int {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.most[name]
}

type ticket struct {
	Customer string `json:"customer"`
}

func limitedAgent(g *gauge, bothBegan *sync.WaitGroup) *agent.Agent {
	a, one := agent.New("desk"), agent.Limit(api.Limit{Concurrency: 1})
	agent.Skill(a, "serve", func(_ context.Context, t ticket) (any, error) {
		g.work("serve", t.Customer)
		return nil, nil
	}, agent.Limit(api.Limit{Concurrency: 2}), agent.Limit(api.Limit{Key: "customer", Concurrency: 1}))
	agent.Skill(a, "fib", func(ctx context.Context, n int) (int, error) {
		if g.work("fib"); n < 2 {
			return n, nil
		}
		parts, err := agent.FanOut[int](ctx, api.Request{Target: "desk.fib", Input: n - 1}, api.Request{Target: "desk.fib", Input: n - 2})
		g.work("fib")
		return parts[0] + parts[1], err
	}, one)
	for name, other := range map[string]string{"ping": "pong", "pong": "ping"} {
		agent.Skill(a, name, func(ctx context.Context, isRoot bool) (string, error) {
			if !isRoot {
				return name, nil
			}
			bothBegan.Done()
			bothBegan.Wait()
			return agent.Call[string](ctx, "desk."+other, false)
		}, one)
	}
	return a
}

func TestLimitsHoldAcrossReplicasAndNodes(t *testing.T) {
	t.Parallel()
	nodes := twoNodes(t)
	g, bothBegan := &gauge{now: map[string]int{}, most: map[string]int{}}, new(sync.WaitGroup)
	bothBegan.Add(2)
	for _, node := range nodes {
		node.host(limitedAgent(g, bothBegan))
	}
	s := nodes[0]

	var served []string
	for i := range 12 {
		served = append(served, nodes[i%2].admin().call("desk.serve", fmt.Sprintf(`{"customer":"c%d"}`, i%3)))
	}
	fibs := []string{s.admin().call("desk.fib", "4"), nodes[1].admin().call("desk.fib", "3")}
	ping, pong := s.admin().call("desk.ping", "true"), s.admin().call("desk.pong", "true")

	for _, id := range served {
		assert.Equal(t, `"succeeded"`, s.outcome(id).at("status"))
	}
	assert.LessOrEqual(t, g.peak("serve"), 2)
	assert.Equal(t, []int{1, 1, 1}, []int{g.peak("c0"), g.peak("c1"), g.peak("c2")})
	assert.Equal(t, "3 2", s.outcome(fibs[0]).at("result")+" "+s.outcome(fibs[1]).at("result"), "a function can call itself")
	assert.Equal(t, 1, g.peak("fib"))
	assert.Equal(t, `"pong" "ping"`, s.outcome(ping).at("result")+" "+s.outcome(pong).at("result"), "and two can call each other")
}

func TestABusyKeyStarvesNoOtherAndARateHoldsThroughAKill(t *testing.T) {
	s := serve(t)
	desk := s.agent("desk", `"functions":[
		{"name":"serve","limits":[{"concurrency":1},{"key":"customer","concurrency":1}]},
		{"name":"mail","limits":[{"rate":2,"per":"1s"}]}]`)
	next := func(function string) (id, customer string) {
		offer := desk.ok("GET "+desk.path("/offers?wait=60s&functions="+function), "").Get("items.0.data")
		id = offer.Get("call_id").Str
		desk.must(id, "claim", "{}")
		desk.must(id, "result", `{"result":1}`)
		return id, offer.Get("input.customer").Str
	}
	for _, customer := range []string{"busy", "busy", "busy", "busy", "quiet"} {
		s.admin().call("desk.serve", `{"customer":"`+customer+`"}`)
	}
	for range 5 {
		s.admin().call("desk.mail", "{}")
	}
	eventually(t, "places are given", func() bool {
		return s.ok("POST /v1/query", `{"sql":"SELECT count(*), sum(has_place) FROM turns"}`).at("rows") == "[[10,3]]"
	})
	s.kill()
	s.start()

	var (
		customers []string
		starts    []time.Time
	)
	for range 5 {
		_, customer := next("serve")
		customers = append(customers, customer)
		id, _ := next("mail")
		starts = append(starts, s.get("/v1/calls/"+id).Get("started_at").Time())
	}
	assert.LessOrEqual(t, slices.Index(customers, "quiet"), 2, customers)
	for i := 2; i < len(starts); i++ {
		require.GreaterOrEqual(t, starts[i].Sub(starts[i-2]), time.Second, "three began within a second")
	}
}

func TestALimitThatComesOrChangesHoldsForWhatIsNotClaimed(t *testing.T) {
	s := serve(t)
	declare := func(limits string) holder {
		return s.agent("desk", `"functions":[{"name":"serve","limits":`+limits+`}]`)
	}
	onOffer := func(desk holder, want string) {
		eventually(t, "the offers are those of "+want, func() bool {
			offers := desk.ok("GET "+desk.path("/offers"), "").Get("items.#.data.input.customer").Array()
			slices.SortFunc(offers, func(a, b gjson.Result) int { return strings.Compare(a.Str, b.Str) })
			return fmt.Sprint(offers) == want
		})
	}
	declare("[]")
	var ids []string
	for _, customer := range []string{"a", "a", "a", "b", "c"} {
		ids = append(ids, s.admin().call("desk.serve", `{"customer":"`+customer+`"}`))
	}
	desk := declare(`[{"concurrency":1}]`)
	for _, id := range ids {
		desk.act(id, "claim", `{"attempt":1}`).refused(409, "stale_attempt", "attempt")
	}
	onOffer(desk, "[a]")
	desk.must(ids[0], "claim", `{"attempt":2,"ttl":"1h"}`)
	onOffer(declare(`[{"key":"customer","concurrency":1}]`), "[a b c]")
}
