package oidc

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"golang.org/x/oauth2"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/login"
	"github.com/parley/parley/handlers/command"
)

// VerifyAccessToken implements signon.Provider.
func (p *Provider) VerifyAccessToken(ctx context.Context, token, audience string) (login.Claims, error) {
	found, err := p.discover(ctx)
	if err != nil {
		return login.Claims{}, err
	}
	verified, err := p.verify(ctx, found, "access token", token, audience)
	if err != nil {
		return login.Claims{}, err
	}
	claims := p.registeredClaims(verified)
	_, err = p.readProfile(verified, &claims)
	return claims, err
}

// idTokenOf returns nil if the tokens have none, which is allowed after a refresh.
func (p *Provider) idTokenOf(ctx context.Context, found *metadata, tokens *oauth2.Token) (*oidc.IDToken, error) {
	raw, _ := tokens.Extra("id_token").(string)
	if raw == "" {
		return nil, nil
	}
	idToken, err := p.verify(ctx, found, "ID token", raw, p.options.ClientID)
	if err != nil {
		return nil, err
	}
	// The library is content if Parley is one audience of several.
	var party struct {
		Authorized string `json:"azp"`
	}
	if idToken.Claims(&party) != nil || party.Authorized != "" && party.Authorized != p.options.ClientID {
		return nil, fault.Unauthenticated.New("the ID token was issued to the client %.200q, not to %q", party.Authorized, p.options.ClientID)
	}
	return idToken, nil
}

// verify checks a JWT's signature, issuer, audience and time.
func (p *Provider) verify(ctx context.Context, found *metadata, kind, token, audience string) (*oidc.IDToken, error) {
	verified, err := found.provider.Verifier(&oidc.Config{ClientID: audience}).Verify(ctx, token)
	if err == nil {
		return verified, nil
	}
	// The library gives this cause only as text.
	if strings.Contains(err.Error(), "signature: fetching keys") {
		return nil, errUnreachable(err)
	}
	if issuer := claimedIssuer(token); issuer != "" && issuer != p.options.Issuer {
		return nil, fault.Unauthenticated.New("the %s is from the issuer %.200q, and this mesh trusts only %q", kind, issuer, p.options.Issuer)
	}
	return nil, fault.Unauthenticated.New("the %s is refused: %s", kind, strings.TrimPrefix(command.Reason(err), "oidc: "))
}

// claimedIssuer only explains a refusal. Of another issuer's token, the library would say no more than that its signature is wrong.
func claimedIssuer(token string) string {
	anyAlgorithm := []jose.SignatureAlgorithm{jose.RS256, jose.RS384, jose.RS512, jose.ES256, jose.ES384, jose.ES512, jose.PS256, jose.PS384, jose.PS512, jose.EdDSA}
	parsed, err := jwt.ParseSigned(token, anyAlgorithm)
	var claims jwt.Claims
	if err != nil || parsed.UnsafeClaimsWithoutVerification(&claims) != nil {
		return ""
	}
	return claims.Issuer
}

// claimsOf goes by the ID token if that has the groups, and else by the userinfo endpoint, which is where the standard puts them.
func (p *Provider) claimsOf(ctx context.Context, found *metadata, idToken *oidc.IDToken, tokens *oauth2.Token) (login.Claims, error) {
	claims := login.Claims{Identity: access.Identity{Issuer: p.options.Issuer}}
	if idToken != nil {
		claims = p.registeredClaims(idToken)
		hasGroups, err := p.readProfile(idToken, &claims)
		if err != nil || hasGroups || found.provider.UserInfoEndpoint() == "" {
			return claims, err
		}
	}
	info, err := found.provider.UserInfo(ctx, oauth2.StaticTokenSource(tokens))
	if err != nil {
		// The error has the answer's text, in which a provider may repeat the token.
		cause := strings.ReplaceAll(err.Error(), tokens.AccessToken, "[token]")
		return claims, fault.Unavailable.New("the provider's userinfo endpoint failed: %.200s", command.Reason(errors.New(cause)))
	}
	if idToken != nil && info.Subject != idToken.Subject {
		return claims, fault.Unauthenticated.New("the provider's userinfo is for another subject than its ID token")
	}
	claims.Subject = info.Subject
	_, err = p.readProfile(info, &claims)
	return claims, err
}

// registeredClaims has the issuer as it is configured, since the library lets Google spell its own in two ways.
func (p *Provider) registeredClaims(token *oidc.IDToken) login.Claims {
	return login.Claims{Identity: access.Identity{Issuer: p.options.Issuer, Subject: token.Subject}, IssuedAt: token.IssuedAt, ExpiresAt: token.Expiry}
}

// readProfile adds the name and the groups, and reports whether the source has a claim for groups.
func (p *Provider) readProfile(source interface{ Claims(any) error }, claims *login.Claims) (hasGroups bool, _ error) {
	var all map[string]any
	if err := source.Claims(&all); err != nil {
		return false, fault.Unauthenticated.New("the provider's claims cannot be read: %s", command.Reason(err))
	}
	name, _ := all["name"].(string)
	username, _ := all["preferred_username"].(string)
	email, _ := all["email"].(string)
	claims.Name = cmp.Or(name, claims.Name, username, email)

	given := all[p.options.GroupsClaim]
	if given == nil {
		return false, nil
	}
	groups, isList := given.([]any)
	if !isList {
		// Some providers give a single group without a list.
		groups = []any{given}
	}
	for _, group := range groups {
		text, isText := group.(string)
		if !isText {
			return true, fault.Unauthenticated.New("the provider's claim %q is not a list of names", p.options.GroupsClaim)
		}
		claims.Groups = append(claims.Groups, text)
	}
	return true, nil
}
