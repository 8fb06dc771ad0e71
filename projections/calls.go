package projections

import (
	"context"
	"database/sql"
	"time"

	"github.com/parley/parley/domain/call"
	"github.com/parley/parley/domain/event"
)

// callsView lists calls, and nominates those that need something done. The log decides.
//
// outcome is the seq of its end, and offer that of the request that waits for a claim.
// step is when a claim
// lapses or a back-off ends, and grace is call.Grace of that claim. taint is the
// rank of its trust if that is tainted, and counts against its agent until taint_ends.
var callsView = view{
	name:    "calls",
	version: 1,
	schema: `
CREATE TABLE call_rows (
	seq        INTEGER PRIMARY KEY,
	id         TEXT NOT NULL UNIQUE,
	parent     TEXT NOT NULL,
	caller     TEXT NOT NULL,
	agent      TEXT NOT NULL,
	function   TEXT NOT NULL,
	capability TEXT,
	status     TEXT NOT NULL,
	attempt    INTEGER NOT NULL,
	created    INTEGER NOT NULL,
	ended      INTEGER,
	outcome    INTEGER,
	offer      INTEGER,
	deadline   INTEGER,
	step       INTEGER,
	grace      INTEGER NOT NULL DEFAULT 0,
	taint      INTEGER,
	taint_ends INTEGER NOT NULL DEFAULT 9223372036854775807,
	abandoned  INTEGER NOT NULL DEFAULT 0,
	due        INTEGER AS (iif(abandoned, 0, coalesce(min(deadline, step), deadline, step)))
) STRICT;
CREATE INDEX offers ON call_rows (agent, offer) WHERE offer IS NOT NULL;
CREATE INDEX child_offers ON call_rows (agent, length(id)) WHERE offer IS NOT NULL AND parent != '';
CREATE INDEX shared_offers ON call_rows (capability) WHERE offer IS NOT NULL AND capability IS NOT NULL;
CREATE INDEX taints ON call_rows (agent, taint, taint_ends) WHERE taint IS NOT NULL;
CREATE INDEX calls_by_due ON call_rows (due) WHERE due IS NOT NULL;`,
	fold: foldCall,
}

func foldCall(tx *transaction, r *row) error {
	if !call.Streams.Has(r.Stream) {
		return nil
	}
	id := r.Subject
	tx.wake(ChangesOf(id))
	move := func(status call.Status, step time.Time, grace time.Duration) error {
		return tx.exec(`UPDATE call_rows SET status = ?, step = ?, grace = ?, offer = NULL WHERE id = ?`,
			string(status), microsOrNull(step), grace.Microseconds(), id)
	}
	switch fact := r.Fact.(type) {
	case call.Requested:
		tx.wake(OffersTo(fact.AgentID), AnyOffer)
		tx.tainted = tx.tainted || fact.Trust.Tainted()
		return tx.exec(`
			INSERT INTO call_rows (seq, id, parent, caller, agent, function, capability, status, attempt, created, offer, deadline, taint)
			VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, 'queued', ?8, ?9, ?1, ?10, ?11)
			ON CONFLICT (id) DO UPDATE SET agent = ?5, status = 'queued', attempt = ?8, offer = ?1, step = NULL`,
			r.seq, id, fact.Parent, string(fact.Caller), fact.AgentID, fact.Function, orNull(fact.Capability),
			fact.Attempt, r.Recorded.UnixMicro(), microsOrNull(fact.Deadline), taintOf(fact.Trust))
	case call.Claimed:
		return move(call.StatusRunning, fact.ExpiresAt, call.Grace(fact.ExpiresAt.Sub(r.Recorded)))
	case call.Interrupted:
		return move(call.StatusQueued, fact.RetryAt, 0)
	case call.Paused:
		return move(call.StatusWaiting, time.Time{}, 0)
	case call.Resumed:
		if fact.RetryAt.IsZero() {
			return move(call.StatusRunning, fact.ClaimExpiresAt, call.Grace(fact.ClaimExpiresAt.Sub(r.Recorded)))
		}
		return move(call.StatusQueued, fact.RetryAt, 0)
	case call.Rescheduled:
		return tx.exec(`UPDATE call_rows SET deadline = ? WHERE id = ?`, microsOrNull(fact.Deadline), id)
	case call.End:
		return endCall(tx, r, fact.End().Status)
	default:
		return nil
	}
}

func endCall(tx *transaction, r *row, status call.Status) error {
	id := r.Subject
	tx.wake(EndOf(id))
	err := tx.exec(`
		UPDATE call_rows SET status = ?, ended = ?, outcome = ?, offer = NULL, deadline = NULL, step = NULL, abandoned = 0,
			taint = iif(? AND status != 'queued', taint, NULL), taint_ends = ? WHERE id = ?`,
		string(status), r.Recorded.UnixMicro(), r.seq, status.Abandons(), r.Recorded.Add(lingeringTaint).UnixMicro(), id)
	if err != nil || !status.Abandons() {
		return err
	}
	// The ids below a call begin with its own and a dot, and / follows the dot in ASCII.
	return tx.exec(`UPDATE call_rows SET abandoned = 1, offer = NULL WHERE id > ?1 || '.' AND id < ?1 || '/' AND ended IS NULL`, id)
}

// CallSummary is a call as a list shows it.
type CallSummary struct {
	ID        string      `json:"id"`
	Status    call.Status `json:"status" enum:"queued,running,waiting,succeeded,failed,cancelled,timed_out"`
	Parent    string      `json:"parent,omitzero"`
	Caller    event.Actor `json:"caller"`
	AgentID   string      `json:"agent_id"`
	Function  string      `json:"function"`
	Attempt   int         `json:"attempt"`
	CreatedAt time.Time   `json:"created_at"`
	EndedAt   time.Time   `json:"ended_at,omitzero"`
}

// CallFilter selects calls. Its zero value selects all.
type CallFilter struct {
	Status          call.Status
	Agent, Function string
	RootsOnly       bool
	// Party, if set, keeps only the calls that this agent made or was given.
	Party string
}

// Calls returns calls, newest first, from behind the one whose id is after.
func (v *Views) Calls(ctx context.Context, f CallFilter, after string, limit int) (Part[CallSummary], error) {
	start, err := v.placeOf(ctx, "call_rows", after)
	if err != nil {
		return Part[CallSummary]{}, err
	}
	return part(ctx, v.searches, limit, `
		SELECT id, status, parent, caller, agent, function, attempt, created, ended FROM call_rows
		WHERE seq < ?1 AND ?2 IN ('', status) AND ?3 IN ('', agent) AND ?4 IN ('', function) AND (parent = '' OR NOT ?5)
		  AND (?6 IN ('', agent) OR caller = 'agent:' || ?6)
		ORDER BY seq DESC`, []any{start, string(f.Status), f.Agent, f.Function, f.RootsOnly, f.Party},
		func(rows *sql.Rows, c *CallSummary) (int, error) {
			return 0, rows.Scan(&c.ID, &c.Status, &c.Parent, &c.Caller, &c.AgentID, &c.Function, &c.Attempt, (*micros)(&c.CreatedAt), (*micros)(&c.EndedAt))
		})
}

// Offer is an attempt that waits for a worker, and the event that asks for it.
type Offer struct {
	Entry
	CallID  string
	Attempt int
}

// Offers returns those to an agent that lie after a seq, oldest first.
func (v *Views) Offers(ctx context.Context, agent string, after int64, limit int) ([]Offer, error) {
	return v.offers(ctx, limit, `c.agent = ? AND c.offer > ? ORDER BY c.offer`, agent, after)
}

// DeepOffers returns those of an agent's offers that have a parent, the deepest first.
func (v *Views) DeepOffers(ctx context.Context, agent string, limit int) ([]Offer, error) {
	return v.offers(ctx, limit, `c.agent = ? AND c.offer IS NOT NULL AND c.parent != '' ORDER BY length(c.id) DESC`, agent)
}

func (v *Views) offers(ctx context.Context, limit int, condition string, args ...any) ([]Offer, error) {
	offers, err := part(ctx, v.lookups, limit, `
		SELECT c.id, c.attempt, e.seq, e.stream, e.revision, e.body FROM call_rows c JOIN event_rows e ON e.seq = c.offer
		WHERE `+condition+` LIMIT +?`, append(args, limit),
		func(rows *sql.Rows, o *Offer) (int, error) {
			err := rows.Scan(&o.CallID, &o.Attempt, &o.Seq, (*string)(&o.Ref.Stream), &o.Ref.Revision, (*[]byte)(&o.Body))
			return len(o.Body), err
		})
	return offers.Items, err
}

// PushAgentsWithOffers returns the push agents that can be given a call now.
func (v *Views) PushAgentsWithOffers(ctx context.Context) ([]string, error) {
	return column[string](ctx, v.lookups, `
		SELECT id FROM agent_rows a WHERE transport = 'push' AND registered AND NOT frozen
		AND EXISTS (SELECT 1 FROM call_rows WHERE agent = a.id AND offer IS NOT NULL)`)
}

// DueCalls returns the calls that time has something to do to, by a server that has listened for that long.
func (v *Views) DueCalls(ctx context.Context, now time.Time, listened time.Duration, limit int) ([]string, error) {
	return column[string](ctx, v.lookups, `
		SELECT id FROM call_rows WHERE due <= ?1 AND (grace <= ?2 OR deadline <= ?1 OR abandoned) ORDER BY due LIMIT +?3`,
		now.UnixMicro(), listened.Microseconds(), limit)
}

// StrandedCalls returns some calls to a capability that wait for a holder who is away, while another is online.
func (v *Views) StrandedCalls(ctx context.Context, limit int) ([]string, error) {
	const online = `SELECT 1 FROM holders h WHERE h.capability = c.capability AND h.function = c.function AND h.online`
	return column[string](ctx, v.searches, `
		SELECT id FROM call_rows c INDEXED BY shared_offers WHERE offer IS NOT NULL AND capability IS NOT NULL
		AND NOT EXISTS (`+online+` AND h.agent = c.agent) AND EXISTS (`+online+`) ORDER BY random() LIMIT +?`, limit)
}
