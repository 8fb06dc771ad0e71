package signon

import (
	"context"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/login"
)

// ResourcePath is the one route that takes the provider's own access tokens.
const ResourcePath = "/mcp"

// ResourceMetadata tells an MCP client where to get a token, as RFC 9728 describes.
type ResourceMetadata struct {
	Resource             string   `json:"resource"`
	AuthorizationServers []string `json:"authorization_servers"`
	BearerMethods        []string `json:"bearer_methods_supported"`
	Name                 string   `json:"resource_name"`
}

// ResourceMetadata is not found on a node without single sign-on.
func (s *Service) ResourceMetadata() (ResourceMetadata, error) {
	if s.Provider == nil {
		return ResourceMetadata{}, fault.NotFound.New("this server has no single sign-on; send one of its own tokens")
	}
	return ResourceMetadata{s.Node.PublicURL + ResourcePath, []string{s.Issuer}, []string{"header"}, "Parley"}, nil
}

// AuthenticateAccessToken returns the holder of a token that the provider made for ResourcePath. The token becomes a login
// that cannot be renewed, so its groups count no longer than any others, and the client then gets itself a new one.
func (s *Service) AuthenticateAccessToken(ctx context.Context, accessToken string) (access.Principal, error) {
	id := access.LoginToken(accessToken).LoginID()
	l, err := s.load(ctx, id)
	if err == nil && l.ID == "" {
		l, err = s.startFromAccessToken(ctx, id, accessToken)
	}
	if err != nil {
		return access.Principal{}, err
	}
	return s.Directory.Confirm(ctx, l.Principal(""))
}

func (s *Service) startFromAccessToken(ctx context.Context, id, accessToken string) (login.Login, error) {
	limited, cancel := context.WithTimeout(ctx, providerTimeout)
	defer cancel()
	claims, err := s.Provider.VerifyAccessToken(limited, accessToken, s.Node.PublicURL+ResourcePath)
	if err != nil {
		return login.Login{}, err
	}
	person, err := s.Mapping.Person(claims)
	if err != nil {
		return login.Login{}, err
	}
	l, err := login.OfAccessToken(id, login.Grant{Role: person.Role, Groups: person.Groups}, claims, s.Recheck, s.Node.Now())
	if err != nil {
		return l, err
	}
	return s.start(ctx, l, person)
}
