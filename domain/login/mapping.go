package login

import (
	"fmt"
	"slices"
	"strings"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/fault"
)

// Grant is what a person's groups at the provider give them.
type Grant struct {
	Role   access.Role `json:"role" enum:"admin,approver,auditor,analyst,enroller"`
	Groups []string    `json:"groups,omitzero" doc:"The approver groups that they are in."`
}

// Equal reports whether both give the same.
func (g Grant) Equal(other Grant) bool {
	return g.Role == other.Role && slices.Equal(g.Groups, other.Groups)
}

// Rule gives the members of one of the provider's groups a role, or a place in an approver group.
type Rule struct{ Group, Gives string }

// Mapping is all the rules of a mesh.
type Mapping struct{ Roles, ApproverGroups []Rule }

// ParseRoleRule reads GROUP=ROLE.
func ParseRoleRule(text string) (Rule, error) {
	rule, err := parseRule(text, "ROLE")
	if err != nil {
		return Rule{}, err
	}
	if !slices.Contains(access.Roles(), access.Role(rule.Gives)) {
		return Rule{}, fmt.Errorf("%q: the role %q is not one of %s", text, rule.Gives, fault.List(access.Roles()))
	}
	return rule, nil
}

// ParseApproverGroupRule reads GROUP=NAME.
func ParseApproverGroupRule(text string) (Rule, error) {
	rule, err := parseRule(text, "NAME")
	if err != nil {
		return Rule{}, err
	}
	if err := access.CheckName("the approver group", rule.Gives); err != nil {
		return Rule{}, fmt.Errorf("%q: %w", text, err)
	}
	return rule, nil
}

// parseRule cuts at the last =, since a directory's name for a group may have others.
func parseRule(text, gives string) (Rule, error) {
	cut := strings.LastIndex(text, "=")
	if cut < 0 || strings.TrimSpace(text[:cut]) == "" {
		return Rule{}, fmt.Errorf("%q is not GROUP=%s", text, gives)
	}
	return Rule{strings.TrimSpace(text[:cut]), strings.TrimSpace(text[cut+1:])}, nil
}

// Grant returns what a member of those groups gets. Their role is the chosen one, or else the first of access.Roles that they may have.
func (m Mapping) Grant(groups []string, chosen access.Role) (Grant, error) {
	given := matching(m.Roles, groups)
	roles := slices.DeleteFunc(access.Roles(), func(role access.Role) bool { return !slices.Contains(given, string(role)) })
	switch {
	case len(groups) == 0:
		return Grant{}, fault.Forbidden.New("the provider names no group of yours, so you have no role in this mesh")
	case len(roles) == 0:
		return Grant{}, fault.Forbidden.New("none of your groups at the provider has a role in this mesh")
	case chosen != "" && !slices.Contains(roles, chosen):
		return Grant{}, fault.Forbidden.New("your groups at the provider do not give the role %.40q, but only %s", chosen, fault.List(roles))
	}
	grant := Grant{Role: roles[0]}
	if chosen != "" {
		grant.Role = chosen
	}
	if grant.Role.Can(access.Approve) {
		grant.Groups = matching(m.ApproverGroups, groups)
	}
	return grant, nil
}

// matching returns what the rules give to those groups, in order and without repeats.
func matching(rules []Rule, groups []string) (given []string) {
	for _, rule := range rules {
		if slices.Contains(groups, rule.Group) {
			given = append(given, rule.Gives)
		}
	}
	slices.Sort(given)
	return slices.Compact(given)
}
