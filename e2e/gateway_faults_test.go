package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
)

// breakOn answers a method in the server's place.
func (u *upstream) breakOn(method string, answer func(w http.ResponseWriter, r *http.Request, id string)) {
	u.guard(func(w http.ResponseWriter, r *http.Request) bool {
		if r.Header.Get("Mcp-Method") != method {
			return false
		}
		body, _ := io.ReadAll(r.Body) // If it fails, so does the test.
		w.Header().Set("Content-Type", "application/json")
		answer(w, r, gjson.GetBytes(body, "id").Raw)
		return true
	})
}

func TestABrokenServerFailsOnlyItsOwnCallers(t *testing.T) {
	s := serve(t, "--max-event-bytes=1500000")
	_, bot := s.bank(lookPin)
	for want, answer := range map[string]func(http.ResponseWriter, *http.Request, string){
		"did not answer within 3s": func(_ http.ResponseWriter, r *http.Request, _ string) { <-r.Context().Done() },
		"EOF":                      func(http.ResponseWriter, *http.Request, string) { panic(http.ErrAbortHandler) },
		"failed to decode":         func(w http.ResponseWriter, _ *http.Request, _ string) { fmt.Fprint(w, "{oops") },
		"answered 429":             func(w http.ResponseWriter, _ *http.Request, _ string) { w.WriteHeader(http.StatusTooManyRequests) },
		"not a JSON object": func(w http.ResponseWriter, _ *http.Request, id string) {
			fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"result":5}`, id)
		},
		"invalid result": func(w http.ResponseWriter, _ *http.Request, id string) {
			fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"error":{"code":-32602,"message":"invalid result"}}`, id)
		},
		"over the limit of 1500000 bytes": func(w http.ResponseWriter, r *http.Request, id string) {
			fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"result":{"text":"`, id)
			for sent := 0; sent < 100 && r.Context().Err() == nil; sent++ {
				fmt.Fprint(w, strings.Repeat("x", 1<<20))
			}
		},
	} {
		u := newUpstream(t)
		s.front("bad", u.URL, trustedServer, `"timeout":"3s"`)
		s.pin("bad", payPin, lookPin)
		u.breakOn("tools/call", answer)
		read := bot.inBackground(t.Context(), "POST /mcp/bad", toolCall("look", "{}"), mcpHeaders...)
		written := bot.inBackground(t.Context(), "POST /mcp/bad", toolCall("pay", `{"case":"`+want+`"}`), mcpHeaders...)
		assert.Equal(t, "{}", bot.useTool("bank", "look", "{}").words())
		assert.Regexp(t, "^(server_failed: the server bad: .*)?"+want, (<-read).words())
		assert.Regexp(t, "^in_doubt: .*"+want, (<-written).words())
	}

	u := newUpstream(t)
	u.breakOn("tools/list", func(w http.ResponseWriter, _ *http.Request, id string) {
		tool := `{"name":"t","inputSchema":{"type":"object"}}`
		fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"result":{"tools":[%s%s]}}`, id, strings.Repeat(tool+",", 9999), tool)
	})
	assert.Contains(t, s.front("long", u.URL).Get("problem").Str, "more than 500 tools")
}

// The SDK answers a mismatch of headers by listing the tools itself, and would then answer from its cache.
func TestAServerCannotHaveItsListCached(t *testing.T) {
	s := serve(t)
	u, bot := s.bank(payPin)
	var lists atomic.Int32
	u.guard(func(w http.ResponseWriter, r *http.Request) bool {
		body, _ := io.ReadAll(r.Body) // If it fails, so does the test.
		answer := `"error":{"code":-32020,"message":"mismatch"}`
		if r.Header.Get("Mcp-Method") == "tools/list" {
			answer = `"result":{"ttlMs":3600000,"tools":[],"nextCursor":"second"}`
			if gjson.GetBytes(body, "params.cursor").Str == "second" {
				lists.Add(1)
				answer = `"result":{"ttlMs":3600000,"tools":[{"name":"pay","inputSchema":{"type":"object"}}]}`
			}
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,%s}`, gjson.GetBytes(body, "id").Raw, answer)
		return true
	})
	s.get("/v1/servers/bank")
	s.pin("bank", payPin)
	for range 2 {
		before := lists.Load()
		assert.Equal(t, "mismatch", bot.useTool("bank", "pay", "{}").words())
		assert.Greater(t, lists.Load(), before)
	}
}

func TestAnApprovalOutlastsAServerThatIsAway(t *testing.T) {
	s := serve(t)
	u, bot := s.bank(heldPin)
	bot.useTool("bank?wait=0s", "pay", "{}")
	s.admin().say("approve", s.awaitApproval())
	for _, method := range []string{"tools/list", "tools/call"} {
		u.breakOn(method, func(w http.ResponseWriter, _ *http.Request, _ string) { w.WriteHeader(http.StatusUnauthorized) })
		assert.Regexp(t, "^server_failed: .*401", bot.useTool("bank", "pay", "{}").words())
	}
	u.gate.Store(nil)
	assert.Equal(t, "{}", bot.useTool("bank", "pay", "{}").words())
	assert.Equal(t, `[["succeeded",2]]`, s.get("/v1/actions").at("items.#.[status,try]"))
}

func TestAnErasedActionIsNotTriedAgain(t *testing.T) {
	s := serve(t, "--erasable")
	u, bot := s.bank(heldPin)
	const payment = `{"to":"` + marker + `"}`
	bot.useTool("bank?wait=0s", "pay", payment)
	a := s.awaitApproval()
	s.admin().say("approve", a)
	u.breakOn("tools/call", func(w http.ResponseWriter, _ *http.Request, _ string) { w.WriteHeader(http.StatusUnauthorized) })
	assert.Regexp(t, "^server_failed: .*401", bot.useTool("bank", "pay", payment).words())
	s.cli("erase", "--containing", marker, "--reason", "ticket 4711")
	require.True(t, s.get("/v1/actions/"+a.id).Get("erased").Bool())

	u.gate.Store(nil)
	assert.Regexp(t, "^erased: ", bot.useTool("bank?wait=0s", "pay", payment).words())
	assert.Empty(t, u.ran("pay"))
}

// isAlive is false for a zombie too, which an init that does not reap leaves behind.
func isAlive(pid string) bool {
	stat, err := os.ReadFile("/proc/" + pid + "/stat")
	return err == nil && !strings.Contains(string(stat), ") Z ")
}

func TestACommandIsRestartedAndEndsWithParley(t *testing.T) {
	t.Parallel()
	s := newServer(t, "--allow-exec")
	s.env = []string{"PATH=" + os.Getenv("PATH")}
	s.start()
	s.ok("PUT /v1/secrets/key", `{"value":"hunter2"}`)
	dir := t.TempDir()
	set := func(name, script string) string {
		body, err := json.Marshal(map[string]any{"command": []string{"sh", "-c", script}, "timeout": "1s", "env": map[string]string{"KEY": "secret:key", "DIR": dir}})
		require.NoError(t, err)
		return s.ok("PUT /v1/servers/"+name, string(body)).Get("problem").Str
	}
	assert.Regexp(t, `exit status 3.*no luck with \[REDACTED\]`, set("dies", `env >>"$DIR/env"; echo "no luck with $KEY" >&2; exit 3`))
	eventually(t, "it is started again", func() bool { return strings.Count(readFile(t, dir+"/env"), "KEY=hunter2") >= 3 })
	assert.NotContains(t, readFile(t, dir+"/env"), "PARLEY")
	assert.Contains(t, set("babbles", `echo Listening; cat >/dev/null`), "not JSON")
	assert.Contains(t, set("floods", `yes '{"jsonrpc":"2.0","method":"notifications/message"}'`), "not asked for")
	s.cli("servers", "remove", "floods")
	assert.Contains(t, set("gushes", `printf '"'; yes | tr -d '\n'`), "over the limit")
	s.cli("servers", "remove", "gushes")

	assert.Contains(t, set("hangs", `trap '' TERM HUP; sleep 1000 & echo $$ $! >"$DIR/pids"; wait`), "did not answer")
	pids := strings.Fields(readFile(t, dir+"/pids"))
	require.True(t, len(pids) == 2 && isAlive(pids[0]) && isAlive(pids[1]), pids)
	s.kill()
	eventually(t, "it and its child end", func() bool { return !isAlive(pids[0]) && !isAlive(pids[1]) })

	s.flags = nil
	s.start()
	assert.Contains(t, s.get("/v1/servers/hangs").Get("problem").Str, "--allow-exec")
}
