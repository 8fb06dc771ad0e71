package evidence

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/parley/parley/domain/audit"
	"github.com/parley/parley/domain/codec"
)

const (
	maxManifestBytes = 16 << 20
	// maxPackBytes stops a small ZIP that would unpack without end.
	maxPackBytes = 64 << 30
)

func verifyPack(files fs.FS, key audit.Key, tree tlog.Tree, keys *Keyring) (*Manifest, error) {
	manifest, err := openManifest(files, key)
	if err != nil {
		return nil, err
	}
	missing := maps.Clone(manifest.Files)
	err = fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || name == manifestFile || name == signatureFile {
			return err
		}
		want, listed := missing[name]
		if !listed {
			return fmt.Errorf("%q is not in the manifest", name)
		}
		delete(missing, name)
		return checkDigest(files, name, want)
	})
	if err != nil {
		return nil, err
	}
	if len(missing) > 0 {
		return nil, fmt.Errorf("%s is missing", strings.Join(slices.Sorted(maps.Keys(missing)), ", "))
	}
	return manifest, checkProofs(files, tree, manifest, keys)
}

func openManifest(files fs.FS, key audit.Key) (*Manifest, error) {
	signature, err := ReadNote(files, signatureFile)
	if err != nil {
		return nil, err
	}
	signed, err := key.Open(signature)
	if err != nil {
		return nil, fmt.Errorf("%s %w", signatureFile, err)
	}
	file, err := files.Open(manifestFile)
	if err != nil {
		return nil, err
	}
	defer file.Close() //nolint:errcheck // It is only read.
	content, err := io.ReadAll(io.LimitReader(file, maxManifestBytes))
	if err != nil {
		return nil, err
	}
	if signedText(content) != signed {
		return nil, fmt.Errorf("%s is not the one that was signed", manifestFile)
	}
	manifest := new(Manifest)
	if err := codec.DecodeStored(content, manifest); err != nil {
		return nil, err
	}
	return manifest, nil
}

func checkDigest(files fs.FS, name, want string) error {
	file, err := files.Open(name)
	if err != nil {
		return err
	}
	defer file.Close() //nolint:errcheck // It is only read.
	digest := sha256.New()
	if _, err := io.Copy(digest, io.LimitReader(file, maxPackBytes)); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	if hex.EncodeToString(digest.Sum(nil)) != want {
		return fmt.Errorf("%s was changed, if only in its line ends", name)
	}
	return nil
}

// checkProofs shows that each event is in the checkpoint's log. The manifest shows only that the server made the pack.
func checkProofs(files fs.FS, tree tlog.Tree, manifest *Manifest, keys *Keyring) error {
	events, err := files.Open(EventsFile)
	if err != nil {
		return err
	}
	defer events.Close() //nolint:errcheck // It is only read.
	proofs, err := files.Open(proofsFile)
	if err != nil {
		return err
	}
	defer proofs.Close() //nolint:errcheck // It is only read.
	in := jsontext.NewDecoder(proofs)
	seen, withheld := 0, 0
	last := int64(-1)
	for line, err := range Lines(events) {
		seen++
		var proof packProof
		proven := err == nil && json.UnmarshalDecode(in, &proof) == nil && proof.check(line, tree) == nil
		if !proven || proof.Index <= last {
			return fmt.Errorf("event %d is not shown to be in the checkpoint's log, in that order", seen)
		}
		last = proof.Index
		if proof.Leaf != nil {
			withheld++
		}
		if _, err := keys.Open(line); err != nil {
			return err
		}
	}
	if seen != manifest.Events || withheld != manifest.Withheld {
		return fmt.Errorf("there are %d events and %d are withheld, and the manifest says %d and %d", seen, withheld, manifest.Events, manifest.Withheld)
	}
	return keys.End()
}

// packProof is a line of the file of proofs.
type packProof struct {
	audit.Inclusion
	// Leaf is set if the pack does not have the event as it is stored, since that would give its payload away.
	Leaf *tlog.Hash `json:"leaf,omitzero"`
}

func (p packProof) check(line []byte, tree tlog.Tree) error {
	if p.Leaf != nil {
		return p.CheckLeaf(*p.Leaf, tree)
	}
	return p.Check(line, tree)
}
