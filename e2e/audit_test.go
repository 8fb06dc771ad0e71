package e2e

import (
	"archive/zip"
	"bytes"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/mr-tron/base58"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
	formats "github.com/transparency-dev/formats/log"
	"github.com/transparency-dev/merkle/proof"
	"github.com/transparency-dev/merkle/rfc6962"
	"golang.org/x/mod/sumdb/note"

	"github.com/parley/parley/adapters/pebble"
	"github.com/parley/parley/domain/event"
)

// cli runs a command as a token's holder, and returns all that it printed.
func (h holder) cli(args ...string) (output string, succeeded bool) {
	cmd := exec.CommandContext(h.server.t.Context(), binary, args...)
	cmd.Env = []string{promptExit, "PARLEY_URL=" + h.server.url, "PARLEY_TOKEN=" + h.token}
	printed, err := cmd.CombinedOutput()
	require.LessOrEqual(h.server.t, cmd.ProcessState.ExitCode(), 1, "%s", printed)
	return string(printed), err == nil
}

func (s *server) cli(args ...string) string {
	s.t.Helper()
	output, succeeded := s.admin().cli(args...)
	require.True(s.t, succeeded, output)
	return strings.TrimSpace(output)
}

func (s *server) cliFails(want string, args ...string) {
	s.t.Helper()
	output, succeeded := s.admin().cli(args...)
	assert.False(s.t, succeeded, output)
	assert.Contains(s.t, output, want)
}

// story is a webhook that leads to a child call, which gets a refund approved and runs it.
type story struct {
	delivery, root, child string
	approval              asked
	front                 holder
}

func (s *server) tell() (told story) {
	front, back := s.agent("front", declares("work"), `"capabilities":["support"]`), s.agent("back", declares("work"))
	pat := s.holderOf(s.ok("POST /v1/keys", `{"name":"Pat <b>","role":"approver"}`))
	front.beat()
	told.front, told.delivery = front, s.trigger("bearer", "front.work").send("1", `{"order":9007199254740993}`).Get("id").Str
	told.root = front.offer().Get("call_id").Str
	told.child = front.call("back.work", `{"cents":500}`, under(told.root))
	back.offer()
	told.approval = back.ask(refund, `"call_id":"`+told.child+`"`)
	pat.ok(told.approval.route("approve"), told.approval.body(`"comment":"<script>alert(1)</script>"`))
	back.ok(told.approval.route("consume"), told.approval.body())
	back.must(told.child, "result", `{"result":"refunded"}`)
	front.must(told.root, "result", `{"result":"done"}`)
	s.agent("bystander").send("bystander", `"=private"`)
	return told
}

func (s *server) export() (dir string, lines []string) {
	dir = s.t.TempDir()
	s.cli("audit", "export", "-o", dir)
	return dir, strings.Split(strings.TrimSpace(readFile(s.t, filepath.Join(dir, "events.jsonl"))), "\n")
}

func writeFile(t *testing.T, path, content string) {
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
}

func TestAnExportVerifiesUntilAnythingChanges(t *testing.T) {
	s := serve(t)
	s.agent("early")
	earlier, _ := s.export()
	s.tell()
	key := s.cli("audit", "key")
	dir, lines := s.export()
	assert.Contains(t, s.cli("audit", "verify", dir, "--key", key, "--since", earlier), "only appended to")
	s.cliFails("wrong way round", "audit", "verify", earlier, "--key", key, "--since", dir)
	assert.NotContains(t, strings.Join(lines, ""), "parley.heartbeat")

	other := newServer(t)
	other.start()
	s.cliFails("signed with another key", "audit", "verify", dir, "--key", other.cli("audit", "key"))

	events := filepath.Join(dir, "events.jsonl")
	for _, at := range []int{0, len(lines) / 2, len(lines) - 1} {
		swapped := slices.Clone(lines)
		swapped[at], swapped[max(1, at)-min(1, at)] = swapped[max(1, at)-min(1, at)], swapped[at]
		for _, broken := range [][]string{
			slices.Replace(slices.Clone(lines), at, at+1, strings.Replace(lines[at], "20", "21", 1)),
			slices.Delete(slices.Clone(lines), at, at+1), slices.Insert(slices.Clone(lines), at+min(1, at), lines[at]), swapped,
		} {
			writeFile(t, events, strings.Join(broken, "\n")+"\n")
			s.cliFails("is NOT verified", "audit", "verify", dir, "--key", key)
		}
	}
	checkpoint := filepath.Join(dir, "checkpoint")
	signed := readFile(t, checkpoint)
	writeFile(t, events, "\ufeff"+lines[0]+"\r"+strings.Join(lines[1:], "\r\n\r\n"))
	for _, lineEnd := range []string{"\r\n", "\r", "  \n", " \t\r\n", "\n    "} {
		writeFile(t, checkpoint, "\ufeff"+strings.ReplaceAll(signed, "\n", lineEnd))
		assert.Contains(t, s.cli("audit", "verify", dir, "--key", key, "--since", checkpoint), "Intact", "%q", lineEnd)
	}

	writeFile(t, events, strings.Join(lines[:len(lines)-1], "\n"))
	writeFile(t, checkpoint, strings.Replace(signed, fmt.Sprint("\n", len(lines), "\n"), fmt.Sprint("\n", len(lines)-1, "\n"), 1))
	s.cliFails("changed after it was signed", "audit", "verify", dir, "--key", key)
}

func hashesOf(t *testing.T, answer response) (hashes [][]byte) {
	for _, text := range answer.Get("hashes").Array() {
		hash, err := base64.StdEncoding.DecodeString(text.Str)
		require.NoError(t, err)
		hashes = append(hashes, hash)
	}
	return hashes
}

func TestAnotherImplementationAcceptsTheProofsOfEitherNode(t *testing.T) {
	t.Parallel()
	nodes := twoNodes(t)
	verifier, err := note.NewVerifier(holder{server: nodes[1]}.ok("GET /v1/audit/key", "").Get("key").Str)
	require.NoError(t, err)
	sign := func(node *server) *formats.Checkpoint {
		checkpoint, _, _, err := formats.ParseCheckpoint([]byte(node.ok("POST /v1/audit/checkpoint", "").Get("note").Str), verifier.Name(), verifier)
		require.NoError(t, err)
		return checkpoint
	}
	alice, eve := nodes[0].agent("alice"), nodes[0].agent("eve")
	first := sign(nodes[0])
	for i := range 150 {
		alice.on(nodes[i%2]).send("alice", strconv.Itoa(i))
	}
	second := sign(nodes[1])
	assert.Equal(t, second, sign(nodes[0]), "nothing but a checkpoint has been added")

	_, lines := nodes[0].export()
	for i, index := range []int{0, 63, 64, 127, len(lines) - 1} {
		cursor := url.QueryEscape(cursorOf(response{Result: gjson.Parse(lines[index])}))
		answer := nodes[i%2].get("/v1/audit/inclusion?event=" + cursor)
		leaf := rfc6962.DefaultHasher.HashLeaf([]byte(lines[index]))
		require.NoError(t, proof.VerifyInclusion(rfc6962.DefaultHasher, answer.Get("index").Uint(), second.Size, leaf, hashesOf(t, answer), second.Hash))
		eve.do("GET /v1/audit/inclusion?event="+cursor, "").refused(404, "not_found", "event")
	}
	answer := nodes[0].get(fmt.Sprint("/v1/audit/consistency?from=", first.Size))
	require.NoError(t, proof.VerifyConsistency(rfc6962.DefaultHasher, first.Size, second.Size, hashesOf(t, answer), first.Hash, second.Hash))
}

func TestCheckpointsGoOutAndDoNotFeedOnThemselves(t *testing.T) {
	s := serve(t, "--checkpoint-interval=20ms")
	witness, next := receiver(t, "200")
	s.ok("PUT /v1/channels/witness", `{"url":"`+witness+`","secret":"`+webhookSecret+`","event_types":["parley.audit.checkpointed.v1"]}`)
	covering := strings.TrimSpace(s.ok("POST /v1/audit/checkpoint", "").body)
	// One that was signed just as the channel was set may go out too, before or after.
	for sent := ""; sent != covering; {
		sent = next().signedWith(t, webhookSecret).Get("data").Raw
	}
	eventually(t, "the notice", func() bool { return s.history("parley.notice.sent.v1").at("items.#") != "0" })
	assert.Equal(t, covering, strings.TrimSpace(s.ok("POST /v1/audit/checkpoint", "").body))
}

// rewriteLog changes some text in a stopped server's log, and leaves its views as they were.
func rewriteLog(t *testing.T, dir, old, replacement string) {
	path, moved := filepath.Join(dir, "log"), filepath.Join(t.TempDir(), "log")
	require.NoError(t, os.Rename(path, moved))
	source, err := pebble.Open(pebble.Options{Dir: moved, Mesh: "parley", Logger: zerolog.Nop()})
	require.NoError(t, err)
	target, err := pebble.Open(pebble.Options{Dir: path, Mesh: "parley", Logger: zerolog.Nop()})
	require.NoError(t, err)
	head, err := source.Head(t.Context())
	require.NoError(t, err)
	require.ErrorIs(t, source.Follow(t.Context(), event.Position{}, func(records []event.Record) error {
		for _, record := range records {
			e, err := event.Parse(bytes.Replace(record.Bytes, []byte(old), []byte(replacement), 1))
			require.NoError(t, err)
			_, err = target.Append(t.Context(), []event.Event{e})
			require.NoError(t, err)
		}
		if records[len(records)-1].Position == head {
			return io.EOF
		}
		return nil
	}), io.EOF)
	require.NoError(t, errors.Join(source.Close(), target.Close()))
}

func TestAServerWhoseLogWasRewrittenSignsNoMore(t *testing.T) {
	s := serve(t)
	s.expectErrors = true
	told := s.tell()
	s.ok("POST /v1/audit/checkpoint", "")
	s.stop()
	rewriteLog(t, s.dir, `"refunded"`, `"pocketed"`)
	s.start()
	for _, route := range []string{"POST /v1/audit/checkpoint", "GET /v1/audit/pack", "GET /v1/credentials/urn:parley:call:" + told.root} {
		s.do(route, "").refused(409, "log_contradicted", "")
	}
	assert.Equal(t, `"degraded"`, s.get("/readyz").at("status"))
	assert.Contains(t, s.get("/metrics").body, "parley_log_contradicted 1")
	s.cliFails("contradicts its checkpoint", "audit", "export", "-o", t.TempDir())
	s.stop()
	assert.Contains(t, s.stderr.String(), `"level":"error"`)
}

func TestAPackHoldsItsScopeAndVerifies(t *testing.T) {
	s := serve(t)
	s.policy("gone", `forbid (principal == Agent::"x", action, resource);`)
	s.ok("DELETE /v1/policies/gone", "")
	told := s.tell()
	key := s.cli("audit", "key")
	unpack := func(scope ...string) (dir string) {
		file, dir := filepath.Join(t.TempDir(), "pack.zip"), t.TempDir()
		s.cli(append([]string{"audit", "pack", "-o", file}, scope...)...)
		assert.Contains(t, s.cli("audit", "verify", file, "--key", key), "does not prove that nothing was left out")
		pack, err := zip.OpenReader(file)
		require.NoError(t, err)
		require.NoError(t, errors.Join(os.CopyFS(dir, pack), pack.Close()))
		return dir
	}
	for _, scope := range [][]string{{"--agent", "back"}, {"--call", told.child}} {
		dir := unpack(scope...)
		read := func(name string) string { return readFile(t, filepath.Join(dir, name)) }
		assert.NotContains(t, read("events.jsonl"), "bystander")
		assert.Equal(t, scope[0] == "--call", strings.Contains(read("events.jsonl"), "parley.trigger.received.v1"))
		assert.Equal(t, `["require_approval","approved","consumed"]`, gjson.Get(read("receipts.jsonl"), "..#.decision").Raw)
		assert.Equal(t, `["consumed"]`, gjson.Get(read("approvals.jsonl"), "..#.status").Raw)
		assert.Contains(t, read("policies/1-default.cedar"), "untrusted_input")
		assert.NoFileExists(t, filepath.Join(dir, "policies/2-gone.cedar"))
		assert.Contains(t, read("report.html"), "Pat &lt;b&gt;")
		assert.NotContains(t, read("report.html"), "<script>")
	}
	s.cliFails("no event is in that scope", "audit", "pack", "-o", filepath.Join(t.TempDir(), "none.zip"), "--to", "2001-01-01")

	dir := unpack("--from", "24h", "--to", time.Now().AddDate(0, 0, 1).Format(time.DateOnly))
	s.cli("audit", "verify", dir, "--key", key)
	for _, name := range []string{"events.jsonl", "report.html", "manifest.json", "extra.txt"} {
		path := filepath.Join(dir, name)
		before, _ := os.ReadFile(path)
		writeFile(t, path, string(before)+" ")
		s.cliFails(name, "audit", "verify", dir, "--key", key)
		writeFile(t, path, string(before))
	}
}

func TestCredentialsVerifyWithAnotherLibraryAndLinkBackToTheWebhook(t *testing.T) {
	s := serve(t)
	told := s.tell()
	issuer := s.get("/v1/audit/key").Get("did").Str
	open := func(id string) gjson.Result {
		token, err := jwt.Parse(told.front.ok("GET /v1/credentials/"+id, "").Get("jwt").Str, func(token *jwt.Token) (any, error) {
			method := holder{server: s}.ok("GET /v1/dids/"+issuer, "").Get(fmt.Sprintf(`verificationMethod.#(id==%q)`, token.Header["kid"]))
			key, err := base58.Decode(method.Get("publicKeyMultibase").Str[1:])
			return ed25519.PublicKey(key[2:]), err
		}, jwt.WithValidMethods([]string{"EdDSA"}))
		require.NoError(t, err)
		assert.Equal(t, "vc+jwt", token.Header["typ"])
		claims, err := json.Marshal(token.Claims)
		require.NoError(t, err)
		assert.Equal(t, `["`+id+`","`+issuer+`"]`, gjson.GetBytes(claims, "[id,issuer]").Raw)
		return gjson.GetBytes(claims, "credentialSubject")
	}
	sum := func(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }

	child := open("urn:parley:call:" + told.child)
	assert.Equal(t, []string{sum(`{"cents":500}`), sum(`"refunded"`), s.get("/v1/agents/back/did").Get("id").Str},
		[]string{child.Get("inputHash").Str, child.Get("outputHash").Str, child.Get("id").Str})
	root := open(child.Get("parentCredential").Str)
	assert.Equal(t, s.get("/v1/calls/"+told.root).Get("input._meta.vc_id").Str, root.Get("parentCredential").Str)
	delivery := open(root.Get("parentCredential").Str)
	assert.Equal(t, []string{sum(`{"order":9007199254740993}`), root.Get("inputHash").Str}, []string{delivery.Get("inputHash").Str, delivery.Get("outputHash").Str})

	s.agent("outsider").do("GET /v1/credentials/"+root.Get("parentCredential").Str, "").refused(404, "not_found", "id")
	s.do("GET /v1/credentials/urn:parley:call:"+s.admin().call("back.work", "{}"), "").refused(409, "call_open", "")
}

func TestWhyTracesAReceiptToItsWebhook(t *testing.T) {
	s := serve(t)
	told := s.tell()
	s.get("/v1/receipts/head")
	last := s.history("parley.receipt.sealed.v1").Get("items.2.id").Str
	for _, id := range []string{last, told.approval.id, told.child} {
		assert.Regexp(t, `(?s)bearer delivery.*of front\.work.*of back\.work.*decision require_approval.*Pat <b> \(key:\w+\) +approval \S+ approved.*receipt 3 for consumed`,
			s.cli("audit", "why", id), id)
	}
	assert.Contains(t, s.cli("audit", "why", told.delivery), "of front.work")
	s.cliFails("no event, call, approval or delivery", "audit", "why", "nothing")
}

func TestWhyHasTheReplayAndTheApprovalsAboveAPayment(t *testing.T) {
	s := serve(t)
	front, back := s.agent("front", declares("work")), s.agent("back", declares("work"))
	trigger := "/v1/triggers/" + s.ok("POST /v1/triggers", `{"source":"bearer","target":"front.work"}`).Get("id").Str
	delivery := s.ok("POST "+trigger+"/test", "").Get("id").Str
	first := front.offer().Get("call_id").Str
	front.must(first, "result", `{"error":{"message":"not today"}}`)
	s.ok("POST "+trigger+"/deliveries/"+delivery+"/replay", "")
	root := front.offer().Get("call_id").Str
	approve := func(tool string) {
		asked := front.ask(`"tool":"`+tool+`","action":"do"`, `"call_id":"`+root+`"`)
		s.ok(asked.route("approve"), asked.body())
	}
	approve("before")
	child := front.call("back.work", "{}", under(root))
	approve("after")
	back.offer()

	why := s.get("/v1/audit/why?id=" + back.ask(refund, `"call_id":"`+child+`"`).id)
	assert.Subset(t, why.Get("items.#.type").Value(), []any{"parley.trigger.replayed.v1", "parley.approval.approved.v1"})
	assert.Contains(t, why.body, "before.do")
	assert.NotContains(t, why.body, "after.do")
	assert.NotContains(t, s.get("/v1/audit/why?id="+first).body, "parley.trigger.replayed.v1")
}

func TestAReplayAndARebuildGiveTheRowsOfTheirTime(t *testing.T) {
	s := serve(t)
	told := s.tell()
	s.get("/v1/receipts/head")
	rowsOf := func(views []string, source ...string) (all string) {
		for _, view := range views {
			all += s.cli(append([]string{"query", "--json", "SELECT * FROM " + view}, source...)...)
		}
		return all
	}
	lasting := []string{"capabilities", "messages", "calls", "deliveries", "decisions", "approvals", "receipts"}
	live := rowsOf(lasting)
	dir, _ := s.export()
	until := s.get("/v1/approvals/" + told.approval.id).Get("requested_at").Str
	history := s.rawHistory()

	whole, then := filepath.Join(t.TempDir(), "whole.db"), filepath.Join(t.TempDir(), "then.db")
	s.cli("audit", "replay", dir, "-o", whole)
	s.cli("audit", "replay", "--until", until, "-o", then)
	s.cliFails("exists already", "audit", "replay", "-o", then)
	assert.Equal(t, history, s.rawHistory(), "a replay has no side effects")
	assert.Equal(t, live, rowsOf(lasting, "--file", whole))
	assert.Contains(t, s.cli("query", "--file", then, "--json", "SELECT a.status, c.status FROM approvals a JOIN calls c ON c.id = call_id"), `[["pending","running"]]`)

	agents := rowsOf([]string{"agents"})
	s.cliFails("is in use", "views", "rebuild", "--data", s.dir)
	s.stop()
	s.cli("views", "rebuild", "--data", s.dir)
	s.start()
	assert.Equal(t, agents+live, rowsOf(append([]string{"agents"}, lasting...)))
}
