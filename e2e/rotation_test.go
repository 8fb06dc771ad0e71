package e2e

import (
	"crypto/rand"
	"encoding/hex"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
)

func randomMasterKey() string {
	secret := make([]byte, 32)
	rand.Read(secret)
	return hex.EncodeToString(secret)
}

func (s *server) masterKeyFile() string { return filepath.Join(s.dir, "master.key") }

// keyVariable is the place of PARLEY_KEY in the server's environment, or -1.
func (s *server) keyVariable() int {
	return slices.IndexFunc(s.env, func(variable string) bool { return strings.HasPrefix(variable, "PARLEY_KEY=") })
}

// giveMasterKey puts a key beside those that a node has. That restarts a running node whose keys are in PARLEY_KEY.
func (s *server) giveMasterKey(key string) {
	i := s.keyVariable()
	if i < 0 {
		writeFile(s.t, s.masterKeyFile(), readFile(s.t, s.masterKeyFile())+key+"\n")
		return
	}
	s.env = slices.Clone(s.env)
	s.env[i] += "," + key
	if s.cmd != nil {
		s.restart()
	}
}

// rotateMasterKey rotates the key of a running server, as an operator would, and waits until that has finished.
// others are the rest of its mesh's nodes, running or not. Every token goes on working.
func (s *server) rotateMasterKey(others ...*server) {
	s.t.Helper()
	if len(others) > 0 || s.keyVariable() >= 0 {
		key := randomMasterKey()
		for _, node := range append([]*server{s}, others...) {
			node.giveMasterKey(key)
		}
	}
	require.Contains(s.t, s.cli("keys", "rotate-master"), "The rotation has finished.")
}

func (s *server) savedToken() string {
	return strings.TrimSpace(readFile(s.t, filepath.Join(s.dir, "admin.token")))
}

func (s *server) lastMasterKey() string {
	lines := strings.Split(strings.TrimSpace(readFile(s.t, s.masterKeyFile())), "\n")
	return lines[len(lines)-1][:64]
}

func TestAllGoesOnThroughRotationsOfTheMasterKey(t *testing.T) {
	s := serve(t)
	first, auditKey := s.lastMasterKey(), s.cli("audit", "key")
	bank, bot := s.bank(heldPin)
	bot.useTool("bank?wait=0s", "pay", `{"cents":5}`)
	payment := s.awaitApproval()
	declaration := `{"id":"worker",` + declares("work") + `,"triggers":[{"source":"bearer","target":"work","secret":"declared-secret-0123456789"}]}`
	worker := s.holderOf(s.ok("POST /v1/agents", declaration))
	hook := hook{s, "worker.work", s.ok("POST /v1/triggers/worker.work/secret", `{"overlap":"0s"}`).Get("secret").Str}
	url, nextPost := receiver(t, "200")
	repeats := [][2]string{
		{"POST /v1/calls", callBody("worker.work", "{}", `"webhook":{"url":"`+url+`/private","secret":"`+webhookSecret+`"}`)},
		{"PUT /v1/secrets/stripe", `{"value":"hunter2"}`},
		{"POST /v1/triggers", `{"source":"bearer","target":"worker.work","secret":"chosen-secret-0123456789"}`},
		{"POST /v1/agents", `{"id":"lambda","transport":"push","endpoint":"` + url + `/in","secret":"` + webhookSecret + `"}`},
	}
	repeatAll := func() (ids []string) {
		for _, request := range repeats {
			ids = append(ids, s.ok(request[0], request[1], "Idempotency-Key: "+request[0]).at("[id,name,token]"))
		}
		return ids
	}
	answers, did := repeatAll(), s.get("/v1/agents/bot/did").body
	earliest, _ := s.export()

	s.rotateMasterKey()
	between, _ := s.export()
	s.ok("PUT /v1/secrets/later", `{"value":"hunter3"}`)
	rotated := s.ok("POST /v1/master-key/rotate", "", "Idempotency-Key: once").at("keys.#")
	assert.Equal(t, []string{"3", "3"}, []string{rotated, s.ok("POST /v1/master-key/rotate", "", "Idempotency-Key: once").at("keys.#")})
	s.kill()

	newest := s.lastMasterKey()
	for key, cause := range map[string]string{
		first: "this node has only an earlier key", randomMasterKey(): "a key that this mesh never had", first + "," + newest[1:]: "key number 2 is not",
	} {
		s.env = []string{"PARLEY_KEY=" + key}
		assert.Contains(t, s.refusal(), cause)
	}
	s.env = []string{"PARLEY_KEY=" + newest}
	s.start()
	eventually(t, "the rotation is resumed", func() bool { return s.get("/v1/master-key").Get("finished").Bool() })
	s.cliFails("restart with PARLEY_KEY=OLD,NEW", "keys", "rotate-master")

	assert.Equal(t, answers, repeatAll())
	s.do("PUT /v1/secrets/stripe", `{"value":"hunter4"}`, "Idempotency-Key: PUT /v1/secrets/stripe").refused(409, "idempotency_conflict", "Idempotency-Key")
	assert.Equal(t, "2", s.history("parley.secret.set.v1").at("items.#"))
	assert.Equal(t, did, s.get("/v1/agents/bot/did").body)
	worker.must(gjson.Get(answers[0], "0").Str, "result", `{"result":1}`)
	nextPost().signedWith(t, webhookSecret)
	worker.ok("POST /v1/agents", declaration)
	assert.Less(t, hook.send("1", "{}").status, 300, "declaring the same again undoes nothing that an admin has done")
	assert.Contains(t, bot.useTool("bank?wait=0s", "pay", `{"cents":5}`).words(), payment.id)
	s.admin().say("approve", payment)
	bot.useTool("bank", "pay", `{"cents":5}`)
	assert.Len(t, bank.ran("pay"), 1)

	latest, lines := s.export()
	assert.NotContains(t, strings.Join(lines, ""), newest)
	pack, newKey := filepath.Join(t.TempDir(), "pack.zip"), s.cli("audit", "key")
	s.cli("audit", "pack", "-o", pack, "--agent", "bot")
	assert.Equal(t, auditKey, s.get("/v1/audit/key").Get("earlier.0.key").Str)
	assert.Contains(t, s.cli("audit", "verify", pack, "--key", auditKey), "which yours vouches for: "+newKey)
	for _, key := range []string{auditKey, newKey} {
		for _, since := range []string{earliest, between} {
			assert.Contains(t, s.cli("audit", "verify", latest, "--key", key, "--since", since), "only appended to")
		}
	}
	s.cliFails("signed with another key", "audit", "verify", earliest, "--key", newKey)
}

func TestRetiringAMasterKeyEndsTheTokensThatItSaidItWould(t *testing.T) {
	s := serve(t)
	operator, enroller := s.key("admin"), s.key("enroller")
	ann := s.holderOf(enroller.ok("POST /v1/agents", `{"id":"ann"}`))
	socket, cookie := ann.connect(), enroller.signIn()
	s.ok("PUT /v1/secrets/stripe", `{"value":"hunter2"}`)
	s.cliFails("only ever had its current master key", "keys", "retire-master", "--yes")

	warning, done := operator.cli("keys", "rotate-master", "--retire")
	assert.False(t, done)
	assert.Regexp(t, `(?s)would end: 4\..*key:`+enroller.id+`.*agent:ann.*--yes`, warning)
	assert.Equal(t, "1", s.get("/v1/master-key").at("keys.#"))

	report, done := operator.cli("keys", "rotate-master", "--retire", "--yes")
	require.True(t, done, report)
	assert.Regexp(t, `(?s)have ended: 4\..*agent:ann.*still work: 2\..*secret +stripe`, report)
	for _, ended := range []holder{s.admin(), operator, enroller, ann} {
		ended.do("GET /v1/agents", "").refused(401, "token_revoked", "")
	}
	holder{server: s}.do("GET /v1/agents", "", cookie).refused(401, "unauthenticated", "")
	assert.Contains(t, socket.closure().Reason, "token_revoked")
	_, printed, _ := strings.Cut(report, "This is the new one:\n")
	operator.token, s.token = strings.Fields(printed)[0], s.savedToken()
	assert.Equal(t, `["retired","current"]`, operator.ok("GET /v1/master-key", "").at("keys.#.status"))
	assert.NotEmpty(t, s.get(ann.path("/tokens")).Get("items.0.revoked_at").Str)

	// The key is who it was, so its agents are still its own.
	isRenewed := func() bool {
		return s.get("/v1/master-key").Get(`ended_tokens.items.#(id=="` + enroller.id + `").renewed`).Bool()
	}
	assert.False(t, isRenewed())
	enroller.token = gjson.Get(s.cli("keys", "renew", enroller.id, "--json"), "token").Str
	assert.True(t, isRenewed())
	ann = s.holderOf(enroller.ok("POST /v1/agents", `{"id":"ann"}`))
	s.ok("PUT /v1/secrets/stripe", `{"value":"hunter3"}`)
	assert.Equal(t, "0", s.get("/v1/master-key").at("old_secrets.count"))

	// Without a leak, tokens move first and the key is retired later. An operator on the server's machine sets no token.
	local := func(args ...string) string {
		cmd := exec.CommandContext(t.Context(), binary, args...)
		cmd.Env = []string{promptExit, "PARLEY_URL=" + s.url, "PARLEY_DATA=" + s.dir}
		output, _ := cmd.CombinedOutput()
		return string(output)
	}
	assert.Contains(t, local("keys", "rotate-master"), "still work: 4.")
	moved := s.holderOf(enroller.ok("POST /v1/agents", `{"id":"ann"}`))
	ann.beat()
	assert.Regexp(t, `(?s)would end: 4\..*--yes`, local("keys", "retire-master"))
	report = local("keys", "retire-master", "--yes")
	assert.Contains(t, report, "have ended: 4.")
	assert.NotContains(t, report, "parley_")
	assert.Regexp(t, `(?s)1 .* retired.*2 .* retired.*3 .* current`, local("keys", "master"))
	s.restart()
	moved.beat()
	ann.do("GET /v1/agents", "").refused(401, "token_revoked", "")
}

func TestNodesRotateOnlyToAKeyThatAllOfThemHave(t *testing.T) {
	t.Parallel()
	_, url := standIn(t)
	a, b := newServer(t, "--eventstore", url), newServer(t, "--eventstore", url)
	a.start()
	b.env = []string{"PARLEY_KEY=" + a.lastMasterKey()}
	b.start()
	auditKey, old, hook := a.cli("audit", "key"), a.agent("ann", declares("work")), a.trigger("bearer", "ann.work")
	second := randomMasterKey()
	a.giveMasterKey(second)
	b.cliFails("but these do not", "keys", "rotate-master")

	b.giveMasterKey(second)
	b.token = b.ok("POST /v1/master-key/rotate", `{"retire":true}`).Get("token").Str
	eventually(t, "the other node follows", func() bool { return a.savedToken() == b.token })
	a.token = b.token
	old.do("GET /v1/agents", "").refused(401, "token_revoked", "")
	a.agent("ann", declares("work")).on(b).beat()
	hook.server = b
	assert.Less(t, hook.send("1", "{}").status, 300)
	eventually(t, "the rotation finishes", func() bool { return a.get("/v1/master-key").Get("finished").Bool() })

	// A node that sleeps through the roll call leaves the other alone, and that one makes a key by itself.
	b.signal(syscall.SIGSTOP)
	a.ok("POST /v1/master-key/rotate", "")
	b.signal(syscall.SIGCONT)
	process := b.cmd.Process
	defer time.AfterFunc(patience, func() { _ = process.Kill() }).Stop()
	require.EqualError(t, b.cmd.Wait(), "exit status 1")
	b.cmd = nil
	assert.Contains(t, b.stderr.String(), "this node has only an earlier key")

	b.env = []string{"PARLEY_KEY=" + a.lastMasterKey()}
	b.start()
	a.rotateMasterKey(b)
	export, _ := b.export()
	assert.Contains(t, a.cli("audit", "verify", export, "--key", auditKey), "Intact")
}

func TestBrokerLoginsOutlastARotationAndEndWithTheirMasterKey(t *testing.T) {
	s, _ := serveWithBroker(t)
	ann := s.amqpAgent("ann")
	s.rotateMasterKey()
	bob := s.amqpAgent("bob")
	require.NoError(t, ann.dial())
	s.token = s.ok("POST /v1/master-key/retire", "").Get("token").Str
	eventually(t, "the old login ends", func() bool { return ann.dial() != nil })
	require.NoError(t, bob.dial())
	s.ok("POST "+bob.path("/revoke"), `{"reason":"done"}`)
	eventually(t, "a new login can be withdrawn too", func() bool { return bob.dial() != nil })
}
