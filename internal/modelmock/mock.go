// Package modelmock stands in for OpenAI's Chat Completions, Responses and Images APIs, and Anthropic's Messages API.
// It refuses what their documentation says that they refuse, and otherwise answers from a script.
//
// A test in another language runs ./serve, and has these routes for Script and Requests:
//
//	PUT /scripts/{model}    a JSON list of turns
//	GET /requests/{model}   a JSON list of requests
package modelmock

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/gjson"
)

// Every answer uses this many tokens.
const (
	InputTokens  = 11
	OutputTokens = 5
)

// Turn is one answer. A request that holds n messages of the assistant gets turn n of its model's script, or else the last.
// In Text and in Arguments, {{words}} stands for words that differ in every answer.
type Turn struct {
	Text  string `json:"text,omitzero"`
	Calls []Call `json:"calls,omitzero"`
	// Stop is truncated or refused, unless the answer is whole.
	Stop string `json:"stop,omitzero"`
	// Thinks begins Anthropic's answer with a signed block, which the next request must give back.
	Thinks bool `json:"thinks,omitzero"`
	// Faults are what the first requests for this turn get, one each.
	Faults []Fault `json:"faults,omitzero"`
}

// Call is a use of a tool. Its Arguments are JSON text, or plain text for a custom tool.
type Call struct {
	Name      string `json:"name"`
	Arguments string `json:"arguments"`
	// Namespace is the group that the tool is in, where the Responses API was given one.
	Namespace string `json:"namespace,omitzero"`
}

// Fault is a refusal with a status, or with Cut an answer that breaks off.
type Fault struct {
	Status int `json:"status,omitzero"`
	// RetryAfter is in seconds. A request that comes sooner is invalid.
	RetryAfter int  `json:"retry_after,omitzero"`
	Cut        bool `json:"cut,omitzero"`
}

// Request is one that the mock has had. Those with the status 200 would have been paid for.
type Request struct {
	Body   json.RawMessage `json:"body"`
	Status int             `json:"status"`
	// Invalid says why the provider would have refused it.
	Invalid string `json:"invalid,omitzero"`
	// Results are the results of tools in it, oldest first.
	Results []string `json:"results,omitzero"`
}

// Mock serves the APIs. OpenAI's base URL ends in /v1, and Anthropic's does not.
type Mock struct {
	http.Handler

	mu      sync.Mutex
	models  map[string]*model
	answers int
}

type model struct {
	turns     []Turn
	respond   func(prompt string) Turn
	requests  []Request
	notBefore time.Time
}

// provider is what differs between the APIs.
type provider interface {
	authenticated(http.Header) bool
	check(request gjson.Result, script []Turn) error
	// answered counts the model's answers in a request.
	answered(request gjson.Result) int
	results(request gjson.Result) []string
	refusal(status int, message string) any
	whole(answer) any
	// events returns an answer as a stream's events, each with its lines.
	events(answer) []string
}

// answer is a turn as one request gets it.
type answer struct {
	Turn
	id      int
	request gjson.Result
}

func (a answer) callID(i int) string { return fmt.Sprintf("call_%d_%d", a.id, i) }

// New returns a mock that has no scripts.
func New() *Mock {
	mux := http.NewServeMux()
	m := &Mock{Handler: mux, models: map[string]*model{}}
	mux.HandleFunc("POST /v1/chat/completions", m.serve(openAI{}))
	mux.HandleFunc("POST /v1/responses", m.serve(responses{}))
	mux.HandleFunc("POST /v1/images/generations", m.serve(images{}))
	mux.HandleFunc("POST /v1/messages", m.serve(anthropic{}))
	mux.HandleFunc("PUT /scripts/{model}", func(w http.ResponseWriter, r *http.Request) {
		var turns []Turn
		in := json.NewDecoder(r.Body)
		in.DisallowUnknownFields()
		if err := in.Decode(&turns); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		m.Script(r.PathValue("model"), turns...)
	})
	mux.HandleFunc("GET /requests/{model}", func(w http.ResponseWriter, r *http.Request) {
		writeJSON(w, http.StatusOK, m.Requests(r.PathValue("model")))
	})
	return m
}

// Script says what a model answers, and forgets the requests that it has had.
func (m *Mock) Script(name string, turns ...Turn) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.models[name] = &model{turns: slices.Clone(turns)}
}

// Respond is Script for a model whose answer depends on the text of the user's last message.
// The function is called for one valid request at a time, and must not use the mock.
func (m *Mock) Respond(name string, respond func(prompt string) Turn) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.models[name] = &model{respond: respond}
}

// Requests returns those for a model, oldest first.
func (m *Mock) Requests(name string) []Request {
	m.mu.Lock()
	defer m.mu.Unlock()
	return append([]Request{}, cmp.Or(m.models[name], new(model)).requests...)
}

func (m *Mock) serve(p provider) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil || !json.Valid(body) {
			writeJSON(w, http.StatusBadRequest, p.refusal(http.StatusBadRequest, "the body is not JSON"))
			return
		}
		if !p.authenticated(r.Header) {
			writeJSON(w, http.StatusUnauthorized, p.refusal(http.StatusUnauthorized, "a key or a required header is missing"))
			return
		}
		a, fault, err := m.decide(p, gjson.ParseBytes(body))
		if fault.RetryAfter > 0 {
			w.Header().Set("Retry-After", strconv.Itoa(fault.RetryAfter))
		}
		switch {
		case err != nil:
			writeJSON(w, fault.Status, p.refusal(fault.Status, err.Error()))
		case a.request.Get("stream").Bool():
			writeEvents(w, p.events(a), fault.Cut)
		case fault.Cut:
			panic(http.ErrAbortHandler)
		default:
			writeJSON(w, http.StatusOK, p.whole(a))
		}
	}
}

func (m *Mock) decide(p provider, request gjson.Result) (answer, Fault, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	scripted := m.models[request.Get("model").Str]
	if scripted == nil || len(scripted.turns) == 0 && scripted.respond == nil {
		return answer{}, Fault{Status: http.StatusNotFound}, fmt.Errorf("there is no model %s", request.Get("model").Raw)
	}
	seen := Request{Body: json.RawMessage(request.Raw), Status: http.StatusOK, Results: p.results(request)}
	defer func() { scripted.requests = append(scripted.requests, seen) }()

	err := p.check(request, scripted.turns)
	if time.Now().Before(scripted.notBefore) {
		err = errors.New("the request came sooner than Retry-After allows")
	}
	if err != nil {
		seen.Status, seen.Invalid = http.StatusBadRequest, err.Error()
		return answer{}, Fault{Status: seen.Status}, err
	}
	turn := scripted.turnFor(request, p.answered(request))
	var fault Fault
	if len(turn.Faults) > 0 {
		fault, turn.Faults = turn.Faults[0], turn.Faults[1:]
	}
	if fault.Status != 0 {
		seen.Status = fault.Status
		scripted.notBefore = time.Now().Add(time.Duration(fault.RetryAfter) * time.Second)
		return answer{}, fault, errors.New("the script says no")
	}
	m.answers++
	return answer{turn.worded(m.answers), m.answers, request}, fault, nil
}

func (m *model) turnFor(request gjson.Result, answered int) *Turn {
	if m.respond != nil {
		return new(m.respond(textOf(request.Get(`messages.#(role=="user")#|@reverse|0.content`))))
	}
	return turnAt(m.turns, answered)
}

func assistantMessages(request gjson.Result) int {
	return len(request.Get(`messages.#(role=="assistant")#`).Array())
}

func turnAt(script []Turn, n int) *Turn { return &script[min(n, len(script)-1)] }

func (t Turn) worded(n int) Turn {
	words := strings.NewReplacer("{{words}}", fmt.Sprint("wording ", n))
	t.Text = words.Replace(t.Text)
	t.Calls = slices.Clone(t.Calls)
	for i := range t.Calls {
		t.Calls[i].Arguments = words.Replace(t.Calls[i].Arguments)
	}
	return t
}

type object = map[string]any

func writeJSON(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	fmt.Fprint(w, encode(body))
}

// writeEvents ends a stream that is cut as if it were whole, so that only its missing events show it.
func writeEvents(w http.ResponseWriter, events []string, cut bool) {
	w.Header().Set("Content-Type", "text/event-stream")
	if cut {
		events = events[:len(events)/2]
	}
	for _, event := range events {
		fmt.Fprint(w, event, "\n\n")
		_ = http.NewResponseController(w).Flush() // A client may hang up.
	}
}

func encode(value any) string {
	encoded, err := json.Marshal(value)
	if err != nil {
		panic(fmt.Errorf("the script cannot be sent: %w", err))
	}
	return string(encoded)
}

// pieces splits text as a stream does, with no regard for words or numbers.
func pieces(text string) (all []string) {
	for piece := range slices.Chunk([]rune(text), 4) {
		all = append(all, string(piece))
	}
	return all
}

// textOf reads content that is a string or a list of parts.
func textOf(content gjson.Result) string {
	parts := []string{content.Str}
	for _, part := range content.Get("#.text").Array() {
		parts = append(parts, part.Str)
	}
	return strings.Join(parts, "")
}
