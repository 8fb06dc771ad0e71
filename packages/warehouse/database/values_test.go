package database

import (
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestWhatJSONCannotHoldIsText(t *testing.T) {
	for _, number := range []string{"0", "-1.50", "1e+300", "123456789012345678901234567890"} {
		assert.Equal(t, number, string(Number(number)))
	}
	for _, text := range []string{"NaN", "-Infinity", "inf", ".5", "01", "", "1e400"} {
		assert.Equal(t, `"`+text+`"`, string(Number(text)))
	}
	assert.Equal(t, `{"z":[1.0,1E5],"a":"\u00e9"}`, string(Document("{\"z\": [1.0,\n 1E5], \"a\": \"\\u00e9\"}"))) //nolint:testifylint // The spelling matters.
	deep := strings.Repeat("[", maxDepth+1) + strings.Repeat("]", maxDepth+1)
	for _, text := range []string{`{"a":1,"a":2}`, `"\ud800"`, `[undefined]`, `1 2`, `[1e400]`, deep} {
		assert.Equal(t, Text(text), Document(text))
	}
}

func FuzzValues(f *testing.F) {
	for _, seed := range []string{"1.0", "1\n", `{"a":[1,"\ud800"]}`, "\xff", "null", `"a"`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, value := range [][]byte{Text(text), Number(text), Document(text)} {
			require.True(t, jsontext.Value(value).IsValid(), "%s", value)
		}
		require.Equal(t, string([]rune(text)), String(Number(text)))
	})
}
