package handlers

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/mesh"
	"github.com/parley/parley/domain/preference"
	"github.com/parley/parley/projections"
)

// commandFunc takes a command's JSON body from the agent with that id.
type commandFunc func(ctx context.Context, a *App, by Caller, id string, body codec.Raw) Pending[any]

type (
	publishBody struct {
		Address string    `json:"address"`
		Event   codec.Raw `json:"event"`
	}
	respondBody struct {
		CorrelationID string `json:"correlation_id"`
		preference.Response
	}
	discoveryBody struct {
		Capability string `json:"capability"`
		Status     string `json:"status"`
		After      string `json:"after"`
	}
	noBody struct{}
)

const discoveryPage = 100

// commands is what an agent can do over a connection that has no routes. Bodies
// and results are those of the REST routes.
var commands = map[string]commandFunc{
	"send": withBody(func(ctx context.Context, a *App, by Caller, _ string, letter mesh.Letter) Pending[Sent] {
		return a.Send(ctx, by, letter)
	}),
	"publish": withBody(func(ctx context.Context, a *App, by Caller, _ string, body publishBody) Pending[Sent] {
		if body.Event == nil {
			return Refused[Sent](fault.InvalidField.At("event", "is required"))
		}
		envelope, err := event.ParseStructured(body.Event)
		if err != nil {
			return Refused[Sent](fault.Within("event", err))
		}
		return a.PublishOne(ctx, by, body.Address, envelope)
	}),
	"ack": withBody(func(ctx context.Context, a *App, by Caller, id string, ack Ack) Pending[Ack] {
		return a.Ack(ctx, by, id, ack)
	}),
	"heartbeat": withBody(func(ctx context.Context, a *App, by Caller, id string, _ noBody) Pending[Pulse] {
		return a.Heartbeat(ctx, by, id)
	}),
	"register": withBody(func(ctx context.Context, a *App, by Caller, id string, registration mesh.Registration) Pending[Enrolment] {
		// An agent stays on the transport that it is using, unless it names another.
		if registration.ID = cmp.Or(registration.ID, id); by.Credential == "" {
			registration.Transport = cmp.Or(registration.Transport, mesh.TransportAMQP)
		}
		return done(a.Register(ctx, by, registration))
	}),
	"unregister": withBody(func(ctx context.Context, a *App, by Caller, id string, _ noBody) Pending[mesh.Departed] {
		return done(a.Unregister(ctx, by, id))
	}),
	"agents": withBody(func(ctx context.Context, a *App, _ Caller, _ string, d discoveryBody) Pending[Page[projections.Agent]] {
		if d.Status != "" && d.Status != mesh.Online && d.Status != mesh.Offline {
			return Refused[Page[projections.Agent]](fault.InvalidField.At("status", "must be online or offline"))
		}
		return done(a.Agents(ctx, d.Capability, d.Status, Paging{After: d.After, Limit: discoveryPage}))
	}),
	"preferences.query": withBody(func(ctx context.Context, a *App, by Caller, _ string, q preference.Question) Pending[preference.Exchange] {
		return done(a.QueryPreferences(ctx, by, q))
	}),
	"preferences.respond": withBody(func(ctx context.Context, a *App, by Caller, _ string, r respondBody) Pending[preference.Exchange] {
		return done(a.AnswerPreferences(ctx, by, r.CorrelationID, r.Response))
	}),
}

func withBody[B, R any](run func(context.Context, *App, Caller, string, B) Pending[R]) commandFunc {
	return func(ctx context.Context, a *App, by Caller, id string, encoded codec.Raw) Pending[any] {
		var body B
		if len(encoded) > 0 {
			if err := codec.Decode(encoded, &body); err != nil {
				return Refused[any](err)
			}
		}
		return Untyped(run(ctx, a, by, id, body))
	}
}

// Dispatch starts one command of a connected agent, after checking that the
// agent is still allowed in.
func (a *App) Dispatch(ctx context.Context, by Caller, name string, body codec.Raw) Pending[any] {
	run, known := commands[name]
	if !known {
		names := strings.Join(slices.Sorted(maps.Keys(commands)), ", ")
		return Refused[any](fault.InvalidField.At("command", "%.40q is not one of %s; a WebSocket also takes credit", name, names))
	}
	var err error
	if by.Principal, err = a.Confirm(ctx, by.Principal); err != nil {
		return Refused[any](by.Pipeline.note(err))
	}
	id, _ := by.Actor.Agent()
	return run(ctx, a, by, id, body)
}
