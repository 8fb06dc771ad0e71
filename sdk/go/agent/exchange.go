package agent

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"net/http"
	"time"

	"github.com/parley/parley/sdk/go/client"
)

// Estimate is what budgets are told of a request to a model before it is sent.
type Estimate struct {
	Model       string `json:"model"`
	MaxTokens   int64  `json:"max_tokens"`
	PromptBytes int    `json:"prompt_bytes"`
}

// Usage is what a request to a model has cost. It is zero if the provider refused the request.
type Usage struct {
	Model        string `json:"model,omitzero"`
	InputTokens  int64  `json:"input_tokens"`
	OutputTokens int64  `json:"output_tokens"`
}

// Exchange is RepeatableStep for work that makes one paid request to a model. It first asks the budgets, which may ask
// a person, and afterwards reports the usage. Work returns no usage if it cannot tell, and the estimate then stands.
func Exchange[T any](ctx context.Context, name string, estimate Estimate, work func(context.Context) (T, *Usage, error)) (result T, err error) {
	r, inAgent := runOf(ctx)
	if !inAgent {
		result, _, err = work(ctx)
		return result, err
	}
	key, err := r.key(ctx, name)
	if err != nil {
		return result, err
	}
	var (
		id    string
		usage *Usage
	)
	result, err = recorded(ctx, r, "model", key, func(ctx context.Context) (result T, err error) {
		if id, err = r.openExchange(ctx, estimate); err != nil {
			return result, err
		}
		result, usage, err = work(ctx)
		return result, err
	})
	// The answer is recorded first. A crash between the two then leaves the estimate standing, and costs no second request.
	if usage != nil {
		r.reportUsage(ctx, id, *usage)
	}
	return result, err
}

func (r *run) openExchange(ctx context.Context, estimate Estimate) (id string, err error) {
	type exchange struct{ ID string }
	body := struct {
		Estimate
		client.Place
		CallID string `json:"call_id,omitzero"`
	}{estimate, r.place(ctx), r.CallID}
	opened, err := postUntilDecided(ctx, r, "/v1/exchanges", body, func(exchange) bool { return true })
	return opened.ID, err
}

func (r *run) reportUsage(ctx context.Context, id string, usage Usage) {
	_, err := retryThroughOutage(ctx, r, func(ctx context.Context) (json.RawMessage, error) {
		return client.Do[json.RawMessage](ctx, r.api, http.MethodPost, client.Path("/v1/exchanges/%s/usage", id), usage)
	})
	if err != nil {
		r.log.Warn("a model's usage was not taken", "exchange", id, "error", err)
	}
}

// postUntilDecided repeats a request under one idempotency key while it is held or undecided, which counts as a wait
// for a person. An outage fails the first request, but does not end a wait that has begun.
func postUntilDecided[T any](ctx context.Context, r *run, path string, body any, decided func(T) bool) (T, error) {
	ctx = client.WithKey(ctx, rand.Text())
	post := func() (answer T, again bool, err error) {
		answer, err = client.Do[T](ctx, r.api, http.MethodPost, path+"?wait=30s", body)
		return answer, client.Code(err) == "held" || err == nil && !decided(answer), err
	}
	answer, again, err := post()
	if !again {
		return answer, err
	}
	defer r.waiting(ctx)()
	for again || client.Temporary(err) {
		if !sleep(ctx, 50*time.Millisecond) {
			return answer, context.Cause(ctx)
		}
		answer, again, err = post()
	}
	return answer, err
}
