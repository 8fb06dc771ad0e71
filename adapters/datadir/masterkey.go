package datadir

import (
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/parley/parley/domain/access"
)

// MasterKeyFile holds the master key, unless that comes from the environment.
func (d Dir) MasterKeyFile() string { return d.path("master.key") }

// MasterKey reads master.key. It makes one only if mayCreate is set, since a
// new key is of no use to a log that already has one.
func (d Dir) MasterKey(mayCreate bool) (access.MasterKey, error) {
	text, err := d.MasterKeys()
	if errors.Is(err, fs.ErrNotExist) {
		if !mayCreate {
			return access.MasterKey{}, fmt.Errorf("the log needs its master key: set PARLEY_KEY or restore %s", d.MasterKeyFile())
		}
		text = hex.EncodeToString(randomKey())
		err = writeDurably(d.MasterKeyFile(), text)
	}
	if err != nil {
		return access.MasterKey{}, err
	}
	return access.ParseMasterKey(text)
}

// MasterKeys returns the text of master.key, if that is a list of keys.
func (d Dir) MasterKeys() (string, error) {
	text, err := readLine(d.MasterKeyFile())
	if err != nil {
		return "", err
	}
	if _, err := access.ParseMasterKey(text); err != nil {
		return "", fmt.Errorf("%s: %w", d.MasterKeyFile(), err)
	}
	return text, nil
}

// AddMasterKey adds a random key to master.key, and returns its fingerprint. The keys
// before it stay: the log may never record the new one, and an older backup needs its own.
func (d Dir) AddMasterKey() (fingerprint string, _ error) {
	text, err := d.MasterKeys()
	if err != nil {
		return "", err
	}
	line := access.MadeKeyLine(randomKey())
	made, err := access.ParseMasterKey(line)
	if err != nil {
		return "", err
	}
	// An operator who has linked the file to a safer place expects the new key there too.
	path, err := filepath.EvalSymlinks(d.MasterKeyFile())
	if err != nil {
		return "", err
	}
	return made.Fingerprint(), writeDurably(path, text+"\n"+line)
}

func randomKey() []byte {
	secret := make([]byte, access.MasterKeyBytes)
	rand.Read(secret)
	return secret
}

// writeDurably is writeLine for a file that the log is about to depend on. Without
// an fsync of the folder, a power cut could undo the rename and keep the append.
func writeDurably(path, text string) error {
	if err := writeLine(path, text); err != nil {
		return err
	}
	return SyncFolder(filepath.Dir(path))
}
