package canon

import (
	"bytes"
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// vectors are those that the Python SDK is held to as well.
func vectors(t testing.TB) (v struct {
	Forms   map[string]string
	Refused []string
},
) {
	content, err := os.ReadFile("../../sdk/testdata/canonical.json")
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(content, &v))
	require.NotEmpty(t, v.Forms)
	return v
}

func TestForm(t *testing.T) {
	for given, want := range vectors(t).Forms {
		form, err := Form([]byte(given))
		require.NoError(t, err)
		assert.Equal(t, want, string(form))
	}
	for _, alike := range append(vectors(t).Refused, "\"\xff\"", strings.Repeat("[", 129)+strings.Repeat("]", 129)) {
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
	for given := range vectors(f).Forms {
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
