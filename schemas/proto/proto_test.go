package proto

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func buf(t *testing.T, args ...string) {
	program := os.Getenv("PARLEY_TEST_BUF")
	if program == "" {
		t.Skip("it needs buf; run it under scripts/with-grpc")
	}
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Env = append(os.Environ(), "BUF_CACHE_DIR="+t.TempDir())
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", output)
}

func TestTheProtoIsLintedAndFormatted(t *testing.T) {
	buf(t, "lint")
	buf(t, "format", "--diff", "--exit-code")
}

func TestTheGeneratedCodeIsCurrent(t *testing.T) {
	fresh := t.TempDir()
	buf(t, "generate", "--output", fresh)
	read := func(dir string) map[string]string {
		paths, err := filepath.Glob(filepath.Join(dir, "parley/v1/*.go"))
		require.NoError(t, err)
		require.NotEmpty(t, paths)
		files := map[string]string{}
		for _, path := range paths {
			content, err := os.ReadFile(path)
			require.NoError(t, err)
			files[filepath.Base(path)] = string(content)
		}
		return files
	}
	assert.Equal(t, read(fresh), read("."), "the generated code is stale; run make schemas")
}
