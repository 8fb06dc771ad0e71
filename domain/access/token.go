package access

import (
	"crypto/hmac"
	"encoding/hex"
	"strconv"
	"strings"
)

// A token is a credential id and its MAC, so the log needs to hold only the id. The id ends in the
// generation of the master key that makes the MAC, and no other key's will do:
//
//	abc      was issued under the first master key
//	abc-2    was issued under the second
//	abc.3    is the API key abc, renewed under the third
const (
	tokenPrefix = "parley_"
	issuedMark  = "-"
	// RenewedMark follows the id of the API key in a RenewalID.
	RenewedMark = "."
)

// Credential is a fresh id for a decision that may issue a token.
type Credential struct {
	ID string
	// MasterKey is the fingerprint of the key that makes the token.
	MasterKey string
}

// NewCredential makes one for the current key, out of random letters and digits.
func (k MasterKey) NewCredential(random string) Credential {
	r := k.ring.Load()
	if len(r.used) > 1 {
		random += issuedMark + strconv.Itoa(len(r.used))
	}
	return Credential{ID: random, MasterKey: r.current().fingerprint}
}

// RenewalID is the credential id of an API key's token under a later master key.
func RenewalID(key string, generation int) string {
	return key + RenewedMark + strconv.Itoa(generation)
}

// SplitRenewal is the reverse of RenewalID. For any other id the generation is 0.
func SplitRenewal(credential string) (key string, generation int) {
	key, _, isRenewal := strings.Cut(credential, RenewedMark)
	if !isRenewal {
		return credential, 0
	}
	return key, GenerationOf(credential)
}

// GenerationOf returns that of the master key that makes a credential's token.
func GenerationOf(credential string) int {
	mark := strings.LastIndexAny(credential, issuedMark+RenewedMark)
	if mark < 0 {
		return 1
	}
	generation, err := strconv.Atoi(credential[mark+1:])
	if err != nil || generation < 1 {
		return 1
	}
	return generation
}

func (k *keySet) token(credential string) string {
	return tokenPrefix + credential + "_" + hex.EncodeToString(macOf(k.tokenKey, credential)[:24])
}

// Token returns the bearer token of a credential, which no rotation changes. It is empty for an id that names no key of this mesh.
func (k MasterKey) Token(credential string) string {
	used, generation := k.ring.Load().used, GenerationOf(credential)
	if generation > len(used) {
		return ""
	}
	return used[generation-1].token(credential)
}

// Credential returns the id in a token that this mesh made. Whether the token still works is for the log to say.
func (k MasterKey) Credential(token string) (id string, ok bool) {
	id, _, _ = strings.Cut(strings.TrimPrefix(token, tokenPrefix), "_")
	r := k.ring.Load()
	var makers []*keySet
	if generation := GenerationOf(id); generation <= len(r.used) {
		makers = r.used[generation-1 : generation]
	} else {
		makers = r.unused()
	}
	for _, key := range makers {
		if hmac.Equal([]byte(token), []byte(key.token(id))) {
			return id, true
		}
	}
	return id, false
}
