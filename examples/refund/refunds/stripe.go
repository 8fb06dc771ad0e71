package refunds

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/parley/parley/sdk/go/agent"
)

// stripe makes two requests of https://docs.stripe.com/api. It does without Stripe's
// library, which is large, because this agent is linked into the parley binary.
type stripe struct{ baseURL, key string }

func (s stripe) charge(ctx context.Context, id string) (charge, error) {
	var c charge
	err := s.request(ctx, http.MethodGet, "/v1/charges/"+url.PathEscape(id), nil, &c)
	if errors.Is(err, errOutcomeUnknown) {
		return c, agent.Retryable(err) // Reading twice does no harm.
	}
	return c, err
}

func (s stripe) refund(ctx context.Context, r refund) (string, error) {
	form := url.Values{"charge": {r.Charge}, "amount": {strconv.FormatInt(r.Amount, 10)}}
	var made struct{ ID, Status string }
	err := s.request(ctx, http.MethodPost, "/v1/refunds", form, &made)
	if err == nil && (made.Status == "failed" || made.Status == "canceled") {
		err = fmt.Errorf("the refund %s has the status %s", made.ID, made.Status)
	}
	if err != nil && !errors.Is(err, errOutcomeUnknown) {
		return "", agent.DidNotAct(err) // Stripe has refused, so nobody need look whether money moved.
	}
	return made.ID, err
}

func (s stripe) request(ctx context.Context, method, path string, form url.Values, answer any) error {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, s.baseURL+path, strings.NewReader(form.Encode()))
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+s.key)
	if method == http.MethodPost {
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		// If a person wrongly says that a refund did not happen, this keeps the next try from paying it again.
		request.Header.Set("Idempotency-Key", agent.IdempotencyKey(ctx))
	}

	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return fmt.Errorf("%w: %w", errOutcomeUnknown, err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, 1<<20))
	switch {
	case err != nil:
		return fmt.Errorf("%w: %w", errOutcomeUnknown, err)
	// A conflict means that an earlier request with this key is still under way.
	case response.StatusCode >= http.StatusInternalServerError, response.StatusCode == http.StatusConflict:
		return fmt.Errorf("%w: %s", errOutcomeUnknown, response.Status)
	case response.StatusCode == http.StatusTooManyRequests:
		return agent.Retryable(errors.New("too many requests to Stripe"))
	case response.StatusCode != http.StatusOK:
		return fmt.Errorf("refused by Stripe with %s: %.500s", response.Status, body)
	}
	if err := json.Unmarshal(body, answer); err != nil {
		return fmt.Errorf("%w: %w", errOutcomeUnknown, err)
	}
	return nil
}
