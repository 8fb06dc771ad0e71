package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
	"golang.org/x/sync/errgroup"

	"github.com/parley/parley/internal/modelmock"
	"github.com/parley/parley/sdk/go/agent"
	"github.com/parley/parley/sdk/go/ai"
)

// beforeConversations is a commit whose SDKs record only a model's answer and its usage.
const beforeConversations = "c6baea1c05ce8df52f2e19df43b2cf92384fafbb"

const modelPolicy = `
	permit (principal, action, resource) when { context.mutates_state && context.parameters.cents <= 100 };
	forbid (principal, action, resource) when { context.mutates_state && context.parameters.cents == 13 };
	@redact_model("why") permit (principal, action, resource) when { context.mutates_state && context.parameters.cents == 777 };`

// modelLedger counts what the agents' tools have done.
type modelLedger struct {
	mu      sync.Mutex
	entries map[string]int
}

func (l *modelLedger) ServeHTTP(_ http.ResponseWriter, r *http.Request) { l.add(r.URL.Path) }

func (l *modelLedger) add(path string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.entries[path]++
}

func (l *modelLedger) count(what, charge string) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.entries["/"+what+"/"+charge]
}

// modelWorld is all that is around the agents of modelagent.
type modelWorld struct {
	s      *server
	mock   *modelmock.Mock
	ledger *modelLedger
	bank   *upstream
	env    []string
}

func newModelWorld(t *testing.T) *modelWorld {
	w := &modelWorld{s: serve(t), mock: modelmock.New(), ledger: &modelLedger{entries: map[string]int{}}, bank: newUpstream(t)}
	providers, ledger := httptest.NewServer(w), httptest.NewServer(w.ledger)
	t.Cleanup(providers.Close)
	t.Cleanup(ledger.Close)
	w.env = []string{
		"PARLEY_URL=" + w.s.url, "PARLEY_DATA=" + w.s.dir, "LEDGER_URL=" + ledger.URL,
		"OPENAI_BASE_URL=" + providers.URL + "/v1", "OPENAI_API_KEY=test", "ANTHROPIC_BASE_URL=" + providers.URL, "ANTHROPIC_API_KEY=test",
	}
	w.bank.tool("jam", "Pays, and then fails.", func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		result := said("the printer has jammed")
		result.IsError = true
		return result, nil
	})
	w.s.policy("money", modelPolicy)
	w.s.ok("PUT /v1/servers/bank", object(trustedServer, `"url":"`+w.bank.URL+`"`, `"agents":["go","python","typescript"]`))
	w.s.pin("bank", payPin, lookPin, `{"name":"jam"}`)

	type order struct {
		Charge string `json:"charge"`
		Cents  int    `json:"cents"`
		Why    string `json:"why"`
	}
	shop := agent.New("shop")
	agent.Skill(shop, "pay", func(_ context.Context, o order) (string, error) {
		w.ledger.add("/pay/" + o.Charge)
		return "paid", nil
	})
	transfer := agent.Protect(agent.Tool{Name: "bank_of_shop", Action: "transfer"}, func(_ context.Context, o order) (string, error) {
		w.ledger.add("/pay/" + o.Charge)
		return "paid", nil
	})
	agent.Skill(shop, "transfer", transfer)
	agent.Skill(shop, "delegate", func(ctx context.Context, o order) (string, error) { return agent.Call[string](ctx, "shop.transfer", o) })
	agent.Skill(shop, "notify", func(ctx context.Context, o order) (string, error) {
		w.ledger.add("/notify/" + o.Charge)
		return "notified", agent.Send(ctx, "clerk", o)
	})
	agent.Skill(shop, "status", func(_ context.Context, o order) (string, error) {
		w.ledger.add("/status/" + o.Charge)
		return fmt.Sprint("reading ", w.ledger.count("status", o.Charge)), nil
	})
	w.s.agent("clerk")
	agent.Skill(shop, "echo", func(_ context.Context, given json.RawMessage) (json.RawMessage, error) { return given, nil })
	agent.Skill(shop, "decline", func(context.Context, struct{}) (any, error) { return nil, ai.ToolError("sold out") })
	agent.Skill(shop, "crash", func(context.Context, struct{}) (any, error) { return nil, errors.New("out of paper") })
	w.s.host(shop)
	return w
}

// ServeHTTP gives the judge's second question to a model of its own, since an SDK without conversations sends no history with it.
func (w *modelWorld) ServeHTTP(answer http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	if bytes.Contains(body, []byte("You answered")) {
		body = bytes.Replace(body, []byte(`"judge-`), []byte(`"second-judge-`), 1)
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	w.mock.ServeHTTP(answer, r)
}

// start runs a worker until it is killed, or the test ends.
func (w *modelWorld) start(t *testing.T, id string, command, env []string) (kill func()) {
	cmd := exec.CommandContext(context.Background(), command[0], command[1:]...)
	cmd.Env, cmd.Stderr = slices.Concat(w.env, env), t.Output()
	require.NoError(t, cmd.Start())
	kill = sync.OnceFunc(func() {
		require.NoError(t, cmd.Process.Kill())
		assert.EqualError(t, cmd.Wait(), "signal: killed")
	})
	t.Cleanup(kill)
	eventually(t, id+" registers", func() bool { return w.s.do("GET /v1/agents/"+id, "").status == http.StatusOK })
	return kill
}

// modelPlay is a scenario as one SDK plays it with one provider.
type modelPlay struct {
	modelWorld
	modelScenario
	t                     *testing.T
	sdk, provider, charge string
	// fields are further ones of the call.
	fields      []string
	call, child string
	seller      holder
	outcome     response
}

func (w *modelWorld) plays(sdk string, scenarios ...modelScenario) (plays []*modelPlay) {
	for _, s := range scenarios {
		for _, provider := range []string{"openai", "anthropic"} {
			if s.only == "" || s.only == provider {
				charge := fmt.Sprintf("%s-%s-%d-", sdk, provider, len(plays))
				plays = append(plays, &modelPlay{modelWorld: *w, modelScenario: s, sdk: sdk, provider: provider, charge: charge})
			}
		}
	}
	return plays
}

// eachPlay runs a part of the plays side by side, since they mostly wait.
func eachPlay(t *testing.T, part string, plays []*modelPlay, play func(*modelPlay)) {
	var playing errgroup.Group
	playing.SetLimit(10)
	for _, p := range plays {
		playing.Go(func() error {
			t.Run(p.provider+"/"+p.name+part, func(t *testing.T) {
				p.t, p.s = t, &server{client: p.s.client}
				p.s.t, p.seller.server = t, p.s
				play(p)
			})
			return nil
		})
	}
	require.NoError(t, playing.Wait())
}

// prepare gives the model its script, and returns the input for the agent.
func (p *modelPlay) prepare() string {
	script, err := json.Marshal(p.script)
	require.NoError(p.t, err)
	var own turns
	require.NoError(p.t, json.Unmarshal(bytes.ReplaceAll(script, []byte("CHARGE"), []byte(p.charge)), &own))
	p.mock.Script(p.charge, own...)
	return "{" + strings.TrimSuffix(`"model":"`+p.provider+"/"+p.charge+`",`+strings.ReplaceAll(p.input, "CHARGE", p.charge), ",") + "}"
}

func (p *modelPlay) maybe(part func(*modelPlay)) {
	if part != nil {
		part(p)
	}
}

func (p *modelPlay) begin() {
	p.maybe(p.before)
	p.call = p.s.admin().call(p.sdk+".ask", p.prepare(), p.fields...)
	p.maybe(p.during)
	p.maybe(p.reach)
}

func (p *modelPlay) end() {
	p.outcome = p.s.outcome(p.call)
	if p.answer != "" {
		require.Equal(p.t, "succeeded", p.outcome.Get("status").Str, p.outcome.body)
		assert.JSONEq(p.t, p.answer, p.outcome.at("result.answer"))
	} else {
		require.True(p.t, p.outcome.Get("error").Exists(), p.outcome.body)
		assert.Contains(p.t, p.outcome.Get("error.code").Str, p.code, p.outcome.body)
		assert.Contains(p.t, p.outcome.Get("error.message").Str, p.complaint)
	}
	assert.EqualValues(p.t, 1+p.retries, p.outcome.Get("attempt").Int(), "attempts")
	p.checkSpending()
	if p.check != nil {
		p.check(p)
	} else if p.paid > 0 {
		assert.Equal(p.t, slices.Repeat([]string{"16"}, p.paid), p.usage(p.paid))
	}
}

func (p *modelPlay) checkSpending() {
	paid, results := 0, []string(nil)
	for _, request := range p.mock.Requests(p.charge) {
		assert.Empty(p.t, request.Invalid, "%s", request.Body)
		if request.Status == http.StatusOK {
			paid, results = paid+1, request.Results
		}
	}
	assert.Equal(p.t, p.paid, paid, "paid requests")
	assert.Equal(p.t, p.payments, p.ledger.count("pay", p.charge)+p.ranAtBank("pay"), "payments")
	require.Len(p.t, results, len(p.results), "%q", results)
	for i, part := range p.results {
		assert.Contains(p.t, results[i], part)
	}
}

func (p *modelPlay) ranAtBank(tool string) int {
	return strings.Count(strings.Join(p.bank.ran(tool), " "), p.charge)
}

func (p *modelPlay) hangs() {
	eventually(p.t, "the tool hangs", func() bool { return p.ledger.count("hang", p.charge) > 0 })
}

func (p *modelPlay) pending() asked { return p.pendingIn(p.call) }

func (p *modelPlay) pendingIn(call string) (a asked) {
	eventually(p.t, "a person is asked", func() bool {
		found := p.s.get("/v1/approvals?status=pending&limit=1000").Get(`items.#(call_id=="` + call + `")`)
		a = asked{found.Get("id").Str, found.Get("action_hash").Str}
		return found.Exists()
	})
	return a
}

func (p *modelPlay) decide(verb string, fields ...string) {
	a := p.pending()
	p.s.ok(a.route(verb), a.body(fields...))
}

// editToTen has a person lower the amount.
func (p *modelPlay) editToTen() {
	p.decide("edit", `"parameters":{"charge":"`+p.charge+`","cents":10,"why":"secret"}`)
}

// exchanges returns the results of the call's steps of the kind model.
func (p *modelPlay) exchanges() []gjson.Result {
	return p.s.get("/v1/calls/" + p.call + "/journal?limit=1000").Get(`items.#(kind=="model")#.result`).Array()
}

// usage returns the tokens of each exchange that the server knows of, once it knows of that many.
func (p *modelPlay) usage(exchanges int) (tokens []string) {
	query := `{"sql":"SELECT iif(status = 'reported', tokens, status) FROM usage WHERE call_id = '` + p.call + `' ORDER BY begun_at"}`
	eventually(p.t, "the usage is reported", func() bool {
		tokens = nil
		for _, row := range p.s.ok("POST /v1/query", query).Get("rows.#.0").Array() {
			tokens = append(tokens, row.String())
		}
		return len(tokens) >= exchanges && tokens[exchanges-1] != "unreported"
	})
	return tokens
}

// handleTwice has a handler, which has no journal, ask the model again and get other words.
func (p *modelPlay) handleTwice() {
	handled := p.ledger.count("handled", p.sdk)
	p.s.admin().send(p.sdk, p.prepare())
	eventually(p.t, "the message is handled", func() bool { return p.ledger.count("handled", p.sdk) > handled })
	p.checkSpending()
}

var handlerScenario = modelScenario{
	name: "a handler that runs again pays nobody twice", only: "openai", input: `"tools":["refund","gateway bank.pay","mesh shop.transfer"]`,
	script: turns{
		uses("refund", cents("1"), "bank__pay", cents("1"), "refund", cents("1"), "bank__pay", cents("1"),
			"shop__transfer", because("late", "1"), "shop__transfer", because("late", "1")), done,
	},
	results: []string{"paid", "wording", alreadyDone, alreadyDone, "paid", alreadyDone}, paid: 4, payments: 3,
}

// beginWithEarlierSDK has the function judge pay after two answers, of which the first does not fit, and kills it.
// What it returns checks that the next worker has finished the call.
func (w *modelWorld) beginWithEarlierSDK(t *testing.T, sdk string, command, env []string) (check func()) {
	charge := "judge-" + sdk
	w.mock.Script(charge, says(`{"why":"{{words}}","score":1,"note":null}`))
	w.mock.Script("second-"+charge, says(`{"why":"{{words}}","score":2}`))
	kill := w.start(t, sdk, command, env)
	call := w.s.admin().call(sdk+".judge", `{"charge":"`+charge+`"}`)
	eventually(t, "the judge hangs", func() bool { return w.ledger.count("hang", charge) > 0 })
	kill()
	return func() {
		assert.Equal(t, `["awake",2]`, w.s.outcome(call).at("[result,attempt]"))
		assert.Len(t, w.mock.Requests(charge), 1)
		assert.Len(t, w.mock.Requests("second-"+charge), 1)
		assert.Equal(t, 1, w.ledger.count("pay", charge))
	}
}

// earlierCheckout returns the source at beforeConversations with the Go judge in it, or "" where git does not have that.
func earlierCheckout(t *testing.T) string {
	dir := t.TempDir()
	archive := filepath.Join(dir, "source.tar")
	if exec.CommandContext(t.Context(), "git", "-C", "..", "archive", "-o", archive, beforeConversations, "go.mod", "go.sum", "sdk", "domain", "internal").Run() != nil {
		return ""
	}
	output, err := exec.CommandContext(t.Context(), "tar", "-C", dir, "-xf", archive).CombinedOutput()
	require.NoError(t, err, "%s", output)
	judge := readFile(t, "modelagent/judge.go") + "\nfunc main() { newAgent().Main() }\n"
	require.NoError(t, os.WriteFile(filepath.Join(dir, "judge.go"), []byte(judge), 0o644))
	return dir
}

func TestEachSDKAsksModels(t *testing.T) {
	w := newModelWorld(t)
	earlier := earlierCheckout(t)
	python := func(program string) launcher {
		return func(_ *testing.T, checkout string) (command, env []string) {
			return []string{examplePython(), "modelagent/" + program}, []string{"PYTHONPATH=" + filepath.Join(checkout, "sdk/python/src")}
		}
	}
	built := func(dir string) launcher {
		return func(t *testing.T, checkout string) (command, env []string) {
			return exampleBuild(t, filepath.Join(checkout, dir)), nil
		}
	}
	node := func(*testing.T, string) (command, env []string) {
		return []string{os.Getenv("PARLEY_TEST_NODE"), "modelagent/agent.mjs"}, nil
	}
	for sdk, launch := range map[string]struct{ current, earlier launcher }{
		"go": {built("e2e/modelagent"), built(".")}, "python": {python("agent.py"), python("judge.py")}, "typescript": {current: node},
	} {
		t.Run(sdk, func(t *testing.T) {
			t.Parallel()
			checkUpgrade := func() {}
			if launch.earlier != nil && earlier != "" {
				command, env := launch.earlier(t, earlier)
				checkUpgrade = w.beginWithEarlierSDK(t, sdk, command, env)
			}
			command, env := launch.current(t, "..")
			kill := w.start(t, sdk, command, env)
			eventually(t, "its functions are declared", func() bool { return w.s.get("/v1/agents/" + sdk).Get(`functions.#(name=="ask")`).Exists() })

			plays := w.plays(sdk, slices.Concat([]modelScenario{handlerScenario}, crashScenarios, answerScenarios, toolScenarios)...)
			handler, crashing, others := plays[:1], plays[1:1+2*len(crashScenarios)], plays[1+2*len(crashScenarios):]
			eachPlay(t, "", others, func(p *modelPlay) {
				p.begin()
				p.end()
			})
			eachPlay(t, "", handler, (*modelPlay).handleTwice)
			checkUpgrade()

			// One kill serves them all.
			eachPlay(t, "/before", crashing, (*modelPlay).begin)
			kill()
			eachPlay(t, "/between", crashing, func(p *modelPlay) { p.maybe(p.resume) })
			w.start(t, sdk, command, env)
			eachPlay(t, "/after", crashing, (*modelPlay).end)
		})
	}
}
