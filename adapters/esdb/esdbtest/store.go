// Package esdbtest is a stand-in for EventStoreDB that the real client can talk
// to over gRPC. It is for tests alone: it keeps everything in memory, and it
// imitates what the server's source and documentation say, awkward parts included.
// Where versions differ it is 23.10, the harshest.
package esdbtest

import (
	"encoding/json"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/EventStore/EventStore-Client-Go/v4/protos/shared"
	"google.golang.org/protobuf/proto"
)

const (
	// systemEventEvery is how many appends pass between events of the system's own.
	systemEventEvery = 3
	// scavengeInterval stands for an operator who scavenges all the time.
	scavengeInterval = time.Second
	// firstPosition leaves room for the records that a server begins its log with.
	firstPosition = 128
)

type stored struct {
	id       *shared.UUID
	stream   string
	revision uint64
	// position is where the record begins, and end where the next does.
	position, end uint64
	eventType     string
	created       time.Time
	data          []byte
	// scavenged records keep their place here, and no read shows them.
	scavenged atomic.Bool
}

// Store is the data that the members of a cluster share. The zero value is empty.
type Store struct {
	// NoScavenging leaves hidden events in $all, until Age or Scavenge is called.
	NoScavenging atomic.Bool

	mu      sync.Mutex
	all     []*stored
	streams map[string][]*stored
	// next is a byte offset, so positions have gaps and cannot be computed.
	next    uint64
	appends int
	grown   chan struct{}
	// skew is added to the clock when ages are judged.
	skew        time.Duration
	scavengedAt time.Time
}

// written is the result of an append.
type written struct {
	conflict, repeat bool
	// last is the last event of the append or, for a conflict, of the stream.
	last *stored
}

// append takes an expected revision: -1 for no stream, and below that for any.
func (s *Store) append(stream string, expected int64, events []*stored) written {
	s.mu.Lock()
	defer s.mu.Unlock()
	existing := s.streams[stream]
	if current := int64(len(existing)) - 1; expected >= -1 && expected != current {
		// Only ids are compared, never contents.
		after := existing[min(expected+1, current+1):]
		if len(after) >= len(events) && slices.EqualFunc(after[:len(events)], events, func(a, b *stored) bool { return proto.Equal(a.id, b.id) }) {
			return written{repeat: true, last: after[len(events)-1]}
		}
		if current < 0 {
			return written{conflict: true}
		}
		return written{conflict: true, last: existing[current]}
	}
	for _, e := range events {
		s.add(stream, e)
	}
	if s.appends++; s.appends%systemEventEvery == 0 {
		s.add("$stats-standin", &stored{id: events[0].id, eventType: "$statsCollected", data: []byte("{}")})
	}
	if !s.NoScavenging.Load() && time.Since(s.scavengedAt) >= scavengeInterval {
		s.scavenge()
	}
	if s.grown != nil {
		close(s.grown)
		s.grown = nil
	}
	return written{last: events[len(events)-1]}
}

func (s *Store) add(stream string, e *stored) {
	if s.streams == nil {
		s.streams, s.next = map[string][]*stored{}, firstPosition
	}
	e.stream, e.revision, e.position, e.created = stream, uint64(len(s.streams[stream])), s.next, time.Now().Add(s.skew)
	s.next += 97 + uint64(len(stream)+len(e.data))
	e.end = s.next
	s.all, s.streams[stream] = append(s.all, e), append(s.streams[stream], e)
}

// log returns $all, and a channel that closes when it grows.
func (s *Store) log() ([]*stored, <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.grown == nil {
		s.grown = make(chan struct{})
	}
	return s.all, s.grown
}

// visible returns what its metadata does not hide of a stream, and whether the stream exists.
func (s *Store) visible(stream string) ([]*stored, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	events, exists := s.streams[stream]
	events = events[s.hidden(stream):]
	for len(events) > 0 && events[0].scavenged.Load() {
		events = events[1:]
	}
	return events, exists
}

// hidden counts the events of a stream that lie before its $tb, or are older than its $maxAge.
func (s *Store) hidden(stream string) int {
	var metadata struct {
		MaxAge         int64 `json:"$maxAge"`
		TruncateBefore int   `json:"$tb"`
	}
	versions := s.streams["$$"+stream]
	if len(versions) == 0 || json.Unmarshal(versions[len(versions)-1].data, &metadata) != nil {
		return 0
	}
	truncated := min(metadata.TruncateBefore, len(s.streams[stream]))
	if metadata.MaxAge == 0 {
		return truncated
	}
	cutoff := time.Now().Add(s.skew - time.Duration(metadata.MaxAge)*time.Second)
	count, _ := slices.BinarySearchFunc(s.streams[stream], cutoff, func(e *stored, t time.Time) int { return e.created.Compare(t) })
	return max(count, truncated)
}

// scavenge removes hidden events from $all too, but for each stream's last.
func (s *Store) scavenge() {
	s.scavengedAt = time.Now()
	for stream, events := range s.streams {
		for _, e := range events[:min(s.hidden(stream), len(events)-1)] {
			e.scavenged.Store(true)
		}
	}
}

// Scavenge removes all of one stream's events but the last, as if they had aged out.
func (s *Store) Scavenge(stream string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	events := s.streams[stream]
	for _, e := range events[:max(len(events)-1, 0)] {
		e.scavenged.Store(true)
	}
}

// Age makes every stored event older, and scavenges.
func (s *Store) Age(by time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.skew += by
	s.scavenge()
}

// Types returns the event types in a stream, hidden events included.
func (s *Store) Types(stream string) (types []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, e := range s.streams[stream] {
		types = append(types, e.eventType)
	}
	return types
}

func hasAnyPrefix(text string, prefixes []string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(text, prefix) })
}
