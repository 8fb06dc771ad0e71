package rabbitmq

import (
	"context"
	"errors"
	"sync"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/parley/parley/adapters/commands"
	"github.com/parley/parley/adapters/edge"
	"github.com/parley/parley/handlers/command"
	"github.com/parley/parley/handlers/directory"
	"github.com/parley/parley/handlers/messages"
	"github.com/parley/parley/handlers/relay"
	"github.com/parley/parley/internal/signal"
)

const (
	prefetch   = 1024
	retryPause = 250 * time.Millisecond
	// tickInterval is how often a consumer looks at the lines that are not moving.
	tickInterval = 100 * time.Millisecond
)

var errStalled = errors.New("the log has taken nothing for too long")

// queueHandler says what to do with the deliveries of one of Parley's own queues.
type queueHandler interface {
	// classify names the line that a delivery waits in, and says how it waits.
	classify(d *amqp.Delivery) (line string, k kind)
	// handle takes a step of one line, and sets finished on each job whose outcome is in the log.
	// If any job is left to be tried again, the error says why.
	handle(ctx context.Context, jobs []*job) error
}

// Services are what takes the things that agents publish, and the dead letters.
type Services struct {
	Directory *directory.Directory
	Messages  *messages.Service
	Relay     *relay.Service
	Commands  *commands.Table
	Limits    *edge.Limits
	// Readiness gives the state of each part that serving depends on; nil is good.
	Readiness func(context.Context) map[string]error
}

// consume takes in what agents publish, and their dead letters, until the connection or ctx ends.
func (b *Broker) consume(ctx context.Context, conn *amqp.Connection, in *intake, services Services) error {
	ctx, cancel := context.WithCancel(ctx)
	var reading sync.WaitGroup
	defer reading.Wait()
	defer cancel()
	reading.Go(func() { b.takeIngress(ctx, services) })

	// The broker gives dead letters to one node at a time. So a node that cannot store anything closes
	// its channel, which lets another node take over, and subscribes again once it has recovered.
	for {
		err := withChannel(conn, func(channel *amqp.Channel) error {
			// Once the channel is lost its deliveries are back in the queue, and perhaps with another node.
			isOpen := func() bool { return !channel.IsClosed() }
			return newConsumer(deadLetters{services, b.log}, in, isOpen).serve(ctx, channel, deadQueue)
		})
		if !errors.Is(err, errStalled) {
			return err
		}
		awaitRecovery(ctx, services)
	}
}

func awaitRecovery(ctx context.Context, services Services) {
	for signal.Pause(ctx, retryPause) {
		parts := services.Readiness(ctx)
		if parts["log"] == nil && parts["views"] == nil {
			return
		}
	}
}

// consumer sorts deliveries into a line for each sender, and the lines move independently.
// Only one goroutine touches the consumer and its lines; each step has a goroutine of its own.
type consumer struct {
	handler queueHandler
	intake  *intake
	// mayStart is false once the deliveries may have gone to another node.
	mayStart func() bool

	lines   map[string]*line
	running int
	ended   chan *step
	shedder shedder
}

// step is some jobs of one line, which are handled together.
type step struct {
	line *line
	jobs []*job
	// cancel interrupts a query. It is nil for other jobs, which always run to their end.
	cancel context.CancelCauseFunc
	began  time.Time
	err    error
}

func newConsumer(handler queueHandler, in *intake, mayStart func() bool) *consumer {
	return &consumer{handler: handler, intake: in, mayStart: mayStart, lines: map[string]*line{}, ended: make(chan *step)}
}

// serve consumes a queue. The broker requeues whatever is not acked at the end.
func (c *consumer) serve(ctx context.Context, channel *amqp.Channel, queue string) error {
	if err := channel.Qos(prefetch, 0, false); err != nil {
		return err
	}
	deliveries, err := channel.Consume(queue, "", false, false, false, false, nil)
	if err != nil {
		return err
	}
	defer c.stop()
	// The library would otherwise hold all that arrives until the channel closes.
	defer func() { go discardAll(deliveries) }()
	pending := newAcks(channel)
	ticks := time.Tick(tickInterval)
	for {
		select {
		case <-ctx.Done():
			return nil
		case d, open := <-deliveries:
			if !open {
				return errors.New("the broker ended the consumer of " + queue)
			}
			c.intake.add(len(d.Body))
			pending.expect(d.DeliveryTag)
			c.advance(ctx, c.enqueue(&job{Delivery: &d, acks: pending, intake: c.intake}))
		case s := <-c.ended:
			c.finish(s)
			if s.line.isStalled() {
				return errStalled
			}
			c.advance(ctx, s.line)
		case <-ticks:
			c.tick(ctx)
		}
	}
}

func discardAll(deliveries <-chan amqp.Delivery) {
	for range deliveries {
		continue
	}
}

func (c *consumer) tick(ctx context.Context) {
	c.shedder.tick(c.lines)
	for _, l := range c.lines {
		c.start(ctx, l, l.overdueHeartbeats())
		c.advance(ctx, l)
	}
}

func (c *consumer) enqueue(j *job) *line {
	name, k := c.handler.classify(j.Delivery)
	j.kind, j.arrived = k, time.Now()
	l := c.lines[name]
	if l == nil {
		l = &line{name: name}
		c.lines[name] = l
	}
	l.jobs = append(l.jobs, j)
	return l
}

// advance starts the line's next step if it is due, and forgets a line that is empty.
func (c *consumer) advance(ctx context.Context, l *line) {
	if len(l.jobs) == 0 {
		delete(c.lines, l.name)
		return
	}
	c.start(ctx, l, l.next())
}

func (c *consumer) start(ctx context.Context, l *line, jobs []*job) {
	if len(jobs) == 0 || !c.mayStart() {
		return
	}
	s := &step{line: l, jobs: jobs, began: time.Now()}
	// A shutdown lets a write finish and be acked, so that it does not come again.
	ctx = context.WithoutCancel(ctx)
	if jobs[0].isLiveQuery() {
		ctx, s.cancel = context.WithCancelCause(ctx)
	}
	l.steps = append(l.steps, s)
	c.running++
	go func() {
		s.err = c.handler.handle(ctx, jobs)
		c.ended <- s
	}()
}

// finish returns the jobs that a step has put in the log. The rest stays in its line.
func (c *consumer) finish(s *step) []*job {
	c.running--
	finished := s.line.end(s)
	c.release(finished)
	return finished
}

// release acks jobs, which may have come on several channels, and makes room for others.
func (c *consumer) release(jobs []*job) {
	byChannel := map[*acks][]*job{}
	for _, j := range jobs {
		j.intake.add(-len(j.Body))
		if j.acks != nil {
			byChannel[j.acks] = append(byChannel[j.acks], j)
		}
	}
	for pending, jobs := range byChannel {
		_ = pending.send(jobs) // It fails only on a channel that is lost, whose deliveries then end.
	}
}

// stop waits for the steps that are running, so that none of them is overtaken by the deliveries of the next consumer.
func (c *consumer) stop() {
	for _, l := range c.lines {
		l.interruptQuery(command.ErrShuttingDown)
	}
	for c.running > 0 {
		c.finish(<-c.ended)
	}
	for _, l := range c.lines {
		for _, j := range l.jobs {
			j.intake.add(-len(j.Body))
		}
	}
}
