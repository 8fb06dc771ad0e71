// Package signon signs people in through an OpenID Connect provider, and keeps asking it what groups they are in.
package signon

import (
	"context"
	"errors"
	"time"

	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/login"
	"github.com/parley/parley/handlers/command"
	"github.com/parley/parley/handlers/directory"
)

// providerTimeout bounds all that one request asks of the provider.
const providerTimeout = 10 * time.Second

var errOff error = fault.Unauthenticated.New("this server has no single sign-on; an admin sets it up with --oidc-issuer")

// ErrGrantEnded says that the provider no longer takes a refresh token.
var ErrGrantEnded = errors.New("the provider has ended it; sign in again")

// Provider is an OpenID Connect provider, with Parley as its client. Its errors name their cause, and hold no secret.
type Provider interface {
	// AuthURL returns the page where a person signs in.
	AuthURL(ctx context.Context, redirectURL, state string, flow login.Flow) (string, error)
	// Exchange trades a code. The refresh token is empty if the provider gives none.
	Exchange(ctx context.Context, redirectURL, code string, flow login.Flow) (_ login.Claims, refreshToken string, _ error)
	// Refresh asks again. Even with an error it returns the token to use next time.
	Refresh(ctx context.Context, refreshToken string) (_ login.Claims, next string, _ error)
	// VerifyAccessToken reads a JWT that the provider made for that audience.
	VerifyAccessToken(ctx context.Context, token, audience string) (login.Claims, error)
}

// Service is the feature.
type Service struct {
	Node      *command.Node
	Directory *directory.Directory
	Logins    *command.Streams[login.Login]
	History   *command.Streams[command.Stateless]

	// Issuer is empty, and Provider nil, on a node without single sign-on.
	Issuer   string
	Provider Provider
	Mapping  login.Mapping
	// Recheck is the longest that the provider's word holds, and LoginLife the longest that a login does.
	Recheck, LoginLife time.Duration
}

// ProviderInfo is what anyone may know before they sign in.
type ProviderInfo struct {
	Issuer string `json:"issuer,omitzero" doc:"Absent if the server has no single sign-on."`
}

// Settings names the provider, if there is one.
func (s *Service) Settings() ProviderInfo { return ProviderInfo{s.Issuer} }
