package projections

import (
	"context"
	"time"

	"github.com/parley/parley/domain/trust"
)

// lingeringTaint is how long a call that was called off still counts, since its worker may not have stopped.
const lingeringTaint = 5 * time.Minute

// Taint returns the lowest trust among an agent's open calls, or the empty level if none is tainted.
// Every action asks, so "none" is kept until a tainted call is offered.
func (v *Views) Taint(ctx context.Context, agent string, now time.Time) (trust.Level, error) {
	untainted := v.untainted.Load()
	if _, known := untainted.Load(agent); known {
		return "", nil
	}
	var rank int
	found, err := one(ctx, v.lookups, `
		SELECT key FROM json_each(?) WHERE EXISTS (SELECT 1 FROM call_rows WHERE agent = ? AND taint = key AND taint_ends > ?) ORDER BY key DESC`,
		[]any{asJSON{trust.Levels()}, agent, now.UnixMicro()}, &rank)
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
