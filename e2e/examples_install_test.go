package e2e

import (
	"context"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"
)

// runManifest builds and runs an example as its parley.yaml says, with its agent's own token.
func runManifest(s *server, folder string, settings ...string) *exec.Cmd {
	t := s.t
	dir := filepath.Join("../examples", folder)
	var manifest struct {
		Name  string
		Build yaml.Node
		Run   []string
		Env   map[string]string
	}
	require.NoError(t, yaml.Unmarshal([]byte(readFile(t, filepath.Join(dir, "parley.yaml"))), &manifest))
	builds := make([][]string, 1)
	if manifest.Build.Decode(&builds[0]) != nil {
		require.NoError(t, manifest.Build.Decode(&builds))
	}
	var env []string
	for name, value := range manifest.Env {
		if value != "" {
			env = append(env, name+"="+value)
		}
	}
	for _, args := range builds {
		build := exec.CommandContext(t.Context(), args[0], args[1:]...)
		build.Dir, build.Env = dir, append(os.Environ(), env...)
		output, err := build.CombinedOutput()
		require.NoError(t, err, "%s", output)
	}
	cmd := exec.CommandContext(context.Background(), manifest.Run[0], manifest.Run[1:]...)
	cmd.Dir, cmd.Stderr = dir, t.Output()
	cmd.Env = append(append(env, settings...), "PARLEY_URL="+s.url, "PARLEY_TOKEN="+s.agent(manifest.Name).token,
		"PARLEY_PACKAGE_DATA="+t.TempDir(), "PARLEY_BIN="+binary, "PATH="+os.Getenv("PATH"))
	require.NoError(t, cmd.Start())
	t.Cleanup(func() {
		assert.NoError(t, cmd.Process.Signal(syscall.SIGTERM))
		_ = cmd.Wait() // A test may have killed it.
	})
	eventually(t, "its functions", func() bool {
		found := s.do("GET /v1/agents/"+manifest.Name, "")
		return found.status == http.StatusOK && found.Get("functions.0").Exists()
	})
	return cmd
}

func installExample(s *server, folder string, settings ...string) *exec.Cmd {
	return runManifest(s, folder, settings...)
}

func serveExamples(t *testing.T) *server { return serve(t) }
