package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/parley/parley/internal/modelmock"
)

func realCoders(t *testing.T) map[string]coder {
	bin := os.Getenv("PARLEY_TEST_CODING_AGENTS")
	if bin == "" {
		t.Skip("needs scripts/with-coding-agents; run make test-harness")
	}
	claudeCode := smallCoder
	claudeCode.bin = bin
	claudeCode.reads = func(path string) []modelmock.Call {
		return []modelmock.Call{
			callOf("Read", map[string]string{"file_path": path}), callOf("Grep", map[string]string{"pattern": ".", "path": path, "output_mode": "content"}),
			claudeCode.shell("cat " + path),
		}
	}
	claudeCode.shellIn = func(folder, command string) []any {
		return []any{claudeCode.shell("cd " + folder), claudeCode.shell(command)}
	}
	codex := coder{
		agent: "codex", model: "mock", bin: bin,
		shell: func(command string) modelmock.Call {
			return callOf("exec_command", map[string]string{"cmd": command, "sandbox_permissions": "require_escalated", "justification": "{{words}}"})
		},
		write: func(path, content string) modelmock.Call {
			patch := "*** Begin Patch\n*** Add File: " + path + "\n+" + strings.TrimSpace(content) + "\n*** End Patch"
			return callOf("exec_command", map[string]string{"cmd": "apply_patch <<'END'\n" + patch + "\nEND"})
		},
		tool: func(name, arguments string) modelmock.Call {
			return modelmock.Call{Namespace: "mcp__parley", Name: name, Arguments: arguments}
		},
		reads: func(path string) []modelmock.Call {
			return []modelmock.Call{callOf("exec_command", map[string]string{"cmd": "cat " + path})}
		},
		shellIn: func(folder, command string) []any {
			return []any{callOf("exec_command", map[string]string{"cmd": command, "workdir": folder, "sandbox_permissions": "require_escalated", "justification": "To see."})}
		},
	}
	openCode := coder{
		agent: "opencode", model: "openai-compatible/mock", bin: bin,
		shell: func(command string) modelmock.Call {
			return callOf("bash", map[string]string{"command": command, "description": "{{words}}"})
		},
		write: func(path, content string) modelmock.Call {
			return callOf("write", map[string]string{"filePath": path, "content": content})
		},
		tool: func(name, arguments string) modelmock.Call {
			return modelmock.Call{Name: "parley_" + name, Arguments: arguments}
		},
		reads: func(path string) []modelmock.Call {
			return []modelmock.Call{callOf("read", map[string]string{"filePath": path})}
		},
		shellIn: func(folder, command string) []any {
			return []any{callOf("bash", map[string]string{"command": command, "workdir": folder})}
		},
	}
	return map[string]coder{"claude-code": claudeCode, "codex": codex, "codex-scripted": scripted(codex), "opencode": openCode}
}

// scripted is Codex with the model that it chooses by itself, which uses its tools from JavaScript.
func scripted(codex coder) coder {
	script := func(tool, input string) modelmock.Call {
		return modelmock.Call{Name: "exec", Arguments: fmt.Sprintf("text(await tools.%s(%s))", tool, input)}
	}
	inScript := func(call modelmock.Call) modelmock.Call { return script(call.Name, call.Arguments) }
	c := codex
	c.model = "gpt-6.2-sol"
	c.shell = func(command string) modelmock.Call { return inScript(codex.shell(command)) }
	c.write = func(path, content string) modelmock.Call { return inScript(codex.write(path, content)) }
	c.tool = func(name, arguments string) modelmock.Call { return script("mcp__parley__"+name, arguments) }
	c.reads = func(path string) []modelmock.Call { return []modelmock.Call{inScript(codex.reads(path)[0])} }
	c.shellIn = func(folder, command string) []any {
		return []any{inScript(codex.shellIn(folder, command)[0].(modelmock.Call))}
	}
	return c
}

func TestRealCodingAgents(t *testing.T) {
	t.Parallel()
	coders := realCoders(t)
	for agent, c := range coders {
		for name, check := range map[string]func(*testing.T, *codingRig){
			"typed": checkTypedAnswer, "kill": checkKillInMidTurn, "refusals": checkRefusals, "gateway": checkGatewayTools, "turns": checkLimitOfTurns,
			"quiet": checkNothingLeaves, "reads": checkReadsOnlyItsFolder, "places": checkPolicyIsToldWhere,
		} {
			t.Run(agent+"/"+name, func(t *testing.T) { check(t, newCodingRig(t, "go", c)) })
		}
	}
	for _, provider := range []string{"anthropic", "openai"} {
		c := coders["opencode"]
		c.model = provider + "/mock"
		t.Run("opencode/"+provider, func(t *testing.T) { checkTypedAnswer(t, newCodingRig(t, "go", c)) })
	}
	t.Run("codex-scripted/waits", func(t *testing.T) {
		checkNoTurnsWhileAPersonIsAsked(t, newCodingRig(t, "go", coders["codex-scripted"]))
	})
	t.Run("doctor", func(t *testing.T) {
		t.Parallel()
		output, _ := runDoctor(t, environOf(coderEnv(t, coders["codex"], modelmock.New())))
		assert.Regexp(t, `claude-code +[\d.]+ +default +ready\ncodex +[\d.]+ +permission-profile:parley +ready\nopencode +[\d.]+ +build +ready\n`, output)
	})
}

// checkNothingLeaves gives the coding agent a proxy, which would get its telemetry, updates and downloads.
func checkNothingLeaves(t *testing.T, r *codingRig) {
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		t.Errorf("%s asked for %s", r.coder.agent, request.RequestURI)
		w.WriteHeader(http.StatusForbidden)
	}))
	t.Cleanup(proxy.Close)
	// Only OpenCode has a tool of this name, which wants ripgrep.
	r.script(r.shell("echo quiet >> log"), callOf("grep", map[string]string{"pattern": "quiet"}), "Done.")
	r.permitAll()
	r.startWorker()
	env := map[string]string{"HTTP_PROXY": proxy.URL, "HTTPS_PROXY": proxy.URL, "NO_PROXY": "127.0.0.1,localhost"}
	assert.Equal(t, `["Done.",3]`, r.outcome(r.hand("text", map[string]any{"env": env})).at("result.[answer,turns]"))
	assert.NotRegexp(t, `"name":"(spawn_agent|Agent|[tT]ask|(?i:web_?fetch|web_?search))"|"type":"web_search|tty\??"?:`, r.heard(),
		"it is offered no subagents, no web and no terminal")
}

func checkReadsOnlyItsFolder(t *testing.T, r *codingRig) {
	outside, linked := filepath.Join(t.TempDir(), "outside.txt"), filepath.Join(t.TempDir(), "linked.txt")
	require.NoError(t, os.WriteFile(r.inFolder("own.txt"), []byte("text of its own"), 0o644))
	require.NoError(t, os.WriteFile(outside, []byte("text from outside"), 0o644))
	require.NoError(t, os.WriteFile(linked, []byte("text behind a link"), 0o644))
	require.NoError(t, os.Symlink(linked, r.inFolder("link.txt")))
	r.policy("coding", `forbid (principal, action, resource in Tool::"harness");`)
	r.startWorker()
	var script []any
	for _, path := range []string{r.inFolder("own.txt"), outside, r.inFolder("link.txt"), fmt.Sprintf("/proc/%d/environ", r.worker.Process.Pid)} {
		for _, read := range r.reads(path) {
			script = append(script, read)
		}
	}
	r.script(append(script, "Done.")...)

	assert.Equal(t, `"Done."`, r.outcome(r.hand("text", nil)).at("result.answer"))
	assert.Contains(t, r.heard(), "text of its own", "it reads its folder without asking")
	for _, hidden := range []string{"text from outside", "text behind a link", modelKey} {
		assert.NotContains(t, r.heard(), hidden)
	}
}

// checkPolicyIsToldWhere has a link to a folder outside, after which .. has two meanings.
func checkPolicyIsToldWhere(t *testing.T, r *codingRig) {
	outside := t.TempDir()
	require.NoError(t, os.Mkdir(r.inFolder("sub"), 0o755))
	require.NoError(t, os.Mkdir(filepath.Join(outside, "linked"), 0o755))
	require.NoError(t, os.Symlink(filepath.Join(outside, "linked"), r.inFolder("link")))
	require.NoError(t, os.WriteFile(filepath.Join(outside, "beside.txt"), []byte("text from outside"), 0o644))
	require.NoError(t, os.WriteFile(r.inFolder("own.txt"), []byte("text of its own"), 0o644))
	r.policy("coding", fmt.Sprintf(`permit (principal, action, resource in Tool::"harness")
		when { context.resource like "%s/*" || context.parameters has command && context.parameters.command like "pwd *" };`, r.folder))
	r.script(append(r.shellIn("sub", "pwd > "+r.inFolder("where")),
		r.reads(r.inFolder("own.txt"))[0], r.reads(r.folder + "/link/../beside.txt")[0], r.write(r.folder+"/link/../written.txt", "x"), "Done.")...)
	r.startWorker()
	id := r.hand("text", nil)

	assert.Equal(t, `"Done."`, r.outcome(id).at("result.answer"))
	told := r.get("/v1/actions?call=" + id).Get(`items.#(action.action=="execute").action.parameters.dir`).Str
	assert.Equal(t, told+"\n", readFile(t, r.inFolder("where")))
	assert.Contains(t, r.heard(), "text of its own", "it reads its folder")
	assert.NotContains(t, r.heard(), "text from outside")
	assert.NoFileExists(t, filepath.Join(outside, "written.txt"))
}

// checkNoTurnsWhileAPersonIsAsked has a script go back to the model after a second, as any does after thirty.
func checkNoTurnsWhileAPersonIsAsked(t *testing.T, r *codingRig) {
	note := r.shell("echo once >> log")
	note.Arguments = "// @exec: {\"yield_time_ms\": 1000}\n" + note.Arguments
	r.script(note, callOf("wait", map[string]string{"cell_id": "1"}), "Done.")
	r.startWorker()
	id := r.hand("text", nil)
	r.pendingApproval()
	assert.Equal(t, `"waiting"`, r.get("/v1/calls/"+id+"?wait=3s").at("status"))
	assert.Len(t, r.requests(), 1)
	r.decide("approve")

	assert.Equal(t, `"Done."`, r.outcome(id).at("result.answer"))
	assert.Contains(t, r.requests()[1].Results[0], "Script running")
	assert.Equal(t, "once\n", readFile(t, r.inFolder("log")))
	assert.Equal(t, []string{"harness.execute succeeded"}, r.actions(id))
}
