package node

import (
	"errors"
	"fmt"
	"time"

	"github.com/parley/parley/adapters/oidc"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/login"
	"github.com/parley/parley/handlers/command"
	"github.com/parley/parley/handlers/signon"
)

const (
	minRecheck, maxRecheck = time.Second, 24 * time.Hour
	maxLoginLife           = 30 * 24 * time.Hour
	maxIssuerBytes         = 500
)

var signOnFeature = feature{
	streams: []event.Category{login.Streams, login.HistoryStreams},
	start: func(w *wiring) error {
		config := w.config.SignOn
		mapping, err := config.mapping()
		if err != nil {
			return err
		}
		service := &signon.Service{
			Node: w.node, Directory: w.directory,
			Logins: command.NewStreams[login.Login](w.writer, login.Streams), History: w.stateless(login.HistoryStreams),
			Issuer: config.Issuer, Mapping: mapping, Recheck: config.Recheck, LoginLife: config.LoginLife,
		}
		if config.Issuer != "" {
			service.Provider = oidc.New(config.Options)
		}
		w.directory.Logins = service
		w.keys.Logins = service
		w.rest.SignOnRoutes(service)
		return nil
	},
}

// SignOnConfig sets up single sign-on, which is off without an issuer.
type SignOnConfig struct {
	oidc.Options
	// Roles and ApproverGroups are rules, as GROUP=ROLE and GROUP=NAME.
	Roles, ApproverGroups []string
	Recheck, LoginLife    time.Duration
}

func (c SignOnConfig) check() error {
	if c.Issuer == "" {
		if c.ClientID+c.ClientSecret != "" || len(c.Roles)+len(c.ApproverGroups)+len(c.Scopes) > 0 {
			return errors.New("the other settings of single sign-on need --oidc-issuer")
		}
		return nil
	}
	switch {
	case !isBaseURL(c.Issuer) || !oidc.IsSecureURL(c.Issuer) || len(c.Issuer) > maxIssuerBytes:
		return fmt.Errorf("--oidc-issuer %q must be an https:// URL with no login or query; http:// is only for this machine", c.Issuer)
	case c.ClientID == "":
		return errors.New("--oidc-issuer needs --oidc-client-id")
	case len(c.Roles) == 0:
		return errors.New("--oidc-issuer needs at least one --oidc-role GROUP=ROLE, or nobody could sign in")
	case c.GroupsClaim == "":
		return errors.New("--oidc-groups-claim must name a claim")
	case c.Recheck < minRecheck || c.Recheck > maxRecheck:
		return fmt.Errorf("--oidc-recheck must be from %s to %.0fh", minRecheck, maxRecheck.Hours())
	case c.LoginLife < minRecheck || c.LoginLife > maxLoginLife:
		return fmt.Errorf("--oidc-login-ttl must be from %s to %.0fh", minRecheck, maxLoginLife.Hours())
	}
	_, err := c.mapping()
	return err
}

func (c SignOnConfig) mapping() (m login.Mapping, _ error) {
	for _, text := range c.Roles {
		rule, err := login.ParseRoleRule(text)
		if err != nil {
			return m, fmt.Errorf("--oidc-role %w", err)
		}
		m.Roles = append(m.Roles, rule)
	}
	for _, text := range c.ApproverGroups {
		rule, err := login.ParseApproverGroupRule(text)
		if err != nil {
			return m, fmt.Errorf("--oidc-approver-group %w", err)
		}
		m.ApproverGroups = append(m.ApproverGroups, rule)
	}
	return m, nil
}
