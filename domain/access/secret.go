package access

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"fmt"
)

// Sealed is a secret as the log holds it.
type Sealed struct {
	MasterKey  string `json:"master_key_fingerprint"`
	Ciphertext string `json:"ciphertext" doc:"Base64 of an AES-256-GCM nonce, ciphertext and tag."`
}

// Seal encrypts a secret. The empty secret gives the zero Sealed.
func (k MasterKey) Seal(secret string) Sealed {
	if secret == "" {
		return Sealed{}
	}
	return Sealed{k.fingerprint, base64.StdEncoding.EncodeToString(k.secrets.Seal(nil, nil, []byte(secret), nil))}
}

// Open is the reverse of Seal.
func (k MasterKey) Open(sealed Sealed) (string, error) {
	if sealed == (Sealed{}) {
		return "", nil
	}
	secret, err := base64.StdEncoding.DecodeString(sealed.Ciphertext)
	if err == nil {
		secret, err = k.secrets.Open(nil, nil, secret, nil)
	}
	if err != nil {
		return "", fmt.Errorf("open a secret of the master key %s: %w", sealed.MasterKey, err)
	}
	return string(secret), nil
}

// Blind stands in for a secret in a request's digest, which would otherwise let
// a reader of the log test guesses.
func (k MasterKey) Blind(secret string) string {
	if secret == "" {
		return ""
	}
	mac := hmac.New(sha256.New, k.blindingKey)
	mac.Write([]byte(secret))
	return hex.EncodeToString(mac.Sum(nil))
}
