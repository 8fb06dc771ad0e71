package event_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	spec "github.com/parley/parley/domain/domaintest"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
)

const required = `"specversion":"1.0","id":"1","source":"/s","type":"t"`

var stamp = event.Stamp{Stream: "m.messages-agent:a", Revision: 7, Recorded: spec.Epoch, Actor: "agent:a"}

func TestAMessageIsStoredAsItsSenderWroteIt(t *testing.T) {
	envelope, err := event.ParseStructured([]byte(`{` + required + `, "time": "2030-01-01T13:00:00.500+01:00", "count": 5, "gone": null,
		"authid": "system", "parleystream": "m.control-main", "parleyrevision": {},
		"data": {"z": 616581622363398142, "a": [1.0, 1e400, -0], "text": "<\u0041é\/>"}}`))
	require.NoError(t, err)
	sealed, err := event.Seal(event.Message{Envelope: envelope}, "unused", event.Cause{}, stamp)
	require.NoError(t, err)

	//nolint:testifylint // The bytes are the point, which JSONEq would not compare.
	assert.Equal(t, `{`+required+`,"time":"2030-01-01T13:00:00.500+01:00",`+
		`"data":{"z":616581622363398142,"a":[1.0,1e400,-0],"text":"<\u0041é\/>"},`+
		`"parleystream":"m.messages-agent:a","parleyrevision":"7","parleytime":"2030-01-01T12:00:00Z","authid":"agent:a","count":5}`,
		string(sealed.Bytes))
}

func TestInvalidEventsNameTheAttribute(t *testing.T) {
	long, crowd := strings.Repeat("x", 256), ""
	for _, name := range "abcdefghi" {
		crowd += `,"` + string(name) + `":"` + strings.Repeat("x", 4000) + `"`
	}
	for _, c := range []struct {
		members string
		code    fault.Code
		field   string
	}{
		{`"specversion":"1.0","source":"/s","type":"t"`, fault.InvalidEvent, "id"},
		{`"specversion":"0.3","id":"1","source":"/s","type":"t"`, fault.InvalidEvent, "specversion"},
		{`"specversion":"1.0","id":1,"source":"/s","type":"t"`, fault.InvalidEvent, "id"},
		{`"specversion":"1.0","id":"a\nb","source":"/s","type":"t"`, fault.InvalidEvent, "id"},
		{`"specversion":"1.0","id":"` + long + `","source":"/s","type":"t"`, fault.InvalidEvent, "id"},
		{`"specversion":"1.0","id":"1","source":"/s","type":"` + long + `"`, fault.InvalidEvent, "type"},
		{`"specversion":"1.0","id":"1","source":"%zz","type":"t"`, fault.InvalidEvent, "source"},
		{`"specversion":"1.0","id":"1","source":"/s","type":"Parley.approval.granted.v1"`, fault.ReservedType, "type"},
		{required + `,"type":"parley.x"`, fault.MalformedJSON, "type"},
		{required + `,"correlationid":"` + long + `"`, fault.InvalidEvent, "correlationid"},
		{required + `,"subject":"` + strings.Repeat("x", 4097) + `"`, fault.InvalidEvent, "subject"},
		{required + crowd, fault.TooLarge, ""},
		{required + `,"expirytime":"tomorrow"`, fault.InvalidEvent, "expirytime"},
		{required + `,"expirytime":"0000-01-01T00:00:00+01:00"`, fault.InvalidEvent, "expirytime"},
		{required + `,"expirytime":"9999-12-31T23:00:00-02:00"`, fault.InvalidEvent, "expirytime"},
		{required + `,"time":"2030-01-01T1:00:00Z"`, fault.InvalidEvent, "time"},
		{`"specversion":"1.0","id":"1","source":"a b<>","type":"t"`, fault.InvalidEvent, "source"},
		{required + `,"my_ext":"x"`, fault.InvalidEvent, "my_ext"},
		{required + `,"big":2147483648`, fault.InvalidEvent, "big"},
		{required + `,"half":1.5`, fault.InvalidEvent, "half"},
		{required + `,"list":[]`, fault.InvalidEvent, "list"},
		{required + `,"data":1,"data_base64":"AA=="`, fault.InvalidEvent, "data_base64"},
		{required + `,"data_base64":"!"`, fault.InvalidEvent, "data_base64"},
		{required + `,"datacontenttype":"text/plain","data":{}`, fault.InvalidEvent, "data"},
		{required + `,"data":` + strings.Repeat("[", 129) + strings.Repeat("]", 129), fault.TooDeep, "data"},
		{required + `,"data":` + strings.Repeat("[", 50_000), fault.TooDeep, "data"},
		{required + `,"data":{"a":"` + "\xff" + `"}`, fault.InvalidUTF8, "data.a"},
	} {
		_, err := event.ParseStructured([]byte("{" + c.members + "}"))
		spec.RequireRefusal(t, err, c.code, c.field)
	}
}

func TestDataMayNest128Deep(t *testing.T) {
	data := strings.Repeat("[", 128) + strings.Repeat("]", 127) + ",[]]"
	envelope, err := event.ParseStructured([]byte("{" + required + `,"data":` + data + "}"))
	require.NoError(t, err)
	assert.Equal(t, data, string(envelope.Data))
}

func TestBinaryDataKeepsItsBytes(t *testing.T) {
	attributes := map[string]string{"specversion": "1.0", "id": "1", "source": "/s", "type": "t"}
	for _, c := range []struct{ contentType, body, want string }{
		{"application/vnd.x+json", `{"n": 1.0}`, `"data":{"n":1.0}`},
		{"text/plain; charset=utf-8", "a\r\n\"é", `"data":"a\r\n\"é"`},
		{"text/plain; charset=latin1", "\xe9", `"data_base64":"6Q=="`},
		{"application/octet-stream", "{}", `"data_base64":"e30="`},
	} {
		envelope, err := event.ParseBinary(attributes, c.contentType, []byte(c.body))
		require.NoError(t, err)
		sealed, err := event.Seal(event.Message{Envelope: envelope}, "", event.Cause{}, stamp)
		require.NoError(t, err)
		assert.Contains(t, string(sealed.Bytes), `"datacontenttype":"`+c.contentType+`",`+c.want)
	}
	_, err := event.ParseBinary(attributes, "application/json", []byte(`1,"type":"other"`))
	spec.RequireRefusal(t, err, fault.MalformedJSON, "data")
}

// Whatever is accepted can be stored, and reads back as the same event.
func FuzzParseStructured(f *testing.F) {
	f.Add([]byte(`{` + required + `,"x":true,"data":{"a":[1.0,"\ud83d\ude00"]}}`))
	f.Add([]byte(`{` + required + `,"data_base64":"","expirytime":"2030-01-01T00:00:00Z"}`))
	f.Fuzz(func(t *testing.T, body []byte) {
		envelope, err := event.ParseStructured(body)
		if err != nil {
			var refusal *fault.Error
			require.ErrorAs(t, err, &refusal)
			return
		}
		sealed, err := event.Seal(event.Message{Envelope: envelope}, "", event.Cause{}, stamp)
		require.NoError(t, err)
		parsed, err := event.Parse(sealed.Bytes)
		require.NoError(t, err)
		require.Equal(t, stamp, parsed.Stamp)
		again, err := event.Seal(event.Message{Envelope: parsed.Envelope}, "", event.Cause{}, stamp)
		require.NoError(t, err)
		require.Equal(t, string(sealed.Bytes), string(again.Bytes))
	})
}
