package evidence

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/go-json-experiment/json"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/parley/parley/domain/audit"
	"github.com/parley/parley/domain/codec"
)

const (
	maxManifestBytes = 16 << 20
	// maxPackBytes stops a small ZIP that would unpack without end.
	maxPackBytes = 64 << 30
)

func verifyPack(files fs.FS, key audit.Key, tree tlog.Tree) (*Manifest, error) {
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
	if err == nil && len(missing) > 0 {
		err = fmt.Errorf("%s is missing", strings.Join(slices.Sorted(maps.Keys(missing)), ", "))
	}
	if err != nil {
		return nil, err
	}
	return manifest, checkProofs(files, tree, manifest.Events)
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
	if err == nil && signedText(content) != signed {
		err = fmt.Errorf("%s is not the one that was signed", manifestFile)
	}
	manifest := new(Manifest)
	return manifest, cmp.Or(err, codec.DecodeStored(content, manifest))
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

// checkProofs holds the server to its checkpoint: the manifest alone would be only its word.
func checkProofs(files fs.FS, tree tlog.Tree, count int) error {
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
	in, seen, last := jsontext.NewDecoder(proofs), 0, int64(-1)
	for line, err := range Lines(events) {
		var proof audit.Inclusion
		if err = cmp.Or(err, json.UnmarshalDecode(in, &proof)); err == nil {
			err = proof.Check(line, tree)
		}
		if seen++; err != nil || proof.Index <= last {
			return fmt.Errorf("event %d is not shown to be in the checkpoint's log, in that order", seen)
		}
		last = proof.Index
	}
	if seen != count {
		return fmt.Errorf("there are %d events, and the manifest says %d", seen, count)
	}
	return nil
}
