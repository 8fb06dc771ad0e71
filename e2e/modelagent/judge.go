package main

import (
	"context"
	"net/http"
	"os"
	"time"

	"github.com/parley/parley/sdk/go/agent"
	"github.com/parley/parley/sdk/go/ai"
	"github.com/parley/parley/sdk/go/ai/openai"
)

// This file is also built with the SDK as it was before conversations, so it uses only what that had.

type verdict struct {
	Why   string `json:"why"`
	Score uint8  `json:"score"`
	Note  string `json:"note,omitzero"`
}

type payment struct {
	Charge string `json:"charge"`
	Cents  int    `json:"cents"`
	Why    string `json:"why,omitzero"`
}

var refund = agent.Protect(agent.Tool{Name: "stripe", Action: "refund"}, func(ctx context.Context, p payment) (string, error) {
	return "paid", tell(ctx, "pay", p.Charge)
})

// tell makes an entry in the test's ledger.
func tell(ctx context.Context, what, charge string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, os.Getenv("LEDGER_URL")+"/"+what+"/"+charge, nil)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	return response.Body.Close()
}

// hang waits in a call's first attempt for the test to kill the process.
func hang(ctx context.Context, charge string) (string, error) {
	if agent.InfoOf(ctx).Attempt > 1 {
		return "awake", nil
	}
	if err := tell(ctx, "hang", charge); err != nil {
		return "", err
	}
	<-ctx.Done()
	return "", ctx.Err()
}

func newAgent() *agent.Agent {
	a := agent.New("go")
	a.ClaimTTL = 5 * time.Second
	agent.Reasoner(a, "judge", func(ctx context.Context, in struct {
		Charge string `json:"charge"`
	}) (string, error) {
		v, err := ai.Ask[verdict](ctx, openai.Model(in.Charge), "Refund it?")
		if err != nil {
			return "", err
		}
		if _, err := refund(ctx, payment{in.Charge, int(v.Score), v.Why}); err != nil {
			return "", err
		}
		return hang(ctx, in.Charge)
	})
	return a
}
