package output

import (
	"context"
	"time"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/output"
	"github.com/parley/parley/handlers/command"
)

const (
	// TokenPath is the route that an output token opens.
	TokenPath = "/v1/output"

	defaultTokenLife = time.Hour
	minTokenLife     = time.Second
	maxTokenLife     = 24 * time.Hour
)

// TokenRequest asks for an output token.
type TokenRequest struct {
	TTL        string `json:"ttl,omitzero" doc:"How long it lasts: 1h by default, and 24h at most."`
	WithResult bool   `json:"with_result,omitzero" doc:"Its holder gets the call's result or error too, and not only its status."`
}

// Token lets its holder follow one call's output.
type Token struct {
	Token     string    `json:"token"`
	URL       string    `json:"url" doc:"Has the token in it, for an EventSource."`
	ExpiresAt time.Time `json:"expires_at"`
}

// NewToken makes one for a call that the caller may read. It stores nothing.
func (s *Service) NewToken(ctx context.Context, by command.Caller, id string, request TokenRequest) (Token, error) {
	if _, err := s.callFor(ctx, by.Principal, id); err != nil {
		return Token{}, err
	}
	life, err := event.ParseSpan("ttl", request.TTL, defaultTokenLife, minTokenLife, maxTokenLife)
	if err != nil {
		return Token{}, err
	}
	grant := access.OutputGrant{
		ID: command.NewID(), CallID: id, WithResult: request.WithResult, ExpiresAt: s.Node.Now().Add(life),
		Actor: by.Actor, Role: by.Role, Credential: by.Credential, Renewal: by.Renewal, LoginID: by.LoginID, Work: by.Work,
	}
	token, err := s.MasterKey.IssueOutputToken(grant)
	return Token{Token: token, URL: s.Node.PublicURL + TokenPath + "?token=" + token, ExpiresAt: grant.ExpiresAt}, err
}

// OpenToken returns what a token grants.
func (s *Service) OpenToken(token string) (access.OutputGrant, error) {
	return s.MasterKey.OpenOutputToken(token, s.Node.Now())
}

// FollowGranted is Follow for the holder of a token. It reads as the token's maker, so the token
// ends with the maker's access, and an agent cannot keep its trust by reading through one.
func (s *Service) FollowGranted(ctx context.Context, grant access.OutputGrant, after output.Cursor) (*Follower, error) {
	f := &Follower{service: s, by: command.Caller{Principal: grant.Maker(), Work: grant.Work}, id: grant.CallID, cursor: after, grant: &grant}
	_, err := f.admit(ctx)
	return f, err
}
