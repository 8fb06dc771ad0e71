// Package oidc is Parley as the client of an OpenID Connect provider.
package oidc

import (
	"context"
	"errors"
	"net/http"
	"slices"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/login"
	"github.com/parley/parley/handlers/signon"
)

// Options are the provider, and how Parley is registered there.
type Options struct {
	Issuer string
	// ClientSecret is empty for a public client.
	ClientID, ClientSecret string
	// Scopes replace those that are chosen from the provider's metadata.
	Scopes []string
	// Prompt is sent unless it is empty.
	Prompt      string
	GroupsClaim string
}

// Provider implements signon.Provider.
type Provider struct {
	options   Options
	client    *http.Client
	discovery discovery
}

// New asks nothing of the provider, so that a node starts while that is away.
func New(options Options) *Provider { return &Provider{options: options, client: newClient()} }

// AuthURL implements signon.Provider.
func (p *Provider) AuthURL(ctx context.Context, redirectURL, state string, flow login.Flow) (string, error) {
	found, err := p.discover(ctx)
	if err != nil {
		return "", err
	}
	parameters := []oauth2.AuthCodeOption{oauth2.S256ChallengeOption(flow.Verifier()), oidc.Nonce(flow.Nonce())}
	if p.options.Prompt != "" {
		parameters = append(parameters, oauth2.SetAuthURLParam("prompt", p.options.Prompt))
	}
	return p.config(found, redirectURL).AuthCodeURL(state, parameters...), nil
}

// Exchange implements signon.Provider.
func (p *Provider) Exchange(ctx context.Context, redirectURL, code string, flow login.Flow) (login.Claims, string, error) {
	found, err := p.discover(ctx)
	if err != nil {
		return login.Claims{}, "", err
	}
	ctx = oidc.ClientContext(ctx, p.client)
	tokens, err := p.config(found, redirectURL).Exchange(ctx, code, oauth2.VerifierOption(flow.Verifier()))
	if err != nil {
		return login.Claims{}, "", tokenError(err)
	}
	idToken, err := p.idTokenOf(ctx, found, tokens)
	switch {
	case err != nil:
		return login.Claims{}, "", err
	case idToken == nil:
		return login.Claims{}, "", fault.Unauthenticated.New("the provider gave no ID token")
	case idToken.Nonce != flow.Nonce():
		return login.Claims{}, "", fault.Unauthenticated.New("the ID token has the nonce of another sign-in")
	}
	claims, err := p.claimsOf(ctx, found, idToken, tokens)
	return claims, tokens.RefreshToken, err
}

// Refresh implements signon.Provider.
func (p *Provider) Refresh(ctx context.Context, refreshToken string) (login.Claims, string, error) {
	found, err := p.discover(ctx)
	if err != nil {
		return login.Claims{}, refreshToken, err
	}
	ctx = oidc.ClientContext(ctx, p.client)
	// If the provider gives no new refresh token, the library hands back the old one.
	tokens, err := p.config(found, "").TokenSource(ctx, &oauth2.Token{RefreshToken: refreshToken}).Token()
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok && refusal.ErrorCode == "invalid_grant" {
		return login.Claims{}, refreshToken, signon.ErrGrantEnded
	}
	if err != nil {
		return login.Claims{}, refreshToken, tokenError(err)
	}
	idToken, err := p.idTokenOf(ctx, found, tokens)
	if err != nil {
		return login.Claims{}, tokens.RefreshToken, err
	}
	claims, err := p.claimsOf(ctx, found, idToken, tokens)
	return claims, tokens.RefreshToken, err
}

func (p *Provider) config(found *metadata, redirectURL string) *oauth2.Config {
	endpoint := found.provider.Endpoint()
	endpoint.AuthStyle = p.authStyle(found)
	return &oauth2.Config{
		ClientID: p.options.ClientID, ClientSecret: p.options.ClientSecret, Endpoint: endpoint, RedirectURL: redirectURL, Scopes: p.scopes(found),
	}
}

// authStyle goes by the metadata. Left to itself the library would try both styles, and so send a refresh token twice.
func (p *Provider) authStyle(found *metadata) oauth2.AuthStyle {
	if p.options.ClientSecret != "" && (len(found.AuthMethods) == 0 || slices.Contains(found.AuthMethods, "client_secret_basic")) {
		return oauth2.AuthStyleInHeader
	}
	return oauth2.AuthStyleInParams
}

// scopes leaves out by default what the provider does not list, since some refuse a scope that they do not know.
func (p *Provider) scopes(found *metadata) []string {
	wanted := slices.Clone(p.options.Scopes)
	if len(wanted) == 0 {
		wanted = slices.DeleteFunc([]string{oidc.ScopeProfile, "groups", oidc.ScopeOfflineAccess}, func(scope string) bool {
			return len(found.Scopes) > 0 && !slices.Contains(found.Scopes, scope)
		})
	}
	if slices.Contains(wanted, oidc.ScopeOpenID) {
		return wanted
	}
	return append([]string{oidc.ScopeOpenID}, wanted...)
}

// tokenError leaves out the text of the token endpoint's answer, in which some providers repeat the token.
func tokenError(err error) error {
	refusal, answered := errors.AsType[*oauth2.RetrieveError](err)
	switch {
	case !answered:
		return errUnreachable(err)
	case refusal.ErrorCode == "" || refusal.Response.StatusCode >= http.StatusInternalServerError:
		return fault.Unavailable.New("the provider's token endpoint answered %d", refusal.Response.StatusCode)
	case refusal.ErrorCode == "invalid_grant":
		return fault.Unauthenticated.New("the provider refused the code, which works once and not for long; sign in again")
	case refusal.ErrorCode == "invalid_client":
		return fault.Unauthenticated.New("the provider refused Parley as its client; an admin should check --oidc-client-id and PARLEY_OIDC_CLIENT_SECRET")
	default:
		return fault.Unauthenticated.New("the provider refused Parley's request with %.40q", refusal.ErrorCode)
	}
}
