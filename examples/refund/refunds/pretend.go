package refunds

import (
	"context"
	"crypto/sha256"
	"fmt"
)

// pretend is the provider for trying the agent without an account. It moves no money.
type pretend struct{}

func (pretend) charge(context.Context, string) (charge, error) {
	return charge{Captured: 4900, Currency: "usd", Description: "A pretended order of headphones"}, nil
}

func (pretend) refund(_ context.Context, r refund) (string, error) {
	if r.Charge == "ch_timeout" {
		return "", fmt.Errorf("%w: it pretends to time out", errOutcomeUnknown)
	}
	return "re_pretended_" + r.Charge, nil
}

// sampleWarning fills in a sample that came without a payload. Each gets a charge of its own, since a charge is refunded once.
func sampleWarning(eventID string) warning {
	digest := sha256.Sum256([]byte(eventID))
	return warning{Charge: fmt.Sprintf("ch_%x", digest[:4]), FraudType: "made_with_stolen_card"}
}
