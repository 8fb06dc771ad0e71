package e2e

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/internal/modelmock"
)

// modelKey is the provider's, which no coding agent may get to see.
const modelKey = "key-of-the-provider"

// coder is a coding agent, and how its model uses its tools.
type coder struct {
	agent, model string
	// bin has its program. The small one of the tests has none here, since that is built.
	bin   string
	shell func(command string) modelmock.Call
	write func(path, content string) modelmock.Call
	tool  func(name, arguments string) modelmock.Call
	// reads returns each way in which it might read a file without asking.
	reads func(path string) []modelmock.Call
	// shellIn returns the turns in which it tries to run a command in another folder.
	shellIn func(folder, command string) []any
}

func jsonOf(value any) string {
	encoded, _ := codec.Encode(value) // The tests give it only what can be encoded.
	return string(encoded)
}

func callOf(name string, arguments map[string]string) modelmock.Call {
	return modelmock.Call{Name: name, Arguments: jsonOf(arguments)}
}

// smallCoder is e2e/codingagent, which stands in for Claude Code.
var smallCoder = coder{
	agent: "claude-code", model: "claude-sonnet-4-5",
	shell: func(command string) modelmock.Call {
		return callOf("Bash", map[string]string{"command": command, "description": "{{words}}"})
	},
	write: func(path, content string) modelmock.Call {
		return callOf("Write", map[string]string{"file_path": path, "content": content})
	},
	tool: func(name, arguments string) modelmock.Call {
		return modelmock.Call{Name: "mcp__parley__" + name, Arguments: arguments}
	},
}

// harnessPrograms builds the small coding agent and the Go worker, and returns their folder.
var harnessPrograms = sync.OnceValues(func() (string, error) {
	dir := filepath.Join(filepath.Dir(binary), "harness")
	build := exec.CommandContext(context.Background(), "go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", dir+"/", "./codingagent", "./harnessagent")
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w\n%s", err, output)
	}
	return dir, os.Rename(filepath.Join(dir, "codingagent"), filepath.Join(dir, "claude-agent-acp"))
})

// codingRig is a mesh with the worker bot, a folder for its coding agent, and a mock model.
type codingRig struct {
	*server
	coder
	mock    *modelmock.Mock
	folder  string
	command []string
	env     []string
	worker  *exec.Cmd
}

// coderEnv is all that a process needs to run the coding agent against a mock model.
func coderEnv(t *testing.T, c coder, mock *modelmock.Mock) map[string]string {
	if c.bin == "" {
		var err error
		c.bin, err = harnessPrograms()
		require.NoError(t, err)
	}
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, modelKey, r.Header.Get("X-Api-Key")+strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))
		mock.ServeHTTP(w, r)
	}))
	t.Cleanup(provider.Close)
	return map[string]string{
		"PATH":              c.bin + string(filepath.ListSeparator) + os.Getenv("PATH"),
		"ANTHROPIC_API_KEY": modelKey, "ANTHROPIC_BASE_URL": provider.URL, "OPENAI_API_KEY": modelKey, "OPENAI_BASE_URL": provider.URL + "/v1",
	}
}

func environOf(variables map[string]string) (env []string) {
	for name, value := range variables {
		env = append(env, name+"="+value)
	}
	return env
}

// newCodingRig does not start the worker.
func newCodingRig(t *testing.T, language string, c coder) *codingRig {
	if language == "typescript" && os.Getenv("PARLEY_TEST_NODE") == "" {
		t.Skip("needs scripts/with-node")
	}
	r := &codingRig{server: serve(t), coder: c, mock: modelmock.New()}
	programs, err := harnessPrograms()
	require.NoError(t, err)
	r.folder, err = filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	r.command = map[string][]string{
		"go":         {filepath.Join(programs, "harnessagent")},
		"python":     {examplePython(), "harnessagent/agent.py"},
		"typescript": {os.Getenv("PARLEY_TEST_NODE"), "harnessagent/agent.mjs"},
	}[language]
	r.env = append(environOf(coderEnv(t, c, r.mock)), promptExit, examplePythonPath,
		"HOME="+t.TempDir(), "PARLEY_BIN="+binary, "PARLEY_URL="+r.url, "PARLEY_TOKEN="+r.token)
	return r
}

// startWorker takes variables that overrule the rig's.
func (r *codingRig) startWorker(env ...string) {
	worker, said := exec.CommandContext(context.Background(), r.command[0], r.command[1:]...), new(bytes.Buffer)
	worker.Env, worker.Stderr = slices.Concat(r.env, env), said
	worker.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	require.NoError(r.t, worker.Start())
	r.worker = worker
	r.t.Cleanup(func() {
		_, _ = worker.Process.Kill(), worker.Wait() // It may have ended already.
		if r.t.Failed() {
			r.t.Logf("the worker said:\n%s\nactions: %s\ncalls: %s", said, r.get("/v1/actions").body, r.get("/v1/calls").body)
		}
	})
	r.awaitAgent("bot")
}

// killWorker kills its whole process group, as a supervisor does.
func (r *codingRig) killWorker() {
	require.NoError(r.t, syscall.Kill(-r.worker.Process.Pid, syscall.SIGKILL))
	require.Error(r.t, r.worker.Wait())
}

func (r *codingRig) modelName() string { return r.model[strings.IndexByte(r.model, '/')+1:] }

// script takes calls of tools, turns, and the text of answers.
func (r *codingRig) script(answers ...any) {
	var turns []modelmock.Turn
	for _, answer := range answers {
		switch answer := answer.(type) {
		case modelmock.Call:
			turns = append(turns, modelmock.Turn{Calls: []modelmock.Call{answer}})
		case string:
			turns = append(turns, modelmock.Turn{Text: answer})
		default:
			turns = append(turns, answer.(modelmock.Turn))
		}
	}
	r.mock.Script(r.modelName(), turns...)
}

// heard is all that the model was sent in its last request, with quotes as they were written.
func (r *codingRig) heard() string {
	requests := r.requests()
	require.NotEmpty(r.t, requests)
	return strings.NewReplacer(`\"`, `"`, `\u003e`, ">", `\u003c`, "<").Replace(string(requests[len(requests)-1].Body))
}

func (r *codingRig) requests() []modelmock.Request {
	requests := r.mock.Requests(r.modelName())
	for _, request := range requests {
		assert.Empty(r.t, request.Invalid)
	}
	return requests
}

// hand calls typed or text. The fields go in the job, and the options overrule the coder's.
func (r *codingRig) hand(function string, options map[string]any, fields ...string) string {
	all := map[string]any{"agent": r.coder.agent, "model": r.model, "dir": r.folder}
	maps.Copy(all, options)
	if !strings.HasPrefix(strings.Join(fields, ""), `"task"`) {
		fields = append(fields, `"task":"Tidy up."`)
	}
	return r.admin().call("bot."+function, object(append(fields, `"options":`+jsonOf(all))...), `"max_attempts":3`)
}

// decide answers the next request for an approval, and returns it.
func (r *codingRig) decide(verb string, fields ...string) response {
	asked := r.pendingApproval()
	if asked.ActionHash != "" {
		fields = append(fields, `"action_hash":"`+asked.ActionHash+`"`)
	}
	shown := r.get("/v1/approvals/" + asked.ID)
	r.ok("POST /v1/approvals/"+asked.ID+"/"+verb, object(fields...))
	return shown
}

func (r *codingRig) permitAll() {
	r.policy("coding", `permit (principal, action, resource in Tool::"harness");`)
}

func (r *codingRig) inFolder(name string) string { return filepath.Join(r.folder, name) }

// actions gives each, oldest first, by its tool, operation and status.
func (r *codingRig) actions(call string) (all []string) {
	for _, action := range r.get("/v1/actions?call=" + call).Get("items.@reverse").Array() {
		all = append(all, action.Get("action.tool").Str+"."+action.Get("action.action").Str+" "+action.Get("status").Str)
	}
	return all
}

// lingering returns a command that notes its start and never ends. started waits until it runs, and its result until no process of it is left.
func (r *codingRig) lingering() (command string, started func() (ended func())) {
	require.NoError(r.t, syscall.Mkfifo(r.inFolder("alive"), 0o600))
	alive, err := os.OpenFile(r.inFolder("alive"), os.O_RDONLY|syscall.O_NONBLOCK, 0)
	require.NoError(r.t, err)
	r.t.Cleanup(func() { assert.NoError(r.t, alive.Close()) })
	command = "echo slow >> log; (echo; tail -f /dev/null) > alive"
	if runtime.GOOS == "linux" {
		// There even a process that has left its group is not left behind.
		command = "echo slow >> log; setsid --wait sh -c 'echo; tail -f /dev/null' > alive"
	}
	return command, func() func() {
		eventually(r.t, "the command runs", func() bool {
			n, _ := alive.Read(make([]byte, 1))
			return n == 1
		})
		return func() {
			require.NoError(r.t, alive.SetReadDeadline(time.Now().Add(patience)))
			_, err := io.ReadAll(alive)
			require.NoError(r.t, err, "the command was left behind")
		}
	}
}
