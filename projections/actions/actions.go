package actions

import (
	"context"
	"database/sql"
	"strconv"
	"time"

	"github.com/parley/parley/domain/action"
	"github.com/parley/parley/domain/call"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/guard"
	"github.com/parley/parley/domain/mesh"
	"github.com/parley/parley/projections/engine"
)

// actionsView lists actions, and nominates those that need something done. The log decides.
//
// An action is live while the end of its call, or of the attempt that began it, would change it; watch is that call.
// open_calls has each open call's current attempt, and its last one that is over.
// call_actions has what each open call believes of its actions, and lags marks where that is out of date.
var actionsView = engine.View{
	Name:    "actions",
	Version: 2,
	Schema: `
CREATE TABLE action_rows (
	seq      INTEGER PRIMARY KEY,
	id       TEXT NOT NULL UNIQUE,
	origin   TEXT NOT NULL,
	agent    TEXT NOT NULL,
	call     TEXT NOT NULL,
	mutates  INTEGER NOT NULL,
	status   TEXT NOT NULL,
	standing TEXT NOT NULL,
	decided  INTEGER NOT NULL,
	live     INTEGER NOT NULL,
	watch    TEXT NOT NULL,
	attempt  INTEGER,
	due      INTEGER,
	state    TEXT NOT NULL
) STRICT;
CREATE INDEX actions_by_due ON action_rows (due) WHERE due IS NOT NULL;
CREATE INDEX live_actions ON action_rows (watch) WHERE live;
CREATE INDEX actions_by_origin ON action_rows (origin) WHERE origin != '';
CREATE INDEX actions_by_call ON action_rows (call) WHERE call != '';
CREATE INDEX doubts ON action_rows (seq) WHERE status = 'in_doubt';

CREATE TABLE open_calls (id TEXT PRIMARY KEY, attempt INTEGER NOT NULL, over INTEGER NOT NULL) STRICT, WITHOUT ROWID;

CREATE TABLE call_actions (
	call   TEXT NOT NULL,
	action TEXT NOT NULL,
	status TEXT NOT NULL,
	try    INTEGER NOT NULL,
	lags   INTEGER NOT NULL DEFAULT 0,
	PRIMARY KEY (call, action)
) STRICT, WITHOUT ROWID;
CREATE INDEX calls_of_action ON call_actions (action);
CREATE INDEX lagging_calls ON call_actions (call) WHERE lags;`,
	Fold: engine.EachRow(foldAction),
	Copies: engine.Copies{
		From: []event.Category{action.Streams}, Tables: []string{"action_rows"},
		Mend: engine.Refold[action.Action](`UPDATE action_rows SET state = ? WHERE id = ?`),
	},
}

func foldAction(tx *engine.Tx, r *engine.Row) error {
	switch fact := r.Fact.(type) {
	case call.Entered:
		if fact.Kind != call.KindAction {
			return nil
		}
		return believe(tx, `IGNORE`, call.ActionMoved{About: fact.About, ActionID: fact.ID, Status: fact.Status})
	case call.Matched:
		return believe(tx, `IGNORE`, call.ActionMoved{About: fact.About, ActionID: fact.ID})
	case call.DoubtAwaited:
		return believe(tx, `IGNORE`, call.ActionMoved{About: fact.About, ActionID: fact.ActionID})
	case call.ActionMoved:
		return believe(tx, `REPLACE`, fact)
	case call.Requested:
		return tx.Exec(`REPLACE INTO open_calls VALUES (?1, ?2, ?2 - 1)`, r.Subject, fact.Attempt)
	case call.Interrupted:
		return endAttempt(tx, r.Subject)
	case call.Resumed:
		if fact.RetryAt.IsZero() {
			return nil
		}
		return endAttempt(tx, r.Subject)
	case call.End:
		if err := tx.Exec(`DELETE FROM open_calls WHERE id = ?`, r.Subject); err != nil {
			return err
		}
		if err := tx.Exec(`DELETE FROM call_actions WHERE call = ?`, r.Subject); err != nil {
			return err
		}
		return makeDue(tx, `watch = ?`, r.Subject)
	case mesh.Revoked:
		return tx.Exec(`UPDATE action_rows INDEXED BY live_actions SET due = 0 WHERE live AND agent = ? AND standing IN ('waiting', 'allowed')`, fact.AgentID)
	}
	if !action.Streams.Has(r.Stream) {
		return nil
	}
	return foldDecisionStream(tx, r)
}

func endAttempt(tx *engine.Tx, callID string) error {
	if err := tx.Exec(`UPDATE open_calls SET over = attempt WHERE id = ?`, callID); err != nil {
		return err
	}
	return makeDue(tx, `watch = ?`, callID)
}

func actionIn(tx *engine.Tx, id string) (state action.Action, err error) {
	_, err = tx.One(`SELECT state FROM action_rows WHERE id = ?`, []any{id}, engine.JSON(&state))
	return state, err
}

func foldDecisionStream(tx *engine.Tx, r *engine.Row) (err error) {
	var state action.Action
	if decided, opens := r.Fact.(guard.Decided); opens && decided.EditOf+decided.ReviewOf == "" {
		// A read that needs no approval is no action, and nothing will follow it.
		if !decided.Mutates() && decided.Decision != guard.RequireApproval {
			return nil
		}
	} else if state, err = actionIn(tx, r.Stream.ID()); err != nil || !state.Exists() {
		return err
	}
	state = state.Evolve(r.Event)
	if !state.Exists() {
		return nil
	}
	var attempt any
	standing, watch := state.Standing(), state.CallID
	if standing == action.StatusBegun {
		watch, attempt = state.LastTry().CallID, state.LastTry().Attempt
	}
	live := standing == action.StatusWaiting || standing == action.StatusAllowed || standing == action.StatusBegun || !state.LapsesAt.IsZero()
	err = tx.Exec(`
		INSERT INTO action_rows VALUES (?1, ?2, ?4, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13)
		ON CONFLICT (id) DO UPDATE SET agent = ?3, call = ?4, status = ?6, standing = ?7, live = ?9, watch = ?10, attempt = ?11, due = ?12, state = ?13`,
		r.Seq, state.ID, state.AgentID, state.CallID, state.Mutates, string(state.Status), string(standing), state.DecidedAt.UnixMicro(),
		live, watch, attempt, engine.MicrosOrNull(state.LapsesAt), engine.JSON(state))
	tx.Wake(AnswerTo(state.ID))
	if err != nil || r.Revision == 0 && watch == "" {
		return err
	}
	if live && watch != "" {
		if err := makeDue(tx, `watch = ?1 AND id = ?2`, watch, state.ID); err != nil {
			return err
		}
	}
	return compareCalls(tx, state)
}

// makeDue makes due those live actions, of the ones that meet a condition, whose call or attempt is over.
func makeDue(tx *engine.Tx, condition string, args ...any) error {
	return tx.Exec(`
		UPDATE action_rows INDEXED BY live_actions SET due = 0 WHERE live AND `+condition+` AND NOT EXISTS (
			SELECT 1 FROM open_calls c WHERE c.id = watch AND (action_rows.attempt IS NULL OR c.over < action_rows.attempt))`, args...)
}

// believe notes what an open call takes an action's status to be. conflict says what to do if that is known already.
func believe(tx *engine.Tx, conflict string, belief call.ActionMoved) error {
	state, err := actionIn(tx, belief.ActionID)
	if err != nil || !state.Exists() && belief.Status == "" {
		return err
	}
	if belief.Status == "" {
		// The request that stored this fact also has the call catch up.
		belief.Status, belief.Try = state.Standing(), state.Try
	}
	return tx.Exec(`INSERT OR `+conflict+` INTO call_actions SELECT id, ?2, ?3, ?4, ?5 FROM open_calls WHERE id = ?1`,
		belief.CallID, belief.ActionID, string(belief.Status), belief.Try, call.Lags(belief.Status, belief.Try, state))
}

func compareCalls(tx *engine.Tx, state action.Action) error {
	var beliefs []call.ActionMoved
	err := tx.Each(`SELECT call, status, try FROM call_actions WHERE action = ?`, []any{state.ID}, func(rows *sql.Rows) error {
		beliefs = append(beliefs, call.ActionMoved{})
		b := &beliefs[len(beliefs)-1]
		return rows.Scan(&b.CallID, &b.Status, &b.Try)
	})
	if err != nil {
		return err
	}
	for _, b := range beliefs {
		err := tx.Exec(`UPDATE call_actions SET lags = ? WHERE call = ? AND action = ?`, call.Lags(b.Status, b.Try, state), b.CallID, state.ID)
		if err != nil {
			return err
		}
	}
	return nil
}

// ActionFilter selects actions. Its zero value selects all.
type ActionFilter struct {
	Status action.Status `query:"status" enum:"waiting,allowed,begun,succeeded,failed,in_doubt,unreported,denied,rejected,expired,withdrawn"`
	Call   string        `query:"call" doc:"Only those that this call asked for first or last."`
	Agent  string        `query:"agent"`
}

// shownStatus is action.Action.At in SQL, where now is in microseconds.
func shownStatus(now string) string {
	return `iif(` + now + ` - decided > ` + strconv.FormatInt(action.Patience.Microseconds(), 10) + `, standing, status)`
}

// Actions returns actions, newest first.
func (v *Reader) Actions(ctx context.Context, f ActionFilter, now time.Time, after string, limit int) (engine.Part[action.Action], error) {
	condition, args := `mutates AND ? IN ('', agent) AND ? IN ('', `+shownStatus(`?`)+`)`, []any{f.Agent, string(f.Status), now.UnixMicro()}
	if f.Call != "" {
		condition += ` AND seq IN (SELECT seq FROM action_rows WHERE call = ? AND call != '' UNION SELECT seq FROM action_rows WHERE origin = ? AND origin != '')`
		args = append(args, f.Call, f.Call)
	}
	if f.Status == action.StatusInDoubt {
		condition += ` AND status = 'in_doubt'`
	}
	page, err := engine.Newest[action.Action](ctx, v.Reader, "action_rows", after, limit, condition, args...)
	for i, item := range page.Items {
		page.Items[i] = item.At(now)
	}
	return page, err
}

// ActionsWithin returns the ids of those that a call asked for first, oldest first.
func (v *Reader) ActionsWithin(ctx context.Context, callID string) ([]string, error) {
	return engine.Column[string](ctx, v.Lookups, `SELECT id FROM action_rows WHERE origin = ? AND origin != '' ORDER BY seq`, callID)
}

// DueActions returns those whose time is up, or whose attempt, call or agent has ended.
func (v *Reader) DueActions(ctx context.Context, now time.Time, limit int) ([]string, error) {
	return engine.Column[string](ctx, v.Lookups, `SELECT id FROM action_rows WHERE due <= ? ORDER BY due LIMIT +?`, now.UnixMicro(), limit)
}

// LiveAtServers returns those that a server's being changed, or the gateway's having stopped, could end.
func (v *Reader) LiveAtServers(ctx context.Context) ([]string, error) {
	return engine.Column[string](ctx, v.Searches, `
		SELECT id FROM action_rows INDEXED BY live_actions WHERE live AND (state ->> '$.gateway' OR state ->> '$.action.tool' LIKE 'mcp:%')`)
}

// Lag is an action that a call has not kept up with.
type Lag struct{ CallID, ActionID string }

// LaggingCalls returns some of those.
func (v *Reader) LaggingCalls(ctx context.Context, limit int) ([]Lag, error) {
	lags, err := engine.ReadPart(ctx, v.Lookups, limit, `SELECT call, action FROM call_actions INDEXED BY lagging_calls WHERE lags`, nil,
		func(rows *sql.Rows, lag *Lag) (int, error) { return 0, rows.Scan(&lag.CallID, &lag.ActionID) })
	return lags.Items, err
}
