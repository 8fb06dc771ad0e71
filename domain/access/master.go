package access

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"sync"
	"sync/atomic"
)

// MasterKeyBytes is the size of a master key.
const MasterKeyBytes = 32

// MasterKey is the one secret that lives outside the log. It is a handle on the current
// key and on those that came before it, so every copy of it follows a rotation.
type MasterKey struct {
	ring *atomic.Pointer[ring]
	// changing is held while the ring is replaced.
	changing *sync.Mutex
}

// ring is the keys that a node has at one moment.
type ring struct {
	// used are those that the mesh has had, oldest first. A key's generation is its place here, from 1.
	used []*keySet
	// retired counts those of them whose word is no longer taken.
	retired int
	// given are those in PARLEY_KEY or master.key, which the node will still have after a restart.
	given []givenKey
}

func (r *ring) current() *keySet { return r.used[len(r.used)-1] }

// unused are the keys that may come next. Another node can have moved to one a moment before this one hears of it.
func (r *ring) unused() (keys []*keySet) {
	for _, key := range r.given {
		if find(r.used, key.fingerprint) == nil {
			keys = append(keys, key.keySet)
		}
	}
	return keys
}

// trusted are the keys that a caller's pass or signature may have been made with.
// An unused key is not among them, since it leaks with its file and no retirement reaches it.
func (r *ring) trusted() []*keySet { return r.used[r.retired:] }

func (r *ring) all() []*keySet { return slices.Concat(r.used, r.unused()) }

// find returns nil if none of the keys has the fingerprint.
func find(keys []*keySet, fingerprint string) *keySet {
	if i := slices.IndexFunc(keys, func(key *keySet) bool { return key.fingerprint == fingerprint }); i >= 0 {
		return keys[i]
	}
	return nil
}

// keySet is one master key, and the keys that are derived from it.
type keySet struct {
	secret                                       []byte
	tokenKey, blindingKey, signingSeed, cacheKey []byte
	secrets                                      cipher.AEAD
	fingerprint                                  string
}

func derive(secret []byte) (_ *keySet, err error) {
	k := &keySet{secret: secret}
	var fingerprint, encryptionKey []byte
	for _, derived := range []struct {
		purpose string
		size    int
		key     *[]byte
	}{
		{"token", sha256.Size, &k.tokenKey},
		{"blinding", sha256.Size, &k.blindingKey},
		{"signing", sha256.Size, &k.signingSeed},
		{"cache", sha256.Size, &k.cacheKey},
		{"fingerprint", 16, &fingerprint},
		{"secrets", 32, &encryptionKey},
	} {
		*derived.key, err = hkdf.Key(sha256.New, secret, nil, "parley "+derived.purpose+" v1", derived.size)
		if err != nil {
			return nil, err
		}
	}
	k.fingerprint = hex.EncodeToString(fingerprint)
	block, err := aes.NewCipher(encryptionKey)
	if err != nil {
		return nil, err
	}
	k.secrets, err = cipher.NewGCMWithRandomNonce(block)
	return k, err
}

func macOf(key []byte, text string) []byte {
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(text))
	return mac.Sum(nil)
}

func (k MasterKey) current() *keySet { return k.ring.Load().current() }

func (k MasterKey) first() *keySet { return k.ring.Load().used[0] }

// Fingerprint names the current key without revealing it.
func (k MasterKey) Fingerprint() string { return k.current().fingerprint }

// FirstFingerprint names the key that the mesh began with.
func (k MasterKey) FirstFingerprint() string { return k.first().fingerprint }

// Generation numbers the current key. The first is 1.
func (k MasterKey) Generation() int { return len(k.ring.Load().used) }

func (k *keySet) signingKey(mesh, agent string) ed25519.PrivateKey {
	return ed25519.NewKeyFromSeed(macOf(k.signingSeed, mesh+"/"+agent))
}

// SigningKey returns the key that the mesh signs with now.
func (k MasterKey) SigningKey(mesh string) ed25519.PrivateKey {
	return k.current().signingKey(mesh, "")
}

// SigningKeys returns all that the mesh has signed with, oldest first.
func (k MasterKey) SigningKeys(mesh string) (keys []ed25519.PrivateKey) {
	for _, key := range k.ring.Load().used {
		keys = append(keys, key.signingKey(mesh, ""))
	}
	return keys
}

// AgentKey returns the key in an agent's DID. It only names the agent and signs nothing, so no rotation changes it.
func (k MasterKey) AgentKey(mesh, agent string) ed25519.PrivateKey {
	return k.first().signingKey(mesh, agent)
}

// SignCache returns the MAC of a file in which a node keeps what it has worked out.
func (k MasterKey) SignCache(name string, content []byte) string {
	mac := hmac.New(sha256.New, k.current().cacheKey)
	mac.Write([]byte(name + "\x00"))
	mac.Write(content)
	return hex.EncodeToString(mac.Sum(nil))
}
