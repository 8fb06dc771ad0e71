package connection

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/parley/parley/adapters/edge"
	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/call"
	"github.com/parley/parley/handlers/command"
	"github.com/parley/parley/handlers/directory"
)

const confirmInterval = time.Second

// Connection is one caller's WebSocket or gRPC stream. A node holds thousands, so an idle one has
// one goroutine that reads, and one more for each kind of credit that it has given.
type Connection struct {
	server    *Server
	transport Transport
	by        access.Principal
	agent     string
	allowance *edge.Allowance
	pipeline  command.Pipeline

	// standing belongs to confirmCaller.
	standing directory.Connected

	// intake takes the frames, which an agent's connection puts in line.
	intake intake
	line   line
	// halted is what stopped the pipeline. Only a new connection starts another.
	halted error
	// pacedUntil is when the last frame that had to wait came due, in Unix nanoseconds.
	pacedUntil atomic.Int64

	events, calls credit
	claim         *call.Claim

	loops sync.WaitGroup
	end   context.CancelCauseFunc
}

// intake is a way of taking a connection's commands.
type intake interface {
	readCommands(ctx context.Context) error
	// awaitAnswers returns once every command that was started has its answer, and lets no other start.
	awaitAnswers(ctx context.Context) error
}

// Discard is for a connection whose transport could not be set up.
func (c *Connection) Discard() { c.server.open.Done() }

// Serve returns once the connection or ctx has ended and the transport is closed. It says what ended it.
func (c *Connection) Serve(ctx context.Context, transport Transport) (cause error) {
	defer c.server.open.Done()
	defer transport.Close()
	c.transport = transport
	ctx, c.end = context.WithCancelCause(ctx)
	// This ends every read and write, which is cheaper than a context for each.
	context.AfterFunc(ctx, transport.Close)
	defer context.AfterFunc(c.server.life, func() { c.end(command.ErrShuttingDown) })()
	defer context.AfterFunc(c.server.draining, func() { c.end(c.finish(ctx)) })()
	defer c.every(ctx, confirmInterval, c.confirmCaller).Stop()
	if peer, needsPings := transport.(Pinger); needsPings {
		defer c.every(ctx, edge.KeepAliveInterval, func(ctx context.Context) error { return c.ping(ctx, peer) }).Stop()
	}
	c.end(c.intake.readCommands(ctx))
	c.loops.Wait()
	c.server.Node.Logger.Debug().Err(context.Cause(ctx)).Str("agent", c.agent).Msg("a connection closed")
	return context.Cause(ctx)
}

// finish hangs up once every command that was started has its answer.
func (c *Connection) finish(ctx context.Context) error {
	if err := c.intake.awaitAnswers(ctx); err != nil {
		return err
	}
	return c.hangUp(ctx, command.ErrShuttingDown)
}

// run starts a loop, whose failure ends the connection.
func (c *Connection) run(ctx context.Context, loop func(context.Context) error) {
	c.loops.Go(func() {
		if err := loop(ctx); err != nil {
			c.end(err)
		}
	})
}

// every repeats a check, whose failure ends the connection.
func (c *Connection) every(ctx context.Context, interval time.Duration, check func(context.Context) error) (timer *time.Timer) {
	timer = time.AfterFunc(math.MaxInt64, func() {
		if ctx.Err() != nil {
			return
		}
		if err := check(ctx); err != nil {
			c.end(err)
			return
		}
		timer.Reset(interval)
	})
	// Connections that were made together must not all come due together.
	timer.Reset(rand.N(interval))
	return timer
}

// confirmCaller hangs up on an idle agent that has been shut out.
func (c *Connection) confirmCaller(ctx context.Context) error {
	if err := c.server.Directory.Reconfirm(ctx, &c.standing); err != nil {
		return c.hangUp(ctx, err)
	}
	return nil
}

// ping ends a connection whose peer is gone or has stopped reading, which frees its inbox.
func (c *Connection) ping(ctx context.Context, peer Pinger) error {
	sent := time.Now()
	ctx, cancel := context.WithTimeout(ctx, edge.SilenceTimeout)
	defer cancel()
	err := peer.Ping(ctx)
	if ctx.Err() != nil && c.pacedUntil.Load() > sent.UnixNano() {
		return nil // The pong may be behind frames that are not due yet.
	}
	return err
}

func (c *Connection) writeAnswer(ctx context.Context, id []byte, body any, err error) error {
	switch {
	case err != nil:
		return c.transport.WriteProblem(id, c.server.Reporter.Problem(ctx, err))
	case len(id) == 0:
		return nil
	default:
		return c.transport.WriteReply(id, body)
	}
}

// hangUp tells the peer of the cause, and returns an error to end the connection with.
func (c *Connection) hangUp(ctx context.Context, cause error) error {
	if ctx.Err() != nil {
		return cause
	}
	return errors.Join(cause, c.transport.HangUp(c.server.Reporter.Problem(ctx, cause)))
}
