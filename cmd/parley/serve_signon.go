package main

import (
	"os"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/parley/parley/cmd/parley/node"
)

// addSignOnFlags gives parley serve the settings of single sign-on. The secret has no flag, since others can read a command line.
func addSignOnFlags(flags *pflag.FlagSet, config *node.SignOnConfig) {
	config.ClientSecret = strings.TrimSpace(os.Getenv("PARLEY_OIDC_CLIENT_SECRET"))
	flags.StringVar(&config.Issuer, "oidc-issuer", "", "let people sign in through the OpenID Connect provider with this issuer `URL`")
	flags.StringVar(&config.ClientID, "oidc-client-id", "", "Parley's `id` at that provider; its secret is PARLEY_OIDC_CLIENT_SECRET")
	flags.StringSliceVar(&config.Roles, "oidc-role", nil, "give the members of a group at the provider a role, as `GROUP=ROLE`; repeat it for each")
	flags.StringSliceVar(&config.ApproverGroups, "oidc-approver-group", nil, "put them in an approver group, as `GROUP=NAME`; repeat it for each")
	flags.StringVar(&config.GroupsClaim, "oidc-groups-claim", "groups", "the `claim` that lists a person's groups")
	flags.StringSliceVar(&config.Scopes, "oidc-scopes", nil, "the `scopes` to ask for beside openid (default those of profile, groups and offline_access that the provider lists)")
	flags.StringVar(&config.Prompt, "oidc-prompt", "consent", "the `prompt` to ask for, or nothing; the standard gives a refresh token only with consent")
	flags.DurationVar(&config.Recheck, "oidc-recheck", 5*time.Minute, "the longest that a person keeps a group after the provider has taken it away")
	flags.DurationVar(&config.LoginLife, "oidc-login-ttl", 12*time.Hour, "how long a person stays signed in")
}
