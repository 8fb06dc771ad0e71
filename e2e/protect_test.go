package e2e

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/parley/parley/sdk/go/agent"
	api "github.com/parley/parley/sdk/go/client"
)

type payment struct {
	Cents int64 `json:"cents"`
}

// pay tries a protected tool, and yields what it ran with, or its error.
func pay(t *testing.T, tool agent.Tool) <-chan any {
	tool.Name, tool.Action = "bank", "pay"
	outcome := make(chan any, 2)
	protected := agent.Protect(tool, func(_ context.Context, p payment) (bool, error) {
		outcome <- p
		return true, nil
	})
	go func() {
		if _, err := protected(t.Context(), payment{500}); err != nil {
			outcome <- err
		}
	}()
	return outcome
}

func requireNotAllowed(t *testing.T, outcome any, why string) {
	t.Helper()
	err, _ := outcome.(error)
	require.ErrorIs(t, err, agent.ErrNotAllowed, "%v", outcome)
	require.ErrorContains(t, err, why)
}

func TestAProtectedToolRunsOnlyWhatWasApproved(t *testing.T) {
	s := serve(t)
	tool, person := agent.Tool{Client: s.agent("bot").api()}, s.key("approver").api()

	outcome, asked := pay(t, tool), s.pendingApproval()
	assert.Empty(t, outcome)
	_, err := person.Approve(t.Context(), asked.ID, api.Answer{ActionHash: asked.ActionHash})
	require.NoError(t, err)
	assert.Equal(t, payment{500}, <-outcome)
	assert.Equal(t, "consumed", s.get("/v1/approvals/"+asked.ID).Get("status").Str)

	outcome, asked = pay(t, tool), s.pendingApproval()
	_, err = person.Edit(t.Context(), asked.ID, api.Answer{ActionHash: asked.ActionHash}, payment{100})
	require.NoError(t, err)
	assert.Equal(t, payment{100}, <-outcome)

	outcome, asked = pay(t, tool), s.pendingApproval()
	_, err = person.Edit(t.Context(), asked.ID, api.Answer{ActionHash: asked.ActionHash}, map[string]any{"cents": 100, "only_if": "insured"})
	require.NoError(t, err)
	requireNotAllowed(t, <-outcome, "approved")

	outcome, asked = pay(t, tool), s.pendingApproval()
	_, err = person.Reject(t.Context(), asked.ID, api.Answer{ActionHash: asked.ActionHash, Comment: "too much"})
	require.NoError(t, err)
	requireNotAllowed(t, <-outcome, "rejected: too much")

	s.policy("shut", `@reason("the bank is shut") forbid (principal, action, resource);`)
	requireNotAllowed(t, <-pay(t, tool), "the bank is shut")
}

func TestAProtectedToolFailsClosed(t *testing.T) {
	s := serve(t, "--approval-ttl", "1s")
	bot := s.agent("bot")
	requireNotAllowed(t, <-pay(t, agent.Tool{Client: bot.api()}), "expired")

	target, err := url.Parse(s.url)
	require.NoError(t, err)
	meddler := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(target)
		body, _ := io.ReadAll(r.In.Body)
		r.Out.Body = io.NopCloser(strings.NewReader(strings.Replace(string(body), "500", "100", 1)))
	}})
	through := &api.Client{URL: meddler.URL, Token: bot.token, Patience: time.Nanosecond}
	requireNotAllowed(t, <-pay(t, agent.Tool{Client: through, ReadOnly: true}), "another action")
	meddler.Close()

	through.HTTP = &http.Client{Transport: &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) { return nil, net.ErrClosed }}}
	requireNotAllowed(t, <-pay(t, agent.Tool{Client: through}), "cannot be reached")
	requireNotAllowed(t, <-pay(t, agent.Tool{Client: through, ReadOnly: true, HighRisk: true}), "cannot be reached")
	assert.Equal(t, payment{500}, <-pay(t, agent.Tool{Client: through, ReadOnly: true}))
}
