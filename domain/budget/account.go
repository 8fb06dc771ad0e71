package budget

import (
	"cmp"
	"fmt"
	"time"

	"github.com/parley/parley/domain/canon"
	"github.com/parley/parley/domain/fault"
)

// Period is what a budget starts afresh with.
type Period string

// The periods.
const (
	PerHour  Period = "hour"
	PerDay   Period = "day"
	PerWeek  Period = "week"
	PerMonth Period = "month"
	PerTree  Period = "tree"
)

func (p Period) check() error {
	switch p {
	case PerHour, PerDay, PerWeek, PerMonth, PerTree:
		return nil
	default:
		return fault.InvalidField.At("per", "must be hour, day, week, month or tree")
	}
}

// around returns the period that a moment is in. A week begins on Monday, and a tree has no times.
func (p Period) around(now time.Time) (from, until time.Time) {
	const daysInWeek = 7
	now = now.UTC()
	midnight := time.Date(now.Year(), now.Month(), now.Day(), 0, 0, 0, 0, time.UTC)
	switch p {
	case PerHour:
		from = now.Truncate(time.Hour)
		return from, from.Add(time.Hour)
	case PerDay:
		return midnight, midnight.AddDate(0, 0, 1)
	case PerWeek:
		from = midnight.AddDate(0, 0, -(int(now.Weekday()-time.Monday)+daysInWeek)%daysInWeek)
		return from, from.AddDate(0, 0, daysInWeek)
	case PerMonth:
		from = midnight.AddDate(0, 0, 1-now.Day())
		return from, from.AddDate(0, 1, 0)
	default:
		return time.Time{}, time.Time{}
	}
}

// Account is one period of a budget, or one tree's use of it.
type Account struct {
	AccountID string    `json:"account_id"`
	Budget    string    `json:"budget,omitzero" doc:"Absent for the budget that a caller gave a tree."`
	Unit      string    `json:"unit"`
	RootID    string    `json:"root_id,omitzero" doc:"The tree, for a budget per tree."`
	From      time.Time `json:"from,omitzero"`
	Until     time.Time `json:"until,omitzero"`
}

// Account returns the one that spending in that tree, at that time, goes to.
// A new limit keeps the account, and a change to what is counted opens another.
func (b Budget) Account(rootID string, now time.Time) Account {
	account := Account{Budget: b.Name, Unit: b.Unit()}
	account.From, account.Until = b.Per.around(now)
	if b.Per == PerTree {
		account.RootID = rootID
	}
	s := cmp.Or(b.Sum, &Sum{})
	parts := []string{b.Name, b.Agent, string(b.Per), account.From.Format(time.RFC3339), account.RootID, s.Tool, s.Action, s.Parameter, s.Currency}
	// The default is left out, as it is from the ids that logs hold.
	if s.Currency != "" && s.CurrencyParameter != defaultCurrencyParameter {
		parts = append(parts, s.CurrencyParameter)
	}
	account.AccountID = canon.ShortSum(fmt.Sprintf("%q", parts))
	return account
}

// titleOf names a budget in a sentence.
func titleOf(name string) string {
	if name == "" {
		return "the budget of the call's tree"
	}
	return "the budget " + name
}
