package gateway

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestANodeWithoutServersSupervisesNothingUntilThereIsNews(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var (
			rounds     atomic.Int32
			hasServers atomic.Bool
		)
		news := make(chan struct{})
		go repeatWhileNeeded(t.Context(), news, func(context.Context) bool {
			rounds.Add(1)
			return hasServers.Load()
		})
		time.Sleep(time.Hour)
		assert.EqualValues(t, 1, rounds.Load())

		hasServers.Store(true)
		news <- struct{}{}
		time.Sleep(2 * superviseInterval)
		synctest.Wait()
		assert.EqualValues(t, 4, rounds.Load())
	})
}
