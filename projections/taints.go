package projections

import (
	"context"

	"github.com/parley/parley/domain/trust"
)

// Taint returns the lowest trust among an agent's open calls, or the empty level if none is tainted.
// Every action asks, so "none" is kept until a tainted call is offered.
func (v *Views) Taint(ctx context.Context, agent string) (trust.Level, error) {
	untainted := v.untainted.Load()
	if _, known := untainted.Load(agent); known {
		return "", nil
	}
	var rank int
	found, err := one(ctx, v.lookups, `SELECT taint FROM call_rows WHERE agent = ? AND taint IS NOT NULL ORDER BY taint DESC LIMIT 1`, []any{agent}, &rank)
	if err != nil {
		return "", err
	}
	if found {
		return trust.Levels()[rank], nil
	}
	untainted.Store(agent, nil)
	return "", nil
}

func taintOf(level trust.Level) any {
	if level.Tainted() {
		return level.Rank()
	}
	return nil
}
