package erasure

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"strconv"
	"strings"
)

// An encrypted event ends with the attribute
//
//	"parleyencrypted":"<pool>.<slot>.<commitment>.<ciphertext>"
//
// HKDF-Expand turns the event's key into an AES-256-GCM key and the commitment. GCM alone would let
// one ciphertext open under two keys. The rest of the event is the associated data.
//
// The plaintext is a patch for that rest. For each value it has three varints, which are the
// bytes to keep, the length of the placeholder and the length of the value, and then the value.
const (
	attributeStart = `,"parleyencrypted":"`
	attributeEnd   = `"}`
	erasedEnd      = `,"parleyerased":true}`

	commitmentPrefix = "hmac-sha256:"

	// KeyBytes is the size of an event's key.
	KeyBytes = 32
	// Overhead is at least what encryption adds to an event, beside the third that base64 takes.
	Overhead = 512
)

// ErrWrongKey says that a key is not the one that an event committed to.
var ErrWrongKey = errors.New("the key is not the one that the event commits to")

var errDamaged = errors.New("the encrypted payload is damaged")

var encoding = base64.RawURLEncoding

// Key is that of one event. The zero Key is one that was destroyed.
type Key [KeyBytes]byte

// IsDestroyed reports whether the key is gone.
func (k Key) IsDestroyed() bool { return k == Key{} }

// MarshalText implements encoding.TextMarshaler.
func (k Key) MarshalText() ([]byte, error) { return encoding.AppendEncode(nil, k[:]), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (k *Key) UnmarshalText(text []byte) error {
	raw, err := encoding.AppendDecode(nil, text)
	if err != nil || len(raw) != KeyBytes {
		return errors.New("a key is 32 bytes in unpadded base64url")
	}
	*k = Key(raw)
	return nil
}

func (k Key) derive(purpose string, size int) []byte {
	derived, _ := hkdf.Expand(sha256.New, k[:], "parley "+purpose+" v1", size) // Only a size above 8,160 fails.
	return derived
}

func (k Key) cipher() (_ cipher.AEAD, commitment string, err error) {
	derived := k.derive("payload", 2*KeyBytes)
	block, err := aes.NewCipher(derived[:KeyBytes])
	if err != nil {
		return nil, "", err
	}
	aead, err := cipher.NewGCMWithRandomNonce(block)
	return aead, encoding.EncodeToString(derived[KeyBytes:]), err
}

// Commit stands for a text in a receipt. Whoever has the key can check it, and nobody can test a guess without.
func (k Key) Commit(text string) string {
	if text == "" {
		return ""
	}
	if k.IsDestroyed() {
		return Placeholder
	}
	mac := hmac.New(sha256.New, k.derive("receipt", KeyBytes))
	mac.Write([]byte(text))
	return commitmentPrefix + hex.EncodeToString(mac.Sum(nil))
}

// KeyID says where a key is kept.
type KeyID struct {
	Pool string `json:"pool"`
	Slot int    `json:"slot"`
}

// ExportedKey is a key as an auditor is given it.
type ExportedKey struct {
	KeyID
	Key Key `json:"key"`
}

// split returns the event with placeholders, and the patch that undoes them.
func (p Payload) split() (outer, patch []byte) {
	size := 0
	for _, s := range p.spans {
		size += s.end - s.start
	}
	outer = make([]byte, 0, len(p.event)-size+Overhead)
	patch = make([]byte, 0, size+8*len(p.spans))
	kept := 0
	for _, s := range p.spans {
		outer = append(append(outer, p.event[kept:s.start]...), s.placeholder...)
		for _, length := range []int{s.start - kept, len(s.placeholder), s.end - s.start} {
			patch = binary.AppendUvarint(patch, uint64(length))
		}
		patch = append(patch, p.event[s.start:s.end]...)
		kept = s.end
	}
	return append(outer, p.event[kept:]...), patch
}

// Encrypt returns the event as it is stored. No other event may be given the key.
func (p Payload) Encrypt(id KeyID, key Key) ([]byte, error) {
	aead, commitment, err := key.cipher()
	if err != nil {
		return nil, err
	}
	outer, patch := p.split()
	outer = outer[:len(outer)-1] // The attribute goes before the closing brace.
	ciphertext := aead.Seal(nil, nil, patch, outer)

	header := attributeStart + id.Pool + "." + strconv.Itoa(id.Slot) + "." + commitment + "."
	stored := make([]byte, 0, len(outer)+len(header)+encoding.EncodedLen(len(ciphertext))+len(attributeEnd))
	stored = append(append(stored, outer...), header...)
	return append(encoding.AppendEncode(stored, ciphertext), attributeEnd...), nil
}

// Encrypted is a stored event whose payload is.
type Encrypted struct {
	KeyID
	// outer lacks its closing brace.
	outer                  []byte
	commitment, ciphertext []byte
}

// Parse reports false for an event that is stored in the clear. No sender can
// imitate the attribute: it is last, and a quote inside a text would be escaped.
func Parse(stored []byte) (e Encrypted, ok bool) {
	rest, ok := bytes.CutSuffix(stored, []byte(attributeEnd))
	if !ok {
		return e, false
	}
	start := bytes.LastIndexByte(rest, '"') + 1
	if e.outer, ok = bytes.CutSuffix(rest[:start], []byte(attributeStart)); !ok {
		return Encrypted{}, false
	}
	// If the value is damaged, no pool has that key or Decrypt fails.
	pool, value, _ := bytes.Cut(rest[start:], []byte("."))
	slot, value, _ := bytes.Cut(value, []byte("."))
	e.commitment, e.ciphertext, _ = bytes.Cut(value, []byte("."))
	e.Pool = string(pool)
	e.Slot, _ = strconv.Atoi(string(slot))
	return e, true
}

// Decrypt returns the very bytes that were encrypted, or the erased event if the key was destroyed.
func (e Encrypted) Decrypt(key Key) ([]byte, error) {
	if key.IsDestroyed() {
		return e.erased(), nil
	}
	aead, commitment, err := key.cipher()
	if err != nil {
		return nil, err
	}
	if commitment != string(e.commitment) {
		return nil, ErrWrongKey
	}
	patch, err := encoding.AppendDecode(nil, e.ciphertext)
	if err == nil {
		patch, err = aead.Open(patch[:0], nil, patch, e.outer)
	}
	if err != nil {
		return nil, errDamaged
	}
	return applyPatch(e.outer, patch)
}

func applyPatch(outer, patch []byte) ([]byte, error) {
	plain := make([]byte, 0, len(outer)+len(patch))
	for len(patch) > 0 {
		var lengths [3]uint64
		for i := range lengths {
			length, size := binary.Uvarint(patch)
			if size <= 0 {
				return nil, errDamaged
			}
			lengths[i], patch = length, patch[size:]
		}
		kept, placeholder, value := lengths[0], lengths[1], lengths[2]
		if kept > uint64(len(outer)) || placeholder > uint64(len(outer))-kept || value > uint64(len(patch)) {
			return nil, errDamaged
		}
		plain = append(append(plain, outer[:kept]...), patch[:value]...)
		outer, patch = outer[kept+placeholder:], patch[value:]
	}
	return append(append(plain, outer...), '}'), nil
}

var toErased = strings.NewReplacer(`"`+encryptedMark, `"`+Placeholder, encryptedValue, erasedValue)

func (e Encrypted) erased() []byte { return []byte(toErased.Replace(string(e.outer)) + erasedEnd) }
