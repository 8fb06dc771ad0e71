package connection

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/parley/parley/adapters/edge"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/handlers/command"
	"github.com/parley/parley/internal/signal"
)

const (
	// maxUnanswered is how many commands a connection may have in progress before
	// the server stops reading from it, and maxUnread how many while it reads no replies.
	maxUnanswered = 1024
	maxUnread     = 16
)

// unanswered is a command that is waiting for its reply.
type unanswered struct {
	id      []byte
	size    int64
	release func()
	result  command.Pending[any]
}

// line is a connection's unanswered commands, oldest first.
type line struct {
	// room is what is left of one event's worth of bytes.
	room *semaphore.Weighted

	mu        sync.Mutex
	waiting   []unanswered
	answering bool
}

// join reports whether nobody is answering yet, so that the caller must.
func (l *line) join(command unanswered) (mustAnswer bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.waiting = append(l.waiting, command)
	mustAnswer, l.answering = !l.answering, true
	return mustAnswer
}

func (l *line) next() (command unanswered, ok bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.answering = len(l.waiting) > 0
	if !l.answering {
		l.waiting = nil
		return command, false
	}
	command, l.waiting[0], l.waiting = l.waiting[0], unanswered{}, l.waiting[1:]
	return command, true
}

func (l *line) length() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.waiting)
}

// readCommands starts each command before it reads the next, which keeps their order.
func (c *Connection) readCommands(ctx context.Context) error {
	for {
		if c.line.length() >= maxUnread {
			c.transport.AwaitRoom()
		}
		frame, err := c.readFrame(ctx)
		if errors.Is(err, ErrNoMoreCommands) {
			return cmp.Or(c.awaitAnswers(ctx), err)
		}
		if err != nil {
			return err
		}
		next := unanswered{size: max(int64(frame.Size), c.server.Limits.MaxBodyBytes()/maxUnanswered), release: frame.Release}
		if err := c.pace(ctx, frame.Size); err != nil {
			return err
		}
		if err := c.line.room.Acquire(ctx, next.size); err != nil {
			return err
		}
		if c.line.length() > 0 {
			c.enqueue(ctx, next, frame)
			continue
		}
		// The connection may be idle again after this, and its goroutine should then have a small stack.
		c.server.workers.Do(func() { c.enqueue(ctx, next, frame) })
	}
}

func (c *Connection) enqueue(ctx context.Context, next unanswered, frame Frame) {
	next.id, next.result = c.start(ctx, frame)
	if c.line.join(next) {
		c.server.workers.Go(func() { c.writeReplies(ctx) })
	}
}

// pace waits until a frame of that size is due. Refusing it would break the order of those behind.
func (c *Connection) pace(ctx context.Context, bytes int) error {
	delay := c.allowance.ChargeCommand(bytes)
	if delay == 0 {
		return nil
	}
	c.pacedUntil.Store(time.Now().Add(delay).UnixNano())
	if !signal.Pause(ctx, delay) {
		return ctx.Err()
	}
	return nil
}

// readFrame returns the next frame. What it holds of the budget goes back at its Release, or when ctx ends.
func (c *Connection) readFrame(ctx context.Context) (Frame, error) {
	frame, err := c.transport.Read(ctx)
	if _, isRefusal := errors.AsType[*fault.Error](err); isRefusal {
		return frame, c.hangUp(ctx, err)
	}
	if err != nil || frame.Size <= edge.SmallBody {
		return frame, err
	}
	giveBack := frame.Release
	held := context.AfterFunc(ctx, giveBack)
	frame.Release = func() {
		if held() {
			giveBack()
		}
	}
	return frame, nil
}

func (c *Connection) start(ctx context.Context, frame Frame) (id []byte, result command.Pending[any]) {
	sent, err := frame.Decode()
	if c.server.Node.IsDraining() {
		err = command.ErrShuttingDown
	}
	if err != nil {
		return sent.ID, command.Refused[any](err)
	}
	if sent.Name == "credit" {
		unused, err := c.addCredit(ctx, sent.Body)
		return sent.ID, command.Done[any](unused, err)
	}
	// A command that has been read is carried out, even if the peer then closes.
	by := command.Caller{Principal: c.by, Key: sent.IdempotencyKey, Work: sent.Work, Pipeline: &c.pipeline}
	return sent.ID, c.server.Commands.Dispatch(context.WithoutCancel(ctx), by, sent.Name, sent.Body)
}

// writeReplies answers commands in the order that they came, until none is left.
func (c *Connection) writeReplies(ctx context.Context) {
	for command, ok := c.line.next(); ok; command, ok = c.line.next() {
		err := c.answer(ctx, command)
		if err == nil && c.halted != nil && c.line.length() == 0 {
			err = c.hangUp(ctx, c.halted)
		}
		c.line.room.Release(command.size)
		if err != nil {
			c.end(err)
			return
		}
	}
}

// awaitAnswers returns once every command that was started has its answer. Holding all
// the room in the line shows that none is left, and keeps another from starting.
func (c *Connection) awaitAnswers(ctx context.Context) error {
	return c.line.room.Acquire(ctx, c.server.Limits.MaxBodyBytes())
}

func (c *Connection) answer(ctx context.Context, command unanswered) error {
	body, err := command.result(ctx)
	command.release()
	if err != nil && fault.Temporary(err) {
		c.halted = err
	}
	return c.writeAnswer(ctx, command.id, body, err)
}
