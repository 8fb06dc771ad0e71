package erasure

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"strings"
)

// blindDigits is the length of a hash in a stream's name.
const blindDigits = 32

// LookupKey makes the hashes by which a caller's text is found again, and which outlive its erasure.
// Without it nobody can test a guess against one. The zero LookupKey is that of a mesh which is not erasable.
type LookupKey Key

// Blind returns the keyed hash of a text.
func (k LookupKey) Blind(text string) string {
	mac := hmac.New(sha256.New, k[:])
	mac.Write([]byte(text))
	return hex.EncodeToString(mac.Sum(nil)[:blindDigits/2])
}

// OfKey gives an idempotency key and what its erasure leaves of it one name.
func (k LookupKey) OfKey(key string) string {
	if k == (LookupKey{}) {
		return key
	}
	if blind, erased := strings.CutPrefix(key, Placeholder); erased && len(blind) == blindDigits {
		return blind
	}
	return k.Blind(key)
}

// OfStream replaces the plain hash that ends a stream's id with a keyed one.
func (k LookupKey) OfStream(id string) string {
	return id[:max(0, len(id)-blindDigits)] + k.Blind(id)
}
