package budgets

import (
	"context"
	"database/sql"
	"time"

	"github.com/parley/parley/domain/action"
	"github.com/parley/parley/domain/approval"
	"github.com/parley/parley/domain/budget"
	"github.com/parley/parley/domain/exchange"
	"github.com/parley/parley/domain/guard"
	"github.com/parley/parley/projections/engine"
)

// billingTime is how long a request has to put its charge on a tab. One that takes longer only has to pay again.
const billingTime = 10 * time.Second

const sameCharge = `spender = ? AND kind = ? AND account = ? AND round = ? AND amount = ?`

func chargeKey(s budget.Spender, c budget.Charge) []any {
	return []any{s.SpenderID, string(s.Kind), c.AccountID, c.Round, string(c.Amount)}
}

func foldCharge(tx *engine.Tx, r *engine.Row) error {
	switch fact := r.Fact.(type) {
	case budget.Charged:
		return tx.Exec(`INSERT INTO charge_rows VALUES (?, ?, ?, ?, ?, ?, NULL, ?)`,
			append(chargeKey(fact.Spender, fact.Charge), r.Recorded.UnixMicro(), r.Recorded.Add(billingTime).UnixMicro())...)
	case budget.Settled:
		tx.Wake(ChangesOf(fact.AccountID))
		return tx.Exec(`UPDATE charge_rows SET final = ?, due = NULL WHERE `+sameCharge, append([]any{string(fact.Final)}, chargeKey(fact.Spender, fact.Charge)...)...)
	case budget.Billed:
		return foldTab(tx, fact)
	case exchange.Reported:
		return makeDue(tx, exchange.Spender(fact.ExchangeID))
	case guard.Decided:
		if fact.ReviewOf == "" {
			return nil
		}
		return makeDue(tx, action.Spender(fact.ReviewOf))
	case action.Failed, action.Resolved, action.Withdrawn, approval.Expired:
		return makeDue(tx, action.Spender(r.Subject))
	default:
		return nil
	}
}

// foldTab makes due the charges that a tab leaves out.
func foldTab(tx *engine.Tx, billed budget.Billed) error {
	if err := makeDue(tx, billed.Spender); err != nil {
		return err
	}
	for _, charge := range billed.Charges {
		if err := tx.Exec(`UPDATE charge_rows SET due = NULL WHERE `+sameCharge, chargeKey(billed.Spender, charge)...); err != nil {
			return err
		}
	}
	return nil
}

func makeDue(tx *engine.Tx, s budget.Spender) error {
	return tx.Exec(`UPDATE charge_rows SET due = 0 WHERE spender = ? AND kind = ? AND final IS NULL`, s.SpenderID, string(s.Kind))
}

// DueCharge is a charge that may no longer agree with its spender.
type DueCharge struct {
	budget.Spender
	Charge budget.Charge
}

// DueCharges returns some of those.
func (v *Reader) DueCharges(ctx context.Context, now time.Time, limit int) ([]DueCharge, error) {
	due, err := engine.ReadPart(ctx, v.Lookups, limit, `SELECT spender, kind, account, round, amount FROM charge_rows WHERE due <= ? ORDER BY due`,
		[]any{now.UnixMicro()}, func(rows *sql.Rows, d *DueCharge) (int, error) {
			return 0, rows.Scan(&d.SpenderID, &d.Kind, &d.Charge.AccountID, &d.Charge.Round, &d.Charge.Amount)
		})
	return due.Items, err
}
