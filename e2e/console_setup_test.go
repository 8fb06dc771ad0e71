package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAnAdminSetsTheMeshUpFromTheConsole(t *testing.T) {
	s := serve(t)
	bot := s.agent("bot", declares("work"))
	bot.ask(refund)
	b := s.admin().consoleAt("keys")
	fill := func(pairs ...string) {
		for i := 0; i < len(pairs); i += 2 {
			b.fill("[name="+pairs[i]+"]", pairs[i+1])
		}
	}

	fill("name", "Dana", "groups", "finance, legal")
	b.press("Create")
	b.told("It is not shown again.")
	dana := holder{server: s, token: b.eval(`document.querySelector(".notice code").textContent`)}
	assert.Equal(t, `["approver",["finance","legal"]]`, dana.ok("GET /v1/session", "").at("[role,groups]"))
	b.press("Revoke Dana")
	b.told("Dana is revoked.")
	b.await(`!document.querySelector("[aria-label='Revoke Dana']")`)
	assert.Equal(t, 401, dana.do("GET /v1/session", "").status)

	b.show("policies/strict")
	fill("source", "forbid (principal, action, resource)")
	b.press("Test against history")
	b.told("“Test against history” was not done.")
	fill("source", "forbid (principal, action, resource);")
	b.press("Test against history")
	b.see("Of 1 past decision, 1 would change.", "stripe.refund on ch_1")
	assert.Equal(t, "require_approval", bot.decision(refund))
	b.press("Put it in force")
	b.told("The policy strict is in force.")
	assert.Equal(t, "deny", bot.decision(refund))

	b.show("tools")
	for _, action := range []string{"refund", "charge"} {
		fill("tool", "stripe", "action", action, "risk", "high")
		b.press("Set the action")
		b.see(action + " changes something")
	}
	assert.ElementsMatch(t, []any{"refund", "charge"}, s.get("/v1/tools/stripe").Get("actions.#.action").Value())

	b.show("channels")
	fill("name", "ops", "url", "http://127.0.0.1:9/hook", "secret", "whsec_"+strings.Repeat("A", 32), "types", "parley.action.in_doubt.v1")
	b.press("Set the channel")
	b.see("The channel ops is set.", "127.0.0.1")
	b.press("Remove")
	b.see("No channel is set")

	b.show("secrets")
	fill("name", "github", "value", "a-typed-secret")
	b.press("Set the secret")
	b.told("The secret github is set.")
	assert.Equal(t, `["github"]`, s.get("/v1/secrets").at("items.#.name"))

	b.show("memory")
	fill("key", "plan/1", "json", "9007199254740993")
	b.press("Add it")
	b.press("plan/1")
	b.see("History", "9007199254740993")
	fill("json", `"mine"`)
	bot.ok("PUT /v1/memory/global/keys/plan%2F1", `{"value":"the agent's","trust":"untrusted_external"}`)
	b.see("the agent's")
	b.click(".outdated button")
	b.told("“Save” was not done.")
	assert.Equal(t, "the agent's", s.get("/v1/memory/global/keys/plan%2F1").Get("value").Str)
	b.show("memory?key=plan%2F1")
	fill("json", `"corrected"`)
	b.press("Save")
	b.see("Value\ncorrected", "untrusted external")

	b.show("triggers")
	fill("name", "Nightly", "source", "cron", "target", "bot.report", "schedule", "0 3 1 1 *", "timezone", "Asia/Tokyo")
	b.press("Create")
	b.told("bot has no function report.")
	b.press("Nightly")
	b.see("0 3 1 1 * in Asia/Tokyo", " UTC")
	fill("target", "bot.work")
	b.press("Save the changes")
	b.told("Nightly is changed.")
	assert.Equal(t, `[["bot.work","Asia/Tokyo"]]`, s.get("/v1/triggers").at("items.#.[target,timezone]"))
	b.press("Remove")
	b.see("No triggers yet")

	b.show("agents/bot")
	fill("role", "analyst")
	b.press("Set the role")
	b.told("bot has the role analyst.")
	b.click("tbody button")
	b.told("of bot is revoked.")
	assert.Equal(t, 401, bot.do("GET /v1/agents", "").status)
}

func TestTheConsoleShowsAFailureAndCancelsWhatItLeft(t *testing.T) {
	s := serve(t)
	bot := s.agent("bot", declares("work"))
	root := s.admin().call("bot.work", "{}")
	bot.offer()
	child := bot.call("bot.work", "{}", under(root), `"detached":true`)
	bot.must(root, "steps", `{"name":"look up","try":1,"error":{"message":"no shelf","traceback":"`+strings.Repeat("deep ", 1000)+`"}}`)
	bot.must(root, "result", `{"error":{"code":"no_stock","message":"sold out","details":{"sku":"teapot"}}}`)

	b := s.admin().consoleAt("calls/" + root)
	b.see("no_stock: sold out", "teapot")
	b.await(`[...document.querySelectorAll("summary")].filter(e => e.textContent === "It failed").some(e => !e.click())`)
	b.see("no shelf")
	b.press("Cancel the open calls shown")
	b.told("1 of 1 call below bot.work")
	assert.Equal(t, "cancelled", s.status(child))

	b.show("audit")
	b.fill("[name=contains]", " sold out ")
	b.press("Search")
	b.see(`"message":"sold out"`)
	b.press("Call failed")
	b.press("Its tree")
	b.see("Journal")
}

func TestTheConsoleReleasesWorkThatARestoreHolds(t *testing.T) {
	s := serve(t)
	bot := s.agent("bot", declares("work"))
	s.admin().call("bot.work", "{}")
	s.restoreFrom(s.backUp())

	b := s.admin().consoleAt("")
	b.press("bot.work")
	b.see("It may have run since")
	b.press("Release")
	b.told("it is released.")
	assert.Equal(t, "work", bot.offer().Get("function").Str)
}

func TestAnAdminEditsTheSetUpAsOneFile(t *testing.T) {
	s := serve(t)
	b := s.admin().consoleAt("config")
	b.fill("[name=source]", "budgets:\n  tokens: {limit: 5, pre: day}")
	b.press("Compare")
	b.told("line 2: budgets.tokens.pre: is an unknown key")
	b.fill("[name=source]", "budgets:\n  tokens: {limit: 5, per: day}")
	b.press("Compare")
	b.see("budgets.tokens", "+per: day")
	assert.Equal(t, "[]", s.get("/v1/budgets").at("items"))
	b.press("Apply")
	b.told("You applied 1 change: budgets.tokens.")
	b.await(`document.querySelector("[name=source]")?.value.includes("policies:\n  default:")`)
	assert.Equal(t, `["5"]`, s.get("/v1/budgets").at("items.#.limit"))
}

func TestAServersPageStaysTrueAndAPinLowersNoRisk(t *testing.T) {
	s := serve(t)
	u, _ := s.bank(`{"name":"pay","risk":"critical","at_least":"require_approval"}`, lookPin)
	b := s.admin().consoleAt("servers/bank")
	b.press("Withhold pay")
	b.press("Pin pay")
	b.told("pay of bank is pinned")
	assert.Equal(t, `["pinned","critical","require_approval"]`, s.get("/v1/servers/bank").at(`tools.#(name=="pay").[status,risk,at_least]`))
	s.cli("servers", "unpin", "bank", "pay")
	s.cli("servers", "pin", "bank", "pay")
	assert.Equal(t, `"critical"`, s.get("/v1/servers/bank").at(`tools.#(name=="pay").risk`))

	s.cli("servers", "quarantine", "bank")
	b.see("End the quarantine")
	s.cli("servers", "restore", "bank")

	u.tool("look", "Looks elsewhere.", nil)
	s.get("/v1/servers/bank")
	s.awaitAlerts(`["tool_changed"]`)
	b.show("")
	b.see("A pinned tool of bank has changed")
	s.pin("bank", lookPin)
	b.see("Nothing needs attention.")
}

func TestAnEditOfAnOlderSetUpUndoesNothing(t *testing.T) {
	s := serve(t)
	s.ok("PUT /v1/budgets/tokens", `{"limit":5,"per":"day"}`)
	b := s.admin().consoleAt("config")
	b.fill("[name=source]", "# a comment\n"+s.exportedConfig())
	s.ok("PUT /v1/budgets/tokens", `{"limit":7,"per":"day"}`)
	b.click(".outdated button[value=apply]")
	b.told("The set-up has changed since you began.")
	assert.Equal(t, `["7"]`, s.get("/v1/budgets").at("items.#.limit"))
}

func TestTheConsoleSearchesPastWhatOneAnswerCovers(t *testing.T) {
	s := serve(t)
	ann := s.agent("ann")
	ann.send(s.agent("bob").id, `"order 4711"`)
	for round := range 3 {
		filler := make([]string, 1000)
		for i := range filler {
			filler[i] = cloudEvent(fmt.Sprint(round, "-", i))
		}
		ann.ok(toBob, "["+strings.Join(filler, ",")+"]", batch)
	}
	b := s.admin().consoleAt("audit?contains=order%204711")
	b.see("Message sent", "order 4711")
	b.await(`!document.querySelector("[aria-busy]")`)
	assert.Equal(t, "1", b.count("tbody tr"))
}
