package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestCommittedSchemasAreCurrent(t *testing.T) {
	files, err := generate()
	require.NoError(t, err)
	for name, want := range files {
		got, err := os.ReadFile(filepath.Join("..", name))
		require.NoError(t, err, "run make schemas")
		assert.Equal(t, string(want), string(got), "%s is stale; run make schemas", name)
	}

	committed, err := filepath.Glob("../events/*.json")
	require.NoError(t, err)
	for _, path := range committed {
		assert.Contains(t, files, "events/"+filepath.Base(path), "no event has this schema")
	}
}
