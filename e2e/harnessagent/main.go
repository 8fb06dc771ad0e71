// Command harnessagent is the agent bot, whose functions hand a task to a coding agent. The files beside it are the same in the other SDKs.
package main

import (
	"context"
	"time"

	"github.com/parley/parley/sdk/go/agent"
)

type job struct {
	Task      string               `json:"task"`
	Options   agent.HarnessOptions `json:"options"`
	TimeoutMS int                  `json:"timeout_ms,omitzero"`
	// Confirm has it ask a person afterwards, and so stay open for a rerun.
	Confirm bool `json:"confirm,omitzero"`
}

type verdict struct {
	Summary string `json:"summary"`
	Count   int64  `json:"count"`
}

func work[T any](ctx context.Context, j job) (agent.HarnessResult[T], error) {
	j.Options.Timeout = time.Duration(j.TimeoutMS) * time.Millisecond
	result, err := agent.Harness[T](ctx, j.Task, j.Options)
	if err == nil && j.Confirm {
		_, err = agent.Pause(ctx, "Is that right?", nil)
	}
	return result, err
}

func main() {
	a := agent.New("bot")
	a.ClaimTTL = 2 * time.Second
	agent.Reasoner(a, "typed", work[verdict])
	agent.Reasoner(a, "text", work[string])
	a.Main()
}
