package output

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/parley/parley/domain/call"
	"github.com/parley/parley/domain/domaintest"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
)

var (
	now     = domaintest.Epoch
	running = call.Call{ID: "c", StartedAt: now}
	paced   = now.Add(writeInterval)
)

func writing(attempt, offset int, text string) func(Output) ([]event.Fact, error) {
	return func(o Output) ([]event.Fact, error) {
		return o.Write(running, Write{attempt, &offset, text}, time.Hour, now)
	}
}

func TestWriting(t *testing.T) {
	begun := domaintest.Facts(Written{Progress{"c", 1, 2, 2, 1, now}, "é"})
	nearlyFull := Progress{"c", 1, 2, maxBytes - 2, 1, now}
	full := Progress{"c", 1, 3, maxBytes - 1, 2, paced}
	truncated := domaintest.Facts(Truncated{full})
	domaintest.Run(t, []domaintest.Scenario[Output]{
		{Name: "a repeat adds nothing", Given: begun, When: writing(1, 0, "é")},
		{Name: "a longer repeat adds the rest", Given: begun, When: writing(1, 0, "ét"), Then: domaintest.Facts(Written{Progress{"c", 1, 3, 3, 2, paced}, "t"})},
		{Name: "no byte is skipped", Given: begun, When: writing(1, 3, "x"), Refused: fault.InvalidField, Field: "offset"},
		{Name: "nor at the start", When: writing(1, 3, "x"), Refused: fault.InvalidField, Field: "offset"},
		{Name: "no character is split", Given: begun, When: writing(1, 1, "é"), Refused: fault.InvalidField, Field: "offset"},
		{Name: "an attempt begins at 0", Given: begun, When: writing(2, 0, "x"), Then: domaintest.Facts(Written{Progress{"c", 2, 1, 3, 2, paced}, "x"})},
		{
			Name: "an earlier attempt cannot follow", Given: domaintest.Facts(Written{Progress{Attempt: 2}, "x"}),
			When: writing(1, 0, "x"), Refused: fault.StaleAttempt, Field: "attempt",
		},
		{
			Name: "the limit falls between characters", Given: domaintest.Facts(Rested{nearlyFull}),
			When: writing(1, 2, "aé"), Then: domaintest.Facts(Written{full, "a"}, Truncated{full}),
		},
		{Name: "that write can be repeated", Given: truncated, When: writing(1, 2, "aé")},
		{Name: "the next is refused", Given: truncated, When: writing(1, 5, "b"), Refused: fault.LimitReached},
		{
			Name: "writes are counted too", Given: domaintest.Facts(Rested{Progress{"c", 1, 2, 2, maxWrites, now}}),
			When: writing(2, 0, "x"), Then: domaintest.Facts(Truncated{Progress{"c", 2, 0, 2, maxWrites, now}}),
		},
		{
			Name: "output that has all aged out goes on",
			When: func(o Output) ([]event.Fact, error) {
				return o.Write(call.Call{ID: "c", StartedAt: now.Add(-time.Hour)}, Write{1, new(9), "x"}, time.Hour, now)
			},
			Then: domaintest.Facts(Written{Progress{"c", 1, 10, 10, 1, paced}, "x"}),
		},
	})
}

func TestAfterABurstWritesAreHeldToTheRate(t *testing.T) {
	var o Output
	for range writeBurst + 1 {
		facts, err := o.Write(running, Write{Text: "x"}, time.Hour, now)
		require.NoError(t, err)
		o = domaintest.Fold[Output](facts...)
	}
	_, err := o.Write(running, Write{Text: "x"}, time.Hour, now)
	domaintest.RequireRefusal(t, err, fault.RateLimited, "")
	assert.Equal(t, writeInterval, o.Delay(now))
	_, err = o.Write(running, Write{Text: "x"}, time.Hour, now.Add(writeInterval))
	assert.NoError(t, err)
}

func TestAStreamRestsOnce(t *testing.T) {
	at := Progress{CallID: "c", Attempt: 1, End: 1}
	assert.Equal(t, domaintest.Facts(Rested{at}), domaintest.Fold[Output](Written{at, "x"}).Rest())
	assert.Empty(t, domaintest.Fold[Output](Rested{at}).Rest())
}

func TestAReaderResumesBehindAnyItem(t *testing.T) {
	// The first event has aged out.
	stream := domaintest.Facts(nil,
		Written{Progress{Attempt: 1, End: 4}, "cd"}, Rested{Progress{Attempt: 1, End: 4}}, Written{Progress{Attempt: 1, End: 5}, "e"},
		Written{Progress{Attempt: 3, End: 1}, "A"}, Truncated{Progress{Attempt: 3, End: 1}})
	read := func(after string) []Item {
		cursor, err := ParseCursor("after", after)
		require.NoError(t, err)
		r := Reading{Cursor: cursor}
		for revision := max(1, cursor.Next); revision < int64(len(stream)); revision++ {
			r.Take(event.Event{Fact: stream[revision], Stamp: event.Stamp{Revision: revision}})
		}
		r.CatchUp(call.Call{Status: call.StatusSucceeded, Attempt: 4})
		return append([]Item{}, r.Items()...)
	}
	all := read("")
	var story []string
	for i, item := range all {
		story = append(story, item.Type+item.Text)
		assert.Equal(t, all[i+1:], read(item.Cursor))
	}
	assert.Equal(t, "gap textcde restart textA truncated restart", strings.Join(story, " "))
	assert.Empty(t, read("4-4-0"), "a late write of an attempt that is over is left out")
}

func FuzzParseCursor(f *testing.F) {
	for _, seed := range []string{"end", "0-1-0", "7-2-4096", "-1-1-0", "1-1-1x", "01-1-1", "9223372036854775807-1-0"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		cursor, err := ParseCursor("after", text)
		if err != nil {
			domaintest.RequireRefusal(t, err, fault.InvalidCursor, "after")
		} else if text != "" {
			assert.Equal(t, text, cursor.String())
			assert.GreaterOrEqual(t, cursor.Next+1, int64(1))
		}
	})
}

func TestOutputAgesOutOnANodeThatKeepsAllElse(t *testing.T) {
	const week = 7 * 24 * time.Hour
	assert.Equal(t, week, Streams.Retention(0))
	assert.Equal(t, week, Streams.Retention(2*week))
	assert.Equal(t, time.Hour, Streams.Retention(time.Hour))
	assert.Zero(t, call.RenewalStreams.Retention(0))
}
