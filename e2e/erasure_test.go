package e2e

import (
	"archive/zip"
	"encoding/base64"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/parley/parley/domain/erasure"
	"github.com/parley/parley/internal/schematest"
)

const (
	marker = "ada.lovelace@example.com"
	// bystander is in payloads that must outlive the marker's erasure.
	bystander = "grace.hopper@example.com"
	paidOnce  = `"tool":"bank","action":"pay","once":"refund for ` + marker + `","resource":"` + marker + `","parameters":{"to":"` + marker + `"}`
)

// marked is a mesh that has the marker in each kind of payload.
type marked struct {
	*server
	alice, bob    holder
	hook          hook
	call, failed  string
	paid, refused asked
}

func mark(s *server) marked {
	m := marked{server: s, alice: s.agent("alice"), bob: s.agent("bob", declares("work"))}
	s.policy("bank", `permit (principal, action, resource in Tool::"bank");`)
	m.alice.send("bob", `"`+bystander+`"`)
	m.alice.ok("POST /v1/messages", `{"to":"bob","payload":{"from":"Ada.Lovelace\u0040Example.com"}}`, "Idempotency-Key: for "+marker)
	m.alice.ok("POST /v1/events?address=unicast.bob", cloudEvent("own", `"data_base64":"`+base64.StdEncoding.EncodeToString([]byte("To: "+marker))+`"`))
	m.alice.ok("POST /v1/events?address=unicast.bob", cloudEvent("other", `"subject":"`+marker+`"`, `"customer":"`+marker+`"`))
	m.alice.ok("POST /v1/delayed-messages/"+m.alice.ok("POST /v1/messages", `{"to":"bob","delay":"1h","payload":"`+marker+`"}`).Get("id").Str+"/cancel", "")
	m.bob.ok("POST "+m.bob.path("/inbox/fail"), `{"cursor":"parley.messages-agent:alice@0","error":"not `+marker+`","final":true}`)

	desk := s.agent("desk", declares("work"))
	m.hook = s.trigger("bearer", "desk.work")
	m.hook.send("from "+marker, `{"email":"`+marker+`"}`)
	m.hook.awaitStatuses(`["dispatched"]`)
	m.failed = s.get(m.hook.path("/deliveries")).Get("items.0.call_id").Str
	desk.must(m.failed, "result", `{"error":{"message":"no customer `+marker+`"}}`)

	m.call = m.alice.ok("POST /v1/calls", callBody("bob.work", `{"customer":"`+marker+`"}`), "Idempotency-Key: call").Get("id").Str
	m.bob.must(m.call, "claim", `{"journal":true}`)
	m.bob.must(m.call, "steps", `{"name":"look up `+marker+`","result":1}`)
	m.bob.must(m.call, "steps", `{"name":"ai:1","kind":"model","result":{"prompt":"{\"to\":\"ada.lovelace\\u0040example.com\"}"}}`)
	m.bob.must(m.call, "steps", `{"name":"other","result":"`+bystander+`"}`)
	m.bob.must(m.call, "output", `{"text":"Dear ada.love"}`)
	m.bob.must(m.call, "output", `{"text":"lace@example.com"}`)
	m.paid = m.bob.run(paidOnce, within(m.call))
	m.bob.must(m.call, "result", `{"result":"done"}`)

	s.policy("private", `@decision("require_approval") @redact_record("iban") permit (principal, action, resource in Tool::"vault");`)
	m.refused = m.bob.ask(`"tool":"vault","action":"open","parameters":{"iban":"` + marker + `"}`)
	s.ok(m.refused.route("reject"), m.refused.body())

	m.alice.ok("PUT "+slot("global", marker), `{"value":1}`)
	m.alice.ok("PUT "+slot("global", "contact"), `{"value":1,"metadata":{"email":"`+marker+`"}}`)
	m.alice.ok("PUT "+slot("global", "kept"), `{"value":"`+bystander+`"}`)
	s.admin().sql("SELECT '" + marker + "'")
	eventually(s.t, "the receipts", func() bool { return s.get("/v1/receipts/head").Get("count").Int() >= 4 })
	return m
}

// shown is all that a node's routes give of the story.
func (m marked) shown(node *server) string {
	var all strings.Builder
	fmt.Fprintf(&all, "%s", node.rawHistory())
	for _, path := range []string{
		"/v1/agents/bob/inbox", "/v1/dead-letters", "/v1/delayed-messages", m.hook.path("/deliveries"), "/v1/actions", "/v1/approvals", "/v1/receipts",
		"/v1/calls/" + m.call, "/v1/calls/" + m.call + "/journal", "/v1/calls/" + m.call + "/output", "/v1/calls/" + m.failed,
		"/v1/actions/" + m.paid.id, "/v1/approvals/" + m.refused.id, "/v1/memory/global/keys", "/v1/audit/why?id=" + m.call,
	} {
		all.WriteString(node.get(path).body)
	}
	for _, view := range node.get("/v1/query/schema").Get("items.#.name").Array() {
		all.WriteString(node.admin().sql("SELECT * FROM " + view.Str).body)
	}
	return strings.ToLower(all.String())
}

// filesWith names the files under a folder that hold one of the texts.
func filesWith(t *testing.T, dir string, texts ...string) (names []string) {
	require.NoError(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, _ fs.DirEntry, _ error) error {
		content, _ := os.ReadFile(filepath.Join(dir, name)) // A server may delete one meanwhile.
		if slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(string(content), text) }) {
			names = append(names, name)
		}
		return nil
	}))
	return names
}

// wrappedKeys returns pieces of each pool of payload keys that a stopped server has. The master key opens any copy of one.
func wrappedKeys(t *testing.T, dir string) (pieces []string) {
	for _, e := range eventsIn(t, dir) {
		if pool, ok := e.Fact.(erasure.Wrapped); ok && e.Stream.ID() != erasure.LookupPool {
			for start := 0; start < 2000; start += 100 {
				pieces = append(pieces, pool.Keys.Ciphertext[start:start+24])
			}
		}
	}
	require.NotEmpty(t, pieces)
	return pieces
}

func requireRebuiltViewsEqualLive(t *testing.T, s *server) {
	s.get("/readyz")
	s.stop()
	live := tablesOf(t, s.data().Views())
	require.Contains(t, parley(t, "views", "rebuild", "--data", s.dir), "Rebuilt")
	assert.Equal(t, live, tablesOf(t, s.data().Views()))
	s.start()
}

func TestAnErasureLeavesNoCopyAndEveryProof(t *testing.T) {
	s := serve(t, "--erasable")
	m := mark(s)
	auditKey := s.cli("audit", "key")
	before, stored := s.export()
	assert.Contains(t, s.cli("audit", "verify", before, "--key", auditKey), " 0 are erased")
	assert.NotContains(t, strings.Join(stored, ""), "example.com")
	for _, line := range stored {
		schematest.Check(t, []byte(line))
	}
	s.stop()
	oldKeys := wrappedKeys(t, s.dir)
	require.NotEmpty(t, filesWith(t, s.dir, oldKeys...))
	s.flags = nil // It stays on.
	s.start()
	m.alice.send("bob", `"`+marker+`"`)
	gone := []string{marker, m.paid.hash, m.refused.hash}
	for _, text := range gone {
		require.Contains(t, m.shown(s), text)
	}
	require.NotEmpty(t, filesWith(t, s.dir, marker), "the views have copies")

	dry := s.ok("POST /v1/erasures", `{"containing":"`+marker+`","dry_run":true}`)
	assert.Equal(t, `["dry_run"]`, dry.at("[status,id,left]"))
	assert.Equal(t, `[]`, s.get("/v1/erasures").at("items"))
	assert.Contains(t, s.cli("erase", "--containing", marker, "--reason", "ticket 4711"), fmt.Sprintf("is done: the payloads of %s events", dry.at("count")))

	assert.Empty(t, filesWith(t, s.dir, slices.Concat(gone, oldKeys)...))
	shown := m.shown(s)
	for _, text := range append(gone, "ada.love") {
		assert.NotContains(t, shown, text)
	}
	assert.Equal(t, "3", s.admin().sql("SELECT count(*) FROM events WHERE data LIKE '%hopper%' AND type != 'parley.query.submitted.v1'").at("rows.0.0"))
	assert.Equal(t, `[{"erased":true},"done",true]`, s.get("/v1/calls/"+m.call).at("[input,result,erased]"))
	assert.Equal(t, `["kept"]`, s.get("/v1/memory/global/keys").at("items.#.key"))
	s.do("GET "+slot("global", "contact"), "").refused(404, "not_found", "key")
	assert.Equal(t, dry.at("count"), s.admin().sql("SELECT count(*) FROM events WHERE erased").at("rows.0.0"))
	assert.Equal(t, `[["done","containing","ticket 4711",1]]`, s.admin().sql("SELECT status, selected_by, reason, requested_by LIKE 'key:%' FROM erasures").at("rows"))

	after, _ := s.export()
	assert.Regexp(t, `only appended to.\n\d+ encrypted payloads .* \d\d are erased`, s.cli("audit", "verify", after, "--key", auditKey, "--since", before))
	withheld := filepath.Join(t.TempDir(), "export")
	require.NoError(t, os.CopyFS(withheld, os.DirFS(after)))
	writeFile(t, filepath.Join(withheld, "keys.jsonl"), "")
	assert.Regexp(t, `\d+ have NO KEY, and no erasure here lists them`, s.cli("audit", "verify", withheld, "--key", auditKey))
	assert.NotContains(t, s.cli("audit", "verify", after, "--key", auditKey), "NO KEY")
	replayed := filepath.Join(t.TempDir(), "replay.db")
	s.cli("audit", "replay", after, "-o", replayed)
	assert.Empty(t, filesWith(t, filepath.Dir(replayed), gone...))
	assert.NotEmpty(t, filesWith(t, filepath.Dir(replayed), bystander))
	requireRebuiltViewsEqualLive(t, s)

	// What was done stays done, and what would need the payload is refused.
	count := len(s.rawHistory())
	m.alice.ok("POST /v1/messages", `{"to":"bob","payload":{"from":"Ada.Lovelace\u0040Example.com"}}`, "Idempotency-Key: for "+marker)
	assert.Equal(t, m.call, m.alice.ok("POST /v1/calls", callBody("bob.work", `{"customer":"`+marker+`"}`), "Idempotency-Key: call").Get("id").Str)
	assert.Equal(t, "true", m.hook.send("from "+marker, `{"email":"`+marker+`"}`).at("duplicate"))
	assert.Equal(t, `["`+m.paid.id+`","succeeded"]`, m.bob.authorize(paidOnce).at("[action_id,status]"))
	m.bob.beginAction(asked{m.paid.id, erasure.Placeholder}).refused(410, "erased", "")
	s.admin().act(m.failed, "retry", "").refused(410, "erased", "")
	s.do("GET /v1/credentials/urn:parley:call:"+m.call, "").refused(410, "erased", "id")
	assert.Len(t, s.rawHistory(), count)
}

func TestNothingRunsOnWhatIsErased(t *testing.T) {
	s := serve(t, "--erasable")
	bob := s.agent("bob", declares("work"))
	s.policy("mail", `permit (principal, action, resource in Tool::"mail");`)
	const send, key = `{"tool":"mail","action":"send","mutates_state":false,"parameters":{"to":"` + marker + `"}}`, "Idempotency-Key: k"
	bob.ok("POST /v1/authorize", send, key)
	id := s.admin().call("bob.work", `"`+marker+`"`)
	s.ok("POST /v1/calls/"+id+"/cancel", "")
	s.ok("PUT "+slot("global", bystander), `{"value":1,"trust":"untrusted_external"}`)
	s.agent("reader").ok("GET "+slot("global", bystander), "")

	s.ok("POST /v1/erasures", `{"containing":"`+marker+`","reason":"ticket 4711"}`)
	eventually(t, "a lasting refusal of the retry", func() bool {
		answer := s.admin().act(id, "retry", "")
		require.Contains(t, []int{503, 410}, answer.status)
		return answer.status == 410
	})
	bob.do("POST /v1/authorize", send, key).refused(410, "erased", "")
	bob.do("POST /v1/authorize", `{"tool":"shell","action":"run"}`, key).refused(409, "idempotency_conflict", "Idempotency-Key")

	// A replay that fails leaves a webhook under the hold on its call.
	desk, hook := s.agent("desk", declares("work")), s.trigger("bearer", "desk.work")
	delivery := hook.send("1", `"evidence"`).Get("id").Str
	hook.awaitStatuses(`["dispatched"]`)
	handled := s.get(hook.path("/deliveries")).Get("items.0.call_id").Str
	desk.must(handled, "result", `{"result":"the outcome"}`)
	s.cli("erase", "--containing", "the outcome", "--reason", "ticket 4713")
	s.cli("legal-holds", "place", "suit", "--call", handled, "--reason", "case 12")
	s.ok("POST "+hook.path("/deliveries/"+delivery+"/replay"), "")
	hook.awaitStatuses(`["failed"]`)
	assert.Equal(t, `[0,{"legal_hold":2}]`, s.ok("POST /v1/erasures", `{"containing":"evidence","dry_run":true}`).at("[count,left]"))

	const deed = `"tool":"bank","action":"pay","once":"order-1","parameters":{"for":"the deed"}`
	rejected := bob.ask(deed)
	s.ok(rejected.route("reject"), rejected.body())
	s.cli("erase", "--containing", "the deed", "--reason", "ticket 4714")
	assert.Equal(t, `["rejected",true]`, bob.authorize(deed).at("[status,erased]"))

	s.cli("erase", "--memory", "global", "--key", bystander, "--reason", "ticket 4712")
	assert.NotContains(t, fmt.Sprintf("%s", s.rawHistory()), "example.com")
}

func TestALateOutcomeBringsBackNothingThatWasErased(t *testing.T) {
	s := serve(t, "--erasable")
	bob, thief := s.agent("bob"), s.agent("thief")
	s.policy("private", `@decision("redact") @redact_record("iban") permit (principal, action, resource in Tool::"vault");`)
	s.policy("all", permitAll)
	const outcome = `{"try":1,"result":"opened ` + marker + `"}`
	for _, tool := range []string{"vault", "door"} {
		a := bob.propose(`"tool":"` + tool + `","action":"open","parameters":{"iban":"` + marker + `","for":"the deed"}`)
		bob.ok("POST /v1/actions/"+a.id+"/begin", a.body())
		bob.ok("POST /v1/actions/"+a.id+"/outcome", `{"try":1,"error":"timed out"}`)
		s.ok("POST /v1/actions/"+a.id+"/resolve", `{"try":1,"happened":true}`)
		s.cli("erase", "--containing", "the deed", "--reason", "ticket 4711")

		thief.tell(a, "outcome", outcome).refused(404, "not_found", "id")
		for range 2 {
			assert.Equal(t, `["succeeded","[erased]"]`, bob.ok("POST /v1/actions/"+a.id+"/outcome", outcome).at("[status,result]"))
		}
	}
	assert.NotContains(t, fmt.Sprintf("%s", s.rawHistory()), marker)
}

func TestErasuresOutlastARotationAndARestore(t *testing.T) {
	s := serve(t, "--erasable")
	m := mark(s)
	open := m.alice.call("bob.work", `"`+marker+`"`)
	pending := m.bob.ask(`"tool":"vault","action":"open","parameters":{"for":"` + marker + `"}`)
	s.stop()
	oldKeys := wrappedKeys(t, s.dir)
	s.start()
	s.rotateMasterKey()
	assert.Empty(t, filesWith(t, s.dir, oldKeys...), "the old master key opens these")
	backup := s.backUp()
	s.rotateMasterKey()
	m.bob.must(open, "result", `{"result":1}`)
	s.ok(pending.route("reject"), pending.body())
	s.cli("erase", "--containing", marker, "--reason", "ticket 4711")
	list := filepath.Join(t.TempDir(), "erasures.jsonl")
	s.cli("erasures", "export", "-o", list)

	cut, target := filepath.Join(t.TempDir(), "cut.jsonl"), filepath.Join(t.TempDir(), "data")
	writeFile(t, cut, strings.TrimSuffix(readFile(t, list), "{\"end\":true}\n"))
	s.cliFails("the list of erasures is cut short", "restore", backup, "--data", target, "--key-file", s.masterKeyFile(), "--erasures", cut)
	s.cliFails("the list of erasures is cut short", "restore", backup, "--check", "--key-file", s.masterKeyFile(), "--erasures", cut)
	s.cli("restore", backup, "--check", "--key-file", s.masterKeyFile(), "--erasures", list)
	assert.Regexp(t, `(?s)The master key is again the one of the backup's time.*Erased the payloads of \d\d events again`, s.restoreFrom(backup, "--erasures", list))
	assert.NotContains(t, m.shown(s), marker)
	assert.Contains(t, m.shown(s), bystander)
	assert.Empty(t, filesWith(t, s.dir, marker))
	s.do("POST /v1/held/"+open+"/release", "").refused(410, "erased", "")
	assert.Regexp(t, "(?m)^Still held: .*"+open, s.cli("held", "release", "--all"))
	eventually(t, "nobody to be asked about what is erased", func() bool { return s.get("/v1/approvals/"+pending.id).Get("status").Str == "withdrawn" })
	repeated := s.get("/v1/erasures").Get("items.0")
	assert.Contains(t, repeated.Get("reason").Str, "ticket 4711 (repeated by a restore; key:")
	assert.Equal(t, "done", s.get("/v1/erasures/"+repeated.Get("id").Str+"?wait="+patience.String()).Get("status").Str)
}

func TestEveryNodePurgesAndEventStoreMustScavenge(t *testing.T) {
	t.Parallel()
	cluster, url := standIn(t)
	cluster.NoScavenging.Store(true)
	nodes := startNodes(t, 2, "--eventstore", url, "--erasable")
	m := mark(nodes[0])
	require.Contains(t, m.shown(nodes[1]), marker)
	copied := filepath.Join(t.TempDir(), "copy")
	require.Contains(t, parley(t, "log", "copy", url, copied), "Copied")
	oldKeys := wrappedKeys(t, copied)

	assert.Contains(t, nodes[1].cli("erase", "--containing", marker, "--reason", "ticket 4711"), "until you scavenge it")
	for _, node := range nodes {
		assert.Empty(t, filesWith(t, node.dir, marker, m.paid.hash))
		assert.NotContains(t, m.shown(node), marker)
		assert.Contains(t, m.shown(node), bystander)
	}
	path := "/v1/erasures/" + nodes[0].get("/v1/erasures").Get("items.0.id").Str
	assert.Equal(t, "awaiting_scavenge", nodes[0].get(path).Get("status").Str)
	cluster.Age(0)
	assert.Equal(t, "done", nodes[0].get(path+"?wait="+patience.String()).Get("status").Str)

	require.Contains(t, parley(t, "log", "copy", url, copied), "Copied")
	current := wrappedKeys(t, copied)
	oldKeys = slices.DeleteFunc(oldKeys, func(piece string) bool { return slices.Contains(current, piece) })
	require.NotEmpty(t, oldKeys)
	assert.Empty(t, filesWith(t, copied, oldKeys...))
	moved := newServer(t)
	moved.dir, moved.env = copied, []string{sharedKey}
	moved.start()
	assert.NotContains(t, m.shown(moved), marker)
	assert.Contains(t, m.shown(moved), bystander)

	// A node that was away purges before it serves.
	nodes[0].ok("PUT "+slot("global", bystander), `{"value":1}`)
	require.Contains(t, m.shown(nodes[1]), bystander)
	nodes[1].kill()
	nodes[0].ok("POST /v1/erasures", `{"containing":"`+bystander+`","reason":"ticket 4712"}`)
	eventually(t, "the keys' end", func() bool { return nodes[0].get("/v1/erasures").Get("items.0.status").Str != "erasing" })
	nodes[1].start()
	assert.Empty(t, filesWith(t, nodes[1].dir, bystander))
}

func TestAMeshThatBecomesErasableRepeatsNothing(t *testing.T) {
	s := serve(t)
	m := mark(s)
	s.do("POST /v1/erasures", `{"containing":"`+marker+`","reason":"ticket 4711"}`).refused(409, "not_erasable", "")
	s.flags = []string{"--erasable"}
	s.restart()

	assert.Equal(t, m.call, m.alice.ok("POST /v1/calls", callBody("bob.work", `{"customer":"`+marker+`"}`), "Idempotency-Key: call").Get("id").Str)
	assert.Equal(t, "true", m.hook.send("from "+marker, `{"email":"`+marker+`"}`).at("duplicate"))
	assert.Equal(t, m.paid.id, m.bob.authorize(paidOnce).Get("action_id").Str)
	assert.Equal(t, "2", m.alice.ok("PUT "+slot("global", "contact"), `{"value":"`+marker+`"}`).at("version"))
	m.alice.ok("POST /v1/events?address=unicast.bob", cloudEvent(marker))

	report := s.ok("POST /v1/erasures", `{"containing":"`+marker+`","reason":"ticket 4711"}`)
	assert.Equal(t, `["parley.memory.set.v1"]`, report.at("events.#.type"))
	assert.Greater(t, report.Get("left.before_erasable").Int(), int64(15))
	assert.Contains(t, report.at(`left_events.#(because=="not_payload")#.type`), "parley.receipt.sealed.v1")
}

func TestANodeWithoutTheFlagBeginsToEncrypt(t *testing.T) {
	t.Parallel()
	_, url := standIn(t)
	plain := startNodes(t, 1, "--eventstore", url)[0]
	alice := plain.agent("alice", declares("work"))
	flagged := startNodes(t, 1, "--eventstore", url, "--erasable")[0]
	eventually(t, "the node's restart", func() bool {
		answer, _ := plain.try("POST /v1/erasures", `{"containing":"`+marker+`","dry_run":true}`)
		return answer.status == 200
	})
	alice.send("alice", `"`+marker+`"`)
	_, stored := flagged.export()
	assert.NotContains(t, strings.Join(stored, ""), marker)
	// The other node may still have been naming streams in the old way.
	alice.do("POST /v1/calls", callBody("alice.work", "{}"), "Idempotency-Key: k").refused(503, "unavailable", "")
}

func TestRetentionLeavesWhatIsHeldOrOpen(t *testing.T) {
	s := serve(t, "--erasable")
	alice, bob, carol := s.agent("alice"), s.agent("bob", declares("work")), s.agent("carol")
	s.cli("legal-holds", "place", "suit", "--agent", "carol", "--reason", "case 12")
	alice.send("bob", `"free"`)
	alice.send("carol", `"held"`)
	open := alice.call("bob.work", `"open"`)
	alice.ok("PUT "+slot("global", "kept"), `{"value":1}`)
	all := s.ok("POST /v1/erasures", `{"before":`+s.ok("PUT "+slot("global", "last"), `{"value":1}`).at("updated_at")+`,"dry_run":true}`)
	assert.Equal(t, `[2,{"legal_hold":1,"open":1}]`, all.at("[count,left]"))

	s.cli("retention", "set", "messages", "1s")
	s.cli("retention", "set", "calls", "1s")
	await := func(want string) {
		eventually(t, want, func() bool {
			return object(`"bob":`+bob.inbox("").at("items.0.data"), `"carol":`+carol.inbox("").at("items.0.data"), `"call":`+s.get("/v1/calls/"+open).at("input")) == want
		})
	}
	await(`{"bob":"[erased]","carol":"held","call":"open"}`)
	bob.must(open, "result", `{"result":1}`)
	await(`{"bob":"[erased]","carol":"held","call":"[erased]"}`)
	s.cli("legal-holds", "release", "suit", "--reason", "settled")
	await(`{"bob":"[erased]","carol":"[erased]","call":"[erased]"}`)
	assert.Equal(t, "1", s.get(slot("global", "kept")).at("value"))
	assert.Regexp(t, `calls +1s`, s.cli("retention"))
	s.cliFails("has ever registered", "legal-holds", "place", "typo", "--agent", "carrol", "--reason", "case 12")
	s.cliFails("given twice", "erase", "--containing", marker, "--containing", bystander, "--reason", "ticket 4714")
	assert.Regexp(t, `before +1 +system .* retention: messages are kept for 1s, as set by key:`, s.cli("erasures"))
	assert.Equal(t, `[["suit","carol","settled"]]`, s.admin().sql("SELECT name, agent_id, release_reason FROM legal_holds").at("rows"))

	s.cli("erase", "--memory", "global", "--key", "kept", "--reason", "ticket 4713")
	assert.Equal(t, `["last"]`, s.get("/v1/memory/global/keys").at("items.#.key"))
	s.cliFails("at least 6", "erase", "--containing", "", "--reason", "ticket 4714")
	s.cliFails("must not be empty", "erase", "--memory", "global", "--key", "", "--reason", "ticket 4714")
	s.cliFails("the log has no event", "erase", "--event", "parley.messages-agent:alice@9", "--reason", "ticket 4714")
	s.stop()
	s.env = []string{sharedKey}
	assert.Contains(t, s.refusal(), "master key")
	s.env = nil
	s.start()
}

func TestAPackCanBeNarrowedAndMadeWithoutPayloads(t *testing.T) {
	t.Parallel()
	for name, flags := range map[string][]string{"in the clear": nil, "erasable": {"--erasable"}} {
		t.Run(name, func(t *testing.T) {
			s := serve(t, flags...)
			m := mark(s)
			key := s.cli("audit", "key")
			pack := func(args ...string) (dir, verdict string) {
				path := filepath.Join(t.TempDir(), "pack.zip")
				s.cli(append([]string{"audit", "pack", "-o", path}, args...)...)
				return unzipped(t, path), s.cli("audit", "verify", path, "--key", key)
			}
			dir, _ := pack("--tool", "vault")
			events := readFile(t, filepath.Join(dir, "events.jsonl"))
			assert.Contains(t, events, m.refused.id)
			assert.NotContains(t, events, m.paid.id)
			assert.Contains(t, readFile(t, filepath.Join(dir, "approvals.jsonl")), m.refused.hash)

			dir, verdict := pack("--no-payloads")
			assert.Contains(t, verdict, "made without payloads")
			assert.Contains(t, readFile(t, filepath.Join(dir, "events.jsonl")), m.paid.id)
			assert.Empty(t, filesWith(t, dir, "example.com", m.paid.hash, m.refused.hash))
			assert.NoFileExists(t, filepath.Join(dir, "keys.jsonl"))
		})
	}
}

func unzipped(t *testing.T, path string) (dir string) {
	pack, err := zip.OpenReader(path)
	require.NoError(t, err)
	defer func() { assert.NoError(t, pack.Close()) }()
	dir = filepath.Join(t.TempDir(), "pack")
	require.NoError(t, os.CopyFS(dir, pack))
	return dir
}
