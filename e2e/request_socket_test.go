package e2e

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/parley/parley/sdk/go/agent"
	api "github.com/parley/parley/sdk/go/client"
)

func TestRequestsOnASocketDoNotWaitForEachOther(t *testing.T) {
	s := serve(t)
	worker, key := s.agent("worker", declares("work")), s.key("admin")
	socket := key.dial("/v1/connect")
	socket.write(`{"command":"call","id":"slow","wait":"1m","body":%s}`, callBody("worker.work", "1"))
	id := worker.offer().Get("call_id").Str
	first := socket.call("send", `{"to":"worker","payload":1}`)
	worker.must(id, "result", `{"result":1.50}`)
	assert.Equal(t, `["slow",1.50]`, socket.answer().Get("[id,body.result]").Raw)

	overHTTP := key.ok("POST /v1/messages", `{"to":"worker","payload":2}`, "Idempotency-Key: k")
	socket.write(`{"command":"send","id":1,"idempotency_key":"k","body":{"to":"worker","payload":2}}`)
	assert.Equal(t, overHTTP.at("id"), socket.answer().Get("body.id").Raw, "a repeat may take the other way")
	assert.NotEqual(t, first.Get("id").Raw, overHTTP.at("id"))

	for frame, field := range map[string]string{
		`{"command":"send","id":1,"wait":"1s"}`: "wait", `{"command":"call","id":1,"wait":"1y"}`: "wait", `{"command":"credit","id":1}`: "command",
		`{"command":"call","id":1,"wait":"1s","body":` + callBody("worker.work", textOf(70_000)) + `}`: "wait",
	} {
		socket.write("%s", frame)
		assert.Equal(t, `[1,"invalid_field","`+field+`"]`, socket.answer().Get("[id,problem.code,problem.field]").Raw)
	}
	s.ok("POST /v1/keys/"+key.id+"/revoke", "")
	assert.EqualValues(t, 1008, socket.closure().Code)
}

// routeOf has the route that each command stands for. Any other is about the connection's own agent, which a key has not.
var routeOf = map[string]string{
	"send": "POST /v1/messages", "publish": "POST /v1/events", "agents": "GET /v1/agents", "register": "POST /v1/agents", "query": "POST /v1/query",
	"preferences.query": "POST /v1/preferences/queries", "preferences.respond": "POST /v1/preferences/queries/{id}/response",
	"call": "POST /v1/calls", "calls.get": "GET /v1/calls/{id}", "calls.journal": "GET /v1/calls/{id}/journal",
	"calls.claim": "POST /v1/calls/{id}/claim", "calls.result": "POST /v1/calls/{id}/result", "calls.note": "POST /v1/calls/{id}/notes",
	"calls.cancel": "POST /v1/calls/{id}/cancel", "calls.pause": "POST /v1/calls/{id}/pause", "calls.release": "POST /v1/calls/{id}/release",
	"calls.retry": "POST /v1/calls/{id}/retry", "calls.step": "POST /v1/calls/{id}/steps", "authorize": "POST /v1/authorize",
	"actions.begin": "POST /v1/actions/{id}/begin", "actions.outcome": "POST /v1/actions/{id}/outcome",
	"calls.sleep": "POST /v1/calls/{id}/sleep", "messages.cancel": "POST /v1/delayed-messages/{id}/cancel",
	"calls.emit": "POST /v1/calls/{id}/output", "calls.output": "GET /v1/calls/{id}/output",
	"gateway.tools": "GET /v1/gateway/tools", "gateway.call": "POST /v1/gateway/calls",
	"actions.get": "GET /v1/actions/{id}", "actions.list": "GET /v1/actions",
	"approvals.get": "GET /v1/approvals/{id}", "approvals.consume": "POST /v1/approvals/{id}/consume",
	"memory.get": "GET /v1/memory/{scope}/keys/{key}", "memory.set": "PUT /v1/memory/{scope}/keys/{key}",
	"memory.delete": "DELETE /v1/memory/{scope}/keys/{key}", "memory.keys": "GET /v1/memory/{scope}/keys", "memory.search": "POST /v1/memory/{scope}/search",
}

func TestAKeyMayDoOverASocketWhatItMayOverHTTP(t *testing.T) {
	w := newWalk(serve(t))
	for _, row := range w.commands() {
		name := strings.TrimPrefix(row, "command ")
		id, _ := subjectOf(row, w.target())
		for _, c := range w.callers {
			if strings.HasPrefix(c.name, "agent") {
				continue
			}
			if c.socket == nil {
				c.socket = c.dial("/v1/connect")
			}
			c.socket.write(`{"command":%q,"id":1,"body":%s}`, name, cmp.Or(c.body(cmp.Or(map[string]string{"register": "POST /v1/agents"}[name], row), id), "{}"))
			answer := c.socket.answer()
			status := int(answer.Get("problem.status").Int())
			if route, has := routeOf[name]; has {
				require.Contains(t, whoMay, route)
				w.judge(route, c, status, answer.Raw)
			} else {
				assert.Equal(t, 4, status/100, "%s as %s: %s", name, c.name, answer.Raw)
			}
		}
	}
}

// requestCounter counts the messages that are sent by HTTP, and can refuse upgrades as some proxies do.
type requestCounter struct {
	posts          atomic.Int64
	refusesSockets bool
}

func (c *requestCounter) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.URL.Path == "/v1/messages" {
		c.posts.Add(1)
	}
	if c.refusesSockets {
		r = r.Clone(r.Context())
		r.Header.Del("Upgrade")
	}
	return http.DefaultTransport.RoundTrip(r)
}

func TestTheGoSDKSendsOverASocketAndLosesNothingWithIt(t *testing.T) {
	s := serve(t)
	alice, counter, link := s.agent("alice"), new(requestCounter), newCable(t, strings.TrimPrefix(s.url, "http://"))
	c, sent := &api.Client{URL: "http://" + link.address, Token: alice.token, HTTP: &http.Client{Transport: counter}}, 0
	send := func() (byHTTP bool) {
		before := counter.posts.Load()
		_, err := c.Send(t.Context(), api.Message{To: "alice", Payload: sent})
		require.NoError(t, err)
		sent++
		return counter.posts.Load() > before
	}
	eventually(t, "a socket", func() bool { return !send() })

	link.muted.Store(true)
	go func() {
		assert.Eventually(t, link.lostAnswer.Load, patience, time.Millisecond)
		link.cut()
		link.mend()
	}()
	assert.True(t, send(), "the answer was lost, so it asks again")
	eventually(t, "another socket", func() bool { return !send() })
	assert.Equal(t, sent, s.messageCount())

	counter = &requestCounter{refusesSockets: true}
	c.HTTP = &http.Client{Transport: counter}
	for range 20 {
		require.True(t, send())
	}
}

func TestAGoHandlerThatKeepsUpAcksManyMessagesAtOnce(t *testing.T) {
	s := serve(t)
	const total = 600
	alice := s.agent("alice").connect()
	s.agent("bob")
	for i := range total - 1 {
		alice.write(`{"command":"send","body":{"to":"bob","payload":%d}}`, i)
	}
	alice.call("send", fmt.Sprintf(`{"to":"bob","payload":%d}`, total-1))
	var handled atomic.Int64
	bob := agent.New("bob")
	bob.OnMessage = func(_ context.Context, e api.Event) error {
		assert.Equal(t, fmt.Sprint(handled.Add(1)-1), string(e.Data))
		return nil
	}
	s.host(bob)
	eventually(t, "the last ack", func() bool { return s.inboxIsEmpty("bob") })
	assert.EqualValues(t, total, handled.Load())
	acks := s.history("parley.inbox.*").Get("items").Array()
	assert.Less(t, len(acks), total/2)
	assert.NotEmpty(t, acks)
}

func TestAGoClientWhoseSocketHasGoneSilentTakesHTTP(t *testing.T) {
	s := serve(t)
	counter, link := new(requestCounter), newCable(t, strings.TrimPrefix(s.url, "http://"))
	c := &api.Client{URL: "http://" + link.address, Token: s.agent("alice").token, HTTP: &http.Client{Transport: counter}}
	send := func(timeout time.Duration) (byHTTP bool, _ error) {
		ctx, cancel := context.WithTimeout(t.Context(), timeout)
		defer cancel()
		before := counter.posts.Load()
		_, err := c.Send(ctx, api.Message{To: "alice"})
		return counter.posts.Load() > before, err
	}
	eventually(t, "a socket", func() bool {
		byHTTP, err := send(patience)
		return !byHTTP && err == nil
	})
	link.muted.Store(true)
	_, err := send(100 * time.Millisecond)
	require.ErrorIs(t, err, context.DeadlineExceeded)
	eventually(t, "the lost answer", link.lostAnswer.Load)
	link.muted.Store(false)
	byHTTP, err := send(patience)
	require.NoError(t, err)
	assert.True(t, byHTTP)
}
