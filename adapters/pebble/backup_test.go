package pebble

import (
	"io"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/parley/parley/domain/event"
)

func TestARestoredLogKeepsItsNumbersAndASnapshotItsMoment(t *testing.T) {
	aging := event.Category{Name: "beats", Lifespan: event.Aging}
	beats := aging.Stream("m", "a")
	records := []event.Record{
		{Ref: event.Ref{Stream: "m.control-main"}, Position: positionOf(1), Bytes: []byte("first")},
		{Ref: event.Ref{Stream: beats, Revision: 40}, Position: positionOf(90), Bytes: []byte("after a gap")},
	}
	disk := vfs.NewCrashableMem()
	options := Options{Dir: "log", Mesh: "m", Catalog: event.NewCatalog(aging), FS: disk, Logger: zerolog.Nop()}
	left := records
	require.NoError(t, Restore(t.Context(), options, func() (next event.Record, _ error) {
		if len(left) == 0 {
			return next, io.EOF
		}
		next, left = left[0], left[1:]
		return next, nil
	}))

	options.FS = disk.CrashClone(vfs.CrashCloneCfg{})
	require.ErrorContains(t, Restore(t.Context(), options, nil), "not empty")
	l, err := Open(options)
	require.NoError(t, err)
	defer func() { assert.NoError(t, l.Close()) }()
	var seen []event.Record
	require.NoError(t, l.Snapshot(t.Context(), func(record event.Record) error {
		next := event.Event{Stamp: event.Stamp{Stream: beats, Revision: 41 + int64(len(seen))}, Bytes: []byte("meanwhile")}
		position, err := l.Append(t.Context(), []event.Event{next})
		assert.Equal(t, positionOf(91+uint64(len(seen))), position)
		seen = append(seen, record)
		return err
	}))
	assert.Equal(t, records, seen)
}
