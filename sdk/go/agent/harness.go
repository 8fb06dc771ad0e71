package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/parley/parley/sdk/go/client"
	"github.com/parley/parley/sdk/go/internal/schema"
	"github.com/parley/parley/sdk/go/internal/wire"
)

// harnessStopGrace is what the parley command gets to stop its coding agent, before it is killed.
const harnessStopGrace = 10 * time.Second

// HarnessOptions says which coding agent gets a task, and within what limits. Each field may be left out.
type HarnessOptions struct {
	// Agent is claude-code, which is the default, codex or opencode.
	Agent string `json:"agent,omitzero"`
	// Model is otherwise left to the coding agent. OpenCode needs one, written provider/name.
	Model string `json:"model,omitzero"`
	// Dir is the folder to work in, by default this process's.
	Dir string `json:"dir,omitzero"`
	// Tools has those of the gateway that it gets, each a server or server.tool. With nil it gets all that the agent may use.
	Tools []string `json:"tools,omitzero"`
	// Env has further variables for it. Its shell can read them, so give no credential.
	Env map[string]string `json:"env,omitzero"`
	// Command starts it in place of the usual program.
	Command []string `json:"command,omitzero"`

	// MaxTurns limits its requests to the model. The default is 50.
	MaxTurns int `json:"max_turns,omitzero"`
	// MaxTotalTokens stops it once those have used that many, in and out. The default is 2,000,000.
	MaxTotalTokens int64 `json:"max_total_tokens,omitzero"`
	// Timeout stands still while it waits for a person. The default is ten minutes.
	Timeout time.Duration `json:"-"`
}

// HarnessResult is a coding agent's answer, and what it took.
type HarnessResult[T any] struct {
	Answer       T      `json:"answer"`
	Turns        int    `json:"turns"`
	InputTokens  int64  `json:"input_tokens"`
	OutputTokens int64  `json:"output_tokens"`
	SessionID    string `json:"session_id"`
}

// harnessRequest is the line that `parley harness run` reads.
type harnessRequest struct {
	HarnessOptions
	client.Place
	Protocol  int    `json:"protocol"`
	URL       string `json:"url"`
	Token     string `json:"token"`
	CallID    string `json:"call_id"`
	Step      string `json:"step"`
	Task      string `json:"task"`
	Schema    any    `json:"schema,omitzero"`
	TimeoutMS int64  `json:"timeout_ms,omitzero"`
}

// Harness hands a task to a coding agent, and returns an answer that fits the schema of T, or for a string its last message.
// Each permission that the coding agent asks for is an action of the call, and its progress is the call's output.
// A later run goes on with its session, or gets the recorded result. An error of the coding agent's is a *client.Failure.
func Harness[T any](ctx context.Context, task string, options HarnessOptions) (result HarnessResult[T], err error) {
	r, inCall := callOf(ctx)
	if !inCall {
		return result, errOutside
	}
	request := harnessRequest{HarnessOptions: options, Protocol: 1, URL: r.api.URL, Token: r.api.Token, CallID: r.CallID, Task: task}
	if options.Timeout != 0 {
		request.TimeoutMS = cmp.Or(options.Timeout.Milliseconds(), 1)
	}
	if _, isText := any(&result.Answer).(*string); !isText {
		if request.Schema, err = schema.For[T](); err != nil {
			return result, err
		}
	}
	if request.Step, err = r.key(ctx, "harness", task, request.Schema); err != nil {
		return result, err
	}
	stored, err := recorded(ctx, r, "step", request.Step, func(ctx context.Context) (json.RawMessage, error) {
		request.Place = r.place(ctx)
		return r.runHarness(ctx, request)
	})
	if err != nil {
		return result, err
	}
	return wire.As[HarnessResult[T]](stored)
}

// runHarness keeps the command's input open for as long as the work is wanted.
func (r *run) runHarness(ctx context.Context, request harnessRequest) (json.RawMessage, error) {
	line, err := wire.Encode(request)
	if err != nil {
		return nil, err
	}
	var stderr strings.Builder
	cmd := exec.CommandContext(ctx, cmp.Or(os.Getenv("PARLEY_BIN"), "parley"), "harness", "run")
	input, errInput := cmd.StdinPipe()
	output, errOutput := cmd.StdoutPipe()
	if err := errors.Join(errInput, errOutput); err != nil {
		return nil, err
	}
	cmd.Stderr, cmd.Cancel, cmd.WaitDelay = &stderr, input.Close, harnessStopGrace
	if err := cmd.Start(); err != nil {
		message := fmt.Sprintf("a harness needs the parley command, on PATH or in PARLEY_BIN: %v", err)
		return nil, cmp.Or(context.Cause(ctx), error(&client.Failure{Code: "harness_setup", Message: message}))
	}
	_, _ = input.Write(append(line, '\n')) // A command that has not read it says why.
	last := r.followHarness(ctx, output)
	input.Close()
	errExit := cmd.Wait()
	switch {
	case last.Result != nil:
		return last.Result, nil
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case last.Error != nil:
		return nil, last.Error
	default:
		message := fmt.Sprintf("parley harness run ended without an answer (%v): %.1000s", errExit, stderr.String())
		return nil, &client.Failure{Code: "harness_crashed", Message: message, Retryable: true}
	}
}

type harnessEvent struct {
	Output  string          `json:"output"`
	Waiting *bool           `json:"waiting"`
	Result  json.RawMessage `json:"result"`
	Error   *client.Failure `json:"error"`
}

// followHarness returns the event that ends the work, or a zero one if none came.
func (r *run) followHarness(ctx context.Context, output io.Reader) harnessEvent {
	endWait := func() {}
	defer func() { endWait() }()
	for events := json.NewDecoder(output); ; {
		var e harnessEvent
		if err := events.Decode(&e); err != nil {
			return harnessEvent{}
		}
		switch {
		case e.Result != nil || e.Error != nil:
			return e
		case e.Waiting != nil:
			endWait()
			endWait = func() {}
			if *e.Waiting {
				endWait = r.waiting(ctx)
			}
		default:
			_ = Emit(ctx, e.Output) // Output that is left out is no reason to stop.
		}
	}
}
