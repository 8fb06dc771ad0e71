package main

import (
	"regexp"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/transparency-dev/merkle/rfc6962"
	"github.com/transparency-dev/merkle/testonly"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/parley/parley/adapters/evidence"
)

// A moment reads back as it is shown. Only a date has an end apart from its beginning, and it is that day's.
func FuzzMoment(f *testing.F) {
	for _, text := range []string{"2030-03-31", "2030-09-08", "2030-01-31t09:00:00,5z", "2030-03-31 02:30", "65535d", "1h30m", "-1h", "d"} {
		f.Add(text)
	}
	// Its clocks change at midnight.
	zone, err := time.LoadLocation("America/Santiago")
	require.NoError(f, err)
	now, date := time.Date(2030, time.March, 10, 12, 0, 0, 0, zone), regexp.MustCompile(`^\d{4}-\d\d-\d\d$`)
	f.Fuzz(func(t *testing.T, text string) {
		begin, wantErr := parseMoment(text, false, now)
		end, err := parseMoment(text, true, now)
		require.Equal(t, wantErr, err)
		if err != nil {
			return
		}
		if date.MatchString(text) {
			day := func(at time.Time) string { return at.Format(time.DateOnly) }
			require.Equal(t, []string{text, text}, []string{day(begin), day(end)})
			require.NotContains(t, []string{day(begin.Add(-time.Microsecond)), day(end.Add(time.Microsecond))}, text)
		} else {
			require.True(t, begin.Equal(end))
			require.True(t, strings.Contains(text, ":") || !begin.After(now), "what was ago lies ahead")
		}
		// RFC 3339 has neither the seconds of old local times nor a year before 0.
		if shown := begin.UTC(); shown.Year() >= 0 && shown.Year() <= 9999 {
			again, err := parseMoment(shown.Format(time.RFC3339Nano), true, now)
			require.NoError(t, err)
			require.True(t, again.Equal(begin))
		}
	})
}

// An export verifies if and only if it differs from its events in no more than an editor would add.
// The tree's hash comes from another implementation of RFC 6962.
func FuzzVerifyExport(f *testing.F) {
	events := []string{`{"a":1}`, `{"b":" "}`, `{}`}
	whole := strings.Join(events, "\n")
	for _, file := range []string{whole, "\ufeff" + strings.Join(events, " \r\n\n"), whole + "\n{}", "\n\ufeff" + whole, strings.Join(events, "\r"), ""} {
		f.Add(file)
	}
	theirs := testonly.New(rfc6962.DefaultHasher)
	for _, e := range events {
		theirs.AppendData([]byte(e))
	}
	tree, earlier := tlog.Tree{N: 3, Hash: tlog.Hash(theirs.Hash())}, tlog.Tree{N: 2, Hash: tlog.Hash(theirs.HashAt(2))}
	edited := regexp.MustCompile(`^\x{feff}?[ \t\r\n]*` + strings.ReplaceAll(regexp.QuoteMeta(whole), "\n", `[ \t]*[\r\n][ \t\r\n]*`) + `[ \t\r\n]*$`)
	f.Fuzz(func(t *testing.T, file string) {
		if strings.HasPrefix(file, "\xff\xfe") || strings.HasPrefix(file, "\xfe\xff") {
			t.Skip("the pattern does not describe UTF-16")
		}
		err := evidence.VerifyEvents(strings.NewReader(file), evidence.NewKeyring(evidence.KeyLines(fstest.MapFS{})), tree, earlier)
		require.Equal(t, edited.MatchString(file), err == nil, "%v", err)
	})
}
