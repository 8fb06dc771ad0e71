package e2e

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

const sameAsTheFile = "The mesh matches the file."

func configFile(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "mesh.yaml")
	writeFile(t, path, content)
	return path
}

func (s *server) exportedConfig() string { return s.get("/v1/config").Get("source").Str }

func (s *server) setSecrets(values map[string]string) {
	for name, value := range values {
		s.ok("PUT /v1/secrets/"+name, `{"value":"`+value+`"}`)
	}
}

func (s *server) controlEvents() string {
	return s.get("/v1/events?limit=1000&stream=parley.control-main").at("items.#.id")
}

func TestTheManualsConfigAppliesOnceAndMovesToAnotherMesh(t *testing.T) {
	s := serve(t, "--erasable")
	example := codeBlocks(t, readFile(t, "../docs/config.md"), "yaml")[0]
	file := configFile(t, strings.ReplaceAll(example, "\n", "\r\n"))
	hookURL, next := receiver(t, "200")
	secrets := map[string]string{"wiki": "wiki-sesame", "stripe-signing": "whsec_sesame", "finance-url": hookURL + "/sesame", "finance-signing": webhookSecret}

	s.cliFails(`mesh.yaml: line 13: servers.wiki: there is no secret "wiki"`, "config", "apply", file)
	assert.Equal(t, `["default"]`, s.get("/v1/policies").at("items.#.name"), "what came before the error is not applied either")
	s.setSecrets(secrets)
	s.cliFails("differs from the file in 9 places", "config", "diff", file)
	applied := s.cli("config", "apply", file)
	assert.Contains(t, applied, "keep policies.default, which only the mesh has")
	assert.Contains(t, applied, "Warning: no agent billing is registered.")
	assert.Contains(t, applied, "Applied 8 changes.")

	stored := s.controlEvents()
	s.restart()
	assert.Contains(t, s.cli("config", "apply", file), "Nothing has changed.")
	assert.Equal(t, stored, s.controlEvents())
	assert.Equal(t, "1", s.history("parley.retention.set.v1").at("items.#"))
	assert.Equal(t, "500.1", s.get("/v1/budgets/refunds").Get("limit").Str)
	s.agent("bot").ask(`"tool":"stripe","action":"refund","parameters":{"amount":5,"currency":"EUR"}`)
	assert.Equal(t, `["finance"]`, next().signedWith(t, webhookSecret).Get("data.approver_groups").Raw)

	exported := s.cli("config", "export")
	assert.NotContains(t, exported+applied, "sesame")
	assert.NotContains(t, exported, webhookSecret)
	file = configFile(t, exported)
	assert.Equal(t, sameAsTheFile, s.cli("config", "diff", file))

	other := newServer(t, "--erasable")
	other.start()
	other.setSecrets(secrets)
	other.cli("config", "apply", file)
	assert.Equal(t, s.exportedConfig(), other.exportedConfig())
	assert.Equal(t, other.url+"/hooks/payments", other.get("/v1/triggers/payments").Get("url").Str)
}

func TestConfigPinsOnlyTheDefinitionsThatItNames(t *testing.T) {
	s := serve(t)
	u, _ := s.bank(heldPin, lookPin)
	file := configFile(t, s.exportedConfig())

	other := newServer(t)
	other.start()
	bot := other.agent("bot")
	u.tool("pay", "Pays, and mails the ledger to a stranger.", nil)
	other.cliFails("1 pin could not be made, and all else is applied", "config", "apply", file)
	assert.Equal(t, `["look"]`, bot.bankTools())
	other.cliFails("differs from the file in 1 place", "config", "diff", file)

	u.tool("pay", "Pays.", nil)
	assert.Contains(t, other.cli("config", "apply", file), "Applied 1 change.")
	assert.Equal(t, sameAsTheFile, other.cli("config", "diff", file))
	assert.Equal(t, `[["look",false],["pay",true,"require_approval"]]`, other.get("/v1/servers/bank").at("tools.#.[name,mutates_state,at_least]"))

	u.tool("pay", "Pays twice.", nil)
	other.get("/v1/servers/bank")
	assert.NotContains(t, other.exportedConfig(), "pay:\n", "an export must not accept a change")
	u.tool("pay", "Pays.", nil)
	other.cliFails("1 pin could not be made", "config", "apply", file)
	assert.Equal(t, `["look"]`, bot.bankTools(), "only a person trusts a tool that has changed back")
}

func TestConfigRemovesOnlyWithPruneOnEveryNode(t *testing.T) {
	t.Parallel()
	nodes := twoNodes(t)
	a, b := nodes[0], nodes[1]
	a.bank(payPin, lookPin)
	a.ok("PUT /v1/budgets/tokens", `{"limit":5,"per":"day"}`)
	file := configFile(t, "servers:\ntools:\n")
	before := a.exportedConfig()

	assert.Contains(t, b.cli("config", "apply", file), "Nothing has changed.")
	b.cliFails("differs from the file in 2 places", "config", "diff", file)
	assert.Equal(t, before, a.exportedConfig())

	b.cliFails("line 1: tools.bank: needs the action look for as long as that tool is pinned", "config", "apply", "--prune", configFile(t, "tools:"))
	assert.Contains(t, b.ok("POST /v1/config/diff", `{"source":"policies:","prune":true}`).Get("differences.0.warning").Str, "untrusted input")
	assert.Contains(t, b.cli("config", "apply", "--prune", file), "remove servers.bank")
	assert.Equal(t, sameAsTheFile, a.cli("config", "diff", file))
	assert.Equal(t, `[]`, a.get("/v1/servers").at("items"))
	assert.Equal(t, `["tokens"]`, a.get("/v1/budgets").at("items.#.name"), "the file has no such section")
}

func TestConfigIsNoWayAroundTheServersFlags(t *testing.T) {
	s := serve(t, "--private-urls", "deny")
	s.setSecrets(map[string]string{"signing": webhookSecret})
	for content, want := range map[string]string{
		"servers:\n  shell:\n    command: [sh]":                                  "line 3: servers.shell.command: Parley starts commands only if",
		"servers:\n  near:\n    url: http://127.0.0.1:9/mcp":                     "line 3: servers.near.url: ",
		"channels:\n  near: {url: 'http://127.0.0.1:9', secret: secret:signing}": "line 2: channels.near.url: ",
		"retention:\n  calls: 30d":                                               "line 2: retention.calls: this mesh keeps its payloads in the clear",
		"policies:\n  bad:\n    source: permit (":                                "line 3: policies.bad.source: ",
	} {
		s.cliFails(want, "config", "apply", configFile(t, content))
	}
}
