package e2e

import (
	"bufio"
	"context"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
)

// follow opens an event stream. next returns the fields of its next block, or nil at its end.
func (c client) follow(query string, headers ...string) (next func() map[string]string) {
	return c.stream("/v1/events?"+query, headers...)
}

func (c client) stream(path string, headers ...string) (next func() map[string]string) {
	ctx, cancel := context.WithTimeout(c.t.Context(), patience)
	c.t.Cleanup(cancel)
	answer, err := c.open(ctx, "GET "+path, "", append(headers, "Accept: text/event-stream")...) //nolint:bodyclose // Its context closes it.
	require.NoError(c.t, err)
	require.Equal(c.t, "text/event-stream", answer.Header.Get("Content-Type"))
	lines := bufio.NewScanner(answer.Body)
	return func() map[string]string {
		fields := map[string]string{}
		for lines.Scan() {
			if name, value, _ := strings.Cut(lines.Text(), ": "); name != "" {
				fields[name] = value
			} else if len(fields) > 0 {
				return fields
			}
		}
		require.NoError(c.t, lines.Err())
		return nil
	}
}

func TestTheEventStreamResumes(t *testing.T) {
	s := serve(t)
	alice := s.agent("alice")
	const messages = "type=parley.message.sent.v1"
	data := func(fields map[string]string) string { return gjson.Get(fields["data"], "data").Raw }
	alice.send("alice", `"past"`)

	live := s.follow(messages)
	opening := live()["id"]
	alice.beat()
	alice.send("alice", `"line\none"`)
	first := live()
	assert.Equal(t, `"line\none"`, data(first))

	s.restart()
	assert.Nil(t, live(), "a shutdown ends the stream")
	alice.send("alice", `"missed"`)
	assert.Equal(t, `"missed"`, data(s.follow(messages+"&after=start", "Last-Event-ID: "+first["id"])()))
	assert.Equal(t, first, s.follow(messages, "Last-Event-ID: "+opening)())
	assert.Equal(t, `"past"`, data(s.follow(messages+"&after=start")()))
}

func TestARevokedReaderLosesItsStream(t *testing.T) {
	s := serve(t)
	auditor := s.key("auditor")
	live := auditor.client().follow("")
	live()
	s.ok("POST /v1/keys/"+auditor.id+"/revoke", "")
	s.agent("unseen")
	block := live()
	if block["event"] == "" {
		require.Equal(t, "parley.key.revoked.v1", gjson.Get(block["data"], "type").Str, "only the revocation itself can slip through")
		block = live()
	}
	assert.Equal(t, "token_revoked", gjson.Get(block["data"], "code").Str)
	assert.Nil(t, live())
}

func TestHistoryComesInPages(t *testing.T) {
	s := serve(t)
	s.agent("alice").beat()
	want := `["parley.mesh.created.v1","parley.policy.set.v1","parley.key.issued.v1","parley.agent.arrived.v1","parley.agent.registered.v1","parley.token.issued.v1"`
	assert.Equal(t, want+`,"parley.heartbeat.received.v1"]`, s.get("/v1/events").at("items.#.type"))
	assert.Equal(t, want+`]`, s.get("/v1/events?heartbeats=false").at("items.#.type"))

	page := s.get("/v1/events?type=parley.agent.*&limit=1")
	assert.Equal(t, `["parley.agent.arrived.v1"]`, page.at("items.#.type"))
	page = s.get("/v1/events?type=parley.agent.*&limit=1&after=" + page.Get("next").Str)
	assert.Equal(t, `["parley.agent.registered.v1"]`, page.at("items.#.type"))
	assert.Empty(t, page.at("next"))
	assert.Equal(t, `["parley.agent.registered.v1","parley.agent.arrived.v1"]`, s.get("/v1/events?type=parley.agent.*&newest=true").at("items.#.type"))
	assert.Equal(t, `[]`, s.get("/v1/events?type=parley.zebra.*").at("items"))
}

func TestHistoryIsSearchedByText(t *testing.T) {
	s := serve(t)
	s.agent("bob")
	for _, payload := range []string{`"order 4711"`, `"order 47"`, `"a \"Käse\" at 100%"`, `"Zo\u00eb \u0026 a\/b"`} {
		s.ok("POST /v1/messages", `{"to":"bob","payload":`+payload+`}`)
	}
	for text, want := range map[string]string{
		"Zoë & a/b": `["Zo\u00eb \u0026 a\/b"]`, "order 47": `["order 4711","order 47"]`, "4711\"": `[]`, "ORDER": `[]`, `"Käse" at 100%`: `["a \"Käse\" at 100%"]`,
	} {
		assert.Equal(t, want, s.get("/v1/events?type=parley.message.*&contains="+url.QueryEscape(text)).at("items.#.data"), text)
	}
	assert.Equal(t, `[]`, s.agent("eve").ok("GET /v1/events?contains=order", "").at("items"))
	s.do("GET /v1/events?contains=%ff", "").refused(400, "invalid_utf8", "contains")
}
