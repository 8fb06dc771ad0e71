package evidence

import (
	"errors"
	"fmt"
	"io/fs"
	"iter"

	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/erasure"
)

// KeysFile has the keys that survive, in the order of their events. A mesh that is not erasable has none.
const KeysFile = "keys.jsonl"

// Payloads counts the events whose payloads are encrypted.
type Payloads struct {
	// Readable ones came with their keys, and Erased ones did not.
	Readable int64 `json:"readable"`
	Erased   int64 `json:"erased"`
}

// Keyring pairs events with their keys as both are read, and so holds one key at a time.
type Keyring struct {
	Payloads
	next func() ([]byte, error, bool)
	// Close releases the keys' reader.
	Close func()

	line int
	// ahead is the key that was read last, unless an event has taken it.
	ahead *erasure.ExportedKey
}

// NewKeyring reads the lines of a KeysFile.
func NewKeyring(lines iter.Seq2[[]byte, error]) *Keyring {
	k := new(Keyring)
	k.next, k.Close = iter.Pull2(lines)
	return k
}

// KeyLines yields those of an export or a pack, and none if it has no such file.
func KeyLines(files fs.FS) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		file, err := files.Open(KeysFile)
		if err != nil {
			if !errors.Is(err, fs.ErrNotExist) {
				yield(nil, err)
			}
			return
		}
		defer file.Close() //nolint:errcheck // It is only read.
		Lines(file)(yield)
	}
}

func (k *Keyring) peek() error {
	if k.ahead != nil {
		return nil
	}
	line, err, more := k.next()
	if !more {
		return nil
	}
	k.line++
	k.ahead = new(erasure.ExportedKey)
	if err == nil {
		err = codec.Decode(line, k.ahead)
	}
	if err != nil {
		return fmt.Errorf("key %d of %s cannot be read: %w", k.line, KeysFile, err)
	}
	return nil
}

// Open returns the next stored event as its readers see it. It fails if the event does not commit to its key.
func (k *Keyring) Open(stored []byte) ([]byte, error) {
	encrypted, ok := erasure.Parse(stored)
	if !ok {
		return stored, nil
	}
	if err := k.peek(); err != nil {
		return nil, err
	}
	if k.ahead == nil || k.ahead.KeyID != encrypted.KeyID {
		k.Erased++
		return encrypted.Decrypt(erasure.Key{})
	}
	key := k.ahead.Key
	k.ahead = nil
	k.Readable++
	plain, err := encrypted.Decrypt(key)
	if key.IsDestroyed() {
		err = erasure.ErrWrongKey
	}
	if err != nil {
		return nil, fmt.Errorf("key %d of %s: %w", k.line, KeysFile, err)
	}
	return plain, nil
}

// End fails if a key is left over.
func (k *Keyring) End() error {
	if err := k.peek(); err != nil || k.ahead == nil {
		return err
	}
	return fmt.Errorf("key %d of %s is for none of the events, or is out of their order", k.line, KeysFile)
}
