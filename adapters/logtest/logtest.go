// Package logtest is the contract of command.Store, as a suite that every
// implementation must pass.
package logtest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/handlers/command"
)

// Subject is a new, empty log.
type Subject struct {
	Log  command.Store
	Mesh string
	// Reopen closes the log and opens it again.
	Reopen func() command.Store
}

type suite struct {
	Subject
	t *testing.T
}

// Run holds the logs that open returns to the contract.
func Run(t *testing.T, open func(*testing.T) Subject) {
	t.Helper()
	for name, test := range map[string]func(suite){
		"an empty log has nothing":                   suite.empty,
		"events come back as they went in":           suite.roundTrip,
		"a wrong revision stores nothing":            suite.wrongRevision,
		"an append is one run of one stream":         suite.malformedAppend,
		"streams with like names stay apart":         suite.likeNames,
		"of twenty writers at one revision one wins": suite.race,
		"followers see one order":                    suite.oneOrder,
		"following resumes after a position":         suite.resume,
		"following ends with its cause":              suite.followEnds,
		"large events fit":                           suite.large,
		"a mark lasts, and is no event":              suite.unfinished,
		"everything survives reopening":              suite.reopen,
	} {
		t.Run(name, func(t *testing.T) { test(suite{open(t), t}) })
	}
}

// Events makes one event for each text, with revisions that begin at from.
func Events(t *testing.T, stream event.Stream, from int64, texts ...string) []event.Event {
	t.Helper()
	events := make([]event.Event, len(texts))
	for i, text := range texts {
		var err error
		message := event.Message{Envelope: event.Envelope{Source: "/test", Type: "test", Data: codec.Raw(`"` + text + `"`)}}
		events[i], err = event.Seal(message, "id", event.Cause{}, event.Stamp{Stream: stream, Revision: from + int64(i), Actor: event.System})
		assert.NoError(t, err)
	}
	return events
}

func (s suite) stream(id string) event.Stream { return event.Category{Name: "test"}.Stream(s.Mesh, id) }

func (s suite) try(id string, from int64, texts ...string) (event.Position, error) {
	return s.Log.Append(s.t.Context(), Events(s.t, s.stream(id), from, texts...))
}

func (s suite) append(id string, from int64, texts ...string) event.Position {
	position, err := s.try(id, from, texts...)
	require.NoError(s.t, err)
	return position
}

func (s suite) read(id string, from int64) (all []event.Record) {
	for {
		records, err := s.Log.Read(s.t.Context(), s.stream(id), from+int64(len(all)), 100)
		require.NoError(s.t, err)
		if len(records) == 0 {
			return all
		}
		all = append(all, records...)
	}
}

var errEnough = errors.New("enough")

func (s suite) follow(after event.Position, count int) (all []event.Record) {
	ctx, cancel := context.WithTimeout(s.t.Context(), time.Minute)
	defer cancel()
	err := s.Log.Follow(ctx, after, func(records []event.Record) error {
		assert.NotEmpty(s.t, records)
		for _, record := range records {
			record.Shared = nil // It is a cache, and not stored.
			all = append(all, record)
		}
		if len(all) >= count {
			return errEnough
		}
		return nil
	})
	assert.ErrorIs(s.t, err, errEnough)
	return all
}

func (s suite) texts(records []event.Record) []string {
	texts := make([]string, len(records))
	for i, record := range records {
		e, err := event.Parse(record.Bytes)
		require.NoError(s.t, err)
		require.Equal(s.t, e.Ref(), record.Ref)
		texts[i] = strings.Trim(string(e.Data), `"`)
	}
	return texts
}

func (s suite) head() event.Position {
	head, err := s.Log.Head(s.t.Context())
	require.NoError(s.t, err)
	return head
}

func (s suite) last(id string) (event.Record, bool) {
	last, found, err := s.Log.Last(s.t.Context(), s.stream(id))
	require.NoError(s.t, err)
	return last, found
}

func (s suite) empty() {
	assert.Zero(s.t, s.head())
	assert.Empty(s.t, s.read("a", 0))
	_, found := s.last("a")
	assert.False(s.t, found)
}

func (s suite) roundTrip() {
	s.append("a", 0, "0", `\u0031<é>`)
	position := s.append("a", 2, "2", "3")

	records := s.read("a", 0)
	require.Equal(s.t, []string{"0", `\u0031<é>`, "2", "3"}, s.texts(records))
	assert.Equal(s.t, Events(s.t, s.stream("a"), 1, `\u0031<é>`)[0].Bytes, records[1].Bytes)
	assert.Equal(s.t, position, records[3].Position)
	assert.Equal(s.t, position, s.head())
	last, _ := s.last("a")
	assert.Equal(s.t, records[3], last)

	middle, err := s.Log.Read(s.t.Context(), s.stream("a"), 1, 2)
	require.NoError(s.t, err)
	assert.Equal(s.t, records[1:3], middle)
	assert.Empty(s.t, s.read("a", 9))
}

func (s suite) wrongRevision() {
	_, err := s.try("a", 1, "ahead of an empty stream")
	require.ErrorIs(s.t, err, event.ErrConflict)
	s.append("a", 0, "x", "y")
	for _, from := range []int64{0, 1, 3} {
		_, err := s.try("a", from, "x", "y", "z")
		require.ErrorIs(s.t, err, event.ErrConflict, "from %d", from)
	}
	// Equal bytes are another decision all the same, and must lose.
	_, err = s.try("a", 0, "x", "y")
	require.ErrorIs(s.t, err, event.ErrConflict)
	assert.Equal(s.t, []string{"x", "y"}, s.texts(s.read("a", 0)))
}

func (s suite) malformedAppend() {
	first := func() []event.Event { return Events(s.t, s.stream("a"), 0, "x") }
	for _, events := range [][]event.Event{
		nil,
		append(first(), Events(s.t, s.stream("b"), 1, "y")...),
		append(first(), Events(s.t, s.stream("a"), 2, "y")...),
	} {
		_, err := s.Log.Append(s.t.Context(), events)
		require.Error(s.t, err)
	}
	assert.Zero(s.t, s.head())
}

func (s suite) likeNames() {
	ids := []string{"a", "a-", "a:0", "aa", "A"}
	for _, id := range ids {
		s.append(id, 0, id)
	}
	for _, id := range ids {
		last, _ := s.last(id)
		assert.Equal(s.t, []string{id, id}, s.texts(append(s.read(id, 0), last)))
	}
}

func (s suite) race() {
	var writers sync.WaitGroup
	start := make(chan struct{})
	winners := make(chan string, 20)
	for i := range cap(winners) {
		writers.Go(func() {
			name := fmt.Sprint("writer ", i)
			<-start
			_, err := s.try("a", 0, name, name)
			if err == nil {
				winners <- name
				return
			}
			visible, errRead := s.Log.Read(s.t.Context(), s.stream("a"), 0, 2)
			if assert.ErrorIs(s.t, err, event.ErrConflict) && assert.NoError(s.t, errRead) {
				assert.Len(s.t, visible, 2, "a loser must be able to read what won")
			}
		})
	}
	close(start)
	writers.Wait()
	require.Len(s.t, winners, 1)
	winner := <-winners
	assert.Equal(s.t, []string{winner, winner}, s.texts(s.read("a", 0)))
}

func (s suite) oneOrder() {
	const writers, appends, total = 8, 25, 8 * 25 * 2
	var (
		group sync.WaitGroup
		live  []event.Record
	)
	group.Go(func() { live = s.follow(event.Position{}, total) })
	for writer := range writers {
		group.Go(func() {
			for i := range int64(appends) {
				_, err := s.try(fmt.Sprint("w", writer), 2*i, "first", "second")
				assert.NoError(s.t, err)
			}
		})
	}
	group.Wait()

	require.Len(s.t, live, total)
	assert.Equal(s.t, live, s.follow(event.Position{}, total))
	next := map[event.Stream]int64{}
	for i, record := range live {
		require.Equal(s.t, next[record.Stream], record.Revision)
		next[record.Stream]++
		if i > 0 {
			require.True(s.t, live[i-1].Position.Before(record.Position))
		}
	}
}

func (s suite) resume() {
	s.append("a", 0, "0", "1", "2")
	s.append("b", 0, "3")
	all := s.follow(event.Position{}, 4)
	assert.Equal(s.t, []string{"0", "1", "2", "3"}, s.texts(all))
	assert.Equal(s.t, all[2:], s.follow(all[1].Position, 2), "from inside an append")

	later := make(chan []event.Record)
	go func() { later <- s.follow(all[3].Position, 1) }()
	s.append("c", 0, "4")
	assert.Equal(s.t, []string{"4"}, s.texts(<-later))
}

func (s suite) followEnds() {
	s.append("a", 0, "x")
	ctx, cancel := context.WithCancel(s.t.Context())
	err := s.Log.Follow(ctx, event.Position{}, func([]event.Record) error {
		cancel()
		return nil
	})
	assert.ErrorIs(s.t, err, context.Canceled)
}

func (s suite) large() {
	text := strings.Repeat("x", 900<<10)
	for revision := range int64(4) {
		s.append("a", revision, text)
	}
	assert.True(s.t, slices.Equal([]string{text, text, text, text}, s.texts(s.read("a", 0))))
	assert.Len(s.t, s.follow(event.Position{}, 4), 4)
}

func (s suite) reopen() {
	s.append("a", 0, "0")
	position := s.append("b", 0, "1", "2")
	before := s.follow(event.Position{}, 3)

	s.Log = s.Reopen()
	assert.Equal(s.t, position, s.head())
	assert.Equal(s.t, before, s.follow(event.Position{}, 3))
	_, err := s.try("b", 1, "stale")
	require.ErrorIs(s.t, err, event.ErrConflict)
	assert.True(s.t, position.Before(s.append("b", 2, "3")))
}

func (s suite) unfinished() {
	position := s.append("a", 0, "0")
	marked := func() command.Job {
		job, err := s.Log.Unfinished(s.t.Context())
		require.NoError(s.t, err)
		return job
	}
	assert.Equal(s.t, command.NoJob, marked())
	for _, job := range []command.Job{command.CopyJob, command.HoldJob, command.NoJob} {
		require.NoError(s.t, s.Log.SetUnfinished(s.t.Context(), job))
		s.Log = s.Reopen()
		assert.Equal(s.t, job, marked())
		assert.Equal(s.t, position, s.head())
	}
}
