package evidence

import (
	"bytes"
	"math/big"
	"math/bits"

	"github.com/parley/parley/domain/erasure"
)

// slots is a set of keys, at a bit for each.
type slots map[string]*big.Int

func (s slots) add(id erasure.KeyID) {
	if id.Slot < 0 || id.Slot >= erasure.PoolSize {
		return
	}
	if s[id.Pool] == nil {
		s[id.Pool] = new(big.Int)
	}
	s[id.Pool].SetBit(s[id.Pool], id.Slot, 1)
}

// addListed adds those that an event lists for an erasure, if it is such an event.
func (s slots) addListed(stored []byte) {
	if !bytes.Contains(stored, []byte(erasure.Listed{}.Header().Type)) {
		return
	}
	// No sender's event can have that type.
	e, _ := erasure.Streams.Decode(stored)
	listed, _ := e.Fact.(erasure.Listed)
	for pool, numbers := range listed.Slots {
		for _, slot := range numbers {
			s.add(erasure.KeyID{Pool: pool, Slot: slot})
		}
	}
}

// shared counts the keys that are in both sets.
func (s slots) shared(other slots) (count int64) {
	for pool, own := range s {
		if other[pool] == nil {
			continue
		}
		for _, word := range new(big.Int).And(own, other[pool]).Bits() {
			count += int64(bits.OnesCount(uint(word)))
		}
	}
	return count
}
