package schema_test

import (
	"encoding/json"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/parley/parley/sdk/go/internal/schema"
	"github.com/parley/parley/sdk/go/internal/wire"
)

type vector struct {
	Name                                            string
	Wrapped                                         bool
	Schema, OpenAI, Anthropic, Shown, Written, Read any
}

func vectors(t testing.TB) (answers, tools []vector) {
	text, err := os.ReadFile("../../../testdata/model_schemas.json")
	require.NoError(t, err)
	all, err := wire.As[struct{ Answers, Tools []vector }](text)
	require.NoError(t, err)
	require.NotEmpty(t, all.Answers)
	require.NotEmpty(t, all.Tools)
	return all.Answers, all.Tools
}

func reduced(whole schema.Plain, dialect schema.Dialect) any {
	result, err := schema.Reduce(whole, dialect)
	if err != nil {
		return err.Error()
	}
	return result
}

func TestSchemasAreReducedAsInEverySDK(t *testing.T) {
	answers, tools := vectors(t)
	for _, v := range answers {
		whole, wrapped := schema.ForAnswer(v.Schema)
		assert.Equal(t, v.Wrapped, wrapped, v.Name)
		assert.Equal(t, v.OpenAI, reduced(whole, schema.OpenAI), v.Name)
		assert.Equal(t, v.Anthropic, reduced(whole, schema.Anthropic), v.Name)
		assert.Equal(t, v.Written != nil, schema.DropNulls(whole, v.Written), v.Name)
		assert.Equal(t, v.Read, v.Written, v.Name)
	}
	for _, v := range tools {
		shown, wrapped := schema.ForTool(v.Schema)
		assert.Equal(t, v.Wrapped, wrapped, v.Name)
		assert.Equal(t, v.Shown, shown, v.Name)
	}
}

func TestPropertiesKeepTheOrderOfTheFields(t *testing.T) {
	whole, err := wire.As[schema.Plain]([]byte(`{"required":["z","b"],"properties":{"a":{},"b":{"items":{"required":["y"],"properties":{"x":{},"y":{}}}},"z":{}}}`))
	require.NoError(t, err)
	encoded, err := wire.Encode(schema.InOrder(whole))
	require.NoError(t, err)
	assert.Contains(t, string(encoded), `{"z":{},"b":{"items":{"properties":{"y":{},"x":{}},"required":["y"]}},"a":{}}`)
}

// Other agents and servers write the schemas of tools, and models the values.
func FuzzReduce(f *testing.F) {
	answers, tools := vectors(f)
	for _, v := range append(answers, tools...) {
		seed, err := json.Marshal([]any{v.Schema, v.Written})
		require.NoError(f, err)
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		given, _ := wire.As[[2]any](text)
		whole, _ := schema.ForTool(given[0])
		schema.DropNulls(whole, given[1])
		_, err := wire.Encode(schema.InOrder(whole))
		require.NoError(t, err)
		if result, err := schema.Reduce(whole, schema.OpenAI); err == nil {
			_, err = wire.Encode(schema.InOrder(result))
			require.NoError(t, err)
		}
	})
}
