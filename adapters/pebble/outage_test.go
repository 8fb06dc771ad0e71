package pebble

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestAnOutageIsGivenUpHoweverSlowItsAttemptsAre(t *testing.T) {
	for attempt, want := range map[time.Duration]time.Duration{
		100 * time.Millisecond: 10 * time.Second,
		time.Second:            10 * time.Second,
		4 * time.Second:        12 * time.Second,
		time.Minute:            2 * time.Minute,
	} {
		var (
			failing outage
			elapsed time.Duration
		)
		for elapsed < time.Hour && !failing.fail(time.Unix(0, 0).Add(elapsed)) {
			elapsed += attempt
		}
		assert.Equal(t, want, elapsed, "each attempt takes %s", attempt)
	}
}

func TestASuccessEndsAnOutage(t *testing.T) {
	var failing outage
	for hour := range 3 {
		began := time.Unix(0, 0).Add(time.Duration(hour) * time.Hour)
		for second := range 10 {
			assert.False(t, failing.fail(began.Add(time.Duration(second)*time.Second)))
		}
		failing.end()
	}
}
