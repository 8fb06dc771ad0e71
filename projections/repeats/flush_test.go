package repeats_test

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/projections/engine"
	"github.com/parley/parley/projections/repeats"
)

const (
	stream = event.Stream("m.messages-agent:ann")
	// messages are more than the index keeps in memory.
	messages = 400_000
	patience = time.Minute
)

var end = event.Position{Commit: messages}

// longLog hands over its messages until one is refused, whatever becomes of the context meanwhile.
type longLog struct{ engine.Source }

func (longLog) Follow(ctx context.Context, after event.Position, handle func([]event.Record) error) error {
	for number := after.Commit; number < messages; {
		page := make([]event.Record, 1000)
		for i := range page {
			message := &event.Event{Envelope: event.Envelope{Source: "/billing", Type: "invoice.paid", ID: strconv.FormatUint(number, 10)}}
			page[i] = event.Record{Ref: event.Ref{Stream: stream, Revision: int64(number)}, Position: event.Position{Commit: number + 1}, Shared: &event.Shared{Sealed: message}}
			number++
		}
		if err := handle(page); err != nil {
			return err
		}
	}
	<-ctx.Done()
	return ctx.Err()
}

// runOnFullDisk returns once a flush has failed. stop ends the index, as a server that is told to stop does.
func runOnFullDisk(t *testing.T) (index *repeats.Index, makeRoom, stop func()) {
	var hasRoom atomic.Bool
	failed := make(chan struct{})
	fail := sync.OnceFunc(func() { close(failed) })
	disk := errorfs.Wrap(vfs.NewMem(), errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind != errorfs.OpFileWrite || !strings.HasSuffix(op.Path, ".sst") || hasRoom.Load() {
			return nil
		}
		fail()
		return syscall.ENOSPC
	}))
	index, err := repeats.Open(t.Context(), longLog{}, repeats.Options{Dir: t.TempDir(), FS: disk, Logger: zerolog.Nop()})
	require.NoError(t, err)

	ctx, cancel := context.WithCancel(t.Context())
	closed := make(chan struct{})
	go func() {
		defer close(closed)
		assert.NoError(t, index.Run(ctx))
		assert.NoError(t, index.Close())
	}()
	await(t, failed, "no flush was tried")
	return index, func() { hasRoom.Store(true) }, func() {
		cancel()
		await(t, closed, "the index did not stop")
	}
}

func await(t *testing.T, done <-chan struct{}, otherwise string) {
	t.Helper()
	select {
	case <-done:
	case <-time.After(patience):
		t.Fatal(otherwise)
	}
}

func TestAnIndexOnAFullDiskStopsWhenTold(t *testing.T) {
	index, _, stop := runOnFullDisk(t)
	stop()
	assert.False(t, index.Holds(end), "what cannot be flushed has a bound")
}

func TestAnIndexOnAFullDiskGoesOnOnceThereIsRoom(t *testing.T) {
	index, makeRoom, stop := runOnFullDisk(t)
	defer stop()
	assert.Eventually(t, func() bool {
		ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		return errors.Is(index.Await(ctx, end), fault.Unavailable)
	}, patience, time.Millisecond, "a wait names the disk")
	makeRoom()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	require.NoError(t, index.Await(ctx, end))
	for _, number := range []int64{0, messages / 2, messages - 1} {
		revisions, err := index.OfIdentity(stream, "/billing", strconv.FormatInt(number, 10))
		require.NoError(t, err)
		assert.Equal(t, []int64{number}, revisions)
	}
}
