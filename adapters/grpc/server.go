// Package grpc is the gRPC edge: the service parley.v1.Mesh and reflection, on the port of REST.
//
// The protocol is Connect's implementation. That of grpc-go, as an http.Handler, reads ahead without
// any bound, so it could hold a caller neither to its rate nor to the budget for large bodies.
package grpc

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	"connectrpc.com/connect/v2"
	"connectrpc.com/connect/v2/connecthttp"
	"connectrpc.com/grpcreflect/v2"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/parley/parley/adapters/connection"
	"github.com/parley/parley/adapters/edge"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/handlers/command"
	parleyv1 "github.com/parley/parley/schemas/proto/parley/v1"
)

const contentType = "application/grpc"

// HTTP2Config is what gRPC needs of the server that it is on.
func HTTP2Config() *http.HTTP2Config {
	return &http.HTTP2Config{
		// A client has one connection, and would queue a result behind the calls that are waiting for it.
		MaxConcurrentStreams: edge.MaxOpenPerCaller,
		// A stream that is being paced fills its window, and must leave some of the connection's for the others.
		MaxReceiveBufferPerStream:     256 << 10,
		MaxReceiveBufferPerConnection: 1 << 20,

		SendPingTimeout:  edge.KeepAliveInterval,
		PingTimeout:      edge.SilenceTimeout,
		WriteByteTimeout: edge.SilenceTimeout,
	}
}

// Server answers the gRPC requests of callers who have proved who they are.
type Server struct {
	connections *connection.Server
	methods     *http.ServeMux
	errorWriter *connecthttp.ErrorWriter
}

// New returns one whose streams are among those connections.
func New(connections *connection.Server) *Server {
	s := &Server{connections: connections, methods: http.NewServeMux(), errorWriter: connecthttp.NewErrorWriter()}
	service := connect.NewServer()
	service.Register(
		method("Run", connect.StreamTypeUnary, s.run),
		method("Attach", connect.StreamTypeBidi, s.attach),
	)
	grpcreflect.Register(service)
	// There is no compression, so that a message takes no more memory than was counted as it came in.
	connecthttp.Mount(s.methods, service, connecthttp.WithCompressors(), connecthttp.WithReadMaxBytes(int(connections.Limits.MaxBodyBytes())))
	s.methods.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		s.Refuse(w, r, fault.MethodNotAllowed.New("there is no method %.200q; the service is parley.v1.Mesh", r.URL.Path))
	})
	return s
}

// Takes reports whether a request is gRPC. The other protocols that Connect knows are not served.
func (s *Server) Takes(r *http.Request) bool {
	if r.ProtoMajor != 2 || r.Method != http.MethodPost {
		return false
	}
	kind, _, _ := strings.Cut(r.Header.Get("Content-Type"), "+")
	return kind == contentType
}

// exchange is what a method needs of its request that Connect does not hand on.
type exchange struct {
	by        command.Caller
	allowance *edge.Allowance
	in        *meter
	// out is set for Attach.
	out *outlet
}

type exchangeKey struct{}

// Serve answers a request that it Takes. The caller counts it as open until then.
func (s *Server) Serve(w http.ResponseWriter, r *http.Request, by command.Caller, allowance *edge.Allowance) {
	x := &exchange{by: by, allowance: allowance, in: newMeter(w, r, s.connections, allowance.LargeBodies)}
	defer x.in.release()
	r = r.WithContext(context.WithValue(r.Context(), exchangeKey{}, x))
	switch r.URL.Path {
	case parleyv1.Mesh_Attach_FullMethodName:
		x.out = newOutlet(w)
		r.Body, w = x.in, x.out
	case parleyv1.Mesh_Run_FullMethodName:
		r.Body, w = x.in, flusher{w}
	default:
		// A stream of reflection ends at this size, or at the server's time for reading a small body.
		r.Body, w = http.MaxBytesReader(w, r.Body, edge.SmallBody), flusher{w}
	}
	s.methods.ServeHTTP(w, r)
}

// Refuse answers a request that it Takes with the status of an error.
func (s *Server) Refuse(w http.ResponseWriter, r *http.Request, err error) {
	problem := s.connections.Reporter.Problem(r.Context(), err)
	w.Header().Set(http.TrailerPrefix+codeTrailer, problem.Code)
	_ = s.errorWriter.Write(w, r, statusOf(problem)) // It fails only when the caller has gone.
}

// method is one of Mesh, which ends with the problem that serve returns.
func method(name protoreflect.Name, kind connect.StreamType, serve func(context.Context, *exchange, connect.ServerStream) *edge.Problem) connect.Method {
	mesh := parleyv1.File_parley_v1_mesh_proto.Services().ByName("Mesh")
	spec := connect.Spec{Procedure: fmt.Sprintf("/%s/%s", mesh.FullName(), name), StreamType: kind, Schema: mesh.Methods().ByName(name)}
	return connect.Method{Spec: spec, Handler: func(ctx context.Context, _ connect.Spec, stream connect.ServerStream) error {
		problem := serve(ctx, ctx.Value(exchangeKey{}).(*exchange), stream)
		if ctx.Err() != nil || problem == nil {
			return ctx.Err() // The client's own deadline has a status of its own.
		}
		info, _ := connect.CallInfoForServerContext(ctx)
		info.ResponseTrailer().Set(codeTrailer, problem.Code)
		return statusOf(problem)
	}}
}

// flusher is the http.Flusher that Connect looks for, on a writer that only unwraps to one.
type flusher struct{ http.ResponseWriter }

func (f flusher) Flush() { _ = http.NewResponseController(f.ResponseWriter).Flush() } // If it fails, so does the next write.
