package calls

import (
	"context"

	"github.com/parley/parley/domain/trust"
	"github.com/parley/parley/projections/engine"
)

// LowestOpen returns the lowest trust among an agent's open calls, or the empty level if none is tainted.
func (v *Reader) LowestOpen(ctx context.Context, agent string) (trust.Level, error) {
	var rank int
	found, err := engine.One(ctx, v.Lookups, `
		SELECT taint FROM call_rows WHERE agent = ? AND taint IS NOT NULL AND ended IS NULL ORDER BY taint DESC LIMIT 1`, []any{agent}, &rank)
	if !found {
		return "", err
	}
	return trust.Levels()[rank], nil
}

// RunningAbove returns the ids of the calls that an agent is working on, and that are trusted more than the level.
func (v *Reader) RunningAbove(ctx context.Context, agent string, level trust.Level) ([]string, error) {
	return engine.Column[string](ctx, v.Searches, `
		SELECT id FROM call_rows INDEXED BY running_calls WHERE agent = ? AND phase = 'running' AND coalesce(taint, 0) < ?`, agent, level.Rank())
}

func taintOf(level trust.Level) any {
	if level.Tainted() {
		return level.Rank()
	}
	return nil
}
