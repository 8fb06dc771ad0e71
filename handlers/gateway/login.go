package gateway

import (
	"context"
	"crypto/rand"
	"strings"
	"time"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/gateway"
	"github.com/parley/parley/handlers/command"
)

// CallbackPath is where a provider sends the admin's browser back to.
const CallbackPath = "/v1/oauth/callback"

const loginTime = 10 * time.Minute

// OAuth is the client's side of MCP's authorization.
type OAuth interface {
	// Discover finds a server's provider, and registers Parley with it unless the request names a client.
	Discover(ctx context.Context, serverURL, redirectURL string, login ServerLogin) (Provider, error)
	// Link returns the page where a person signs in.
	Link(p Provider, state, verifier string) string
	Exchange(ctx context.Context, p Provider, code, verifier string) (Tokens, error)
	// Refresh returns ErrSignedOut if the provider no longer takes the tokens.
	Refresh(ctx context.Context, old Tokens) (Tokens, error)
}

// ServerLogin is the request to sign in to a server.
type ServerLogin struct {
	ClientID     string   `json:"client_id,omitzero" doc:"For a provider that does not register clients by itself."`
	ClientSecret string   `json:"client_secret,omitzero"`
	Scopes       []string `json:"scopes,omitzero" doc:"By default those that the server asks for."`
}

// LoginLink is the answer to it.
type LoginLink struct {
	URL         string `json:"url" doc:"Open it in a browser within ten minutes."`
	RedirectURL string `json:"redirect_url" doc:"The provider must allow it for the client."`
}

// Provider is an authorization server, and Parley as its client. It is stored with the tokens.
type Provider struct {
	ServerLogin
	Issuer      string `json:"issuer"`
	NamesItself bool   `json:"names_itself,omitzero"`
	AuthURL     string `json:"auth_url,omitzero"`
	TokenURL    string `json:"token_url"`
	// SecretInBody says that the client's secret does not go in a header.
	SecretInBody bool   `json:"secret_in_body,omitzero"`
	Resource     string `json:"resource"`
	RedirectURL  string `json:"redirect_url"`
}

// pendingLogin travels, sealed, as OAuth's state, so that any node can finish it.
type pendingLogin struct {
	Provider Provider         `json:"provider"`
	Server   string           `json:"server"`
	Place    string           `json:"place"`
	Verifier string           `json:"verifier"`
	By       access.Principal `json:"by"`
	Expires  time.Time        `json:"expires"`
}

// Login begins an admin's signing in to a server.
func (s *Service) Login(ctx context.Context, by command.Caller, name string, login ServerLogin) (LoginLink, error) {
	if err := by.Need(access.Administer); err != nil {
		return LoginLink{}, err
	}
	state, err := s.Directory.Fresh(ctx)
	if err != nil {
		return LoginLink{}, err
	}
	server, err := state.Servers.Server(name)
	if err != nil {
		return LoginLink{}, err
	}
	if !server.Connects() || server.Setup.URL == "" {
		return LoginLink{}, fault.InvalidField.At("name", "only a server with a url can be signed in to")
	}
	l, err := s.borrow(name)
	if err != nil {
		return LoginLink{}, err
	}
	defer l.giveBack()
	ctx, cancel := answerWithin(ctx, lookPatience)
	defer cancel()
	provider, err := s.OAuth.Discover(ctx, l.target.URL, s.Node.PublicURL+CallbackPath, login)
	if err != nil {
		return LoginLink{}, visit{link: l}.failure(err)
	}
	pending := pendingLogin{provider, name, server.Setup.Place, rand.Text() + rand.Text(), by.Principal, s.Node.Now().Add(loginTime)}
	sealed, err := s.seal(pending)
	return LoginLink{s.OAuth.Link(provider, s.stateOf(sealed), pending.Verifier), provider.RedirectURL}, err
}

// Callback is what a provider sends back with the browser.
type Callback struct{ State, Code, Issuer, Error string }

// FinishLogin gets the tokens, and returns the name of the server.
func (s *Service) FinishLogin(ctx context.Context, c Callback) (string, error) {
	var pending pendingLogin
	sealed, genuine := s.sealedIn(c.State)
	if !genuine || s.unseal(sealed, &pending) != nil || s.Node.Now().After(pending.Expires) {
		return "", fault.Unauthenticated.New("this is not a sign-in from the last ten minutes; run 'parley servers login' again")
	}
	if _, err := s.Directory.ConfirmFresh(ctx, pending.By); err != nil {
		return "", err
	}
	switch {
	case c.Issuer != pending.Provider.Issuer && (c.Issuer != "" || pending.Provider.NamesItself):
		return "", fault.InvalidField.At("iss", "is not the provider that the sign-in began with")
	case c.Error != "" || c.Code == "":
		return "", fault.Forbidden.New("the provider gave no code: %.200q", c.Error)
	}
	limited, cancel := answerWithin(ctx, lookPatience)
	defer cancel()
	tokens, err := s.OAuth.Exchange(limited, pending.Provider, c.Code, pending.Verifier)
	if err != nil {
		return "", fault.ServerFailed.New("the provider of %s: %s", pending.Server, command.Reason(err))
	}
	sealed, err = s.seal(tokens)
	if err != nil {
		return "", err
	}
	_, err = s.Grants.Execute(ctx, pending.Server, command.Command[gateway.Grant]{
		By: command.As(pending.By), Decide: command.Record[gateway.Grant](gateway.Grant{Server: pending.Server, Place: pending.Place, Tokens: sealed}),
	})
	return pending.Server, err
}

// stateOf vouches that a ciphertext is a pendingLogin. The master key also seals text that agents choose.
func (s *Service) stateOf(sealed access.Sealed) string {
	return sealed.MasterKey + "." + sealed.Ciphertext + "." + s.MasterKey.Blind("login "+sealed.Ciphertext)
}

// sealedIn is the reverse of stateOf.
func (s *Service) sealedIn(state string) (sealed access.Sealed, genuine bool) {
	var signature string
	sealed.MasterKey, state, _ = strings.Cut(state, ".")
	sealed.Ciphertext, signature, _ = strings.Cut(state, ".")
	return sealed, s.MasterKey.Signed("login "+sealed.Ciphertext, signature)
}

func (s *Service) seal(value any) (access.Sealed, error) {
	encoded, err := codec.Encode(value)
	return s.MasterKey.Seal(string(encoded)), err
}

func (s *Service) unseal(sealed access.Sealed, into any) error {
	encoded, err := s.MasterKey.Open(sealed)
	if err != nil {
		return err
	}
	return codec.DecodeStored([]byte(encoded), into)
}
