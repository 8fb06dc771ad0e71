package rest

import (
	"context"
	"errors"
	"time"

	"github.com/coder/websocket"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/call"
	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/handlers"
)

const (
	// maxUnanswered is how many commands a connection may have in progress
	// before the server stops reading from it.
	maxUnanswered = 1024

	confirmInterval = time.Second
	frameTimeout    = time.Minute
	pongTimeout     = 30 * time.Second
)

// commandFrame is what an agent sends.
type commandFrame struct {
	Command        string    `json:"command"`
	ID             codec.Raw `json:"id"`
	IdempotencyKey string    `json:"idempotency_key"`
	Body           codec.Raw `json:"body"`
}

// serverFrame is a reply, a problem, an event, a call, or word that a call is withdrawn.
type serverFrame struct {
	Type    string    `json:"type"`
	ID      codec.Raw `json:"id,omitzero"`
	Body    any       `json:"body,omitzero"`
	Problem *Problem  `json:"problem,omitzero"`
	Cursor  event.Ref `json:"cursor,omitzero"`
	Event   codec.Raw `json:"event,omitzero"`
}

// unanswered is a command that is waiting for its reply.
type unanswered struct {
	id      codec.Raw
	release func()
	result  handlers.Pending[any]
}

// socket is one agent's WebSocket.
type socket struct {
	*Server
	conn     *websocket.Conn
	by       access.Principal
	agent    string
	pipeline handlers.Pipeline

	unanswered      chan unanswered
	unansweredBytes *semaphore.Weighted

	events, calls credit
	claim         *call.Claim
	loops         *errgroup.Group
}

func (s *Server) serveSocket(ctx context.Context, r request, agent string) {
	s.sockets.Add(1)
	defer s.sockets.Done()
	conn, err := websocket.Accept(coalescing{r.w}, r.Request, nil)
	if err != nil {
		return // Accept has answered.
	}
	defer conn.CloseNow()
	conn.SetReadLimit(s.maxBodyBytes())

	c := &socket{
		Server: s, conn: conn, by: r.by.Principal, agent: agent,
		unanswered: make(chan unanswered, maxUnanswered), unansweredBytes: semaphore.NewWeighted(s.maxBodyBytes()),
		events: credit{given: make(chan struct{}, 1)}, calls: credit{given: make(chan struct{}, 1)},
	}
	c.loops, ctx = errgroup.WithContext(ctx)
	for _, loop := range []func(context.Context) error{c.readCommands, c.writeReplies, c.deliver, c.work, c.confirmCaller, c.ping} {
		c.loops.Go(func() error { return loop(ctx) })
	}
	s.log.Debug().Err(c.loops.Wait()).Str("agent", agent).Msg("a WebSocket closed")
}

// readCommands starts each command before it reads the next, which keeps their order.
func (c *socket) readCommands(ctx context.Context) error {
	for {
		data, release, err := c.readFrame(ctx)
		if err != nil {
			return err
		}
		// Both ways of ending a connection give back what its commands hold.
		held := context.AfterFunc(ctx, release)
		size := int64(len(data))
		if err := c.unansweredBytes.Acquire(ctx, size); err != nil {
			return err
		}
		next := unanswered{release: func() {
			c.unansweredBytes.Release(size)
			if held() {
				release()
			}
		}}
		// A command that has been read is carried out, even if the peer then closes.
		next.id, next.result = c.start(context.WithoutCancel(ctx), data)
		select {
		case c.unanswered <- next:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (c *socket) readFrame(ctx context.Context) (data []byte, release func(), err error) {
	_, frame, err := c.conn.Reader(ctx)
	if err != nil {
		return nil, nil, err
	}
	defer time.AfterFunc(frameTimeout, func() { _ = c.conn.CloseNow() }).Stop()
	if data, release, err = c.readBounded(ctx, c.largeBodies, frame, -1); errors.Is(err, fault.Overloaded) {
		err = c.hangUp(ctx, err)
	}
	return data, release, err
}

func (c *socket) start(ctx context.Context, data []byte) (id codec.Raw, result handlers.Pending[any]) {
	var (
		frame  commandFrame
		answer any
	)
	err := codec.Decode(data, &frame)
	if c.draining() {
		err = handlers.ShuttingDown()
	}
	switch {
	case err != nil:
	case frame.Command == "credit":
		answer, err = c.addCredit(ctx, frame.Body)
	default:
		return frame.ID, c.app.Dispatch(ctx, handlers.Caller{Principal: c.by, Key: frame.IdempotencyKey, Pipeline: &c.pipeline}, frame.Command, frame.Body)
	}
	// A frame that is wrong in another way may still have an id.
	var identified struct {
		ID codec.Raw `json:"id"`
	}
	if codec.DecodeStored(data, &identified) != nil {
		identified.ID = nil
	}
	return identified.ID, func(context.Context) (any, error) { return answer, err }
}

// writeReplies answers commands in the order that they came.
func (c *socket) writeReplies(ctx context.Context) error {
	for {
		select {
		case next := <-c.unanswered:
			if err := c.answer(ctx, next); err != nil {
				return err
			}
		case <-c.app.Draining():
			return c.finish(ctx)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// finish answers every command that was started, and hangs up. Holding all of
// unansweredBytes shows that none is left, and keeps another from starting.
func (c *socket) finish(ctx context.Context) error {
	for !c.unansweredBytes.TryAcquire(c.maxBodyBytes()) {
		select {
		case next := <-c.unanswered:
			if err := c.answer(ctx, next); err != nil {
				return err
			}
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return c.hangUp(ctx, handlers.ShuttingDown())
}

func (c *socket) answer(ctx context.Context, command unanswered) error {
	body, err := command.result(ctx)
	command.release()
	if err != nil {
		failed := c.write(ctx, &serverFrame{Type: "problem", ID: command.id, Problem: c.problem(ctx, err)})
		if failed == nil && fault.Temporary(err) && len(c.unanswered) == 0 {
			// The pipeline has halted, and only a new connection starts another.
			return c.hangUp(ctx, err)
		}
		return failed
	}
	if command.id == nil {
		return nil
	}
	return c.write(ctx, &serverFrame{Type: "reply", ID: command.id, Body: body})
}

// confirmCaller hangs up on an idle agent that has been shut out.
func (c *socket) confirmCaller(ctx context.Context) error {
	return every(ctx, confirmInterval, func() error {
		if _, err := c.app.Confirm(ctx, c.by); err != nil {
			return c.hangUp(ctx, err)
		}
		return nil
	})
}

// ping ends a connection whose peer is gone or has stopped reading, which frees its inbox.
func (c *socket) ping(ctx context.Context) error {
	return every(ctx, keepAliveInterval, func() error {
		ctx, cancel := context.WithTimeout(ctx, pongTimeout)
		defer cancel()
		return c.conn.Ping(ctx)
	})
}

func every(ctx context.Context, interval time.Duration, do func() error) error {
	for ticks := time.Tick(interval); ; {
		select {
		case <-ticks:
			if err := do(); err != nil {
				return err
			}
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (c *socket) write(ctx context.Context, frame *serverFrame) error {
	data, err := codec.Encode(frame)
	if err != nil {
		return err
	}
	return c.conn.Write(ctx, websocket.MessageText, data)
}

// hangUp closes the connection, with the problem's code as the reason.
func (c *socket) hangUp(ctx context.Context, cause error) error {
	if ctx.Err() != nil {
		return cause
	}
	status := websocket.StatusPolicyViolation
	problem := c.problem(ctx, cause)
	if fault.Temporary(cause) || problem.Code == fault.Internal.Name {
		status = websocket.StatusTryAgainLater
	}
	return errors.Join(cause, c.conn.Close(status, problem.Code))
}
