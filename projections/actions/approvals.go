package actions

import (
	"context"
	"database/sql"
	"time"

	"github.com/parley/parley/domain/action"
	"github.com/parley/parley/domain/approval"
	"github.com/parley/parley/domain/backup"
	"github.com/parley/parley/domain/call"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/projections/engine"
)

// approvalsView lists approvals. While an action's approval can still be given or used, due is when it expires.
//
// A pause is a call's question to a person. The call and the approval are in two streams, so the table pauses holds
// each until both are done with it. Its due is the expiry while both still wait, and 0 while only one does.
var approvalsView = engine.View{
	Name:    "approvals",
	Version: 2,
	Schema: `
CREATE TABLE approval_rows (
	seq    INTEGER PRIMARY KEY,
	id     TEXT NOT NULL UNIQUE,
	agent  TEXT NOT NULL,
	call   TEXT NOT NULL,
	status TEXT NOT NULL,
	due    INTEGER,
	state  TEXT NOT NULL
) STRICT;
CREATE INDEX approvals_by_due ON approval_rows (due) WHERE due IS NOT NULL;
CREATE INDEX pending_actions ON approval_rows (agent) WHERE due IS NOT NULL AND status = 'pending';
CREATE INDEX approvals_by_status ON approval_rows (status);
CREATE INDEX approvals_by_agent ON approval_rows (agent);
CREATE INDEX approvals_by_agent_and_status ON approval_rows (agent, status);
CREATE INDEX approvals_by_call ON approval_rows (call);

CREATE TABLE pauses (
	id       TEXT PRIMARY KEY,
	call     TEXT NOT NULL,
	stream   TEXT NOT NULL,
	revision INTEGER NOT NULL,
	expires  INTEGER NOT NULL,
	status   TEXT NOT NULL DEFAULT '',
	waiting  INTEGER NOT NULL DEFAULT 1,
	due      INTEGER AS (iif(status = 'pending' AND waiting, expires, 0))
) STRICT, WITHOUT ROWID;
CREATE INDEX pauses_by_call ON pauses (call);
CREATE INDEX pauses_by_due ON pauses (due);`,
	Fold: engine.EachRow(foldApproval),
	Copies: engine.Copies{
		From: []event.Category{action.Streams}, Tables: []string{"approval_rows"},
		Mend: engine.Refold[approval.Approval](`UPDATE approval_rows SET state = ? WHERE id = ?`),
	},
}

func foldApproval(tx *engine.Tx, r *engine.Row) error {
	switch fact := r.Fact.(type) {
	case call.Paused:
		return tx.Exec(`INSERT INTO pauses (id, call, stream, revision, expires) VALUES (?, ?, ?, ?, ?)`,
			fact.Approval.ApprovalID, fact.CallID, string(r.Stream), r.Revision, fact.Approval.ExpiresAt.UnixMicro())
	case call.Resumed:
		return changePauses(tx, `id`, fact.ApprovalID, `waiting = ?`, false)
	case call.End:
		if fact.End().ApprovalID == "" {
			return nil
		}
		return changePauses(tx, `call`, r.Subject, `waiting = ?`, false)
	case backup.Held:
		// It is due to be asked for again, with the warning.
		return tx.Exec(`UPDATE approval_rows SET due = 0 WHERE id = ? AND status = 'pending' AND ?`, fact.ID, action.Streams.Has(r.Stream))
	case approval.Requested:
		if err := tx.Exec(`UPDATE pauses SET expires = ? WHERE id = ?`, fact.ExpiresAt.UnixMicro(), fact.ApprovalID); err != nil {
			return err
		}
	case approval.Approved, approval.Rejected, approval.Expired, approval.Withdrawn, approval.Consumed:
	default:
		return nil
	}
	var state approval.Approval
	if _, err := tx.One(`SELECT state FROM approval_rows WHERE id = ?`, []any{r.Subject}, engine.JSON(&state)); err != nil {
		return err
	}
	state = state.Evolve(r.Event)
	tx.Wake(AnswerTo(state.ID))
	var due time.Time
	if state.Action != nil && state.Live() {
		due = state.ExpiresAt
	}
	err := tx.Exec(`
		INSERT INTO approval_rows VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7) ON CONFLICT (id) DO UPDATE SET status = ?5, due = ?6, state = ?7`,
		r.Seq, state.ID, state.AgentID, state.CallID, state.Status, engine.MicrosOrNull(due), engine.JSON(state))
	if err != nil || state.Action != nil {
		return err
	}
	return changePauses(tx, `id`, state.ID, `status = ?`, state.Status)
}

// changePauses changes those whose column has that id, and drops those that are then done with.
func changePauses(tx *engine.Tx, column, id, assignment string, value any) error {
	if id == "" {
		return nil
	}
	tx.Wake(Pauses)
	if err := tx.Exec(`UPDATE pauses SET `+assignment+` WHERE `+column+` = ?`, value, id); err != nil {
		return err
	}
	return tx.Exec(`DELETE FROM pauses WHERE `+column+` = ? AND NOT waiting AND status NOT IN ('', 'pending')`, id)
}

// ApprovalFilter selects approvals. Its zero value selects all.
type ApprovalFilter struct {
	Status approval.Status `query:"status" enum:"pending,approved,rejected,expired,withdrawn,consumed"`
	Call   string          `query:"call" doc:"Only those that were asked for within this call."`
}

// Approvals returns approvals, newest first. An empty agent matches all.
func (v *ApprovalReader) Approvals(ctx context.Context, f ApprovalFilter, agent, after string, limit int) (engine.Part[approval.Approval], error) {
	// Each choice of filters has an index, so no request scans.
	condition, args := `true`, []any{}
	for _, filter := range []struct{ column, value string }{{"call", f.Call}, {"agent", agent}, {"status", string(f.Status)}} {
		if filter.value == "" {
			continue
		}
		if f.Call != "" && filter.column != "call" {
			filter.column = "+" + filter.column // The index of calls is the narrowest.
		}
		condition += ` AND ` + filter.column + ` = ?`
		args = append(args, filter.value)
	}
	return engine.Newest[approval.Approval](ctx, v.Reader, "approval_rows", after, limit, condition, args...)
}

// PendingActions counts an agent's actions that wait for an answer.
func (v *ApprovalReader) PendingActions(ctx context.Context, agent string) (count int, err error) {
	_, err = engine.One(ctx, v.Lookups, `SELECT count(*) FROM approval_rows INDEXED BY pending_actions WHERE agent = ? AND due IS NOT NULL AND status = 'pending'`,
		[]any{agent}, &count)
	return count, err
}

// PendingOverruns counts those of them that would go over a budget, in one tree or with "" outside any.
func (v *ApprovalReader) PendingOverruns(ctx context.Context, agent, rootID string) (count int, err error) {
	_, err = engine.One(ctx, v.Lookups, `
		SELECT count(*) FROM approval_rows INDEXED BY pending_actions
		WHERE agent = ?1 AND due IS NOT NULL AND status = 'pending' AND state -> '$.over_budget' IS NOT NULL
			AND iif(?2 = '', call = '', substr(call, 1, length(?2)) = ?2)`, []any{agent, rootID}, &count)
	return count, err
}

// DueApprovals returns the approvals of actions that have expired.
func (v *ApprovalReader) DueApprovals(ctx context.Context, now time.Time, limit int) ([]string, error) {
	return engine.Column[string](ctx, v.Lookups, `SELECT id FROM approval_rows WHERE due <= ? ORDER BY due LIMIT +?`, now.UnixMicro(), limit)
}

// DuePauses returns the events that paused calls whose approvals need opening, ending or acting on.
func (v *ApprovalReader) DuePauses(ctx context.Context, now time.Time, limit int) ([]event.Ref, error) {
	due, err := engine.ReadPart(ctx, v.Lookups, limit, `SELECT stream, revision FROM pauses WHERE due <= ? ORDER BY due`, []any{now.UnixMicro()},
		func(rows *sql.Rows, ref *event.Ref) (int, error) { return 0, rows.Scan(&ref.Stream, &ref.Revision) })
	return due.Items, err
}
