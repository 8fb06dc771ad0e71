package harness

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"
)

const (
	homePrefix = "session-"
	// homeKept is how long the session of unfinished work is kept for a retry.
	homeKept = 30 * 24 * time.Hour
)

// makeHome returns the coding agent's HOME for one step, where it keeps its session.
// The user's own would bring settings that allow tools without asking, and credentials.
func makeHome(step string) (string, error) {
	root, err := homesFolder()
	if err != nil {
		return "", err
	}
	home := filepath.Join(root, fmt.Sprintf("%s%.16x", homePrefix, sha256.Sum256([]byte(step))))
	if err := os.MkdirAll(home, 0o700); err != nil {
		return "", err
	}
	if err := os.Chtimes(home, time.Time{}, time.Now()); err != nil {
		return "", err
	}
	removeOldHomes(root)
	return home, nil
}

func homesFolder() (string, error) {
	if dir := os.Getenv("PARLEY_HARNESS_DATA"); dir != "" {
		return filepath.Abs(dir)
	}
	if dir := os.Getenv("PARLEY_PACKAGE_DATA"); dir != "" {
		return filepath.Abs(filepath.Join(dir, "harness"))
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("set PARLEY_HARNESS_DATA to a folder for the sessions: %w", err)
	}
	return filepath.Join(cache, "parley", "harness"), nil
}

// removeOldHomes leaves what it cannot remove to the next run.
func removeOldHomes(root string) {
	homes, _ := os.ReadDir(root)
	for _, home := range homes {
		info, err := home.Info()
		if err == nil && strings.HasPrefix(home.Name(), homePrefix) && time.Since(info.ModTime()) > homeKept {
			removeHome(filepath.Join(root, home.Name()))
		}
	}
}

// removeHome also removes folders that a tool has made read-only, as Go does in its cache of modules.
func removeHome(home string) {
	if os.RemoveAll(home) == nil {
		return
	}
	// What is still left is tried again once it is old.
	_ = filepath.WalkDir(home, func(path string, entry fs.DirEntry, _ error) error {
		if entry != nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	os.RemoveAll(home)
}
