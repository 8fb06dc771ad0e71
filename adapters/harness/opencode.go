package harness

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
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
	// Its request has neither the folder of a command nor the file of a read.
	complete: func(asked, begun toolCall) toolCall {
		asked.workdir = codec.ObjectOf(codec.Raw(begun.Input)).Text("workdir")
		if len(asked.Locations) == 0 {
			asked.Locations = begun.Locations
		}
		return asked
	},
}

// openCodeProviders are named as the libraries are that OpenCode has built in.
var openCodeProviders = map[string]provider{"anthropic": anthropic, "openai": openAI, "openai-compatible": openAI}

var notPlain = regexp.MustCompile(`[^A-Za-z0-9._-]+`)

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
		"*": "ask", %[8]s, "todowrite": "allow", "%[7]s_*": "allow",
		"webfetch": "deny", "websearch": "deny", "task": "deny", "skill": "deny", "question": "deny"
	}
}`

func configureOpenCode(s surroundings) (settings, error) {
	prefix, name, _ := strings.Cut(s.model, "/")
	config := fmt.Sprintf(openCodeConfig, codec.Quote(s.model), prefix, codec.Quote(name), s.url, s.key, longestWaitMS, gatewayName, readPermissions(s.dir))
	env := map[string]string{
		"OPENCODE_CONFIG_CONTENT": config,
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

// readPermissions lets OpenCode read its folder, but has it ask for a link that leads out of that, which it would take for its own.
func readPermissions(dir string) string {
	read, grep, glob := []string{`"*": "allow"`, `"*.env": "ask"`, `"*.env.*": "ask"`}, "allow", "allow"
	names, areAll := linksOutOf(dir)
	for _, name := range names {
		// Braces in a name would have OpenCode fill in a file or a variable.
		read = append(read, fmt.Sprintf(`"*%[1]s": "ask", "*%[1]s/*": "ask"`, notPlain.ReplaceAllString(name, "*")))
	}
	if !areAll {
		read, glob = []string{`"*": "ask"`}, "ask"
	}
	if !areAll || len(names) > 0 {
		grep = "ask"
	}
	// Without ripgrep, its first search would download that and run it.
	if _, err := exec.LookPath("rg"); err != nil {
		grep, glob = "deny", "deny"
	}
	return fmt.Sprintf(`"read": {%s}, "grep": %q, "glob": %q`, strings.Join(read, ", "), grep, glob)
}

// linksOutOf returns the last part of the name of each. It reports false if those may not be all the ways out.
func linksOutOf(dir string) (names []string, areAll bool) {
	const maxLinks, maxFiles = 100, 1_000_000
	files := 0
	err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		files++
		if err != nil || files > maxFiles || len(names) > maxLinks {
			return cmp.Or(err, errors.New("there are too many"))
		}
		if entry.Type()&fs.ModeSymlink == 0 {
			return nil
		}
		// A link that leads nowhere here may lead somewhere for another process, as those into /proc do.
		target, _ := filepath.EvalSymlinks(path)
		leadsOut := !strings.HasPrefix(target+separator, dir+separator)
		leadsUp := strings.Count(target, separator) < strings.Count(path, separator)
		if info, err := os.Stat(path); err == nil && info.IsDir() && (leadsOut || leadsUp) {
			return errors.New("OpenCode would judge link/../file as a file beside the link, and read one beside its target")
		}
		if leadsOut && !slices.Contains(names, entry.Name()) {
			names = append(names, entry.Name())
		}
		return nil
	})
	return names, err == nil
}
