package access

import (
	"crypto/hmac"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"iter"
	"slices"
)

// Sealed is a secret as the log holds it.
type Sealed struct {
	MasterKey  string `json:"master_key_fingerprint"`
	Ciphertext string `json:"ciphertext" doc:"Base64 of an AES-256-GCM nonce, ciphertext and tag."`
}

// Seal encrypts a secret under the current key. The empty secret gives the zero Sealed.
func (k MasterKey) Seal(secret string) Sealed {
	if secret == "" {
		return Sealed{}
	}
	return k.current().seal([]byte(secret), nil)
}

// Open is the reverse of Seal, under whichever key that was. A retired key still opens what it sealed.
func (k MasterKey) Open(sealed Sealed) (string, error) {
	if sealed == (Sealed{}) {
		return "", nil
	}
	key := find(k.ring.Load().all(), sealed.MasterKey)
	if key == nil {
		return "", fmt.Errorf("open a secret of the master key %s: %w", sealed.MasterKey, ErrMissingKey)
	}
	secret, err := key.open(sealed, nil)
	return string(secret), err
}

func (k *keySet) seal(secret, context []byte) Sealed {
	return Sealed{k.fingerprint, base64.StdEncoding.EncodeToString(k.secrets.Seal(nil, nil, secret, context))}
}

func (k *keySet) open(sealed Sealed, context []byte) ([]byte, error) {
	secret, err := base64.StdEncoding.DecodeString(sealed.Ciphertext)
	if err == nil {
		secret, err = k.secrets.Open(nil, nil, secret, context)
	}
	if err != nil {
		return nil, fmt.Errorf("open a secret of the master key %s: %w", sealed.MasterKey, err)
	}
	return secret, nil
}

var errNotTrusted = errors.New("no master key that is still trusted has sealed it")

// openPresented opens what a caller presents, which anyone who has a retired key could have sealed with it.
func (k MasterKey) openPresented(sealed, context []byte) ([]byte, error) {
	for _, key := range k.ring.Load().trusted() {
		if content, err := key.secrets.Open(nil, nil, sealed, context); err == nil {
			return content, nil
		}
	}
	return nil, errNotTrusted
}

// Blinder is Blind under one key.
type Blinder func(secret string) string

func (k *keySet) blind(secret string) string {
	if secret == "" {
		return ""
	}
	return hex.EncodeToString(macOf(k.blindingKey, secret))
}

// Blind stands in for a secret in a digest, which would otherwise let a reader of the log test guesses.
// It goes by the current key, so what it gives changes with each rotation.
func (k MasterKey) Blind(secret string) string { return k.current().blind(secret) }

// Blinders yields Blind as it is now, and then as it was under each earlier key.
func (k MasterKey) Blinders() iter.Seq[Blinder] {
	return func(yield func(Blinder) bool) {
		for _, key := range slices.Backward(k.ring.Load().used) {
			if !yield(key.blind) {
				return
			}
		}
	}
}

// Reblind is Blind, but returns before if that stands for the same secret under an earlier key.
func (k MasterKey) Reblind(secret, before string) string {
	for blind := range k.Blinders() {
		if blind(secret) == before {
			return before
		}
	}
	return k.Blind(secret)
}

// Signed reports whether a caller's signature is what Blind gave for the text, under a key that is not retired.
func (k MasterKey) Signed(text, signature string) bool {
	return slices.ContainsFunc(k.ring.Load().trusted(), func(key *keySet) bool {
		return hmac.Equal([]byte(signature), []byte(key.blind(text)))
	})
}

// StableName is Blind under the first key, for a name that nodes must agree on even while the key changes.
// Whoever has that key can test guesses at the text for good, so the text must be no password.
func (k MasterKey) StableName(text string) string { return k.first().blind(text) }
