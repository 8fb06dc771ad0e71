package rabbitmq

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/rs/zerolog"
	"golang.org/x/sync/errgroup"

	"github.com/parley/parley/domain/delivery"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/handlers"
	"github.com/parley/parley/internal/signal"
)

const (
	prefetch     = 1024
	retryPause   = 250 * time.Millisecond
	stallTimeout = 5 * time.Second
)

// lineFunc handles deliveries in order, and returns those that have to be tried again.
type lineFunc func(ctx context.Context, line []amqp.Delivery) (unfinished []amqp.Delivery)

var errStalled = errors.New("the log has taken nothing for too long")

// consumer serves one of Parley's own queues.
type consumer struct {
	queue  string
	lineOf func(*amqp.Delivery) string
	handle lineFunc
}

// consume serves both queues until the connection or ctx ends. The broker feeds
// one node at a time, so a node that cannot store anything steps back.
func consume(ctx context.Context, conn *amqp.Connection, in *intake, app *handlers.App, log zerolog.Logger) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, c := range []consumer{{ingressQueue, senderOf, ingress{app, log}.handle}, {deadQueue, deadAgentOf, deadLetters{app, log}.handle}} {
		group.Go(func() error {
			for {
				if err := withChannel(conn, func(channel *amqp.Channel) error { return c.run(ctx, channel, in) }); !errors.Is(err, errStalled) {
					return err
				}
				for ready := false; !ready && ctx.Err() == nil; signal.Pause(ctx, retryPause) {
					parts := app.Readiness(ctx)
					ready = parts["log"] == nil && parts["views"] == nil
				}
			}
		})
	}
	return group.Wait()
}

// run takes what has arrived as one batch, handles each line of it side by
// side, and acks only what is in the log.
func (c consumer) run(ctx context.Context, channel *amqp.Channel, in *intake) error {
	if err := channel.Qos(prefetch, 0, false); err != nil {
		return err
	}
	deliveries, err := channel.Consume(c.queue, "", false, false, false, false, nil)
	if err != nil {
		return err
	}
	// The library's channel has no buffer, so what has arrived cannot be seen there.
	arrived := make(chan amqp.Delivery, prefetch)
	go func() {
		defer close(arrived)
		for d := range deliveries {
			in.add(len(d.Body))
			arrived <- d
		}
	}()
	defer func() {
		go func() {
			for d := range arrived {
				in.add(-len(d.Body))
			}
		}()
	}()
	for {
		var batch []amqp.Delivery
		select {
		case <-ctx.Done():
			return nil
		case first, open := <-arrived:
			if !open {
				return errors.New("the broker ended the consumer of " + c.queue)
			}
			batch = append(batch, first)
		}
		for range len(arrived) {
			batch = append(batch, <-arrived)
		}
		err := c.settle(ctx, channel, batch)
		for i := range batch {
			in.add(-len(batch[i].Body))
		}
		if err != nil {
			return err
		}
	}
}

// settle does nothing once the channel is lost, since the batch has then gone back to the queue.
func (c consumer) settle(ctx context.Context, channel *amqp.Channel, batch []amqp.Delivery) error {
	for progressed := time.Now(); len(batch) > 0 && !channel.IsClosed() && ctx.Err() == nil; {
		lines := map[string][]amqp.Delivery{}
		for i := range batch {
			line := c.lineOf(&batch[i])
			lines[line] = append(lines[line], batch[i])
		}
		var (
			handling   sync.WaitGroup
			mu         sync.Mutex
			unfinished = map[uint64]bool{}
		)
		for _, line := range lines {
			handling.Go(func() {
				// A shutdown lets the batch finish, so that it does not come again.
				left := c.handle(context.WithoutCancel(ctx), line)
				mu.Lock()
				defer mu.Unlock()
				for _, d := range left {
					unfinished[d.DeliveryTag] = true
				}
			})
		}
		handling.Wait()
		if len(unfinished) == 0 {
			return channel.Ack(batch[len(batch)-1].DeliveryTag, true)
		}

		var again []amqp.Delivery
		for _, d := range batch {
			if unfinished[d.DeliveryTag] {
				again = append(again, d)
			} else if err := d.Ack(false); err != nil {
				return err
			}
		}
		if len(again) < len(batch) {
			progressed = time.Now()
		} else if time.Since(progressed) > stallTimeout {
			return errStalled
		}
		batch = again
		signal.Pause(ctx, retryPause)
	}
	return nil
}

// deadLetters moves what the inboxes gave up on into the log.
type deadLetters struct {
	app *handlers.App
	log zerolog.Logger
}

func deadAgentOf(d *amqp.Delivery) string {
	queue, _ := d.Headers["x-first-death-queue"].(string)
	agent, isInbox := strings.CutPrefix(queue, inboxPrefix)
	if !isInbox {
		return ""
	}
	return agent
}

func (l deadLetters) handle(ctx context.Context, line []amqp.Delivery) []amqp.Delivery {
	for i, d := range line {
		agent := deadAgentOf(&d)
		reason, _ := d.Headers["x-first-death-reason"].(string)
		e, err := event.Parse(d.Body)
		switch {
		case err != nil || agent == "" || e.Stream == "":
			l.log.Error().Str("message_id", d.MessageId).Msg("a message in " + deadQueue + " is not one that Parley sent, and is dropped")
			continue
		case reason == "expired":
			err = l.app.ExpiredInQueue(ctx, agent, &e)
		default:
			err = l.app.Park(ctx, delivery.Parked{AgentID: agent, Event: e.Ref(), Reason: reason})
		}
		if err != nil {
			return line[i:]
		}
	}
	return nil
}
