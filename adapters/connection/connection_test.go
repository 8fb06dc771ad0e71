package connection

import (
	"context"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"github.com/parley/parley/adapters/edge"
)

type silentPeer struct{}

func (silentPeer) Ping(ctx context.Context) error {
	<-ctx.Done()
	return ctx.Err()
}

func TestOnlyAPacedSocketIsExcusedItsPong(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := &Connection{allowance: edge.NewLimits(0, edge.Rates{Requests: 1, Commands: 1}).Of("agent:a")}
		go func() {
			for range 2 * edge.BurstSeconds {
				_ = c.pace(t.Context(), 1)
			}
		}()
		require.NoError(t, c.ping(t.Context(), silentPeer{}))
		require.ErrorIs(t, c.ping(t.Context(), silentPeer{}), context.DeadlineExceeded)
	})
}
