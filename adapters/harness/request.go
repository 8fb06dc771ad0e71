package harness

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/parley/parley/domain/codec"
)

const (
	// protocolVersion is that of the lines between an SDK and this package.
	protocolVersion = 1

	defaultMaxTurns       = 50
	defaultMaxTotalTokens = 2_000_000
	// defaultTimeout is less than that of a call, so that the function hears of it.
	defaultTimeout = 10 * time.Minute
	maxTimeout     = 720 * time.Hour
)

// request is what an SDK asks for.
type request struct {
	Protocol int    `json:"protocol"`
	URL      string `json:"url"`
	Token    string `json:"token"`
	CallID   string `json:"call_id"`
	Attempt  int    `json:"attempt"`
	// Step names the step that the SDK records the result as. It is the same on every run. Branch is inside it.
	Step   string `json:"step"`
	Branch string `json:"branch"`

	Task string `json:"task"`
	// Schema is absent where the answer is plain text.
	Schema  codec.Raw         `json:"schema"`
	Agent   string            `json:"agent"`
	Command []string          `json:"command"`
	Model   string            `json:"model"`
	Dir     string            `json:"dir"`
	Env     map[string]string `json:"env"`
	// Tools is nil for all that the gateway offers.
	Tools []string `json:"tools"`

	MaxTurns       int   `json:"max_turns"`
	MaxTotalTokens int64 `json:"max_total_tokens"`
	TimeoutMS      int64 `json:"timeout_ms"`
}

func parseRequest(line []byte) (request, error) {
	r := request{Agent: "claude-code", MaxTurns: defaultMaxTurns, MaxTotalTokens: defaultMaxTotalTokens, TimeoutMS: defaultTimeout.Milliseconds()}
	err := codec.Decode(line, &r)
	switch {
	case r.Protocol > protocolVersion:
		return r, errors.New("the SDK is newer than the parley command; upgrade that, or name another in PARLEY_BIN")
	case err != nil:
		return r, err
	case r.Protocol < 1 || r.URL == "" || r.CallID == "" || r.Attempt < 1 || r.Step == "":
		return r, errors.New("the request needs protocol, url, call_id, attempt and step")
	case strings.TrimSpace(r.Task) == "":
		return r, errors.New("the task is empty")
	case r.MaxTurns < 1 || r.MaxTotalTokens < 1:
		return r, errors.New("a limit of turns or of tokens must be at least 1")
	case r.TimeoutMS < 1 || r.TimeoutMS > maxTimeout.Milliseconds():
		return r, fmt.Errorf("the timeout must be from 1ms to %v", maxTimeout)
	}
	for name := range r.Env {
		if name == "" || strings.ContainsAny(name, "=\x00") {
			return r, fmt.Errorf("%q in env is not the name of a variable", name)
		}
	}
	r.Dir, err = realFolder(cmp.Or(r.Dir, "."))
	return r, err
}

// realFolder returns the absolute path without links, which is how policy is told of the paths in it.
func realFolder(dir string) (string, error) {
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return "", fmt.Errorf("there is no folder %q to work in", dir)
	}
	absolute, err := filepath.Abs(dir)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(absolute)
}

func (r request) timeout() time.Duration { return time.Duration(r.TimeoutMS) * time.Millisecond }
