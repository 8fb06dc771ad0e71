package erasures

import (
	"context"
	"database/sql"
	"slices"
	"time"

	"github.com/parley/parley/domain/action"
	"github.com/parley/parley/domain/call"
	"github.com/parley/parley/domain/erasure"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/projections/engine"
	"github.com/parley/parley/projections/public"
)

// CaseOf says what a piece of work is a part of, and whether it is finished.
func (v *Reader) CaseOf(ctx context.Context, work erasure.Work, now time.Time) (c erasure.Case, err error) {
	var callID string
	switch work.Kind {
	case erasure.OfCall:
		callID = work.ID
	case erasure.OfAction:
		callID, c, err = v.actionCase(ctx, work.ID, now)
	case erasure.OfDelivery:
		callID, c, err = v.deliveryCase(ctx, event.Stream(work.ID))
	case erasure.OfDelayedMessage:
		c.Open, err = v.exists(ctx, `SELECT 1 FROM delayed_rows WHERE id = ? AND status IN ('scheduled', 'due', 'held')`, work.ID)
	case erasure.OfPreference:
		c.Open, err = v.exists(ctx, `SELECT 1 FROM open_queries WHERE id = ?`, work.ID)
	}
	if err != nil || callID == "" {
		return c, err
	}
	return v.withTree(ctx, c, call.RootOf(callID))
}

func (v *Reader) exists(ctx context.Context, query string, args ...any) (bool, error) {
	return engine.One(ctx, v.Lookups, query, args, new(int))
}

// deliveryCase goes by the delivery's events, since a replay takes the call out of its row.
func (v *Reader) deliveryCase(ctx context.Context, stream event.Stream) (callID string, c erasure.Case, err error) {
	_, err = engine.One(ctx, v.Lookups, `
		SELECT coalesce(max(`+public.Datum("call_id")+`), ''), EXISTS (SELECT 1 FROM hook_rows WHERE id = ?2 AND status IN ('pending', 'held'))
		FROM event_rows e WHERE stream = ?1 AND revision > 0`, []any{string(stream), stream.ID()}, &callID, &c.Open)
	return callID, c, err
}

// actionCase is for an approval too. Outside a call nothing ends an action that is allowed and never begun, so that one is open only for a while.
func (v *Reader) actionCase(ctx context.Context, id string, now time.Time) (callID string, c erasure.Case, err error) {
	err = engine.Each(ctx, v.Lookups, `
		SELECT iif(origin = '', call, origin), agent, standing IN ('waiting', 'begun', 'in_doubt') OR due IS NOT NULL OR standing = 'allowed' AND decided > ?2
			OR standing IN ('allowed', 'failed') AND state ->> '$.held' IS 1
			OR EXISTS (SELECT 1 FROM call_actions WHERE action = ?1) OR call IN (SELECT id FROM open_calls)
		FROM action_rows WHERE id = ?1
		UNION ALL SELECT call, agent, status = 'pending' OR due IS NOT NULL FROM approval_rows WHERE id = ?1`,
		[]any{id, now.Add(-action.Patience).UnixMicro()}, func(rows *sql.Rows) error {
			var (
				agent string
				open  bool
			)
			err := rows.Scan(&callID, &agent, &open)
			c.Agents, c.Open = append(c.Agents, agent), c.Open || open
			return err
		})
	return callID, c, err
}

// withTree counts a tree as open until all its calls have ended and their webhooks are posted, since a parent that runs again reads its children.
func (v *Reader) withTree(ctx context.Context, c erasure.Case, root string) (erasure.Case, error) {
	c.Root = root
	// The ids of a tree begin with its root's, and all roots' ids of one form have one length.
	err := engine.Each(ctx, v.Lookups, `
		SELECT DISTINCT agent, caller, ended IS NULL OR EXISTS (SELECT 1 FROM outbox WHERE outbox.id = call_rows.id)
		FROM call_rows WHERE id >= ?1 AND id < ?1 || char(127)`, []any{root}, func(rows *sql.Rows) error {
		var (
			agent, caller string
			open          bool
		)
		err := rows.Scan(&agent, &caller, &open)
		calling, _ := event.Actor(caller).Agent()
		c.Agents, c.Open = append(c.Agents, agent, calling), c.Open || open
		return err
	})
	slices.Sort(c.Agents)
	c.Agents = slices.Compact(c.Agents)
	return c, err
}
