package refunds

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
)

// webhookSecret returns Stripe's secret, or else a random one. Nobody outside
// can sign with that, so the webhook then takes only Parley's own samples.
func webhookSecret() (string, error) {
	if secret := os.Getenv("STRIPE_WEBHOOK_SECRET"); secret != "" {
		return secret, nil
	}
	secret := rand.Text()
	folder := os.Getenv("PARLEY_PACKAGE_DATA")
	if folder == "" {
		return secret, nil
	}
	// A package keeps it, since a new one at each start would undo an admin's 'parley triggers secret'.
	file := filepath.Join(folder, "webhook-secret")
	if kept, err := os.ReadFile(file); err == nil && len(kept) > 0 {
		return string(kept), nil
	}
	if err := os.WriteFile(file, []byte(secret), 0o600); err != nil {
		return "", fmt.Errorf("keep the webhook's secret: %w", err)
	}
	return secret, nil
}
