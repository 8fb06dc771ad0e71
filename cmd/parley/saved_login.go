package main

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/natefinch/atomic"

	"github.com/parley/parley/internal/textfile"
)

// loginFile is where parley login keeps the token for one server. Each URL has a file of its own, so no other server is ever sent it.
func loginFile(serverURL string) (string, error) {
	config, err := os.UserConfigDir()
	if err != nil {
		return "", fmt.Errorf("there is no folder to keep a login in: %w", err)
	}
	return filepath.Join(config, "parley", "logins", fmt.Sprintf("%.16x.token", sha256.Sum256([]byte(serverURL)))), nil
}

// savedLogin returns "" if there is none.
func savedLogin(serverURL string) (string, error) {
	path, err := loginFile(serverURL)
	if err != nil {
		return "", nil //nolint:nilerr // A user without a home has never logged in.
	}
	content, err := textfile.Read(path)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return strings.TrimSpace(string(content)), err
}

// saveLogin replaces the file as a whole. A new file is for its owner alone.
func saveLogin(path, token string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return atomic.WriteFile(path, strings.NewReader(token+"\n"))
}
