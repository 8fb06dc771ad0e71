package harness

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	acp "github.com/coder/acp-go-sdk"
)

// gatewayName is the name of the MCP server that a coding agent is given.
const gatewayName = "parley"

// codingAgent is how one is started, and made to ask.
type codingAgent struct {
	name, npmPackage string
	command          []string
	// askingMode is the mode in which it asks before it changes anything.
	askingMode string
	// provider returns whose API it uses for a model.
	provider func(model string) (provider, error)
	// configure returns the settings that switch off all that would act, or reach the network, without asking.
	configure func(surroundings) (settings, error)
	// complete is for one whose requests for permission leave things out. It fills them in from the update that begins the tool.
	complete func(asked, begun toolCall) toolCall
}

// surroundings is what a coding agent is given to work with.
type surroundings struct {
	command          []string
	userEnv          map[string]string
	home, dir, model string
	// url is the local server's, and key opens that.
	url, key string
	hasTools bool
}

type settings struct {
	env map[string]string
	// files go in its home.
	files map[string]string
	// meta and servers go with the request for a session.
	meta    any
	servers []acp.McpServer
}

var codingAgents = []codingAgent{claudeCode, codex, openCode}

// Agents returns the names of the coding agents.
func Agents() (names []string) {
	for _, agent := range codingAgents {
		names = append(names, agent.name)
	}
	return names
}

func agentNamed(name string) (codingAgent, error) {
	at := slices.Index(Agents(), name)
	if at < 0 {
		return codingAgent{}, fmt.Errorf("there is no coding agent %q; there are %s", name, strings.Join(Agents(), ", "))
	}
	return codingAgents[at], nil
}

// locate finds the program from this process's folder, so that the folder to work in cannot supply it.
func (a codingAgent) locate(instead []string) ([]string, error) {
	command, advice := a.command, "; install it with: npm install -g "+a.npmPackage
	if len(instead) > 0 {
		command, advice = instead, ""
	}
	program, err := exec.LookPath(command[0])
	if err != nil {
		return nil, fmt.Errorf("the program %s was not found%s", command[0], advice)
	}
	program, err = filepath.Abs(program)
	return append([]string{program}, command[1:]...), err
}

func (s surroundings) mcpServers() []acp.McpServer {
	if !s.hasTools {
		return nil
	}
	headers := []acp.HttpHeader{{Name: "Authorization", Value: "Bearer " + s.key}}
	return []acp.McpServer{{Http: &acp.McpServerHttpInline{Type: "http", Name: gatewayName, Url: s.url + mcpPath, Headers: headers}}}
}

func (s settings) writeFiles(home string) error {
	for name, content := range s.files {
		path := filepath.Join(home, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return err
		}
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			return err
		}
	}
	return nil
}
