package connection

import (
	"context"

	"golang.org/x/sync/semaphore"

	"github.com/parley/parley/adapters/edge"
	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/handlers/command"
	"github.com/parley/parley/internal/quota"
)

// requests takes commands that have nothing to do with each other, as HTTP's requests have not.
// Each is answered as soon as it is done, and is given up if the connection ends.
type requests struct {
	*Connection

	running *semaphore.Weighted
}

func (c *requests) readCommands(ctx context.Context) error {
	for {
		c.transport.AwaitRoom()
		frame, err := c.readFrame(ctx)
		if err != nil {
			return err
		}
		if err := c.pace(ctx, frame.Size); err != nil {
			return err
		}
		if refusal := c.admit(); refusal != nil {
			frame.Release()
			refused, _ := frame.Decode() // Only its id matters.
			if err := c.writeAnswer(ctx, refused.ID, nil, refusal); err != nil {
				return err
			}
			continue
		}
		c.server.workers.Go(func() {
			defer c.running.Release(1)
			defer c.server.Limits.CountOpen(c.allowance, -1)
			err := c.server.Request(ctx, c.by, c.allowance, frame, func(id []byte, body any, err error) error { return c.writeAnswer(ctx, id, body, err) })
			if err != nil {
				c.end(err)
			}
		})
	}
}

// admit refuses a command rather than stop reading, since those that are running may be calls which wait for it.
func (c *requests) admit() error {
	switch {
	case c.server.Node.IsDraining():
		return command.ErrShuttingDown
	case c.server.Limits.Open.Load() >= edge.MaxOpen:
		return edge.ErrTooManyOpen
	case c.allowance.Open.Load() >= edge.MaxOpenPerCaller || !c.running.TryAcquire(1):
		return edge.ErrCallerHasTooManyOpen
	default:
		c.server.Limits.CountOpen(c.allowance, 1)
		return nil
	}
}

func (c *requests) awaitAnswers(ctx context.Context) error {
	return c.running.Acquire(ctx, edge.MaxOpenPerCaller)
}

// Request runs a command that stands by itself, and returns what answer does with its outcome.
// What the command has read counts against the caller's quota until then.
func (s *Server) Request(
	ctx context.Context, by access.Principal, allowance *edge.Allowance, frame Frame, answer func(id []byte, body any, err error) error,
) error {
	var account quota.Account
	allowance.OpenAccount(&account)
	defer account.Release()
	running := quota.With(ctx, &account)
	id, result := s.startRequest(running, by, frame)
	body, err := result(running)
	frame.Release()
	return answer(id, body, err)
}

func (s *Server) startRequest(ctx context.Context, by access.Principal, frame Frame) (id []byte, result command.Pending[any]) {
	sent, err := frame.Decode()
	if err != nil {
		return sent.ID, command.Refused[any](err)
	}
	wait, err := edge.ParseWait(sent.Wait)
	if err != nil {
		return sent.ID, command.Refused[any](err)
	}
	// A large frame holds a part of the node's budget until it is answered.
	if wait > 0 && frame.Size > edge.SmallBody {
		return sent.ID, command.Refused[any](fault.InvalidField.At("wait", "is for a frame of up to %d bytes; make a larger call by HTTP", edge.SmallBody))
	}
	caller := command.Caller{Principal: by, Key: sent.IdempotencyKey, Work: sent.Work}
	return sent.ID, s.Commands.Request(ctx, caller, sent.Name, sent.Body, wait)
}
