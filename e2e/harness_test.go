package e2e

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/parley/parley/internal/modelmock"
)

func inEachSDK(t *testing.T, check func(*testing.T, *codingRig)) {
	t.Parallel()
	for _, language := range []string{"go", "python", "typescript"} {
		t.Run(language, func(t *testing.T) { check(t, newCodingRig(t, language, smallCoder)) })
	}
}

func TestHarnessGivesATypedAnswerThatARerunReplays(t *testing.T) { inEachSDK(t, checkTypedAnswer) }

func TestHarnessResumesAfterAKillInMidTurn(t *testing.T) { inEachSDK(t, checkKillInMidTurn) }

func TestHarnessStopsAtItsLimitOfTurns(t *testing.T) { inEachSDK(t, checkLimitOfTurns) }

func TestHarnessTellsTheModelOfRefusals(t *testing.T) {
	checkRefusals(t, newCodingRig(t, "go", smallCoder))
}

func TestHarnessOffersTheGateway(t *testing.T) {
	checkGatewayTools(t, newCodingRig(t, "go", smallCoder))
}

// The signal goes to the worker's whole group, as a terminal's does. The next worker has another disk, so the session is lost.
func TestHarnessWaitsForAPersonThroughADeploy(t *testing.T) {
	inEachSDK(t, func(t *testing.T, r *codingRig) {
		r.script(r.shell("echo first >> log"), r.shell("echo second >> log"), "Done.")
		r.startWorker()
		id := r.hand("text", nil)
		r.decide("approve")
		r.pendingApproval()
		eventually(t, "the first outcome is stored", func() bool { return r.actions(id)[0] == "harness.execute succeeded" })
		stopping := time.Now()
		require.NoError(t, syscall.Kill(-r.worker.Process.Pid, syscall.SIGTERM))
		require.NoError(t, r.worker.Wait())
		assert.Less(t, time.Since(stopping), 15*time.Second, "it does not use up the 20 s that running functions get")

		r.decide("approve")
		r.startWorker("HOME=" + t.TempDir())
		assert.Equal(t, `["succeeded","Done."]`, r.outcome(id).at("[status,result.answer]"))
		assert.Equal(t, "first\nsecond\n", readFile(t, r.inFolder("log")))
		assert.Equal(t, "2", r.get("/v1/approvals").at("items.#"), "nobody is asked again")
		assert.Equal(t, "[]", r.get("/v1/calls/"+id+"/journal").at(`items.#(kind=="error")#`))
	})
}

func TestHarnessStopsWhenItsCallIsCancelled(t *testing.T) {
	inEachSDK(t, func(t *testing.T, r *codingRig) {
		slow, started := r.lingering()
		r.script(r.shell(slow))
		r.permitAll()
		r.startWorker()
		id := r.hand("text", nil)
		ended := started()
		r.ok("POST /v1/calls/"+id+"/cancel", "{}")
		ended()
		eventually(t, "the command is in doubt", func() bool { return r.actions(id)[0] == "harness.execute in_doubt" })
	})
}

func TestHarnessNeedsTheParleyCommand(t *testing.T) {
	inEachSDK(t, func(t *testing.T, r *codingRig) {
		r.startWorker("PARLEY_BIN=" + r.inFolder("missing"))
		ended := r.outcome(r.hand("text", nil))
		assert.Equal(t, `[1,"harness_setup"]`, ended.at("[attempt,error.code]"))
		assert.Contains(t, ended.at("error.message"), "PARLEY_BIN")
	})
}

func TestHarnessTimeStandsStillForAPersonAndThenRunsOut(t *testing.T) {
	r := newCodingRig(t, "go", smallCoder)
	slow, started := r.lingering()
	r.script(r.shell(slow))
	r.startWorker()
	id := r.hand("text", nil, `"timeout_ms":5000`)
	r.pendingApproval()
	assert.Equal(t, `"waiting"`, r.get("/v1/calls/"+id+"?wait=5100ms").at("status"))
	r.decide("approve")
	started()()

	assert.Equal(t, `["harness_limit","the coding agent was not done after 5s"]`, r.outcome(id).at("error.[code,message]"))
	assert.Equal(t, []string{"harness.execute in_doubt"}, r.actions(id))
}

func TestHarnessKeepsToItsTokensAndToBudgets(t *testing.T) {
	r := newCodingRig(t, "go", smallCoder)
	r.script(r.shell("true"), r.shell("true"), "Done.")
	r.permitAll()
	r.startWorker()
	id := r.hand("text", map[string]any{"max_total_tokens": 20})
	assert.Contains(t, r.outcome(id).at("error.message"), "not done after 32 tokens, and its limit is 20")
	retried := r.ok("POST /v1/calls/"+id+"/retry", "").Get("id").Str
	assert.Equal(t, `["Done.",1]`, r.outcome(retried).at("result.[answer,turns]"), "a retry goes on with the session, and has its limits anew")

	r.script("Done.")
	r.cli("budgets", "set", "coding", "100", "--per", "day", "--agent", "bot")
	id = r.hand("text", nil)
	r.awaitCallStatus(id, "waiting")
	assert.Empty(t, r.requests())
	r.decide("approve")
	assert.Equal(t, `"Done."`, r.outcome(id).at("result.answer"))
	assert.Equal(t, `"16"`, r.get("/v1/budgets/coding").at("balance.spent"))

	r.cli("budgets", "set", "coding", "10")
	id = r.hand("text", nil)
	r.decide("reject")
	assert.Equal(t, `"over_budget"`, r.outcome(id).at("error.code"))
	assert.Len(t, r.requests(), 1)
}

func TestHarnessResumesAfterItsCodingAgentCrashes(t *testing.T) {
	r := newCodingRig(t, "go", smallCoder)
	bank := newUpstream(t)
	r.front("bank", bank.URL, trustedServer)
	r.pin("bank", payPin)
	r.permitOwnWork()
	// The shell's parent is the coding agent.
	pay, crash := r.tool("bank__pay", `{"cents":1}`), r.shell("test -e crashed || { touch crashed; kill -9 $PPID; }")
	r.script(pay, crash, pay, crash, "Done.")
	r.startWorker()
	id := r.hand("text", nil)
	eventually(t, "the call waits for a person", func() bool { return r.get("/v1/calls/"+id).Get("reason").Str == "in_doubt" })
	doubt := r.get("/v1/actions?status=in_doubt").Get("items.0.id").Str
	r.cli("actions", "resolve", doubt, "--happened=false")

	assert.Equal(t, `["succeeded",2]`, r.outcome(id).at("[status,attempt]"))
	assert.Equal(t, `["succeeded",2]`, r.get("/v1/actions/"+doubt).at("[status,try]"), "what did not happen is begun again")
	assert.Len(t, bank.ran("pay"), 1)
	assert.Contains(t, r.get("/v1/calls/"+id+"/journal").body, "claude-code stopped: it ended with signal: killed")
}

func TestHarnessRepeatsNoToolThatFailedAndThenWorked(t *testing.T) {
	r := newCodingRig(t, "go", smallCoder)
	bank := newUpstream(t)
	r.front("bank", bank.URL, trustedServer)
	r.pin("bank", payPin)
	r.permitOwnWork()
	var hasRefused atomic.Bool
	bank.guard(func(w http.ResponseWriter, request *http.Request) bool {
		refuses := request.Header.Get("Mcp-Method") == "tools/call" && !hasRefused.Swap(true)
		if refuses {
			w.WriteHeader(http.StatusUnauthorized)
		}
		return refuses
	})
	pay := r.tool("bank__pay", `{"cents":1}`)
	r.script(pay, pay, modelmock.Turn{Calls: []modelmock.Call{pay}, Faults: []modelmock.Fault{{Status: http.StatusServiceUnavailable}}}, "Done.")
	r.startWorker()
	id := r.hand("text", nil)

	assert.Equal(t, `[2,"Done."]`, r.outcome(id).at("[attempt,result.answer]"))
	assert.Contains(t, r.requests()[1].Results[0], "failed")
	assert.Len(t, bank.ran("pay"), 1)
	assert.Equal(t, []string{"bank.pay failed", "bank.pay succeeded"}, r.actions(id))
}

func TestHarnessKeepsUpWithAFastCodingAgent(t *testing.T) {
	r := newCodingRig(t, "go", smallCoder)
	r.script("Done.")
	r.startWorker()
	ended := r.outcome(r.hand("text", map[string]any{"env": map[string]string{"QUIRK": "bursts"}}))
	require.Equal(t, `["succeeded",1]`, ended.at("[status,attempt]"), ended.at("error"))
	assert.Equal(t, strings.Repeat(".", 10_000)+"Done.", ended.Get("result.answer").Str)
}

func TestHarnessCountsAnAnswerThatBrokeOffInItsNextAttempt(t *testing.T) {
	r := newCodingRig(t, "go", smallCoder)
	r.script(modelmock.Turn{Text: "Done.", Faults: []modelmock.Fault{{Cut: true}}})
	r.startWorker()
	ended := r.outcome(r.hand("text", map[string]any{"max_total_tokens": 1000}))
	assert.Equal(t, `[2,"harness_limit"]`, ended.at("[attempt,error.code]"))
	assert.Len(t, r.requests(), 1)
}

func TestHarnessRepeatsNoToolThatAsksTwice(t *testing.T) {
	r := newCodingRig(t, "go", smallCoder)
	note := r.shell("echo once >> log")
	r.script(note, modelmock.Turn{Calls: []modelmock.Call{note}, Faults: []modelmock.Fault{{Status: http.StatusServiceUnavailable}}}, "Done.")
	r.permitAll()
	r.startWorker()
	id := r.hand("text", map[string]any{"env": map[string]string{"QUIRK": "asks_twice"}})

	assert.Equal(t, `[2,"Done.",3]`, r.outcome(id).at("[attempt,result.answer,result.turns]"), "an outage of the provider is tried again")
	assert.Equal(t, "once\n", readFile(t, r.inFolder("log")))
	assert.Equal(t, []string{"harness.other succeeded", "harness.execute succeeded", "harness.other succeeded"}, r.actions(id))
}

func TestHarnessOutlastsARestartOfParley(t *testing.T) {
	r := newCodingRig(t, "go", smallCoder)
	r.stayOnPort()
	r.script(r.shell("echo once >> log"), "Done.")
	r.startWorker()
	id := r.hand("text", nil)
	r.pendingApproval()
	r.kill()
	r.start()
	r.decide("approve")
	assert.Equal(t, `["Done.",2]`, r.outcome(id).at("result.[answer,turns]"))
	assert.Equal(t, "once\n", readFile(t, r.inFolder("log")))
}

func TestHarnessSaysWhatIsWrong(t *testing.T) {
	r := newCodingRig(t, "go", smallCoder)
	r.startWorker("OPENAI_API_KEY=")
	r.policy("never", `forbid (principal, action, resource) when { context.parameters has command && context.parameters.command == "true" };`)
	quirk := func(name string) map[string]any { return map[string]any{"env": map[string]string{"QUIRK": name}} }
	for _, c := range []struct {
		options       map[string]any
		answer        any
		code, message string
	}{
		{map[string]any{"agent": "clippy"}, nil, "harness_setup", "there are claude-code, codex, opencode"},
		{map[string]any{"dir": r.inFolder("missing")}, nil, "harness_setup", "there is no folder"},
		{map[string]any{"max_turns": -1}, nil, "harness_setup", "must be at least 1"},
		{map[string]any{"tools": []string{"bank"}}, nil, "harness_setup", `no tools for this agent in "bank"`},
		{map[string]any{"command": []string{"no-such-agent"}}, nil, "harness_setup", "no-such-agent was not found"},
		{map[string]any{"agent": "opencode", "command": []string{"true"}}, nil, "harness_setup", "needs a model written anthropic/NAME"},
		{map[string]any{"agent": "codex", "command": []string{"true"}}, nil, "harness_setup", "OPENAI_API_KEY is not set"},
		{quirk("stays_auto"), nil, "harness_unsafe", `is in the mode "auto"`},
		{quirk("turns_auto"), r.shell("touch ran"), "harness_unsafe", `is in the mode "auto"`},
		{quirk("never_asks"), r.write(r.inFolder("unasked"), "x"), "harness_unsafe", "did this without permission: edit"},
		{quirk("ignores_no"), r.shell("true"), "harness_unsafe", "did this without permission: execute true"},
		{nil, "It is all fine.", "harness_answer", "does not end with a JSON value"},
		{nil, modelmock.Turn{Faults: []modelmock.Fault{{Status: http.StatusUnauthorized}}}, "harness_model", "gave 401: the script says no"},
		{map[string]any{"model": "unheard-of"}, nil, "harness_model", "gave 404: there is no model"},
	} {
		r.script()
		if c.answer != nil {
			r.script(c.answer)
		}
		ended := r.outcome(r.hand("typed", c.options))
		assert.Equal(t, jsonOf([]any{1, c.code}), ended.at("[attempt,error.code]"), c.message)
		assert.Contains(t, ended.Get("error.message").Str, c.message)
	}

	r.permitAll()
	r.script(r.shell("touch ran"), "Done.")
	assert.Equal(t, `"succeeded"`, r.outcome(r.hand("text", quirk("always_only"))).at("status"))
	assert.Contains(t, r.heard(), "It could only be allowed for good")
	assert.NoFileExists(t, r.inFolder("ran"))
}

func TestHarnessGoesByThePolicyInTheManual(t *testing.T) {
	r := newCodingRig(t, "go", smallCoder)
	rules := regexp.MustCompile("(?s)```cedar\n(.*?)```").FindStringSubmatch(readFile(t, "../docs/harness.md"))[1]
	r.policy("manual", strings.NewReplacer("/src/shop", r.folder, "go test ./...", "true").Replace(rules))
	r.script(r.write(r.inFolder("a.go"), "a"), r.shell("true"), r.write(r.inFolder(".envrc"), "b"), "Done.")
	r.startWorker()
	id := r.hand("text", nil)
	assert.Equal(t, r.inFolder(".envrc"), r.decide("reject").Get("action.resource").Str)
	assert.Equal(t, `"succeeded"`, r.outcome(id).at("status"))
	assert.Equal(t, []string{"harness.edit succeeded", "harness.execute succeeded", "harness.edit rejected"}, r.actions(id))
}

func runDoctor(t *testing.T, env []string, args ...string) (output string, succeeded bool) {
	doctor := exec.CommandContext(t.Context(), binary, append([]string{"harness", "doctor"}, args...)...)
	doctor.Env = append([]string{promptExit}, env...)
	printed, err := doctor.CombinedOutput()
	return string(printed), err == nil
}

func TestHarnessDoctor(t *testing.T) {
	t.Parallel()
	programs, err := harnessPrograms()
	require.NoError(t, err)
	env := []string{"PATH=" + programs, "ANTHROPIC_API_KEY=" + modelKey}

	output, succeeded := runDoctor(t, env)
	assert.True(t, succeeded)
	assert.Regexp(t, `claude-code +1\.0\.0 +default +ready`, output)
	assert.Regexp(t, `codex .* npm install -g @agentclientprotocol/codex-acp; OPENAI_API_KEY is not set`, output)

	output, succeeded = runDoctor(t, env[:1], "claude-code", "--json")
	assert.False(t, succeeded)
	assert.Contains(t, output, `"problems":["ANTHROPIC_API_KEY is not set"]`)

	broken := t.TempDir()
	require.NoError(t, os.Symlink("/bin/sh", filepath.Join(broken, "opencode")))
	output, succeeded = runDoctor(t, append(env, "PATH="+broken), "opencode")
	assert.False(t, succeeded)
	assert.Regexp(t, `opencode stopped: it ended with exit status \d+: .*acp`, output)
}
