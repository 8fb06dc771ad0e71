package budget

import (
	"fmt"
	"slices"

	"github.com/parley/parley/domain/event"
)

// Kind is what sort of thing spends.
type Kind string

// The kinds of spender.
const (
	ByAction   Kind = "action"
	ByExchange Kind = "exchange"
)

// Spender is an action or an exchange.
type Spender struct {
	Kind      Kind   `json:"kind" enum:"action,exchange"`
	SpenderID string `json:"spender_id"`
}

// Charge is an amount that an account has paid for a spender.
type Charge struct {
	AccountID string `json:"account_id"`
	Round     int    `json:"round" doc:"That of the spender's tab when the charge was made."`
	Amount    Amount `json:"amount"`
}

// Key names a charge within its account.
func (c Charge) Key(s Spender) string {
	return fmt.Sprintf("%s/%s/%d/%s", s.Kind, s.SpenderID, c.Round, c.Amount)
}

// Tab is a spender's own list of its charges.
//
// An account and a spender are two streams. A charge goes into the account first, and may go on the tab only in the
// round that it was made in. Each new tab ends a round. So a charge of an earlier round that is not on the tab never
// will be, and is safe to refund, whether its request has crashed or is only slow.
type Tab struct {
	Round   int      `json:"round"`
	Charges []Charge `json:"charges,omitzero"`
}

// Billed gives a spender a new tab. It goes in the spender's stream.
type Billed struct {
	Spender
	Tab
	Recount bool `json:"recount,omitzero" doc:"It counts an action that has happened, though a person had said that it did not."`
}

func (f Billed) Header() event.Envelope {
	return event.Envelope{Type: "parley.budget.billed.v1", Subject: f.SpenderID}
}

// Bill decides how a spender covers its claims, from its tab and from what a request has paid.
// It returns the claims that are still unpaid, or else the fact for a tab that has changed.
func (t Tab) Bill(s Spender, claims []Claim, paid []Charge) (_ []event.Fact, unpaid []Claim) {
	usable := slices.Clone(t.Charges)
	for _, charge := range paid {
		if charge.Round == t.Round {
			usable = append(usable, charge)
		}
	}
	var charges []Charge
	for _, claim := range claims {
		i := slices.IndexFunc(usable, func(c Charge) bool { return c.AccountID == claim.Account.AccountID && c.Amount == claim.Amount })
		if i < 0 {
			unpaid = append(unpaid, claim)
			continue
		}
		charges = append(charges, usable[i])
	}
	if len(unpaid) > 0 || len(claims) == 0 || slices.Equal(charges, t.Charges) {
		return nil, unpaid
	}
	return []event.Fact{t.Next(s, charges)}, nil
}

// Next ends the round, and leaves those charges on the tab.
func (t Tab) Next(s Spender, charges []Charge) Billed {
	return Billed{Spender: s, Tab: Tab{t.Round + 1, charges}}
}

// Voids reports whether a charge is not on the tab, and never will be.
func (t Tab) Voids(c Charge) bool { return c.Round < t.Round && !slices.Contains(t.Charges, c) }
