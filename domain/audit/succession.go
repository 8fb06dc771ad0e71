package audit

import (
	"crypto/ed25519"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/parley/parley/domain/access"
)

// After a rotation, the text of each note ends in one line for each change of key, oldest first:
//
//	key-rotation <old key> <new key> <the old key's signature>
//
// The old key vouches for the new in that signature, and the new key for the old by signing the note.
// So a note can be checked alone, by whoever has any of those keys.
const rotationWord = "key-rotation"

var (
	errOtherKey = errors.New("was signed with another key")
	errChanged  = errors.New("was changed after it was signed")
)

// vouchedText is what an old key signs. Its first line keeps it from passing for anything else.
func vouchedText(from, to Key) []byte {
	return fmt.Appendf(nil, "parley key rotation v1\n%s\n%s\n", from, to)
}

// rotationLine has the signer vouch for the next key.
func (s Signer) rotationLine(next Key) string {
	signature := base64.StdEncoding.EncodeToString(ed25519.Sign(s.private, vouchedText(s.Key, next)))
	return strings.Join([]string{rotationWord, s.encoded(), next.encoded(), signature}, " ") + "\n"
}

// splitRotations parts a note's text from the lines about its keys.
func splitRotations(whole string) (text string, rotations []string) {
	text, _, found := strings.Cut(whole, "\n"+rotationWord+" ")
	if !found {
		return whole, nil
	}
	return text + "\n", slices.Collect(strings.Lines(whole[len(text)+1:]))
}

// follow returns the last key of those lines, if each has vouched for the next and k is one of them.
func (k Key) follow(rotations []string) (last Key, _ error) {
	if len(rotations) == 0 {
		k.before = nil
		return k, nil
	}
	if len(rotations) >= access.MaxGenerations {
		return Key{}, errChanged
	}
	var keys []Key
	for _, line := range rotations {
		from, to, err := k.readRotation(line)
		if err != nil {
			return Key{}, err
		}
		if keys == nil {
			keys = []Key{from}
		}
		if !from.is(keys[len(keys)-1]) {
			return Key{}, errChanged
		}
		keys = append(keys, to)
	}
	if !slices.ContainsFunc(keys, k.is) {
		return Key{}, errOtherKey
	}
	last = keys[len(keys)-1]
	last.before = keys[:len(keys)-1]
	return last, nil
}

func (k Key) readRotation(line string) (from, to Key, err error) {
	words := strings.Fields(line)
	if len(words) != 4 || words[0] != rotationWord {
		return from, to, errChanged
	}
	from, errFrom := decodeKey(k.Origin(), words[1])
	to, errTo := decodeKey(k.Origin(), words[2])
	signature, errSignature := base64.StdEncoding.DecodeString(words[3])
	if errFrom != nil || errTo != nil || errSignature != nil {
		return from, to, errChanged
	}
	// The signature covers the origin, so the lines of another log fail here too.
	if !ed25519.Verify(from.public, vouchedText(from, to), signature) {
		return from, to, errors.New("was signed with another key, or changed after it was signed")
	}
	return from, to, nil
}

// SignerOf returns the key that signed a note, which is k or a later one.
func (k Key) SignerOf(signed []byte) (Key, error) {
	_, signer, err := k.open(signed)
	return signer, err
}

// Before returns the keys that k has followed, oldest first. A key that was read from text knows of none.
func (k Key) Before() []Key { return k.before }

// OpenEarlier returns the tree of a checkpoint that k signed, or a key before it. It refuses any other line
// of keys, since that is what a forger has who signs with a stolen key after it was replaced.
func (k Key) OpenEarlier(signed []byte) (tlog.Tree, error) {
	keys := append(slices.Clip(k.before), k)
	text, signer, err := keys[0].open(signed)
	if err != nil {
		return tlog.Tree{}, err
	}
	if place := len(signer.before); place >= len(keys) || !signer.is(keys[place]) {
		return tlog.Tree{}, errors.New("was signed after a rotation that the later one does not have: " +
			"that one was made with a key that had been replaced, or the two are the wrong way round")
	}
	return k.readCheckpoint(text)
}
