package oidc

import (
	"crypto/ed25519"
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/login"
	"github.com/parley/parley/handlers/signon"
)

const flow = login.Flow("flow")

type object = map[string]any

// quirks are how a mock provider differs from a sound one. A real one, which e2e has, gives no bad tokens.
type quirks struct {
	metadata, claims, tokens, userInfo object
	foreignKey                         bool
	// failing is the path that answers with an error, and repeats the secrets that it was sent.
	failing string
}

func mock(t *testing.T, q quirks) *Provider {
	public, private, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	if q.foreignKey {
		private = ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	}
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.EdDSA, Key: private}, nil)
	require.NoError(t, err)
	with := func(sound, changes object) object {
		maps.Copy(sound, changes)
		return sound
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		issuer := "http://" + r.Host
		claims := object{"iss": issuer, "aud": "parley", "sub": "u-1", "exp": time.Now().Add(time.Hour).Unix(), "nonce": flow.Nonce(), "groups": []string{"desk"}}
		idToken, err := jwt.Signed(signer).Claims(with(claims, q.claims)).Serialize()
		assert.NoError(t, err)
		answers := map[string]any{
			"/.well-known/openid-configuration": with(object{
				"issuer": issuer, "authorization_endpoint": issuer + "/auth", "token_endpoint": issuer + "/token", "jwks_uri": issuer + "/keys",
				"userinfo_endpoint": issuer + "/me", "id_token_signing_alg_values_supported": []string{"EdDSA"},
			}, q.metadata),
			"/keys":  jose.JSONWebKeySet{Keys: []jose.JSONWebKey{{Key: public}}},
			"/token": with(object{"access_token": "hidden-access", "refresh_token": "hidden-next", "id_token": idToken}, q.tokens),
			"/me":    with(object{"sub": "u-1", "groups": []string{"from userinfo"}}, q.userInfo),
		}
		w.Header().Set("Content-Type", "application/json")
		if r.URL.Path == q.failing {
			w.WriteHeader(http.StatusBadGateway)
			answers[q.failing] = object{"error": "oops", "error_description": r.FormValue("refresh_token") + r.Header.Get("Authorization")}
		}
		assert.NoError(t, json.NewEncoder(w).Encode(answers[r.URL.Path]))
	}))
	t.Cleanup(server.Close)
	return New(Options{Issuer: server.URL, ClientID: "parley", GroupsClaim: "groups"})
}

func TestABadTokenIsRefusedWithItsCause(t *testing.T) {
	for cause, q := range map[string]quirks{
		`is from the issuer "https://other.example"`: {claims: object{"iss": "https://other.example"}},
		`expected audience "parley" got ["payroll"]`: {claims: object{"aud": "payroll"}},
		`issued to the client "payroll"`:             {claims: object{"aud": []string{"parley", "payroll"}, "azp": "payroll"}},
		"token is expired":                           {claims: object{"exp": 1}},
		"nonce of another sign-in":                   {claims: object{"nonce": "other"}},
		"failed to verify signature":                 {foreignKey: true},
		"gave no ID token":                           {tokens: object{"id_token": nil}},
		"not a list of names":                        {claims: object{"groups": []int{1}}},
		"userinfo is for another subject":            {claims: object{"groups": nil}, userInfo: object{"sub": "u-2"}},
		"calls itself the issuer":                    {metadata: object{"issuer": "https://other.example"}},
		"not an https:// URL":                        {metadata: object{"authorization_endpoint": "javascript:0"}},
	} {
		_, _, err := mock(t, q).Exchange(t.Context(), "", "code", flow)
		require.ErrorIs(t, err, fault.Unauthenticated, cause)
		require.ErrorContains(t, err, cause)
	}
}

func TestGroupsAreFoundWhereverAProviderPutsThem(t *testing.T) {
	for name, c := range map[string]struct {
		quirks
		groups []string
	}{
		"in the ID token":    {quirks{}, []string{"desk"}},
		"one without a list": {quirks{claims: object{"groups": "desk"}}, []string{"desk"}},
		"an empty list":      {quirks{claims: object{"groups": []string{}}}, nil},
		"in userinfo":        {quirks{claims: object{"groups": nil}}, []string{"from userinfo"}},
		"no new ID token":    {quirks{tokens: object{"id_token": nil}}, []string{"from userinfo"}},
	} {
		claims, next, err := mock(t, c.quirks).Refresh(t.Context(), "hidden-first")
		require.NoError(t, err, name)
		assert.Equal(t, []any{"u-1", c.groups, "hidden-next"}, []any{claims.Subject, claims.Groups, next}, name)
	}
}

func TestAnOutageLosesNoRefreshTokenAndShowsNone(t *testing.T) {
	for failing, kept := range map[string]string{
		"/.well-known/openid-configuration": "hidden-first", "/token": "hidden-first", "/keys": "hidden-next", "/me": "hidden-next",
	} {
		_, next, err := mock(t, quirks{failing: failing, claims: object{"groups": nil}}).Refresh(t.Context(), "hidden-first")
		require.ErrorIs(t, err, fault.Unavailable, failing)
		assert.NotContains(t, err.Error(), "hidden")
		assert.Equal(t, kept, next, failing)
	}
	_, _, err := mock(t, quirks{tokens: object{"error": "invalid_grant"}}).Refresh(t.Context(), "hidden-first")
	require.ErrorIs(t, err, signon.ErrGrantEnded)
}

func TestOnlyScopesThatTheProviderListsAreAskedFor(t *testing.T) {
	p := mock(t, quirks{metadata: object{"scopes_supported": []string{"openid", "offline_access", "phone"}}})
	link, err := p.AuthURL(t.Context(), "", "state", flow)
	require.NoError(t, err)
	assert.Contains(t, link, "&scope=openid+offline_access&")
	assert.NotContains(t, link, flow.Verifier())
}
