package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
)

func (s *server) approver(name string) holder {
	return s.holderOf(s.ok("POST /v1/keys", `{"name":"`+name+`","role":"approver"}`))
}

// consoleAt opens a view as the holder, who agrees to every question.
func (h holder) consoleAt(view string) tab {
	b := browse(h.server.t)
	b.open(h.consoleLink())
	b.see("Overview")
	b.eval("window.confirm = () => true")
	b.show(view)
	return b
}

// told waits for a notice with that text.
func (b tab) told(text string) {
	b.t.Helper()
	b.await(fmt.Sprintf(`document.querySelector(".notices")?.innerText.includes(%q)`, text))
}

// doubleClick is a real one, of the mouse.
func (b tab) doubleClick(label string, between func()) {
	b.t.Helper()
	find := fmt.Sprintf(`[...document.querySelectorAll("button")].find(e => e.textContent === %q)`, label)
	b.await(find)
	box := gjson.Parse(b.eval(`(e => (e.scrollIntoView({block: "center"}), JSON.stringify(e.getBoundingClientRect())))(` + find + `)`))
	x, y := box.Get("x").Float()+box.Get("width").Float()/2, box.Get("y").Float()+box.Get("height").Float()/2
	b.do(chromedp.MouseClickXY(x, y))
	between()
	b.do(chromedp.MouseClickXY(x, y, chromedp.ClickCount(2)))
}

func TestTheConsoleTellsAnApproverWhoLosesARace(t *testing.T) {
	s := serve(t)
	asked := s.agent("bot").ask(`"tool":"bank","action":"pay","parameters":{"cents":70000}`)
	b := s.approver("Pat").consoleAt("approvals")
	b.see(`{"cents":70000}`)
	b.press("bank")
	b.press("Edit")
	b.fill("textarea", "700")

	s.approver("Dana").ok(asked.route("approve"), asked.body())
	b.see("Dana approved it.")
	assert.Equal(t, "700", b.eval(`document.querySelector(".outdated textarea").value`))
	b.press("Approve with my changes")
	const answer = `Your changes were not used. Dana approved it. That was for {"cents":70000}.`
	b.told(answer)
	b.show("approvals")
	b.see("Nothing is waiting", answer)
	b.press("Dismiss")
	assert.Equal(t, "0", b.count(".notice"))
}

func TestTheConsoleSaysThatAnApprovalWasNeverUsed(t *testing.T) {
	s := serve(t)
	s.policy("brief", `@decision("require_approval") @ttl("5s") permit (principal, action, resource);`)
	dana := s.approver("Dana")
	asked := s.agent("bot").ask(refund)
	dana.ok(asked.route("approve"), asked.body())
	dana.consoleAt("approvals/" + asked.id).see("Dana approved it, but its time ran out, and it was never used.")
}

func TestTheConsoleKeepsAFindingThatCameTooLate(t *testing.T) {
	s := serve(t, "--runaway-decisions=2")
	bot := s.agent("bot")
	for range 2 {
		bot.authorize(refund, untrusted)
	}
	path := "incidents/" + s.awaitFirst("/v1/incidents").Get("id").Str
	b := s.admin().consoleAt(path)
	b.fill("[name=comment]", "a bad deploy")
	b.press("Freeze")
	b.told("bot is frozen.")
	s.holderOf(s.ok("POST /v1/keys", `{"name":"Dana","role":"admin"}`)).ok("POST /v1/"+path+"/close", `{"comment":"harmless"}`)
	b.see("harmless")

	b.press("Close the incident")
	b.told("Dana had closed it already, and your comment was not recorded.")
	assert.Equal(t, "a bad deploy", b.eval(`document.querySelector("[name=comment]").value`))
}

func TestARefreshOfTheConsoleLeavesWhatAPersonIsReading(t *testing.T) {
	s := serve(t)
	bot := s.agent("bot", declares("work"))
	root := s.admin().call("bot.work", `{"order":"4711"}`)
	bot.offer()
	for range 30 {
		bot.call("bot.work", "{}", under(root))
	}
	bot.must(root, "steps", `{"name":"look up","result":{"found":"the teapot"}}`)
	b := s.admin().consoleAt("calls/" + root)
	b.see("4711", "Step look up")
	b.click("summary")
	b.see("the teapot")
	const state = `[scrollY > 0, getSelection(), document.activeElement.textContent, document.querySelector("details").open]`
	b.eval(`document.querySelector("summary").focus(), getSelection().selectAllChildren(document.querySelector("bdi.text"))`)
	require.Equal(t, "true,4711,Result,true", b.eval(state))

	bot.must(root, "notes", `{"message":"half way"}`)
	bot.must(root, "steps", `{"name":"pack","result":1}`)
	b.see("half way", "Step pack", "the teapot")
	assert.Equal(t, "true,4711,Result,true", b.eval(state))
}

func TestADoubleClickInTheConsoleActsOnce(t *testing.T) {
	s := serve(t)
	bot := s.agent("bot", declares("work"))
	trigger := s.ok("POST /v1/triggers", `{"name":"Orders","source":"bearer","target":"bot.work"}`).Get("id").Str
	b := s.admin().consoleAt("triggers/" + trigger)
	b.see("Nothing has arrived")
	b.doubleClick("Send a sample", func() { b.see("was sent to Orders", "sample") })

	asked := bot.ask(refund)
	b.show("approvals/" + asked.id)
	b.do(chromedp.EmulateViewport(390, 800))
	b.press("Edit")
	b.doubleClick("Back", func() {})
	b.see("Approve", "Reject")
	assert.Equal(t, "pending", s.get("/v1/approvals/"+asked.id).Get("status").Str)
	assert.Equal(t, "1", s.get("/v1/triggers/"+trigger+"/deliveries").at("items.#"))
}

func TestTheConsoleRepeatsNothingWhoseAnswerWasLost(t *testing.T) {
	s := serve(t)
	s.agent("bot", declares("work"))
	target, err := url.Parse(s.url)
	require.NoError(t, err)
	var isLossy atomic.Bool
	proxy := httputil.NewSingleHostReverseProxy(target)
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost && isLossy.Swap(false) {
			proxy.ServeHTTP(httptest.NewRecorder(), r)
			w.WriteHeader(http.StatusGatewayTimeout)
			return
		}
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(front.Close)
	b := browse(t)
	b.open(strings.Replace(s.admin().consoleLink(), s.url, front.URL, 1))
	b.see("Overview")
	b.show("agents/bot")
	b.see("Functions")

	isLossy.Store(true)
	b.press("Call bot.work")
	b.told("“Call” may or may not have been done.")
	b.press("Call bot.work")
	b.told("You called bot.work.")
	assert.Equal(t, "1", b.count(".notice"))
	assert.Equal(t, "1", s.get("/v1/calls").at("items.#"))

	b.eval("window.confirm = () => true")
	b.show("agents/bot")
	isLossy.Store(true)
	b.press("Freeze")
	b.see("may or may not", "Unfreeze")
	s.ok("POST /v1/agents/bot/unfreeze", "")
	b.press("Freeze")
	b.told("bot is frozen.")
	assert.True(t, s.get("/v1/agents/bot").Get("frozen").Bool(), "a later act is not taken for the one that was lost")
}

func TestTheConsoleNoticesAServerThatHasStoppedAnswering(t *testing.T) {
	s := serve(t)
	for i := range 7 {
		s.agent(fmt.Sprint("bot", i)).ask(refund)
	}
	b := s.admin().consoleAt("")
	b.see("and 2 more")
	s.signal(syscall.SIGSTOP)
	func() {
		defer s.signal(syscall.SIGCONT)
		b.see("Parley has not answered for 6 seconds")
	}()
	b.await(`!document.querySelector(".stale, [role=alert]")`)
}

func TestTheConsolesFormsKeepTypes(t *testing.T) {
	s := serve(t)
	bot := s.agent("bot", `"functions":[{"name":"work","input_schema":{"type":"object","required":["append","size"],"properties":{
		"append":{"type":"string"},"size":{"enum":["S",2]},"note":{"type":["string","null"]},"tags":{"type":"array"},"rush":{"type":"boolean"}}}}]`)
	b := s.admin().consoleAt("agents/bot")
	b.fill(`[name="input:append"]`, "two\nlines")
	b.fill(`[name="input:size"]`, "2")
	b.fill(`[name="input:note"]`, "12")
	b.press("Call bot.work")
	b.told("You called bot.work.")
	assert.JSONEq(t, `{"append":"two\nlines","size":2,"note":"12"}`, bot.offer().Get("input").Raw)

	asked := bot.ask(`"tool":"bank","action":"pay","parameters":{"to":["ann"],"rush":true}`)
	b.show("approvals/" + asked.id)
	b.press("Edit")
	b.fill("main textarea", `"bob"`)
	b.fill("main select", "false")
	b.press("Approve with my changes")
	b.told("to must be a list")
	b.fill("main textarea", `["bob"]`)
	b.press("Approve with my changes")
	b.told("You approved, with your changes,")
	assert.JSONEq(t, `{"to":["bob"],"rush":false}`, s.get("/v1/approvals/"+asked.id).at("action.parameters"))
}

func TestTheConsolesResultsSayWhatTheyAre(t *testing.T) {
	s := serve(t)
	b := s.key("analyst").consoleAt("query")
	run := func(sql string) {
		b.fill("[name=sql]", sql)
		b.press("Run")
	}
	run("SELECT 'large' AS k, 9007199254740993 AS v UNION ALL SELECT 'small', 0.0004 UNION ALL SELECT '-5', -4503599627370496")
	b.see("from -4,503,599,627,370,496 to 9,007,199,254,740,993", "0.0004")
	assert.Equal(t, "true", b.eval(`(([bar, zero]) => bar.right <= zero.right + 1 && bar.left < zero.left - 10)(
		[".negative", ".zero"].map(part => document.querySelector(part).getBoundingClientRect()))`))
	b.eval(`URL.createObjectURL = blob => (window.saved = blob, ""), HTMLAnchorElement.prototype.click = () => {}`)
	b.press("Download CSV")
	assert.Contains(t, b.eval("saved.text()"), `"-5",-4503599627370496`)

	b.eval(`document.querySelector("[name=sql]").focus(), window.confirm = () => false`)
	b.do(chromedp.KeyEvent(" "))
	b.see("This is the result of the query before.")
	b.press("Who approves")
	assert.Contains(t, b.eval(`document.querySelector("[name=sql]").value`), "9007199254740993")

	run("WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 10001) SELECT i FROM n")
	b.see("A download has only these 10,000")
	assert.NotContains(t, b.eval("document.body.innerText"), "the query before")
}
