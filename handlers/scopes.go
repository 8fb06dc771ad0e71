package handlers

import (
	"cmp"
	"context"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/call"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/memory"
)

// purpose is what a caller enters a scope for.
type purpose bool

const (
	toRead  purpose = false
	toWrite purpose = true
)

// enterScope returns the one spelling of a scope that the caller takes part in,
// or may enter by role. The first write to a session begins it.
func (a *App) enterScope(ctx context.Context, by access.Principal, scope memory.Scope, why purpose) (memory.Scope, error) {
	permission := access.ReadAll
	if why == toWrite {
		permission = access.Administer
	}
	scope, err := scope.Resolve(by)
	if err = cmp.Or(by.NeedAgentOr(permission), err); err != nil {
		return scope, err
	}
	var takesPart bool
	switch kind, id := scope.Parts(); kind {
	case memory.KindGlobal:
		takesPart = true
	case memory.KindAgent:
		takesPart = by.Is(id)
	case memory.KindTree:
		var tree call.Tree
		if tree, err = a.calls.state(ctx, id); err == nil && tree.Call(id).ID == "" {
			err = call.Unknown("scope")
		}
		takesPart = tree.Has(by.Actor)
	case memory.KindSession:
		if why == toWrite {
			return scope, a.invite(ctx, by, "scope", id, by.Actor)
		}
		var session memory.Session
		session, err = a.sessions.state(ctx, id)
		takesPart = !session.Begun() || session.Has(by.Actor)
	}
	if err == nil && !takesPart && !by.Can(permission) {
		err = memory.Outsider("scope", by.Actor, scope)
	}
	return scope, err
}

// readScope checks the caller again after the read, since someone else may have begun the session meanwhile.
func readScope[T any](ctx context.Context, a *App, by access.Principal, scope memory.Scope, read func(memory.Scope) (T, error)) (result T, err error) {
	if scope, err = a.enterScope(ctx, by, scope, toRead); err != nil {
		return result, err
	}
	found, err := read(scope)
	if _, refusal := a.enterScope(ctx, by, scope, toRead); refusal != nil || err != nil {
		return result, cmp.Or(refusal, err)
	}
	return found, nil
}

func (a *App) invite(ctx context.Context, host access.Principal, field, session string, guest event.Actor) error {
	_, err := a.sessions.execute(ctx, session, command[memory.Session]{by: Caller{Principal: host},
		decide: func(t *turn[memory.Session]) ([]event.Fact, error) {
			return t.state.Invite(field, session, host, guest)
		}})
	return err
}
