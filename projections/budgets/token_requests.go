package budgets

import (
	"context"
	"database/sql"
	"time"

	"github.com/parley/parley/domain/approval"
	"github.com/parley/parley/domain/budget"
	"github.com/parley/parley/domain/call"
	"github.com/parley/parley/projections/engine"
)

func foldRequest(tx *engine.Tx, r *engine.Row) error {
	switch fact := r.Fact.(type) {
	case budget.Asked:
		return addRequest(tx, fact.Ledger)
	case approval.Requested:
		return tx.Exec(`UPDATE token_requests SET opened = 1 WHERE approval = ?`, r.Subject)
	case approval.Approved, approval.Rejected, approval.Expired, approval.Withdrawn:
		tx.Wake(Requests)
		return tx.Exec(`UPDATE token_requests SET stale = 1 WHERE approval = ?`, r.Subject)
	case budget.Set, budget.Removed:
		return tx.Exec(`UPDATE token_requests SET stale = 1 WHERE budget = ?`, r.Subject)
	case call.End:
		return tx.Exec(`UPDATE token_requests SET stale = 1 WHERE call = ?`, r.Subject)
	case budget.Answered:
		tx.Wake(ChangesOf(fact.AccountID), Requests)
		return tx.Exec(`DELETE FROM token_requests WHERE approval = ?`, fact.ApprovalID)
	default:
		return nil
	}
}

// addRequest names the call only for a tree's account, since no other request ends with its call.
func addRequest(tx *engine.Tx, ledger budget.Ledger) error {
	request := ledger.Question
	if ledger.RootID == "" {
		request.CallID = ""
	}
	deadline := request.ExpiresAt
	if !ledger.Until.IsZero() && ledger.Until.Before(deadline) {
		deadline = ledger.Until
	}
	return tx.Exec(`INSERT INTO token_requests (approval, account, budget, call, deadline) VALUES (?, ?, ?, ?, ?)`,
		request.ApprovalID, ledger.AccountID, ledger.Budget, engine.OrNull(request.CallID), deadline.UnixMicro())
}

func foldWait(tx *engine.Tx, r *engine.Row) error {
	switch fact := r.Fact.(type) {
	case call.BudgetAwaited:
		return tx.Exec(`REPLACE INTO budget_waits VALUES (?1, ?2, NOT EXISTS (SELECT 1 FROM token_requests WHERE approval = ?2))`, fact.CallID, fact.ApprovalID)
	case budget.Answered:
		return tx.Exec(`UPDATE budget_waits SET over = 1 WHERE approval = ?`, fact.ApprovalID)
	case call.Resumed:
		return tx.Exec(`DELETE FROM budget_waits WHERE call = ? AND approval = ?`, fact.CallID, fact.ApprovalID)
	case call.End:
		return tx.Exec(`DELETE FROM budget_waits WHERE call = ?`, r.Subject)
	default:
		return nil
	}
}

// DueRequests returns the accounts whose requests need opening or ending.
func (v *Reader) DueRequests(ctx context.Context, now time.Time, limit int) ([]string, error) {
	return engine.Column[string](ctx, v.Lookups, `SELECT account FROM token_requests WHERE due <= ? ORDER BY due LIMIT +?`, now.UnixMicro(), limit)
}

// Wait is a call's wait for a request for tokens.
type Wait struct{ CallID, ApprovalID string }

// EndedWaits returns some of those whose requests are over.
func (v *Reader) EndedWaits(ctx context.Context, _ time.Time, limit int) ([]Wait, error) {
	waits, err := engine.ReadPart(ctx, v.Lookups, limit, `SELECT call, approval FROM budget_waits INDEXED BY ended_budget_waits WHERE over`, nil,
		func(rows *sql.Rows, wait *Wait) (int, error) { return 0, rows.Scan(&wait.CallID, &wait.ApprovalID) })
	return waits.Items, err
}
