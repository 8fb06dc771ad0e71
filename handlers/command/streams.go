package command

import (
	"context"
	"errors"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/parley/parley/domain/erasure"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/internal/quota"
)

const (
	cachedStates = 20_000
	// cachedBytes bounds, for each category, the states that can grow large.
	cachedBytes = 64 << 20
	// ReadPage is how many events to ask the log for at once.
	ReadPage = 1000
)

// Aggregate is the state of a stream. Its zero value is the state of an empty
// one, and Evolve leaves its receiver as it was.
type Aggregate[S any] interface{ Evolve(event.Event) S }

// Snapshot is a stream's state after its last known event.
type Snapshot[S any] struct {
	State S
	// Next is the revision that the next event will have, and Position that of the last.
	Next     int64
	Position event.Position

	// generation is that of the cache when the state began to be loaded.
	generation uint64
}

type weighed interface{ weight() int }

func (s *Snapshot[S]) weight() int {
	if large, ok := any(&s.State).(interface{ Weight() int }); ok {
		return large.Weight()
	}
	return 0
}

// Streams loads and changes the streams of one category.
type Streams[S Aggregate[S]] struct {
	// Committed, if set, is told of each append that this node makes.
	Committed func(S, []event.Event)
	// Finished, if set, picks out the states that nothing will follow soon, which would only crowd others out of the cache.
	Finished func(S) bool

	writer   *Writer
	category event.Category

	mu sync.Mutex
	// snapshots holds *Snapshot[S]. A cache of that type would be compiled again for each S in every package.
	snapshots *simplelru.LRU[event.Stream, weighed]
	weight    int
	// generation counts the times that snapshots was emptied. A state from before then may hold an erased payload.
	generation uint64
	// queues has an entry for each stream that has a writer running.
	queues map[event.Stream][]*job[S]
}

// NewStreams returns those of a category.
func NewStreams[S Aggregate[S]](writer *Writer, category event.Category) *Streams[S] {
	all := &Streams[S]{writer: writer, category: category, queues: map[event.Stream][]*job[S]{}}
	// Only a size below 1 fails.
	all.snapshots, _ = simplelru.NewLRU(cachedStates, func(_ event.Stream, evicted weighed) { all.weight -= evicted.weight() })
	if erasure.KindOf(all.Name("")) != "" {
		writer.caches = append(writer.caches, all.forget)
	}
	return all
}

func (s *Streams[S]) forget() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.generation++
	s.snapshots.Purge()
}

// Name returns the stream with that id.
func (s *Streams[S]) Name(id string) event.Stream { return s.category.Stream(s.writer.node.Mesh, id) }

// State returns a stream's state as of the log's head.
func (s *Streams[S]) State(ctx context.Context, id string) (S, error) {
	snap, err := s.current(ctx, s.Name(id))
	return snap.State, err
}

// Cached returns a state that the stream has had, which may be its first.
func (s *Streams[S]) Cached(id string) S {
	s.mu.Lock()
	defer s.mu.Unlock()
	snap, _ := snapshotOf[S](s.snapshots.Peek(s.Name(id)))
	return snap.State
}

func snapshotOf[S any](cached weighed, found bool) (Snapshot[S], bool) {
	if snap, ok := cached.(*Snapshot[S]); ok {
		return *snap, found
	}
	return Snapshot[S]{}, false
}

// Last returns a stream's last event, or the zero Event if it has none.
func (s *Streams[S]) Last(ctx context.Context, id string) (event.Event, error) {
	stored, err := quota.ReadLog(ctx, func() ([]byte, int, error) {
		record, found, err := s.writer.log.Last(ctx, s.Name(id))
		if err != nil || !found {
			return nil, 0, LogError(err)
		}
		return record.Bytes, len(record.Bytes), nil
	})
	if err != nil || stored == nil {
		return event.Event{}, err
	}
	return s.category.Decode(stored)
}

// Current is State with where the stream ends.
func (s *Streams[S]) Current(ctx context.Context, id string) (Snapshot[S], error) {
	return s.current(ctx, s.Name(id))
}

// Restore has a stream loaded from that state on. The caller must have held it against the log.
func (s *Streams[S]) Restore(id string, snap Snapshot[S]) { s.remember(s.Name(id), snap) }

func (s *Streams[S]) remembered(stream event.Stream) (Snapshot[S], bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	snap, found := snapshotOf[S](s.snapshots.Get(stream))
	snap.generation = s.generation
	return snap, found
}

func (s *Streams[S]) current(ctx context.Context, stream event.Stream) (Snapshot[S], error) {
	snap, _ := s.remembered(stream)
	for {
		records, err := s.unseen(ctx, stream, snap.Next)
		if err != nil || len(records) == 0 {
			return snap, LogError(err)
		}
		for _, record := range records {
			e, err := s.category.Decode(record.Bytes)
			if errors.Is(err, event.ErrUnknownType) {
				// The node is about to stop, and the request should go to another.
				return snap, fault.Unavailable.New("this node is too old for the log").Because(err)
			}
			if err != nil {
				return snap, err
			}
			snap = Snapshot[S]{snap.State.Evolve(e), record.Revision + 1, record.Position, snap.generation}
		}
		s.remember(stream, snap)
		if s.category.Loading == event.LastEvent {
			return snap, nil
		}
	}
}

// unseen returns the next events that the state depends on.
func (s *Streams[S]) unseen(ctx context.Context, stream event.Stream, from int64) ([]event.Record, error) {
	log := s.writer.log
	if s.category.Loading == event.WholeStream {
		return log.Read(ctx, stream, from, ReadPage)
	}
	if next, err := log.Read(ctx, stream, from, 1); err != nil || len(next) == 0 {
		return nil, err
	}
	last, found, err := log.Last(ctx, stream)
	if !found {
		return nil, err
	}
	return []event.Record{last}, err
}

func (s *Streams[S]) remember(stream event.Stream, snap Snapshot[S]) {
	s.writer.node.seen.Advance(snap.Position)
	s.mu.Lock()
	defer s.mu.Unlock()
	if snap.generation != s.generation || s.Finished != nil && s.Finished(snap.State) {
		s.snapshots.Remove(stream)
		return
	}
	if known, _ := snapshotOf[S](s.snapshots.Peek(stream)); known.Next < snap.Next {
		s.weight += snap.weight() - known.weight()
		s.snapshots.Add(stream, &snap)
	}
	for s.weight > cachedBytes && s.snapshots.Len() > 1 {
		s.snapshots.RemoveOldest()
	}
}
