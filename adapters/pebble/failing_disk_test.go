package pebble_test

import (
	"io"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/parley/parley/adapters/logtest"
	"github.com/parley/parley/adapters/pebble"
	"github.com/parley/parley/domain/event"
)

func TestAFlushThatNeverSucceedsEndsTheProcessWithTheReason(t *testing.T) {
	t.Parallel()
	for name, delay := range map[string]time.Duration{"failing at once": 0, "failing slowly": 2 * time.Second} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			output := lastWords(t, func() {
				flushFailing(t, func() error {
					time.Sleep(delay)
					return syscall.EIO
				})
			})
			assert.Contains(t, output, "the log cannot be written; check its disk and run this command again")
			assert.Contains(t, output, syscall.EIO.Error())
		})
	}
}

// flakyLog is a log whose disk fails as often as it is told to.
type flakyLog struct {
	*pebble.Log
	failures chan time.Duration
	revision int64
}

func openFlaky(t *testing.T, errorLog io.Writer) *flakyLog {
	failures := make(chan time.Duration, 2)
	disk := errorfs.Wrap(vfs.NewMem(), errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind != errorfs.OpCreate || !strings.HasSuffix(op.Path, ".sst") {
			return nil
		}
		select {
		case delay := <-failures:
			time.Sleep(delay)
			return syscall.EIO
		default:
			return nil
		}
	}))
	log := openTruncatable(t, "log", disk, zerolog.New(errorLog).Level(zerolog.ErrorLevel))
	t.Cleanup(func() { assert.NoError(t, log.Close()) })
	return &flakyLog{Log: log, failures: failures}
}

// flushAfter waits for a flush that succeeds after one failed attempt for each delay.
func (l *flakyLog) flushAfter(t *testing.T, delays ...time.Duration) {
	_, err := l.Append(t.Context(), logtest.Events(t, truncatable, l.revision, "dropped", "kept"))
	require.NoError(t, err)
	require.NoError(t, l.Truncate(t.Context(), event.Ref{Stream: truncatable, Revision: l.revision + 1}))
	l.revision += 2
	for _, delay := range delays {
		l.failures <- delay
	}
	_, err = l.Reclaim(t.Context())
	require.NoError(t, err)
	require.Empty(t, l.failures)
}

func TestADiskThatRecoveredIsGivenItsTimeAgain(t *testing.T) {
	t.Parallel()
	log := openFlaky(t, os.Stderr)
	log.flushAfter(t, 0, 10*time.Second)
	log.flushAfter(t, 0)

	records, err := log.Read(t.Context(), truncatable, 0, 10)
	require.NoError(t, err)
	assert.Len(t, records, 1)
}

// errorCounter counts the errors that are logged, and discards the text.
type errorCounter struct{ atomic.Int64 }

func (c *errorCounter) Write(line []byte) (int, error) {
	c.Add(1)
	return len(line), nil
}

func TestAFlushThatKeepsFailingIsNotLoggedEachTime(t *testing.T) {
	var logged errorCounter
	log := openFlaky(t, &logged)
	began := time.Now()
	for range 10 {
		log.flushAfter(t, 0, 0)
	}
	assert.Positive(t, logged.Load())
	assert.LessOrEqual(t, logged.Load(), 1+int64(time.Since(began)/(10*time.Second)), "at most one line in ten seconds")
}
