package access

import (
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"unicode"
)

// madeComment marks a key that Parley made for one rotation. If that was cut short, the key
// is not kept for the next: it may have leaked since, together with the one that it was to replace.
const madeComment = "made by parley keys rotate-master"

// givenKey is one key of PARLEY_KEY or master.key.
type givenKey struct {
	*keySet
	made bool
}

// MadeKeyLine is the line of master.key for a key that Parley has made for a rotation.
func MadeKeyLine(secret []byte) string { return hex.EncodeToString(secret) + " # " + madeComment }

// ParseMasterKey reads one key or several, each of 64 hex digits, with commas or white space between them.
// A # begins a comment. The first key is the current one until Follow says otherwise.
func ParseMasterKey(text string) (MasterKey, error) {
	given, err := parseKeys(text)
	if err != nil {
		return MasterKey{}, err
	}
	return newMasterKey(given...), nil
}

func newMasterKey(given ...givenKey) MasterKey {
	k := MasterKey{ring: new(atomic.Pointer[ring]), changing: new(sync.Mutex)}
	k.ring.Store(&ring{used: []*keySet{given[0].keySet}, given: given})
	return k
}

// Only returns one of the keys by itself, which no rotation changes. It is for a file that is signed under one key from start to end.
func (k MasterKey) Only(fingerprint string) (_ MasterKey, found bool) {
	key := find(k.ring.Load().all(), fingerprint)
	if key == nil {
		return MasterKey{}, false
	}
	return newMasterKey(givenKey{keySet: key}), true
}

func parseKeys(text string) (keys []givenKey, _ error) {
	const rule = "a master key must be 64 hex digits"
	for _, line := range strings.FieldsFunc(text, func(r rune) bool { return r == '\n' || r == '\r' }) {
		line, comment, _ := strings.Cut(line, "#")
		for _, digits := range strings.FieldsFunc(line, func(r rune) bool { return r == ',' || unicode.IsSpace(r) }) {
			secret, err := hex.DecodeString(digits)
			if err != nil || len(secret) != MasterKeyBytes {
				return nil, fmt.Errorf("%s, and key number %d is not", rule, len(keys)+1)
			}
			key, err := derive(secret)
			if err != nil {
				return nil, err
			}
			keys = append(keys, givenKey{key, strings.TrimSpace(comment) == madeComment})
		}
	}
	if len(keys) == 0 {
		return nil, errors.New(rule + ", and there is none")
	}
	return keys, nil
}

// Give replaces the keys that the node was given. It keeps those that the mesh has used.
func (k MasterKey) Give(text string) error {
	given, err := parseKeys(text)
	if err != nil {
		return err
	}
	k.changing.Lock()
	defer k.changing.Unlock()
	next := *k.ring.Load()
	next.given = given
	k.ring.Store(&next)
	return nil
}

// HasUnused reports whether the node was given a key that the mesh has never used.
func (k MasterKey) HasUnused() bool { return len(k.ring.Load().unused()) > 0 }

// Spares returns the fingerprints of the keys that an operator has given, and that the mesh has never used.
func (k MasterKey) Spares() (fingerprints []string) {
	r := k.ring.Load()
	for _, key := range r.given {
		if !key.made && find(r.used, key.fingerprint) == nil && !slices.Contains(fingerprints, key.fingerprint) {
			fingerprints = append(fingerprints, key.fingerprint)
		}
	}
	return fingerprints
}
