package e2e

import (
	"cmp"
	"context"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func examplePython() string { return cmp.Or(os.Getenv("PARLEY_TEST_PYTHON"), "python3") }

const examplePythonPath = "PYTHONPATH=../sdk/python/src"

// exampleBuild compiles the program in a folder.
func exampleBuild(t *testing.T, dir string, env ...string) []string {
	program := filepath.Join(t.TempDir(), "agent")
	build := exec.CommandContext(t.Context(), "go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", program, ".")
	build.Dir, build.Env = dir, append(os.Environ(), env...)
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
	s := serveExamples(t)
	installExample(s, "hello")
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
	s := serveExamples(t)
	model := mockAnswering(func(prompt string) string {
		views, question, _ := strings.Cut(prompt, "Question: ")
		assert.Contains(t, views, "last_seen_at")
		return map[string]string{
			"Who is here?":     `{"sql":"SELECT id FROM agents","missing":""}`,
			"What did we earn": `{"sql":"","missing":"no view has revenue"}`,
			"Tidy up":          `{"sql":"DELETE FROM agents","missing":""}`,
			"What was said?":   `{"sql":"SELECT payload FROM messages","missing":""}`,
		}[question]
	})
	installExample(s, "analyst", serveOpenAI(t, model)...)
	ask := func(question string) response { return s.outcome(s.admin().call("analyst.ask", `"`+question+`"`)) }

	assert.Equal(t, `"NEEDS_REVIEW"`, ask("Who is here?").at("result.status"), "it has no role yet")
	s.cli("agents", "grant", "analyst", "analyst")
	assert.Equal(t, `["ANSWERED",[["analyst"]]]`, ask("Who is here?").at("result.[status,table.rows]"))
	assert.Equal(t, `["NEEDS_REVIEW","no view has revenue"]`, ask("What did we earn").at("result.[status,reason]"))
	assert.Equal(t, `["NEEDS_REVIEW","DELETE FROM agents"]`, ask("Tidy up").at("result.[status,sql]"))
	assert.Equal(t, `["NEEDS_REVIEW","SELECT payload FROM messages"]`, ask("What was said?").at("result.[status,sql]"))
}

func TestExampleGoStarter(t *testing.T) {
	s := serve(t)
	dir := filepath.Join(t.TempDir(), "first")
	s.cli("init", "--lang", "go", "--checkout", "..", dir)
	s.cliFails("exists", "init", dir)
	s.cliFails("not go, python or typescript", "init", "--lang", "rust", dir+"2")

	// This stands for go mod tidy, with only the modules that are already here.
	writeFile(t, filepath.Join(dir, "go.sum"), readFile(t, "../go.sum"))
	exampleStart(s, exampleBuild(t, dir, "GOFLAGS=-mod=mod", "GOPROXY=off"), nil, "first")
	assert.Contains(t, s.cli("call", "first.hello", `{"name":"Ada"}`), "Hello, Ada!")
}

func TestExamplePythonStarter(t *testing.T) {
	s := serve(t)
	// pip builds inside the source, so it gets a copy.
	checkout, site, dir := filepath.Join(t.TempDir(), "a checkout"), t.TempDir(), filepath.Join(t.TempDir(), "first")
	sdk := filepath.Join(checkout, "sdk", "python")
	require.NoError(t, os.CopyFS(filepath.Join(sdk, "src"), os.DirFS("../sdk/python/src")))
	writeFile(t, filepath.Join(sdk, "pyproject.toml"), readFile(t, "../sdk/python/pyproject.toml"))
	s.cli("init", "--lang", "python", "--checkout", checkout, dir)

	output, err := exec.CommandContext(t.Context(), examplePython(), "-m", "pip", "install", "--no-index", "--no-deps", "--no-build-isolation",
		"--no-cache-dir", "--target", site, "-r", filepath.Join(dir, "requirements.txt")).CombinedOutput()
	require.NoError(t, err, "%s", output)
	assert.FileExists(t, filepath.Join(site, "parley", "py.typed"))

	exampleStart(s, []string{examplePython(), filepath.Join(dir, "agent.py")}, []string{"PYTHONPATH=" + site}, "first")
	assert.Contains(t, s.cli("call", "first.hello", `{"name":"Ada"}`), "Hello, Ada!")
}
