package agents

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/binary"
	"iter"
	"time"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/function"
	"github.com/parley/parley/domain/guard"
	"github.com/parley/parley/domain/mesh"
	"github.com/parley/parley/domain/notice"
	"github.com/parley/parley/projections/engine"
)

// agentsView is discovery and presence. An agent is offline while its last
// sign of life is the one after which the watchdog found it silent, so a
// heartbeat brings it back at once, ahead of the online signal.
// said_offline is the last signal, and last_sign the seq of the last sign of life.
// In capability_rows, available says that the agent is online and not frozen, and lot is its place in a draw among holders.
var agentsView = engine.View{
	Name:    "agents",
	Version: 2,
	Schema: `
CREATE TABLE agent_rows (
	id            TEXT PRIMARY KEY,
	registered    INTEGER NOT NULL,
	owner         TEXT NOT NULL,
	capabilities  TEXT NOT NULL,
	signals       TEXT NOT NULL,
	transport     TEXT NOT NULL,
	endpoint      TEXT NOT NULL,
	registered_at INTEGER NOT NULL,
	last_seen     INTEGER NOT NULL,
	silent_after  INTEGER NOT NULL DEFAULT 0,
	said_offline  INTEGER NOT NULL DEFAULT 0,
	last_sign     INTEGER NOT NULL,
	frozen        INTEGER NOT NULL DEFAULT 0,
	revoked       INTEGER NOT NULL DEFAULT 0,
	role          TEXT NOT NULL DEFAULT '',
	tier          TEXT NOT NULL DEFAULT '',
	status        TEXT AS (iif(last_seen > silent_after, 'online', 'offline'))
) STRICT, WITHOUT ROWID;
CREATE INDEX push_agents ON agent_rows (id) WHERE transport = 'push';
CREATE INDEX returned_agents ON agent_rows (id) WHERE registered AND said_offline AND last_seen > silent_after;

CREATE TABLE capability_rows (
	capability TEXT NOT NULL,
	agent      TEXT NOT NULL,
	available  INTEGER NOT NULL,
	lot        INTEGER NOT NULL,
	PRIMARY KEY (capability, agent)
) STRICT, WITHOUT ROWID;
CREATE INDEX capabilities_by_agent ON capability_rows (agent);

CREATE INDEX capabilities_by_lot ON capability_rows (capability, available, lot);
CREATE TRIGGER change_availability AFTER UPDATE ON agent_rows
WHEN (old.status = 'online' AND NOT old.frozen) != (new.status = 'online' AND NOT new.frozen) BEGIN
	UPDATE capability_rows SET available = (new.status = 'online' AND NOT new.frozen) WHERE agent = new.id;
END;
CREATE TABLE totals (messages INTEGER NOT NULL) STRICT;
INSERT INTO totals VALUES (0);`,
	Fold: foldAgents,
}

func foldAgents(tx *engine.Tx, rows iter.Seq[*engine.Row]) error {
	messages := 0
	for r := range rows {
		if mesh.MessageStreams.Has(r.Stream) {
			messages++
		} else if err := foldAgent(tx, r); err != nil {
			return err
		}
	}
	if messages == 0 {
		return nil
	}
	return tx.Exec(`UPDATE totals SET messages = messages + ?`, messages)
}

func foldAgent(tx *engine.Tx, r *engine.Row) error {
	switch fact := r.Fact.(type) {
	case mesh.Heartbeat:
		return tx.Exec(`UPDATE agent_rows SET last_seen = max(last_seen, ?), last_sign = ? WHERE id = ?`, r.Recorded.UnixMicro(), r.Seq, fact.AgentID)
	case mesh.WentOffline:
		return tx.Exec(`UPDATE agent_rows SET said_offline = 1, silent_after = ?1, last_seen = max(last_seen, ?1) WHERE id = ?2`, fact.LastSeen.UnixMicro(), fact.AgentID)
	case mesh.CameOnline:
		// The heartbeat that it speaks of may have aged out.
		return tx.Exec(`UPDATE agent_rows SET said_offline = 0, last_seen = max(last_seen, ?) WHERE id = ?`, fact.LastSeen.UnixMicro(), fact.AgentID)
	case mesh.Registered:
		err := tx.Exec(`
			INSERT INTO agent_rows (id, registered, owner, capabilities, signals, transport, endpoint, registered_at, last_seen, last_sign)
			VALUES (?1, 1, ?2, ?3, ?4, ?5, ?6, ?7, ?7, ?8)
			ON CONFLICT DO UPDATE SET registered = 1, capabilities = ?3, signals = ?4, transport = ?5, endpoint = ?6,
				registered_at = ?7, last_seen = max(last_seen, ?7), last_sign = ?8`,
			fact.AgentID, string(fact.Owner), engine.JSON(fact.Capabilities), engine.JSON(fact.Signals),
			fact.Transport, fact.Endpoint, r.Recorded.UnixMicro(), r.Seq)
		if err != nil {
			return err
		}
		return setCapabilities(tx, fact.AgentID, fact.Capabilities)
	case mesh.Departed:
		if err := tx.Exec(`UPDATE agent_rows SET registered = 0 WHERE id = ?`, fact.AgentID); err != nil {
			return err
		}
		return setCapabilities(tx, fact.AgentID, nil)
	case mesh.Frozen:
		return tx.Exec(`UPDATE agent_rows SET frozen = 1 WHERE id = ?`, fact.AgentID)
	case mesh.Unfrozen:
		return tx.Exec(`UPDATE agent_rows SET frozen = 0 WHERE id = ?`, fact.AgentID)
	case mesh.Revoked:
		return tx.Exec(`UPDATE agent_rows SET revoked = 1 WHERE id = ?`, fact.AgentID)
	case mesh.HandedOver:
		return tx.Exec(`UPDATE agent_rows SET owner = ? WHERE owner = ?`, string(fact.To), string(fact.From))
	case mesh.TierSet:
		return tx.Exec(`UPDATE agent_rows SET tier = iif(?1 = 'low', '', ?1) WHERE id = ?2`, string(fact.Tier), fact.AgentID)
	case mesh.RoleAssigned:
		return tx.Exec(`UPDATE agent_rows SET role = ? WHERE id = ?`, string(fact.Role), fact.AgentID)
	default:
		return nil
	}
}

func setCapabilities(tx *engine.Tx, agent string, capabilities []string) error {
	if err := tx.Exec(`DELETE FROM capability_rows WHERE agent = ?`, agent); err != nil {
		return err
	}
	sum := sha256.Sum256([]byte(agent))
	return tx.Exec(`
		INSERT INTO capability_rows SELECT value, a.id, status = 'online' AND NOT frozen, ? FROM agent_rows a, json_each(?) WHERE a.id = ?`,
		int64(binary.BigEndian.Uint32(sum[:])), engine.JSON(capabilities), agent)
}

// Agent is a registered agent as discovery shows it.
type Agent struct {
	ID           string              `json:"id"`
	Capabilities []string            `json:"capabilities"`
	Functions    []function.Function `json:"functions"`
	Status       mesh.Status         `json:"status" enum:"online,offline"`
	Signals      []mesh.Signal       `json:"signals"`
	Transport    mesh.Transport      `json:"transport"`
	Endpoint     string              `json:"endpoint,omitzero" doc:"Only its origin, unless the agent, its owner or an admin reads this one agent."`
	Owner        event.Actor         `json:"owner" doc:"The key that first registered the id, or that it was handed to."`
	Role         access.Role         `json:"role,omitzero" enum:"auditor,analyst"`
	Tier         guard.Tier          `json:"tier,omitzero" enum:"medium,high" doc:"Its risk tier. Absent for low."`
	Frozen       bool                `json:"frozen"`
	RegisteredAt time.Time           `json:"registered_at"`
	LastSeen     time.Time           `json:"last_seen" doc:"Its last heartbeat or registration."`
}

func (v *Reader) agents(ctx context.Context, limit int, condition string, args ...any) (engine.Part[Agent], error) {
	return engine.ReadPart(ctx, v.Lookups, limit, `
		SELECT id, capabilities, status, signals, transport, endpoint, owner, role, tier, frozen, registered_at, last_seen,
			(SELECT '[' || coalesce(group_concat(declaration ORDER BY position), '') || ']' FROM function_rows WHERE agent = id)
		FROM agent_rows WHERE registered AND `+condition+` ORDER BY id`, args,
		func(rows *sql.Rows, a *Agent) (int, error) {
			var functions []byte
			err := rows.Scan(&a.ID, engine.JSON(&a.Capabilities), &a.Status, engine.JSON(&a.Signals), &a.Transport, &a.Endpoint,
				&a.Owner, &a.Role, &a.Tier, &a.Frozen, (*engine.Micros)(&a.RegisteredAt), (*engine.Micros)(&a.LastSeen), &functions)
			if err != nil {
				return 0, err
			}
			// The first release stored the whole URL.
			a.Endpoint = notice.Origin(a.Endpoint)
			return len(functions), codec.DecodeStored(functions, &a.Functions)
		})
}

// AgentFilter selects registered agents. Its zero value selects all.
type AgentFilter struct {
	Capability string      `json:"capability" query:"capability"`
	Function   string      `json:"function" query:"function" doc:"Only those that declare a function of this name."`
	Status     mesh.Status `json:"status" query:"status" enum:"online,offline"`
}

// Agents returns agents in order of id.
func (v *Reader) Agents(ctx context.Context, f AgentFilter, after string, limit int) (engine.Part[Agent], error) {
	condition, args := `id > ? AND ? IN ('', status)`, []any{after, f.Status}
	if f.Capability != "" {
		condition, args = condition+` AND id IN (SELECT agent FROM capability_rows WHERE capability = ?)`, append(args, f.Capability)
	}
	if f.Function != "" {
		condition, args = condition+` AND EXISTS (SELECT 1 FROM function_rows WHERE agent = id AND name = ?)`, append(args, f.Function)
	}
	return v.agents(ctx, limit, condition, args...)
}

// Agent returns one registered agent.
func (v *Reader) Agent(ctx context.Context, id string) (Agent, bool, error) {
	found, err := v.agents(ctx, 1, `id = ?`, id)
	if len(found.Items) == 0 {
		return Agent{}, false, err
	}
	return found.Items[0], true, err
}

// MeshStatus is the mesh in three numbers.
type MeshStatus struct {
	Total        int64 `json:"total" doc:"Registered agents."`
	Online       int64 `json:"online"`
	MessageCount int64 `json:"message_count" doc:"Messages ever sent; a broadcast counts once."`
}

// MeshStatus counts agents and messages.
func (v *Reader) MeshStatus(ctx context.Context) (status MeshStatus, err error) {
	_, err = engine.One(ctx, v.Lookups, `
		SELECT count(*), count(*) FILTER (WHERE status = 'online'), (SELECT messages FROM totals)
		FROM agent_rows WHERE registered`, nil, &status.Total, &status.Online, &status.MessageCount)
	return status, err
}
