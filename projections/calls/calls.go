package calls

import (
	"context"
	"database/sql"
	"strings"
	"time"

	"github.com/parley/parley/domain/call"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/projections/engine"
)

// callsView lists calls, and nominates those that need something done. The log decides.
//
// Among the columns:
//   - offer is the seq of the request that waits for a claim, and outcome that of the call's end.
//   - step is when a claim lapses or a back-off, a delay or a sleep ends, and grace is call.Grace of that claim.
//   - extended and renewed are the two times of the last call.Renewed.
//   - taint is the rank of its trust if that is tainted, and exposed the seq of the event that last lowered it.
//   - adopter is the successor that has kept it as a child.
//   - over is its last attempt that has ended.
//   - quiet is when its held requests have waited long enough.
//   - offered is when an offer was first made, and remind when it is made again if it has been passed over.
var callsView = engine.View{
	Name:    "calls",
	Version: 6,
	Schema: `
CREATE TABLE call_rows (
	seq        INTEGER PRIMARY KEY,
	id         TEXT NOT NULL UNIQUE,
	parent     TEXT NOT NULL,
	adopter    TEXT,
	caller     TEXT NOT NULL,
	agent      TEXT NOT NULL,
	function   TEXT NOT NULL,
	capability TEXT,
	phase      TEXT NOT NULL,
	reason     TEXT NOT NULL DEFAULT '',
	queued_for TEXT NOT NULL DEFAULT '',
	status     TEXT AS (iif(reason = '', phase, 'waiting')),
	attempt    INTEGER NOT NULL,
	created    INTEGER NOT NULL,
	ended      INTEGER,
	outcome    INTEGER,
	offer      INTEGER,
	offered    INTEGER,
	deadline   INTEGER,
	step       INTEGER,
	grace      INTEGER NOT NULL DEFAULT 0,
	taint      INTEGER,
	exposed    INTEGER,
	abandoned  INTEGER NOT NULL DEFAULT 0,
	over       INTEGER NOT NULL DEFAULT 0,
	quiet      INTEGER,
	offers     INTEGER NOT NULL DEFAULT 1,
	remind     INTEGER,
	extended   INTEGER,
	renewed    INTEGER,
	next_step  INTEGER AS (iif(step = extended, renewed, step)),
	due        INTEGER AS (iif(abandoned, 0, min(
		coalesce(deadline, next_step, quiet), coalesce(next_step, quiet, deadline), coalesce(quiet, deadline, next_step))))
) STRICT;
CREATE INDEX offers ON call_rows (agent, offer) WHERE offer IS NOT NULL;
CREATE INDEX child_offers ON call_rows (agent, length(id)) WHERE offer IS NOT NULL AND parent != '';
CREATE INDEX shared_offers ON call_rows (capability) WHERE offer IS NOT NULL AND capability IS NOT NULL;
CREATE INDEX taints ON call_rows (agent, taint) WHERE taint IS NOT NULL AND ended IS NULL;
CREATE INDEX adopted_calls ON call_rows (adopter) WHERE adopter IS NOT NULL;
CREATE INDEX running_calls ON call_rows (agent) WHERE phase = 'running';
CREATE INDEX waiting_calls ON call_rows (reason) WHERE reason != '';
CREATE INDEX calls_by_due ON call_rows (due) WHERE due IS NOT NULL;`,
	Fold: engine.EachRow(foldCall),
}

func foldCall(tx *engine.Tx, r *engine.Row) error {
	if fact, ok := r.Fact.(call.Renewed); ok {
		return tx.Exec(`UPDATE call_rows SET extended = ?, renewed = ? WHERE id = ?`, fact.Extends.UnixMicro(), fact.ExpiresAt.UnixMicro(), fact.CallID)
	}
	if !call.Streams.Has(r.Stream) {
		return nil
	}
	id := r.Subject
	tx.Wake(ChangesOf(id))
	switch fact := r.Fact.(type) {
	case call.Requested:
		if err := offerCall(tx, r, fact); err != nil || fact.StartsAt.IsZero() {
			return err
		}
		return endAttempt(tx, id, fact.StartsAt, call.QueuedForDelay)
	case call.Enqueued:
		if err := tx.Exec(`UPDATE call_rows SET agent = ? WHERE id = ?`, fact.AgentID, id); err != nil {
			return err
		}
		return endAttempt(tx, id, time.Time{}, call.QueuedForLimit)
	case call.Claimed:
		return runCall(tx, r, fact.ExpiresAt)
	case call.Interrupted:
		if fact.Asleep {
			return endAttempt(tx, id, fact.RetryAt, call.QueuedForSleep)
		}
		return endAttempt(tx, id, fact.RetryAt, "")
	case call.Paused:
		return tx.Exec(`UPDATE call_rows SET phase = 'running', reason = iif(reason = '', 'question', reason), step = NULL, offer = NULL WHERE id = ?`, id)
	case call.Blocked:
		return tx.Exec(`UPDATE call_rows SET reason = ?1, step = iif(phase = 'running' OR ?2, ?2, step), grace = ?3 WHERE id = ?4`,
			string(fact.Reason), engine.MicrosOrNull(fact.ClaimExpiresAt), graceOf(r, fact.ClaimExpiresAt), id)
	case call.Resumed:
		return resumeCall(tx, r, fact)
	case call.Held:
		return setQuiet(tx, id, fact.Until)
	case call.Matched:
		if strings.Contains(fact.ID, ".") && !strings.HasPrefix(fact.ID, id+".") {
			if err := tx.Exec(`UPDATE call_rows SET adopter = ? WHERE id = ?`, id, fact.ID); err != nil {
				return err
			}
		}
		return setQuiet(tx, id, fact.HeldUntil)
	case call.Replayed:
		return setQuiet(tx, id, fact.HeldUntil)
	case call.HoldEnded, call.Diverged, call.Ruled:
		return setQuiet(tx, id, time.Time{})
	case call.Exposed:
		return tx.Exec(`UPDATE call_rows SET taint = ?, exposed = ? WHERE id = ?`, fact.Trust.Rank(), r.Seq, id)
	case call.Rescheduled:
		return tx.Exec(`UPDATE call_rows SET deadline = ? WHERE id = ?`, engine.MicrosOrNull(fact.Deadline), id)
	case call.End:
		return endCall(tx, r, fact.End().Status)
	default:
		return nil
	}
}

func offerCall(tx *engine.Tx, r *engine.Row, fact call.Requested) error {
	tx.Wake(OffersTo(fact.AgentID), AnyOffer)
	return tx.Exec(`
		INSERT INTO call_rows (seq, id, parent, caller, agent, function, capability, phase, attempt, created, offer, offered, deadline, taint, remind)
		VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, 'queued', ?8, ?9, ?1, ?9, ?10, ?11, ?9 + ?12)
		ON CONFLICT (id) DO UPDATE SET agent = ?5, phase = 'queued', queued_for = '', attempt = ?8, offer = ?1, step = NULL, over = ?8 - 1, quiet = iif(attempt = ?8, quiet, NULL),
			offered = iif(offer IS NULL, ?9, offered), offers = iif(attempt = ?8, offers + 1, 1), remind = ?9 + min(?12 << iif(attempt = ?8, min(offers, 20), 0), ?13)`,
		r.Seq, r.Subject, fact.Parent, string(fact.Caller), fact.AgentID, fact.Function, engine.OrNull(fact.Capability),
		fact.Attempt, r.Recorded.UnixMicro(), engine.MicrosOrNull(fact.Deadline), taintOf(fact.Trust),
		call.FirstReminder.Microseconds(), call.LastReminder.Microseconds())
}

func graceOf(r *engine.Row, claimExpires time.Time) int64 {
	return max(0, call.Grace(claimExpires.Sub(r.Recorded)).Microseconds())
}

func runCall(tx *engine.Tx, r *engine.Row, claimExpires time.Time) error {
	return tx.Exec(`UPDATE call_rows SET phase = 'running', step = ?, grace = ?, offer = NULL WHERE id = ?`,
		engine.MicrosOrNull(claimExpires), graceOf(r, claimExpires), r.Subject)
}

func endAttempt(tx *engine.Tx, id string, retryAt time.Time, queuedFor call.QueuedFor) error {
	return tx.Exec(`UPDATE call_rows SET phase = 'queued', queued_for = ?, step = ?, grace = 0, offer = NULL, quiet = NULL, over = attempt WHERE id = ?`,
		string(queuedFor), engine.MicrosOrNull(retryAt), id)
}

func resumeCall(tx *engine.Tx, r *engine.Row, fact call.Resumed) error {
	switch err := tx.Exec(`UPDATE call_rows SET reason = ? WHERE id = ?`, string(fact.Reason), r.Subject); {
	case err != nil:
		return err
	case !fact.RetryAt.IsZero():
		return endAttempt(tx, r.Subject, fact.RetryAt, "")
	case !fact.ClaimExpiresAt.IsZero():
		return runCall(tx, r, fact.ClaimExpiresAt)
	default:
		return nil
	}
}

func setQuiet(tx *engine.Tx, id string, until time.Time) error {
	return tx.Exec(`UPDATE call_rows SET quiet = ? WHERE id = ?`, engine.MicrosOrNull(until), id)
}

func endCall(tx *engine.Tx, r *engine.Row, status call.Status) error {
	id := r.Subject
	tx.Wake(EndOf(id))
	err := tx.Exec(`
		UPDATE call_rows SET phase = ?, reason = '', queued_for = '', quiet = NULL, ended = ?, outcome = ?, offer = NULL, deadline = NULL, step = NULL, abandoned = 0
		WHERE id = ?`, string(status), r.Recorded.UnixMicro(), r.Seq, id)
	if err != nil || !status.Abandons() {
		return err
	}
	// The ids below a call begin with its own and a dot, and / follows the dot in ASCII.
	return tx.Exec(`
		UPDATE call_rows SET abandoned = 1, offer = NULL WHERE ended IS NULL AND seq IN (
			SELECT seq FROM call_rows WHERE id > ?1 || '.' AND id < ?1 || '/' AND adopter IS NULL
			UNION ALL SELECT seq FROM call_rows WHERE adopter >= ?1 AND adopter < ?1 || '/')`, id)
}

// CallSummary is a call as a list shows it.
type CallSummary struct {
	ID        string         `json:"id"`
	Status    call.Status    `json:"status" enum:"queued,running,waiting,succeeded,failed,cancelled,timed_out"`
	Reason    call.Reason    `json:"reason,omitzero" enum:"restored,diverged,in_doubt,question,approval" doc:"Why it is waiting."`
	QueuedFor call.QueuedFor `json:"queued_for,omitzero" enum:"delay,sleep,limit" doc:"Why it is not on offer."`
	RetryAt   time.Time      `json:"retry_at,omitzero" doc:"When it is next offered."`
	Parent    string         `json:"parent,omitzero"`
	Caller    event.Actor    `json:"caller"`
	AgentID   string         `json:"agent_id"`
	Function  string         `json:"function"`
	Attempt   int            `json:"attempt"`
	CreatedAt time.Time      `json:"created_at"`
	EndedAt   time.Time      `json:"ended_at,omitzero"`
}

// CallFilter selects calls. Its zero value selects all.
type CallFilter struct {
	Status          call.Status
	Reason          call.Reason
	Agent, Function string
	RootsOnly       bool
	// Party, if set, keeps only the calls that this agent made or was given.
	Party string
}

// Calls returns calls, newest first, from behind the one whose id is after.
func (v *Reader) Calls(ctx context.Context, f CallFilter, after string, limit int) (engine.Part[CallSummary], error) {
	start, err := v.PlaceOf(ctx, "call_rows", after)
	if err != nil {
		return engine.Part[CallSummary]{}, err
	}
	reason := `?7 = ''`
	if f.Reason != "" {
		reason = `reason = ?7 AND reason != ''`
	}
	return engine.ReadPart(ctx, v.Searches, limit, `
		SELECT id, status, reason, queued_for, iif(phase = 'queued', step, NULL), parent, caller, agent, function, attempt, created, ended FROM call_rows
		WHERE seq < ?1 AND ?2 IN ('', status) AND ?3 IN ('', agent) AND ?4 IN ('', function) AND (parent = '' OR NOT ?5)
		  AND (?6 IN ('', agent) OR caller = 'agent:' || ?6) AND `+reason+`
		ORDER BY seq DESC`, []any{start, string(f.Status), f.Agent, f.Function, f.RootsOnly, f.Party, string(f.Reason)},
		func(rows *sql.Rows, c *CallSummary) (int, error) {
			return 0, rows.Scan(&c.ID, &c.Status, &c.Reason, &c.QueuedFor, (*engine.Micros)(&c.RetryAt), &c.Parent, &c.Caller,
				&c.AgentID, &c.Function, &c.Attempt, (*engine.Micros)(&c.CreatedAt), (*engine.Micros)(&c.EndedAt))
		})
}

// DueCalls returns the calls that time has something to do to, by a server that has listened for that long.
func (v *Reader) DueCalls(ctx context.Context, now time.Time, listened time.Duration, limit int) ([]string, error) {
	return engine.Column[string](ctx, v.Lookups, `
		SELECT id FROM call_rows WHERE due <= ?1 AND (grace <= ?2 OR deadline <= ?1 OR quiet <= ?1 OR abandoned) ORDER BY due LIMIT +?3`,
		now.UnixMicro(), listened.Microseconds(), limit)
}
