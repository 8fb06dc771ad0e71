package e2e

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/parley/parley/sdk/go/agent"
	api "github.com/parley/parley/sdk/go/client"
)

const markup = `<img src=x onerror=document.title='taken'>`

// tab is a headless Chromium with a profile of its own.
type tab struct {
	t   *testing.T
	run func(chromedp.Action[string]) (string, error)
}

// browse starts one. The test fails if a script throws, or breaks the content security policy.
func browse(t *testing.T, options ...chromedp.ExecAllocatorOption) tab {
	path, err := exec.LookPath(cmp.Or(os.Getenv("PARLEY_TEST_CHROMIUM"), "chromium"))
	if err != nil && os.Getenv("CI") == "" {
		t.Skip("Chromium is not installed; scripts/with-chromium installs it")
	}
	require.NoError(t, err)

	allocator, release := chromedp.NewExecAllocator(context.Background(), append(slices.Concat(chromedp.DefaultExecAllocatorOptions[:], options),
		chromedp.ExecPath(path), chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.DisableGPU, chromedp.StartTimeout(patience), chromedp.WindowSize(1280, 800),
		chromedp.Flag("disable-background-networking", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-proxy-server", true), chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))...)
	ctx, closeTab := chromedp.NewContext(allocator)
	var watching sync.WaitGroup
	t.Cleanup(func() {
		closeTab()
		release()
		watching.Wait()
	})
	require.NoError(t, chromedp.Do(ctx))
	messages := chromedp.Console(ctx)
	watching.Go(func() {
		for message, err := range messages {
			if err != nil {
				return
			}
			// A refusal by the API is logged as an error of the network.
			assert.False(t, message.IsException() || message.Type == chromedp.ConsoleError && message.Source != "network", "%s: %s", message.URL, message)
		}
	})
	return tab{t, func(action chromedp.Action[string]) (string, error) {
		bounded, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		return chromedp.Run(bounded, action)
	}}
}

func (b tab) do(step chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	_, err := b.run(func(ctx context.Context, target *chromedp.Target) (string, error) {
		_, err := step(ctx, target)
		return "", err
	})
	require.NoError(b.t, err)
}

// open loads an address afresh, even if only its fragment is new.
func (b tab) open(address string) {
	b.t.Helper()
	b.do(chromedp.Steps(chromedp.Navigate("about:blank"), chromedp.Navigate(address)))
}

// show goes to a view without loading the page again. The view before it is gone when this returns.
func (b tab) show(view string) {
	b.t.Helper()
	b.eval(fmt.Sprintf(`history.pushState(null, "", %q), dispatchEvent(new Event("hashchange"))`, "#/"+view))
}

func (b tab) eval(expression string) string {
	b.t.Helper()
	result, err := b.try(expression)
	require.NoError(b.t, err, expression)
	return result
}

func (b tab) try(expression string) (string, error) {
	return b.run(chromedp.Evaluate[string]("(async () => String(await ("+expression+")))()", chromedp.EvalAwaitPromise))
}

func (b tab) await(expression string) {
	b.t.Helper()
	held := false
	defer func() {
		if !held {
			b.t.Log("the page says: ", b.eval("document.body.innerText"))
		}
	}()
	eventually(b.t, expression, func() bool { return b.eval("Boolean("+expression+")") == "true" })
	held = true
}

// see waits until the view has loaded and shows each text.
func (b tab) see(texts ...string) {
	b.t.Helper()
	list, err := json.Marshal(texts)
	require.NoError(b.t, err)
	b.await(string(list) + `.every(text => document.querySelector("main")?.innerText.includes(text)) && !document.querySelector("[aria-busy]")`)
}

// press clicks the first link or button with a label, but for those of a drawing. It is found and clicked in one step, since a live view may be redrawn.
func (b tab) press(label string) {
	b.t.Helper()
	b.await(fmt.Sprintf(`[...document.querySelectorAll("a, button")].filter(e => e.click && (e.ariaLabel ?? e.textContent).includes(%q)).some(e => !e.click())`, label))
}

// click waits for the first element that a selector finds. The live parts of a view are redrawn one by one.
func (b tab) click(selector string) {
	b.t.Helper()
	b.await(fmt.Sprintf(`[...document.querySelectorAll(%q)].some(e => !e.click())`, selector))
}

func (b tab) fill(selector, text string) {
	b.t.Helper()
	b.await(fmt.Sprintf(`[...document.querySelectorAll(%q)].some(e => e.value = %q)`, selector, text))
}

func (b tab) count(selector string) string {
	b.t.Helper()
	return b.eval(fmt.Sprintf("document.querySelectorAll(%q).length", selector))
}

func (h holder) consoleLink() string {
	cmd := exec.CommandContext(h.server.t.Context(), binary, "console", "--print")
	cmd.Env = []string{promptExit, "PARLEY_URL=" + h.server.url, "PARLEY_TOKEN=" + h.token}
	link, err := cmd.Output()
	require.NoError(h.server.t, err)
	return strings.TrimSpace(string(link))
}

func TestALinkOpensTheConsoleOnceAndAgentsAppear(t *testing.T) {
	s := serve(t)
	b, auditor := browse(t), s.key("auditor")
	link := auditor.consoleLink()
	b.open(link)
	b.see("Overview", "0 of 0", "Nothing needs attention")
	assert.Equal(t, s.url+"/#/", b.eval("location"), "the code is out of the address")
	assert.Empty(t, b.eval("document.cookie"))
	for section, advice := range map[string]string{
		"Approvals": "Nothing is waiting", "Calls": "No calls yet", "Triggers": "No triggers yet",
		"Dead letters": "nothing to do", "Incidents": "No incidents",
	} {
		b.press(section)
		b.see(advice)
	}
	b.press("Agents")
	b.see("No agent has registered yet")
	s.agent("newcomer", `"capabilities":["juggling"]`)
	b.see("newcomer", "juggling", "online")

	b.show("agents/nobody")
	b.await(`document.querySelector("[role=alert]")`)
	b.press("Sign out")
	b.see("Sign in")
	b.open(link)
	b.see("Sign in", "this link was used already")

	b.fill("[name=token]", auditor.token)
	b.press("Sign in")
	b.see("Overview")
	s.ok("POST /v1/keys/"+auditor.id+"/revoke", "")
	b.see("You were signed out")
}

func TestApprovingInTheConsoleRunsTheBlockedTool(t *testing.T) {
	s := serve(t)
	b := browse(t)
	type payment struct {
		Cents int    `json:"cents"`
		Memo  string `json:"memo"`
	}
	paid := make(chan payment, 2)
	bot := agent.New("bot")
	bot.Client, bot.Logger = &api.Client{URL: s.url, Token: s.token}, slog.New(slog.DiscardHandler)
	agent.Skill(bot, "pay", agent.Protect(agent.Tool{Name: "bank", Action: "pay"}, func(_ context.Context, p payment) (string, error) {
		paid <- p
		return markup, nil
	}))
	var running sync.WaitGroup
	running.Go(func() { _ = bot.Run(t.Context()) })
	t.Cleanup(running.Wait)

	b.open(s.admin().consoleLink())
	b.press("Agents")
	b.press("bot")
	b.fill(`[name="input:cents"]`, "500")
	b.fill(`[name="input:memo"]`, markup+"\u202egpj.exe\u200b")
	b.press("Call bot.pay")
	b.see("bot.pay", "waiting", "A person’s answer")
	callPage := b.eval("location")

	b.open(s.key("approver").consoleLink())
	b.do(chromedp.EmulateViewport(390, 800))
	b.press("Approvals")
	b.press("bank")
	b.see("500", markup+"U+202Egpj.exeU+200B", "This holds hidden characters")
	assert.Equal(t, "0", b.count("main img"))
	assert.Equal(t, "390", b.eval("document.documentElement.scrollWidth"))
	require.Empty(t, paid)
	b.press("Approve")
	b.see("the agent has used it")
	eventually(t, "the tool runs", func() bool { return len(paid) > 0 })
	assert.Equal(t, payment{500, markup + "\u202egpj.exe\u200b"}, <-paid)

	b.open(callPage)
	b.see("This takes the role auditor")
	b.open(s.key("auditor").consoleLink())
	b.see("Overview")
	b.open(callPage)
	b.see("succeeded", "Result\n"+markup)
	assert.Equal(t, "0", b.count("main img"))
	assert.Empty(t, paid)
}

func TestAnEditInTheConsoleChangesOnlyWhatWasTyped(t *testing.T) {
	s := serve(t)
	b, bot := browse(t), s.agent("bot")
	edited := bot.ask(`"tool":"bank","action":"pay","parameters":{"cents":500,"memo":"a\r\n\u202eb"}`)
	b.open(s.key("approver").consoleLink())
	b.press("Approvals")
	b.press("bank")
	b.press("Edit")
	b.fill("textarea", "2,50")
	b.press("Approve with my changes")
	b.see("cents must be a number")
	b.fill("textarea", "250")
	b.press("Approve with my changes")
	b.see("approved it with changes.", "The agent first asked for", "Answered by")
	assert.JSONEq(t, `{"cents":250,"memo":"a\r\n\u202eb"}`, s.get("/v1/approvals/"+edited.id).at("action.parameters"))

	rejected := bot.ask(refund)
	b.show("approvals/" + rejected.id)
	b.fill("[name=comment]", "not this one")
	b.press("Reject")
	b.see("rejected it.", "not this one")
}

func TestTheConsoleOffersAnAnswerOnlyToTheGroup(t *testing.T) {
	s := serve(t)
	s.policy("money", `@decision("require_approval") @approver_group("finance") permit (principal, action, resource);`)
	b, asked := browse(t), s.agent("bot").ask(refund)
	b.open(s.admin().consoleLink())
	b.see("Overview")
	b.show("approvals/" + asked.id)
	b.see("your key is not in the group finance")
	assert.Equal(t, "0", b.count("[name=comment]"))
}

func TestATabNeverAnswersAsSomeoneItDoesNotShow(t *testing.T) {
	s := serve(t)
	b, asked := browse(t), s.agent("bot").ask(`"tool":"bank","action":"pay","parameters":{"memo":"a\r\n\tb ❤️ 👨‍👩‍👧"}`)
	b.open(s.key("approver").consoleLink())
	b.press("Approvals")
	b.press("bank")
	b.see("memo")
	assert.Equal(t, "0", b.count("mark"), "line ends, tabs and emoji hide nothing")
	// What another tab would do, and a click before this one has noticed.
	b.eval(fmt.Sprintf(`(button => fetch("/v1/session", {method: "POST", body: %q}).then(() => button.click()))(document.querySelector(".primary"))`,
		`{"token":"`+s.token+`"}`))
	b.await(`document.querySelector(".viewer")?.innerText.includes("admin")`)
	assert.Equal(t, "pending", s.get("/v1/approvals/"+asked.id).Get("status").Str)
}

func TestFocusStaysInItsRowWhenAListMoves(t *testing.T) {
	s := serve(t)
	b := browse(t)
	s.agent("bot", declares("work"))
	trigger := s.ok("POST /v1/triggers", `{"source":"bearer","target":"bot.work"}`).Get("id").Str
	s.ok("POST /v1/triggers/"+trigger+"/test", "")
	b.open(s.admin().consoleLink())
	b.see("Overview")
	b.show("triggers/" + trigger)
	b.see("Call queued")
	const row = `document.activeElement.closest("tr").querySelector("a").href + document.activeElement.tagName`
	focused := b.eval(`document.querySelector("tbody button").focus(), ` + row)
	s.ok("POST /v1/triggers/"+trigger+"/test", "")
	b.await(`document.querySelectorAll("tbody tr").length === 2`)
	assert.Equal(t, focused, b.eval(row))
}

func TestAnAdminRunsTheMeshFromTheConsole(t *testing.T) {
	s := serve(t, "--checkpoint-interval=1s")
	b, bot := browse(t), s.agent("bot", declares("work"))
	b.open(s.admin().consoleLink())
	b.see("Overview")
	b.eval("window.confirm = () => true")

	b.press("Triggers")
	b.fill("[name=name]", "Orders")
	b.fill("[name=source]", "bearer")
	b.fill("[name=target]", "bot.work")
	b.press("Create")
	b.see("The secret is not shown again")
	address, secret, _ := strings.Cut(b.eval(`[...document.querySelectorAll(".notice code")].map(e => e.textContent)`), ",")
	holder{s, "", secret}.ok("POST "+strings.TrimPrefix(address, s.url), `{"note":"`+markup+`"}`)
	call := "POST /v1/calls/" + bot.next().Get("data.call_id").Str
	bot.ok(call+"/claim", `{"attempt":1}`)
	bot.ok(call+"/notes", `{"message":"warming up"}`)
	bot.ok(call+"/result", `{"error":{"message":"the oven is cold","retryable":true}}`)
	b.press("Orders")
	b.press(" ago")
	b.see("Payload", markup)
	assert.Equal(t, "0", b.count("main img"))
	b.press("Call queued")
	b.see("warming up", "Attempt 1: the oven is cold")
	b.press("Cancel")
	b.see("cancelled")

	b.press("Agents")
	b.press("bot")
	b.press("Freeze")
	b.see("frozen")
	bot.do("POST "+bot.path("/heartbeat"), "").refused(403, "agent_frozen", "")
	b.press("Unfreeze")
	b.see("Freeze")
	bot.beat()

	b.press("Audit")
	b.see("Agent unfrozen", "Covers")
	b.fill("[name=contains]", "the oven is cold")
	b.press("Search")
	b.await(`document.querySelectorAll("tbody tr").length === 1`)
	b.see("Call interrupted")
	// The download is caught, so that it stays out of the user's folder.
	b.eval(`URL.createObjectURL = blob => (window.saved = blob, ""), HTMLAnchorElement.prototype.click = () => {}`)
	b.press("Download")
	b.see("Downloaded.")
	assert.Equal(t, "PK", b.eval("saved.slice(0, 2).text()"))
}

func TestTheConsolesCookieWorksOnlyFromItsOwnPages(t *testing.T) {
	s := serve(t)
	visitor, signIn := holder{server: s}, `{"token":"`+s.token+`"}`
	policy := visitor.ok("GET /", "").header.Get("Content-Security-Policy")
	for _, directive := range []string{"default-src 'none';", "script-src 'self';", "frame-ancestors 'none';", "require-trusted-types-for 'script';"} {
		assert.Contains(t, policy, directive)
	}
	assert.NotContains(t, policy, "unsafe")

	cookie, err := http.ParseSetCookie(visitor.ok("POST /v1/session", signIn).header.Get("Set-Cookie"))
	require.NoError(t, err)
	assert.True(t, cookie.HttpOnly)
	assert.Equal(t, http.SameSiteStrictMode, cookie.SameSite)
	assert.NotContains(t, cookie.Value, s.token)
	session := "Cookie: " + cookie.Name + "=" + cookie.Value

	for _, foreign := range []string{"Sec-Fetch-Site: cross-site", "Sec-Fetch-Site: same-site", "Origin: https://elsewhere.example"} {
		visitor.do("POST /v1/agents", `{"id":"planted"}`, session, foreign).refused(403, "forbidden", "")
		visitor.do("POST /v1/session", signIn, foreign).refused(403, "forbidden", "")
	}
	assert.Equal(t, "[]", s.get("/v1/agents").at("items"))
	visitor.ok("POST /v1/agents", `{"id":"welcome"}`, session, "Sec-Fetch-Site: same-origin")

	// A session and a link cannot pass for each other, or beget another.
	visitor.do("POST /v1/session/links", "", session).refused(401, "unauthenticated", "Authorization")
	visitor.do("POST /v1/session", `{"code":"`+cookie.Value+`"}`).refused(401, "unauthenticated", "")
	code := s.ok("POST /v1/session/links", "").Get("code").Str
	visitor.do("GET /v1/session", "", "Cookie: "+cookie.Name+"="+code).refused(401, "unauthenticated", "")
	visitor.ok("POST /v1/session", `{"code":"`+code+`"}`)
	s.restart()
	visitor.do("POST /v1/session", `{"code":"`+code+`"}`).refused(401, "unauthenticated", "")
	visitor.ok("GET /v1/session", "", session)
}

func TestEveryViewOfTheConsoleOpensOnTheDemo(t *testing.T) {
	t.Parallel()
	b := browse(t)
	s := newServer(t)
	s.token = "an-admin-token-that-is-long-enough-for-the-demo"
	s.env = []string{"PARLEY_ADMIN_TOKEN=" + s.token}
	s.flags = []string{"--demo"}
	s.start()
	first := func(path string) (id string) {
		eventually(t, path, func() bool {
			id = s.get(path).Get("items.0.id").Str
			return id != ""
		})
		return id
	}
	approval := first("/v1/approvals?status=pending")
	views := map[string][]string{
		"":                      {"4 of 4", "Did stripe.refund happen?", "Events a minute"},
		"agents":                {"billing", "shop", "support", "warehouse", "Who talks to whom"},
		"agents/billing":        {"refund", "Inbox"},
		"approvals":             {"ch_1042"},
		"approvals/" + approval: {"The teapot arrived in pieces.", "it refunds more than 20 euros"},
		"calls":                 {"shop.fulfil"},
		"calls/" + first("/v1/calls?agent=shop&status=succeeded"): {"warehouse.reserve", "billing.charge"},
		"triggers":                          {"Help desk"},
		"triggers/" + first("/v1/triggers"): {"/hooks/", "Replay"},
		"dead-letters":                      {"Nothing is parked"},
		"actions?show=all":                  {"stripe.refund"},
		"budgets":                           {"Tokens in the last 24 hours"},
		"packages":                          {"Catalogue", "warehouse"},
		"servers":                           {"courier"},
		"servers/courier":                   {"track_parcel", "destroy_parcel"},
		"actions":                           {"ch_1031"},
		"config":                            {"Compare", "triggers."},
		"policies":                          {"default"},
		"policies/default":                  {"Test against history"},
		"decisions":                         {"require approval"},
		"tools":                             {"Set an action"},
		"memory":                            {"New key"},
		"channels":                          {"No channel is set"},
		"keys":                              {"New key"},
		"secrets":                           {"Set a secret"},
		"delayed":                           {"No delayed message"},
		"erasures":                          {"Legal holds"},
		"incidents?show=alerts":             {"billing"},
		"audit":                             {"Call succeeded", "Evidence pack"},
		"audit/" + approval:                 {"delivery to a trigger", "parley.action.decided.v1"},
		"query":                             {"decisions"},
	}
	b.open(s.admin().consoleLink())
	b.see("Overview")
	b.loadAxe()
	assert.Empty(t, b.violations(), "at a desk's width")
	b.do(chromedp.EmulateViewport(390, 800))
	for view, texts := range views {
		b.show(view)
		b.see(texts...)
		assert.Empty(t, b.violations(), view)
		assert.Equal(t, "0", b.count("[role=alert]"), view)
		assert.Equal(t, "390", b.eval("document.documentElement.scrollWidth"), view)
	}

	b.show("query")
	for sample, answer := range map[string]string{
		"Busiest functions": "shop.fulfil", "Decisions by outcome": "require_approval", "Who approves": "no rows", "Messages each day": "messages, up to",
	} {
		b.press(sample)
		b.see(answer)
	}
}
