package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"
	"golang.org/x/sync/errgroup"
)

// firstRelease is the commit whose server and SDKs the upgrade scenarios begin with.
const firstRelease = "a13e235305b5de4b478e65bddea7edf01dbcec65"

// scenario is described in sdk/testdata/scenarios.yaml.
type scenario struct {
	Name     string
	Versions map[string]map[string]any
	Provider []string
	Points   []string
	Upgrade  bool
	Script   []cue

	point string
}

// cue is one line of a script. Its parts are played in the order of its fields.
type cue struct {
	Trap             string
	Sprung           bool
	Reach            string
	Kill, Stop       string
	Upgrade          bool
	Close, Open      string
	Start            string
	Call, Hook       string
	Times            int
	Send, Broadcast  bool
	Forbid           bool
	Answer, Question string
	Resolve          bool
	Choose           string
	Cancel           bool
	Retry, Replay    bool
	Attend           bool
	Expect           map[string]any
}

func (s scenario) needsOwnServer() bool {
	return s.Upgrade || slices.ContainsFunc(s.Script, func(c cue) bool { return c.Trap == "server" })
}

func readScenarios(t *testing.T) (all []scenario) {
	var written []scenario
	in := yaml.NewDecoder(strings.NewReader(readFile(t, "../sdk/testdata/scenarios.yaml")))
	in.KnownFields(true)
	require.NoError(t, in.Decode(&written))
	for _, s := range written {
		if s.Points == nil {
			all = append(all, s)
		}
		for _, point := range s.Points {
			for _, when := range []string{"before ", "after "} {
				at := s
				at.point, at.Name = when+point, s.Name+" "+when+point
				all = append(all, at)
			}
		}
	}
	return all
}

// launcher says how to start a worker with the SDK in a checkout.
type launcher func(t *testing.T, checkout string) (command, env []string)

func pythonSDK(_ *testing.T, checkout string) (command, env []string) {
	return []string{examplePython(), "scenarioagent/agent.py"}, []string{"PYTHONPATH=" + filepath.Join(checkout, "sdk/python/src")}
}

func goSDK(t *testing.T, checkout string) (command, env []string) {
	dir := filepath.Join(checkout, "e2e/scenarioagent")
	if checkout != ".." {
		require.NoError(t, os.MkdirAll(dir, 0o755))
		require.NoError(t, os.WriteFile(filepath.Join(dir, "main.go"), []byte(readFile(t, "scenarioagent/main.go")), 0o644))
	}
	return exampleBuild(t, dir), nil
}

// typeScriptSDK needs scripts/with-node, which builds the SDK. The workers share compiled code, which makes each start cheaper.
func typeScriptSDK(t *testing.T, _ string) (command, env []string) {
	return []string{os.Getenv("PARLEY_TEST_NODE"), "scenarioagent/agent.mjs"}, []string{"NODE_COMPILE_CACHE=" + t.TempDir()}
}

// releasedCheckout returns the first release's source, or "" where git does not have it.
// The folder is the same on every run, since Go's build cache goes by the path.
func releasedCheckout(t *testing.T) string {
	archive := filepath.Join(t.TempDir(), "source.tar")
	if exec.CommandContext(t.Context(), "git", "-C", "..", "archive", "-o", archive, firstRelease).Run() != nil {
		return ""
	}
	dir, err := filepath.Abs("../.tools/first-release")
	require.NoError(t, err)
	require.NoError(t, os.RemoveAll(dir))
	require.NoError(t, os.MkdirAll(dir, 0o750))
	output, err := exec.CommandContext(t.Context(), "tar", "-C", dir, "-xf", archive).CombinedOutput()
	require.NoError(t, err, "%s", output)
	return dir
}

const moneyPolicy = `
	permit (principal, action, resource) when { context.mutates_state && context.parameters.cents <= 100 };
	@decision("require_approval") @approver_group("finance") permit (principal, action, resource) when { context.mutates_state && context.parameters.cents > 100 };`

// Python's and TypeScript's workers share one node on the embedded log, and Go's take turns with two on EventStoreDB's protocol.
func TestEachSDKPaysOnce(t *testing.T) {
	t.Parallel()
	released := releasedCheckout(t)
	var releasedServer string
	if released != "" {
		releasedServer = exampleBuild(t, filepath.Join(released, "cmd/parley"))[0]
	}
	embedded := newServer(t)
	embedded.start()
	meshes := map[string][]*server{"python": {embedded}, "typescript": {embedded}, "go": twoNodes(t)}
	embedded.policy("money", moneyPolicy)
	meshes["go"][0].policy("money", moneyPolicy)
	var (
		playing errgroup.Group
		played  atomic.Int64
	)
	// A scenario mostly waits, so more are played at once than there are cores.
	playing.SetLimit(10)
	for language, start := range map[string]launcher{"python": pythonSDK, "typescript": typeScriptSDK, "go": goSDK} {
		var cast cast
		if cast.command, cast.env = start(t, ".."); released != "" {
			cast.releasedCommand, cast.releasedEnv = start(t, released)
		}
		for _, s := range readScenarios(t) {
			// The first release had no TypeScript SDK, so no call of that one can be left from it.
			if s.Upgrade && language == "typescript" {
				continue
			}
			playing.Go(func() error {
				t.Run(language+"/"+s.Name, func(t *testing.T) {
					if cast.command[0] == "" {
						t.Skip("needs scripts/with-node")
					}
					nodes := meshes[language]
					if s.Upgrade && released == "" {
						t.Skip("git does not have the first release here")
					} else if s.needsOwnServer() {
						nodes = []*server{ownServer(t, s, releasedServer)}
					}
					newStage(t, s, cast, nodes, fmt.Sprint("payer", played.Add(1))).play()
				})
				return nil
			})
		}
	}
	require.NoError(t, playing.Wait())
}

func ownServer(t *testing.T, s scenario, releasedServer string) *server {
	own := newServer(t)
	if s.Upgrade {
		own.program = releasedServer
	}
	own.start()
	own.stayOnPort()
	own.policy("money", moneyPolicy)
	return own
}
