package e2e

import (
	"crypto/rand"
	"fmt"
	"regexp"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	api "github.com/parley/parley/sdk/go/client"
)

const eurosOfRefunds = `"sum":{"tool":"stripe","action":"refund","parameter":"amount","currency":"EUR"}`

func euros(amount string) string {
	return `"tool":"stripe","action":"refund","parameters":{"currency":"eur","amount":` + amount + `}`
}

func once(name string) string { return `"once":"` + name + `"` }

// limit gives an agent a monthly budget that has its name. Close to the end of a month, it waits for the next.
func (h holder) limit(limit string, fields ...string) {
	h.server.t.Helper()
	set := h.server.ok("PUT /v1/budgets/"+h.id, object(append(fields, `"per":"month","agent":"`+h.id+`","limit":`+limit)...))
	if left := time.Until(set.Get("balance.until").Time()); left < 2*time.Minute {
		time.Sleep(left)
	}
}

func (h holder) spent() string { return h.server.get("/v1/budgets/" + h.id).Get("balance.spent").Str }

func (h holder) exchange(key string, tokens int, fields ...string) response {
	h.server.t.Helper()
	body := object(append(fields, fmt.Sprintf(`"model":"small","prompt_bytes":1,"max_tokens":%d`, tokens-1))...)
	return h.do("POST /v1/exchanges", body, "Idempotency-Key: "+key)
}

func (h holder) used(begun response, tokens int) {
	h.server.t.Helper()
	h.ok("POST /v1/exchanges/"+begun.Get("id").Str+"/usage", fmt.Sprintf(`{"input_tokens":1,"output_tokens":%d}`, tokens-1))
}

func (h holder) pending() response { return h.ok("GET /v1/approvals?status=pending", "") }

func (s *server) awaitCallStatus(id, status string) {
	s.t.Helper()
	eventually(s.t, "the call is "+status, func() bool { return s.status(id) == status })
}

func TestBudgetsOfMoney(t *testing.T) {
	s := serve(t)
	s.policy("open", permitAll)

	t.Run("going over asks the budget's people, once", func(t *testing.T) {
		bot, finance := s.agent("over", declares("work")), s.key("approver", `"groups":["finance"]`)
		bot.limit("0.3", eurosOfRefunds, `"approver_groups":["finance"]`)
		assert.Equal(t, "allow", bot.decision(euros("0.1")))
		bot.run(euros(`"0.20"`))
		assert.Equal(t, "0.3", bot.spent())

		id := s.admin().call("over.work", "{}")
		bot.must(id, "claim", `{"journal":true}`)
		a := bot.ask(euros("5"), within(id))
		assert.Equal(t, `["waiting",["over","5"]]`, `["`+s.status(id)+`",`+bot.pending().at("items.0.over_budget.0.[budget,over]")+`]`)
		assert.Contains(t, bot.pending().Get("items.0.reason").Str, "5 EUR over the budget over")
		s.admin().say("approve", a).refused(403, "forbidden", "")
		finance.ok(a.route("approve"), a.body())
		bot.rerun(id)
		assert.Equal(t, a, bot.propose(euros("5"), within(id)))
		bot.ok("POST /v1/actions/"+a.id+"/begin", a.body())
		assert.Regexp(t, `Spent +5.3\nLeft +-5\n`, s.cli("budgets", "show", "over"))
	})

	t.Run("a yes covers the overrun that was shown", func(t *testing.T) {
		bot := s.agent("shown")
		bot.limit("500", eurosOfRefunds)
		bot.run(euros("10"))
		a, b := bot.ask(euros("491")), bot.ask(euros("492"))
		assert.Equal(t, `["2","1"]`, bot.pending().at("items.#.over_budget.0.over"))
		bot.run(euros("490"))
		askedAgain := func(x asked, over string) {
			bot.beginAction(x).refused(409, "not_approved", "")
			assert.Equal(t, `[["`+over+`"]]`, bot.pending().at("items.#.over_budget.#.over"))
			s.ok(x.route("approve"), x.body())
		}
		s.ok(a.route("approve"), a.body())
		s.ok(b.route("approve"), b.body())
		askedAgain(a, "491")
		askedAgain(b, "492")
		assert.Equal(t, "500", bot.spent())
		bot.ok("POST /v1/actions/"+a.id+"/begin", a.body())
		askedAgain(b, "983")
		bot.ok("POST /v1/actions/"+b.id+"/begin", b.body())
		assert.Equal(t, "1483", bot.spent())
	})

	t.Run("only what may have acted counts", func(t *testing.T) {
		bot := s.agent("tries", declares("work"))
		bot.limit("100", eurosOfRefunds)
		bot.propose(euros("90"), once("r1"))
		a := bot.propose(euros("80"), once("r1"))
		assert.Equal(t, a, bot.propose(euros("80"), once("r1")))
		assert.Equal(t, "80", bot.spent())
		bot.beginAction(a)
		bot.tell(a, "outcome", `{"try":1,"error":"503","acted":false}`)
		assert.Equal(t, "0", bot.spent())
		bot.beginAction(a)
		bot.tell(a, "outcome", `{"try":2,"error":"timed out"}`)
		assert.Equal(t, "80", bot.spent())
		s.admin().tell(a, "resolve", `{"try":2,"happened":false}`)
		assert.Equal(t, "0", bot.spent())

		id := s.admin().call("tries.work", "{}")
		bot.must(id, "claim", `{"journal":true}`)
		bot.propose(euros("60"), within(id))
		bot.beginAction(a).refused(409, "not_approved", "")
		s.admin().must(id, "cancel", "")
		eventually(t, "the withdrawn action is refunded", func() bool { return bot.spent() == "0" })
		bot.tell(a, "outcome", `{"try":2,"result":"paid after all"}`)
		assert.Equal(t, "80", bot.spent())
	})

	t.Run("an edit is counted as it runs", func(t *testing.T) {
		bot := s.agent("edited")
		bot.limit("100", eurosOfRefunds)
		edit := func(a asked, amount string) response {
			return s.admin().say("edit", a, `"parameters":{"currency":"EUR","amount":`+amount+`}`)
		}
		a := bot.ask(euros("150"))
		edit(a, "-1").refused(422, "invalid_field", "parameters.amount")
		a.hash = edit(a, "1500").Get("action_hash").Str
		bot.say("consume", a).refused(409, "not_approved", "")
		assert.Equal(t, `"1400"`, bot.pending().at("items.0.over_budget.0.over"))
		a.hash = edit(a, "120").Get("action_hash").Str
		bot.ok(a.route("consume"), a.body())
		assert.Equal(t, "120", bot.spent())
	})

	t.Run("bad input and loops", func(t *testing.T) {
		bot := s.agent("loop")
		early := bot.propose(euros("null"), once("early"))
		bot.limit("1", eurosOfRefunds)
		bot.beginAction(early).refused(403, "policy_denied", "")
		s.do("PUT /v1/budgets/"+bot.id, `{"limit":6000,"per":"month","agent":"`+bot.id+`"}`).refused(422, "invalid_field", "sum")
		s.cli("budgets", "set", bot.id, "6000")
		assert.Equal(t, `["6000","EUR","month","`+bot.id+`"]`, s.get("/v1/budgets/"+bot.id).at("[limit,unit,per,agent]"), "a new limit keeps the rest")
		s.cli("budgets", "set", bot.id, "1")
		s.do("PUT /v1/budgets/zero", `{"limit":0,"per":"day"}`).refused(422, "invalid_field", "limit")
		bot.do("POST /v1/authorize", object(euros("-5"))).refused(422, "invalid_field", "parameters.amount")
		bot.do("POST /v1/authorize", object(refund)).refused(422, "invalid_field", "parameters.currency")
		aegis := bot.ok("POST /aegis/v1/authorize", `{"tool_call":`+object(euros("2"))+`}`)
		assert.Equal(t, `["require_approval",["budgets"]]`, aegis.at("[decision,matched_policies]"))
		for range 9 {
			bot.ask(euros("2"))
		}
		bot.do("POST /v1/authorize", object(euros("2"))).refused(403, "over_budget", "")
	})

	t.Run("the gateway", func(t *testing.T) {
		bank, bot := s.bank(payPin, lookPin)
		bot.limit("100", `"sum":{"tool":"bank","action":"pay","parameter":"cents"}`)
		bot.useTool("bank", "pay", `{"cents":70}`)
		assert.Contains(t, bot.useTool("bank", "pay", `{}`).words(), "parameters.cents")
		second := bot.inBackground(t.Context(), "POST /mcp/bank", toolCall("pay", `{"cents":71}`), mcpHeaders...)
		eventually(t, "a person is asked", func() bool { return bot.pending().at("items.#") == "1" })
		assert.Len(t, bank.ran("pay"), 1)
		a := asked{bot.pending().Get("items.0.id").Str, bot.pending().Get("items.0.action_hash").Str}
		s.ok(a.route("approve"), a.body())
		<-second
		eventually(t, "it runs", func() bool { return len(bank.ran("pay")) == 2 })
		assert.Equal(t, "141", bot.spent())

		// A read and a dry run are held to both kinds of budget for a tree.
		const looks = `"sum":{"tool":"bank","action":"look","parameter":"cents"}`
		bot = s.agent("bot", declares("work"))
		s.ok("PUT /v1/budgets/looks", object(`"per":"tree","limit":8`, looks))
		id := s.admin().call("bot.work", "{}", `"budget":`+object(`"limit":10`, looks))
		bot.must(id, "claim", `{"journal":true}`)
		look := func(key string) string {
			use := object(within(id), `"server":"bank","tool":"look","arguments":{"cents":7}`)
			return bot.ok("POST /v1/gateway/calls", use, "Idempotency-Key: "+key).Get("status").Str
		}
		assert.Equal(t, "succeeded", look("first"))
		assert.Equal(t, `["7","7"]`, s.get("/v1/calls/"+id+"/budgets").at("items.#.balance.spent"))
		dry := `{"dry_run":true,"tool_call":` + object(within(id), `"tool":"bank","action":"look","parameters":{"cents":7}`) + `}`
		assert.Regexp(t, "go 6 over the budget looks.*go 4 over the budget of the call's tree", bot.ok("POST /aegis/v1/authorize", dry).Get("reason").Str)
		assert.NotEqual(t, 200, s.agent("outsider").do("POST /aegis/v1/authorize", dry).status)
		assert.Equal(t, "pending", look("second"))
		assert.Len(t, bank.ran("look"), 1)
	})
}

func TestBudgetsOfTokens(t *testing.T) {
	s := serve(t)
	bot := s.agent("bot", declares("work"))
	bot.limit("1000")
	root := s.admin().call("bot.work", "{}", `"budget":{"limit":100}`)
	bot.must(root, "claim", `{"journal":true}`)
	bot.do("POST /v1/calls", callBody("bot.work", "{}", under(root), `"budget":{"limit":5}`)).refused(422, "invalid_field", "budget")
	child := bot.call("bot.work", "{}", under(root))
	bot.must(child, "claim", `{"journal":true}`)

	first := bot.exchange("1", 80, within(root))
	assert.Equal(t, first.body, bot.exchange("1", 80, within(root)).body)
	bot.exchange("1", 81, within(root)).refused(409, "idempotency_conflict", "Idempotency-Key")
	bot.exchange("x", 1, within(root)).refused(422, "invalid_field", "max_tokens")
	bot.exchange("x", 5, within(root), `"attempt":2`).refused(409, "stale_attempt", "attempt")
	bot.do("POST /v1/exchanges/"+first.Get("id").Str+"/usage", "{}").refused(422, "invalid_field", "input_tokens")
	bot.used(first, 70)
	bot.used(first, 70)
	assert.Equal(t, "70", bot.spent())

	// Two calls wait for one question, which outlives the server.
	bot.exchange("2", 50, within(root)).refused(409, "held", "")
	bot.exchange("3", 50, within(child)).refused(409, "held", "")
	s.kill()
	s.start()
	bot.exchange("after the kill", 50, within(root)).refused(409, "held", "")
	assert.Equal(t, `["May bot go 20 tokens over the budget of the call's tree? A yes adds 100 tokens for this tree."]`, bot.pending().at("items.#.question"))
	assert.Equal(t, "waiting waiting", s.status(root)+" "+s.status(child))
	waiting := bot.inBackground(t.Context(), "POST /v1/exchanges?wait=30s", object(within(child), `"model":"large","prompt_bytes":20,"max_tokens":30`))
	s.ok("POST /v1/approvals/"+bot.pending().Get("items.0.id").Str+"/approve", "")
	assert.Equal(t, 200, (<-waiting).status)
	s.awaitCallStatus(root, "running")
	s.awaitCallStatus(child, "running")
	assert.Equal(t, `["120","50","80"]`, s.get("/v1/calls/"+child+"/budgets").at("items.0.balance.[spent,reserved,left]"))

	// After a no, a loop asks nobody.
	bot.exchange("4", 150, within(root)).refused(409, "held", "")
	s.ok("POST /v1/approvals/"+bot.pending().Get("items.0.id").Str+"/reject", "")
	for range 3 {
		bot.exchange(rand.Text(), 150, within(root)).refused(403, "over_budget", "")
	}
	assert.Equal(t, "2", s.get("/v1/approvals").at("items.#"))

	// A higher limit withdraws the question.
	bot.exchange("5", 2000).refused(409, "held", "")
	s.cli("budgets", "set", "bot", "5000", "--per", "month", "--agent", "bot")
	eventually(t, "the question is withdrawn", func() bool { return bot.pending().at("items.#") == "0" })
	socket := bot.connect()
	begun := socket.call("exchanges.begin", `{"model":"small","max_tokens":1999,"prompt_bytes":1}`)
	socket.call("exchanges.usage", `{"exchange_id":`+begun.Get("id").Raw+`,"input_tokens":0,"output_tokens":0}`)
	assert.Equal(t, "120", bot.spent())

	assert.Regexp(t, `large +1 +1 +0 +0 +50\nsmall +2 +0 +1 +69 +70$`, s.cli("usage", "--by", "model", "--since", "24h"))
	assert.Regexp(t, `tree +100 +120 +80`, s.cli("budgets", "--call", root))
	for _, question := range regexp.MustCompile("(?s)```sql\n(.*?)```").FindAllStringSubmatch(readFile(t, "../docs/budgets.md"), -1) {
		assert.NotEmpty(t, s.admin().sql(question[1]).Get("rows.0").Array(), question[1])
	}

	admin, agent := s.admin().api(), bot.api()
	_, err := admin.SetBudget(t.Context(), "each", api.BudgetPlan{Limit: "900", Per: "tree"})
	require.NoError(t, err)
	id, err := agent.BeginExchange(t.Context(), api.Exchange{Model: "small", MaxTokens: 5, PromptBytes: 5, CallID: child})
	require.NoError(t, err)
	require.NoError(t, agent.ReportUsage(t.Context(), id, api.ExchangeUsage{InputTokens: 3}))
	ofTree, err := admin.TreeBudgets(t.Context(), root)
	require.NoError(t, err)
	assert.Equal(t, "123 3", ofTree[0].Balance.Spent+" "+ofTree[1].Balance.Spent)
	require.NoError(t, admin.RemoveBudget(t.Context(), "each"))
}

func TestTwoNodesCannotOverspendThoughOneIsKilled(t *testing.T) {
	t.Parallel()
	nodes := twoNodes(t)
	nodes[0].policy("open", permitAll)
	payer, thinker := nodes[0].agent("payer"), nodes[0].agent("thinker")
	payer.limit("100", eurosOfRefunds)
	thinker.limit("100")
	// ask repeats a request that the kill has cut off on the node that is left.
	ask := func(by holder, i int, route, body string) response {
		key := fmt.Sprint("Idempotency-Key: ", i)
		answer, err := by.on(nodes[i%2]).client().try(route, body, key)
		if err != nil {
			return by.do(route, body, key)
		}
		return answer
	}
	var allowed, begun, answered atomic.Int64
	atOnce(20, func(i int) {
		if ask(payer, i, "POST /v1/authorize", object(euros("9.99"))).Get("decision").Str == "allow" {
			allowed.Add(1)
		}
		if answered.Add(1) == 5 {
			require.NoError(t, nodes[1].cmd.Process.Kill())
		}
		if ask(thinker, i, "POST /v1/exchanges", `{"model":"m","max_tokens":20,"prompt_bytes":10}`).status == 200 {
			begun.Add(1)
		}
	})
	nodes[1].kill()
	assert.EqualValues(t, 10, allowed.Load())
	// The node may have died between a charge and its exchange, which holds one more back until that is refunded.
	assert.LessOrEqual(t, begun.Load(), int64(3))
	eventually(t, "the accounts agree", func() bool { return payer.spent() == "99.9" && thinker.spent() == fmt.Sprint(30*begun.Load()) })
	assert.NotEqual(t, "0", thinker.spent())
}

func TestAnAdminSetsABudgetInTheConsole(t *testing.T) {
	s := serve(t)
	b := browse(t)
	bot := s.agent("bot")
	b.open(s.admin().consoleLink())
	b.see("Overview")
	b.show("budgets")
	b.see("No budget is set.")
	b.fill("[name=name]", "thinking")
	b.fill("[name=limit]", "100")
	b.press("Set the budget")
	b.see("100 tokens per day")
	bot.used(bot.exchange("1", 50), 1234)
	bot.exchange("2", 50).refused(409, "held", "")
	b.see("1134 over", "more is asked for", "1,234")
}
