// Package commands is what an agent can do over a connection that has no routes. WebSocket, gRPC and AMQP share it.
// Bodies and results are those of the REST routes, with what a route has in its path as a field of the body.
package commands

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/handlers/command"
	"github.com/parley/parley/handlers/directory"
)

const commandPage = 100

type (
	aboutCall struct {
		CallID string `json:"call_id"`
	}
	noBody struct{}
)

// runner starts a command. Only one that stands by itself is given time to wait.
type runner func(ctx context.Context, by command.Caller, body codec.Raw, wait time.Duration) command.Pending[any]

// Table has the commands by name. Each feature adds its own before the first is dispatched.
type Table struct {
	callers *directory.Directory
	byName  map[string]runner
	// waiting has those that Request runs otherwise.
	waiting map[string]runner
}

// NewTable returns one that is empty.
func NewTable(callers *directory.Directory) *Table {
	return &Table{callers: callers, byName: map[string]runner{}, waiting: map[string]runner{}}
}

func add[B, R any](t *Table, name string, run func(context.Context, command.Caller, B) command.Pending[R]) {
	t.byName[name] = decoding(func(ctx context.Context, by command.Caller, body B, _ time.Duration) command.Pending[R] {
		return run(ctx, by, body)
	})
}

func decoding[B, R any](run func(context.Context, command.Caller, B, time.Duration) command.Pending[R]) runner {
	return func(ctx context.Context, by command.Caller, encoded codec.Raw, wait time.Duration) command.Pending[any] {
		var body B
		if len(encoded) > 0 {
			if err := codec.Decode(encoded, &body); err != nil {
				return command.Refused[any](err)
			}
		}
		return command.Untyped(run(ctx, by, body, wait))
	}
}

// Has reports whether there is a command of that name.
func (t *Table) Has(name string) bool { return t.byName[name] != nil }

// Dispatch starts one command of a connected agent, after checking that the agent is still allowed in.
func (t *Table) Dispatch(ctx context.Context, by command.Caller, name string, body codec.Raw) command.Pending[any] {
	return t.start(ctx, by, name, t.byName[name], body, 0)
}

// Request is Dispatch for a command that holds up no other, and so may wait as its route would.
func (t *Table) Request(ctx context.Context, by command.Caller, name string, body codec.Raw, wait time.Duration) command.Pending[any] {
	if run, waits := t.waiting[name]; waits {
		return t.start(ctx, by, name, run, body, wait)
	}
	if wait > 0 {
		return command.Refused[any](fault.InvalidField.At("wait", "is only for %s", namesOf(t.waiting)))
	}
	return t.Dispatch(ctx, by, name, body)
}

func (t *Table) start(ctx context.Context, by command.Caller, name string, run runner, body codec.Raw, wait time.Duration) command.Pending[any] {
	if run == nil {
		return command.Refused[any](fault.InvalidField.At("command", "%.40q is not one of %s; an agent's WebSocket also takes credit", name, namesOf(t.byName)))
	}
	var err error
	if by.Principal, err = t.callers.Confirm(ctx, by.Principal); err != nil {
		t.callers.NoteRefusal(name, err)
		return command.Refused[any](by.Pipeline.Note(err))
	}
	return run(ctx, by, body, wait)
}

func namesOf(commands map[string]runner) string {
	return strings.Join(slices.Sorted(maps.Keys(commands)), ", ")
}
