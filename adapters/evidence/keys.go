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
	// Readable ones came with their keys. Of the others, an erasure among the events lists those that are Erased.
	Readable int64 `json:"readable"`
	Erased   int64 `json:"erased"`
	Keyless  int64 `json:"keyless"`
}

// Keyring pairs events with their keys as both are read, and so holds one key at a time.
type Keyring struct {
	next func() ([]byte, error, bool)
	// Close releases the keys' reader.
	Close func()

	readable, keyless int64
	// missing has the keys that did not come, and listed those that erasures name.
	missing, listed slots

	line int
	// ahead is the key that was read last, unless an event has taken it.
	ahead *erasure.ExportedKey
}

// NewKeyring reads the lines of a KeysFile.
func NewKeyring(lines iter.Seq2[[]byte, error]) *Keyring {
	k := &Keyring{missing: slots{}, listed: slots{}}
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
		k.listed.addListed(stored)
		return stored, nil
	}
	if err := k.peek(); err != nil {
		return nil, err
	}
	if k.ahead == nil || k.ahead.KeyID != encrypted.KeyID {
		k.keyless++
		k.missing.add(encrypted.KeyID)
		return encrypted.Decrypt(erasure.Key{})
	}
	key := k.ahead.Key
	k.ahead = nil
	k.readable++
	plain, err := encrypted.Decrypt(key)
	if key.IsDestroyed() {
		err = erasure.ErrWrongKey
	}
	if err != nil {
		return nil, fmt.Errorf("key %d of %s: %w", k.line, KeysFile, err)
	}
	return plain, nil
}

// Payloads counts those that have been opened.
func (k *Keyring) Payloads() Payloads {
	erased := k.missing.shared(k.listed)
	return Payloads{k.readable, erased, k.keyless - erased}
}

// End fails if a key is left over.
func (k *Keyring) End() error {
	if err := k.peek(); err != nil || k.ahead == nil {
		return err
	}
	return fmt.Errorf("key %d of %s is for none of the events, or is out of their order", k.line, KeysFile)
}
