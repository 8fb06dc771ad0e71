package e2e

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
)

// client calls a server with one token.
type client struct {
	t          *testing.T
	url, token string
	http       *http.Client
}

type response struct {
	gjson.Result
	t      *testing.T
	status int
	header http.Header
	body   string
}

// open sends a request given as "METHOD /path", with headers as "Name: value".
// Like curl -d, it calls a body a form unless told otherwise.
func (c client) open(ctx context.Context, route, body string, headers ...string) (*http.Response, error) {
	method, path, _ := strings.Cut(route, " ")
	request, err := http.NewRequestWithContext(ctx, method, c.url+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	if c.token != "" {
		request.Header.Set("Authorization", "Bearer "+c.token)
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Set(name, value)
	}
	return cmp.Or(c.http, http.DefaultClient).Do(request)
}

func (c client) try(route, body string, headers ...string) (response, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 2*patience)
	defer cancel()
	return c.within(ctx, route, body, headers...)
}

func (c client) within(ctx context.Context, route, body string, headers ...string) (response, error) {
	answer, err := c.open(ctx, route, body, headers...)
	if err != nil {
		return response{}, err
	}
	defer answer.Body.Close()
	content, err := io.ReadAll(answer.Body)
	return response{gjson.ParseBytes(content), c.t, answer.StatusCode, answer.Header, string(content)}, err
}

func (c client) do(route, body string, headers ...string) response {
	c.t.Helper()
	answer, err := c.try(route, body, headers...)
	require.NoError(c.t, err)
	return answer
}

// ok is do for a request that must succeed.
func (c client) ok(route, body string, headers ...string) response {
	c.t.Helper()
	answer := c.do(route, body, headers...)
	require.Less(c.t, answer.status, 300, "%s: %s", route, answer.body)
	return answer
}

func (c client) get(path string) response {
	c.t.Helper()
	return c.ok("GET "+path, "")
}

// at returns the JSON text at a gjson path.
func (r response) at(path string) string { return r.Get(path).Raw }

func (r response) refused(status int, code, field string) {
	r.t.Helper()
	require.Equal(r.t, fmt.Sprint(status, " ", code, " ", field), fmt.Sprint(r.status, " ", r.Get("code"), " ", r.Get("field")), "%.500s", r.body)
	require.Equal(r.t, "application/problem+json", r.header.Get("Content-Type"))
	require.NotEmpty(r.t, r.Get("detail").Str)
}

func (c client) rawHistory() (all []json.RawMessage) {
	for after := "start"; after != ""; {
		page := c.get("/v1/events?limit=1000&after=" + after)
		for _, item := range page.Get("items").Array() {
			all = append(all, json.RawMessage(item.Raw))
		}
		after = page.Get("next").Str
	}
	return all
}

func (c client) history(eventType string) response {
	return c.get("/v1/events?limit=1000&type=" + eventType)
}

// holder is the holder of a token, on whatever port its server has now.
type holder struct {
	server    *server
	id, token string
}

func (h holder) client() client {
	return client{t: h.server.t, url: h.server.url, token: h.token, http: h.server.http}
}

func (h holder) do(route, body string, headers ...string) response {
	h.server.t.Helper()
	return h.client().do(route, body, headers...)
}

func (h holder) ok(route, body string, headers ...string) response {
	h.server.t.Helper()
	return h.client().ok(route, body, headers...)
}

func (s *server) holderOf(answer response) holder {
	return holder{s, answer.Get("id").Str, answer.Get("token").Str}
}

// agent registers an agent. Each field is a member of the JSON body.
func (s *server) agent(id string, fields ...string) holder {
	return s.holderOf(s.ok("POST /v1/agents", "{"+strings.Join(append(fields, `"id":"`+id+`"`), ",")+"}"))
}

func (s *server) key(role string, fields ...string) holder {
	return s.holderOf(s.ok("POST /v1/keys", "{"+strings.Join(append(fields, `"name":"test","role":"`+role+`"`), ",")+"}"))
}

func (h holder) path(rest string) string { return "/v1/agents/" + h.id + rest }

func (h holder) send(to, payload string) response {
	return h.ok("POST /v1/messages", `{"to":"`+to+`","payload":`+payload+`}`)
}

func (h holder) beat() { h.ok("POST "+h.path("/heartbeat"), "") }

func (h holder) inbox(query string) response { return h.ok("GET "+h.path("/inbox?"+query), "") }

func (h holder) ack(mail response) {
	h.ok("POST "+h.path("/inbox/ack"), `{"cursor":`+mail.at("cursor")+`}`)
}

// next waits for one event, and acks it.
func (h holder) next() response {
	h.server.t.Helper()
	mail := h.inbox("limit=1&wait=" + patience.String())
	require.True(h.server.t, mail.Get("items.0").Exists(), "nothing came for %s", h.id)
	h.ack(mail)
	mail.Result = mail.Get("items.0")
	return mail
}
