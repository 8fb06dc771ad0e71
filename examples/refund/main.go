// Refund goes from Stripe's webhook, through a person's approval, to a receipt.
// Run it with STRIPE_WEBHOOK_SECRET set, and then:
//
//	parley triggers test refunds.refund --payload '{"data":{"object":{"charge":"ch_1"}}}'
//	parley approvals
package main

import (
	"context"
	"fmt"
	"os"

	"github.com/parley/parley/sdk/go/agent"
	"github.com/parley/parley/sdk/go/client"
)

type refund struct {
	Charge string `json:"charge"`
}

func (r refund) Resource() string { return r.Charge }

// fraudWarning is the part of Stripe's event that matters here.
type fraudWarning struct {
	Data struct{ Object refund }
}

var refundCharge = agent.Protect(agent.Tool{Name: "stripe", Action: "refund"},
	func(_ context.Context, r refund) (string, error) {
		// The call to Stripe goes here. It is reached once, with what was approved.
		fmt.Println("refunding", r.Charge)
		return "refunded " + r.Charge, nil
	})

func main() {
	a := agent.New("refunds")
	agent.Skill(a, "refund", refundCharge,
		agent.On(client.Trigger{
			Source: "stripe", Secret: os.Getenv("STRIPE_WEBHOOK_SECRET"), EventTypes: []string{"radar.early_fraud_warning.created"},
		}),
		agent.Transform(func(w fraudWarning) (refund, error) { return w.Data.Object, nil }))
	a.Main()
}
