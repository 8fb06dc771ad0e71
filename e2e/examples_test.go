package e2e

import (
	"cmp"
	"context"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func examplePython() string { return cmp.Or(os.Getenv("PARLEY_TEST_PYTHON"), "python3") }

const examplePythonPath = "PYTHONPATH=../sdk/python/src"

// serveExamples starts a server for which python3 is the tests' Python. That has what the examples need, so pip fetches nothing.
func serveExamples(t *testing.T, env ...string) *server {
	t.Parallel()
	python, err := exec.LookPath(examplePython())
	require.NoError(t, err)
	s := newHost(t)
	s.env = slices.Concat(s.env, env, []string{"PIP_NO_INDEX=1", "PATH=" + filepath.Dir(python) + string(os.PathListSeparator) + os.Getenv("PATH")})
	s.start()
	return s
}

// quickGoBuilds halves the time of a build from the catalogue. Each compiles the SDK anew, since Go's cache goes by a package's folder.
const quickGoBuilds = "GOFLAGS=-buildvcs=false -ldflags=-s -gcflags=github.com/parley/parley/...=-l"

// exampleBuild compiles the program in a folder.
func exampleBuild(t *testing.T, dir string) []string {
	program := filepath.Join(t.TempDir(), "agent")
	build := exec.CommandContext(t.Context(), "go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", program, ".")
	build.Dir = dir
	output, err := build.CombinedOutput()
	require.NoError(t, err, "%s", output)
	return []string{program}
}

// exampleStart runs a program that finds the server as a newcomer's would, and waits for its
// agents. When the test ends, it must shut down cleanly.
func exampleStart(s *server, command, env []string, agents ...string) {
	t := s.t
	cmd := exec.CommandContext(context.Background(), command[0], command[1:]...)
	cmd.Env = append([]string{"PARLEY_URL=" + s.url, "PARLEY_DATA=" + s.dir}, env...)
	cmd.Stderr = t.Output()
	require.NoError(t, cmd.Start())
	t.Cleanup(func() {
		defer time.AfterFunc(patience, func() { _ = cmd.Process.Kill() }).Stop()
		assert.NoError(t, cmd.Process.Signal(syscall.SIGTERM))
		assert.NoError(t, cmd.Wait())
	})
	for _, id := range agents {
		eventually(t, id+" registers", func() bool { return s.do("GET /v1/agents/"+id, "").status == http.StatusOK })
	}
}

func TestExampleHello(t *testing.T) {
	s := serveExamples(t, quickGoBuilds)
	s.install("greeter")
	assert.Contains(t, s.cli("call", "greeter.hello", "Ada"), "Hello, Ada!")
}

func TestExampleSwarm(t *testing.T) {
	s := serve(t)
	exampleStart(s, exampleBuild(t, "../examples/swarm"), nil, "lead", "style")
	exampleStart(s, []string{examplePython(), "../examples/swarm/reviewer.py"}, []string{examplePythonPath}, "security")

	call := s.admin().call("lead.review", `{"diff":"+ password = 1 // TODO"}`)
	assert.JSONEq(t, `{"security":["a password is in the code"],"style":["a TODO is left in"]}`, s.outcome(call).at("result"))
	assert.Equal(t, "3", s.get("/v1/calls/"+call+"/tree").at("items.#"))
}

func TestExampleAnalyst(t *testing.T) {
	s := serveExamples(t, quickGoBuilds)
	model := mockAnswering(func(prompt string) string {
		views, question, _ := strings.Cut(prompt, "Question: ")
		assert.Contains(t, views, "last_seen_at")
		return map[string]string{
			"Who is here?":     `{"sql":"SELECT id FROM agents","missing":""}`,
			"What did we earn": `{"sql":"","missing":"no view has revenue"}`,
			"Well?":            `{"sql":"","missing":""}`,
			"Tidy up":          `{"sql":"DELETE FROM agents","missing":""}`,
			"What was said?":   `{"sql":"SELECT payload FROM messages","missing":""}`,
		}[question]
	})
	s.install("analyst", serveOpenAI(t, model)...)
	ask := func(question string) response { return s.outcome(s.admin().call("analyst.ask", `"`+question+`"`)) }

	assert.Equal(t, `"NEEDS_REVIEW"`, ask("Who is here?").at("result.status"), "it has no role yet")
	s.cli("agents", "grant", "analyst", "analyst")
	assert.Equal(t, `["ANSWERED",[["analyst"]]]`, ask("Who is here?").at("result.[status,table.rows]"))
	assert.Equal(t, `["NEEDS_REVIEW","no view has revenue"]`, ask("What did we earn").at("result.[status,reason]"))
	assert.Equal(t, `["NEEDS_REVIEW","the model wrote no query"]`, ask("Well?").at("result.[status,reason]"))
	assert.Equal(t, `["NEEDS_REVIEW","DELETE FROM agents"]`, ask("Tidy up").at("result.[status,sql]"))
	assert.Equal(t, `["NEEDS_REVIEW","SELECT payload FROM messages"]`, ask("What was said?").at("result.[status,sql]"))
}

func TestExampleGoStarter(t *testing.T) {
	s := serveExamples(t, "GOPROXY=off")
	dir := filepath.Join(t.TempDir(), "first")
	s.cli("init", "--lang", "go", "--checkout", "..", dir)
	s.cliFails("exists", "init", dir)
	s.cliFails("not go, python or typescript", "init", "--lang", "rust", dir+"2")

	// With this the build needs only the modules that are already here.
	writeFile(t, filepath.Join(dir, "go.sum"), readFile(t, "../go.sum"))
	s.install(dir)
	assert.Contains(t, s.cli("call", "first.hello", `{"name":"Ada"}`), "Hello, Ada!")
}

func TestExamplePythonStarter(t *testing.T) {
	// pip reads this setting the wrong way round: 0 has it build with the setuptools that is already here.
	s := serveExamples(t, "PIP_NO_BUILD_ISOLATION=0", "PIP_NO_CACHE_DIR=1")
	// pip builds inside the source, so it gets a copy.
	checkout, dir := filepath.Join(t.TempDir(), "a checkout"), filepath.Join(t.TempDir(), "first")
	sdk := filepath.Join(checkout, "sdk", "python")
	require.NoError(t, os.CopyFS(filepath.Join(sdk, "src"), os.DirFS("../sdk/python/src")))
	writeFile(t, filepath.Join(sdk, "pyproject.toml"), readFile(t, "../sdk/python/pyproject.toml"))
	s.cli("init", "--lang", "python", "--checkout", checkout, dir)

	s.install(dir)
	assert.Contains(t, s.cli("call", "first.hello", `{"name":"Ada"}`), "Hello, Ada!")

	var installed []string
	require.NoError(t, filepath.WalkDir(filepath.Join(s.dir, "packages"), func(path string, _ fs.DirEntry, err error) error {
		_, inSite, _ := strings.Cut(filepath.ToSlash(path), "/site-packages/")
		installed = append(installed, inSite)
		return err
	}))
	assert.Contains(t, installed, "parley/py.typed")
}

func TestExampleTypeScriptStarter(t *testing.T) {
	// scripts/with-node has built the SDK, and other tests are reading that build.
	s := serveExamples(t, "npm_config_ignore_scripts=true", "npm_config_prefer_offline=true")
	dir := filepath.Join(t.TempDir(), "first")
	s.cli("init", "--lang", "typescript", "--checkout", "..", dir)
	s.install(dir)
	assert.Contains(t, s.cli("call", "first.hello", `{"name":"Ada"}`), "Hello, Ada!")
}
