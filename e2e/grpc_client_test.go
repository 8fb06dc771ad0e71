package e2e

import (
	"context"
	"crypto/tls"
	"fmt"
	"net/http"
	"net/url"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	parleyv1 "github.com/parley/parley/schemas/proto/parley/v1"
)

// meshClient is grpc-go's generated client, which shares no code of the protocol with the server.
type meshClient struct {
	t     *testing.T
	conn  *grpc.ClientConn
	token string
}

func (s *server) address() string {
	parsed, err := url.Parse(s.url)
	require.NoError(s.t, err)
	return parsed.Host
}

func (h holder) grpc(t *testing.T, options ...grpc.DialOption) meshClient {
	security := insecure.NewCredentials()
	if h.server.http != nil {
		security = credentials.NewTLS(&tls.Config{RootCAs: h.server.http.Transport.(*http.Transport).TLSClientConfig.RootCAs})
	}
	options = append(options, grpc.WithTransportCredentials(security), grpc.WithNoProxy(), grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(16<<20)))
	conn, err := grpc.NewClient("passthrough:///"+h.server.address(), options...)
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return meshClient{t, conn, h.token}
}

func (m meshClient) context(pairs ...string) context.Context {
	ctx, cancel := context.WithTimeout(m.t.Context(), 3*patience)
	m.t.Cleanup(cancel)
	if m.token != "" {
		pairs = append(pairs, "authorization", "Bearer "+m.token)
	}
	return metadata.AppendToOutgoingContext(ctx, pairs...)
}

func (m meshClient) request(request *parleyv1.RunRequest, pairs ...string) (gjson.Result, error) {
	var trailer metadata.MD
	response, err := parleyv1.NewMeshClient(m.conn).Run(m.context(pairs...), request, grpc.Trailer(&trailer))
	if problem := problemIn(err); problem != nil && fmt.Sprint(trailer.Get("parley-code")) != "["+problem.GetCode()+"]" {
		m.t.Errorf("the trailer %v lacks the code of %v", trailer, err)
	}
	return gjson.ParseBytes(response.GetBody()), err
}

func (m meshClient) try(command, body string) (gjson.Result, error) {
	return m.request(&parleyv1.RunRequest{Command: command, Body: []byte(body)})
}

func (m meshClient) run(command, body string) gjson.Result {
	m.t.Helper()
	answer, err := m.try(command, body)
	require.NoError(m.t, err)
	return answer
}

func problemIn(err error) *parleyv1.Problem {
	for _, detail := range status.Convert(err).Details() {
		if problem, ok := detail.(*parleyv1.Problem); ok {
			return problem
		}
	}
	return nil
}

func requireStatus(t *testing.T, err error, code codes.Code, name, field string) {
	t.Helper()
	problem := problemIn(err)
	require.Equal(t, fmt.Sprint(code, " ", name, " ", field), fmt.Sprint(status.Code(err), " ", problem.GetCode(), " ", problem.GetField()), "%v", err)
	require.Equal(t, name+": "+problem.GetDetail(), status.Convert(err).Message())
}

type meshStream struct {
	grpc.BidiStreamingClient[parleyv1.AttachRequest, parleyv1.AttachResponse]
	t      *testing.T
	cancel context.CancelFunc
	// pushed holds what came while an answer was awaited.
	pushed []*parleyv1.AttachResponse
}

func (m meshClient) attach() *meshStream {
	ctx, cancel := context.WithCancel(m.context())
	stream, err := parleyv1.NewMeshClient(m.conn).Attach(ctx)
	require.NoError(m.t, err)
	return &meshStream{BidiStreamingClient: stream, t: m.t, cancel: cancel}
}

func (s *meshStream) write(id, command, body string) {
	s.t.Helper()
	require.NoError(s.t, s.Send(&parleyv1.AttachRequest{Id: id, Command: command, Body: []byte(body)}))
}

func (s *meshStream) answer() *parleyv1.AttachResponse {
	s.t.Helper()
	for {
		response, err := s.Recv()
		require.NoError(s.t, err)
		if response.GetReply() != nil || response.GetProblem() != nil {
			return response
		}
		s.pushed = append(s.pushed, response)
	}
}

func (s *meshStream) call(command, body string) gjson.Result {
	s.t.Helper()
	s.write("call", command, body)
	answer := s.answer()
	require.Nil(s.t, answer.GetProblem())
	require.Equal(s.t, "call", answer.GetId())
	return gjson.ParseBytes(answer.GetReply().GetBody())
}

func (s *meshStream) next() (response *parleyv1.AttachResponse) {
	s.t.Helper()
	if len(s.pushed) > 0 {
		response, s.pushed = s.pushed[0], s.pushed[1:]
		return response
	}
	response, err := s.Recv()
	require.NoError(s.t, err)
	return response
}

func (s *meshStream) mail() (cursor string, event gjson.Result) {
	s.t.Helper()
	mail := s.next().GetMail()
	require.NotNil(s.t, mail)
	return mail.GetCursor(), gjson.ParseBytes(mail.GetEvent())
}

// quiet fails if anything is delivered in the time that a write to the log takes.
func (s *meshStream) quiet() {
	s.t.Helper()
	s.call("heartbeat", "")
	require.Empty(s.t, s.pushed)
}

// end reads to the stream's status, and counts the replies before it.
func (s *meshStream) end() (replies int, _ error) {
	for {
		response, err := s.Recv()
		if err != nil {
			return replies, err
		}
		if response.GetReply() != nil {
			replies++
		}
	}
}
