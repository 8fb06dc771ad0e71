package canon

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var forms = map[string]string{
	` { "b" : [ 1 , { "z":null, "a":true } ] , "a" : { } } `:   `{"a":{},"b":[1,{"a":true,"z":null}]}`,
	`{"\ud83d\ude00":1,"\uff5e":2,"a":3,"B":4,"9":5,"10":6}`:   "{\"10\":6,\"9\":5,\"B\":4,\"a\":3,\"\uff5e\":2,\"\U0001f600\":1}",
	`[1.0,-0.0,-0,1.50,1E2,1e-07,1e400,18446744073709551616]`:  `[1.0,-0.0,-0,1.50,1E2,1e-07,1e400,18446744073709551616]`,
	`"\u0022\u005c\u0008\u0009\u000A\u000c\u000D\u0000\u001F"`: `"\"\\\b\t\n\f\r\u0000\u001f"`,
	`"\/\u003c\u003e\u0026\u007f\u2028\u00eb e\u0308 \ufffd"`:  "\"/<>&\x7f\u2028\u00eb e\u0308 \ufffd\"",
}

func TestForm(t *testing.T) {
	for given, want := range forms {
		form, err := Form([]byte(given))
		require.NoError(t, err)
		assert.Equal(t, want, string(form))
	}
	for _, alike := range []string{
		`{"a":1,"\u0061":2}`, `[{"x":{"a":1,"a":1}}]`, `"\ud800"`, `{"\udc00":1}`, `"\ude00\ud83d"`, "\"\xff\"", `{} {}`, `01`, ``,
		strings.Repeat("[", 129) + strings.Repeat("]", 129),
	} {
		_, err := Form([]byte(alike))
		assert.Error(t, err, alike)
	}
}

func meaning(t *testing.T, text []byte) (value any) {
	in := json.NewDecoder(bytes.NewReader(bytes.TrimPrefix(text, []byte("\ufeff"))))
	in.UseNumber()
	require.NoError(t, in.Decode(&value))
	return value
}

// The standard library is the judge: the form means what was given, and any other spelling of that has the same form.
func FuzzForm(f *testing.F) {
	for given := range forms {
		f.Add([]byte(given))
	}
	f.Fuzz(func(t *testing.T, given []byte) {
		form, err := Form(given)
		if err != nil {
			return
		}
		require.Equal(t, meaning(t, given), meaning(t, form))
		respelt, err := json.MarshalIndent(meaning(t, given), "", " ")
		require.NoError(t, err)
		again, err := Form(respelt)
		require.NoError(t, err)
		require.Equal(t, string(form), string(again))
	})
}
