// Package packagehost is the machine that packages run on: it fetches their files, builds and starts them, and keeps their logs.
//
// Each install has a folder of its own:
//
//	builds/RELEASE/       the source, built in place
//	builds/RELEASE.done   is there once that has succeeded
//	data/                 the package's own
//	logs/
package packagehost

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/parley/parley/domain/packaging"
	"github.com/parley/parley/handlers/packages"
)

// maxBuilds is how many run at once.
const maxBuilds = 4

// Options say where a host keeps its files, and what it offers.
type Options struct {
	Dir string
	// Private is a folder that is never copied, even from inside a source, since it has the server's keys.
	Private      string
	Catalogue    Catalogue
	BuildTimeout time.Duration
}

// Host implements packages.Host.
type Host struct {
	Options
	builds *semaphore.Weighted
}

// New touches no file.
func New(options Options) *Host { return &Host{options, semaphore.NewWeighted(maxBuilds)} }

// Catalogue lists the packages that come with Parley.
func (h *Host) Catalogue() ([]packaging.Manifest, error) { return h.Options.Catalogue.manifests() }

// Inspect reads a source, and runs nothing of it.
func (h *Host) Inspect(ctx context.Context, source packaging.Source) (packaging.Contents, error) {
	return h.fetch(ctx, source, "", "")
}

// Open returns the place of one install.
func (h *Host) Open(install string, written func()) packages.Workspace {
	dir := filepath.Join(h.Dir, install)
	return &workspace{host: h, dir: dir, log: &logFile{dir: filepath.Join(dir, "logs"), written: written}, building: semaphore.NewWeighted(1)}
}

// Remove removes the place of one install.
func (h *Host) Remove(install string) error { return os.RemoveAll(filepath.Join(h.Dir, install)) }

// KeepOnly removes the places of all other installs, and the clones that a killed server has left.
func (h *Host) KeepOnly(installs map[string]bool) error {
	return removeAllBut(h.Dir, func(entry fs.DirEntry) bool { return installs[entry.Name()] || isCloneInUse(entry) })
}

func removeAllBut(dir string, keep func(fs.DirEntry) bool) error {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		if !keep(entry) {
			err = errors.Join(err, os.RemoveAll(filepath.Join(dir, entry.Name())))
		}
	}
	return err
}
