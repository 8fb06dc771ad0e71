package command

import (
	"context"
	"errors"
	"time"

	"github.com/cenkalti/backoff/v7"

	"github.com/parley/parley/domain/erasure"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/internal/signal"
)

const (
	// QueuedPerStream is how many commands may wait for one stream.
	QueuedPerStream = 4096
	// SharedAppendBytes keeps an append that serves several commands inside
	// EventStoreDB's default limit of 1 MiB.
	SharedAppendBytes = 768 << 10
	// typicalAppend is how many small events that is.
	typicalAppend = 1024
	// CommitTimeout bounds one batch of commands, with all its conflicts.
	CommitTimeout    = 15 * time.Second
	maxConflictPause = 50 * time.Millisecond
)

// AppendCost is what an event counts against SharedAppendBytes. EventStoreDB counts its type as UTF-16.
func AppendCost(e *event.Event) int { return len(e.Bytes) + 2*len(e.Type) }

// appendCost is AppendCost for an event that may yet be encrypted.
func (n *Node) appendCost(e *event.Event) int {
	if n.Lookup.IsZero() {
		return AppendCost(e)
	}
	return AppendCost(e) + len(e.Bytes)/3 + erasure.Overhead
}

// job is a command on its way through the loop.
type job[S any] struct {
	Command[S]
	digest    string
	abandoned <-chan struct{}

	outcome Outcome[S]
	err     error
	done    chan struct{}
}

// Execute runs a command and waits until its events are durable.
func (s *Streams[S]) Execute(ctx context.Context, id string, c Command[S]) (Outcome[S], error) {
	return s.Submit(ctx, id, c)(ctx)
}

// Apply is Execute for a decision of the server's own that needs nothing but the state.
func (s *Streams[S]) Apply(ctx context.Context, id string, decide Decision[S]) error {
	_, err := s.Execute(ctx, id, Command[S]{By: System, Decide: decide})
	return err
}

// Submit puts a command in line for its stream.
func (s *Streams[S]) Submit(ctx context.Context, id string, c Command[S]) Pending[Outcome[S]] {
	digest, err := c.By.Digest(c.Request)
	if err != nil {
		return Refused[Outcome[S]](err)
	}
	j := &job[S]{Command: c, digest: digest, abandoned: ctx.Done(), done: make(chan struct{})}
	stream := s.Name(id)

	s.mu.Lock()
	defer s.mu.Unlock()
	queue, hasWriter := s.queues[stream]
	if len(queue) >= QueuedPerStream {
		return Refused[Outcome[S]](c.By.Pipeline.Note(fault.Overloaded.New("%d requests are already waiting for %s", len(queue), stream)))
	}
	s.queues[stream] = append(queue, j)
	if !hasWriter {
		// The writer outlives this request and serves others too.
		s.writer.goroutines.Go(func() { s.write(context.Background(), stream) })
	}
	return func(ctx context.Context) (Outcome[S], error) {
		select {
		case <-j.done:
			return j.outcome, j.err
		case <-ctx.Done():
			return Outcome[S]{}, ctx.Err()
		}
	}
}

// write serves a stream until nobody is waiting. Each batch is whatever
// arrived during the last, and shares one append.
func (s *Streams[S]) write(ctx context.Context, stream event.Stream) {
	for {
		s.mu.Lock()
		jobs := s.queues[stream]
		if len(jobs) == 0 {
			delete(s.queues, stream)
			s.mu.Unlock()
			return
		}
		s.queues[stream] = nil
		s.mu.Unlock()

		for len(jobs) > 0 {
			served, err := s.commit(ctx, stream, jobs)
			if served == 0 {
				// Those behind fail too, so that none overtakes a failed one.
				served = len(jobs)
			}
			for _, j := range jobs[:served] {
				if err != nil {
					j.outcome, j.err = Outcome[S]{}, j.By.Pipeline.Note(err)
				}
				s.finish(ctx, j)
			}
			jobs = jobs[served:]
		}
	}
}

func (s *Streams[S]) finish(ctx context.Context, j *job[S]) {
	if j.err == nil || j.OnRefusal == nil {
		close(j.done)
		return
	}
	s.writer.goroutines.Go(func() {
		j.err = j.OnRefusal(ctx, j.err)
		close(j.done)
	})
}

// commit is the load-decide-append-retry loop. It returns how many of the jobs
// it served, which is none if the trouble is not of their making.
//
// It first goes by the state that it remembers, without a read: an append at that revision proves it current.
func (s *Streams[S]) commit(ctx context.Context, stream event.Stream, jobs []*job[S]) (int, error) {
	ctx, cancel := context.WithTimeout(ctx, CommitTimeout)
	defer cancel()
	var conflict event.ConflictError
	pauses := backoff.ExponentialBackOff{InitialInterval: time.Millisecond / 2, MaxInterval: maxConflictPause / 2, Multiplier: 2, RandomizationFactor: 1}
	snap, isRemembered := s.remembered(stream)
	for isGuess := isRemembered || jobs[0].Opens; ; isGuess = false {
		if !isGuess {
			var err error
			if snap, err = s.load(ctx, stream, conflict); err != nil {
				return 0, err
			}
		}
		tx, served := s.decide(ctx, stream, snap, jobs)
		if len(tx.staged) == 0 {
			// A refusal, or a command that changes nothing, has no append to prove the guess.
			if isGuess {
				if current, err := s.current(ctx, stream); err != nil {
					return 0, err
				} else if current.Next != snap.Next {
					continue
				}
			}
			return served, nil
		}
		switch err := s.append(ctx, tx); {
		case err == nil, errors.Is(err, fault.TooLarge):
			return served, err
		case !errors.As(err, &conflict) && !errors.Is(err, event.ErrConflict):
			return 0, LogError(err)
		case !isGuess && !signal.Pause(ctx, pauses.NextBackOff()):
			return 0, fault.Overloaded.New("other nodes keep changing %s", stream)
		}
	}
}

func (s *Streams[S]) load(ctx context.Context, stream event.Stream, last event.ConflictError) (Snapshot[S], error) {
	snap, err := s.current(ctx, stream)
	if s.category.Lifespan != event.Lasting && snap.Next < last.Next {
		// Every event of the stream has aged out, so no read shows where it ends.
		snap = Snapshot[S]{Next: last.Next, generation: snap.generation}
	}
	return snap, err
}

// decide stages the events of as many jobs as fit one append.
func (s *Streams[S]) decide(ctx context.Context, stream event.Stream, snap Snapshot[S], jobs []*job[S]) (_ *Transaction[S], served int) {
	tx := &Transaction[S]{State: snap.State, Next: snap.Next, writer: s.writer, stream: stream, loaded: snap.Position, generation: snap.generation}
	if len(jobs) > 1 {
		tx.staged = make([]event.Event, 0, min(len(jobs), typicalAppend))
	}
	for served < len(jobs) && serve(ctx, tx, jobs[served]) {
		served++
	}
	return tx, served
}

func (s *Streams[S]) append(ctx context.Context, tx *Transaction[S]) error {
	position, err := s.writer.log.Append(ctx, tx.staged)
	if err != nil {
		return err
	}
	s.remember(tx.stream, Snapshot[S]{tx.State, tx.Next, position, tx.generation})
	if s.Committed != nil {
		s.Committed(tx.State, tx.staged)
	}
	return nil
}

// serve decides one job and stages its events. It returns false, with nothing
// staged, if they have to wait for the next append.
func serve[S Aggregate[S]](ctx context.Context, tx *Transaction[S], j *job[S]) bool {
	events, isRepeat, err := tx.decide(ctx, j)
	state := tx.State
	for _, e := range events {
		state = state.Evolve(e)
	}
	if err == nil && !isRepeat {
		size := 0
		for i := range events {
			size += tx.writer.node.appendCost(&events[i])
		}
		if tx.stagedBytes > 0 && tx.stagedBytes+size > SharedAppendBytes {
			return false
		}
		tx.State = state
		tx.stage(events, size)
	}
	j.outcome = Outcome[S]{Events: events, State: state, Latest: tx.State, Next: tx.Next}
	j.err = j.By.Pipeline.Note(err)
	return true
}
