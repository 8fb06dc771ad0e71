package config

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/config"
	"github.com/parley/parley/domain/domaintest"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/gateway"
	"github.com/parley/parley/domain/guard"
	"github.com/parley/parley/domain/secret"
	"github.com/parley/parley/domain/trigger"
	"github.com/parley/parley/internal/yamlfile"
)

var masterKey, _ = access.ParseMasterKey(strings.Repeat("01", access.MasterKeyBytes))

// mesh applies files by the rules alone.
type mesh struct{ config.Mesh }

func newMesh() *mesh {
	m := &mesh{config.Mesh{
		Vault: trigger.Vault{MasterKey: masterKey, Generate: func() string { return "made-sesame" }}, Now: domaintest.Epoch,
		Checks: config.Checks{
			CheckPolicy: func(guard.Policy) error { return nil }, CheckConnection: func(gateway.Connection) error { return nil },
			CheckChannelURL: func(string) error { return nil }, CheckErasable: func() error { return nil },
		},
	}}
	m.setSecret("key", "first-sesame")
	return m
}

func (m *mesh) store(facts ...event.Fact) {
	for _, fact := range facts {
		e := event.Event{Fact: fact, Stamp: event.Stamp{Recorded: m.Now}}
		m.State, m.Ledger = m.Evolve(e), m.Ledger.Evolve(e)
	}
}

func (m *mesh) setSecret(name, value string) {
	m.store(secret.Set{Name: name, Value: masterKey.Seal(value)})
}

// apply returns each difference as its kind and its path.
func (m *mesh) apply(source string, prune bool) (differences []string, _ error) {
	f, err := parse(SetupFile{source, prune})
	if err != nil {
		return nil, err
	}
	plan, err := f.plan(m.Mesh)
	m.store(plan.Control...)
	m.store(plan.Retention...)
	for _, d := range plan.Differences {
		differences = append(differences, string(d.Kind)+" "+d.Path)
	}
	return differences, err
}

func (m *mesh) expect(t *testing.T, source string, prune bool, want ...string) {
	t.Helper()
	differences, err := m.apply(source, prune)
	require.NoError(t, err)
	assert.Equal(t, want, differences)
}

func (m *mesh) export(t *testing.T) (source string, sealed []string) {
	setup, sealed, err := config.Export(m.Mesh)
	require.NoError(t, err)
	text, err := yamlfile.Write(setup)
	require.NoError(t, err)
	return string(text), sealed
}

const everything = `
policies:
  p: {source: "  indented\r\n\ttabbed \n", description: "no: yes"}
tools:
  Stripe: {actions: [{action: Refund}, {action: charge, risk: high, mutates_state: no}]}
servers:
  near: {url: "https://a.example/team/x?y=1", headers: {X-Team: blue, Authorization: "Bearer secret:key"}, agents: []}
  here: {command: [run, 1.10], env: {PORT: 8080}}
triggers:
  pr: {source: github, target: bot.review, secret: secret:key, retry: {max_attempts: 2, final: []}}
  made: {source: bearer, target: review}
  tick: {source: cron, target: bot.tick, schedule: "* * * * *"}
channels:
  ops: {kind: slack, url: "https://slack.example/ops/workspace-prod-2024", secret: secret:key, approvers: {}}
budgets:
  b: {limit: 12345678901234567890.10, per: day, sum: {tool: Stripe, action: refund, parameter: cents, currency: eur}}
retention:
  calls: 30d
`

func TestDefaultsAndSpellingAreNoDifference(t *testing.T) {
	m := newMesh()
	differences, err := m.apply(everything, false)
	require.NoError(t, err)
	assert.Len(t, differences, 10)
	m.expect(t, everything, true)

	exported, sealed := m.export(t)
	m.expect(t, exported, true)
	assert.Equal(t, []string{"servers.here.env.PORT", "servers.near.url", "servers.near.headers.X-Team", "triggers.made.secret", "channels.ops.url"}, sealed)
	assert.NotRegexp(t, `sesame|blue|team/x|/ops|8080`, exported)
	for _, want := range []string{`"12345678901234567890.1"`, `"1.10"`, "url: https://a.example/(sealed)", "secret: secret:key", "Bearer secret:key"} {
		assert.Contains(t, exported, want)
	}
	_, err = newMesh().apply(exported, false)
	assert.ErrorContains(t, err, "servers.here.env.PORT: is (sealed), and this mesh has no such value")
}

func TestACopiedSecretDiffersOnceItIsSetAgain(t *testing.T) {
	m := newMesh()
	_, err := m.apply(everything, false)
	require.NoError(t, err)
	m.setSecret("key", "second-sesame")
	m.expect(t, everything, false, "change triggers.pr", "change channels.ops")
	assert.Len(t, m.Triggers.Any("pr").Secrets(m.Now), 2, "the old one overlaps, as in any rotation")
	m.expect(t, everything, false)
}

func TestOnlyPruningRemoves(t *testing.T) {
	m := newMesh()
	_, err := m.apply(everything, false)
	require.NoError(t, err)
	m.store(
		trigger.Configured{TriggerID: "bot.own", DeclaredBy: "bot"},
		trigger.StatusChanged{TriggerID: "tick", Status: trigger.StatusPaused},
		gateway.ServerSet{Name: "reported"},
		gateway.ToolsSeen{Server: "here", Tools: []gateway.Listed{{Name: "look", Digest: strings.Repeat("a", 64)}}},
		gateway.Pinned{Server: "here", Tools: []gateway.Pin{{Name: "look"}}},
	)
	const less = `
tools: {stripe: {actions: [{action: refund}]}}
servers: {here: {command: [run, 1.10], env: {PORT: (sealed)}}}
triggers: {tick: {source: cron, target: bot.tick, schedule: "* * * * *"}}
retention:
`
	before, _ := m.export(t)
	m.expect(t, less, false,
		"keep tools.stripe.actions.charge", "keep servers.near", "keep servers.here.pins.look", "keep triggers.made", "keep triggers.pr", "keep retention.calls")
	after, _ := m.export(t)
	assert.Equal(t, before, after)

	m.expect(t, less, true,
		"change tools.stripe", "remove servers.near", "remove servers.here.pins.look", "remove triggers.made", "remove triggers.pr", "remove retention.calls")
	m.expect(t, less, true)
	assert.Equal(t, trigger.StatusPaused, m.Triggers.Any("tick").Status)
	assert.Equal(t, trigger.StatusActive, m.Triggers.Any("bot.own").Status)
	m.expect(t, everything, false, "change tools.stripe", "add servers.near", "add triggers.made", "add triggers.pr", "add retention.calls")
}

func TestASealedValueGoesNowhereElse(t *testing.T) {
	m := newMesh()
	_, err := m.apply(everything, false)
	require.NoError(t, err)
	for _, moved := range []string{
		`servers: {near: {url: "https://b.example/mcp", headers: {X-Team: (sealed)}}}`,
		`servers: {near: {url: "https://b.example/(sealed)"}}`,
		`servers: {here: {command: [printenv], env: {PORT: (sealed)}}}`,
	} {
		_, err := m.apply(moved, false)
		assert.ErrorContains(t, err, "this mesh has no such value", moved)
	}
}

func TestADiffShowsWhatTheFileSpellsOutAndNoMore(t *testing.T) {
	m := newMesh()
	m.expect(t, `servers: {s: {command: [run], env: {PORT: 8080}}}`, false, "add servers.s")
	f, err := parse(SetupFile{Source: `servers: {s: {command: [run], env: {PORT: 9090}}}`})
	require.NoError(t, err)
	plan, err := f.plan(m.Mesh)
	require.NoError(t, err)
	found, err := compare(plan, nil)
	require.NoError(t, err)
	assert.Contains(t, found.Differences[0].Diff, "-  PORT: (sealed)\n+  PORT: \"9090\"\n")
}

func TestATriggerThatTakesARemovedOnesIDBeginsAfresh(t *testing.T) {
	m := newMesh()
	m.expect(t, `triggers: {t: {source: bearer, target: a, secret: secret:key}}`, false, "add triggers.t")
	m.expect(t, `triggers:`, true, "remove triggers.t")
	_, err := m.apply(`triggers: {t: {source: bearer, target: a, secret: (sealed)}}`, false)
	require.ErrorContains(t, err, "no such value")
	m.expect(t, `triggers: {t: {source: stripe, target: a}}`, false, "add triggers.t")
	assert.Equal(t, trigger.StatusActive, m.Triggers.Any("t").Status)
	assert.Empty(t, m.Triggers.Any("t").Secrets(m.Now))
}

func TestATriggerWarnsOfASecretThatNobodyHasOrThatLingers(t *testing.T) {
	m := newMesh()
	warning := func(source string) string {
		f, err := parse(SetupFile{Source: source})
		require.NoError(t, err)
		plan, err := f.plan(m.Mesh)
		require.NoError(t, err)
		m.store(plan.Control...)
		return plan.Differences[0].Warning
	}
	assert.Equal(t, "no agent a is registered; it takes nothing until you run 'parley triggers secret t'", warning(`triggers: {t: {source: github, target: a.f}}`))
	assert.Contains(t, warning(`triggers: {t: {source: github, target: a.f, secret: secret:key}}`), "its old secret counts for another day")
	assert.Equal(t, "no agent has the capability a", warning(`triggers: {t: {source: github, target: a}}`))
}

func (m *mesh) firstDifference(t *testing.T, source string) Difference {
	f, err := parse(SetupFile{Source: source, Prune: true})
	require.NoError(t, err)
	plan, err := f.plan(m.Mesh)
	require.NoError(t, err)
	found, err := compare(plan, nil)
	require.NoError(t, err)
	return found.Differences[0]
}

func TestOnlyTheFileVouchesThatANewPinIsHarmless(t *testing.T) {
	const (
		harmless = "tools: {wiki: {actions: [{action: search, mutates_state: false, risk: low}]}}\n"
		pinned   = "servers: {wiki: {command: [run], pins: {search: {digest: aaaaaaaaaaaaaaaaaaaaaaaa}}}}\n"
	)
	m := newMesh()
	m.expect(t, harmless, false, "add tools.wiki")
	pinOf := func(source string) gateway.Pin {
		f, err := parse(SetupFile{Source: source})
		require.NoError(t, err)
		plan, err := f.plan(m.Mesh)
		require.NoError(t, err)
		return plan.Pins["wiki"].Tools[0]
	}
	want := gateway.Pin{Name: "search", Digest: strings.Repeat("a", 24)}
	assert.Equal(t, want, pinOf(pinned))
	want.MutatesState, want.Risk = new(false), guard.RiskLow
	assert.Equal(t, want, pinOf(harmless+pinned))
}

func TestABudgetWarnsOfAnAgentThatIsNotThere(t *testing.T) {
	assert.Equal(t, "no agent bto is registered", newMesh().firstDifference(t, `budgets: {b: {limit: 5, per: day, agent: bto}}`).Warning)
	assert.Empty(t, newMesh().firstDifference(t, `budgets: {b: {limit: 5, per: day}}`).Warning)
}

func TestADiffKeepsTheDotsThatEndAPolicy(t *testing.T) {
	assert.Contains(t, newMesh().firstDifference(t, `policies: {p: {source: "// one\n// and so on...\n"}}`).Diff, "and so on...\n")
}

func TestRetentionThatAnotherApplyHasSetIsNotStoredAgain(t *testing.T) {
	m := newMesh()
	f, err := parse(SetupFile{Source: `retention: {calls: 30d}`})
	require.NoError(t, err)
	plan, err := f.plan(m.Mesh)
	require.NoError(t, err)
	for _, want := range []int{1, 0} {
		facts, err := plan.Retain(m.Ledger, m.Now)
		require.NoError(t, err)
		assert.Len(t, facts, want)
		m.store(facts...)
	}
}

func TestTooMuchAtOnceIsRefused(t *testing.T) {
	var source strings.Builder
	source.WriteString("triggers:\n")
	for i := range 1000 {
		fmt.Fprintf(&source, "  t%d: {source: github, target: a}\n", i)
		if i == 499 {
			_, err := newMesh().apply(source.String(), false)
			require.NoError(t, err)
		}
	}
	_, err := newMesh().apply(source.String(), false)
	assert.ErrorIs(t, err, fault.LimitReached)
}

var refused = map[string]string{
	"":                                 "is empty",
	"---\n# nothing\n":                 "is empty",
	"- a":                              "must be keys with values",
	"policies: {}\nbudget: {}":         "line 2: budget: is an unknown key; the keys are budgets, channels,",
	"budgets:\n  b:\n    Limit: 5":     "line 3: budgets.b.Limit: is an unknown key",
	"budgets:\n  b: {}\n  b: {}":       "line 3: budgets.b: is there twice",
	"budgets:\n  b:\n    per: day":     "line 2: budgets.b.limit: is required",
	"budgets:\n  b:\n    limit: 1,000": "line 3: budgets.b.limit: must be a number",
	"budgets:\n  a: &a {}\n  b: *a":    "line 3: budgets.b: is an alias",
	"servers: {s: {url: 'https://a.example', headers: {Authorization: ApiKey secret:key}}}": "servers.s.headers.Authorization: names no secret",
	"servers: {s: {command: [run], env: {A: 'secret: key'}}}":                               "servers.s.env.A: names no secret",
	"triggers:\n  t:\n    schedule: @daily":                                                 "line 3: has a value that begins with * or @",
	"channels:\n  c:\n    secret: *sesame":                                                  "line 3: has a value that begins with *",
	"channels:\n  c:\n    url: https://a.example?token=sesame":                              "line 3: channels.c.url: looks like a credential",
	"budgets:\n\tb: {}":                  "line 2: is indented with a tab",
	"budgets:\n---\n---\ntools:":         "has more than one document",
	"retention:\n  calls: 6m":            "line 2: retention.calls.age: ",
	"retention:\n  call: 6d":             "line 2: retention.call.kind: ",
	"servers:\n  s:\n    agents: bot":    "line 3: servers.s.agents: must be a list",
	"servers:\n  s:\n    agents: [bot]":  "line 2: servers.s.url: give either url or command",
	"triggers:\n  a.b: {source: bearer}": "line 2: triggers.a.b: has a dot",

	"tools:\n  T:\n    actions:\n      - action: a\n        risk: huge":                "line 5: tools.T.actions.0.risk: ",
	"tools:\n  T: {actions: [{action: a}]}\n  t: {actions: [{action: a}]}":             "line 3: tools.t: is there twice",
	"triggers:\n  t:\n    retry: {max_attempts: many}":                                 "line 3: triggers.t.retry.max_attempts: must be a whole number",
	"triggers:\n  t:\n    secret: sesame":                                              "line 3: triggers.t.secret: looks like a credential",
	"triggers:\n  t:\n    secret: secret:other":                                        `line 3: triggers.t.secret: there is no secret "other"`,
	"channels:\n  c:\n    url: https://a.example/T1/sesame0123456789":                  "line 3: channels.c.url: looks like a credential",
	"servers:\n  s:\n    url: https://a.example\n    headers: {X-Api-Key: sesame}":     "line 4: servers.s.headers.X-Api-Key: looks like a credential",
	"servers:\n  s:\n    command: [a]\n    pins:\n      look: {digest: ab}":            "line 5: servers.s.pins.look.digest: give at least",
	"servers: {s: {command: [a], pins: {look: {digest: aaaaaaaaaaaaaaaaaaaaaaaaaa}}}}": "needs an action of that name under tools.s",
}

func TestARefusalNamesItsLineAndQuotesNoSecret(t *testing.T) {
	for source, want := range refused {
		_, err := newMesh().apply(source, false)
		require.ErrorIs(t, err, fault.InvalidField, source)
		assert.Contains(t, err.Error(), want)
		assert.NotContains(t, err.Error(), "sesame")
	}
}

// Whatever is taken must come back from an export as it went in.
func FuzzSetupFile(f *testing.F) {
	f.Add(everything, "permit;\n")
	for source := range refused {
		f.Add(source, "\n a\u2028b\n\n")
	}
	f.Fuzz(func(t *testing.T, source, policy string) {
		m := newMesh()
		m.store(guard.PolicySet{Name: "given", Text: guard.Text{Source: strings.ToValidUTF8(policy, "")}})
		if _, err := m.apply(source, false); err != nil {
			require.ErrorAs(t, err, new(*fault.Error))
		}
		exported, _ := m.export(t)
		m.expect(t, exported, true)
	})
}
