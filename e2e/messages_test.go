package e2e

import (
	"fmt"
	"strings"
	"testing"

	cloudevents "github.com/cloudevents/sdk-go/v2"
	cehttp "github.com/cloudevents/sdk-go/v2/protocol/http"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	structured = "Content-Type: application/cloudevents+json"
	batch      = "Content-Type: application/cloudevents-batch+json"
	toBob      = "POST /v1/events?address=unicast.bob"
)

func cloudEvent(id string, members ...string) string {
	return "{" + strings.Join(append(members, `"specversion":"1.0","source":"/billing","type":"invoice.paid","id":"`+id+`"`), ",") + "}"
}

func TestTheThreePatterns(t *testing.T) {
	s := serve(t)
	alice, bob, carol := s.agent("alice"), s.agent("bob", `"capabilities":["pay"]`), s.agent("carol", `"capabilities":["pay"]`)
	for _, c := range [][2]string{
		{`"pattern":"unicast","to":"bob","payload":1`, `[["bob"],1]`},
		{`"pattern":"multicast","capability":"pay","payload":2`, `[["bob","carol"],2]`},
		{`"pattern":"broadcast","payload":3`, `[["alice","bob","carol"],3]`},
		{`"pattern":"multicast","capability":"nobody","payload":4`, `[[],0]`},
	} {
		assert.Equal(t, c[1], alice.ok("POST /v1/messages", "{"+c[0]+"}").at("[recipients,count]"))
	}
	latecomer := s.agent("dave", `"capabilities":["pay"]`)

	s.restart()
	assert.Equal(t, `[3]`, alice.inbox("").at("items.#.data"))
	assert.Equal(t, `[2,3]`, carol.inbox("").at("items.#.data"))
	assert.JSONEq(t, `{"items":[],"cursor":""}`, latecomer.inbox("").body)
	latecomer.ack(latecomer.inbox(""))

	front := bob.inbox("limit=2")
	assert.Equal(t, `["parley.message.sent.v1","/agents/alice","agent:alice","unicast.bob","parley.messages-agent:alice","0"]`,
		front.at("items.0.[type,source,authid,parleyaddress,parleystream,parleyrevision]"))
	assert.Equal(t, `[3]`, bob.inbox("after="+front.Get("cursor").Str).at("items.#.data"))
	assert.Equal(t, `[1,2,3]`, bob.inbox("").at("items.#.data"), "reading is not acking")
	bob.ack(front)
	assert.Equal(t, `[3]`, bob.inbox("").at("items.#.data"))
	assert.Equal(t, `[`+front.at("cursor")+`]`, s.history("parley.inbox.acked.v1").at("items.#.data.cursor"))
}

func TestALongPollEndsWhenAMessageComes(t *testing.T) {
	s := serve(t)
	alice, bob := s.agent("alice"), s.agent("bob", `"capabilities":["pay"]`)
	assert.Equal(t, `[]`, bob.inbox("wait=20ms").at("items"))
	for i, route := range []string{`"to":"bob"`, `"capability":"pay"`, `"pattern":"broadcast"`} {
		arrived := make(chan response, 1)
		go func() {
			mail, _ := bob.client().try("GET "+bob.path("/inbox?wait=5m"), "")
			arrived <- mail
		}()
		alice.beat() // A round trip, so that the poll is most often waiting by now.
		alice.ok("POST /v1/messages", fmt.Sprintf(`{%s,"payload":%d}`, route, i))
		mail := <-arrived
		require.Equal(t, fmt.Sprintf("[%d]", i), mail.at("items.#.data"))
		bob.ack(mail)
	}
}

func TestDataArrivesUnaltered(t *testing.T) {
	s := serve(t)
	alice, bob := s.agent("alice"), s.agent("bob")
	const (
		sent   = `{"id": 616581622363398142,` + "\r\n" + ` "x": 1.0, "a": [1e400, -0.0], "s": "<\u00e9é \/>"}`
		stored = `{"id":616581622363398142,"x":1.0,"a":[1e400,-0.0],"s":"<\u00e9é \/>"}`
	)
	alice.send("bob", sent)
	alice.ok(toBob, cloudEvent("structured", `"data":`+sent), structured)
	alice.ok(toBob, "\ufeff"+cloudEvent("plain curl, from a Windows editor", `"data":`+sent))
	alice.ok(toBob, "["+cloudEvent("batch", `"data":`+sent)+"]", batch)
	alice.ok(toBob, sent, "Ce-Specversion: 1.0", "Ce-Id: binary", "Ce-Source: /billing", "Ce-Type: invoice.paid", "Ce-Subject: caf%C3%A9%20%25")

	want := "[" + strings.Repeat(stored+",", 4) + stored + "]"
	mail := bob.inbox("")
	assert.Equal(t, want, mail.at("items.#.data"))
	assert.Equal(t, `["binary","/billing","invoice.paid","café %","application/json"]`, mail.at("items.4.[id,source,type,subject,datacontenttype]"))
	assert.Equal(t, mail.at("items"), s.get("/v1/events?stream=parley.messages-agent:alice").at("items"))
}

func TestTheCloudEventsSDKSendsAndReads(t *testing.T) {
	s := serve(t)
	alice, bob := s.agent("alice"), s.agent("bob")
	sdk, err := cloudevents.NewClientHTTP(cehttp.WithTarget(s.url+"/v1/events?address=unicast.bob"), cehttp.WithHeader("Authorization", "Bearer "+alice.token))
	require.NoError(t, err)

	for contentType, data := range map[string]any{"application/json": map[string]int{"n": 1}, "text/plain": "hi\n", "image/png": []byte{0x89, 0, 0xff}} {
		for _, mode := range []string{"binary", "structured"} {
			sent := cloudevents.NewEvent()
			sent.SetID(mode + contentType)
			sent.SetSource("urn:sdk")
			sent.SetType("sdk.test")
			sent.SetExtension("tenant", "acme")
			require.NoError(t, sent.SetData(contentType, data))
			ctx := cloudevents.WithEncodingBinary(t.Context())
			if mode == "structured" {
				ctx = cloudevents.WithEncodingStructured(t.Context())
			}
			result := sdk.Send(ctx, sent)
			require.True(t, cloudevents.IsACK(result), result)

			var got cloudevents.Event
			require.NoError(t, got.UnmarshalJSON([]byte(bob.next().Raw)))
			require.NoError(t, got.Validate())
			assert.Equal(t, []any{sent.ID(), contentType, "acme", sent.Data()}, []any{got.ID(), got.DataContentType(), got.Extensions()["tenant"], got.Data()})
		}
	}

	alice.send("bob", `{"n":1}`)
	var bare cloudevents.Event
	require.NoError(t, bare.UnmarshalJSON([]byte(bob.next().Raw)))
	require.NoError(t, bare.Validate())
	assert.JSONEq(t, `{"n":1}`, string(bare.Data()))
}

func TestRepeatsAreStoredOnce(t *testing.T) {
	s := serve(t)
	alice, bob := s.agent("alice"), s.agent("bob")
	const key = "Idempotency-Key: k"
	requests := func() []string {
		return []string{
			s.ok("POST /v1/keys", `{"name":"ci","role":"analyst"}`, "Idempotency-Key: a").body,
			s.ok("POST /v1/agents", `{"id":"carol"}`, "Idempotency-Key: b").body,
			s.ok("DELETE /v1/agents/carol", "", "Idempotency-Key: c").body,
			s.ok("POST /v1/agents/carol/freeze", "", "Idempotency-Key: d").body,
			s.ok("POST /v1/agents/carol/unfreeze", "", "Idempotency-Key: e").body,
			alice.ok("POST /v1/agents/alice/heartbeat", "", key).body,
			alice.ok("POST /v1/messages", `{"pattern":"broadcast","payload":1,"ttl":"1h"}`, key).body,
			bob.ok("POST /v1/messages", `{"pattern":"broadcast","payload":1,"ttl":"1h"}`, key).body,
			alice.ok(toBob, "["+cloudEvent("1")+","+cloudEvent("2")+","+cloudEvent("1")+"]", batch).body,
			bob.ok(toBob, cloudEvent("1", `"data":"same id, another sender"`), structured).body,
		}
	}
	first := requests()
	assert.Equal(t, `5`, s.get("/v1/mesh").at("message_count"))
	s.agent("dave")
	stored := len(s.rawHistory())

	s.kill()
	s.start()
	assert.Equal(t, first, requests())
	alice.do("POST /v1/messages", `{"pattern":"broadcast","payload":2,"ttl":"1h"}`, key).refused(409, "idempotency_conflict", "Idempotency-Key")
	alice.do(toBob, "["+cloudEvent("3")+","+cloudEvent("2", `"data":1`)+"]", batch).refused(409, "idempotency_conflict", "1.id")
	assert.Len(t, s.rawHistory(), stored)

	assert.Equal(t, `["2","3"]`, alice.ok(toBob, "["+cloudEvent("2")+","+cloudEvent("3")+"]", batch).at("items.#.id"))
	assert.Len(t, s.rawHistory(), stored+1)
}

func TestAnExpiredMessageIsRecordedAndNotDelivered(t *testing.T) {
	s := serve(t)
	alice, bob := s.agent("alice"), s.agent("bob")
	alice.ok(toBob, cloudEvent("stale", `"expirytime":"2001-01-01T00:00:00Z"`), structured)
	fleeting := alice.ok("POST /v1/messages", `{"pattern":"broadcast","ttl":"200ms"}`).at("id")
	alice.ok("POST /v1/messages", `{"to":"bob","payload":"lasting","ttl":"1h"}`)

	expiries := func() response { return s.history("parley.message.expired.v1") }
	eventually(t, "both expiries", func() bool { return expiries().at("items.#") == "2" })
	assert.Equal(t, `["bob"]`, expiries().at(`items.#(subject=="stale").data.recipients`))
	assert.Equal(t, `["alice","bob"]`, expiries().at(`items.#(subject==`+fleeting+`).data.recipients`))
	assert.Equal(t, `["lasting"]`, bob.inbox("").at("items.#.data"))
}

func TestContextTravelsWithAMessage(t *testing.T) {
	s := serve(t)
	alice, bob, eve := s.agent("alice"), s.agent("bob"), s.agent("eve")
	const trace = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
	question := alice.send("bob", `"?"`).at("id")
	reply := `{"to":"alice","correlation_id":"c1","causation_id":` + question + `}`

	eve.do("POST /v1/messages", reply).refused(403, "forbidden", "causation_id")
	bob.ok("POST /v1/messages", reply, "Traceparent: "+trace)
	assert.Equal(t, `["c1",`+question+`,"parley.messages-agent:alice@0","`+trace+`"]`, alice.next().at("[correlationid,causationid,parleycause,traceparent]"))

	eve.ok(toBob, cloudEvent("1", `"causationid":"outside-the-log"`, `"authid":"agent:alice"`, `"parleyaddress":"broadcast"`), structured)
	assert.Equal(t, `["outside-the-log","agent:eve","unicast.bob"]`, bob.inbox("").at("items.1.[causationid,parleycause,authid,parleyaddress]"))

	// Someone else's later event of that id does not turn a repeat into a refusal, and nor does a new trace.
	alice.ok(toBob, cloudEvent("outside-the-log"), structured)
	eve.ok(toBob, cloudEvent("1", `"causationid":"outside-the-log"`, `"traceparent":"`+trace+`"`, `"tracestate":"a=1"`), structured)

	// An event of one's own with the same id is what gets cited, and not the other's.
	eve.ok("POST /v1/events?address=multicast.none", cloudEvent(strings.Trim(question, `"`)), structured)
	eve.ok("POST /v1/messages", reply)
	assert.Equal(t, `"parley.messages-agent:eve@1"`, alice.next().at("parleycause"))
}

func TestBadInputNamesItsCauseAndStoresNothing(t *testing.T) {
	s := serve(t, "--max-event-bytes", "100000")
	alice, bob := s.agent("alice"), s.agent("bob")
	alice.send("bob", "1")
	stored := len(s.rawHistory())
	const send = "POST /v1/messages"
	payload := func(value string) string { return `{"to":"bob","payload":` + value + `}` }
	binary := []string{"Ce-Specversion: 1.0", "Ce-Id: 1", "Ce-Source: /s", "Ce-Type: t"}

	for _, c := range []struct {
		route, body string
		headers     []string
		status      int
		code, field string
	}{
		{send, `{"to":"bob","payload":{"a":}}`, nil, 400, "malformed_json", "payload.a"},
		{send, `{"to":"bob"`, nil, 400, "malformed_json", ""},
		{send, `{"to":"bob"} x`, nil, 400, "malformed_json", ""},
		{send, `{"to":"bob","to":"alice"}`, nil, 400, "malformed_json", "to"},
		{send, payload("\"\xff\""), nil, 400, "invalid_utf8", "payload"},
		{send, payload("1"), []string{"Content-Encoding: gzip"}, 400, "malformed_request", "Content-Encoding"},
		{send, `[]`, nil, 422, "invalid_field", "body"},
		{send, ``, nil, 422, "invalid_field", "to"},
		{send, `{"to":7}`, nil, 422, "invalid_field", "to"},
		{send, `{"to":"bob","paylod":1}`, nil, 422, "invalid_field", "paylod"},
		{send, `{"to":"#"}`, nil, 422, "invalid_field", "to"},
		{send, `{"to":"bob","expires_at":"noon"}`, nil, 422, "invalid_field", "expires_at"},
		{send, `{"to":"nobody"}`, nil, 404, "unknown_agent", "to"},
		{send, `{"to":"bob","from":"bob"}`, nil, 403, "wrong_identity", "from"},
		{send, payload(strings.Repeat("[", 129) + strings.Repeat("]", 129)), nil, 422, "too_deep", "payload"},
		{send, payload(strings.Repeat("[", 60_000)), nil, 422, "too_deep", "payload"},
		{send, payload(`"` + strings.Repeat("x", 100_000) + `"`), nil, 413, "too_large", ""},
		{send, payload(`"` + strings.Repeat("x", 200_000) + `"`), nil, 413, "too_large", "body"},
		{send, payload("1"), []string{"Idempotency-Key: " + strings.Repeat("k", 256)}, 422, "invalid_field", "Idempotency-Key"},
		{send, payload("1"), []string{"Parley-Position: soon"}, 422, "invalid_field", "Parley-Position"},

		{toBob, `{"id":"1"}`, []string{structured}, 422, "invalid_event", "specversion"},
		{toBob, `{"specversion":"1.0","id":"1","source":"/s","type":"parley.agent.departed.v1"}`, nil, 422, "reserved_type", "type"},
		{toBob, `{"specversion":"1.0","id":"1","source":"/agents/bob","type":"t"}`, nil, 403, "wrong_identity", "source"},
		{toBob, cloudEvent(strings.Repeat("é", 128)), nil, 422, "invalid_event", "id"},
		{toBob, "[" + cloudEvent("good") + `,{"specversion":"1.0"}]`, []string{batch}, 422, "invalid_event", "1.id"},
		{toBob, "[" + strings.Repeat("{},", 1000) + "{}]", []string{batch}, 413, "too_large", ""},
		{toBob, `{`, append(binary, "Content-Type: application/json"), 400, "malformed_json", "data"},
		{toBob, ``, append(binary, "Ce-Subject: %ff"), 400, "invalid_utf8", "subject"},
		{toBob, ``, binary[1:], 422, "invalid_event", "specversion"},
		{toBob, strings.Repeat("\xff", 90_000), append(binary, "Content-Type: image/png"), 413, "too_large", ""},
		{"POST /v1/events", cloudEvent("1"), nil, 422, "invalid_field", "address"},
		{"POST /v1/events?address=mesh.departure", cloudEvent("1"), nil, 422, "invalid_field", "address"},
		{"POST /v1/events?address=unicast.a.b", cloudEvent("1"), nil, 422, "invalid_field", "address"},
		{"POST /v1/events?address=unicast.nobody", cloudEvent("1"), nil, 404, "unknown_agent", "address"},

		{"POST /v1/agents", `{"id":"a*"}`, nil, 422, "invalid_field", "id"},
		{"POST /v1/agents", `{"id":"bob"}`, nil, 403, "wrong_identity", "id"},
		{"POST /v1/agents/bob/heartbeat", ``, nil, 403, "wrong_identity", "id"},
		{"GET /v1/agents/bob/inbox", ``, nil, 403, "wrong_identity", "id"},
		{"GET /v1/agents/bob/connect", ``, nil, 403, "wrong_identity", "id"},
		{"DELETE /v1/agents/bob", ``, nil, 403, "wrong_identity", "id"},
		{"GET /v1/agents/%ff%00", ``, nil, 404, "unknown_agent", "id"},
		{"GET /v1/agents?capabilty=x", ``, nil, 422, "invalid_field", "capabilty"},
		{"GET /v1/agents?status=away", ``, nil, 422, "invalid_field", "status"},
		{"GET /v1/agents/alice/inbox?wait=30", ``, nil, 422, "invalid_field", "wait"},
		{"GET /v1/agents/alice/inbox?limit=0", ``, nil, 422, "invalid_field", "limit"},
		{"POST /v1/agents/alice/inbox/ack", `{}`, nil, 422, "invalid_field", "cursor"},
		{"POST /v1/agents/alice/inbox/ack", `{"cursor":"7"}`, nil, 422, "invalid_cursor", "cursor"},
		{"POST /v1/agents/alice/inbox/ack", `{"cursor":` + bob.inbox("").at("cursor") + `}`, nil, 422, "invalid_cursor", "cursor"},
		{"GET /v1/events?after=parley.control-main@99", ``, nil, 422, "invalid_cursor", "after"},
		{"GET /v1/events?stream=control-main", ``, nil, 422, "invalid_field", "stream"},
		{"GET /v1/nowhere", ``, nil, 404, "not_found", ""},
		{"PUT /v1/messages", ``, nil, 405, "method_not_allowed", ""},
	} {
		t.Logf("%s %.60q", c.route, c.body)
		alice.do(c.route, c.body, c.headers...).refused(c.status, c.code, c.field)
	}
	assert.Len(t, s.rawHistory(), stored)
}

func TestAnEventNearTheDefaultLimit(t *testing.T) {
	s := serve(t)
	alice := s.agent("alice")
	large := `"` + strings.Repeat("x", 8<<20-1000) + `"`
	alice.send("alice", large)
	alice.send("alice", "2")
	mail := alice.inbox("")
	assert.Equal(t, `1`, mail.at("items.#"), "a page is bounded in bytes too")
	assert.Len(t, mail.at("items.0.data"), len(large))
	alice.do("POST /v1/messages", `{"to":"alice","payload":"`+strings.Repeat("x", 8<<20)+`"}`).refused(413, "too_large", "")
}
