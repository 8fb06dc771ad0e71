package pebble_test

import (
	"fmt"
	"io"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/parley/parley/adapters/logtest"
	"github.com/parley/parley/adapters/pebble"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/mesh"
	"github.com/parley/parley/handlers/command"
)

func open(t *testing.T, dir string, fs vfs.FS) *pebble.Log {
	log, err := pebble.Open(pebble.Options{Dir: dir, Mesh: "m", FS: fs, Logger: zerolog.Nop()})
	require.NoError(t, err)
	return log
}

func stream(n int) event.Stream { return event.Stream(fmt.Sprint("m.test-", n)) }

const truncatable event.Stream = "m.keys-1"

// openTruncatable opens a log whose catalog lets the stream truncatable lose its oldest events.
func openTruncatable(t *testing.T, dir string, fs vfs.FS, logger zerolog.Logger) *pebble.Log {
	catalog := event.NewCatalog(event.Category{Name: "keys", Lifespan: event.Replaced})
	log, err := pebble.Open(pebble.Options{Dir: dir, Mesh: "m", FS: fs, Catalog: catalog, Logger: logger})
	require.NoError(t, err)
	return log
}

func TestContract(t *testing.T) {
	logtest.Run(t, func(t *testing.T) logtest.Subject {
		dir := t.TempDir()
		log := open(t, dir, nil)
		t.Cleanup(func() { assert.NoError(t, log.Close()) })
		return logtest.Subject{Log: log, Mesh: "m", Reopen: func() command.Store {
			require.NoError(t, log.Close())
			log = open(t, dir, nil)
			return log
		}}
	})
}

func TestAcknowledgedAppendsSurviveAPowerCut(t *testing.T) {
	disk := vfs.NewCrashableMem()
	log := open(t, "log", disk)
	defer func() { assert.NoError(t, log.Close()) }()
	for revision := range int64(20) {
		_, err := log.Append(t.Context(), logtest.Events(t, stream(0), revision, "x"))
		require.NoError(t, err)

		recovered := open(t, "log", disk.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: 0}))
		records, err := recovered.Read(t.Context(), stream(0), 0, 100)
		require.NoError(t, err)
		require.Len(t, records, int(revision)+1)
		require.NoError(t, recovered.Close())
	}
}

func TestAppendsShareAnFsyncAndStayHiddenUntilIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var (
			holding atomic.Bool
			fsyncs  atomic.Int64
			release = make(chan struct{})
		)
		log := open(t, "log", errorfs.Wrap(vfs.NewMem(), errorfs.InjectorFunc(func(op errorfs.Op) error {
			if (op.Kind == errorfs.OpFileSync || op.Kind == errorfs.OpFileSyncData) && strings.HasSuffix(op.Path, ".log") && holding.Load() {
				fsyncs.Add(1)
				<-release
			}
			return nil
		})))
		defer func() { assert.NoError(t, log.Close()) }()
		holding.Store(true)

		var writers sync.WaitGroup
		for n := range 50 {
			writers.Go(func() {
				_, err := log.Append(t.Context(), logtest.Events(t, stream(n), 0, "x"))
				assert.NoError(t, err)
			})
			synctest.Wait()
		}
		records, err := log.Read(t.Context(), stream(0), 0, 1)
		require.NoError(t, err)
		assert.Empty(t, records)
		_, found, err := log.Last(t.Context(), stream(0))
		require.NoError(t, err)
		assert.False(t, found)

		close(release)
		writers.Wait()
		assert.EqualValues(t, 2, fsyncs.Load(), "one for the first append, and one for the 49 that arrived during it")
	})
}

func TestALogBelongsToOneMesh(t *testing.T) {
	disk := vfs.NewMem()
	require.NoError(t, open(t, "log", disk).Close())
	_, err := pebble.Open(pebble.Options{Dir: "log", Mesh: "other", FS: disk, Logger: zerolog.Nop()})
	require.ErrorContains(t, err, `belongs to the mesh "m"`)
}

func TestAClosedLogRefuses(t *testing.T) {
	log := open(t, "log", vfs.NewMem())
	require.NoError(t, log.Close())
	_, err := log.Append(t.Context(), logtest.Events(t, stream(0), 0, "x"))
	require.ErrorContains(t, err, "closed")
	_, err = log.Read(t.Context(), stream(0), 0, 1)
	require.ErrorContains(t, err, "closed")
}

func TestOldHeartbeatsAreTrimmedButForTheLast(t *testing.T) {
	log, err := pebble.Open(pebble.Options{Dir: "log", Mesh: "m", FS: vfs.NewMem(), Catalog: event.NewCatalog(mesh.HeartbeatStreams), Retention: 20 * time.Millisecond, Logger: zerolog.Nop()})
	require.NoError(t, err)
	defer func() { assert.NoError(t, log.Close()) }()
	streams := []event.Stream{"m.heartbeats-a", "m.heartbeats-ab", "m.inbox-a"}
	for _, stream := range streams {
		_, err := log.Append(t.Context(), logtest.Events(t, stream, 0, "0", "1", "2"))
		require.NoError(t, err)
	}
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		var left []string
		_ = log.Follow(t.Context(), event.Position{}, func(records []event.Record) error {
			for _, record := range records {
				left = append(left, record.String())
			}
			return io.EOF
		})
		assert.Equal(c, []string{"m.heartbeats-a@2", "m.heartbeats-ab@2", "m.inbox-a@0", "m.inbox-a@1", "m.inbox-a@2"}, left)
	}, time.Minute, 10*time.Millisecond)
}
