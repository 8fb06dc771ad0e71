package connection

import (
	"context"
	"errors"

	"github.com/parley/parley/adapters/edge"
	"github.com/parley/parley/domain/call"
	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/trust"
)

// ErrNoMoreCommands is what Read returns when an agent has closed its side, and still waits for its answers.
var ErrNoMoreCommands = errors.New("the peer has sent its last command")

// Transport is the framing of one connection. One goroutine reads, and any number write.
// A write blocks while the peer is not reading, and any error ends the connection.
type Transport interface {
	// Read waits for the next frame, until Close. If its error is a *fault.Error, the peer is told.
	Read(ctx context.Context) (Frame, error)
	// AwaitRoom returns once a write would not block.
	AwaitRoom()

	WriteReply(id []byte, body any) error
	WriteProblem(id []byte, problem *edge.Problem) error
	// WriteMail and WriteCall take an event as it is stored.
	WriteMail(cursor string, event []byte) error
	WriteCall(event []byte) error
	WriteWithdrawn(withdrawn *call.Withdrawn) error

	// HangUp tells the peer why the connection ends, after what has been written.
	HangUp(problem *edge.Problem) error
	// Close ends every read, and soon every write. It may be called more than once.
	Close()
}

// Pinger is a Transport that has nothing under it which would notice that the peer is gone.
type Pinger interface {
	// Ping returns once the peer has answered.
	Ping(ctx context.Context) error
}

// Frame is a command as it was read.
type Frame struct {
	// Size is at most Limits.MaxBodyBytes.
	Size int
	// Decode is apart from Read, so that the goroutine which reads keeps a small stack.
	// Even with an error it gives the command's ID, if that can be made out.
	Decode func() (Command, error)
	// Release gives back what a frame over edge.SmallBody holds of the budget for large bodies.
	Release func()
}

// Command is what a frame asks for.
type Command struct {
	// ID means something only to the transport. A command without one is answered only if it fails.
	ID             []byte
	Name           string
	Body           codec.Raw
	IdempotencyKey string
	Work           trust.Work
	// Wait is only for a command that stands by itself.
	Wait string
}
