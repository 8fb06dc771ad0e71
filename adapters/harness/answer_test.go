package harness

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/parley/parley/domain/codec"
)

var messages = map[string]string{
	`{"n":1.0}`:                                    `{"n":1.0}`,
	"Here:\n\n{\n  \"n\": [\n1\n]\n}\n":            "{\n  \"n\": [\n1\n]\n}",
	"Here it is: {\"n\":1}":                        "",
	"```json\n{\"n\":1}\n```\nI hope that helps.":  `{"n":1}`,
	"```\n[1]\n```\nOr rather:\n```json\n[2]\n```": "[2]",
	"```go\nx := 1\n```\n{\"code\":\"```x```\"}":   "{\"code\":\"```x```\"}",
	"the tests pass\ntrue":                         "true",
	`{"n":1,"n":2}`:                                "",
	`{"n":`:                                        "",
	"":                                             "",
	strings.Repeat("[\n", 10*maxCandidates) + "[1]\n": "",
}

func TestTheAnswerIsTheJSONThatAMessageEndsWith(t *testing.T) {
	for message, want := range messages {
		assert.Equal(t, want, string(jsonIn(message)), message)
	}
}

func FuzzJSONIn(f *testing.F) {
	for message := range messages {
		f.Add(message)
	}
	f.Fuzz(func(t *testing.T, message string) {
		if found := jsonIn(message); found != nil {
			assert.True(t, found.IsValid())
			assert.Contains(t, message, string(found))
		} else {
			assert.False(t, codec.Raw(message).IsValid())
		}
	})
}

func TestAnAnswerIsHeldToItsSchema(t *testing.T) {
	read, err := answerReader(codec.Raw(`{"type":"string","pattern":"^(?!no)"}`))
	require.NoError(t, err)
	answer, err := read(`"yes"`)
	require.NoError(t, err)
	assert.Equal(t, `"yes"`, string(answer))
	_, err = read(`"no"`)
	require.ErrorContains(t, err, "does not match")

	_, err = answerReader(codec.Raw(`{"$ref":"other.json"}`))
	assert.ErrorContains(t, err, "a schema must be complete in itself")
}
