package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/parley/parley/sdk/go/agent"
)

// workerVariable makes the tests' own binary an agent, which spares each test a build.
const workerVariable = "E2E_PACKAGED_WORKER"

func bePackagedWorker() {
	a := agent.New(os.Getenv(workerVariable))
	a.Capabilities = strings.Fields(os.Getenv("CAPABILITIES"))
	agent.Skill(a, "environment", func(context.Context, struct{}) (map[string]string, error) {
		env := map[string]string{}
		for _, variable := range os.Environ() {
			name, value, _ := strings.Cut(variable, "=")
			env[name] = value
		}
		return env, nil
	})
	agent.Skill(a, "print", func(_ context.Context, text string) (int, error) { return fmt.Println(os.ExpandEnv(text)) })
	agent.Skill(a, "work", func(context.Context, struct{}) (string, error) {
		time.Sleep(300 * time.Millisecond) // The work, which is long enough for a deploy to meet it.
		return os.Getenv("RELEASE"), nil
	})
	a.Main()
}

// clerkManifest is that of the package clerk, which runs bePackagedWorker.
func clerkManifest(t *testing.T, version string, lines ...string) string {
	self, err := os.Executable()
	require.NoError(t, err)
	return fmt.Sprintf("name: clerk\nversion: %s\nrun: [%q]\nenv: {%s: clerk, RELEASE: %[1]s, GORACE: atexit_sleep_ms=0}\n%[4]s\n",
		version, self, workerVariable, strings.Join(lines, "\n"))
}

// shellManifest is that of a package which runs a script, and never registers.
func shellManifest(name, script string, lines ...string) string {
	return fmt.Sprintf("name: %s\nversion: 1\nrun: [sh, -c, %q]\n%s\n", name, script, strings.Join(lines, "\n"))
}

func packageFolder(t *testing.T, manifest string) string {
	dir := t.TempDir()
	setManifest(t, dir, manifest)
	return dir
}

func setManifest(t *testing.T, dir, manifest string) {
	writeFile(t, filepath.Join(dir, "parley.yaml"), manifest)
}

func (s *server) clerksEnvironment() (env map[string]string) {
	require.NoError(s.t, json.Unmarshal([]byte(s.outcome(s.admin().call("clerk.environment", "{}")).at("result")), &env))
	return env
}

func (s *server) clerksRelease() string {
	return s.outcome(s.admin().call("clerk.work", "{}")).Get("result").Str
}
