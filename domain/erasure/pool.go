package erasure

import (
	"bytes"
	"errors"
	"fmt"
	"time"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/event"
)

// PoolStreams has one stream for each pool of keys. Its last event is the pool, and those before it are dropped.
var PoolStreams = event.Category{Name: "keys", Loading: event.LastEvent, Lifespan: event.Replaced, Bookkeeping: true, Facts: []event.Fact{Wrapped{}}}

const (
	// PoolSize is how many keys a pool has.
	PoolSize = 1024
	// LookupPool has one key, which is the mesh's LookupKey.
	LookupPool = "lookup"
)

// ErrNoSuchKey says that an event names a key which the log never had.
var ErrNoSuchKey = errors.New("the log has no such key")

// Wrapped is a pool as the log holds it.
type Wrapped struct {
	Keys   access.Sealed `json:"keys" doc:"32 bytes for each key, which are zeros for one that was destroyed."`
	MadeAt time.Time     `json:"made_at"`
	Late   bool          `json:"late,omitzero" doc:"For the lookup key: the mesh was in use before it became erasable."`
}

func (Wrapped) Header() event.Envelope { return event.Envelope{Type: "parley.erasure.keys_wrapped.v1"} }

// Pool is the bytes of its keys, one after another.
type Pool []byte

// Unwrap decrypts the keys.
func (w Wrapped) Unwrap(master access.MasterKey) (Pool, error) {
	keys, err := master.Open(w.Keys)
	return Pool(keys), err
}

// With returns the pool with those keys, under the current master key.
func (w Wrapped) With(keys Pool, master access.MasterKey) Wrapped {
	w.Keys = master.Seal(string(keys))
	return w
}

// Key returns the one in a slot.
func (p Pool) Key(slot int) (Key, error) {
	if slot < 0 || slot >= len(p)/KeyBytes {
		return Key{}, fmt.Errorf("slot %d: %w", slot, ErrNoSuchKey)
	}
	return Key(p[slot*KeyBytes:]), nil
}

// Without returns a copy in which the keys of those slots are destroyed.
func (p Pool) Without(slots []int) Pool {
	p = bytes.Clone(p)
	for _, slot := range slots {
		if _, err := p.Key(slot); err == nil {
			clear(p[slot*KeyBytes:][:KeyBytes])
		}
	}
	return p
}

// KeySet names keys, in memory that grows with their pools alone.
type KeySet map[string]*[PoolSize]bool

// Add takes slots by pool, and passes over any that no pool has.
func (s KeySet) Add(slots map[string][]int) {
	for pool, ofPool := range slots {
		if s[pool] == nil {
			s[pool] = new([PoolSize]bool)
		}
		for _, slot := range ofPool {
			if isSlot(slot) {
				s[pool][slot] = true
			}
		}
	}
}

// Has reports whether the key has been added.
func (s KeySet) Has(id KeyID) bool {
	return s[id.Pool] != nil && isSlot(id.Slot) && s[id.Pool][id.Slot]
}

func isSlot(slot int) bool { return slot >= 0 && slot < PoolSize }
