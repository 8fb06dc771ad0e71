package budget

import (
	"cmp"
	"time"

	"github.com/parley/parley/domain/event"
)

// Streams has one stream for each account. Each event holds the whole ledger, so the state
// has one size however much is spent. A charge's idempotency key keeps it from counting twice.
var Streams = event.Category{Name: "account", Loading: event.LastEvent, Facts: []event.Fact{Charged{}, Settled{}, Asked{}, Answered{}}}

// Ledger is the state of an account.
type Ledger struct {
	Account
	Limit      Amount       `json:"limit"`
	Version    int64        `json:"version,omitzero" doc:"Of the budget. A new one ends what people have allowed or refused."`
	Spent      Amount       `json:"spent" doc:"It includes what is reserved."`
	Reserved   Amount       `json:"reserved,omitzero" doc:"For exchanges that have not reported their usage."`
	ReservedAt time.Time    `json:"reserved_at,omitzero"`
	Granted    Amount       `json:"granted,omitzero" doc:"The tokens that people have allowed beyond the limit."`
	Question   TokenRequest `json:"question,omitzero" doc:"The request for more tokens that is open."`
	Rejected   bool         `json:"rejected,omitzero" doc:"A person has refused more tokens."`
	ExpiredAt  time.Time    `json:"expired_at,omitzero" doc:"When a request for more last went unanswered."`
}

// Charged counts a charge.
type Charged struct {
	Ledger `json:"ledger"`
	Spender
	Charge Charge `json:"charge"`
}

// Settled replaces a charge with what was really spent, which for a refund is nothing.
type Settled struct {
	Ledger `json:"ledger"`
	Spender
	Charge Charge `json:"charge"`
	Final  Amount `json:"final"`
}

// State lets any fact of an account give the ledger that it leaves.
func (l Ledger) State() Ledger { return l }

func (l Ledger) header(eventType string) event.Envelope {
	return event.Envelope{Type: eventType, Subject: l.AccountID}
}

func (f Charged) Header() event.Envelope { return f.header("parley.budget.charged.v1") }

func (f Settled) Header() event.Envelope { return f.header("parley.budget.settled.v1") }

// Evolve applies one event. The last event alone fixes the state.
func (l Ledger) Evolve(e event.Event) Ledger {
	if fact, ok := e.Fact.(interface{ State() Ledger }); ok {
		return fact.State()
	}
	return l
}

// Under returns the ledger as it stands under that version of its budget.
func (l Ledger) Under(b Budget, account Account) Ledger {
	if l.AccountID != "" && b.Version <= l.Version {
		return l
	}
	return Ledger{
		Account: account, Limit: b.Limit, Version: b.Version,
		Spent: cmp.Or(l.Spent, "0"), Reserved: l.Reserved, ReservedAt: l.ReservedAt, Question: l.Question,
	}
}

// Overrun returns by how much a claim would go over, and false if it fits.
func (l Ledger) Overrun(c Claim) (Overrun, bool) {
	l = l.Under(c.Budget, c.Account)
	limit := l.Limit.Plus(l.Granted)
	over := l.Spent.Plus(c.Amount).Minus(limit)
	if !over.Exceeds("0") {
		return Overrun{}, false
	}
	return Overrun{
		Budget: l.Budget, Per: c.Budget.Per, Unit: c.Budget.Unit(), Limit: limit, Spent: l.Spent, Amount: c.Amount, Over: over,
		ApproverGroups: c.Budget.ApproverGroups,
	}, true
}

// Payment asks an account to pay a claim.
type Payment struct {
	Claim
	Spender Spender
	Round   int
	// MayGoOver is the overrun that a person was shown, and has agreed to.
	MayGoOver Amount
	// Happened says that the money is gone, so it is counted whatever the limit.
	Happened bool
}

// Charge is what the payment makes.
func (p Payment) Charge() Charge { return Charge{p.Account.AccountID, p.Round, p.Amount} }

// Pay decides on a payment. It returns no facts for one that would go further over than it may.
func (l Ledger) Pay(p Payment, now time.Time) []event.Fact {
	if overrun, _ := l.Overrun(p.Claim); overrun.Over.Exceeds(p.MayGoOver) && !p.Happened {
		return nil
	}
	l = l.Under(p.Budget, p.Account)
	l.Spent = l.Spent.Plus(p.Amount)
	if p.Spender.Kind == ByExchange {
		l.Reserved, l.ReservedAt = l.Reserved.Plus(p.Amount), now
	}
	return []event.Fact{Charged{l, p.Spender, p.Charge()}}
}

// Settle counts what was really spent in place of a charge, whatever the limit.
func (l Ledger) Settle(s Spender, c Charge, final Amount) []event.Fact {
	l.Spent = l.Spent.Minus(c.Amount).Plus(final)
	if s.Kind == ByExchange {
		l.Reserved = l.Reserved.Minus(c.Amount)
	}
	return []event.Fact{Settled{l, s, c, final}}
}
