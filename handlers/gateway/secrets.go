package gateway

import (
	"context"
	"time"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/control"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/secret"
	"github.com/parley/parley/handlers/command"
	"github.com/parley/parley/handlers/directory"
	"github.com/parley/parley/handlers/paging"
)

// StoredSecret is all that is ever shown of one.
type StoredSecret struct {
	Name  string      `json:"name"`
	SetBy event.Actor `json:"set_by"`
	SetAt time.Time   `json:"set_at"`
}

func shown(stored secret.Stored) StoredSecret {
	return StoredSecret{stored.Set.Name, stored.SetBy, stored.SetAt}
}

// SetSecret stores one, in place of any of that name. The servers that use it are dialled again, and the packages restarted.
func (s *Service) SetSecret(ctx context.Context, by command.Caller, name string, given secret.Value) (StoredSecret, error) {
	request := directory.Blinded(func(blind access.Blinder) any { return command.Named("secrets.set", name, blind(given.Value)) })
	result, err := s.Directory.Administer(ctx, by, request, func(state control.State, _ time.Time) ([]event.Fact, error) {
		return state.Secrets.Put(name, given.Value, s.MasterKey.Seal)
	})
	stored, _ := result.State.Secrets.ByName.Get(name)
	return shown(stored), err
}

// RemoveSecret ends one that no server or package needs.
func (s *Service) RemoveSecret(ctx context.Context, by command.Caller, name string) (secret.Removed, error) {
	_, err := s.Directory.Administer(ctx, by, command.Named("secrets.remove", name), func(state control.State, _ time.Time) ([]event.Fact, error) {
		return state.RemoveSecret(name)
	})
	return secret.Removed{Name: name}, err
}

// Secrets lists their names.
func (s *Service) Secrets(ctx context.Context, by command.Caller, want paging.Request) (paging.Page[StoredSecret], error) {
	state, err := s.Directory.Inspect(ctx, by)
	if err != nil {
		return paging.Page[StoredSecret]{}, err
	}
	return paging.Map(paging.Take(state.Secrets.After(want.After), want.Limit, func(stored secret.Stored) string { return stored.Set.Name }), shown), nil
}
