package agent

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/parley/parley/sdk/go/client"
	"github.com/parley/parley/sdk/go/internal/wire"
)

// maxRecordedBytes is the largest result of a tool, or of a use of memory, that is sent to be recorded.
// The work counts as done without it.
const maxRecordedBytes = 1 << 20

// Step does some work and records its result or its error, or returns what an earlier run recorded. An error that ends the
// attempt is not kept, so the next one does the work again. The name must differ from those of the steps beside it, and
// work must use the context that it is given. Outside a call it just does the work.
func Step[T any](ctx context.Context, name string, work func(context.Context) (T, error)) (T, error) {
	r, inCall := callOf(ctx)
	if !inCall {
		return work(ctx)
	}
	key, err := r.identify(ctx, name)
	if err != nil {
		return *new(T), err
	}
	if _, taken := r.journal.named.LoadOrStore(key, nil); taken {
		return *new(T), fmt.Errorf("there is a step %q already; give each a name of its own", name)
	}
	var caller string
	result, err := recorded(ctx, r, "step", key, func(inside context.Context) (T, error) {
		caller = scopeOf(inside).owner
		return work(inside)
	})
	if caller == "" {
		caller = goroutine()
	}
	scopeOf(ctx).noteStep(caller, key)
	if err != nil {
		r.journal.named.Delete(key)
	}
	return result, err
}

// RepeatableStep is Step for work whose name says all that is asked, such as a query. Several may share that name.
func RepeatableStep[T any](ctx context.Context, name string, work func(context.Context) (T, error)) (T, error) {
	r, inCall := callOf(ctx)
	if !inCall {
		return work(ctx)
	}
	key, err := r.key(ctx, name)
	if err != nil {
		return *new(T), err
	}
	return recorded(ctx, r, "step", key, work)
}

// recorded does work and records it under a name, or returns what an earlier run recorded. In a handler it just does the work.
func recorded[T any](ctx context.Context, r *run, kind, name string, work func(context.Context) (T, error)) (result T, err error) {
	if r.CallID == "" {
		return work(ctx)
	}
	if kind == "step" || kind == "model" {
		r.journal.markErrorsHandled()
	}
	var stored json.RawMessage
	try, entry, found := r.journal.recall(name)
	if found {
		stored, err = r.replay(ctx, entry)
	} else {
		step := client.Step{Name: name, Kind: kind, Try: try, Attempt: r.Attempt, Branch: branchOf(ctx)}
		stored, err = r.record(ctx, step, func(ctx context.Context) (any, error) { return work(ctx) })
	}
	if err != nil {
		return result, r.journal.noteError(name, err)
	}
	// The first run too gets the result through JSON, so that every run sees the same value.
	return wire.As[T](stored)
}

func (r *run) replay(ctx context.Context, entry client.JournalEntry) (_ json.RawMessage, err error) {
	step := client.Step{Result: entry.Result, Error: entry.Error}
	if entry.Encloses || step.Result == nil && step.Error == nil {
		if step, err = r.api.ReadStep(ctx, r.CallID, entry.Name, entry.Try); err != nil {
			return nil, err
		}
	}
	if step.Error != nil {
		return nil, revive(step.Error)
	}
	return step.Result, nil
}

func (r *run) record(ctx context.Context, step client.Step, work func(context.Context) (any, error)) (json.RawMessage, error) {
	inside := below(step.Branch, step.Name)
	defer r.working(inside)()
	result, err := work(within(ctx, inside, step.Name))
	if err != nil {
		r.recordFailure(ctx, step, err)
		return nil, err
	}
	encoded, err := wire.Encode(result)
	if err != nil {
		r.recordFailure(ctx, step, err)
		return nil, err
	}
	if step.Kind == "memory" && len(encoded) > maxRecordedBytes {
		return encoded, nil
	}
	done := step
	done.Result = encoded
	done.Try = 0
	kept, err := r.writeStep(ctx, done)
	if err != nil {
		// The function may go on from a result that was too large, and a rerun must go the same way.
		r.recordFailure(ctx, step, err)
	}
	return kept.Result, err
}

func (r *run) recordFailure(ctx context.Context, step client.Step, err error) {
	if client.Temporary(err) || r.stopped() {
		// An outage or a stop says nothing of the work, so a later run must do it again.
		r.journal.uncount(step.Name)
		return
	}
	step.Error = preserve(err)
	// If it cannot be kept, the function's own error is still the one to tell.
	_, _ = r.writeStep(ctx, step)
}

func (r *run) writeStep(ctx context.Context, step client.Step) (client.Step, error) {
	return retryThroughOutage(ctx, r, func(ctx context.Context) (client.Step, error) { return r.api.WriteStep(ctx, r.CallID, step) })
}

// retryThroughOutage is for the request that records work which is done. It goes on past the end of ctx,
// for as long as the agent runs, since work that is not recorded would be done again. r may be nil.
func retryThroughOutage[T any](ctx context.Context, r *run, request func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(client.WithKey(ctx, "")))
	defer cancel()
	if r != nil {
		defer context.AfterFunc(r.work, cancel)()
	}
	answer, err := request(ctx)
	for isOutage(err) && sleep(ctx, reconnectPause) {
		answer, err = request(ctx)
	}
	return answer, err
}
