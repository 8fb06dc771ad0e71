package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/tidwall/gjson"
)

// stripeMock follows https://docs.stripe.com/api for reading a charge and refunding it.
// Each charge whose id begins with ch_ is for 49 dollars.
type stripeMock struct {
	mu       sync.Mutex
	refunded map[string]int
	// asked has the charge of each request for a refund, refused or not.
	asked []string
}

const stripeCharge = 4900

func (m *stripeMock) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	m.mu.Lock()
	defer m.mu.Unlock()
	id, isCharge := strings.CutPrefix(r.URL.Path, "/v1/charges/")
	switch {
	case r.Header.Get("Authorization") != "Bearer sk_test_example":
		refuseAsStripe(w, http.StatusUnauthorized, "Invalid API Key provided")
	case r.Method == http.MethodGet && isCharge && strings.HasPrefix(id, "ch_"):
		fmt.Fprintf(w, `{"id":%q,"amount_captured":%d,"amount_refunded":%d,"currency":"usd","description":null,"disputed":false}`,
			id, stripeCharge, m.refunded[id])
	case r.Method == http.MethodPost && r.URL.Path == "/v1/refunds":
		m.refund(w, r)
	default:
		refuseAsStripe(w, http.StatusNotFound, "No such resource")
	}
}

func (m *stripeMock) refund(w http.ResponseWriter, r *http.Request) {
	id := r.PostFormValue("charge")
	m.asked = append(m.asked, id)
	// Stripe only advises a key, and the agent must give one.
	if r.Header.Get("Idempotency-Key") == "" {
		refuseAsStripe(w, http.StatusBadRequest, "There is no Idempotency-Key")
		return
	}
	amount, err := strconv.Atoi(r.PostFormValue("amount"))
	if err != nil || len(r.PostForm) != 2 || amount < 1 || amount > stripeCharge-m.refunded[id] || id == "ch_refused" {
		refuseAsStripe(w, http.StatusBadRequest, "This charge cannot be refunded")
		return
	}
	if id == "ch_closed_account" {
		fmt.Fprint(w, `{"id":"re_failed","status":"failed"}`)
		return
	}
	m.refunded[id] += amount
	if id == "ch_unclear" {
		refuseAsStripe(w, http.StatusInternalServerError, "Something went wrong")
		return
	}
	fmt.Fprintf(w, `{"id":"re_of_%s","status":"succeeded"}`, id)
}

func (m *stripeMock) refundsAsked() []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.asked)
}

func refuseAsStripe(w http.ResponseWriter, status int, message string) {
	w.WriteHeader(status)
	fmt.Fprintf(w, `{"error":{"message":%q}}`, message)
}

// awaitFirst waits until a list has an item, and returns that.
func (s *server) awaitFirst(path string) (first gjson.Result) {
	eventually(s.t, "an item of "+path, func() bool {
		first = s.get(path).Get("items.0")
		return first.Exists()
	})
	return first
}

// answerNext approves or rejects the next approval, and returns it as it was shown.
func (s *server) answerNext(verb string) gjson.Result {
	pending := s.awaitFirst("/v1/approvals?status=pending")
	s.cli("approvals", verb, pending.Get("id").Str, "--hash", pending.Get("action_hash").Str)
	return pending
}

func postFraudWarning(s *server, secret, id, charge string) response {
	warning := fmt.Sprintf(`{"id":%q,"type":"radar.early_fraud_warning.created","data":{"object":{"charge":%q,"fraud_type":"misc"}}}`, id, charge)
	return client{t: s.t, url: s.url}.do("POST /hooks/refunds.refund", warning, signedByStripe(secret, warning, time.Now()), "Content-Type: application/json")
}

func TestExampleRefundNeedsNoKeys(t *testing.T) {
	s := serveExamples(t)
	provider := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		t.Errorf("without a key, %s was requested", r.URL)
	}))
	t.Cleanup(provider.Close)
	s.install("refunds", "OPENAI_BASE_URL="+provider.URL, "STRIPE_BASE_URL="+provider.URL)
	s.awaitFirst("/v1/triggers")
	assert.Equal(t, http.StatusUnauthorized, postFraudWarning(s, "", "evt_1", "ch_1").status)

	s.cli("triggers", "test", "refunds.refund")
	first := s.answerNext("approve")
	result := s.outcome(first.Get("call_id").Str).Get("result")
	assert.Equal(t, "re_pretended_"+first.Get("action.resource").Str, result.Get("refund_id").Str)
	assert.Equal(t, `["require_approval","approved","consumed"]`, s.receiptsOf(asked{id: first.Get("id").Str}))

	again := s.admin().call("refunds.refund", `{"charge":`+first.Get("action.resource").Raw+`}`)
	assert.Equal(t, result.Raw, s.outcome(again).at("result"), "a charge is refunded once, and nobody is asked again")
	assert.Equal(t, "1", s.get("/v1/actions").at("items.#"))

	s.cli("triggers", "test", "refunds.refund")
	second := s.answerNext("reject")
	assert.Contains(t, s.outcome(second.Get("call_id").Str).Get("error.message").Str, "rejected")

	s.cli("triggers", "test", "refunds.refund", "--payload", `{"data":{"object":{"charge":"ch_timeout"}}}`)
	unclear := s.answerNext("approve")
	s.cli("actions", "resolve", s.awaitFirst("/v1/actions?status=in_doubt").Get("id").Str, "--happened=true")
	assert.Equal(t, "true", s.outcome(unclear.Get("call_id").Str).at("result.refunded"))

	s.cli("triggers", "secret", "refunds.refund", "--secret", "whsec_admin", "--overlap", "0s")
	rotated := s.history("parley.trigger.secret_set.v1").at("items.#")
	assert.NotEqual(t, "0", rotated)
	s.killPackage("refunds")
	s.outcome(s.admin().call("refunds.refund", `{"charge":""}`))
	assert.Equal(t, rotated, s.history("parley.trigger.secret_set.v1").at("items.#"), "a restart leaves an admin's secret alone")
	assert.Equal(t, http.StatusOK, postFraudWarning(s, "whsec_admin", "evt_2", "ch_2").status)
}

func TestExampleRefund(t *testing.T) {
	const secret = "whsec_example"
	s := serveExamples(t)
	stripe := &stripeMock{refunded: map[string]int{}}
	stripeServer := httptest.NewServer(stripe)
	t.Cleanup(stripeServer.Close)
	model := mockAnswering(func(prompt string) string {
		return fmt.Sprintf(`{"refund":%t,"reason":"{{words}}"}`, !strings.Contains(prompt, "ch_honest"))
	})
	s.install("refunds", append(serveOpenAI(t, model),
		"STRIPE_WEBHOOK_SECRET="+secret, "STRIPE_API_KEY=sk_test_example", "STRIPE_BASE_URL="+stripeServer.URL)...)
	s.awaitFirst("/v1/triggers")
	s.cli("budgets", "set", "refunds", "6000", "--per", "month", "--tool", "stripe", "--action", "refund", "--parameter", "amount", "--currency", "USD")
	call := func(charge string) string { return s.admin().call("refunds.refund", `{"charge":"`+charge+`"}`) }

	assert.Equal(t, http.StatusOK, postFraudWarning(s, secret, "evt_1", "ch_1").status)
	approval := s.answerNext("approve")
	assert.JSONEq(t, `{"charge":"ch_1","amount":4900,"currency":"usd","reason":"wording 1"}`, approval.Get("action.parameters").Raw)
	assert.False(t, approval.Get("over_budget").Exists())
	assert.Equal(t, `"re_of_ch_1"`, s.outcome(approval.Get("call_id").Str).at("result.refund_id"))

	assert.Contains(t, s.outcome(call("ch_1")).Get("result.reason").Str, "nothing of it is left")
	assert.Equal(t, "false", s.outcome(call("ch_honest")).at("result.refunded"))
	assert.Contains(t, s.outcome(call("nonsense")).Get("error.message").Str, "404")

	refused := call("ch_refused")
	s.answerNext("approve")
	assert.Contains(t, s.outcome(refused).Get("error.message").Str, "cannot be refunded")
	failed := call("ch_closed_account")
	s.answerNext("approve")
	assert.Contains(t, s.outcome(failed).Get("error.message").Str, "has the status failed")
	assert.Equal(t, "[]", s.get("/v1/actions?status=in_doubt").at("items"), "a refusal leaves no doubt")

	unclear := call("ch_unclear")
	assert.Equal(t, "3800", s.answerNext("approve").Get("over_budget.0.over").String())
	doubted := s.awaitFirst("/v1/actions?status=in_doubt")
	s.cli("actions", "resolve", doubted.Get("id").Str, "--happened=true", "--result", `"re_found"`)
	assert.Equal(t, `"re_found"`, s.outcome(unclear).at("result.refund_id"))

	assert.Equal(t, []string{"ch_1", "ch_refused", "ch_closed_account", "ch_unclear"}, stripe.refundsAsked())
	assert.Len(t, model.Requests(exampleModelName), 5)
}
