package e2e

import (
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestRegistrationAndDiscovery(t *testing.T) {
	s := serve(t)
	first := s.agent("alice", `"capabilities":["search","pay"]`)
	s.agent("bob", `"capabilities":["search"]`, `"endpoint":"https://bob.example/"`)
	assert.Equal(t, `["alice","bob"]`, s.get("/v1/agents?capability=search&status=online").at("items.#.id"))
	assert.Equal(t, `[]`, s.get("/v1/agents?status=offline").at("items"))
	assert.Equal(t, `"https://bob.example/"`, first.ok("GET /v1/agents/bob", "").at("endpoint"))

	page := s.get("/v1/agents?limit=1")
	assert.Equal(t, `["alice"]`, page.at("items.#.id"))
	page = s.get("/v1/agents?limit=1&after=" + page.Get("next").Str)
	assert.Equal(t, `["bob"]`, page.at("items.#.id"))
	assert.Empty(t, page.at("next"))

	replica := s.ok("POST /v1/agents", `{"id":"alice","capabilities":["review"]}`)
	assert.Equal(t, `"10s"`, replica.at("heartbeat_interval"))
	assert.Equal(t, `[]`, s.get("/v1/agents?capability=pay").at("items"))
	assert.Equal(t, `["review"]`, s.get("/v1/agents/alice").at("capabilities"))
	second := s.holderOf(replica)
	require.NotEqual(t, first.token, second.token)
	first.beat()
	second.beat()

	assert.Equal(t, `2`, s.get("/v1/agents/alice/tokens").at("items.#"))
	s.ok("POST /v1/agents/alice/tokens/"+replica.Get("token_id").Str+"/revoke", "")
	second.do("GET /v1/mesh", "").refused(401, "token_revoked", "")
	first.send("bob", "1")

	first.ok("DELETE /v1/agents/alice", "")
	s.do("GET /v1/agents/alice", "").refused(404, "unknown_agent", "id")
	first.do("POST /v1/agents/alice/heartbeat", "").refused(404, "not_registered", "")
	first.do("POST /v1/messages", `{"to":"bob"}`).refused(404, "not_registered", "")
	assert.JSONEq(t, `{"total":1,"online":1,"message_count":1}`, s.get("/v1/mesh").body)
	assert.Equal(t, first.token, first.ok("POST /v1/agents", `{"id":"alice"}`).Get("token").Str)
}

func TestArrivalAndDepartureSignals(t *testing.T) {
	s := serve(t)
	watcher := s.agent("watcher", `"signals":["arrival","departure"]`, `"capabilities":["search"]`)
	deaf := s.agent("deaf")
	assert.Equal(t, `"deaf"`, watcher.next().at("data.agent_id"))

	s.agent("alice", `"capabilities":["old"]`)
	s.agent("alice", `"capabilities":["search","pay"]`).ok("DELETE /v1/agents/alice", "")
	assert.Equal(t, `["parley.agent.arrived.v1","alice"]`, watcher.next().at("[type,subject]"))
	departure := watcher.next()
	assert.Equal(t, `"parley.agent.departed.v1"`, departure.at("type"))
	assert.JSONEq(t, `{"agent_id":"alice","capabilities":["search","pay"],"sole_capabilities":["pay"]}`, departure.at("data"))
	assert.Equal(t, `[]`, watcher.inbox("").at("items"))
	assert.Equal(t, `[]`, deaf.inbox("").at("items"))
}

func TestASilentAgentGoesOfflineAndComesBack(t *testing.T) {
	s := serve(t, "--silence", "2s", "--sweep", "100ms")
	watcher := s.agent("watcher", `"signals":["offline","online"]`)
	quiet := s.agent("quiet", `"capabilities":["pay"]`)
	signals := func() string { return watcher.inbox("").at(`items.#(subject=="quiet")#.type`) }
	eventually(t, "the offline signal", func() bool {
		watcher.beat()
		return signals() == `["parley.agent.went_offline.v1"]`
	})
	assert.Equal(t, `["quiet"]`, s.get("/v1/agents?status=offline").at("items.#.id"))
	assert.Equal(t, `[2,1]`, s.get("/v1/mesh").at("[total,online]"))
	assert.Equal(t, `["quiet"]`, watcher.ok("POST /v1/messages", `{"capability":"pay","payload":"kept"}`).at("recipients"))

	quiet.beat()
	assert.Equal(t, `"online"`, s.get("/v1/agents/quiet").at("status"))
	eventually(t, "the online signal", func() bool {
		quiet.beat()
		return signals() == `["parley.agent.went_offline.v1","parley.agent.came_online.v1"]`
	})
	assert.Equal(t, `"kept"`, quiet.next().at("data"))
}

func TestTheServersDowntimeIsNotAnAgentsSilence(t *testing.T) {
	const silence = 3 * time.Second
	for name, outage := range map[string]struct{ begin, end func(*server) }{
		"killed": {(*server).kill, (*server).start},
		"paused": {func(s *server) { s.signal(syscall.SIGSTOP) }, func(s *server) { s.signal(syscall.SIGCONT) }},
	} {
		t.Run(name, func(t *testing.T) {
			s := serve(t, "--silence", silence.String(), "--sweep", "50ms")
			s.agent("alice").beat()
			outage.begin(s)
			time.Sleep(silence + time.Second) // The outage's length is the point of the test.
			back := time.Now()
			outage.end(s)

			offline := func() response { return s.history("parley.agent.went_offline.v1") }
			eventually(t, "going offline", func() bool { return offline().Get("items.0").Exists() })
			assert.GreaterOrEqual(t, offline().Get("items.0.parleytime").Time().Sub(back), silence)
		})
	}
}

func TestFreezingAndRevoking(t *testing.T) {
	s := serve(t)
	alice, bob := s.agent("alice"), s.agent("bob")
	assert.Equal(t, `true`, s.ok("POST /v1/agents/alice/freeze", `{"reason":"looping"}`).at("frozen"))
	alice.do("GET /v1/agents/alice/inbox", "").refused(403, "agent_frozen", "")
	assert.Equal(t, `true`, s.get("/v1/agents/alice").at("frozen"))
	bob.send("alice", `"meanwhile"`)

	s.ok("POST /v1/agents/alice/unfreeze", "")
	assert.Equal(t, `"meanwhile"`, alice.next().at("data"))

	s.ok("POST /v1/agents/alice/revoke", "")
	s.restart()
	alice.do("GET /v1/mesh", "").refused(403, "agent_revoked", "")
	s.do("POST /v1/agents", `{"id":"alice"}`).refused(403, "agent_revoked", "")
	bob.do("POST /v1/messages", `{"to":"alice"}`).refused(404, "unknown_agent", "to")
}

func TestPreferenceExchange(t *testing.T) {
	s := serve(t)
	alice, bob, eve := s.agent("alice"), s.agent("bob"), s.agent("eve")
	const ask = "POST /v1/preferences/queries"
	query := alice.ok(ask, `{"to":"bob","domains":["tone"],"ttl":"1h"}`, "Idempotency-Key: q")
	assert.Equal(t, `"pending"`, query.at("source"))
	assert.JSONEq(t, `{"verbosity":"normal","tone":"professional","format":"structured","technical_depth":"moderate","personality":null,"custom":{}}`,
		query.at("profile"))
	id, path := query.at("correlation_id"), "/v1/preferences/queries/"+query.Get("correlation_id").Str

	s.kill()
	s.start()
	assert.Equal(t, `["parley.preference.queried.v1",`+id+`,"alice",["tone"]]`, bob.next().at("[type,correlationid,data.requesting_agent_id,data.domains]"))
	eve.do("GET "+path, "").refused(404, "not_found", "correlation_id")
	eve.do("POST "+path+"/response", `{"profile":{}}`).refused(403, "wrong_identity", "")
	bob.ok("POST "+path+"/response", `{"profile":{"tone":"casual","custom":{"language":"nl"}}}`)
	bob.do("POST "+path+"/response", `{"profile":{}}`).refused(409, "already_answered", "")
	assert.Equal(t, `["parley.preference.answered.v1",`+id+`,"casual","normal"]`, alice.next().at("[type,correlationid,data.profile.tone,data.profile.verbosity]"))
	assert.Equal(t, query.body, alice.ok(ask, `{"to":"bob","domains":["tone"],"ttl":"1h"}`, "Idempotency-Key: q").body)

	assert.Equal(t, `"professional"`, eve.ok(ask, `{"to":"bob"}`).at("profile.tone"), "what bob told alice is hers alone")
	query = alice.ok(ask, `{"to":"bob","ttl":"300ms"}`)
	assert.Equal(t, `["pending","casual","nl"]`, query.at("[source,profile.tone,profile.custom.language]"))
	path = "/v1/preferences/queries/" + query.Get("correlation_id").Str
	assert.Equal(t, `"expired"`, alice.ok("GET "+path+"?wait=1m", "").at("source"))
	assert.Equal(t, `["parley.preference.expired.v1",`+query.at("correlation_id")+`]`, alice.next().at("[type,correlationid]"))
	bob.do("POST "+path+"/response", `{"profile":{}}`).refused(410, "query_expired", "")
	alice.do(ask, `{"to":"nobody"}`).refused(404, "unknown_agent", "to")
}
