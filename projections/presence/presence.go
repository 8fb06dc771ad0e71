package presence

import (
	"context"
	"database/sql"
	"math"
	"time"

	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/mesh"
	"github.com/parley/parley/projections/engine"
)

// beatsView has the last heartbeat of each replica that can be told from others. A registration drops those that are a day old.
var beatsView = engine.View{
	Name:    "beats",
	Version: 1,
	Schema: `
CREATE TABLE beats (
	agent   TEXT NOT NULL,
	token   TEXT NOT NULL,
	version TEXT NOT NULL,
	seen    INTEGER NOT NULL,
	PRIMARY KEY (agent, token, version)
) STRICT, WITHOUT ROWID;`,
	Fold: engine.EachRow(foldBeat),
}

func foldBeat(tx *engine.Tx, r *engine.Row) error {
	switch fact := r.Fact.(type) {
	case mesh.Heartbeat:
		return tx.Exec(`REPLACE INTO beats VALUES (?, ?, ?, ?)`, fact.AgentID, fact.TokenID, fact.Version, r.Recorded.UnixMicro())
	case mesh.Registered:
		return tx.Exec(`DELETE FROM beats WHERE agent = ? AND seen < ?`, fact.AgentID, r.Recorded.Add(-24*time.Hour).UnixMicro())
	default:
		return nil
	}
}

// Beats returns those of an agent's replicas that have been heard from since a time.
func (v *Reader) Beats(ctx context.Context, agent string, since time.Time) ([]mesh.Beat, error) {
	const most = 10_000
	beats, err := engine.ReadPart(ctx, v.Lookups, most, `SELECT token, version FROM beats WHERE agent = ? AND seen >= ?`, []any{agent, since.UnixMicro()},
		func(rows *sql.Rows, beat *mesh.Beat) (int, error) { return 0, rows.Scan(&beat.TokenID, &beat.Version) })
	return beats.Items, err
}

// LastSeen returns the time of an agent's last sign of life, or zero.
func (v *Reader) LastSeen(ctx context.Context, agent string) (seen time.Time, err error) {
	_, err = engine.One(ctx, v.Lookups, `SELECT last_seen FROM agent_rows WHERE id = ?`, []any{agent}, (*engine.Micros)(&seen))
	return seen, err
}

// SilentAgents returns the last sign of life of the online agents
// that were last seen before the cutoff. A push agent that has never beaten is not silent.
func (v *Reader) SilentAgents(ctx context.Context, cutoff time.Time) ([]SignOfLife, error) {
	silent, err := engine.ReadPart(ctx, v.Lookups, math.MaxInt, `
		SELECT id, last_seen FROM agent_rows
		WHERE registered AND status = 'online' AND last_seen < ? AND (transport != 'push' OR last_seen > registered_at)`, []any{cutoff.UnixMicro()},
		func(rows *sql.Rows, a *SignOfLife) (int, error) {
			return 0, rows.Scan(&a.AgentID, (*engine.Micros)(&a.At))
		})
	return silent.Items, err
}

// SignOfLife is an agent's last heartbeat or registration.
type SignOfLife struct {
	AgentID string
	At      time.Time
	// Event is set for an agent that has returned, unless it has aged out.
	Event event.Cause
}

// ReturnedAgents returns the last sign of life of the agents that are back, while the last signal says that they are offline.
func (v *Reader) ReturnedAgents(ctx context.Context) ([]SignOfLife, error) {
	returned, err := engine.ReadPart(ctx, v.Lookups, math.MaxInt, `
		SELECT a.id, a.last_seen, coalesce(e.id, ''), coalesce(e.stream, ''), coalesce(e.revision, 0)
		FROM agent_rows a INDEXED BY returned_agents LEFT JOIN event_rows e ON e.seq = a.last_sign
		WHERE registered AND said_offline AND last_seen > silent_after`, nil,
		func(rows *sql.Rows, s *SignOfLife) (int, error) {
			return 0, rows.Scan(&s.AgentID, (*engine.Micros)(&s.At), &s.Event.ID, &s.Event.Ref.Stream, &s.Event.Ref.Revision)
		})
	return returned.Items, err
}
