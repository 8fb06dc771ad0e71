package e2e

import (
	"context"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/wrapperspb"

	parleyv1 "github.com/parley/parley/schemas/proto/parley/v1"
)

const manyDigits = `{"n":616581622363398142123,"d":1.10}`

func TestGRPCRunsOneCommand(t *testing.T) {
	s := serve(t)
	alice, bob := s.agent("alice"), s.agent("bob", `"functions":[{"name":"work"}]`)

	t.Run("numbers keep their digits, and a repeat is stored once", func(t *testing.T) {
		mesh, body := alice.grpc(t), `{"to":"bob","payload":`+manyDigits+`}`
		first, err := mesh.request(&parleyv1.RunRequest{Command: "send", Body: []byte(body), IdempotencyKey: "k"})
		require.NoError(t, err)
		again, err := mesh.request(&parleyv1.RunRequest{Command: "send", Body: []byte(body)}, "idempotency-key", "k")
		require.NoError(t, err)
		assert.Equal(t, first.Raw, again.Raw)
		assert.Equal(t, first.Get("id").Raw, alice.ok("POST /v1/messages", body, "Idempotency-Key: k").at("id"))
		assert.Equal(t, "["+manyDigits+"]", bob.inbox("").at("items.#.data"))
	})

	t.Run("a key's call waits for its outcome", func(t *testing.T) {
		worker := bob.grpc(t).attach()
		worker.call("credit", `{"calls":1}`)
		admin, outcome := s.admin().grpc(t), make(chan gjson.Result, 1)
		go func() {
			ended, err := admin.request(&parleyv1.RunRequest{Command: "call", Body: []byte(`{"target":"bob.work","input":` + manyDigits + `}`), Wait: "1m"})
			assert.NoError(t, err)
			outcome <- ended
		}()
		offer := gjson.GetBytes(worker.next().GetCall().GetEvent(), "data")
		reported := worker.call("calls.result", `{"call_id":`+offer.Get("call_id").Raw+`,"attempt":1,"result":`+offer.Get("input").Raw+`}`)
		assert.Equal(t, "succeeded", reported.Get("status").Str)
		assert.Equal(t, `["succeeded",`+manyDigits+`]`, (<-outcome).Get("[status,result]").Raw)
	})

	t.Run("it has the table of the WebSocket", func(t *testing.T) {
		socket := alice.connect()
		socket.write(`{"command":"?"}`)
		names := regexp.MustCompile(`one of (.*);`).FindStringSubmatch(socket.answer().Get("problem.detail").Str)
		mesh := s.agent("walker").grpc(t)
		stream := mesh.attach()
		for name := range strings.SplitSeq(names[1], ", ") {
			_, err := mesh.try(name, `{"no_such_field":1}`)
			requireStatus(t, err, codes.InvalidArgument, "invalid_field", "no_such_field")
			stream.write(name, name, `{"no_such_field":1}`)
			assert.Equal(t, "no_such_field", stream.answer().GetProblem().GetField(), name)
		}
	})

	t.Run("a refusal has its code", func(t *testing.T) {
		mesh := alice.grpc(t)
		for _, c := range []struct {
			command, body, wait string
			code                codes.Code
			name, field         string
		}{
			{"", "", "", codes.InvalidArgument, "invalid_field", "command"},
			{"credit", `{"count":1}`, "", codes.InvalidArgument, "invalid_field", "command"},
			{"send", "nonsense", "", codes.InvalidArgument, "malformed_json", ""},
			{"send", `{"to":"nobody"}`, "", codes.NotFound, "unknown_agent", "to"},
			{"send", `{"to":"bob"}`, "1s", codes.InvalidArgument, "invalid_field", "wait"},
			{"call", `{"target":"bob.work"}`, "1h", codes.InvalidArgument, "invalid_field", "wait"},
			{"register", `{"id":"bob"}`, "", codes.PermissionDenied, "wrong_identity", "id"},
		} {
			_, err := mesh.request(&parleyv1.RunRequest{Command: c.command, Body: []byte(c.body), Wait: c.wait})
			requireStatus(t, err, c.code, c.name, c.field)
		}
		_, err := mesh.request(&parleyv1.RunRequest{Command: "send", Body: []byte(`{"to":"bob"}`), IdempotencyKey: "k"})
		require.Equal(t, codes.FailedPrecondition, status.Code(err))
		require.Equal(t, "idempotency_conflict", problemIn(err).GetCode())

		// Where a command's name belongs, this has bytes that are not text.
		err = mesh.conn.Invoke(mesh.context(), parleyv1.Mesh_Run_FullMethodName, wrapperspb.Bytes([]byte{0xff}), new(parleyv1.RunResponse))
		requireStatus(t, err, codes.InvalidArgument, "malformed_request", "body")
		for _, method := range []string{"/parley.v1.Mesh/Nothing", "/v1/messages"} {
			assert.Equal(t, codes.Unimplemented, status.Code(mesh.conn.Invoke(mesh.context(), method, new(parleyv1.RunRequest), new(parleyv1.RunResponse))), method)
		}
	})

	t.Run("no method is open to a stranger or to a cookie", func(t *testing.T) {
		_, cookie, _ := strings.Cut(s.admin().signIn(), ": ")
		mesh := holder{server: s}.grpc(t)
		for _, method := range []string{
			parleyv1.Mesh_Run_FullMethodName, parleyv1.Mesh_Attach_FullMethodName,
			"/grpc.reflection.v1.ServerReflection/ServerReflectionInfo", "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo",
		} {
			for _, pairs := range [][]string{{"cookie", cookie}, {"authorization", "Bearer parley_abc_0123"}} {
				err := mesh.conn.Invoke(mesh.context(pairs...), method, &parleyv1.RunRequest{Command: "agents"}, new(parleyv1.RunResponse))
				require.Equal(t, codes.Unauthenticated, status.Code(err), "%s %s", method, pairs[0])
				require.Equal(t, "unauthenticated", problemIn(err).GetCode())
			}
		}
		_, err := mesh.try("agents", "")
		requireStatus(t, err, codes.Unauthenticated, "unauthenticated", "Authorization")
		_, err = s.admin().grpc(t).attach().end()
		requireStatus(t, err, codes.PermissionDenied, "forbidden", "")
	})
}

func TestGRPCAttachesAnAgent(t *testing.T) {
	s := serve(t)

	t.Run("commands are pipelined, and mail comes by credit", func(t *testing.T) {
		alice, bob := s.agent("alice").grpc(t).attach(), s.agent("bob").grpc(t)
		const total = 1100 // More than the server keeps in progress at once.
		for i := range total {
			alice.write(strconv.Itoa(i), "send", fmt.Sprintf(`{"to":"bob","payload":%d.0}`, i))
		}
		require.NoError(t, alice.CloseSend())
		for i := range total {
			answer := alice.answer()
			require.Nil(t, answer.GetProblem())
			require.Equal(t, strconv.Itoa(i), answer.GetId())
		}
		_, err := alice.Recv()
		require.ErrorIs(t, err, io.EOF, "the status is OK once the last is answered")

		reader, standby := bob.attach(), bob.attach()
		reader.quiet()
		reader.call("credit", `{"count":2}`)
		cursor, _ := reader.mail()
		reader.mail()
		reader.quiet()
		reader.call("ack", `{"cursor":"`+cursor+`"}`)
		standby.call("credit", `{"count":5000}`)
		standby.quiet()
		reader.cancel()
		for i := 1; i < total; i++ {
			_, event := standby.mail()
			require.Equal(t, strconv.Itoa(i)+".0", event.Get("data").Raw)
		}
		standby.quiet()
	})

	t.Run("a refused command stops no other", func(t *testing.T) {
		stream := s.agent("clumsy").grpc(t).attach()
		for _, c := range [][4]string{
			{"1", "", "", "422 invalid_field command"},
			{"", "send", `{"to":"nobody"}`, "404 unknown_agent to"},
			{"3", "credit", `{"count":-1}`, "422 invalid_field count"},
			{"4", "credit", "", "422 invalid_field count"},
			{"5", "send", "nonsense", "400 malformed_json "},
		} {
			stream.write(c[0], c[1], c[2])
			answer := stream.answer()
			problem := answer.GetProblem()
			assert.Equal(t, []string{c[0], c[3]}, []string{answer.GetId(), fmt.Sprint(problem.GetStatus(), " ", problem.GetCode(), " ", problem.GetField())})
		}
		stream.write("", "heartbeat", "")
		stream.quiet()
	})

	t.Run("a call is withdrawn", func(t *testing.T) {
		worker := s.agent("worker", `"functions":[{"name":"work"}]`).grpc(t).attach()
		worker.call("credit", `{"calls":1}`)
		id := s.admin().call("worker.work", "1")
		require.Equal(t, id, gjson.GetBytes(worker.next().GetCall().GetEvent(), "data.call_id").Str)
		s.ok("POST /v1/calls/"+id+"/cancel", "")
		assert.Equal(t, `["`+id+`","cancelled"]`, gjson.GetBytes(worker.next().GetWithdrawn().GetBody(), "[call_id,status]").Raw)
	})

	t.Run("an idle agent that is shut out is hung up on", func(t *testing.T) {
		for verb, name := range map[string]string{"freeze": "agent_frozen", "revoke": "agent_revoked"} {
			mesh := s.agent(verb).grpc(t)
			stream := mesh.attach()
			stream.call("credit", `{"count":1}`)
			s.ok("POST /v1/agents/"+verb+"/"+verb, "")
			_, err := stream.end()
			requireStatus(t, err, codes.PermissionDenied, name, "")
			assert.Equal(t, []string{name}, stream.Trailer().Get("parley-code"))
			_, err = mesh.try("heartbeat", "")
			requireStatus(t, err, codes.PermissionDenied, name, "")
		}
	})

	t.Run("a stream ends at its client's deadline", func(t *testing.T) {
		mesh := s.agent("brief").grpc(t)
		ctx, cancel := context.WithTimeout(mesh.context(), 100*time.Millisecond)
		defer cancel()
		stream, err := parleyv1.NewMeshClient(mesh.conn).Attach(ctx)
		if err == nil {
			_, err = stream.Recv()
		}
		assert.Equal(t, codes.DeadlineExceeded, status.Code(err))
	})

	t.Run("large messages give their budget back, and one past the limit is refused", func(t *testing.T) {
		mesh := s.agent("large").grpc(t)
		stream := mesh.attach()
		// Each reserves the limit for one event while it is read, and a caller's share holds 7 of those.
		for range 8 {
			stream.call("send", `{"capability":"none","payload":`+textOf(100_000)+`}`)
			mesh.run("send", `{"capability":"none","payload":`+textOf(100_000)+`}`)
			err := mesh.conn.Invoke(mesh.context(), parleyv1.Mesh_Run_FullMethodName, wrapperspb.Bytes([]byte("\xff"+textOf(100_000))), new(parleyv1.RunResponse))
			requireStatus(t, err, codes.InvalidArgument, "malformed_request", "body")
		}
		_, err := mesh.try("send", textOf(9<<20))
		requireStatus(t, err, codes.InvalidArgument, "too_large", "body")
		_ = stream.Send(&parleyv1.AttachRequest{Command: "send", Body: []byte(textOf(9 << 20))})
		_, err = stream.end()
		requireStatus(t, err, codes.InvalidArgument, "too_large", "body")
	})
}

// This takes the 30 s that the server waits for a reader, which also shows that no timeout of HTTP ends an idle stream.
func TestAGRPCStreamThatIsNeverReadGivesUpItsInbox(t *testing.T) {
	s := serve(t)
	bob, idler := s.agent("bob"), s.agent("idler")
	idle := idler.grpc(t).attach()
	idle.call("credit", `{"count":2}`)
	bob.send("idler", textOf(100_000))
	idle.mail()

	deaf := bob.grpc(t, grpc.WithStaticStreamWindowSize(64<<10)).attach()
	deaf.call("credit", `{"count":10}`)
	idler.send("bob", "1")
	deaf.mail()
	idler.send("bob", textOf(1<<20))

	standby := bob.grpc(t).attach()
	standby.call("credit", `{"count":10}`)
	standby.mail()
	_, large := standby.mail()
	assert.Len(t, large.Get("data").Str, 1<<20)
	_, err := deaf.end()
	assert.Equal(t, codes.Internal, status.Code(err), "the stream was reset")

	bob.send("idler", "2")
	_, event := idle.mail()
	assert.Equal(t, "2", event.Get("data").Raw)
	idle.quiet()
}

func TestGRPCIsHeldToTheRateLimits(t *testing.T) {
	s := serve(t, "--rate-limit", "2", "--command-rate-limit", "10")
	t.Cleanup(func() {
		s.stop() // The check of all that it stored would be over the limit.
	})
	flooder, other := s.agent("flooder").grpc(t), s.agent("other").grpc(t)
	stream := flooder.attach()
	began := time.Now()
	const burst, more = 50, 10
	for i := range burst + more {
		stream.write(strconv.Itoa(i), "agents", "")
	}
	for i := range burst + more {
		answer := stream.answer()
		require.Nil(t, answer.GetProblem())
		require.Equal(t, strconv.Itoa(i), answer.GetId())
	}
	assert.GreaterOrEqual(t, time.Since(began), 900*time.Millisecond, "a stream is slowed, and not refused")

	var err error
	for deadline := time.Now().Add(patience); err == nil && time.Now().Before(deadline); {
		_, err = flooder.try("agents", "")
	}
	requireStatus(t, err, codes.ResourceExhausted, "rate_limited", "")
	other.run("agents", "")
}

func TestGRPCStreamsCountAsOpenRequests(t *testing.T) {
	s := serve(t, "--rate-limit", "0")
	hoarder := s.agent("hoarder")
	crowded, streams := hoarder.grpc(t), make([]*meshStream, 5000)
	for i := range streams {
		streams[i] = crowded.attach()
	}
	for _, stream := range streams {
		_, err := stream.Header()
		require.NoError(t, err)
	}
	mesh := hoarder.grpc(t)
	_, err := mesh.try("agents", "")
	requireStatus(t, err, codes.ResourceExhausted, "rate_limited", "")
	hoarder.do("GET /v1/mesh", "").refused(429, "rate_limited", "")
	s.agent("other").grpc(t).run("agents", "")

	require.NoError(t, crowded.conn.Close())
	eventually(t, "they are counted no more", func() bool { return hoarder.do("GET /v1/mesh", "").status == 200 })
}

func TestGRPCOverTLSAnswersWhatItHasTakenOnAtShutdown(t *testing.T) {
	t.Parallel()
	certFile, keyFile, trusting := loopbackCertificate(t)
	s := newServer(t, "--tls-cert", certFile, "--tls-key", keyFile)
	s.http = trusting
	s.start()

	mesh := s.agent("alice").grpc(t)
	assert.Equal(t, "online", mesh.run("heartbeat", "").Get("status").Str)
	busy, idle := mesh.attach(), mesh.attach()
	idle.call("credit", `{"count":1,"calls":1}`)
	for i := range 300 {
		busy.write(strconv.Itoa(i), "send", `{"capability":"none"}`)
	}
	require.NotNil(t, busy.answer().GetReply())
	s.signal(syscall.SIGTERM)
	replies, err := busy.end()
	requireStatus(t, err, codes.Unavailable, "unavailable", "")
	_, err = idle.end()
	requireStatus(t, err, codes.Unavailable, "unavailable", "")
	s.awaitCleanExit()
	assert.NotContains(t, s.stderr.String(), "cutting off")

	s.start()
	assert.Equal(t, strconv.Itoa(1+replies), s.get("/v1/mesh").at("message_count"), "just what was confirmed is stored")
}
