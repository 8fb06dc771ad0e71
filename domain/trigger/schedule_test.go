package trigger

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/parley/parley/domain/domaintest"
	"github.com/parley/parley/domain/fault"
)

func at(t *testing.T, text string) time.Time {
	parsed, err := time.Parse(time.RFC3339, text)
	require.NoError(t, err)
	return parsed.UTC()
}

func TestTicksFollowTheLocalClock(t *testing.T) {
	for name, example := range map[string]struct{ schedule, after, ticks string }{
		"a time that is skipped fires once": {"30 2 * * *", "2030-03-30T12:00:00+01:00", "2030-03-31T03:30:00+02:00 2030-04-01T02:30:00+02:00"},
		"a time that repeats fires once":    {"30 2 * * *", "2030-10-26T12:00:00+02:00", "2030-10-27T02:30:00+01:00 2030-10-28T02:30:00+01:00"},
		"an hourly job misses no hour":      {"0 * * * *", "2030-10-27T01:30:00+02:00", "2030-10-27T02:00:00+02:00 2030-10-27T02:00:00+01:00"},
		"an interval is the same for all":   {"@every 10m", "2030-01-01T00:03:07Z", "2030-01-01T00:10:00Z 2030-01-01T00:20:00Z"},
	} {
		timetable, err := Settings{Schedule: example.schedule, Timezone: "Europe/Berlin"}.Timetable()
		require.NoError(t, err)
		tick := at(t, example.after)
		for want := range strings.FieldsSeq(example.ticks) {
			tick = timetable.Next(tick)
			assert.Equal(t, at(t, want), tick, name)
		}
	}
}

func TestOnlyTheLatestMissedTickIsOwed(t *testing.T) {
	timetable, err := Settings{Schedule: "0 9 * * *"}.Timetable()
	require.NoError(t, err)
	now := at(t, "2030-06-10T08:00:00Z")
	assert.Equal(t, at(t, "2030-06-09T09:00:00Z"), timetable.Latest(now.AddDate(-3, 0, 0), now))
	assert.Zero(t, timetable.Latest(at(t, "2030-06-09T09:00:00Z"), now))
}

func TestABadScheduleIsRefused(t *testing.T) {
	for _, schedule := range []string{"", "daily", "61 * * * *", "0 0 30 2 *", "TZ=Nowhere", "CRON_TZ=UTC * * * * *"} {
		_, err := Settings{Schedule: schedule}.Timetable()
		domaintest.RequireRefusal(t, err, fault.InvalidField, "schedule")
	}
	_, err := Settings{Schedule: "@daily", Timezone: "Local"}.Timetable()
	domaintest.RequireRefusal(t, err, fault.InvalidField, "timezone")
}

func TestSchedulesAsCrontabTakesThem(t *testing.T) {
	saturday := time.Date(2030, time.January, 5, 10, 0, 0, 0, time.UTC)
	for _, schedule := range []string{"0 9 * * 7", "0 9 * * 1-7", "0 9 * * 2,7"} {
		table, err := Settings{Schedule: schedule}.Timetable()
		require.NoError(t, err)
		assert.Equal(t, time.Sunday, table.Next(saturday).Weekday(), schedule)
	}
	for _, schedule := range []string{"@every 0s", "@every -5s"} {
		_, err := Settings{Schedule: schedule}.Timetable()
		assert.ErrorContains(t, err, "at least 1s")
	}
}
