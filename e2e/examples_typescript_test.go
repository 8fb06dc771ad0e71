package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
)

func TestExampleSimulation(t *testing.T) {
	s := serveExamples(t)
	// The eager buy at once, and the rest when a neighbour has.
	model := mockAnswering(func(prompt string) string {
		buys := strings.Contains(prompt, "eager") || strings.Contains(prompt, "says: true")
		return fmt.Sprintf(`{"buys":%t,"says":"%[1]t"}`, buys)
	})
	// Nobody gets an answer until a hundred are waiting for one.
	var arrived atomic.Int32
	everyone := make(chan struct{})
	provider := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if arrived.Add(1) == 100 {
			close(everyone)
		}
		select {
		case <-everyone:
			model.ServeHTTP(w, r)
		case <-t.Context().Done():
		}
	})
	s.install("crowd", serveOpenAI(t, provider)...)

	done := s.outcome(s.admin().call("crowd.simulate", `{"offer":"A bicycle"}`, `"budget":{"limit":2000000}`))
	require.JSONEq(t, `{"people":100,"buyers":[20,60]}`, done.at("result"), done.body)
	requests := model.Requests(exampleModelName)
	require.Len(t, requests, 200)
	personas := map[string]bool{}
	for _, request := range requests[:100] {
		personas[gjson.GetBytes(request.Body, "messages.1.content").Str] = true
	}
	assert.Len(t, personas, 100)
}

func TestExampleServerless(t *testing.T) {
	s := serveExamples(t)
	model := mockAnswering(func(seconds string) string { return `{"text":"Tea","seconds":` + seconds + `}` })
	s.install("reminders", serveOpenAI(t, model)...)
	registered := s.get("/v1/agents/reminders")
	assert.Equal(t, `"push"`, registered.at("transport"))
	assert.Equal(t, http.StatusUnauthorized, client{t: t, url: registered.Get("endpoint").Str}.do("POST /", `{}`).status, "it is not signed")

	long := s.admin().call("reminders.remind", `"3600"`)
	eventually(t, "a long sleep ends its request", func() bool { return s.get("/v1/calls/"+long).Get("queued_for").Str == "sleep" })

	short := s.admin().call("reminders.remind", `"4"`)
	eventually(t, "the short sleep begins", func() bool { return s.get("/v1/calls/" + short + "/journal").Get(`items.#(kind=="sleep")`).Exists() })
	s.cli("stop", "reminders")
	s.cli("start", "reminders")
	assert.Equal(t, `"Tea"`, s.outcome(short).at("result"))
	assert.Len(t, model.Requests(exampleModelName), 2, "one for each reminder")
}
