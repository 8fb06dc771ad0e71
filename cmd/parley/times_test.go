package main

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTimesAsPeopleTypeThem(t *testing.T) {
	now := time.Date(2030, time.March, 10, 12, 0, 0, 0, time.FixedZone("", 3600))
	for text, want := range map[string]string{
		"2030-01-31": "2030-01-31T23:59:59.999999+01:00", "2030-01-31T09:00:00.5Z": "2030-01-31T09:00:00.5Z", "2030-01-31 09:00": "2030-01-31T09:00:00+01:00",
		"24h": "2030-03-09T12:00:00+01:00", "7d": "2030-03-03T12:00:00+01:00",
	} {
		at, err := parseMoment(text, true, now)
		require.NoError(t, err)
		assert.Equal(t, want, at.Format(time.RFC3339Nano))
	}
	for _, text := range []string{"", "yesterday", "01/02/2030", "2030-02-30", "-1h", "7"} {
		_, err := parseMoment(text, false, now)
		assert.Error(t, err, text)
	}
}
