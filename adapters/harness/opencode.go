package harness

import (
	"fmt"
	"strings"

	"github.com/parley/parley/domain/codec"
)

var openCode = codingAgent{
	name: "opencode", npmPackage: "opencode-ai", command: []string{"opencode", "acp"},
	askingMode: "build",
	provider: func(model string) (provider, error) {
		prefix, name, _ := strings.Cut(model, "/")
		if p, known := openCodeProviders[prefix]; known && name != "" {
			return p, nil
		}
		return provider{}, fmt.Errorf("OpenCode needs a model written anthropic/NAME, openai/NAME or openai-compatible/NAME, not %q", model)
	},
	configure: configureOpenCode,
}

// openCodeProviders are named as the libraries are that OpenCode has built in.
var openCodeProviders = map[string]provider{"anthropic": anthropic, "openai": openAI, "openai-compatible": openAI}

// openCodeConfig is text because the order of the permissions matters: the last that matches holds.
const openCodeConfig = `{
	"model": %[1]s, "enabled_providers": ["%[2]s"],
	"provider": {"%[2]s": {
		"npm": "@ai-sdk/%[2]s", "models": {%[3]s: {}},
		"options": {"baseURL": "%[4]s/v1", "apiKey": "%[5]s", "timeout": false}
	}},
	"share": "disabled", "autoupdate": false, "snapshot": false, "lsp": false, "formatter": false,
	"agent": {"title": {"disable": true}},
	"experimental": {"mcp_timeout": %[6]d},
	"permission": {
		"*": "ask",
		"read": {"*": "allow", "*.env": "ask", "*.env.*": "ask"}, "glob": "allow", "grep": "allow", "todowrite": "allow",
		"%[7]s_*": "allow",
		"webfetch": "deny", "websearch": "deny", "task": "deny", "skill": "deny", "question": "deny"
	}
}`

func configureOpenCode(s surroundings) (settings, error) {
	prefix, name, _ := strings.Cut(s.model, "/")
	env := map[string]string{
		"OPENCODE_CONFIG_CONTENT": fmt.Sprintf(openCodeConfig, codec.Quote(s.model), prefix, codec.Quote(name), s.url, s.key, longestWaitMS, gatewayName),
		// The folder's own settings could allow tools and load plugins.
		"OPENCODE_DISABLE_PROJECT_CONFIG":  "1",
		"OPENCODE_PURE":                    "1",
		"OPENCODE_DISABLE_DEFAULT_PLUGINS": "1",
		"OPENCODE_DISABLE_AUTOUPDATE":      "1",
		"OPENCODE_DISABLE_MODELS_FETCH":    "1",
		"OPENCODE_DISABLE_LSP_DOWNLOAD":    "1",
		// It serves its own API on loopback, through which anyone could answer its questions.
		"OPENCODE_SERVER_PASSWORD": s.key,
	}
	// It has no switch for the download of its library for plugins, but skips that if it finds these.
	files := map[string]string{
		".config/opencode/node_modules/.keep": "",
		".config/opencode/package-lock.json":  `{"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}}`,
	}
	return settings{env: env, files: files, servers: s.mcpServers()}, nil
}
