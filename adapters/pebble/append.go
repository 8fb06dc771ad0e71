package pebble

import (
	"context"
	"errors"
	"math"

	"github.com/cockroachdb/pebble/v2"

	"github.com/parley/parley/domain/event"
)

// groupBytes is the size at which a group stops taking further appends.
const groupBytes = 4 << 20

type pendingAppend struct {
	events   []event.Event
	position event.Position
	err      error
	done     chan struct{}
}

// Append implements command.Log.
func (l *Log) Append(ctx context.Context, events []event.Event) (event.Position, error) {
	if err := event.CheckRun(events); err != nil {
		return event.Position{}, err
	}
	pending := &pendingAppend{events: events, done: make(chan struct{})}
	select {
	case l.appends <- pending:
	case <-ctx.Done():
		return event.Position{}, ctx.Err()
	case <-l.closing:
		return event.Position{}, errClosed
	}
	select {
	case <-pending.done:
		return pending.position, pending.err
	case <-ctx.Done():
		return event.Position{}, ctx.Err()
	case <-l.closing:
		return event.Position{}, errClosed
	}
}

// commitAppends is the log's one writer. It never waits to fill a group: a
// group is whatever arrived during the last fsync.
func (l *Log) commitAppends() {
	for {
		select {
		case first := <-l.appends:
			l.commitGroup(first)
		case <-l.closing:
			return
		}
	}
}

// group is the appends that share one fsync.
type group struct {
	members       []*pendingAppend
	batch         *pebble.Batch
	head          uint64
	nextRevisions map[event.Stream]int64
	value         []byte
	records       []event.Record
}

func (l *Log) commitGroup(first *pendingAppend) {
	g := group{batch: l.db.NewBatch(), head: l.durable.Load().Commit, nextRevisions: map[event.Stream]int64{}}
	err := l.fillAndCommit(&g, first)
	err = errors.Join(err, g.batch.Close())
	// A member that lost a conflict is told only now too, so that it can read the events that won.
	for _, member := range g.members {
		if err != nil {
			member.err = err
		}
		close(member.done)
	}
}

func (l *Log) fillAndCommit(g *group, first *pendingAppend) error {
	if err := l.stage(g, first); err != nil {
		return err
	}
	for len(l.appends) > 0 && g.batch.Len() < groupBytes {
		if err := l.stage(g, <-l.appends); err != nil {
			return err
		}
	}
	if err := g.batch.Commit(pebble.Sync); err != nil {
		return err
	}
	for stream, next := range g.nextRevisions {
		l.nextRevisions.Add(stream, next)
	}
	l.tail.add(g.records)
	l.durable.Advance(positionOf(g.head))
	return nil
}

// stage adds one append to the group. An error fails the whole group.
func (l *Log) stage(g *group, pending *pendingAppend) error {
	g.members = append(g.members, pending)
	stream := pending.events[0].Stream
	next, staged := g.nextRevisions[stream]
	if !staged {
		var err error
		if next, err = l.nextRevision(stream); err != nil {
			return err
		}
	}
	if pending.events[0].Revision != next {
		pending.err = event.ErrConflict
		return nil
	}
	for i := range pending.events {
		e := &pending.events[i]
		g.head++
		g.records = append(g.records, event.Record{Ref: e.Ref(), Position: positionOf(g.head), Bytes: e.Stored(), Shared: &event.Shared{Sealed: e}})
		g.value = appendEventValue(g.value[:0], e)
		if err := setEvent(g.batch, g.head, e.Ref(), g.value); err != nil {
			return err
		}
	}
	g.nextRevisions[stream] = next + int64(len(pending.events))
	pending.position = positionOf(g.head)
	return nil
}

func (l *Log) nextRevision(stream event.Stream) (int64, error) {
	next, cached := l.nextRevisions.Get(stream)
	if cached {
		return next, nil
	}
	if !l.catalog.AgesOut(stream) {
		if _, begun, err := l.lookUp(stream, 0); !begun {
			return 0, err
		}
	}
	err := l.scan(streamKey(stream, 0), streamKey(stream, math.MaxInt64), func(revisions *pebble.Iterator) error {
		if revisions.Last() {
			next = int64(trailingNumber(revisions.Key())) + 1
		}
		return nil
	})
	return next, err
}
