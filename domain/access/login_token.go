package access

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"strings"
)

const loginTokenPrefix = tokenPrefix + "login_"

// LoginToken is the secret of one login, which only its holder keeps. The log has a hash of it, and what was
// sealed with it. So the master key can neither make a login nor open what the provider gave for one.
type LoginToken string

// NewLoginToken makes one of random text.
func NewLoginToken(random string) LoginToken { return LoginToken(loginTokenPrefix + random) }

// AsLoginToken reports whether a bearer token has the form of a login's.
func AsLoginToken(token string) (LoginToken, bool) {
	return LoginToken(token), strings.HasPrefix(token, loginTokenPrefix)
}

// LoginID names the login without giving the token away.
func (t LoginToken) LoginID() string {
	sum := sha256.Sum256([]byte(t))
	return hex.EncodeToString(sum[:20])
}

// Seal encrypts a secret for the token's holder. The empty secret stays empty.
func (t LoginToken) Seal(secret string) (string, error) {
	aead, err := t.cipher()
	if err != nil || secret == "" {
		return "", err
	}
	return base64.StdEncoding.EncodeToString(aead.Seal(nil, nil, []byte(secret), nil)), nil
}

// Open is the reverse of Seal.
func (t LoginToken) Open(sealed string) (string, error) {
	aead, err := t.cipher()
	if err != nil || sealed == "" {
		return "", err
	}
	secret, err := base64.StdEncoding.DecodeString(sealed)
	if err == nil {
		secret, err = aead.Open(nil, nil, secret, nil)
	}
	if err != nil {
		return "", fmt.Errorf("open a secret of the login %s: %w", t.LoginID(), err)
	}
	return string(secret), nil
}

func (t LoginToken) cipher() (cipher.AEAD, error) {
	key, err := hkdf.Key(sha256.New, []byte(t), nil, "parley login v1", 32)
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}
