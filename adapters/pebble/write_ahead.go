package pebble

import "github.com/cockroachdb/pebble/v2/vfs"

// writeAheadCategory is how Pebble marks its write-ahead logs.
const writeAheadCategory vfs.DiskWriteCategory = "pebble-wal"

// watchedFS calls exit when a write-ahead log cannot be written. If that happens while Pebble changes to
// a new one, it panics with its locks held, and a caller that recovered would leave every append waiting.
type watchedFS struct {
	vfs.FS
	exit func(error)
}

// Create implements vfs.FS.
func (w watchedFS) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	file, err := w.FS.Create(name, category)
	if err != nil {
		return nil, err
	}
	return w.watch(file, category), nil
}

// ReuseForWrite implements vfs.FS.
func (w watchedFS) ReuseForWrite(old, name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	file, err := w.FS.ReuseForWrite(old, name, category)
	if err != nil {
		return nil, err
	}
	return w.watch(file, category), nil
}

// Unwrap implements vfs.FS.
func (w watchedFS) Unwrap() vfs.FS { return w.FS }

func (w watchedFS) watch(file vfs.File, category vfs.DiskWriteCategory) vfs.File {
	if category != writeAheadCategory {
		return file
	}
	return watchedFile{File: file, exit: w.exit}
}

// watchedFile covers the calls on a write-ahead log whose failure Pebble cannot survive.
type watchedFile struct {
	vfs.File
	exit func(error)
}

// Write implements vfs.File.
func (f watchedFile) Write(p []byte) (int, error) {
	n, err := f.File.Write(p)
	return n, f.check(err)
}

// SyncData implements vfs.File.
func (f watchedFile) SyncData() error { return f.check(f.File.SyncData()) }

// Close implements vfs.File.
func (f watchedFile) Close() error { return f.check(f.File.Close()) }

func (f watchedFile) check(err error) error {
	if err != nil {
		f.exit(err)
	}
	return err
}
