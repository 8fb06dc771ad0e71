package pebble

import (
	"sync"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// writeAheadCategory is how Pebble marks its write-ahead logs.
const writeAheadCategory vfs.DiskWriteCategory = "pebble-wal"

// watchedFS calls exit when a write-ahead log cannot be written or the folder synced. If that happens while Pebble changes
// to a new file, it panics with its locks held, and a caller that recovered would leave every append waiting.
type watchedFS struct {
	vfs.FS
	exit exitFunc
	// creating is held for reading while a file gets its name.
	creating *sync.RWMutex
}

// Create implements vfs.FS.
func (w watchedFS) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	w.creating.RLock()
	defer w.creating.RUnlock()
	file, err := w.FS.Create(name, category)
	if err != nil {
		return nil, err
	}
	return w.watch(file, category), nil
}

// ReuseForWrite implements vfs.FS.
func (w watchedFS) ReuseForWrite(old, name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	w.creating.RLock()
	defer w.creating.RUnlock()
	file, err := w.FS.ReuseForWrite(old, name, category)
	if err != nil {
		return nil, err
	}
	return w.watch(file, category), nil
}

// OpenDir implements vfs.FS.
func (w watchedFS) OpenDir(name string) (vfs.File, error) {
	dir, err := w.FS.OpenDir(name)
	if err != nil {
		return nil, err
	}
	return watchedDir{File: dir, exit: w.exit}, nil
}

// Unwrap implements vfs.FS.
func (w watchedFS) Unwrap() vfs.FS { return w.FS }

func (w watchedFS) watch(file vfs.File, category vfs.DiskWriteCategory) vfs.File {
	if category != writeAheadCategory {
		return file
	}
	return watchedFile{File: file, exit: w.exit}
}

type watchedFile struct {
	vfs.File
	exit exitFunc
}

// Write implements vfs.File.
func (f watchedFile) Write(p []byte) (int, error) {
	n, err := f.File.Write(p)
	return n, f.exit.on(err)
}

// SyncData implements vfs.File. Pebble syncs a write-ahead log in no other way.
func (f watchedFile) SyncData() error { return f.exit.on(f.File.SyncData()) }

// Close implements vfs.File.
func (f watchedFile) Close() error { return f.exit.on(f.File.Close()) }

type watchedDir struct {
	vfs.File
	exit exitFunc
}

// Sync implements vfs.File.
func (d watchedDir) Sync() error { return d.exit.on(d.File.Sync()) }
