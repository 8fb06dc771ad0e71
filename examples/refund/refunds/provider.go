package refunds

import (
	"cmp"
	"context"
	"errors"
	"os"
)

// errOutcomeUnknown says that a request may or may not have been carried out.
var errOutcomeUnknown = errors.New("the provider gave no clear answer")

// provider holds the money.
type provider interface {
	charge(ctx context.Context, id string) (charge, error)
	// refund returns the refund's id.
	refund(ctx context.Context, r refund) (string, error)
}

// charge has its amounts in the currency's smallest unit.
type charge struct {
	Captured    int64  `json:"amount_captured"`
	Refunded    int64  `json:"amount_refunded"`
	Currency    string `json:"currency"`
	Description string `json:"description"`
	Disputed    bool   `json:"disputed"`
}

func (c charge) refundable() int64 { return c.Captured - c.Refunded }

func providerFromEnv() provider {
	key := os.Getenv("STRIPE_API_KEY")
	if key == "" {
		return pretend{}
	}
	return stripe{baseURL: cmp.Or(os.Getenv("STRIPE_BASE_URL"), "https://api.stripe.com"), key: key}
}
