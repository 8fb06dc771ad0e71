package refunds

import (
	"cmp"
	"context"
	"fmt"
	"os"

	"github.com/parley/parley/sdk/go/ai"
	"github.com/parley/parley/sdk/go/ai/openai"
)

const instructions = `A card's issuer has warned a shop that a charge may be a fraud. Decide whether the shop should refund it.
A refund now saves the fee of a dispute later. Keep the money only if the charge shows that the card's owner made it.`

type verdict struct {
	Refund bool   `json:"refund"`
	Reason string `json:"reason" jsonschema:"one sentence, for the person who approves the refund"`
}

func judge(ctx context.Context, w warning, c charge) (verdict, error) {
	if os.Getenv("OPENAI_API_KEY") == "" {
		return verdict{Refund: true, Reason: "The card's issuer suspects a fraud. No model was asked."}, nil
	}
	model := openai.Model(cmp.Or(os.Getenv("MODEL"), "gpt-5-mini"))
	prompt := fmt.Sprintf("Warning: %+v\nCharge, in the currency's smallest unit: %+v", w, c)
	return ai.Ask[verdict](ctx, model, prompt, ai.System(instructions))
}
