package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
)

// loadAxe puts axe-core on the page, which scripts/with-node has installed.
func (b tab) loadAxe() {
	dir := os.Getenv("PARLEY_TEST_AXE")
	if dir == "" {
		b.t.Skip("PARLEY_TEST_AXE is not set; scripts/with-node installs axe-core and sets it")
	}
	b.eval("(() => {" + readFile(b.t, filepath.Join(dir, "node_modules/axe-core/axe.min.js")) + "\n})()")
}

// violations lists what axe-core finds against WCAG 2.2 at level AA.
func (b tab) violations() string {
	return b.eval(`axe.run({runOnly: ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa", "wcag22aa"], preload: false}).then(({violations}) =>
		violations.map(v => v.id + ": " + v.nodes.slice(0, 3).map(n => n.html + " " + n.failureSummary).join(" | ")).join("\n"))`)
}

func TestAnApproverNeedsOnlyTheKeyboardInTheConsole(t *testing.T) {
	s := serve(t)
	asked := s.agent("bot").ask(refund)
	b := s.approver("Dana").consoleAt("")
	b.see("May bot")
	tabTo := func(text string) {
		eventually(t, "the focus on "+text, func() bool {
			b.do(chromedp.KeyEvent(kb.Tab))
			return b.eval(`(e => (e.labels?.[0] ?? e).textContent.startsWith("`+text+`") && e.matches(":focus-visible"))(document.activeElement)`) == "true"
		})
	}
	tabTo("May bot")
	b.do(chromedp.KeyEvent(kb.Enter))
	b.see("Fingerprint")
	tabTo("Comment")
	b.do(chromedp.KeyEvent("checked" + kb.Enter))
	tabTo("Reject")
	assert.Equal(t, "pending", s.get("/v1/approvals/"+asked.id).Get("status").Str, "Enter in the comment answers nothing")
	b.do(chromedp.KeyEvent(kb.Enter))
	b.see("You rejected", "Dana rejected it.", "checked")
	tabTo("Dismiss")
	b.do(chromedp.KeyEvent(kb.Enter))
	b.await(`!document.querySelector(".notice") && document.activeElement.matches("main")`)
}
