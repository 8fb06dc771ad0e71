package grpc

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"connectrpc.com/connect/v2"

	"github.com/parley/parley/adapters/connection"
	"github.com/parley/parley/adapters/edge"
	"github.com/parley/parley/domain/call"
	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/fault"
	parleyv1 "github.com/parley/parley/schemas/proto/parley/v1"
)

// hangUpLinger is how long an agent that is hung up on has to read what came before the status.
const hangUpLinger = 5 * time.Second

func (s *Server) attach(ctx context.Context, x *exchange, stream connect.ServerStream) *edge.Problem {
	agent, isAgent := x.by.Actor.Agent()
	if !isAgent {
		return edge.ProblemOf(fault.Forbidden.New("Attach takes an agent's token; any other caller can use Run"))
	}
	x.in.awaitForever()
	if err := errors.Join(stream.SendHeaders(), x.out.begin()); err != nil {
		return edge.ProblemOf(fault.Unavailable.New("the stream broke as it began"))
	}
	transport := &agentStream{stream: stream, in: x.in, out: x.out}
	cause := s.connections.ForAgent(x.by.Principal, agent, x.allowance).Serve(ctx, transport)
	transport.awaitWritten()
	if transport.problem != nil || errors.Is(cause, connection.ErrNoMoreCommands) {
		return transport.problem
	}
	// OK would say that every command has had its answer.
	return edge.ProblemOf(fault.Unavailable.New("the stream was cut off"))
}

// agentStream is a call of Attach as a connection.Transport. HTTP/2 pings the peer for it.
type agentStream struct {
	stream connect.ServerStream
	in     *meter
	out    *outlet

	// problem is why the server has hung up.
	problem            *edge.Problem
	halfClosed, closed atomic.Bool
	closing            sync.Once
	sending            sync.Mutex
}

func (a *agentStream) Read(context.Context) (connection.Frame, error) {
	request := new(parleyv1.AttachRequest)
	frame, err := a.in.receive(a.stream, request)
	if errors.Is(err, io.EOF) {
		a.halfClosed.Store(true)
		return frame, connection.ErrNoMoreCommands
	}
	frame.Decode = func() (connection.Command, error) {
		return connection.Command{
			ID: []byte(request.GetId()), Name: request.GetCommand(), Body: request.GetBody(),
			IdempotencyKey: request.GetIdempotencyKey(), Work: workOf(request.GetWork()),
		}, nil
	}
	return frame, err
}

func (a *agentStream) AwaitRoom() { a.out.joined.AwaitRoom() }

func (a *agentStream) WriteReply(id []byte, body any) error {
	encoded, err := codec.Encode(body)
	if err != nil {
		return err
	}
	return a.send(&parleyv1.AttachResponse{Id: string(id), Kind: &parleyv1.AttachResponse_Reply{Reply: &parleyv1.Reply{Body: encoded}}})
}

func (a *agentStream) WriteProblem(id []byte, problem *edge.Problem) error {
	return a.send(&parleyv1.AttachResponse{Id: string(id), Kind: &parleyv1.AttachResponse_Problem{Problem: problemMessage(problem)}})
}

func (a *agentStream) WriteMail(cursor string, event []byte) error {
	return a.send(&parleyv1.AttachResponse{Kind: &parleyv1.AttachResponse_Mail{Mail: &parleyv1.Mail{Cursor: cursor, Event: event}}})
}

func (a *agentStream) WriteCall(event []byte) error {
	return a.send(&parleyv1.AttachResponse{Kind: &parleyv1.AttachResponse_Call{Call: &parleyv1.Call{Event: event}}})
}

func (a *agentStream) WriteWithdrawn(withdrawn *call.Withdrawn) error {
	encoded, err := codec.Encode(withdrawn)
	if err != nil {
		return err
	}
	return a.send(&parleyv1.AttachResponse{Kind: &parleyv1.AttachResponse_Withdrawn{Withdrawn: &parleyv1.Withdrawn{Body: encoded}}})
}

func (a *agentStream) send(response *parleyv1.AttachResponse) error {
	a.sending.Lock()
	defer a.sending.Unlock()
	if a.closed.Load() {
		return net.ErrClosed
	}
	return a.stream.Send(response)
}

// HangUp keeps the first problem for the status, which is sent when attach returns.
func (a *agentStream) HangUp(problem *edge.Problem) error {
	a.close(problem)
	return nil
}

func (a *agentStream) Close() { a.close(nil) }

// close acts once, and before attach returns. After that the request and its writer must not be touched.
func (a *agentStream) close(problem *edge.Problem) {
	a.closing.Do(func() {
		a.problem = problem
		a.closed.Store(true)
		linger := hangUpLinger
		if problem == nil && a.halfClosed.Load() {
			linger = edge.SilenceTimeout
		}
		a.out.cutOffAfter(linger)
		_ = a.in.Close() // It never fails.
	})
}

// awaitWritten returns once a closed stream has no write in progress, so that the status can follow.
func (a *agentStream) awaitWritten() {
	a.sending.Lock()
	defer a.sending.Unlock()
	a.out.joined.AwaitWritten()
}
