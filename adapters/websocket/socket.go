package websocket

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/coder/websocket"

	"github.com/parley/parley/adapters/connection"
	"github.com/parley/parley/adapters/edge"
	"github.com/parley/parley/domain/call"
	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/internal/joined"
)

// maxFrameBytes is the largest event that is not sent in fragments.
const maxFrameBytes = 256 << 10

// socket is a WebSocket as a connection.Transport. Its reads and writes have no context, since Close ends them.
type socket struct {
	conn      *websocket.Conn
	wire      wire
	limits    *edge.Limits
	allowance *edge.Allowance
	decode    func(data []byte) (connection.Command, error)
}

var _ connection.Pinger = (*socket)(nil)

func (c *socket) Read(ctx context.Context) (connection.Frame, error) {
	_, message, err := c.conn.Reader(context.Background())
	if err != nil {
		return connection.Frame{}, err
	}
	var timeout *time.Timer
	data, release, err := c.limits.ReadBounded(ctx, c.allowance.LargeBodies, message, -1, func() {
		timeout = time.AfterFunc(edge.LargeBodyTimeout, c.Close)
	})
	if timeout != nil {
		timeout.Stop()
	}
	return connection.Frame{Size: len(data), Decode: func() (connection.Command, error) { return c.decode(data) }, Release: release}, err
}

func (c *socket) AwaitRoom() { c.wire.out.AwaitRoom() }

func (c *socket) WriteReply(id []byte, body any) error {
	return c.write(&serverFrame{Type: "reply", ID: id, Body: body})
}

func (c *socket) WriteProblem(id []byte, problem *edge.Problem) error {
	return c.write(&serverFrame{Type: "problem", ID: id, Problem: problem})
}

func (c *socket) WriteMail(cursor string, event []byte) error {
	// A stream's name has no character that JSON escapes.
	return c.writeEvent(`"type":"event","cursor":"`+cursor+`"`, event)
}

func (c *socket) WriteCall(event []byte) error { return c.writeEvent(`"type":"call"`, event) }

func (c *socket) WriteWithdrawn(withdrawn *call.Withdrawn) error {
	return c.write(&serverFrame{Type: "withdrawn", Body: withdrawn})
}

func (c *socket) write(frame *serverFrame) error {
	data, err := codec.Encode(frame)
	if err != nil {
		return err
	}
	return c.conn.Write(context.Background(), websocket.MessageText, data)
}

// writeEvent puts a stored event in a frame as it is, where encoding would check it all again.
// head is the frame's other members.
func (c *socket) writeEvent(head string, stored []byte) error {
	if len(stored) > maxFrameBytes {
		return c.writeFragments(fmt.Appendf(nil, `{%s,"event":`, head), stored, []byte("}"))
	}
	frame := joined.Borrow()
	defer joined.Recycle(frame)
	fmt.Fprintf(frame, `{%s,"event":%s}`, head, stored)
	return c.conn.Write(context.Background(), websocket.MessageText, frame.Bytes())
}

// writeFragments sends one message a little at a time, so that it is never copied whole and a ping can get between.
func (c *socket) writeFragments(parts ...[]byte) error {
	message, err := c.conn.Writer(context.Background(), websocket.MessageText)
	if err != nil {
		return err
	}
	for _, part := range parts {
		for fragment := range slices.Chunk(part, edge.SmallBody) {
			if _, err := message.Write(fragment); err != nil {
				return err
			}
		}
	}
	return message.Close()
}

func (c *socket) Ping(ctx context.Context) error { return c.conn.Ping(ctx) }

// HangUp gives the problem's code as the reason.
func (c *socket) HangUp(problem *edge.Problem) error {
	status := websocket.StatusPolicyViolation
	if problem.Status == http.StatusTooManyRequests || problem.Status >= http.StatusInternalServerError {
		status = websocket.StatusTryAgainLater
	}
	return c.conn.Close(status, problem.Code)
}

func (c *socket) Close() { _ = c.conn.CloseNow() }
