package command

import (
	"context"
	"fmt"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/trust"
)

// Transaction is one attempt at one append. A command sees the stream as it will be
// after the commands before it in the same transaction.
type Transaction[S any] struct {
	State S
	// Next is the revision that the command's first event will have.
	Next int64
	// Trust, if Gather sets it, is stamped on the command's events.
	Trust trust.Level

	writer *Writer
	stream event.Stream
	// loaded is the position of the stream's last stored event.
	loaded     event.Position
	generation uint64

	staged      []event.Event
	stagedBytes int
	// The index cannot know of staged events, so these maps stand in for it.
	stagedByKey      map[keyed][]event.Event
	stagedByIdentity map[identity]*event.Event
	// lagging spares the rest of a batch the wait for a view that its first command has had in vain.
	lagging  map[View]error
	gathered map[any]any
}

// GatherOnce reads something once for all the commands of a transaction that give that key.
// They were all submitted before it began, so the reading is fresh for each of them.
func GatherOnce[T, S any](tx *Transaction[S], key any, read func() (T, error)) (T, error) {
	if value, known := tx.gathered[key].(T); known {
		return value, nil
	}
	value, err := read()
	if err == nil {
		tx.gathered = with[any, any](tx.gathered, key, value)
	}
	return value, err
}

// trusting is a state that knows the trust of its own facts.
type trusting interface{ TrustOf(event.Fact) trust.Level }

// AwaitView waits until a view holds the stream up to the very revision that was loaded.
func (tx *Transaction[S]) AwaitView(ctx context.Context, view View) error {
	if err := tx.lagging[view]; err != nil {
		return err
	}
	err := AwaitPosition(ctx, view, tx.loaded)
	if err != nil {
		tx.lagging = with(tx.lagging, view, err)
	}
	return err
}

// Staged returns what the commands before this one have added to the append. No view has that yet.
func (tx *Transaction[S]) Staged() []event.Event { return tx.staged }

// decide returns a job's events: new ones, or those of the first request with its key.
func (tx *Transaction[S]) decide(ctx context.Context, j *job[S]) (events []event.Event, isRepeat bool, err error) {
	defer func() {
		if panicked := recover(); panicked != nil {
			err = fmt.Errorf("a decision panicked: %v\n%s", panicked, debug.Stack())
		}
	}()
	select {
	case <-j.abandoned:
		return nil, false, context.Canceled
	default:
	}
	if err := j.By.Pipeline.check(); err != nil {
		return nil, false, err
	}
	if events, err = tx.firstAnswer(ctx, j); err != nil || len(events) > 0 {
		return events, true, err
	}
	tx.Trust = ""
	if j.Gather != nil {
		if err := j.Gather(ctx, tx); err != nil {
			return nil, false, err
		}
	}
	now := tx.writer.node.Now()
	facts, err := j.Decide(tx.State, now)
	if err != nil {
		return nil, false, err
	}
	events, err = tx.encode(j, facts, now)
	return events, false, err
}

func (tx *Transaction[S]) encode(j *job[S], facts []event.Fact, now time.Time) ([]event.Event, error) {
	events := make([]event.Event, len(facts))
	stamp := event.Stamp{Stream: tx.stream, Recorded: now, Actor: j.By.Actor, Key: j.By.StoredKey(), Digest: j.digest}
	for i, fact := range facts {
		stamp.Revision = tx.Next + int64(i)
		stamp.Trust = tx.Trust
		if state, ok := any(&tx.State).(trusting); ok {
			stamp.Trust = trust.Lowest(tx.Trust, state.TrustOf(fact))
		}
		e, err := event.Seal(fact, NewID(), j.Cause, stamp)
		if err != nil {
			return nil, err
		}
		if limit := tx.writer.node.MaxEventBytes; e.Fact == nil && len(e.Bytes) > limit {
			return nil, fault.TooLarge.New("the event would take %d bytes; the limit is %d (--max-event-bytes)", len(e.Bytes), limit)
		}
		events[i] = e
	}
	return events, nil
}

func (tx *Transaction[S]) stage(events []event.Event, size int) {
	if len(events) == 0 {
		return
	}
	if first := &events[0]; first.Key != "" {
		tx.stagedByKey = with(tx.stagedByKey, keyed{first.Actor, first.Key}, events)
	}
	for i := range events {
		if e := &events[i]; !strings.HasPrefix(e.Type, event.ReservedPrefix) {
			tx.stagedByIdentity = with(tx.stagedByIdentity, identity{e.Source, e.ID}, e)
		}
	}
	if tx.staged == nil {
		// Most transactions have one command, whose events need no copy.
		tx.staged = slices.Clip(events)
	} else {
		tx.staged = append(tx.staged, events...)
	}
	tx.stagedBytes += size
	tx.Next += int64(len(events))
}

// with adds to a map that may be nil.
func with[K comparable, V any](m map[K]V, key K, value V) map[K]V {
	if m == nil {
		m = map[K]V{}
	}
	m[key] = value
	return m
}

// Event returns one of this stream, which may be staged.
func (tx *Transaction[S]) Event(ctx context.Context, ref event.Ref) (event.Event, error) {
	if i := ref.Revision - (tx.Next - int64(len(tx.staged))); i >= 0 {
		return tx.staged[i], nil
	}
	return tx.writer.node.Event(ctx, ref)
}
