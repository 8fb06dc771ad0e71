package e2e

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func textOf(size int) string { return `"` + strings.Repeat("x", size) + `"` }

// peakMB is the most memory that the server has had resident.
func (s *server) peakMB() int {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.cmd.Process.Pid))
	require.NoError(s.t, err)
	kilobytes, err := strconv.Atoi(string(regexp.MustCompile(`VmHWM:\s+(\d+)`).FindSubmatch(status)[1]))
	require.NoError(s.t, err)
	return kilobytes >> 10
}

// startOfAnswer reads just enough to tell a large answer from a refusal.
func startOfAnswer(t *testing.T, conn net.Conn) string {
	t.Helper()
	answer, err := http.ReadResponse(bufio.NewReader(conn), nil) //nolint:bodyclose // Closing it would read the rest.
	require.NoError(t, err)
	start, err := io.ReadAll(io.LimitReader(answer.Body, 2048))
	require.NoError(t, err)
	return string(start)
}

func needsMemoryCount(t *testing.T) {
	if runtime.GOOS != "linux" || raceDetector() {
		t.Skip("it needs Linux's count of memory, which the race detector multiplies")
	}
}

func TestABurstOfUnreadAnswersTakesBoundedMemory(t *testing.T) {
	needsMemoryCount(t)
	for name, request := range map[string]struct{ path, headers string }{
		"inbox pages":   {path: "/v1/agents/deaf/inbox"},
		"history pages": {path: "/v1/events"},
		"event streams": {path: "/v1/events?after=start", headers: "Accept: text/event-stream\r\n"},
		"single events": {path: "/v1/events/{cursor}"},
		"memory keys":   {path: "/v1/memory/agent:deaf/keys/large"},
	} {
		t.Run(name, func(t *testing.T) {
			s := serve(t)
			deaf, other := s.agent("deaf"), s.agent("other")
			other.send("other", textOf(1<<20))
			if strings.HasPrefix(request.path, "/v1/memory/") {
				deaf.ok("PUT "+request.path, `{"value":`+textOf(8_000_000)+`}`)
			} else {
				other.send("deaf", textOf(8_000_000))
			}
			path := strings.Replace(request.path, "{cursor}", deaf.inbox("").Get("cursor").Str, 1)

			before := s.peakMB()
			conns := make([]net.Conn, 200)
			for i := range conns {
				conns[i] = deaf.begin("GET "+path, request.headers+"\r\n")
			}
			refused := 0
			for _, conn := range conns {
				if strings.Contains(startOfAnswer(t, conn), `"status":429`) {
					refused++
				}
			}
			t.Logf("%d were refused, and the peak went from %d to %d MB", refused, before, s.peakMB())
			assert.Less(t, s.peakMB(), 500)
			assert.Positive(t, refused)
			assert.Len(t, other.inbox("").Get("items").Array(), 1, "another caller is served meanwhile")

			for _, conn := range conns {
				require.NoError(t, conn.Close())
			}
			eventually(t, "the quota comes back", func() bool { return deaf.do("GET "+path, "").status == 200 })
		})
	}
}

func TestACallerThatReadsItsAnswersGetsMoreThanItsQuota(t *testing.T) {
	s := serve(t)
	reader := s.agent("reader")
	const messages, size = 40, 2 << 20
	for range messages {
		reader.send("reader", textOf(size))
	}

	var burst sync.WaitGroup
	for range 24 {
		burst.Go(func() {
			answer, err := reader.client().try("GET "+reader.path("/inbox"), "")
			if assert.NoError(t, err) {
				assert.Equal(t, 200, answer.status)
			}
		})
	}
	burst.Wait()

	for _, request := range []struct {
		by           client
		path, accept string
	}{
		{reader.client(), "/v1/events?after=start", "text/event-stream"},
		{s.client, "/v1/audit/events", "*/*"},
	} {
		answer, err := request.by.open(t.Context(), "GET "+request.path, "", "Accept: "+request.accept)
		require.NoError(t, err)
		_, err = io.CopyN(io.Discard, answer.Body, messages*size)
		require.NoError(t, err, request.path)
		require.NoError(t, answer.Body.Close())
	}
}

// burst sends one request on 50 connections at once, reads only the start of each answer, and checks the server's memory.
func (h holder) burst(route, body string) {
	s, t := h.server, h.server.t
	before := s.peakMB()
	conns := make([]net.Conn, 50)
	for i := range conns {
		conns[i] = h.begin(route, fmt.Sprintf(
			"Content-Type: application/json\r\nAccept: application/json, text/event-stream\r\nContent-Length: %d\r\n\r\n%s", len(body), body))
	}
	refused, answered := 0, 0
	for _, conn := range conns {
		switch start := startOfAnswer(t, conn); {
		case strings.Contains(start, "overloaded"):
			refused++
		case strings.Contains(start, "xxxx"):
			answered++
		}
	}
	t.Logf("%d were answered and %d refused, and the peak went from %d to %d MB", answered, refused, before, s.peakMB())
	assert.Less(t, s.peakMB(), 500)
	assert.Positive(t, answered)
	assert.Positive(t, refused)
}

func TestUnreadSearchesTakeBoundedMemory(t *testing.T) {
	needsMemoryCount(t)
	deaf := serve(t).agent("deaf")
	for i := range 4 {
		deaf.ok(fmt.Sprintf("PUT /v1/memory/agent/keys/%d", i), `{"embedding":[1],"value":`+textOf(8_000_000)+`}`)
	}
	deaf.burst("POST /v1/memory/agent/search", `{"embedding":[1]}`)
	deaf.ok("PUT /v1/memory/agent/keys/late", `{"value":`+textOf(8_000_000)+`}`)
}

func TestUnreadToolResultsTakeBoundedMemory(t *testing.T) {
	needsMemoryCount(t)
	// A result is JSON inside JSON, where its markup and quotation marks can grow.
	for name, pair := range map[string]string{"markup": "<>", "quotation marks": `\"`} {
		large := `"xxxx` + strings.Repeat(pair, 4_000_000) + `"`
		t.Run("a call's result with "+name, func(t *testing.T) {
			s := serve(t)
			deaf, worker := s.agent("deaf"), s.agent("worker", `"functions":[{"name":"work"}]`)
			id := deaf.call("worker.work", "1")
			worker.ok("POST /v1/calls/"+id+"/claim", `{"attempt":1}`)
			worker.ok("POST /v1/calls/"+id+"/result", `{"attempt":1,"result":`+large+`}`)
			deaf.burst("POST /mcp", toolCall("await_call", `{"id":"`+id+`"}`))
		})
		t.Run("a memory key with "+name, func(t *testing.T) {
			deaf := serve(t).agent("deaf")
			deaf.ok("PUT /v1/memory/agent/keys/large", `{"value":`+large+`}`)
			deaf.burst("POST /mcp", toolCall("get_memory", `{"key":"large"}`))
		})
	}
}

func TestUnreadSocketsTakeBoundedMemory(t *testing.T) {
	needsMemoryCount(t)
	for name, agents := range map[string]int{"one agent": 1, "many agents": 200} {
		t.Run(name, func(t *testing.T) {
			s := serve(t)
			deaf := make([]holder, agents)
			for i := range deaf {
				deaf[i] = s.agent(fmt.Sprint("deaf", i))
			}
			other := s.agent("other")
			other.ok("POST /v1/messages", `{"pattern":"broadcast","payload":`+textOf(8_000_000)+`}`)

			before := s.peakMB()
			sockets := make([]*socket, 200)
			for i := range sockets {
				sockets[i] = deaf[i%agents].connect()
				sockets[i].write(`{"command":"credit","body":{"count":1}}`)
			}
			late := s.agent("late")
			other.send("late", `"small"`)
			listening := late.connect()
			listening.call("credit", `{"count":1}`)
			assert.Equal(t, "small", listening.event().Get("event.data").Str, "a small page waits for no quota")

			for _, socket := range sockets {
				_ = socket.conn.CloseNow()
			}
			again := deaf[0].connect()
			again.conn.SetReadLimit(-1)
			again.call("credit", `{"count":1}`)
			assert.Len(t, again.event().Get("event.data").Str, 8_000_000, "the quota comes back")
			t.Logf("the peak went from %d to %d MB", before, s.peakMB())
			assert.Less(t, s.peakMB(), 500)
		})
	}
}
