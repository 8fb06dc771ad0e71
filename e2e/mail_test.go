package e2e

import (
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	api "github.com/parley/parley/sdk/go/client"
)

// statusOf is what became of an event for its first recipient.
func (s *server) statusOf(cursor string) string {
	return s.get("/v1/events/" + cursor + "/recipients").Get("items.0.status").Str
}

// failUntilParked reports failures as the server asks for them, and returns how many that took.
func (h holder) failUntilParked(cursor string) int64 {
	for {
		setback := h.ok("POST "+h.path("/inbox/fail"), `{"cursor":"`+cursor+`","error":"no luck\nwith a trace"}`)
		if setback.Get("status").Str == "parked" {
			return setback.Get("failures").Int()
		}
		pause, err := time.ParseDuration(setback.Get("retry_in").Str)
		require.NoError(h.server.t, err, setback.body)
		time.Sleep(pause)
	}
}

func TestAFailingMessageIsParkedWithAnAlertAndComesBackLast(t *testing.T) {
	s := serve(t, "--mail-retry", "600ms")
	hookURL, hook := receiver(t, "200")
	slackURL, slack := receiver(t, "200 ok")
	s.ok("PUT /v1/channels/hook", `{"url":"`+hookURL+`","secret":"`+webhookSecret+`"}`)
	s.ok("PUT /v1/channels/ops", `{"kind":"slack","url":"`+slackURL+`","secret":"signing"}`)
	ann, bob := s.agent("ann"), s.agent("bob")
	id := ann.send("bob", `{"n":1.0}`).at("id")
	ann.send("bob", "2")
	cursor := bob.inbox("limit=1").Get("cursor").Str

	assert.EqualValues(t, 3, bob.failUntilParked(cursor))
	assert.Equal(t, "2", bob.next().at("data"))
	assert.Equal(t, "parked", s.statusOf(cursor), "a later ack does not cover it")
	assert.Equal(t, `["dead_letter","bob"]`, hook().Get("data.[rule,agent_id]").Raw)
	assert.Equal(t, "Mail was parked", slack().Get("text").Str)
	assert.Regexp(t, `bob +`+cursor+` .* handler_failed .* no luck$`, s.cli("dead-letters"))
	assert.Equal(t, `[["bob","agent:ann",3,"no luck"]]`,
		s.ok("POST /v1/query", `{"sql":"SELECT agent_id, sender, failures, error FROM dead_letters"}`).at("rows"))

	s.restart()
	ann.send("bob", "3")
	s.cli("dead-letters", "retry")
	mail := bob.inbox("")
	assert.Equal(t, `[3,{"n":1.0}]`, mail.at("items.#.data"))
	assert.Equal(t, `[`+id+`,"agent:ann","`+cursor+`"]`, mail.at("items.1.[id,authid,parleyorigin]"))
	bob.next()
	assert.Equal(t, "waiting", s.statusOf(cursor))

	assert.EqualValues(t, 3, bob.failUntilParked(mail.Get("cursor").Str), "it has all its tries again")
	assert.True(t, s.inboxIsEmpty("bob"))
	s.cli("dead-letters", "retry", cursor)
	socket := bob.connect()
	socket.call("credit", `{"count":1}`)
	again := socket.event()
	assert.Equal(t, id, again.Get("event.id").Raw)
	socket.call("ack", `{"cursor":`+again.Get("cursor").Raw+`}`)
	assert.Equal(t, "acked", s.statusOf(cursor))
	assert.Equal(t, `"acked"`, socket.call("inbox.fail", `{"cursor":`+again.Get("cursor").Raw+`}`).Get("status").Raw)
}

// park has the agent give up on the first event in its inbox, and returns its cursor.
func (h holder) park() string {
	cursor := h.inbox("limit=1").Get("cursor").Str
	h.ok("POST "+h.path("/inbox/fail"), `{"cursor":"`+cursor+`","final":true}`)
	return cursor
}

func TestADeadLetterIsDiscardedOnTheRecord(t *testing.T) {
	s := serve(t)
	ann, bob := s.agent("ann"), s.agent("bob")
	var cursors []string
	for n := range 3 {
		ann.send("bob", strconv.Itoa(n))
		cursors = append(cursors, bob.park())
	}
	discard, first := "POST "+bob.path("/dead-letters/discard"), `{"event":"`+cursors[0]+`"}`
	s.do(discard, `{}`).refused(422, "invalid_field", "event")

	assert.Contains(t, s.cli("dead-letters", "discard", cursors[0], "--reason", "paid by hand"), "Discarded 1.")
	assert.Equal(t, `[["`+cursors[0]+`","paid by hand"]]`, s.history("parley.delivery.discarded.v1").at("items.#.data.[event,reason]"))
	s.do(discard, first).refused(404, "not_found", "event")
	s.do("POST "+bob.path("/dead-letters/retry"), first).refused(404, "not_found", "event")
	bob.ok("POST "+bob.path("/inbox/fail"), `{"cursor":"`+cursors[0]+`"}`)
	ann.send("bob", "3")
	assert.Equal(t, "3", bob.next().at("data"))
	assert.Equal(t, "discarded", s.statusOf(cursors[0]), "neither a late failure nor a later ack changes that")

	s.ok("POST "+bob.path("/revoke"), "{}")
	require.NoError(t, s.admin().api().DiscardDeadLetter(t.Context(), api.DeadLetter{AgentID: "bob", Event: cursors[1]}, ""))
	assert.Contains(t, s.cli("dead-letters", "discard", "--all"), "Discarded 1.")
	assert.Equal(t, "[]", s.get("/v1/dead-letters").at("items"))
}

// Requests that come at once share an append, so no view shows one what another has done.
func TestRequestsAtOnceNeitherLoseNorDoubleADeadLetter(t *testing.T) {
	const letters, requests = 10, 10
	s := serve(t)
	ann, bob := s.agent("ann"), s.agent("bob")
	for n := range letters {
		ann.send("bob", strconv.Itoa(n))
	}
	socket := bob.connect()
	for _, item := range bob.inbox("").Get("items").Array() {
		for _, final := range []bool{true, false} {
			socket.write(`{"id":"1","command":"inbox.fail","body":{"cursor":%q,"final":%t}}`, cursorOf(response{Result: item}), final)
		}
	}
	for range 2 * letters {
		assert.Equal(t, "parked", socket.answer().Get("body.status").Str)
	}
	assert.EqualValues(t, letters, s.get("/v1/dead-letters").Get("items.#").Int())

	var admins sync.WaitGroup
	for range requests {
		admins.Go(func() { s.do("POST "+bob.path("/dead-letters/retry"), "") })
	}
	admins.Wait()
	assert.EqualValues(t, letters, s.history("parley.delivery.retried.v1").Get("items.#").Int())
}

func TestALetterThatExpiresAfterItIsSentAgainIsNotTakenForAcked(t *testing.T) {
	s := serve(t)
	ann, bob := s.agent("ann"), s.agent("bob")
	var cursors []string
	for _, payload := range []string{`"handled"`, `"missed"`} {
		ann.ok("POST /v1/messages", `{"to":"bob","ttl":"4s","payload":`+payload+`}`)
		cursors = append(cursors, bob.park())
	}
	ann.send("bob", `"before"`)
	bob.next()
	s.ok("POST "+bob.path("/dead-letters/retry"), "")
	assert.Equal(t, `"handled"`, bob.next().at("data"))

	eventually(t, "the expiry", func() bool { return s.statusOf(cursors[1]) == "expired" })
	ann.send("bob", `"after"`)
	assert.Equal(t, `"after"`, bob.next().at("data"))
	assert.Equal(t, []string{"acked", "expired"}, []string{s.statusOf(cursors[0]), s.statusOf(cursors[1])})
}

func TestBadRequestsAboutFailuresAndLeasesAreExplained(t *testing.T) {
	s := serve(t)
	ann, bob := s.agent("ann"), s.agent("bob")
	ann.send("ann", "1")
	fail := "POST " + bob.path("/inbox/fail")
	bob.do(fail, `{}`).refused(422, "invalid_field", "cursor")
	bob.do(fail, `{"cursor":`+ann.inbox("").at("cursor")+`}`).refused(422, "invalid_cursor", "cursor")
	bob.do("GET "+bob.path("/inbox?ttl=1s"), "").refused(422, "invalid_field", "reader")
	bob.do("GET "+bob.path("/inbox?reader=a&ttl=soon"), "").refused(422, "invalid_field", "ttl")
	bob.do("GET "+bob.path("/inbox?reader=a&type=t"), "").refused(422, "invalid_field", "type")
	bob.do("POST "+bob.path("/inbox/renew"), `{"reader":"a"}`).refused(409, "already_claimed", "reader")
	s.key("auditor").do("GET "+bob.path("/inbox?reader=a"), "").refused(403, "forbidden", "")
}

func TestReadersOnTwoNodesTakeTurns(t *testing.T) {
	t.Parallel()
	nodes := twoNodes(t)
	ann, one := nodes[0].agent("ann"), nodes[0].agent("bob")
	other, wait := one.on(nodes[1]), "&wait="+patience.String()
	ann.send("bob", "1")
	ann.send("bob", "2")

	first := one.inbox("reader=a&ttl=1h&limit=1" + wait)
	assert.Equal(t, "[]", other.inbox("reader=b").at("items"))
	assert.Equal(t, "[1,2]", other.inbox("").at("items.#.data"), "a plain read takes no turn")
	one.ack(first)
	one.ok("POST "+one.path("/inbox/release"), `{"reader":"a"}`)
	assert.Equal(t, "[2]", other.inbox("reader=b&ttl=200ms").at("items.#.data"))

	assert.Equal(t, "[2]", one.inbox("reader=a&ttl=1h"+wait).at("items.#.data"), "the mail of a silent reader is taken over")
	other.do("POST "+other.path("/inbox/renew"), `{"reader":"b"}`).refused(409, "already_claimed", "reader")
}

// Only a node that is not alone holds a lease for its connections.
func TestAConnectionKeepsItsTurnWhileItIsBusy(t *testing.T) {
	t.Parallel()
	s := twoNodes(t)[0]
	ann, bob := s.agent("ann"), s.agent("bob")
	socket := bob.connect()
	socket.call("credit", `{"count":1}`)
	ann.send("bob", "1")
	socket.event()
	assert.Equal(t, "[]", bob.inbox("reader=b&wait=11s").at("items"), "that is longer than the lease")
	require.NoError(t, socket.conn.CloseNow())
	assert.Equal(t, "[1]", bob.inbox("reader=b&wait=5s").at("items.#.data"))
}

func TestASocketAndAReaderOverHTTPTakeTurns(t *testing.T) {
	s := serve(t)
	alice, bob := s.agent("alice"), s.agent("bob")
	first := bob.connect()
	first.call("credit", `{"count":10}`)
	alice.send("bob", "1")
	first.event()
	assert.Equal(t, "[]", bob.inbox("reader=http&wait=300ms").at("items"))
	require.NoError(t, first.conn.CloseNow())
	mail := bob.inbox("reader=http&ttl=1h&wait=1m")
	require.Equal(t, "[1]", mail.at("items.#.data"))

	second := bob.connect()
	second.call("credit", `{"count":10}`)
	alice.send("bob", "2")
	bob.ack(mail)
	second.quiet()
	bob.ok("POST "+bob.path("/inbox/release"), `{"reader":"http"}`)
	assert.Equal(t, "2", second.event().Get("event.data").Raw)
}

func TestARepeatedFailureOfACopyGetsItsFirstAnswer(t *testing.T) {
	s := serve(t)
	bob := s.agent("bob")
	bob.send("bob", "1")
	fail := func(cursor, key string) string {
		return bob.ok("POST "+bob.path("/inbox/fail"), `{"cursor":"`+cursor+`","error":"no","final":true}`, "Idempotency-Key: "+key).at("[status,failures]")
	}
	fail(bob.inbox("").Get("cursor").Str, "first")
	s.cli("dead-letters", "retry")
	copied := bob.inbox("").Get("cursor").Str
	assert.Equal(t, `["parked",1]`, fail(copied, "second"))
	assert.Equal(t, `["parked",1]`, fail(copied, "second"))
}
