package handlers

import (
	"context"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/call"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
)

// RecordStep keeps a result for a call's later attempts, and returns the one that stands.
func (a *App) RecordStep(ctx context.Context, by Caller, id string, step call.Step) (call.Step, error) {
	// Its name makes a repeat harmless.
	by.Key = ""
	_, err := a.submitToCall(ctx, id, command[call.Tree]{by: by, decide: func(t *turn[call.Tree]) ([]event.Fact, error) {
		return t.state.Step(by.Principal, id, step, a.config.MaxEventBytes)
	}})(ctx)
	if err != nil {
		return call.Step{}, err
	}
	return a.Step(ctx, by, id, step.Name)
}

// Step returns one that was recorded. It is the agent's working, which its caller does not see.
func (a *App) Step(ctx context.Context, by Caller, id, name string) (call.Step, error) {
	tree, err := a.treeFor(ctx, by.Principal, id)
	if err != nil {
		return call.Step{}, err
	}
	ref, recorded := tree.Call(id).StepAt(name)
	if !recorded || by.NeedSelfOr(tree.Call(id).AgentID, access.ReadAll) != nil {
		return call.Step{}, fault.NotFound.At("name", "the call has no step %.200q", name)
	}
	stepped, err := factAt[call.Stepped](ctx, a.store, ref)
	return stepped.Step, err
}
