package erasure

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/parley/parley/domain/call"
	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/event"
)

var (
	someKey, otherKey = Key{1}, Key{2}
	lookups           = LookupKey{3}
	someID            = KeyID{"pool", 7}
)

func encrypt(t testing.TB, stream event.Stream, fact event.Fact, key string) (plain event.Event, stored []byte) {
	plain, err := event.Seal(fact, "id", event.Cause{}, event.Stamp{Stream: stream, Actor: event.System, Key: key})
	require.NoError(t, err)
	payload, err := PayloadOf(&plain, lookups)
	require.NoError(t, err)
	stored, err = payload.Encrypt(someID, someKey)
	require.NoError(t, err)
	return plain, stored
}

func TestOnlyItsOwnKeyOpensAnEventAndGivesTheSameBytes(t *testing.T) {
	requested := call.Requested{About: call.About{CallID: "c"}, AgentID: "bob", Input: codec.Raw(`{"z":616581622363398142,"agent_id":"\u0041 sesame","a":1e400}`)}
	plain, stored := encrypt(t, "m.calls-c", requested, "key sesame")
	assert.NotContains(t, string(stored), "sesame")
	encrypted, ok := Parse(stored)
	require.True(t, ok)
	assert.Equal(t, someID, encrypted.KeyID)

	opened, err := encrypted.Decrypt(someKey)
	require.NoError(t, err)
	assert.Equal(t, string(plain.Bytes), string(opened))
	_, err = encrypted.Decrypt(otherKey)
	require.ErrorIs(t, err, ErrWrongKey)
	moved, _ := Parse([]byte(strings.Replace(string(stored), `"bob"`, `"eve"`, 1)))
	_, err = moved.Decrypt(someKey)
	require.ErrorIs(t, err, errDamaged)

	gone, err := encrypted.Decrypt(Key{})
	require.NoError(t, err)
	erased, err := call.Streams.Decode(gone)
	require.NoError(t, err)
	requested.Input = codec.Raw(erasedValue)
	assert.Equal(t, requested, erased.Fact)
	assert.True(t, erased.Erased)
	assert.Equal(t, lookups.OfKey("key sesame"), lookups.OfKey(erased.Key))
}

func FuzzAMessageComesBackAsItWentIn(f *testing.F) {
	f.Add(`"data":{"parleyencrypted":"x"},"subject":"s","n":5`)
	f.Add(`"data_base64":"AAAA","x":"a\",\"parleyencrypted\":\"b"`)
	f.Add(`"datacontenttype":"text/plain","data":"[encrypted]"`)
	f.Fuzz(func(t *testing.T, members string) {
		envelope, err := event.ParseStructured([]byte(`{"specversion":"1.0","id":"1","source":"/s","type":"t",` + members + `}`))
		if err != nil {
			t.Skip()
		}
		plain, stored := encrypt(t, "m.messages-agent:a", event.Message{Envelope: envelope}, "")
		_, posesAsEncrypted := Parse(plain.Bytes)
		require.False(t, posesAsEncrypted)
		encrypted, _ := Parse(stored)
		opened, err := encrypted.Decrypt(someKey)
		require.NoError(t, err)
		require.Equal(t, string(plain.Bytes), string(opened))
		for _, form := range [][]byte{stored, encrypted.erased()} {
			_, err = event.ParseStructured(form)
			require.NoError(t, err, "%s", form)
		}
	})
}

func FuzzNoStoredBytesCauseAPanic(f *testing.F) {
	_, stored := encrypt(f, "m.calls-c", call.Requested{Input: codec.Raw(`1`)}, "")
	f.Add(stored, []byte{1, 1, 1, 'x'})
	f.Fuzz(func(t *testing.T, stored, patch []byte) {
		encrypted, _ := Parse(stored)
		_, err := encrypted.Decrypt(otherKey)
		require.Error(t, err)
		if plain, err := applyPatch(stored, patch); err == nil {
			require.LessOrEqual(t, len(plain), len(stored)+len(patch)+1)
		}
	})
}

// clearTexts are the members that may stay in the clear although a schema lets them hold any text: ids, names of the mesh's own parts, and the server's words.
var clearTexts = strings.Fields(`
	above account_id action action_id action_name address after agent_id amount approval_id approver_groups backoff budget call_id caller capabilities
	capability causation_id code content_encoding content_type correlation_id currency currency_parameter decision_id delay delivery_id edit_of effects event event_type evidence
	exchange_id final from function grant granted id idempotency_key incident_id key_path kind limit master_key_fingerprint max_backoff message_id model notice_id notified origin
	over parameter parent pin reactor reason record replay_of requesting_agent_id reserved responding_agent_id retry_of review_of risk root_id round
	routing_key rules scope session source spender_id spent status summary target tested_by to token_id tool traceparent trigger_id trust ttl type unit worker`)

// A new field of a fact must be added to layouts, or to clearTexts.
func TestEveryTextIsPayloadOrKnownToBeClear(t *testing.T) {
	documented, err := os.ReadFile("../../docs/events.md")
	require.NoError(t, err)
	seen := map[string]bool{}
	category := ""
	for line := range strings.Lines(string(documented)) {
		if stream, isRow := strings.CutPrefix(line, "| `"); isRow {
			category, _, _ = strings.Cut(stream, "-")
		}
		for word := range strings.SplitSeq(line, "`") {
			content, err := os.ReadFile(filepath.Join("../../schemas/events", word+".json"))
			if _, encrypted := layouts[category]; err != nil || !encrypted || !strings.HasPrefix(line, "|") {
				continue
			}
			var root schema
			require.NoError(t, json.Unmarshal(content, &root))
			root.Properties["data"].eachText(root, "data", func(member string) bool { return layouts[category].has(word, member) }, func(member string) {
				assert.True(t, slices.Contains(clearTexts, member), "%s has %s", word, member)
			})
			seen[category] = true
		}
	}
	assert.Len(t, seen, len(layouts))
}

type schema struct {
	Ref        string            `json:"$ref"`
	Defs       map[string]schema `json:"$defs"`
	Type       any               `json:"type"`
	Format     string            `json:"format"`
	Enum       []any             `json:"enum"`
	Items      *schema           `json:"items"`
	Properties map[string]schema `json:"properties"`
}

func (s schema) eachText(root schema, name string, isPayload func(string) bool, visit func(member string)) {
	switch {
	case isPayload(name), s.Enum != nil, s.Format == "date-time", s.Type == "integer", s.Type == "number", s.Type == "boolean":
	case s.Ref != "":
		root.Defs[filepath.Base(s.Ref)].eachText(root, name, isPayload, visit)
	case s.Items != nil:
		s.Items.eachText(root, name, isPayload, visit)
	case s.Properties != nil:
		for member, inner := range s.Properties {
			inner.eachText(root, member, isPayload, visit)
		}
	default:
		visit(name)
	}
}
