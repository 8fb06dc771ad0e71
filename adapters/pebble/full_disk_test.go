package pebble_test

import (
	"context"
	"errors"
	"os"
	"os/exec"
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

// failingTables makes each write to a table fail with what failure returns.
func failingTables(disk vfs.FS, failure func() error) vfs.FS {
	return errorfs.Wrap(disk, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind == errorfs.OpFileWrite && strings.HasSuffix(op.Path, ".sst") {
			return failure()
		}
		return nil
	}))
}

func TestOpeningOnAFullDiskFailsAtOnceAndLosesNothing(t *testing.T) {
	disk := vfs.NewCrashableMem()
	log := open(t, "log", disk)
	_, err := log.Append(t.Context(), logtest.Events(t, stream(0), 0, "x"))
	require.NoError(t, err)
	require.NoError(t, log.Close())

	var failures atomic.Int64
	full := failingTables(disk, func() error {
		// Room appears in the end, so that a log that keeps trying fails this test and does not hang it.
		if failures.Add(1) > 100 {
			return nil
		}
		return syscall.ENOSPC
	})
	_, err = pebble.Open(pebble.Options{Dir: "log", Mesh: "m", FS: full, Logger: zerolog.Nop()})
	require.ErrorIs(t, err, syscall.ENOSPC)

	log = open(t, "log", disk.CrashClone(vfs.CrashCloneCfg{}))
	defer func() { assert.NoError(t, log.Close()) }()
	records, err := log.Read(t.Context(), stream(0), 0, 10)
	require.NoError(t, err)
	assert.Len(t, records, 1)
}

func TestOpeningWithNoRoomForAWriteAheadLogFailsWithTheReason(t *testing.T) {
	full := errorfs.Wrap(vfs.NewMem(), errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind == errorfs.OpCreate && strings.HasSuffix(op.Path, ".log") {
			return syscall.ENOSPC
		}
		return nil
	}))
	_, err := pebble.Open(pebble.Options{Dir: "log", Mesh: "m", FS: full, Logger: zerolog.Nop()})
	require.ErrorIs(t, err, syscall.ENOSPC)
}

// lastWords runs the test again to call fail, since the process that has the log must exit.
func lastWords(t *testing.T, fail func()) string {
	const childVariable = "PARLEY_TEST_FULL_DISK"
	if os.Getenv(childVariable) != "" {
		fail()
		select {}
	}

	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	child := exec.CommandContext(ctx, os.Args[0], "-test.run=^"+t.Name()+"$", "-test.timeout=2m")
	child.Env = append(os.Environ(), childVariable+"=1")
	output, err := child.CombinedOutput()
	require.EqualError(t, err, "exit status 1", "%.1000s", output)
	return string(output)
}

func assertEndsForLackOfRoom(t *testing.T, fill func()) {
	output := lastWords(t, fill)
	assert.Contains(t, output, "the log cannot be written; make room and run this command again")
	assert.Contains(t, output, syscall.ENOSPC.Error())
}

// flushFailing causes a flush, each attempt at which fails.
func flushFailing(t *testing.T, failure func() error) {
	disk := failingTables(vfs.NewMem(), failure)
	log, err := pebble.Open(pebble.Options{Dir: "log", Mesh: "m", FS: disk, Logger: zerolog.New(os.Stderr)})
	require.NoError(t, err)
	// One append that is larger than a memtable causes a flush.
	_, err = log.Append(t.Context(), logtest.Events(t, stream(0), 0, strings.Repeat("x", 17<<20)))
	require.NoError(t, err)
}

func TestAFlushThatFindsNoRoomEndsTheProcessWithTheReason(t *testing.T) {
	assertEndsForLackOfRoom(t, func() { flushFailing(t, func() error { return syscall.ENOSPC }) })
}

// reusingDisk makes a new file in place of a reused one, into which errorfs would inject nothing.
type reusingDisk struct {
	vfs.FS
	reused atomic.Bool
}

func (d *reusingDisk) ReuseForWrite(old, name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	d.reused.Store(true)
	if err := d.Remove(old); err != nil {
		return nil, err
	}
	return d.Create(name, category)
}

func TestAWriteAheadLogThatFindsNoRoomEndsTheProcessWithTheReason(t *testing.T) {
	for name, failing := range map[string]struct {
		kind   errorfs.OpKind
		suffix string
		reused bool
	}{
		"ending the old one":   {kind: errorfs.OpFileWrite, suffix: ".log"},
		"ending a reused one":  {kind: errorfs.OpFileWrite, suffix: ".log", reused: true},
		"syncing the old one":  {kind: errorfs.OpFileSyncData, suffix: ".log"},
		"creating the new one": {kind: errorfs.OpCreate, suffix: ".log"},
		"syncing their folder": {kind: errorfs.OpFileSync, suffix: "folder"},
	} {
		t.Run(name, func(t *testing.T) {
			assertEndsForLackOfRoom(t, func() {
				var full atomic.Bool
				disk := &reusingDisk{FS: errorfs.Wrap(vfs.NewMem(), errorfs.InjectorFunc(func(op errorfs.Op) error {
					if full.Load() && op.Kind == failing.kind && strings.HasSuffix(op.Path, failing.suffix) {
						return syscall.ENOSPC
					}
					return nil
				}))}
				log := openTruncatable(t, "folder", disk, zerolog.New(os.Stderr))
				var revision int64
				add := func(text string) {
					_, err := log.Append(t.Context(), logtest.Events(t, truncatable, revision, text))
					require.NoError(t, err)
					revision++
				}
				add("dropped")
				for failing.reused && !disk.reused.Load() {
					add(strings.Repeat("x", 1<<20))
				}
				require.NoError(t, log.Truncate(t.Context(), event.Ref{Stream: truncatable, Revision: 1}))

				// Reclaiming begins a new write-ahead log.
				full.Store(true)
				_, err := log.Reclaim(t.Context())
				require.FailNow(t, "the process went on", "%v", err)
			})
		})
	}
}

func TestAFolderThatCannotBeSyncedEndsTheProcessWithTheReason(t *testing.T) {
	assertEndsForLackOfRoom(t, func() {
		// Pebble syncs the folder after it has marked a new manifest.
		var marked atomic.Bool
		full := errorfs.Wrap(vfs.NewMem(), errorfs.InjectorFunc(func(op errorfs.Op) error {
			if strings.Contains(op.Path, "marker.manifest") {
				marked.Store(true)
			} else if marked.Load() && op.Kind == errorfs.OpFileSync {
				return syscall.ENOSPC
			}
			return nil
		}))
		_, err := pebble.Open(pebble.Options{Dir: "log", Mesh: "m", FS: full, Logger: zerolog.New(os.Stderr)})
		require.FailNow(t, "the process went on", "%v", err)
	})
}

// lossyDisk fails to create one file that exists, having removed it, as a full disk may.
type lossyDisk struct {
	vfs.FS
	failed atomic.Bool
}

func (d *lossyDisk) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	if _, err := d.Stat(name); err == nil && strings.HasSuffix(name, ".log") && d.failed.CompareAndSwap(false, true) {
		return nil, errors.Join(syscall.ENOSPC, d.Remove(name))
	}
	return d.FS.Create(name, category)
}

func TestReclaimingThatFoundNoRoomWorksOnceThereIsRoom(t *testing.T) {
	log := openTruncatable(t, "log", &lossyDisk{FS: vfs.NewMem()}, zerolog.Nop())
	defer func() { assert.NoError(t, log.Close()) }()
	_, err := log.Append(t.Context(), logtest.Events(t, truncatable, 0, "dropped", "kept"))
	require.NoError(t, err)
	require.NoError(t, log.Truncate(t.Context(), event.Ref{Stream: truncatable, Revision: 1}))

	_, err = log.Reclaim(t.Context())
	require.ErrorIs(t, err, syscall.ENOSPC)
	gone, err := log.Reclaim(t.Context())
	require.NoError(t, err)
	assert.True(t, gone)
}
