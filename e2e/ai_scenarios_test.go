package e2e

import (
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/tidwall/gjson"

	"github.com/parley/parley/internal/modelmock"
)

// modelScenario is one call of the function ask, which each agent in modelagent has. CHARGE stands for the name of the play.
type modelScenario struct {
	name string
	// only names the provider, if it is not for both.
	only string
	// input has the members of the call's input, beside the model.
	input  string
	script []modelmock.Turn

	// before and during prepare for the call, and take a part in it.
	before, during func(*modelPlay)
	// The worker of a scenario with reach is killed once that returns. Then comes resume, and a new worker.
	reach, resume func(*modelPlay)

	// answer is JSON. If it is empty, the call must fail with the code, and a message that has the complaint.
	answer, code, complaint string
	// results has a part of each result of a tool that the model was given.
	results []string
	// paid counts the requests that the provider would charge for, and payments the times that money moved.
	paid, payments, retries int
	check                   func(*modelPlay)
}

type turns = []modelmock.Turn

func says(text string) modelmock.Turn { return modelmock.Turn{Text: text} }

// uses takes the name and the arguments of each tool.
func uses(pairs ...string) (turn modelmock.Turn) {
	for i := 0; i < len(pairs); i += 2 {
		turn.Calls = append(turn.Calls, modelmock.Call{Name: pairs[i], Arguments: pairs[i+1]})
	}
	return turn
}

func after(turn modelmock.Turn, faults ...modelmock.Fault) modelmock.Turn {
	turn.Faults = faults
	return turn
}

func cents(amount string) string {
	return `{"charge":"CHARGE","cents":` + amount + `,"why":"{{words}}"}`
}

// because gives arguments that are the same in every answer.
func because(why, amount string) string {
	return `{"charge":"CHARGE","cents":` + amount + `,"why":"` + why + `"}`
}

const (
	alreadyDone = "nothing was done again"
	theCharge   = `{"charge":"CHARGE"}`
	longNumbers = `{"id":9007199254740993,"amount":0.12345678901234567891}`
)

var (
	done      = says("Done.")
	overload  = modelmock.Fault{Status: 529}
	rateLimit = modelmock.Fault{Status: 429, RetryAfter: 1}
	thinking  = modelmock.Turn{Thinks: true, Text: "One moment.", Calls: uses("digits", longNumbers).Calls}
)

var answerScenarios = []modelScenario{
	{
		name: "a system prompt, a history and options reach the provider",
		input: `"options":{"system":"Be brief.","history":[{"role":"user","text":"Hi"},{"role":"assistant","text":"Hello"}],
			"temperature":0.5,"max_tokens":99,"extra":{"top_p":0.25}}`,
		script: turns{done}, answer: `"Done."`, paid: 1,
		check: func(p *modelPlay) {
			sent := p.request(0)
			assert.Equal(p.t, `[0.5,0.25,99]`, sent.Get("[temperature,top_p,max_tokens,max_completion_tokens]").Raw)
			assert.Contains(p.t, sent.Get("[system,messages.0]").Raw, "Be brief.")
			assert.Regexp(p.t, `Hi.*Hello.*Well\?`, sent.Get("messages").Raw)
			step := p.exchanges()[0]
			assert.JSONEq(p.t, `{"system":"Be brief.","messages":[{"role":"user","text":"Hi"},{"role":"assistant","text":"Hello"},{"role":"user","text":"Well?"}]}`,
				step.Get("prompt").Raw)
			assert.Equal(p.t, `["`+p.charge+`",11,5,"Done.","end"]`, step.Get("[model,input_tokens,output_tokens,answer,stop]").Raw)
		},
	},
	{
		name:   "an answer is checked against the whole schema, and a rerun pays for none again",
		input:  `"shape":"verdict","again":true`,
		script: turns{says(`{"why":"good","score":256}`), says(`{"why":"good","score":9,"note":null}`)},
		answer: `{"why":"good","score":9}`, paid: 2, retries: 1,
		check: func(p *modelPlay) {
			format := p.request(0).Get("[response_format.json_schema,output_config.format].0")
			assert.Equal(p.t, p.provider == "openai", format.Get("strict").Bool())
			assert.Equal(p.t, `["why","score","note"]`, format.Get("schema.properties.@keys").Raw)
			assert.Contains(p.t, format.Get("schema.properties.score").Raw, "255")
			assert.Contains(p.t, p.exchanges()[1].Get("prompt.messages.0.text").Str, "does not fit")
		},
	},
	{
		name: "a second answer that does not fit is the last", input: `"shape":"verdict"`, script: turns{says(""), says("no")},
		// An empty answer is left out of the history, so the mock gives it again.
		code: "model_mismatch", complaint: "does not fit the schema", paid: 2,
	},
	{name: "one prompt can be asked twice", input: `"shape":"twice","again":true`, script: turns{says("{{words}}")}, answer: "true", paid: 2, retries: 1},
	{name: "an answer need not be an object", input: `"shape":"list"`, script: turns{says(`{"answer":[1,2]}`)}, answer: `[1,2]`, paid: 1},
	{name: "a map is asked for without strict", only: "openai", input: `"shape":"map"`, script: turns{says(`{"a":1}`)}, answer: `{"a":1}`, paid: 1},
	{name: "a map is refused", only: "anthropic", input: `"shape":"map"`, script: turns{done}, code: "model_schema", complaint: "is a map"},
	{
		name: "the caller's output_config stays", only: "anthropic", input: `"shape":"list","options":{"max_tokens":64000,"extra":{"output_config":{"effort":"low"}}}`,
		script: turns{says(`{"answer":[]}`)}, answer: `[]`, paid: 1,
		check: func(p *modelPlay) {
			assert.Equal(p.t, `["low","json_schema"]`, p.request(0).Get("output_config.[effort,format.type]").Raw)
		},
	},
	{
		name: "truncation is reported, and paid for once", input: `"shape":"verdict","again":true`,
		script: turns{{Text: `{"why":"go`, Stop: "truncated"}}, code: "model_truncated", complaint: "cut short after 5 tokens", paid: 1, retries: 1,
	},
	{
		name: "a rerun with a higher limit asks again", input: `"again":true,"grow":true`,
		script: turns{{Text: "So", Stop: "truncated"}}, code: "model_truncated", paid: 2, retries: 1,
	},
	{
		name: "a tool is not used from a stream that was truncated", input: `"tools":["refund"],"stream":true`,
		script: turns{{Calls: uses("refund", `{"charge":"CHARGE","cents":1`).Calls, Stop: "truncated"}}, code: "model_truncated", paid: 1,
	},
	{
		name: "a refusal is reported, and paid for once", input: `"shape":"verdict","again":true`,
		script: turns{{Text: "I will not.", Stop: "refused"}}, code: "model_refused", complaint: "I will not.", paid: 1, retries: 1,
	},
	{
		name: "text is streamed", input: `"stream":true,"tools":["digits"]`, script: turns{thinking, done},
		answer: `"Done."`, results: []string{"9007199254740993 0.12345678901234567891"}, paid: 2,
		check: func(p *modelPlay) {
			assert.Equal(p.t, `["One ","mome","nt.","Done","."]`, p.outcome.at("result.pieces"))
		},
	},
	{
		name: "a rerun gets the recorded text", input: `"stream":true,"again":true,"tools":["look"]`,
		script: turns{{Text: "Looking.", Calls: uses("look", theCharge).Calls}, done}, answer: `"Done."`, results: []string{`{"charge":"`}, paid: 2, retries: 1,
		check: func(p *modelPlay) {
			assert.Equal(p.t, `["Looking.","Done."]`, p.outcome.at("result.pieces"))
			assert.Equal(p.t, 1, p.ledger.count("look", p.charge))
		},
	},
	{
		name: "a stream that breaks off is no answer", input: `"stream":true`,
		script: turns{after(says("Pay them nothing at all."), modelmock.Fault{Cut: true})}, answer: `"Pay them nothing at all."`, paid: 2, retries: 1,
		check: func(p *modelPlay) { assert.Equal(p.t, []string{"unreported", "16"}, p.usage(2)) },
	},
	{name: "Retry-After costs no attempt", script: turns{after(done, rateLimit, rateLimit, rateLimit, overload)}, answer: `"Done."`, paid: 1},
	{
		name: "Retry-After has a bound", script: turns{after(done, modelmock.Fault{Status: 429, RetryAfter: 601})},
		code: "model_busy", complaint: "too long a wait",
		check: func(p *modelPlay) { assert.Equal(p.t, []string{"0"}, p.usage(1)) },
	},
	{
		name: "a provider's outage costs an attempt", script: turns{after(done, overload, overload, overload)}, answer: `"Done."`, paid: 1, retries: 1,
		check: func(p *modelPlay) { assert.Equal(p.t, []string{"0", "16"}, p.usage(2)) },
	},
	{name: "a request that the provider refuses is final", script: turns{after(done, modelmock.Fault{Status: 403})}, complaint: "403"},
	{name: "a limit of zero is refused", input: `"options":{"max_turns":0}`, script: turns{done}, complaint: "must be at least 1"},
	{name: "no field gets past the budgets", input: `"options":{"extra":{"n":9}}`, script: turns{done}, complaint: "n cannot be among"},
}

var toolScenarios = []modelScenario{
	{
		name: "a model that loops is stopped", input: `"tools":["look"]`, script: turns{uses("look", theCharge)},
		code: "model_limit", complaint: "after 20 turns", paid: 20, results: strings.Fields(strings.Repeat("charge ", 19)),
		check: func(p *modelPlay) {
			assert.Equal(p.t, 19, p.ledger.count("look", p.charge))
			steps := p.exchanges()
			assert.Equal(p.t, `["look"]`, steps[0].Get("prompt.tools").Raw)
			assert.Equal(p.t, `[["messages"],1,1]`, steps[19].Get("prompt.[@keys,messages.#,messages.0.tool_results.#]").Raw, "only what is new")
		},
	},
	{
		name: "so is one that uses too many tokens", input: `"tools":["refund"],"options":{"max_total_tokens":16}`,
		script: turns{uses("refund", cents("1"))}, code: "model_limit", complaint: "after 16 tokens", paid: 1,
	},
	{
		name: "bad arguments and refusals go back to the model", input: `"tools":["refund","look"]`,
		script: turns{
			uses("refund", cents(`"all"`), "refund", cents("13"), "steal", "{}", "look", `{"charge":"unknown"}`),
			uses("refund", `{"charge":"CHARGE","cents":1,"why":null}`), done,
		},
		answer: `"Done."`, results: []string{"do not fit the schema", "is not allowed", "there is no tool steal", "no such charge", "paid"}, paid: 3, payments: 1,
		check: func(p *modelPlay) {
			assert.Equal(p.t, `[true,true,true,true]`, p.exchanges()[1].Get("prompt.messages.0.tool_results.#.is_error").Raw)
			assert.Equal(p.t, p.provider == "openai", p.request(0).Get("tools.0.function.strict").Bool())
		},
	},
	{
		name: "arguments may be no JSON", only: "openai", input: `"tools":["look"]`, script: turns{uses("look", `{"charge":`, "look", "[]"), done},
		answer: `"Done."`, results: []string{"not a JSON object", "not a JSON object"}, paid: 2,
	},
	{
		name: "a person's no goes back to the model", input: `"tools":["refund"]`, script: turns{uses("refund", cents("500")), done},
		during: func(p *modelPlay) { p.decide("reject") }, answer: `"Done."`, results: []string{"rejected"}, paid: 2,
	},
	{
		name: "a cancel does not", input: `"tools":["refund"]`, script: turns{uses("refund", cents("500")), done},
		during: func(p *modelPlay) {
			p.pending()
			p.s.admin().must(p.call, "cancel", "")
		},
		code: "cancelled", paid: 1,
	},
	{
		name: "nor does a tool's own error", input: `"tools":["look"]`, script: turns{uses("look", `{"charge":"broken"}`), done},
		complaint: "the database is gone", paid: 1,
	},
	{
		name: "an equal use acts once, and a read runs again", only: "openai", input: `"tools":["refund","gateway bank"]`,
		script: turns{
			uses("refund", because("late", "1"), "refund", because("late", "1"), "bank__pay", because("late", "1"), "bank__look", theCharge),
			uses("refund", because("late", "1"), "bank__pay", because("late", "1"), "bank__look", theCharge, "refund", because("late", "2")), done,
		},
		answer: `"Done."`, results: []string{"paid", alreadyDone, "late", "charge", alreadyDone, alreadyDone, "charge", "paid"}, paid: 3, payments: 3,
		check: func(p *modelPlay) {
			assert.Equal(p.t, 2, p.ranAtBank("look"))
			results := p.mock.Requests(p.charge)[2].Results
			assert.Equal(p.t, []string{"paid", "paid"}, []string{results[0], results[7]})
			assert.NotContains(p.t, results[2], alreadyDone)
		},
	},
	{
		name: "a rejection stands", only: "openai", input: `"tools":["refund"]`,
		script: turns{uses("refund", because("late", "500")), uses("refund", because("late", "500")), done},
		during: func(p *modelPlay) { p.decide("reject") }, answer: `"Done."`, results: []string{"rejected", "rejected"}, paid: 3,
	},
	{
		name: "a rejection stands at the gateway", only: "openai", input: `"tools":["gateway bank.pay"]`,
		script: turns{uses("bank__pay", because("late", "500")), uses("bank__pay", because("late", "500")), done},
		during: func(p *modelPlay) { p.decide("reject") }, answer: `"Done."`, results: []string{"rejected", "rejected"}, paid: 3,
	},
	{
		name: "the model is told of an edit", only: "openai", input: `"tools":["refund"]`,
		script: turns{uses("refund", cents("500"), "refund", cents("500")), done}, during: (*modelPlay).editToTen,
		answer: `"Done."`, results: []string{`"cents":10`, alreadyDone}, paid: 2, payments: 1,
	},
	{
		name: "but not of what policy hides from it", only: "openai", input: `"tools":["refund"]`,
		script: turns{uses("refund", cents("777")), done}, during: (*modelPlay).editToTen,
		answer: `"Done."`, results: []string{"A person changed"}, paid: 2, payments: 1,
		check: func(p *modelPlay) { assert.NotContains(p.t, p.request(1).Raw, "secret") },
	},
	{
		name: "it is told of a tool that did not act, and of a once that gave an earlier action", only: "openai", input: `"tools":["settle"]`,
		script: turns{uses("settle", because("closed", "1"), "settle", because("closed", "1"), "settle", cents("1"), "settle", cents("2")), done},
		answer: `"Done."`, results: []string{"closed", "closed", "paid", "in other words"}, paid: 2, payments: 1,
	},
	{
		name: "and of an amount that a budget cannot add up", only: "openai", input: `"tools":["refund"]`,
		before: func(p *modelPlay) {
			p.fields = []string{`"budget":{"limit":10,"sum":{"tool":"stripe","action":"refund","parameter":"cents"}}`}
		},
		script: turns{uses("refund", cents("-1"), "refund", cents("1")), done},
		answer: `"Done."`, results: []string{"must not be negative", "paid"}, paid: 2, payments: 1,
	},
	{
		name: "numbers keep their digits", input: `"tools":["digits","mesh shop.echo","gateway bank.look"]`,
		script: turns{thinking, uses("shop__echo", `{"input":`+longNumbers+`}`, "bank__look", longNumbers), done},
		answer: `"Done."`, results: []string{"9007199254740993 0.12345678901234567891", longNumbers, "9007199254740993"}, paid: 3,
		check: func(p *modelPlay) { assert.Contains(p.t, p.request(2).Get("messages.1").Raw, "9007199254740993") },
	},
	{
		name: "the mesh's functions are child calls", input: `"tools":["mesh shop"],"again":true`,
		script: turns{uses("shop__pay", cents(`"all"`), "shop__decline", "{}", "shop__pay", cents("1")), done},
		answer: `"Done."`, results: []string{"cents", "sold out", "paid"}, paid: 2, payments: 1, retries: 1,
		check: func(p *modelPlay) { assert.Equal(p.t, "3", p.s.get("/v1/calls/"+p.call+"/tree").at("items.#")) },
	},
	{
		name: "an equal call that has changed something is made once, and a poll each time", only: "openai", input: `"tools":["mesh shop"]`,
		script: turns{
			uses("shop__transfer", because("late", "1"), "shop__delegate", because("late", "1"), "shop__notify", because("late", "1"), "shop__status", because("late", "1")),
			uses("shop__transfer", because("late", "1"), "shop__delegate", because("late", "1"), "shop__notify", because("late", "1"), "shop__status", because("late", "1")),
			uses("shop__transfer", `{"why":"late","cents":1,"charge":"CHARGE"}`, "shop__transfer", because("late", "2")), done,
		},
		results: []string{"paid", "paid", "notified", "reading 1", alreadyDone, alreadyDone, alreadyDone, "reading 2", alreadyDone, "paid"},
		answer:  `"Done."`, paid: 4, payments: 3,
		check: func(p *modelPlay) {
			assert.Equal(p.t, 1, p.ledger.count("notify", p.charge))
			results := p.mock.Requests(p.charge)[3].Results
			assert.Equal(p.t, "paid\nYou had already done this shop.transfer, and nothing was done again.", results[4])
			assert.Equal(p.t, []string{"reading 2", "paid"}, []string{results[7], results[9]})
		},
	},
	{
		name: "so is one that a tool makes, though a tool may make two", only: "openai", input: `"tools":["double"]`,
		script: turns{uses("double", because("late", "1")), uses("double", because("late", "1")), done},
		answer: `"Done."`, results: []string{"paid", alreadyDone}, paid: 3, payments: 2,
	},
	{
		name: "a rejection in a child stands", only: "openai", input: `"tools":["mesh shop.transfer"]`,
		script: turns{uses("shop__transfer", because("late", "500")), uses("shop__transfer", because("late", "500")), done},
		during: func(p *modelPlay) {
			a := p.pendingIn(p.call + ".1")
			p.s.ok(a.route("reject"), a.body())
		},
		answer: `"Done."`, results: []string{"rejected", "rejected"}, paid: 3,
	},
	{
		name: "a child that may have acted ends the conversation", input: `"tools":["mesh shop.crash"]`,
		script: turns{uses("shop__crash", "{}"), done}, complaint: "out of paper", paid: 1,
	},
	{name: "a tool that does not exist is an error", input: `"tools":["mesh shop.nothing"]`, script: turns{done}, complaint: "no tools for this agent in the mesh shop.nothing"},
	{
		name: "the gateway's tools are guarded", input: `"tools":["gateway bank"],"again":true`,
		script: turns{uses("bank__look", theCharge, "bank__pay", cents(`"all"`), "bank__pay", cents("13"), "bank__pay", cents("500"), "bank__pay", cents("1")), done},
		during: func(p *modelPlay) { p.decide("reject") },
		answer: `"Done."`, results: []string{"charge", "cents", "denied", "rejected", "wording"}, paid: 2, payments: 1, retries: 1,
		check: func(p *modelPlay) { assert.Equal(p.t, 1, p.ranAtBank("look")) },
	},
	{
		name: "an action of the gateway that is in doubt waits for a person, and not for the model", input: `"tools":["gateway bank.jam"]`,
		script: turns{uses("bank__jam", cents("1")), done},
		during: func(p *modelPlay) {
			var doubted gjson.Result
			eventually(p.t, "the action is in doubt", func() bool {
				doubted = p.s.get("/v1/actions?status=in_doubt&call=" + p.call).Get("items.0.id")
				return doubted.Exists() && p.s.status(p.call) != "running"
			})
			assert.Len(p.t, p.mock.Requests(p.charge), 1)
			p.s.ok("POST /v1/actions/"+doubted.Str+"/resolve", `{"try":1,"happened":true,"result":"it went through"}`)
		},
		answer: `"Done."`, results: []string{"it went through"}, paid: 2,
		check: func(p *modelPlay) { assert.Equal(p.t, 1, p.ranAtBank("jam")) },
	},
	{
		name: "a budget waits for a person", script: turns{done},
		before: func(p *modelPlay) { p.fields = []string{`"budget":{"limit":10}`} },
		during: func(p *modelPlay) {
			p.pending()
			assert.Empty(p.t, p.mock.Requests(p.charge))
			p.decide("approve")
		},
		answer: `"Done."`, paid: 1,
	},
	{
		name: "whose no is final", script: turns{done},
		before: func(p *modelPlay) { p.fields = []string{`"budget":{"limit":10}`} },
		during: func(p *modelPlay) { p.decide("reject") }, code: "over_budget",
	},
}

var crashScenarios = []modelScenario{
	{
		name: "a kill after a payment", input: `"tools":["refund","hang"]`,
		script: turns{{Thinks: true, Calls: uses("refund", cents("1")).Calls}, uses("hang", theCharge), done}, reach: (*modelPlay).hangs,
		answer: `"Done."`, results: []string{"paid", "awake"}, paid: 3, payments: 1, retries: 1,
	},
	{
		name: "a kill after a payment through the gateway", input: `"tools":["gateway bank.pay","hang"]`,
		script: turns{uses("bank__pay", cents("1"), "hang", theCharge), done}, reach: (*modelPlay).hangs,
		answer: `"Done."`, results: []string{"wording", "awake"}, paid: 2, payments: 1, retries: 1,
	},
	{
		name: "a kill between equal uses", input: `"tools":["refund","hang"]`,
		script: turns{uses("refund", because("late", "1"), "hang", theCharge, "refund", because("late", "1")), done}, reach: (*modelPlay).hangs,
		answer: `"Done."`, results: []string{"paid", "awake", alreadyDone}, paid: 2, payments: 1, retries: 1,
	},
	{
		name: "a kill between equal calls", input: `"tools":["mesh shop.transfer","hang"]`, reach: (*modelPlay).hangs,
		script: turns{uses("shop__transfer", because("late", "1"), "hang", theCharge, "shop__transfer", because("late", "1")), done},
		answer: `"Done."`, results: []string{"paid", "awake", alreadyDone}, paid: 2, payments: 1, retries: 1,
	},
	{
		name: "a kill during an action, which a person resolves without a result", input: `"tools":["settle"]`,
		script: turns{uses("settle", because("hang", "1")), done}, reach: (*modelPlay).hangs,
		resume: func(p *modelPlay) {
			var doubted gjson.Result
			eventually(p.t, "the action is in doubt", func() bool {
				doubted = p.s.get("/v1/actions?status=in_doubt&call=" + p.call).Get("items.0.id")
				return doubted.Exists()
			})
			p.s.ok("POST /v1/actions/"+doubted.Str+"/resolve", `{"try":1,"happened":true}`)
		},
		answer: `"Done."`, results: []string{"has happened, but no result"}, paid: 2, retries: 1,
	},
	{
		name: "a kill while a person is asked", input: `"tools":["refund"]`, script: turns{uses("refund", cents("500")), done},
		reach: func(p *modelPlay) { p.pending() }, resume: func(p *modelPlay) { p.decide("approve") },
		answer: `"Done."`, results: []string{"paid"}, paid: 2, payments: 1, retries: 1,
	},
	{
		name: "a kill while the gateway asks a person", input: `"tools":["gateway bank"]`, script: turns{uses("bank__pay", cents("500")), done},
		reach: func(p *modelPlay) { p.pending() }, resume: func(p *modelPlay) { p.decide("approve") },
		answer: `"Done."`, results: []string{"wording"}, paid: 2, payments: 1, retries: 1,
	},
	{
		name: "a kill during a child whose function then leaves the mesh", input: `"tools":["mesh CHARGE"]`,
		script: turns{uses("CHARGE__pay", `{"input":`+cents("1")+`}`), done},
		before: func(p *modelPlay) { p.seller = p.s.agent(p.charge, declares("pay")) },
		reach:  func(p *modelPlay) { p.child = p.seller.offer().Get("call_id").Str },
		resume: func(p *modelPlay) {
			p.seller.must(p.child, "result", `{"result":"paid"}`)
			p.s.agent(p.charge, declares("other"))
			assert.Equal(p.t, `["other"]`, p.s.get("/v1/agents/"+p.charge).at("functions.#.name"))
		},
		answer: `"Done."`, results: []string{"paid"}, paid: 2, retries: 1,
		check: func(p *modelPlay) { assert.Equal(p.t, "2", p.s.get("/v1/calls/"+p.call+"/tree").at("items.#")) },
	},
}

func (p *modelPlay) request(n int) gjson.Result {
	return gjson.ParseBytes(p.mock.Requests(p.charge)[n].Body)
}
