package datadir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime"
	"slices"
	"strings"
)

// stagingName is the folder in which a restore builds the log. It is inside the data folder, which may be a mount point.
const stagingName = "log.restoring"

// Restore has fill build a log in a staging folder, which becomes the log of an empty data folder only if fill succeeds.
// masterKey, unless it is empty, is the text for master.key. Until the staging folder has its name, Claim refuses the data folder.
func (d Dir) Restore(masterKey string, fill func(staging string) error) (err error) {
	// This first look keeps the lock's file out of a folder that is not Parley's.
	if err := d.checkEmpty(); err != nil {
		return err
	}
	_, errStat := os.Stat(string(d))
	lock, err := d.lock()
	if err != nil {
		return err
	}
	err = errors.Join(d.restoreLocked(masterKey, fill), lock.Unlock())
	if err != nil && errors.Is(errStat, fs.ErrNotExist) {
		// The folder stays if it has come to hold anything else.
		_ = os.Remove(lock.Path())
		_ = os.Remove(string(d))
	}
	return err
}

func (d Dir) restoreLocked(masterKey string, fill func(staging string) error) error {
	if err := d.checkEmpty(); err != nil {
		return err
	}
	staging := d.path(stagingName)
	if err := os.RemoveAll(staging); err != nil {
		return err
	}
	if err := os.Mkdir(staging, 0o700); err != nil {
		return err
	}
	defer os.RemoveAll(staging)
	if err := fill(staging); err != nil {
		return err
	}
	if err := d.checkFormat(); err != nil {
		return err
	}
	if masterKey != "" {
		if err := writeLine(d.MasterKeyFile(), masterKey); err != nil {
			return err
		}
	}
	// A server that was refused for want of its key leaves an empty folder of this name.
	if err := os.Remove(d.Log()); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := os.Rename(staging, d.Log()); err != nil {
		return err
	}
	return SyncFolder(string(d))
}

// checkEmpty allows the master key, what an unfinished restore leaves, and what a new file system has.
func (d Dir) checkEmpty() error {
	entries, err := os.ReadDir(string(d))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("read the data folder: %w", err)
	}
	for _, entry := range entries {
		name := entry.Name()
		if inside, err := os.ReadDir(d.path(name)); name == "log" && err == nil && len(inside) == 0 {
			continue
		}
		if !slices.Contains([]string{"master.key", "lock", "format", stagingName, "lost+found"}, name) && !isTemporary(name) {
			return fmt.Errorf("the data folder %s is not empty: it holds %s; restore into a new folder with --data", d, name)
		}
	}
	return nil
}

// isTemporary reports whether writeLine may have left the file when it was killed. It adds digits to the name.
func isTemporary(name string) bool {
	stem := strings.TrimRight(name, "0123456789")
	return stem == "format" || stem == "master.key"
}

func (d Dir) checkNotRestoring() error {
	if _, err := os.Stat(d.path(stagingName)); err == nil {
		return fmt.Errorf("a restore into the data folder %s did not finish; run 'parley restore' again", d)
	}
	return nil
}

// SyncFolder makes a rename in a folder last through a power cut. Windows has no such call.
func SyncFolder(path string) error {
	if runtime.GOOS == "windows" {
		return nil
	}
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}
