package refunds

import (
	"context"
	"crypto/rand"
	"net/url"
	"os"

	"github.com/parley/parley/sdk/go/client"
)

// webhookSecret returns Stripe's secret. Without that, a new trigger gets a random one, which nobody outside can
// sign with, so that it takes only Parley's own samples. One that exists keeps its secret, which "" asks for.
func webhookSecret(ctx context.Context) (string, error) {
	if secret := os.Getenv("STRIPE_WEBHOOK_SECRET"); secret != "" {
		return secret, nil
	}
	for trigger, err := range client.List[client.Trigger](ctx, client.FromEnv(), "/v1/triggers", url.Values{}) {
		if err != nil || trigger.ID == "refunds.refund" {
			return "", err
		}
	}
	return rand.Text(), nil
}
