package harness

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptrace"
	"net/http/httputil"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidwall/gjson"

	"github.com/parley/parley/sdk/go/client"
)

const (
	// assumedMaxTokens is reserved for the answer to a request that sets no limit, as Codex's do.
	assumedMaxTokens = 32_000
	maxRefusalBytes  = 64 << 10
	outcomeGrace     = 5 * time.Second
)

// meter passes a coding agent's requests on to its model, each as an exchange under the budgets and the run's limits.
// The agents' own reports would not do: they come only when a prompt has ended, and OpenCode's cover only its last request.
type meter struct {
	*call
	account        account
	maxTurns       int
	maxTotalTokens int64
	// run is the number of this run of the step.
	run  int
	fail context.CancelCauseFunc

	mu    sync.Mutex
	spent totals
	// unreported is the rest of what was reserved for requests whose usage never came.
	unreported int64
	requests   int
	// failure is why the last request got no answer, if it got none.
	failure *client.Failure
}

// turn is one paid request.
type turn struct {
	number     int
	exchangeID string
	reserved   int64
	usage      usageReader
	// counted is the part of it that is in the meter's totals.
	counted   totals
	wasSent   atomic.Bool
	isRefused bool
}

func (t *turn) isFree() bool { return t.isRefused || !t.wasSent.Load() }

func (m *meter) mount(routes *http.ServeMux) {
	for _, path := range m.account.paid {
		routes.HandleFunc("POST "+path, m.servePaid)
	}
	for _, path := range m.account.free {
		routes.Handle("POST "+path, m.proxy())
	}
}

func (m *meter) proxy() *httputil.ReverseProxy {
	return &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) { m.account.address(r.Out) },
		ModifyResponse: func(answer *http.Response) error {
			if answer.StatusCode != http.StatusOK {
				m.readRefusal(answer)
			}
			return nil
		},
		FlushInterval: -1, ErrorLog: log.New(io.Discard, "", 0),
	}
}

// readRefusal returns the provider's reason, and strikes the key from the answer, which can quote it.
func (m *meter) readRefusal(answer *http.Response) string {
	defer answer.Body.Close()
	body, _ := io.ReadAll(io.LimitReader(answer.Body, maxRefusalBytes)) // The status says enough.
	body = bytes.ReplaceAll(body, []byte(m.account.key), []byte("[REDACTED]"))
	answer.Body = io.NopCloser(bytes.NewReader(body))
	answer.Header.Del("Content-Length")
	return cmp.Or(gjson.GetBytes(body, "error.message").Str, string(body))
}

func (m *meter) servePaid(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil || gjson.GetBytes(body, "model").Str == "" {
		http.Error(w, "the request must be JSON that names a model", http.StatusBadRequest)
		return
	}
	t, err := m.open(r.Context(), body)
	if err != nil {
		if r.Context().Err() == nil {
			m.stop(err)
		}
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	// The proxy panics if the answer breaks off.
	defer m.settle(r.Context(), t)
	proxy := m.proxy()
	proxy.ModifyResponse = func(answer *http.Response) error {
		m.watch(t, answer)
		return nil
	}
	proxy.ErrorHandler = func(w http.ResponseWriter, r *http.Request, err error) {
		if r.Context().Err() == nil {
			m.noteFailure(t, http.StatusBadGateway, err.Error())
		}
		w.WriteHeader(http.StatusBadGateway)
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	trace := &httptrace.ClientTrace{WroteHeaders: func() { t.wasSent.Store(true) }}
	proxy.ServeHTTP(w, r.WithContext(httptrace.WithClientTrace(r.Context(), trace)))
}

// stop ends the run because of a request. That can overtake the word that the last tool has ended, which would leave the tool in doubt.
func (m *meter) stop(cause error) {
	m.clock.awaitTools(outcomeGrace)
	m.fail(cause)
}

// open asks the limits, and then the budgets, which may ask a person.
func (m *meter) open(ctx context.Context, body []byte) (*turn, error) {
	// Codex has its model look in on a script that waits for a person, again and again, which would use up the turns.
	if err := m.clock.awaitRunning(ctx); err != nil {
		return nil, err
	}
	t, err := m.admit()
	if err != nil {
		return nil, err
	}
	asked := gjson.GetManyBytes(body, "model", "max_tokens", "max_output_tokens", "max_completion_tokens")
	maxTokens := min(max(cmp.Or(asked[1].Int(), asked[2].Int(), asked[3].Int(), assumedMaxTokens), 1), maxCount)
	t.reserved = maxTokens + int64(len(body))
	opening := client.Exchange{
		Model: asked[0].Str, MaxTokens: int(maxTokens), PromptBytes: len(body), CallID: m.id, Attempt: m.place.Attempt, Branch: m.place.Branch,
	}
	err = m.untilDecided(ctx, func(ctx context.Context, wait bool) (bool, error) {
		path := "/v1/exchanges"
		if wait {
			path += "?wait=30s"
		}
		opened, err := client.Do[struct{ ID string }](ctx, m.api, http.MethodPost, path, opening)
		t.exchangeID = opened.ID
		return err == nil, err
	})
	if err != nil {
		m.count(t, totals{})
	}
	return t, err
}

func (m *meter) admit() (*turn, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.spent.Turns >= m.maxTurns {
		return nil, failure(codeLimit, "the coding agent was not done after %d turns", m.spent.Turns)
	}
	if used := m.spent.InputTokens + m.spent.OutputTokens + m.unreported; used >= m.maxTotalTokens {
		return nil, failure(codeLimit, "the coding agent was not done after %d tokens, and its limit is %d", used, m.maxTotalTokens)
	}
	m.spent.Turns++
	m.requests++
	return &turn{number: m.requests, counted: totals{Turns: 1}}, nil
}

// count makes that the turn's part of the totals.
func (m *meter) count(t *turn, now totals) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.spent.add(totals{now.Turns - t.counted.Turns, now.InputTokens - t.counted.InputTokens, now.OutputTokens - t.counted.OutputTokens})
	t.counted = now
}

func (m *meter) watch(t *turn, answer *http.Response) {
	if answer.StatusCode != http.StatusOK {
		t.isRefused = true
		m.noteFailure(t, answer.StatusCode, m.readRefusal(answer))
		return
	}
	t.usage.isStream = strings.HasPrefix(answer.Header.Get("Content-Type"), "text/event-stream")
	answer.Body = &meteredBody{answer.Body, m, t}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.failure = nil
}

// noteFailure leaves it to the coding agent to try again, unless that cannot help.
func (m *meter) noteFailure(t *turn, status int, why string) {
	if t.isFree() {
		m.count(t, totals{})
	}
	failed := failure(codeModel, "the model's provider gave %d: %s", status, why)
	failed.Retryable = status == http.StatusTooManyRequests || status >= http.StatusInternalServerError
	if status == http.StatusUnauthorized || status == http.StatusForbidden {
		m.stop(failed)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.failure = failed
}

// meteredBody counts the tokens before the coding agent sees the answer, and so before its next request.
type meteredBody struct {
	io.ReadCloser
	meter *meter
	turn  *turn
}

func (b *meteredBody) Read(data []byte) (int, error) {
	n, err := b.ReadCloser.Read(data)
	b.turn.usage.write(data[:n])
	if err != nil {
		b.turn.usage.end()
	}
	b.meter.count(b.turn, b.turn.usage.totals())
	return n, err
}

// settle records a turn. If its usage never came, the budgets and the limit go on counting what it reserved.
func (m *meter) settle(ctx context.Context, t *turn) {
	ctx, cancel := m.recording(ctx)
	defer cancel()
	record := turnRecord{totals: t.counted, ElapsedMS: m.clock.elapsed().Milliseconds()}
	if t.isFree() || t.usage.isFinal {
		usage := client.ExchangeUsage{InputTokens: int(record.InputTokens), OutputTokens: int(record.OutputTokens)}
		if err := m.api.ReportUsage(ctx, t.exchangeID, usage); err != nil {
			m.fail(err)
		}
	} else {
		record.Unreported = max(t.reserved-record.InputTokens-record.OutputTokens, 0)
		m.mu.Lock()
		m.unreported += record.Unreported
		m.mu.Unlock()
	}
	if t.isFree() {
		m.count(t, totals{})
		return
	}
	if err := m.writeStep(ctx, "model", m.stepName("turn", fmt.Sprint(m.run, ".", t.number)), m.place.Branch, record); err != nil {
		m.fail(err)
	}
}

func (m *meter) totals() totals {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.spent
}

// lastFailure is why a prompt has ended, whatever the coding agent says: some give the provider's error as their answer.
func (m *meter) lastFailure() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.failure == nil {
		return nil
	}
	return m.failure
}
