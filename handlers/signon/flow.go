package signon

import (
	"context"
	"crypto/rand"
	"net/url"
	"time"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/login"
)

// CallbackPath is where the provider sends a person's browser back to.
const CallbackPath = "/v1/sign-on/callback"

// FlowRequest begins a sign-on.
type FlowRequest struct {
	Port uint16 `json:"port,omitzero" doc:"The port of 127.0.0.1 at which a command awaits the provider's answer. Without one, the answer goes to the console."`
}

// FlowLink is a sign-on that has begun.
type FlowLink struct {
	URL  string     `json:"url" doc:"The provider's page, for a browser."`
	Flow login.Flow `json:"flow" doc:"A secret to keep until the provider has answered."`
}

// NewLogin is a login and its token, which is shown only here.
type NewLogin struct {
	Token string `json:"token"`
	Name  string `json:"name"`
	login.Grant
	ExpiresAt time.Time `json:"expires_at"`
}

// Begin stores nothing.
func (s *Service) Begin(ctx context.Context, request FlowRequest) (FlowLink, error) {
	if s.Provider == nil {
		return FlowLink{}, errOff
	}
	ctx, cancel := context.WithTimeout(ctx, providerTimeout)
	defer cancel()
	flow := login.Flow(randomSecret())
	page, err := s.Provider.AuthURL(ctx, s.Node.PublicURL+CallbackPath, flow.State(request.Port), flow)
	return FlowLink{page, flow}, err
}

// Finish trades the provider's answer for a login.
func (s *Service) Finish(ctx context.Context, proof login.SignOnProof) (NewLogin, error) {
	if s.Provider == nil {
		return NewLogin{}, errOff
	}
	code, err := s.codeOf(proof)
	if err != nil {
		return NewLogin{}, err
	}
	askedAt := s.Node.Now()
	limited, cancel := context.WithTimeout(ctx, providerTimeout)
	defer cancel()
	claims, refreshToken, err := s.Provider.Exchange(limited, s.Node.PublicURL+CallbackPath, code, proof.Flow)
	if err != nil {
		return NewLogin{}, err
	}
	person, err := s.Mapping.Person(claims)
	if err != nil {
		return NewLogin{}, err
	}
	grant, err := s.Mapping.Grant(claims.Groups, proof.Role)
	if err != nil {
		return NewLogin{}, err
	}
	token := access.NewLoginToken(randomSecret())
	l := login.Login{ID: token.LoginID(), Grant: grant, RoleChosen: proof.Role != "", CheckedAt: askedAt, ExpiresAt: askedAt.Add(s.LoginLife)}
	if refreshToken == "" {
		l.ExpiresAt = askedAt.Add(min(s.Recheck, s.LoginLife))
		s.Node.Logger.Warn().Msgf("the provider gave no refresh token, so a login lasts only %s; allow the client the scope offline_access", s.Recheck)
	}
	if l.RefreshToken, err = token.Seal(refreshToken); err != nil {
		return NewLogin{}, err
	}
	if l, err = s.start(ctx, l, person); err != nil {
		return NewLogin{}, err
	}
	key, err := s.updateKey(ctx, l.KeyID, person)
	return NewLogin{string(token), key.Name, l.Grant, l.ExpiresAt}, err
}

// SignIn is Finish for a caller who needs only the token.
func (s *Service) SignIn(ctx context.Context, proof login.SignOnProof) (access.LoginToken, error) {
	started, err := s.Finish(ctx, proof)
	return access.LoginToken(started.Token), err
}

// codeOf returns the code in an answer that belongs to the flow, and comes from this mesh's provider.
func (s *Service) codeOf(proof login.SignOnProof) (string, error) {
	answer, _ := url.ParseQuery(proof.Answer) // What cannot be read is then missing.
	switch {
	case !proof.Flow.Owns(answer.Get("state")):
		return "", fault.Unauthenticated.New("the provider's answer is not for a sign-in that began here; sign in again")
	case answer.Has("iss") && answer.Get("iss") != s.Issuer:
		return "", fault.Unauthenticated.New("the answer comes from the issuer %.200q, and this mesh trusts only %q", answer.Get("iss"), s.Issuer)
	case answer.Has("error"):
		return "", fault.Unauthenticated.New("the provider refused: %.80q, %.300q", answer.Get("error"), answer.Get("error_description"))
	case answer.Get("code") == "":
		return "", fault.Unauthenticated.New("the provider's answer has no code")
	default:
		return answer.Get("code"), nil
	}
}

// randomSecret has over 256 bits.
func randomSecret() string { return rand.Text() + rand.Text() }
