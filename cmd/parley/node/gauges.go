package node

import (
	"context"

	"github.com/parley/parley/adapters/metrics"
	"github.com/parley/parley/handlers/command"
)

// worstShown bounds the series of a gauge that has one for each agent or function.
const worstShown = 50

// tally is a gauge's values by label.
type tally = map[string]float64

// watch publishes a gauge that is read from the views. A view that is being built would give too little, so it waits for them.
func (w *wiring) watch(name, label, help string, read func(context.Context) (tally, error)) {
	w.metrics.Watch(metrics.Gauge{Name: name, Label: label, Help: help, Read: func(ctx context.Context) (tally, error) {
		if err := command.AwaitBuilt(ctx, w.allViews); err != nil {
			return nil, err
		}
		return read(ctx)
	}})
}
