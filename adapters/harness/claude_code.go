package harness

import "strconv"

var claudeCode = codingAgent{
	name: "claude-code", npmPackage: "@agentclientprotocol/claude-agent-acp", command: []string{"claude-agent-acp"},
	askingMode: "default",
	provider:   func(string) (provider, error) { return anthropic, nil },
	configure:  configureClaudeCode,
}

func configureClaudeCode(s surroundings) (settings, error) {
	env := map[string]string{
		"ANTHROPIC_BASE_URL": s.url,
		"ANTHROPIC_API_KEY":  s.key,
		"ANTHROPIC_MODEL":    s.model,
		// Both kinds of request can wait for a person.
		"API_TIMEOUT_MS":                    strconv.Itoa(longestWaitMS),
		"MCP_TOOL_TIMEOUT":                  strconv.Itoa(longestWaitMS),
		"CLAUDE_CODE_MCP_TOOL_IDLE_TIMEOUT": strconv.Itoa(longestWaitMS),

		"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
		"CLAUDE_CODE_DISABLE_AUTO_MEMORY":          "1",
		// A command in the background would have no outcome.
		"CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",
		// A cd needs no permission, and would move later commands from the folder that policy is told of.
		"CLAUDE_BASH_MAINTAIN_PROJECT_WORKING_DIR": "1",
		// Without this, @/etc/passwd in a task would be read without a question.
		"CLAUDE_CODE_DISABLE_FILE_MENTIONS": "1",
		// The base URL may be that of a proxy which lacks them.
		"CLAUDE_CODE_DISABLE_EXPERIMENTAL_BETAS": "1",
	}
	options := map[string]any{
		// The folder's own settings could allow tools, run hooks and start MCP servers.
		"settingSources":                  []string{},
		"strictMcpConfig":                 true,
		"allowDangerouslySkipPermissions": false,
		"tools":                           []string{"Bash", "Read", "Edit", "Write", "NotebookEdit", "Glob", "Grep"},
		// The gateway asks policy itself.
		"allowedTools": []string{"mcp__" + gatewayName},
	}
	return settings{env: env, meta: map[string]any{"claudeCode": map[string]any{"options": options}}, servers: s.mcpServers()}, nil
}
