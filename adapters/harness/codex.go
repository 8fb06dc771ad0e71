package harness

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/parley/parley/domain/codec"
)

// codexMode is a profile of codexConfig. In Codex's own mode read-only, a command could read any file without asking, such as the admin's token.
const codexMode = "permission-profile:parley"

const codexProgram = "codex-acp"

var codex = codingAgent{
	name: "codex", npmPackage: "@agentclientprotocol/codex-acp", command: []string{codexProgram},
	askingMode: codexMode,
	provider:   func(string) (provider, error) { return openAI, nil },
	configure:  configureCodex,
}

// codexConfig gives a command no terminal, since one that was allowed could then be typed into.
const codexConfig = `model_provider = "parley"
check_for_update_on_startup = false
web_search = "disabled"
analytics.enabled = false
feedback.enabled = false
agents.enabled = false
features = { apps = false, goals = false, multi_agent = false, plugins = false, unified_exec_tty = false }
model_providers.parley = { name = "Parley", base_url = "%s/v1", env_key = "PARLEY_HARNESS_KEY", stream_idle_timeout_ms = %d }
approval_policy = "on-request"
approvals_reviewer = "user"
default_permissions = "parley"
permissions.parley.filesystem.":minimal" = "read"
permissions.parley.filesystem.":workspace_roots" = { "." = "read" }
`

// codexGateway is in the file and not in the session's request, which could not say that the gateway asks policy itself.
const codexGateway = `[mcp_servers.%s]
url = "%s"
bearer_token_env_var = "PARLEY_HARNESS_KEY"
default_tools_approval_mode = "approve"
tool_timeout_sec = %d
required = true
`

func configureCodex(s surroundings) (settings, error) {
	if err := checkNoCodexFolder(s.dir); err != nil {
		return settings{}, err
	}
	config := fmt.Sprintf(codexConfig, s.url, longestWaitMS)
	if installed := codexInstall(s.command); installed != "" {
		config += fmt.Sprintf("permissions.parley.filesystem.%s = \"read\"\n", codec.Quote(installed))
	}
	if s.model != "" {
		config += fmt.Sprintf("model = %s\n", codec.Quote(s.model))
	}
	if s.hasTools {
		config += fmt.Sprintf(codexGateway, gatewayName, s.url+mcpPath, longestWaitMS/1000)
	}
	env := map[string]string{
		"CODEX_HOME": filepath.Join(s.home, ".codex"), "PARLEY_HARNESS_KEY": s.key, "INITIAL_AGENT_MODE": codexMode, "NO_BROWSER": "1",
	}
	return settings{env: env, files: map[string]string{".codex/config.toml": config}}, nil
}

// codexInstall returns the node_modules that Codex is in, or "". Its sandbox starts each command through its own program.
func codexInstall(command []string) string {
	name := codexProgram
	if at := slices.IndexFunc(command, func(word string) bool { return filepath.Base(word) == codexProgram }); at >= 0 {
		name = command[at]
	}
	program, err := exec.LookPath(name)
	if err != nil {
		return ""
	}
	above, _, found := strings.Cut(realPath("", program), "node_modules")
	if !found {
		return ""
	}
	return above + "node_modules"
}

// checkNoCodexFolder looks where Codex does: from the folder up to the root of its repository, if it is in one.
// Its adapter always trusts the project, whose settings can start programs and allow commands.
func checkNoCodexFolder(dir string) error {
	root := dir
	for !exists(filepath.Join(root, ".git")) {
		if root == filepath.Dir(root) {
			root = dir
			break
		}
		root = filepath.Dir(root)
	}
	for ; ; dir = filepath.Dir(dir) {
		if own := filepath.Join(dir, ".codex"); exists(own) {
			return failure(codeUnsafe, "Codex would obey %s, which can have it run commands without asking; work on a copy without that", own)
		}
		if dir == root {
			return nil
		}
	}
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
