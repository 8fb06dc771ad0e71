package e2e

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"filippo.io/age"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/parley/parley/sdk/go/agent"
)

const mayHaveRun = "this may have run already"

func (s *server) backUp(flags ...string) (file string) {
	file = filepath.Join(s.t.TempDir(), "parley.backup")
	s.cli(append([]string{"backup", "-o", file}, flags...)...)
	return file
}

// restoreFrom loses the server's data, and serves the backup in its place.
func (s *server) restoreFrom(file string, flags ...string) (said string) {
	s.stop()
	key := s.masterKeyFile()
	s.dir = filepath.Join(s.t.TempDir(), "restored")
	said = s.cli(append([]string{"restore", file, "--data", s.dir, "--key-file", key}, flags...)...)
	s.start()
	return said
}

func namesIn(t *testing.T, dir string) (names []string) {
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

func TestABackupOfABusyServerIsRestoredAndBadOnesAreRefused(t *testing.T) {
	s := serve(t)
	alice, work := s.agent("alice"), t.TempDir()
	write := func(name, content string) string {
		require.NoError(t, os.WriteFile(filepath.Join(work, name), []byte(content), 0o600))
		return filepath.Join(work, name)
	}
	identity, err := age.GenerateX25519Identity()
	require.NoError(t, err)
	stranger, err := age.GenerateX25519Identity()
	require.NoError(t, err)
	mine := write("key.txt", "\ufeff# made on Windows\r\n\r\n"+identity.String()+"\r\n")

	alice.send("alice", `616581622363398142`)
	before, _ := s.export()
	stop, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		for n := 0; ; n++ {
			select {
			case <-stop:
				return
			default:
				_, _ = alice.client().try("POST /v1/messages", fmt.Sprintf(`{"to":"alice","payload":%d}`, n))
			}
		}
	}()
	encrypted := s.backUp("--recipient", identity.Recipient().String())
	close(stop)
	<-stopped
	plain := readFile(t, s.backUp())
	s.cliFails("exists already", "backup", "-o", encrypted)
	s.cliFails("begins with age1", "backup", "-o", filepath.Join(work, "unwritten"), "--recipient", "")
	assert.Equal(t, `[[2,2]]`, s.admin().sql("SELECT count(*), count(sent_at) FROM backups").at("rows"))

	restored := newServer(t)
	key := "--key-file=" + s.masterKeyFile()
	for want, args := range map[string][]string{
		"it is encrypted":                {encrypted, key},
		"not encrypted to any identity":  {encrypted, key, "-i", write("other.txt", stranger.String())},
		"needs its master key":           {encrypted, "-i", mine},
		"taken under the master key":     {encrypted, "-i", mine, "--key-file", write("other.key", strings.Repeat("a", 64))},
		"it is cut short":                {write("cut", plain[:len(plain)-100]), key},
		"the master key did not sign it": {write("altered", plain[:len(plain)-1]+"x"), key},
		"it is not a backup of Parley":   {mine, key},
	} {
		s.cliFails(want, append([]string{"restore", "--data", restored.dir}, args...)...)
		assert.NoDirExists(t, restored.dir, want)
	}
	for _, occupied := range []string{s.dir, work} {
		names := namesIn(t, occupied)
		s.cliFails("is not empty", "restore", encrypted, key, "-i", mine, "--data", occupied)
		assert.Subset(t, namesIn(t, occupied), names)
	}
	assert.NotContains(t, namesIn(t, work), "lock")
	assert.Contains(t, s.cli("restore", encrypted, key, "-i", mine, "--data", restored.dir, "--check"), "The backup is whole")
	assert.NoDirExists(t, restored.dir)

	s.cli("restore", encrypted, key, "-i", mine, "--data", restored.dir)
	restored.start()
	kept, whole := restored.rawHistory(), s.rawHistory()
	end := len(kept) - 1
	assert.Contains(t, string(kept[end]), "parley.backup.restored.v1")
	assert.Equal(t, whole[:end], kept[:end], "the backup is the log up to one moment")
	assert.Equal(t, `616581622363398142`, alice.on(restored).next().at("data"))
	assert.Equal(t, `[[1]]`, restored.admin().sql("SELECT count(*) FROM restores JOIN backups ON id = backup_id").at("rows"))
	after, _ := restored.export()
	assert.Contains(t, restored.cli("audit", "verify", after, "--key", s.get("/v1/audit/key").Get("key").Str, "--since", before), "only appended to")
}

func TestAKilledBackupOrRestoreLeavesNothingWholeAndRunsAgain(t *testing.T) {
	s := serve(t)
	whole := s.ok("POST /v1/backups", "").body
	half := whole[:len(whole)-100]
	killOnceThere := func(cmd *exec.Cmd, path string) {
		require.NoError(t, cmd.Start())
		eventually(t, path, func() bool { _, err := os.Stat(path); return err == nil })
		require.NoError(t, cmd.Process.Kill())
		require.EqualError(t, cmd.Wait(), "signal: killed")
	}

	stalling := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, half)
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	}))
	defer stalling.Close()
	dir := t.TempDir()
	file := filepath.Join(dir, "b")
	backup := exec.CommandContext(t.Context(), binary, "backup", "-o", file)
	backup.Env = []string{"PARLEY_URL=" + stalling.URL, "PARLEY_TOKEN=any"}
	killOnceThere(backup, filepath.Join(dir, ".b.partial"))
	assert.NoFileExists(t, file)
	s.cli("backup", "-o", file)
	assert.Equal(t, []string{"b"}, namesIn(t, dir))

	restored := newServer(t)
	into := []string{"--data", restored.dir, "--key-file", s.masterKeyFile()}
	restore := exec.CommandContext(t.Context(), binary, append([]string{"restore", "/dev/stdin"}, into...)...)
	restore.Env = []string{}
	pipe, err := restore.StdinPipe()
	require.NoError(t, err)
	_, err = io.WriteString(pipe, half)
	require.NoError(t, err)
	killOnceThere(restore, filepath.Join(restored.dir, "log.restoring", "LOCK"))
	assert.Contains(t, restored.refusal(), "did not finish")
	s.cli(append([]string{"restore", file}, into...)...)
	restored.start()
	assert.Equal(t, s.token, restored.token)
}

func TestARestoredMeshDoesNothingTwiceUntilAPersonReleasesIt(t *testing.T) {
	s := serve(t, "--runaway-decisions=1000")
	u, gatewayUser := s.bank(heldPin)
	s.policy("mail", `permit (principal, action, resource) when { context.tool == "mail" };`)
	worker, admin := s.agent("worker", declares("work")), s.admin()
	const send = `"tool":"mail","action":"send","mutates_state":true`

	offered, asking := admin.call("worker.work", "1"), admin.call("worker.work", "2")
	worker.must(asking, "claim", "")
	question := worker.must(asking, "pause", `{"question":"Go on?"}`).Get("id").Str
	running := admin.call("worker.work", "3")
	worker.must(running, "claim", `{"journal":true}`)
	inCall := worker.propose(send, within(running), `"resource":"a"`)
	delayed := admin.call("worker.work", "4", `"delay":"24h"`)
	happened, dropped := worker.propose(send, `"once":"happened"`), worker.propose(send, `"once":"dropped"`)
	gatewayUser.useTool("bank?wait=0s", "pay", `{"cents":5}`)
	payment := s.get("/v1/approvals?status=pending").Get("items.0")
	paying := asked{payment.Get("id").Str, payment.Get("action_hash").Str}
	mail := admin.send("worker", "1").Get("id").Str
	letter := s.ok("POST /v1/messages", `{"to":"worker","payload":2,"delay":"24h"}`).Get("id").Str
	// A webhook would lower the trust of the worker, so it goes to another agent.
	listener := s.agent("listener", declares("work"))
	hook := s.trigger("bearer", "listener.work")
	s.ok("POST /v1/triggers/"+hook.id+"/pause", "")
	delivery := hook.send("d1", "{}").Get("id").Str

	said := s.restoreFrom(s.backUp())
	admin = s.admin()
	assert.Contains(t, said, "calls 4, actions 4, deliveries 1, delayed messages 1")
	assert.Regexp(t, inCall.id+` +action +held +mail.send a +`+running, s.cli("held"))
	s.ok("POST /v1/triggers/"+hook.id+"/resume", "")

	// Nothing is on offer, and the workers from before get nowhere.
	assert.Equal(t, `[]`, worker.ok("GET "+worker.path("/offers"), "").at("items"))
	worker.act(offered, "claim", "").refused(409, "stale_attempt", "")
	worker.act(running, "result", `{"attempt":1,"result":1}`).refused(409, "stale_attempt", "")
	worker.beginAction(inCall).refused(409, "held", "")
	worker.do("POST /v1/authorize", object(send, `"once":"happened"`)).refused(409, "held", "")
	worker.do("POST /v1/authorize", object(send, `"once":"for mail"`, `"causation_id":"`+mail+`"`)).refused(409, "held", "")
	forMail := worker.ok("POST /v1/calls", callBody("worker.work", "5"), "Parley-Message: "+mail)
	assert.Equal(t, `"restored"`, forMail.at("reason"))
	s.cli("held", "cancel", forMail.Get("id").Str)
	s.do("POST /v1/triggers/"+hook.id+"/deliveries/"+delivery+"/replay", "").refused(409, "held", "")

	// Whoever approves is warned, and an approval releases nothing.
	eventually(t, "both are asked for again", func() bool { return strings.Count(s.get("/v1/approvals?status=pending").body, mayHaveRun) == 2 })
	assert.Contains(t, s.cli("approvals", "show", question), mayHaveRun)
	assert.Contains(t, s.cli("approvals", "approve", question), mayHaveRun)
	assert.Contains(t, s.ok(paying.route("approve"), paying.body()).Get("reason").Str, mayHaveRun)
	assert.Contains(t, gatewayUser.useTool("bank", "pay", `{"cents":5}`).words(), "held")
	assert.Empty(t, u.ran("pay"))
	assert.Equal(t, `["waiting","restored"]`, s.get("/v1/calls/"+asking).at("[status,reason]"))

	// A person goes through the list.
	s.cli("actions", "resolve", happened.id, "--happened=true", "--result", `"sent"`)
	assert.Equal(t, `["succeeded","sent"]`, worker.authorize(send, `"once":"happened"`).at("[status,result]"))
	s.cli("held", "cancel", dropped.id)
	assert.Equal(t, `"rejected"`, worker.authorize(send, `"once":"dropped"`).at("status"))
	s.cli("held", "cancel", offered)
	admin.act(offered, "retry", "").refused(409, "call_ended", "")
	assert.Regexp(t, "Released 2. .*"+mayHaveRun, s.cli("held", "release", running))
	s.do("POST /v1/held/"+running+"/cancel", "").refused(409, "already_decided", "")
	s.do("POST /v1/held/nothing/release", "").refused(404, "not_found", "id")

	again := worker.ok("GET "+worker.path("/offers?wait=60s"), "").Get("items.#.data.[call_id,attempt]")
	require.Equal(t, `[["`+running+`",102]]`, again.Raw)
	worker.act(running, "claim", `{"attempt":2,"journal":true}`).refused(409, "stale_attempt", "attempt")
	worker.must(running, "claim", `{"journal":true}`)
	assert.Equal(t, inCall, worker.run(send, within(running), `"resource":"a"`))
	assert.Contains(t, worker.must(running, "pause", `{"question":"And now?"}`).Get("reason").Str, mayHaveRun)
	assert.Equal(t, `"held"`, s.get("/v1/triggers/"+hook.id+"/deliveries/"+delivery).at("status"))
	assert.Equal(t, `["`+letter+`"]`, s.get("/v1/delayed-messages?status=held").at("items.#.id"))

	released, err := admin.api().ReleaseAllHeld(t.Context())
	require.NoError(t, err)
	assert.Equal(t, 6, released.Count)
	assert.Contains(t, released.Warning, mayHaveRun)
	eventually(t, "the answered call and the delivery's are on offer", func() bool {
		return worker.ok("GET "+worker.path("/offers"), "").at("items.#.subject") == `["`+asking+`"]` &&
			listener.ok("GET "+listener.path("/offers"), "").at("items.#") == "1"
	})
	assert.WithinDuration(t, time.Now().Add(24*time.Hour), s.get("/v1/calls/"+delayed).Get("retry_at").Time(), time.Hour)
	assert.Equal(t, `["`+letter+`"]`, s.get("/v1/delayed-messages?status=scheduled").at("items.#.id"))
	worker.run(send, `"once":"for mail"`, `"causation_id":"`+mail+`"`)
	gatewayUser.useTool("bank", "pay", `{"cents":5}`)
	assert.Len(t, u.ran("pay"), 1)
	assert.JSONEq(t, `[["cancelled",3],["happened",1],["released",8]]`,
		admin.sql("SELECT status, count(*) FROM held_work GROUP BY status ORDER BY status").at("rows"))
}

func TestAPaymentThatWasMadeAfterTheBackupIsNotMadeAgain(t *testing.T) {
	s := serve(t)
	s.stayOnPort()
	var payments atomic.Int32
	transfer := agent.Protect(agent.Tool{Name: "bank", Action: "pay"}, func(context.Context, payment) (string, error) {
		return fmt.Sprint("payment ", payments.Add(1)), nil
	})
	payer := agent.New("payer")
	agent.Skill(payer, "pay", transfer)
	s.host(payer)
	id, approval := s.admin().call("payer.pay", `{"cents":500}`), s.pendingApproval()
	file := s.backUp()
	s.cli("approvals", "approve", approval.ID, "--hash", approval.ActionHash)
	require.Equal(t, `"payment 1"`, s.outcome(id).at("result"))

	s.restoreFrom(file)
	assert.Contains(t, s.cli("approvals", "approve", approval.ID, "--hash", approval.ActionHash), mayHaveRun)
	assert.Equal(t, "waiting", s.status(id))
	s.cli("actions", "resolve", approval.ID, "--happened=true", "--result", `"found at the bank"`)
	s.cli("held", "release", id)
	assert.Equal(t, `"found at the bank"`, s.outcome(id).at("result"))
	assert.EqualValues(t, 1, payments.Load())
}

func TestALogInEventStoreDBIsHeldAfterItIsPutBack(t *testing.T) {
	t.Parallel()
	_, url := standIn(t)
	nodes := startNodes(t, 2, "--eventstore", url)
	s := nodes[0]
	s.cliFails("parley log copy", "backup", "-o", filepath.Join(t.TempDir(), "b"))
	worker := s.agent("worker", declares("work"))
	id := s.admin().call("worker.work", "{}")
	tick := time.Now().UTC().Add(3 * time.Second).Truncate(time.Second)
	cron := s.trigger("cron", "worker.work", `"schedule":"`+tick.Format("5 4 15")+` * * *"`)
	for _, node := range nodes {
		node.stop()
	}
	eventually(t, "the tick is in the lost time", func() bool { return time.Now().After(tick) })

	assert.Contains(t, s.cli("log", "hold", url, "--backup-at", "1s"), "Held")
	for _, node := range nodes {
		node.start()
	}
	// On a slow machine the tick has fired before the nodes stopped, and then its call is held.
	eventually(t, "the tick is held", func() bool { return s.get("/v1/held").at("items.#") == "2" })
	assert.Equal(t, "1", s.get("/v1/triggers/"+cron.id+"/deliveries").at("items.#"))
	worker.on(nodes[1]).act(id, "claim", "").refused(409, "stale_attempt", "")
	assert.Contains(t, nodes[1].cli("held", "release", "--all"), "Released 2.")
	eventually(t, "both calls are on offer", func() bool { return worker.ok("GET "+worker.path("/offers"), "").at("items.#") == "2" })
}
