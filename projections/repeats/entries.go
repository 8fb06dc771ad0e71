package repeats

import (
	"crypto/sha256"
	"encoding/binary"
	"slices"
	"strings"
	"time"

	"github.com/parley/parley/domain/event"
)

// The layout:
//
//	l <name>        -> <revision>...
//	a <day> <name>  -> <revision>...   for a stream that ages, so that old days can be dropped
//	checkpoint      -> JSON
//
// A name is a hash, and a revision a varint. Pebble's default merge appends one to those before it.
const (
	lastingPrefix   = 'l'
	agingPrefix     = 'a'
	checkpointEntry = "checkpoint"

	// nameBytes makes a collision rare. It costs a read of the log and no more, since whoever asks compares the event.
	nameBytes = 10
)

type name [nameBytes]byte

func (x *Index) nameOfKey(stream event.Stream, actor event.Actor, key string) name {
	return nameOf("key", string(stream), string(actor), x.options.Lookups.OfKey(key))
}

func nameOfMessage(stream event.Stream, source, id string) name {
	return nameOf("message", string(stream), source, id)
}

// nameOf joins its parts with a control character, which none of them can hold.
func nameOf(parts ...string) name {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return name(sum[:])
}

func lastingEntry(n name) []byte { return append([]byte{lastingPrefix}, n[:]...) }

func agingEntry(day int64, n name) []byte { return append(startOfDay(day), n[:]...) }

func startOfDay(day int64) []byte {
	return binary.BigEndian.AppendUint32([]byte{agingPrefix}, uint32(max(day, 0)))
}

func dayOf(t time.Time) int64 { return t.Unix() / (24 * 60 * 60) }

// decodeRevisions leaves out those that were taken in twice, as they are when the index resumes from before an event that has aged out.
func decodeRevisions(value []byte) (revisions []int64) {
	for len(value) > 0 {
		revision, size := binary.Uvarint(value)
		if size <= 0 {
			break
		}
		revisions, value = append(revisions, int64(revision)), value[size:]
	}
	slices.Sort(revisions)
	return slices.Compact(revisions)
}
