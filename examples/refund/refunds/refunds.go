// Package refunds is an agent that turns Stripe's fraud warnings into refunds.
// A model proposes each one, a person approves it, and it is paid once.
package refunds

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/parley/parley/sdk/go/agent"
	"github.com/parley/parley/sdk/go/client"
)

// warning is a card issuer's word that a charge may be a fraud.
type warning struct {
	Charge    string `json:"charge"`
	FraudType string `json:"fraud_type,omitzero"`
}

// stripeEvent is the part of Stripe's webhook that matters here.
type stripeEvent struct {
	Data struct{ Object warning }
}

// refund is what policy judges, what a budget adds up, and what the approver sees.
type refund struct {
	Charge   string `json:"charge"`
	Amount   int64  `json:"amount"`
	Currency string `json:"currency"`
	Reason   string `json:"reason"`
}

func (r refund) Resource() string { return r.Charge }

// Once has a charge refunded one time, however many warnings name it.
func (r refund) Once() string { return nameOf(r.Charge) }

// nameOf keeps a pretended charge from standing in for the real one, once the agent has been given a key.
func nameOf(charge string) string {
	if payments == (pretend{}) {
		return "pretended " + charge
	}
	return charge
}

type outcome struct {
	Refunded bool   `json:"refunded"`
	RefundID string `json:"refund_id,omitzero"`
	Reason   string `json:"reason"`
}

var (
	payments = providerFromEnv()
	payBack  = agent.Protect(agent.Tool{Name: "stripe", Action: "refund"}, payments.refund)
)

func handle(ctx context.Context, w warning) (outcome, error) {
	if delivery := agent.InfoOf(ctx).Delivery; delivery != nil && delivery.Test && w.Charge == "" {
		w = sampleWarning(delivery.EventID)
	}
	if w.Charge == "" {
		return outcome{}, errors.New("the warning names no charge")
	}

	// In a step, so that a rerun sees the charge as it was before the refund.
	c, err := agent.Step(ctx, "read "+nameOf(w.Charge), func(ctx context.Context) (charge, error) {
		return payments.charge(ctx, w.Charge)
	})
	if err != nil {
		return outcome{}, err
	}
	if c.Disputed || c.refundable() == 0 {
		return outcome{Reason: "The charge is disputed, or nothing of it is left to refund."}, nil
	}

	v, err := judge(ctx, w, c)
	if err != nil {
		return outcome{}, err
	}
	if !v.Refund {
		return outcome{Reason: v.Reason}, nil
	}

	// The model has only said yes. What is paid, and to whom, comes from the provider's records.
	r := refund{Charge: w.Charge, Amount: c.refundable(), Currency: c.Currency, Reason: v.Reason}
	id, err := payBack(ctx, r)
	for errors.Is(err, errOutcomeUnknown) {
		// The action is in doubt, so asking again waits until a person has said whether the money moved.
		id, err = payBack(ctx, r)
	}
	if err != nil {
		return outcome{}, fmt.Errorf("refund %s: %w", w.Charge, err)
	}
	return outcome{Refunded: true, RefundID: id, Reason: v.Reason}, nil
}

// Main runs the agent until it is interrupted.
func Main() {
	secret, err := webhookSecret(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	a := agent.New("refunds")
	agent.Reasoner(a, "refund", handle,
		agent.Describe("Decides whether to refund a charge that may be a fraud, and refunds it."),
		agent.On(client.Trigger{Source: "stripe", Secret: secret, EventTypes: []string{"radar.early_fraud_warning.created"}}),
		agent.Transform(func(e stripeEvent) (warning, error) { return e.Data.Object, nil }))
	a.Main()
}
