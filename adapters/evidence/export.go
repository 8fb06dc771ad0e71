// Package evidence writes and checks the files that leave the server: exports of
// the whole log, and packs of a part of it. Checking needs only a public key.
package evidence

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/parley/parley/domain/audit"
	"github.com/parley/parley/internal/textfile"
)

// The files of an export. A pack has them too.
const (
	EventsFile     = "events.jsonl"
	CheckpointFile = "checkpoint"
)

const (
	// maxLineBytes is above the largest event.
	maxLineBytes = 32 << 20
	maxNoteBytes = 64 << 10
)

// Lines yields the lines that are not blank, each good until the next. A stored event has no
// white space at its ends and no byte order mark, so what an editor adds there can be ignored.
func Lines(file io.Reader) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		lines := bufio.NewScanner(textfile.NewReader(file))
		lines.Buffer(make([]byte, 1<<20), maxLineBytes)
		lines.Split(textfile.ScanLines)
		for lines.Scan() {
			line := bytes.Trim(lines.Bytes(), " \t")
			if len(line) > 0 && !yield(line, nil) {
				return
			}
		}
		if lines.Err() != nil {
			yield(nil, lines.Err())
		}
	}
}

// Verdict is what a check has shown.
type Verdict struct {
	Origin string `json:"origin"`
	// Size and Root are the checkpoint's.
	Size int64  `json:"size"`
	Root string `json:"root"`
	// Key is set if the checkpoint was signed with a later key than the one that it was checked with.
	Key string `json:"key,omitzero"`
	// Since is the size of the earlier checkpoint that the log was shown to extend.
	Since    int64    `json:"since,omitzero"`
	Payloads Payloads `json:"encrypted_payloads,omitzero"`
	// Pack is set for a pack.
	Pack *Manifest `json:"pack,omitzero"`
}

// Verify checks an export or a pack. since, if not nil, is an earlier checkpoint.
// watch is told of the events file as it is read.
func Verify(files fs.FS, key audit.Key, since []byte, watch io.Writer) (Verdict, error) {
	tree, signer, err := openCheckpoint(files, key)
	if err != nil {
		return Verdict{}, err
	}
	verdict := Verdict{Origin: key.Origin(), Size: tree.N, Root: tree.Hash.String()}
	if signer.String() != key.String() {
		verdict.Key = signer.String()
	}
	var earlier tlog.Tree
	if since != nil {
		if earlier, err = signer.OpenEarlier(since); err != nil {
			return verdict, fmt.Errorf("the earlier checkpoint %w", err)
		}
		verdict.Since = earlier.N
	}
	keys := NewKeyring(KeyLines(files))
	defer keys.Close()
	if _, err := fs.Stat(files, manifestFile); err == nil {
		if since != nil {
			return verdict, errors.New("a pack holds only part of the log, so it cannot show that an earlier checkpoint still holds; that takes an export")
		}
		verdict.Pack, err = verifyPack(files, signer, tree, keys)
		verdict.Payloads = keys.Payloads()
		return verdict, err
	}
	events, err := files.Open(EventsFile)
	if err != nil {
		return verdict, err
	}
	defer events.Close() //nolint:errcheck // It is only read.
	err = VerifyEvents(io.TeeReader(events, watch), keys, tree, earlier)
	verdict.Payloads = keys.Payloads()
	return verdict, err
}

// ReadNote reads a file that should be a signed note.
func ReadNote(files fs.FS, name string) ([]byte, error) {
	file, err := files.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close() //nolint:errcheck // It is only read.
	note, err := textfile.ReadAll(io.LimitReader(file, maxNoteBytes))
	return textfile.WithLF(note), err
}

// openCheckpoint returns the key that signed it too, which may be a later one.
func openCheckpoint(files fs.FS, key audit.Key) (tree tlog.Tree, signer audit.Key, err error) {
	signed, err := ReadNote(files, CheckpointFile)
	if err != nil {
		return tree, signer, err
	}
	if signer, err = key.SignerOf(signed); err == nil {
		tree, err = signer.OpenCheckpoint(signed)
	}
	if err != nil {
		return tree, signer, fmt.Errorf("the checkpoint %w", err)
	}
	return tree, signer, nil
}

// VerifyEvents checks that the lines are exactly the tree's events, and begin with those of the earlier one if it is not zero.
// It also checks each of the keys against its event.
func VerifyEvents(events io.Reader, keys *Keyring, tree, earlier tlog.Tree) error {
	if earlier.N > tree.N {
		return fmt.Errorf("the earlier checkpoint has %d events, and this one only %d: history was cut short, or the two are the wrong way round", earlier.N, tree.N)
	}
	var (
		frontier  audit.Frontier
		beginning tlog.Tree
		// A changed event fails to decrypt too, and is then no fault of its key.
		errKeys error
	)
	for line, err := range Lines(events) {
		if err != nil {
			return fmt.Errorf("event %d cannot be read: %w", frontier.Leaves+1, err)
		}
		frontier.Add(line)
		if errKeys == nil {
			_, errKeys = keys.Open(line)
		}
		if frontier.Leaves == earlier.N {
			beginning = frontier.Tree()
		}
	}
	switch {
	case frontier.Leaves != tree.N:
		return fmt.Errorf("there are %d events, and the checkpoint is for %d: some were removed or added", frontier.Leaves, tree.N)
	case frontier.Tree() != tree:
		return errors.New("the events do not have the hash that was signed: some were changed, replaced or reordered, or the file was saved in another encoding")
	case beginning != earlier:
		return fmt.Errorf("the first %d events are not those of the earlier checkpoint: history was rewritten, and signed again", earlier.N)
	case errKeys != nil:
		return errKeys
	default:
		return keys.End()
	}
}
