// Package datadir is the data folder: its lock, its format version and the two
// secrets that are kept as files.
package datadir

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/gofrs/flock"
	"github.com/natefinch/atomic"

	"github.com/parley/parley/internal/textfile"
)

// Format is the version of the folder's layout and of the embedded log's keys.
const Format = 1

// Dir is a data folder.
type Dir string

// Log is the folder of the embedded log.
func (d Dir) Log() string { return d.path("log") }

// Views is the file of the views.
func (d Dir) Views() string { return d.path("views.db") }

// Cache is the folder of what else a node has worked out from the log.
func (d Dir) Cache() string { return d.path("cache") }

// NodeID names the node that has this folder, and stays the same when that starts again.
func (d Dir) NodeID() (string, error) {
	path := d.path("node")
	id, err := readLine(path)
	if !errors.Is(err, fs.ErrNotExist) {
		return id, err
	}
	host, _ := os.Hostname() // It is only there for people.
	id = host + "/" + strings.ToLower(rand.Text()[:8])
	return id, writeLine(path, id)
}

// AdminTokenFile holds the token of the admin key that the server made.
func (d Dir) AdminTokenFile() string { return d.path("admin.token") }

func (d Dir) path(name string) string { return filepath.Join(string(d), name) }

func (d Dir) lock() (*flock.Flock, error) {
	if err := os.MkdirAll(string(d), 0o700); err != nil {
		return nil, fmt.Errorf("create the data folder: %w", err)
	}
	lock := flock.New(d.path("lock"))
	locked, err := lock.TryLock()
	if err != nil {
		return nil, fmt.Errorf("lock the data folder: %w", err)
	}
	if !locked {
		return nil, fmt.Errorf("the data folder %s is in use by another parley process; stop it, or choose another folder", d)
	}
	return lock, nil
}

// Claim creates the folder if need be, and locks it until release is called or
// the process ends.
func (d Dir) Claim() (release func() error, err error) {
	lock, err := d.lock()
	if err != nil {
		return nil, err
	}
	if err := d.checkNotRestoring(); err != nil {
		return nil, errors.Join(err, lock.Unlock())
	}
	if err := d.checkFormat(); err != nil {
		return nil, errors.Join(err, lock.Unlock())
	}
	// The data folder may have existed already and be readable by all, so the log's folder gets its own mode.
	if err := os.MkdirAll(d.Log(), 0o700); err != nil {
		return nil, errors.Join(err, lock.Unlock())
	}
	return lock.Unlock, nil
}

func (d Dir) checkFormat() error {
	path := d.path("format")
	text, err := readLine(path)
	if errors.Is(err, fs.ErrNotExist) {
		return writeLine(path, strconv.Itoa(Format))
	}
	if err != nil {
		return err
	}
	format, err := strconv.Atoi(text)
	switch {
	case err != nil || format < 1:
		return fmt.Errorf("%s should hold a format version, but holds %.40q", path, text)
	case format > Format:
		return fmt.Errorf("the data folder %s has format %d, and this release of Parley knows formats up to %d; upgrade Parley", d, format, Format)
	default:
		return nil
	}
}

// AdminToken reads admin.token.
func (d Dir) AdminToken() (string, error) { return readLine(d.AdminTokenFile()) }

// SaveAdminToken writes admin.token.
func (d Dir) SaveAdminToken(token string) error { return writeLine(d.AdminTokenFile(), token) }

func readLine(path string) (string, error) {
	content, err := textfile.Read(path)
	return strings.TrimSpace(string(content)), err
}

// writeLine replaces the file as a whole. A new file is for its owner alone.
func writeLine(path, line string) error { return atomic.WriteFile(path, strings.NewReader(line+"\n")) }
