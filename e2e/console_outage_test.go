package e2e

import (
	"fmt"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const healthOf = `[...document.querySelectorAll("dt")].find(term => term.textContent === %q)?.nextSibling.textContent.startsWith(%q)`

func TestTheConsoleWorksOverHTTPSAcrossNodesAndShowsWhatIsDown(t *testing.T) {
	t.Parallel()
	b := browse(t, chromedp.IgnoreCertErrors)
	store, _ := standIn(t)
	_, flags := brokerFlags(t)
	toLog := newCable(t, store.Members[0].Address())
	at := slices.Index(flags, "--amqp") + 1
	broker, err := url.Parse(flags[at])
	require.NoError(t, err)
	toBroker := newCable(t, broker.Host)
	flags[at] = strings.Replace(flags[at], broker.Host, toBroker.address, 1)

	// The balancer ends TLS, and gives each request to the other node.
	var (
		nodes []*server
		turn  atomic.Int64
	)
	balancer := httptest.NewUnstartedServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		node, _ := url.Parse(nodes[turn.Add(1)%2].url)
		r.SetURL(node)
		r.Out.Host = r.In.Host
	}})
	public := "https://" + balancer.Listener.Addr().String()
	nodes = startNodes(t, 2, append(flags, "--eventstore", "esdb://"+toLog.address+"?tls=false", "--public-url", public)...)
	balancer.StartTLS()
	t.Cleanup(balancer.Close)
	for _, node := range nodes {
		node.expectErrors = true
	}
	s := nodes[0]
	a := s.agent("bot").ask(refund)

	b.open(public + "/#code=" + s.ok("POST /v1/session/links", "").Get("code").Str)
	b.see("Overview")
	b.show("approvals/" + a.id)
	b.press("Approve")
	b.told("You approved")
	assert.Equal(t, `"approved"`, nodes[1].get("/v1/approvals/"+a.id).at("status"))
	assert.Regexp(t, `; Secure`, s.do("POST /v1/session", `{"token":"`+s.token+`"}`).header.Get("Set-Cookie"))

	b.show("")
	for part, line := range map[string]*cable{"Broker": toBroker, "Log": toLog} {
		b.await(fmt.Sprintf(healthOf, part, "ok"))
		line.cut()
		b.await(fmt.Sprintf(healthOf, part, "unavailable"))
		line.mend()
		b.await(fmt.Sprintf(healthOf, part, "ok"))
	}
}

func TestTheConsoleSaysThatADeadLetterHasExpired(t *testing.T) {
	s := serve(t)
	bot := s.agent("bot")
	s.agent("ann").ok("POST /v1/messages", `{"to":"bot","payload":1,"ttl":"3s"}`)
	bot.ok("POST "+bot.path("/inbox/fail"), `{"cursor":`+bot.inbox("").at("cursor")+`,"error":"no","final":true}`)
	b := s.admin().consoleAt("dead-letters")
	b.await(`document.querySelector("td .badge")?.textContent === "expired"`)
	assert.Equal(t, "Discard", b.eval(`[...document.querySelectorAll("td button")].map(e => e.textContent)`))
}
