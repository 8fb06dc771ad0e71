package harness

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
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

func TestALimitWaitsAWhileForTheOutcomeOfATool(t *testing.T) {
	for toolTakes, want := range map[time.Duration]time.Duration{time.Second: time.Second, time.Hour: outcomeGrace} {
		synctest.Test(t, func(t *testing.T) {
			began, stoppedAfter := time.Now(), time.Duration(0)
			m := &meter{call: &call{clock: startClock(time.Minute, 0, func() {}, func(bool) {})}, fail: func(error) { stoppedAfter = time.Since(began) }}
			m.clock.setTools(1)
			time.AfterFunc(toolTakes, func() { m.clock.setTools(0) })
			m.servePaid(httptest.NewRecorder(), httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/", strings.NewReader(`{"model":"m"}`)))
			assert.Equal(t, want, stoppedAfter)
		})
	}
}
