package handlers

import (
	"context"
	"fmt"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/parley/parley/domain"
	"github.com/parley/parley/domain/event"
)

const (
	cachedStates = 20_000
	// cachedBytes bounds, for each category, the states that can grow large.
	cachedBytes = 64 << 20
	readPage    = 1000
)

// aggregate is the state of a stream. Its zero value is the state of an empty
// one, and Evolve leaves its receiver as it was.
type aggregate[S any] interface{ Evolve(event.Event) S }

// stateless is the aggregate of a stream where nothing depends on what came before.
type stateless struct{}

func (s stateless) Evolve(event.Event) stateless { return s }

// loading says how much of a stream its state depends on.
type loading bool

const (
	wholeStream   loading = false
	lastEventOnly loading = true
)

// snapshot is a stream's state after its last known event.
type snapshot[S any] struct {
	state    S
	next     int64
	position event.Position
}

func (s *snapshot[S]) weight() int {
	if large, ok := any(&s.state).(interface{ Weight() int }); ok {
		return large.Weight()
	}
	return 0
}

// streams loads and changes the streams of one category.
type streams[S aggregate[S]] struct {
	*store
	category event.Category
	loading  loading
	// committed, if set, is told of each append that this node makes.
	committed func(S, []event.Event)
	// finished, if set, picks out the states that nothing will follow, which would only crowd others out of the cache.
	finished func(S) bool

	mu        sync.Mutex
	snapshots *simplelru.LRU[event.Stream, snapshot[S]]
	weight    int
	// queues has an entry for each stream that has a writer running.
	queues map[event.Stream][]*job[S]
}

func newStreams[S aggregate[S]](s *store, category event.Category, loading loading) *streams[S] {
	all := &streams[S]{store: s, category: category, loading: loading, queues: map[event.Stream][]*job[S]{}}
	// Only a size below 1 fails.
	all.snapshots, _ = simplelru.NewLRU(cachedStates, func(_ event.Stream, evicted snapshot[S]) { all.weight -= evicted.weight() })
	return all
}

// state returns a stream's state as of the log's head.
func (s *streams[S]) state(ctx context.Context, id string) (S, error) {
	snap, err := s.current(ctx, s.name(id))
	return snap.state, err
}

// cached returns a state that the stream has had, which may be its first.
func (s *streams[S]) cached(id string) S {
	s.mu.Lock()
	defer s.mu.Unlock()
	snap, _ := s.snapshots.Peek(s.name(id))
	return snap.state
}

func (s *streams[S]) name(id string) event.Stream { return s.category.Stream(s.config.Mesh, id) }

// current returns the stream's state as of the log's head.
func (s *streams[S]) current(ctx context.Context, stream event.Stream) (snapshot[S], error) {
	s.mu.Lock()
	snap, _ := s.snapshots.Get(stream)
	s.mu.Unlock()
	for {
		records, err := s.unseen(ctx, stream, snap.next)
		if err != nil || len(records) == 0 {
			return snap, logTrouble(err)
		}
		for _, record := range records {
			e, err := s.category.Decode(record.Bytes)
			if err != nil {
				return snap, err
			}
			snap = snapshot[S]{snap.state.Evolve(e), record.Revision + 1, record.Position}
		}
		s.remember(stream, snap)
		if s.loading == lastEventOnly {
			return snap, nil
		}
	}
}

// unseen returns the next events that the state depends on.
func (s *streams[S]) unseen(ctx context.Context, stream event.Stream, from int64) ([]event.Record, error) {
	if s.loading == wholeStream {
		return s.log.Read(ctx, stream, from, readPage)
	}
	if next, err := s.log.Read(ctx, stream, from, 1); err != nil || len(next) == 0 {
		return nil, err
	}
	last, found, err := s.log.Last(ctx, stream)
	if !found {
		return nil, err
	}
	return []event.Record{last}, err
}

func (s *streams[S]) remember(stream event.Stream, snap snapshot[S]) {
	s.seen.Advance(snap.position)
	if s.finished != nil && s.finished(snap.state) {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if known, _ := s.snapshots.Peek(stream); known.next < snap.next {
		s.weight += snap.weight() - known.weight()
		s.snapshots.Add(stream, snap)
	}
	for s.weight > cachedBytes && s.snapshots.Len() > 1 {
		s.snapshots.RemoveOldest()
	}
}

// read returns one event that is known to be in the log.
func (s *store) read(ctx context.Context, ref event.Ref) (event.Event, error) {
	records, err := s.log.Read(ctx, ref.Stream, ref.Revision, 1)
	if err != nil {
		return event.Event{}, logTrouble(err)
	}
	if len(records) == 0 {
		return event.Event{}, fmt.Errorf("the log has no event %s", ref)
	}
	return domain.Decode(records[0])
}

// factAt is read for an event whose type is known too.
func factAt[F event.Fact](ctx context.Context, s *store, ref event.Ref) (F, error) {
	e, err := s.read(ctx, ref)
	fact, ok := e.Fact.(F)
	if err == nil && !ok {
		err = fmt.Errorf("the event %s is a %s, not a %T", ref, e.Type, fact)
	}
	return fact, err
}
