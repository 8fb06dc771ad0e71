package rotation

import (
	"context"
	"time"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/control"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/handlers/command"
)

// MasterKeyChange is the answer to a rotation or a retirement.
type MasterKeyChange struct {
	MasterKeyStatus
	Token string `json:"token,omitzero" doc:"After a retirement: the token of the caller's API key under the new master key. A person who has signed on gets none."`
}

// Retire ends every token that a master key before the current one made.
func (s *Service) Retire(ctx context.Context, by command.Caller) (MasterKeyChange, error) {
	result, err := s.Directory.Administer(ctx, by, command.Named("master_key.retire"), func(state control.State, _ time.Time) ([]event.Fact, error) {
		return state.Retire(by.Principal)
	})
	if err != nil {
		return MasterKeyChange{}, err
	}
	return s.afterRetirement(ctx, by, result.State.MasterKeys.Retired+1)
}

// afterRetirement gives the caller the token that their retirement has renewed, and never one of a later key.
func (s *Service) afterRetirement(ctx context.Context, by command.Caller, generation int) (change MasterKeyChange, err error) {
	// The tokens have ended already, and the reactor revokes them if this does not.
	_ = s.revokeRetired(ctx)
	if credential := s.Directory.Last().CredentialOf(by.Credential, generation); credential != "" && by.LoginID == "" {
		change.Token = s.MasterKey.Token(credential)
	}
	change.MasterKeyStatus, err = s.status(ctx)
	return change, err
}

// RenewedKey is an API key's token under the current master key.
type RenewedKey struct {
	ID         string `json:"id"`
	Name       string `json:"name"`
	Generation int    `json:"generation" doc:"That of the master key."`
	Token      string `json:"token"`
}

// Renew gives out an API key's token under the current master key. The key stays who it is, and keeps its agents.
func (s *Service) Renew(ctx context.Context, by command.Caller, id string) (RenewedKey, error) {
	result, err := s.Directory.Administer(ctx, by, command.Named("keys.renew", id), func(state control.State, now time.Time) ([]event.Fact, error) {
		return state.Renew(by.Principal, id, now)
	})
	if err != nil {
		return RenewedKey{}, err
	}
	renewed, _ := command.FactOf[control.KeyRenewed](result.Events)
	key, _ := result.State.Keys.Key(id)
	return RenewedKey{id, key.Name, renewed.Generation, s.MasterKey.Token(access.RenewalID(id, renewed.Generation))}, nil
}

// RenewAdminToken returns the token of the server's own admin key under the current master key, given any that it has had.
func (s *Service) RenewAdminToken(ctx context.Context, token string) (string, error) {
	id, _ := s.MasterKey.Credential(token)
	if access.GenerationOf(id) == s.MasterKey.Generation() {
		return token, nil
	}
	result, err := s.Directory.Change(ctx, command.System, nil, func(state control.State, _ time.Time) ([]event.Fact, error) {
		return state.KeepRenewed(id, state.MasterKeys.Generation()), nil
	})
	if err != nil {
		return "", err
	}
	return s.MasterKey.Token(result.State.CredentialOf(id, result.State.MasterKeys.Generation())), nil
}
