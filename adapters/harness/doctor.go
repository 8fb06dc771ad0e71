package harness

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	acp "github.com/coder/acp-go-sdk"
)

const doctorTimeout = 2 * time.Minute

// Diagnosis says whether a coding agent can be used.
type Diagnosis struct {
	Agent   string `json:"agent"`
	Program string `json:"program,omitzero"`
	Version string `json:"version,omitzero"`
	// Mode is the one that asks, if that was seen to take.
	Mode     string   `json:"mode,omitzero"`
	Problems []string `json:"problems"`
}

// Diagnose starts a coding agent as a run would, opens a session and sets its mode. It asks no model.
func Diagnose(ctx context.Context, name string) (Diagnosis, error) {
	agent, err := agentNamed(name)
	if err != nil {
		return Diagnosis{}, err
	}
	d := Diagnosis{Agent: name}
	for _, problem := range []error{d.open(ctx, agent), checkKey(agent)} {
		if problem != nil {
			d.Problems = append(d.Problems, problem.Error())
		}
	}
	return d, nil
}

// trialModels has one for each provider. Only OpenCode looks at the name before it is prompted.
var trialModels = []string{"anthropic/none", "openai/none"}

func checkKey(agent codingAgent) error {
	var problems []string
	for _, model := range trialModels {
		provider, err := agent.provider(model)
		if err != nil {
			return err
		}
		if _, err = provider.fromEnv(); err == nil {
			return nil
		}
		problems = append(problems, err.Error())
	}
	return errors.New(strings.Join(slices.Compact(problems), ", and "))
}

func (d *Diagnosis) open(ctx context.Context, agent codingAgent) error {
	command, err := agent.locate(nil)
	if err != nil {
		return err
	}
	d.Program = command[0]
	ctx, cancel := context.WithTimeoutCause(ctx, doctorTimeout, errors.New("it did not open a session in "+doctorTimeout.String()))
	defer cancel()
	home, err := os.MkdirTemp("", "parley-doctor-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(home)
	dir, err := os.MkdirTemp(home, "work-")
	if err != nil {
		return err
	}
	local, err := serveLocally(ctx, http.NotFoundHandler())
	if err != nil {
		return err
	}
	defer local.close()
	refuse := func(_ context.Context, method string, _ json.RawMessage) (any, *acp.RequestError) {
		return nil, acp.NewMethodNotFound(method)
	}
	given := surroundings{command: command, home: home, dir: dir, model: trialModels[0], url: local.url, key: local.key}
	s, err := startAgent(agent, given, refuse, func([]byte) {})
	if err != nil {
		return err
	}
	defer s.process.Stop()
	err = s.open(ctx, "")
	d.Version = s.version
	if err == nil {
		d.Mode = agent.askingMode
	}
	return err
}
