// Package backupfile writes and reads the file that holds a backup of the embedded log.
//
// The layout, where a block is its length in 4 big-endian bytes and then one Zstandard frame:
//
//	"parley backup\n"
//	a block with the Header, as JSON
//	blocks of events, each event as four uvarints (number, revision, length of stream, length of bytes), its stream and its bytes
//	a length of 0
//	the SHA-256 of all that came before
//	the MAC of that checksum under the master key, as 64 hex digits
//
// Anyone can check the checksum. The MAC shows that nobody without the master key has changed the file.
package backupfile

import (
	"crypto/hmac"
	"errors"
	"fmt"
	"time"

	"github.com/parley/parley/domain/access"
)

const (
	magic = "parley backup\n"
	// format is the version of the layout.
	format = 1
	// A block ends once it has blockBytes. maxBlockBytes leaves room for the largest event after that.
	blockBytes    = 1 << 20
	maxBlockBytes = 64 << 20
	macBytes      = 64
)

// The ways in which a file is no whole backup.
var (
	ErrNotABackup = errors.New("it is not a backup of Parley")
	ErrCut        = errors.New("it is cut short")
	ErrAltered    = errors.New("it is damaged or was altered")
)

// Header says what a backup is of.
type Header struct {
	Format  int       `json:"format"`
	Mesh    string    `json:"mesh"`
	ID      string    `json:"id"`
	TakenAt time.Time `json:"taken_at"`
	// Fingerprint names the master key that the server had.
	Fingerprint string `json:"master_key_fingerprint"`
}

// CheckKey refuses any master key but the one that the backup was taken under.
func (h Header) CheckKey(key access.MasterKey) error {
	if _, found := key.Only(h.Fingerprint); !found {
		return fmt.Errorf("the backup was taken under the master key whose fingerprint is %.32s, not under this one (%s)", h.Fingerprint, key.Fingerprint())
	}
	return nil
}

// macOf signs a checksum under a name that no file of the cache has.
func macOf(key access.MasterKey, checksum []byte) []byte {
	return []byte(key.SignCache("a backup", checksum))
}

func checkMAC(key access.MasterKey, checksum, mac []byte) error {
	if !hmac.Equal(mac, macOf(key, checksum)) {
		return fmt.Errorf("%w: the master key did not sign it", ErrAltered)
	}
	return nil
}
