package e2e

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
)

// untilRefused repeats a request for as long as it succeeds.
func untilRefused(t *testing.T, request func() response) (refusal response, served int) {
	t.Helper()
	eventually(t, "a refusal", func() bool {
		if refusal = request(); refusal.status < 300 {
			served++
		}
		return refusal.status >= 300
	})
	return refusal, served
}

func TestAFloodIsRefusedAndTheRestAreServed(t *testing.T) {
	s := serve(t, "--rate-limit", "2")
	flooder, other := s.agent("flooder"), s.agent("other")
	refusal, served := untilRefused(t, func() response { return flooder.do("POST /v1/messages", `{"to":"other","payload":1}`) })
	refusal.refused(429, "rate_limited", "")
	assert.Equal(t, "1", refusal.header.Get("Retry-After"))
	assert.GreaterOrEqual(t, served, 10, "five seconds can be saved up")
	assert.Len(t, other.inbox("").Get("items").Array(), served, "what is refused is not stored")
	eventually(t, "the allowance comes back", func() bool { return flooder.do("POST "+flooder.path("/heartbeat"), "").status == 200 })

	heavy, batcher := s.agent("heavy"), s.agent("batcher")
	heavy.send("other", `"`+strings.Repeat("x", 200_000)+`"`)
	batch := make([]string, 20)
	for i := range batch {
		batch[i] = fmt.Sprintf(`{"specversion":"1.0","id":"%d","source":"/agents/batcher","type":"t"}`, i)
	}
	batcher.ok("POST /v1/events?address=unicast.other", "["+strings.Join(batch, ",")+"]", "Content-Type: application/cloudevents-batch+json")
	for _, spent := range []holder{heavy, batcher} {
		_, served = untilRefused(t, func() response { return spent.do("GET /v1/mesh", "") })
		assert.Less(t, served, 9, "%s has paid for more than one request", spent.id)
	}
}

func TestAFloodOfFramesIsSlowedAndKeepsItsOrder(t *testing.T) {
	s := serve(t, "--rate-limit", "10")
	alice := s.agent("alice")
	socket, began := alice.connect(), time.Now()
	for i := range 60 {
		socket.write(`{"command":"send","id":%d,"body":{"to":"alice","payload":%[1]d}}`, i)
	}
	for i := range 60 {
		require.Equal(t, fmt.Sprintf(`["reply",%d]`, i), socket.answer().Get("[type,id]").Raw)
	}
	assert.GreaterOrEqual(t, time.Since(began), time.Second, "50 were saved up, and 10 had to wait")
	for range 20 {
		alice.ok("POST "+alice.path("/heartbeat"), "")
	}
}

func TestOnlyGenuineDeliveriesUseUpATriggersAllowance(t *testing.T) {
	s := serve(t, "--rate-limit", "2")
	s.agent("worker", declares("work"))
	h := s.trigger("bearer", "worker.work")
	require.Equal(t, 200, h.send("first", "{}").status)
	h.post("{}", "Authorization: Bearer wrong").refused(401, "bad_signature", "")
	eventually(t, "the stranger is limited", func() bool { return h.post("{}", "Authorization: Bearer wrong").status == 429 })
	number := 0
	refusal, served := untilRefused(t, func() response { number++; return h.send(fmt.Sprint(number), "{}") })
	refusal.refused(429, "rate_limited", "")
	assert.GreaterOrEqual(t, served, 9)
}

func TestRequestsWithoutATokenAreLimitedAndCallersAtThatAddressAreNot(t *testing.T) {
	s := serve(t, "--rate-limit", "2")
	bot, stranger := s.agent("bot"), holder{server: s, token: "parley_abc_0123"}
	stranger.do("GET /v1/mesh", "").refused(401, "unauthenticated", "")
	for _, route := range []string{"GET /v1/mesh", "GET /openapi.json", "GET /nowhere"} {
		eventually(t, route+" is limited", func() bool { return stranger.do(route, "").Get("code").Str == "rate_limited" })
	}
	bot.beat()
	for range 5 {
		stranger.ok("GET /healthz", "")
	}
}

func TestAFloodOverAMQPIsSlowedKeepsItsOrderAndHoldsUpNobody(t *testing.T) {
	s, mesh := serveWithBroker(t, "--command-rate-limit", "10")
	flooder, quiet, sink, reader := s.amqpAgent("flooder"), s.amqpAgent("quiet"), s.agent("sink"), s.agent("reader")
	// The flood is more than the server reads ahead, and would take minutes.
	const flood = 2500
	var want []string
	for i := range flood {
		want = append(want, fmt.Sprint(i))
		flooder.post("unicast.sink", amqp.Publishing{Body: []byte(want[i])})
	}
	// Enough to fill the stream, so that what comes next goes to the other one.
	for range 11 {
		want = append(want, fmt.Sprint(len(want)))
		flooder.say("unicast.sink", want[len(want)-1]+strings.Repeat(" ", 6<<20))
	}
	eventually(t, "a switch", func() bool {
		bindings, err := management(t).ListExchangeBindingsWithSource(mesh, "parley.switch")
		return err == nil && len(bindings) == 1
	})
	flooder.say("unicast.reader", `"behind the flood"`)
	quiet.say("unicast.reader", `"quiet"`)
	assert.Equal(t, `"quiet"`, reader.next().at("data"))
	assert.Less(t, s.messageCount(), flood/2)

	s.kill()
	s.flags[len(s.flags)-1] = "400"
	s.start()
	assert.Equal(t, want, mailUntilEnd(flooder, sink))
	assert.Equal(t, `"behind the flood"`, reader.next().at("data"))
	assert.True(t, s.inboxIsEmpty("reader"))
}

func TestACommandThatExpiresBehindItsSendersRateLimitIsNotRun(t *testing.T) {
	s, _ := serveWithBroker(t, "--command-rate-limit", "100")
	flooder, sink := s.amqpAgent("flooder"), s.agent("sink")
	for range 2500 {
		flooder.post("multicast.nobody", amqp.Publishing{Body: []byte("1")})
	}
	flooder.publish("command.send", `{"to":"sink","payload":"late"}`, amqp.Publishing{Expiration: "1000"})
	assert.Empty(t, mailUntilEnd(flooder, sink))
}

// begin sends the start of a request on a connection of its own, and reads nothing.
func (h holder) begin(route, rest string) net.Conn {
	t := h.server.t
	conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", strings.TrimPrefix(h.server.url, "http://"))
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	require.NoError(t, conn.(*net.TCPConn).SetReadBuffer(4096))
	require.NoError(t, conn.SetDeadline(time.Now().Add(patience)))
	_, err = fmt.Fprintf(conn, "%s HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: Bearer %s\r\n%s", route, h.token, rest)
	require.NoError(t, err)
	return conn
}

func answerOn(t *testing.T, conn net.Conn) response {
	t.Helper()
	answer, err := http.ReadResponse(bufio.NewReader(conn), nil)
	require.NoError(t, err)
	defer answer.Body.Close()
	content, err := io.ReadAll(answer.Body)
	require.NoError(t, err)
	return response{gjson.ParseBytes(content), t, answer.StatusCode, answer.Header, string(content)}
}

func TestSlowHugeAndUnreadRequestsCostOnlyTheirCaller(t *testing.T) {
	s := serve(t)
	slow, hoarder, deaf, other := s.agent("slow"), s.agent("hoarder"), s.agent("deaf"), s.agent("other")
	const send = "POST /v1/messages"
	slowHeaders, slowBody := slow.begin(send, ""), slow.begin(send, "Content-Length: 100\r\n\r\n{")

	// Neither waits for a body.
	answerOn(t, slow.begin(send, "Content-Length: 10000000000\r\n\r\n")).refused(413, "too_large", "body")
	assert.Equal(t, 431, answerOn(t, slow.begin(send, "Padding: "+strings.Repeat("x", 70_000)+"\r\n\r\n")).status)

	large := `{"to":"other","payload":"` + strings.Repeat("x", 100_000) + `"}`
	for range 8 {
		hoarder.begin(send, "Content-Length: 8388608\r\n\r\n"+large)
	}
	refusal, _ := untilRefused(t, func() response { return hoarder.do(send, large) })
	refusal.refused(429, "overloaded", "")
	other.ok(send, large)

	// Sixteen of these fit in the caller's quota, and one is more than the buffers on its way can hold.
	other.send("deaf", `"`+strings.Repeat("x", 4<<20)+`"`)
	for range 16 {
		deaf.begin("GET "+deaf.path("/inbox"), "\r\n")
	}
	refusal, _ = untilRefused(t, func() response { return deaf.do("GET /v1/mesh", "") })
	refusal.refused(429, "rate_limited", "")
	assert.Contains(t, refusal.Get("detail").Str, "unread")
	other.ok(send, large)

	answerOn(t, slowBody).refused(408, "too_slow", "body")
	_, err := slowHeaders.Read(make([]byte, 1))
	assert.ErrorIs(t, err, io.EOF)
}

func TestASocketThatNeverReadsHoldsUpNobody(t *testing.T) {
	s := serve(t)
	deaf, other := s.agent("deaf"), s.agent("other")
	deaf.connect().write(`{"command":"credit","body":{"count":1000}}`)
	// This is more than the buffers on its way can hold.
	for range 8 {
		s.ok("POST /v1/messages", `{"pattern":"broadcast","payload":"`+strings.Repeat("x", 1<<20)+`"}`)
		assert.Len(t, other.next().Get("data").Str, 1<<20)
	}
	assert.Equal(t, "8", deaf.ok("GET "+deaf.path("/inbox/depth"), "").at("count"))
}

func TestCountsPastTheirLimitsAreRefused(t *testing.T) {
	s := serve(t)
	alice, bob := s.agent("alice"), s.agent("bob")
	names := make([]string, 257)
	for i := range names {
		names[i] = fmt.Sprintf(`"c%d"`, i)
	}
	s.agent("many", `"capabilities":[`+strings.Join(names[:256], ",")+`]`)
	s.do("POST /v1/agents", `{"id":"more","capabilities":[`+strings.Join(names, ",")+`]}`).refused(422, "invalid_field", "capabilities")

	asked := alice.ok("POST /v1/preferences/queries", `{"to":"bob","domains":["tone"]}`).Get("correlation_id").Str
	profile := `{"profile":{"custom":{"notes":"` + strings.Repeat("x", 16<<10) + `"}}}`
	assert.Contains(t, bob.do("POST /v1/preferences/queries/"+asked+"/response", profile).Get("detail").Str, "16384")

	alice.do("GET "+alice.path("/inbox?wait=5m1s"), "").refused(422, "invalid_field", "wait")
	socket := alice.connect()
	socket.call("credit", `{"count":100000}`)
	socket.write(`{"command":"credit","body":{"count":1}}`)
	assert.Equal(t, "count", socket.answer().Get("problem.field").Str)
}
