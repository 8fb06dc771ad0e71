package relay

import (
	"context"
	"time"

	"github.com/parley/parley/domain/delivery"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/handlers/command"
	"github.com/parley/parley/handlers/reactor"
)

const (
	// lookInterval is how often the broker renews its counts.
	lookInterval = 5 * time.Second
	// settleTime is well past the age of those counts. A queue that is reported empty has been emptied of all that it got that long before.
	settleTime = 3 * lookInterval
	// jamRedeliveries is how many redeliveries with no ack between them look like a consumer that keeps putting an event back.
	jamRedeliveries = 20
)

// queueKeeper is the reactor that learns from the broker's counts what the broker does not tell:
// how far each agent has emptied its queue, and whose consumer is going round in circles.
type queueKeeper struct {
	service  *Service
	lookedAt time.Time
	epoch    int64
	queues   map[string]watchedQueue
}

type watchedQueue struct {
	// relayed is how far the relay had got at since, and settled how far the queue is known to be drained.
	relayed, settled event.Ref
	since            time.Time
	// counts are those of the last look that found an ack or an empty queue.
	counts QueueState
}

func (k *queueKeeper) look(ctx context.Context, pool *reactor.Pool) error {
	s := k.service
	if time.Since(k.lookedAt) < lookInterval {
		return nil
	}
	relayed, err := s.Runtime.Saved(ctx, Name)
	k.lookedAt = time.Now()
	if err != nil {
		return err
	}
	states, err := s.Broker.Queues(ctx)
	if err != nil {
		return err
	}
	// A queue may have been replaced since the last look.
	if epoch := s.Broker.Epoch(); epoch != k.epoch {
		k.epoch, k.queues = epoch, nil
	}
	before := k.queues
	k.queues = make(map[string]watchedQueue, len(states))
	for agent, state := range states {
		queue, known := before[agent]
		if !known {
			queue = watchedQueue{relayed: relayed, since: k.lookedAt, counts: state}
		}
		if queue.jammed(state) {
			pool.Start(agent, agent, func() error { return s.unjam(ctx, agent) })
		}
		if through, isNews := queue.drained(state, relayed, k.lookedAt); isNews {
			if err := s.noteDrained(ctx, agent, through); err != nil {
				return err
			}
		}
		k.queues[agent] = queue
	}
	return nil
}

// drained returns how far the queue is known to be drained, if that is further than before. The relay has now got as far as relayed.
func (q *watchedQueue) drained(state QueueState, relayed event.Ref, now time.Time) (through event.Ref, isNews bool) {
	if !state.Empty || now.Sub(q.since) < settleTime {
		return event.Ref{}, false
	}
	isNews = q.relayed != q.settled
	q.settled, q.relayed, q.since = q.relayed, relayed, now
	return q.settled, isNews
}

// jammed takes in the latest counts. They can also fall, when a node of the broker restarts.
func (q *watchedQueue) jammed(now QueueState) bool {
	stuck := !now.Empty && now.Acked == q.counts.Acked && now.Redelivered >= q.counts.Redelivered
	jammed := stuck && now.Redelivered-q.counts.Redelivered >= jamRedeliveries
	if jammed || !stuck {
		q.counts = now
	}
	return jammed
}

func (s *Service) unjam(ctx context.Context, agent string) error {
	return s.Broker.Unjam(ctx, agent, func(ref event.Ref) error { return s.Deliveries.Returned(ctx, agent, ref, delivery.DeliveryLimit) })
}

// noteDrained appends only for an agent that has had mail since the last time.
func (s *Service) noteDrained(ctx context.Context, agent string, through event.Ref) error {
	known, err := s.Queues.State(ctx, agent)
	if err != nil {
		return err
	}
	hadMail, err := s.Mail.HasMail(ctx, agent, delivery.Span{After: known.DrainedThrough, Through: through})
	if err != nil || !hadMail {
		return err
	}
	return s.Queues.Apply(ctx, agent, command.Record[delivery.Queue](delivery.Drained{AgentID: agent, Through: through}))
}
