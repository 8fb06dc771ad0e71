package pebble

import (
	"errors"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// files is the log's file system. Pebble keeps old write-ahead logs to write over, which makes an
// fsync cheaper, and leaves in them what was since deleted. This lets them be emptied all the same.
type files struct {
	vfs.FS
	dir string

	mu sync.Mutex
	// replacing makes each new write-ahead log a new file.
	replacing bool
}

// ReuseForWrite implements vfs.FS.
func (f *files) ReuseForWrite(old, name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	// Emptying a file removes it first, and may have found no room for the new one.
	if _, err := f.Stat(old); errors.Is(err, os.ErrNotExist) {
		return f.Create(name, category)
	}
	if !f.replacing {
		return f.FS.ReuseForWrite(old, name, category)
	}
	if err := f.FS.Remove(old); err != nil {
		return nil, err
	}
	return f.Create(name, category)
}

// Remove implements vfs.FS.
func (f *files) Remove(name string) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.FS.Remove(name)
}

// Unwrap implements vfs.FS.
func (f *files) Unwrap() vfs.FS { return f.FS }

// replaceLogs empties every write-ahead log that there is now, once flush has made them all obsolete.
func (f *files) replaceLogs(flush func() error) error {
	f.mu.Lock()
	f.replacing = true
	names, err := f.List(f.dir)
	f.mu.Unlock()
	if err == nil {
		err = flush()
	}

	f.mu.Lock()
	defer f.mu.Unlock()
	f.replacing = false
	if err != nil {
		return err
	}
	for _, name := range slices.DeleteFunc(names, func(name string) bool { return !strings.HasSuffix(name, ".log") }) {
		if err := f.empty(f.PathJoin(f.dir, name)); err != nil {
			return err
		}
	}
	return nil
}

// empty leaves a file of that name if there was one, since Pebble may mean to reuse it.
func (f *files) empty(path string) error {
	if _, err := f.Stat(path); errors.Is(err, os.ErrNotExist) {
		return nil
	}
	file, err := f.Create(path, vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}
