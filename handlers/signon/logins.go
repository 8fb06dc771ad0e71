package signon

import (
	"context"
	"time"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/control"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/login"
	"github.com/parley/parley/handlers/command"
)

// start stores a new login, and gives its person a key if they have none. It returns the login with that key.
func (s *Service) start(ctx context.Context, l login.Login, person access.Person) (login.Login, error) {
	newKeyID := s.Directory.NewCredential().ID
	var decidedAt time.Time
	admitted, err := s.Directory.Change(ctx, command.System, nil, func(state control.State, now time.Time) ([]event.Fact, error) {
		decidedAt = now
		return state.Keys.Admit(person, newKeyID, now)
	})
	if err != nil {
		return l, err
	}
	key, _ := admitted.State.Keys.KeyOf(person.Identity, decidedAt)
	l.KeyID = key.ID
	l.Issuer = person.Issuer
	// History comes first, so that no login works of which it does not tell.
	if err := s.record(ctx, command.As(l.Principal("")), l, login.Started{LoginID: l.ID, Role: l.Role, Groups: l.Groups}); err != nil {
		return l, err
	}
	_, err = s.change(ctx, l.ID, func(current login.Login, _ time.Time) []event.Fact { return current.Start(l) })
	return l, err
}

// updateKey makes the list of keys show a person as the provider has just described them. Access goes by each login, and not by that.
func (s *Service) updateKey(ctx context.Context, id string, person access.Person) (access.Key, error) {
	updated, err := s.Directory.Change(ctx, command.System, nil, func(state control.State, now time.Time) ([]event.Fact, error) {
		key, err := state.Keys.Find(id)
		if err != nil {
			return nil, err
		}
		return key.Update(person, now), nil
	})
	key, _ := updated.State.Keys.Key(id)
	return key, err
}

// LogoutResult answers a request to end a login.
type LogoutResult struct {
	Ended bool `json:"ended" doc:"False if the login had been ended before, or is unknown."`
}

// SignOut ends the token's login. It asks nothing of the provider, so it works while that is away.
//
// The refresh token is dropped and not revoked. Providers revoke all of a person's tokens
// for the client with it, which would end the logins that they have elsewhere.
func (s *Service) SignOut(ctx context.Context, token access.LoginToken) (ended bool, _ error) {
	result, err := s.change(ctx, token.LoginID(), func(l login.Login, _ time.Time) []event.Fact { return l.End("you signed out") })
	if err != nil || len(result.Events) == 0 {
		return false, err
	}
	l := result.State
	return true, s.record(context.WithoutCancel(ctx), command.As(l.Principal("")), l, login.Ended{LoginID: l.ID, Reason: l.EndReason})
}

func (s *Service) change(ctx context.Context, id string, decide func(login.Login, time.Time) []event.Fact) (command.Outcome[login.Login], error) {
	return s.Logins.Execute(ctx, id, command.Command[login.Login]{
		By: command.System, Decide: func(l login.Login, now time.Time) ([]event.Fact, error) { return decide(l, now), nil },
	})
}

func (s *Service) record(ctx context.Context, by command.Caller, l login.Login, fact event.Fact) error {
	_, err := s.History.Execute(ctx, l.KeyID, command.Command[command.Stateless]{By: by, Decide: command.Record[command.Stateless](fact)})
	return err
}
