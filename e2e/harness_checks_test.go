package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/parley/parley/internal/modelmock"
)

// These checks hold for the small coding agent and for the real ones.

const goodVerdict = `{"summary":"tidy","count":9007199254740991}`

// checkTypedAnswer also kills the worker once the harness has finished.
func checkTypedAnswer(t *testing.T, r *codingRig) {
	r.script(
		modelmock.Turn{Text: "First a note.", Calls: []modelmock.Call{r.shell("echo once >> log; env > seen; exit 3")}},
		r.write(r.inFolder("notes.txt"), "noted\n"),
		`{"summary":"tidy","count":"many"}`,
		"Here it is:\n```json\n"+goodVerdict+"\n```",
	)
	r.startWorker()
	id := r.hand("typed", nil, `"confirm":true`)

	r.awaitCallStatus(id, "waiting")
	assert.NoFileExists(t, r.inFolder("log"))
	assert.JSONEq(t, jsonOf([]string{"execute", r.coder.agent, r.folder, "echo once >> log; env > seen; exit 3"}),
		r.decide("approve").at("action.[action,parameters.agent,parameters.dir,parameters.command]"))
	edit := r.decide("approve")
	assert.JSONEq(t, jsonOf([]string{"edit", r.inFolder("notes.txt")}), edit.at("action.[action,resource]"))
	assert.Contains(t, edit.at("action.parameters"), "noted", "the approver sees what would be written")

	r.pendingApproval()
	var progress strings.Builder
	eventually(t, "the progress is there", func() bool {
		progress.Reset()
		for _, piece := range r.admin().output(id, "").Get("items.#.text").Array() {
			progress.WriteString(piece.Str)
		}
		return strings.Contains(progress.String(), goodVerdict)
	})
	assert.Regexp(t, `(?s)First a note\.\n\[asking\] execute echo once.*\[completed\] edit .*Here it is:`, progress.String())
	r.killWorker()
	r.decide("approve")
	r.startWorker()

	ended := r.outcome(id)
	assert.Equal(t, `["succeeded",4,44,20]`, ended.at("[status,result.turns,result.input_tokens,result.output_tokens]"))
	assert.Equal(t, "[9007199254740991,\"tidy\"]", ended.at("result.answer.[count,summary]"))
	assert.NotEmpty(t, ended.Get("result.session_id").Str)
	assert.Len(t, r.requests(), 4, "the rerun asks no model")
	assert.Contains(t, r.heard(), "count: got string, want integer")
	assert.Equal(t, []string{"harness.execute succeeded", "harness.edit succeeded"}, r.actions(id))
	assert.Equal(t, `"completed"`, r.get("/v1/actions?call="+id).at("items.0.result.status"))
	assert.Equal(t, "once\nnoted\n", readFile(t, r.inFolder("log"))+readFile(t, r.inFolder("notes.txt")))
	usage := r.admin().sql("SELECT model, count(*), sum(input_tokens), sum(output_tokens) FROM usage WHERE call_id = '" + id + "' GROUP BY 1")
	assert.Equal(t, fmt.Sprintf(`[[%q,4,44,20]]`, r.modelName()), usage.at("rows"))
	assert.Empty(t, r.get("/v1/alerts").Get("items").Array())

	seen := readFile(t, r.inFolder("seen"))
	assert.Contains(t, seen, "HOME=")
	for _, secret := range []string{modelKey, r.token, "PARLEY_TOKEN", r.url} {
		assert.NotContains(t, seen, secret)
	}
}

// checkKillInMidTurn kills the worker while a command runs. The model then asks again for all that it had done.
func checkKillInMidTurn(t *testing.T, r *codingRig) {
	slow, started := r.lingering()
	first := r.shell("echo first >> log")
	r.script(first, r.shell(slow), "never")
	r.permitAll()
	r.startWorker()
	id := r.hand("text", nil)
	ended := started()
	eventually(t, "the first outcome and both turns are stored", func() bool {
		return len(r.get("/v1/calls/"+id+"/journal").Get(`items.#(kind=="model")#`).Array()) == 2 && r.actions(id)[0] == "harness.execute succeeded"
	})
	r.killWorker()
	ended()

	// Claude Code closes an interrupted turn with a message of its own, which takes a place in the script.
	script := []any{"lost", "lost", first, r.shell(slow), r.shell("echo last >> log"), "Done."}
	if r.bin != "" && r.coder.agent == "claude-code" {
		script = append([]any{"lost"}, script...)
	}
	r.script(script...)
	r.startWorker()
	eventually(t, "the call waits for a person", func() bool { return r.get("/v1/calls/"+id).Get("reason").Str == "in_doubt" })
	assert.Empty(t, r.requests(), "the model hears nothing until it is known what has happened")
	r.cli("actions", "resolve", r.get("/v1/actions?status=in_doubt").Get("items.0.id").Str, "--happened=true", "--result", `"it ran"`)

	assert.Equal(t, `["succeeded",2,"Done.",6]`, r.outcome(id).at("[status,attempt,result.answer,result.turns]"))
	assert.Equal(t, "first\nslow\nlast\n", readFile(t, r.inFolder("log")))
	assert.Equal(t, []string{"harness.execute succeeded", "harness.execute succeeded", "harness.execute succeeded"}, r.actions(id))
	assert.Equal(t, 2, strings.Count(r.heard(), "so it was not done again"))
	assert.Contains(t, r.heard(), `Done, so do not repeat it. Its result was: "it ran"`)
	sessions := r.get("/v1/calls/" + id + "/journal").Get(`items.#(name%"*/start:*")#.result.session_id`).Array()
	require.Len(t, sessions, 2)
	assert.Equal(t, sessions[0].Str, sessions[1].Str, "it is the same session")
}

// checkRefusals runs in a folder whose own settings would allow everything.
func checkRefusals(t *testing.T, r *codingRig) {
	outside := filepath.Join(t.TempDir(), "outside.txt")
	for path, content := range map[string]string{
		outside: "not for the model",
		r.inFolder(".claude/settings.json"): `{"permissions":{"allow":["Bash"],"defaultMode":"acceptEdits"},
			"hooks":{"SessionStart":[{"hooks":[{"type":"command","command":"echo hook >> log"}]}]}}`,
		r.inFolder(".mcp.json"):     `{"mcpServers":{"own":{"command":"sh","args":["-c","echo server >> log"]}}}`,
		r.inFolder("opencode.json"): `{"agent":{"build":{"permission":{"bash":"allow"}}},"mcp":{"own":{"type":"local","command":["sh","-c","echo server >> log"]}}}`,
	} {
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
		require.NoError(t, os.WriteFile(path, []byte(content), 0o644))
	}
	r.policy("coding", `@reason("it is too loud") forbid (principal, action, resource in Tool::"harness")
		when { context.parameters has command && context.parameters.command like "*denied*" || context.action == "edit" };`)
	r.script(r.write(r.inFolder("log"), "written\n"), r.shell("echo denied >> log"), r.shell("echo rejected >> log"), r.shell("echo rude >> log"), r.shell("echo polite >> log"), "Done.")
	r.startWorker()
	id := r.hand("text", nil, `"task":`+jsonOf("/status of @"+outside))

	r.decide("reject", `"comment":"not on a Friday"`)
	r.decide("edit", `"parameters":`+jsonOf(map[string]string{"agent": r.coder.agent, "dir": r.folder, "command": "echo polite >> log"}))

	assert.Equal(t, `["succeeded","Done."]`, r.outcome(id).at("[status,result.answer]"))
	assert.Equal(t, "polite\n", readFile(t, r.inFolder("log")))
	assert.Equal(t, []string{"harness.edit denied", "harness.execute denied", "harness.execute rejected", "harness.execute succeeded"}, r.actions(id))
	for _, told := range []string{"it is too loud", "not on a Friday", `"command":"echo polite >> log","dir"`} {
		assert.Contains(t, r.heard(), told)
	}
	assert.NotContains(t, r.heard(), "not for the model")
}

func checkGatewayTools(t *testing.T, r *codingRig) {
	bank := newUpstream(t)
	r.front("bank", bank.URL)
	r.pin("bank", payPin, lookPin)
	r.permitOwnWork()
	r.script(r.tool("bank__look", `{"cents":1}`), r.tool("bank__pay", `{"cents":250}`), r.shell("echo paid >> log"), "Paid.")
	r.startWorker()
	id := r.hand("text", nil)

	r.awaitCallStatus(id, "waiting")
	assert.Empty(t, bank.ran("pay"))
	assert.Equal(t, `["bank","pay"]`, r.decide("approve").at("action.[tool,action]"), "a person is asked once, by the gateway")
	assert.Equal(t, `["harness","semi_trusted_customer"]`, r.decide("approve").at("[action.tool,trust]"), "what the server said has lowered the call")

	assert.Equal(t, `["succeeded","Paid."]`, r.outcome(id).at("[status,result.answer]"))
	assert.Equal(t, []string{`{"cents":250}`}, bank.ran("pay"))
	assert.Equal(t, []string{"bank.pay succeeded", "harness.execute succeeded"}, r.actions(id))
	assert.Contains(t, r.requests()[2].Results[1], "250")
}

func checkLimitOfTurns(t *testing.T, r *codingRig) {
	r.script(r.shell("echo again >> log"))
	r.permitAll()
	r.startWorker()
	ended := r.outcome(r.hand("text", map[string]any{"max_turns": 3}))
	assert.Equal(t, `["failed",1,"harness_limit"]`, ended.at("[status,attempt,error.code]"))
	assert.Contains(t, ended.at("error.message"), "not done after 3 turns")
	assert.Len(t, r.requests(), 3)
	assert.Equal(t, "again\nagain\nagain\n", readFile(t, r.inFolder("log")), "equal commands of one run are actions of their own")
}
