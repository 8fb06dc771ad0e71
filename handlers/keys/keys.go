// Package keys issues the keys that people and programs hold, and signs browsers in with them.
package keys

import (
	"context"
	"time"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/control"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/mesh"
	"github.com/parley/parley/handlers/command"
	"github.com/parley/parley/handlers/directory"
	"github.com/parley/parley/handlers/paging"
)

// Service is the feature.
type Service struct {
	Node      *command.Node
	Directory *directory.Directory
	MasterKey access.MasterKey
	SignIns   *command.Streams[command.Stateless]
	Logins    Logins
}

// KeyStatus is a key and whether it works.
type KeyStatus struct {
	access.Key
	Status access.KeyStatus `json:"status" enum:"active,expired,revoked"`
}

// NewKey is a key and its token, which is shown only here.
type NewKey struct {
	KeyStatus
	Token string `json:"token"`
}

func (s *Service) statusOf(key access.Key) KeyStatus { return KeyStatus{key, key.Status(s.Node.Now())} }

// CreateKey issues a key.
func (s *Service) CreateKey(ctx context.Context, by command.Caller, request access.KeyRequest) (NewKey, error) {
	issuing := s.Directory.NewCredential()
	result, err := s.Directory.Administer(ctx, by, command.Named("keys.create", request), func(_ control.State, now time.Time) ([]event.Fact, error) {
		return access.Issue(request, issuing, now)
	})
	if err != nil {
		return NewKey{}, err
	}
	// The key as it was issued, so that a repeat gives the first answer.
	issued := result.Events[0]
	key, _ := access.Keyring{}.Evolve(issued).Key(issued.Subject)
	return NewKey{KeyStatus{key, access.Active}, s.MasterKey.Token(key.ID)}, nil
}

// BootstrapToken returns the token of the server's own admin key, and issues
// such a key if none works.
func (s *Service) BootstrapToken(ctx context.Context) (string, error) {
	issuing := s.Directory.NewCredential()
	result, err := s.Directory.Change(ctx, command.System, nil, func(state control.State, now time.Time) ([]event.Fact, error) {
		if _, exists := state.Keys.Bootstrap(now); exists {
			return nil, nil
		}
		return access.Issue(access.KeyRequest{Name: "admin", Role: access.Admin}, issuing, now)
	})
	key, _ := result.State.Keys.Bootstrap(s.Node.Now())
	return s.MasterKey.Token(key.ID), err
}

// ExpireKey ends a key at the end of the lifetime, or now.
func (s *Service) ExpireKey(ctx context.Context, by command.Caller, id string, lifetime event.Lifetime) (KeyStatus, error) {
	result, err := s.Directory.Administer(ctx, by, command.Named("keys.expire", id, lifetime), func(state control.State, now time.Time) ([]event.Fact, error) {
		return state.Keys.Expire(id, lifetime, now)
	})
	key, _ := result.State.Keys.Key(id)
	return s.statusOf(key), err
}

// maxMade is how many keys a RevokedKey lists.
const maxMade = 1000

// RevokedKey is a key that has been revoked, and what it leaves behind.
type RevokedKey struct {
	KeyStatus
	Made         []KeyStatus `json:"made" doc:"Up to 1,000 of the keys that it made, and that they made. Those that still work come first."`
	ActiveKeys   int         `json:"active_keys" doc:"How many of all such keys still work."`
	ActiveTokens int         `json:"active_tokens" doc:"How many agents' tokens that it or they got have not been revoked."`
}

// RevokeKey ends a key now, and what it made if that is asked for.
func (s *Service) RevokeKey(ctx context.Context, by command.Caller, id string, with control.Revocation) (RevokedKey, error) {
	request := command.Named("keys.revoke", id)
	if with != (control.Revocation{}) {
		request = command.Named("keys.revoke", id, with)
	}
	for {
		result, err := s.Directory.Administer(ctx, by, request, func(state control.State, _ time.Time) ([]event.Fact, error) {
			return state.RevokeKey(by.Principal, id, with)
		})
		if err != nil {
			return RevokedKey{}, err
		}
		if left, _ := result.Latest.RevokeKey(by.Principal, id, with); len(left) == 0 {
			return s.remainsOf(result.Latest, id), nil
		}
		// Each batch is a command of its own.
		by.Key = ""
	}
}

func (s *Service) remainsOf(state control.State, id string) RevokedKey {
	key, _ := state.Keys.Key(id)
	made := state.Keys.MadeBy(id)
	active, ended := []KeyStatus{}, []KeyStatus{}
	for _, key := range made {
		if status := s.statusOf(key); status.Status == access.Active {
			active = append(active, status)
		} else {
			ended = append(ended, status)
		}
	}
	return RevokedKey{
		KeyStatus: s.statusOf(key), Made: append(active, ended...)[:min(len(made), maxMade)],
		ActiveKeys: len(active), ActiveTokens: len(state.TokensFrom(append(made, key))),
	}
}

// HandOver gives a key's agents to another key.
func (s *Service) HandOver(ctx context.Context, by command.Caller, id string, h mesh.Handover) (mesh.HandedOver, error) {
	result, err := s.Directory.Administer(ctx, by, command.Named("keys.hand_over", id, h), func(state control.State, now time.Time) ([]event.Fact, error) {
		return state.Agents.HandOver(state.Keys, id, h, now)
	})
	handed, _ := command.FactOf[mesh.HandedOver](result.Events)
	return mesh.HandedOver{From: event.KeyActor(id), To: event.KeyActor(h.To), Agents: handed.Agents}, err
}

// Keys lists every key, ended ones too.
func (s *Service) Keys(ctx context.Context, by command.Caller, want paging.Request) (paging.Page[KeyStatus], error) {
	state, err := s.Directory.Inspect(ctx, by)
	if err != nil {
		return paging.Page[KeyStatus]{}, err
	}
	page := paging.Take(state.Keys.After(want.After), want.Limit, func(key access.Key) string { return key.ID })
	return paging.Map(page, s.statusOf), nil
}
