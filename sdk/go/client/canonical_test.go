package client_test

import (
	"encoding/json"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/parley/parley/sdk/go/client"
)

func TestCanonicalGivesTheSameBytesAsTheOtherSDKs(t *testing.T) {
	content, err := os.ReadFile("../../testdata/canonical.json")
	require.NoError(t, err)
	var vectors struct{ Forms map[string]string }
	require.NoError(t, json.Unmarshal(content, &vectors))
	require.NotEmpty(t, vectors.Forms)
	for given, want := range vectors.Forms {
		form, err := client.Canonical(json.RawMessage(given))
		require.NoError(t, err, given)
		assert.Equal(t, want, string(form))
	}
}
