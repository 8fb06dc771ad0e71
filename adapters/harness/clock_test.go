package harness

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestNoTurnBeginsWhileAPersonIsAsked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := &meter{call: &call{clock: startClock(time.Minute, 0, func() { t.Error("the time ran out") }, func(bool) {})}}
		defer m.clock.stop()
		asked := time.Now()
		time.AfterFunc(time.Hour, m.clock.pause())

		impatient, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err := m.open(impatient, nil)
		assert.Equal(t, context.DeadlineExceeded, err)

		_, err = m.open(t.Context(), nil)
		assert.Equal(t, time.Hour, time.Since(asked))
		assert.ErrorContains(t, err, "not done after 0 turns", "only now is it put to the limits")
	})
}
