package grpc

import (
	"cmp"
	"context"

	"connectrpc.com/connect/v2"

	"github.com/parley/parley/adapters/connection"
	"github.com/parley/parley/adapters/edge"
	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/trust"
	parleyv1 "github.com/parley/parley/schemas/proto/parley/v1"
)

const positionHeader = "Parley-Position"

func (s *Server) run(ctx context.Context, x *exchange, stream connect.ServerStream) *edge.Problem {
	var request parleyv1.RunRequest
	frame, err := x.in.receive(stream, &request)
	if err != nil {
		return s.connections.Reporter.Problem(ctx, err)
	}
	x.allowance.Charge(frame.Size / edge.BytesPerRequest)
	frame.Decode = func() (connection.Command, error) {
		// A key that comes as REST's header must not be passed over, or a repeat would be stored twice.
		return connection.Command{
			Name: request.GetCommand(), Body: request.GetBody(), Wait: request.GetWait(),
			IdempotencyKey: cmp.Or(request.GetIdempotencyKey(), x.by.Key), Work: cmp.Or(workOf(request.GetWork()), x.by.Work),
		}, nil
	}
	err = s.connections.Request(ctx, x.by.Principal, x.allowance, frame, func(_ []byte, body any, err error) error {
		if err != nil {
			return err
		}
		return s.respond(ctx, stream, body)
	})
	if err != nil {
		return s.connections.Reporter.Problem(ctx, err)
	}
	return nil
}

func (s *Server) respond(ctx context.Context, stream connect.ServerStream, body any) error {
	encoded, err := codec.Encode(body)
	if err != nil {
		return err
	}
	info, _ := connect.CallInfoForServerContext(ctx)
	info.ResponseHeader().Set(positionHeader, s.connections.Node.Position().String())
	_ = stream.Send(&parleyv1.RunResponse{Body: encoded}) // It fails only when the stream is gone, and no status could follow.
	return nil
}

func workOf(work *parleyv1.Work) trust.Work {
	return trust.Work{CallID: work.GetCallId(), MessageID: work.GetMessageId()}
}
