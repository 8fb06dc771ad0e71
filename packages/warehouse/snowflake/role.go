package snowflake

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/parley/parley/packages/warehouse/database"
)

const (
	maxRoles   = 200
	maxReasons = 5
)

// grant is a row of SHOW GRANTS.
type grant struct{ privilege, kind, name string }

// onlyReads lists what is harmless, so that a privilege which Snowflake adds later is refused.
func (g grant) onlyReads() bool {
	switch g.privilege {
	case "SELECT", "REFERENCES", "MONITOR":
		return true
	case "USE AI FUNCTIONS", "VIEW LINEAGE", "BIND SERVICE ENDPOINT":
		// Snowflake may have given these to PUBLIC, and none changes data.
		return true
	case "USAGE":
		// On a sequence, a function or a procedure it would let a query change something.
		return g.isBuiltIn() || slices.Contains([]string{"DATABASE", "SCHEMA", "WAREHOUSE", "COMPUTE POOL", "ROLE", "DATABASE ROLE"}, g.kind)
	default:
		return g.privilege == "READ" && g.isBuiltIn()
	}
}

// isBuiltIn reports whether the grant is on a part of Snowflake's own shared database, whose roles PUBLIC has many of.
func (g grant) isBuiltIn() bool { return g.kind != "ROLE" && strings.HasPrefix(g.name, "SNOWFLAKE.") }

// CheckRole refuses a role that can do more than read, by itself, through a role that it inherits, or through PUBLIC.
func (db *DB) CheckRole(ctx context.Context) error {
	if err := db.checkSession(ctx); err != nil {
		return err
	}
	var reasons []string
	roles := []string{"ROLE " + quoteName(db.scope.Role), "ROLE " + quoteName("PUBLIC")}
	for i := 0; i < len(roles) && len(reasons) < maxReasons; i++ {
		if i == maxRoles {
			return database.Errorf(database.Privileged, "the role %s inherits over %d roles, which is too many to check", db.scope.Role, maxRoles)
		}
		records, err := db.records(ctx, "SHOW GRANTS TO "+roles[i])
		if err != nil {
			return err
		}
		for _, record := range records {
			g := grant{privilege: record["privilege"], kind: strings.ReplaceAll(record["granted_on"], "_", " "), name: record["name"]}
			inherited, err := g.role()
			if err != nil {
				return err
			}
			if !g.onlyReads() {
				reasons = append(reasons, fmt.Sprintf("%s has %s on %s %s", roles[i], g.privilege, g.kind, g.name))
			} else if inherited != "" && !slices.Contains(roles, inherited) {
				roles = append(roles, inherited)
			}
		}
	}
	if len(reasons) > 0 {
		return database.Errorf(database.Privileged, "the role %s can do more than read: %s. Use a role that has only SELECT",
			db.scope.Role, strings.Join(reasons[:min(len(reasons), maxReasons)], "; "))
	}
	return nil
}

// role returns the role that the grant passes on, as SHOW GRANTS TO takes it, or "".
func (g grant) role() (string, error) {
	if g.privilege != "USAGE" || g.isBuiltIn() || g.kind != "ROLE" && g.kind != "DATABASE ROLE" {
		return "", nil
	}
	parts, err := parseName(g.name)
	if err != nil {
		return "", err
	}
	return g.kind + " " + quoteName(parts...), nil
}

// checkSession makes sure that the role is all that a statement has. By default a user's other roles are active beside it.
func (db *DB) checkSession(ctx context.Context) error {
	records, err := db.records(ctx, "SELECT CURRENT_ROLE() AS PRIMARY_ROLE, CURRENT_SECONDARY_ROLES() AS SECONDARY_ROLES")
	if err != nil {
		return err
	}
	if len(records) != 1 || records[0]["primary_role"] != db.scope.Role {
		return database.Errorf(database.Privileged, "Snowflake does not run statements as the role %s", db.scope.Role)
	}
	var secondary struct{ Roles, Value string }
	active := records[0]["secondary_roles"]
	// ALL counts even with no other role, since it also brings in what is granted to the user directly.
	if json.Unmarshal([]byte(active), &secondary) != nil || secondary.Roles != "" || secondary.Value != "" && secondary.Value != "NONE" {
		return database.Errorf(database.Privileged, "the user has secondary roles (%s). Use a token with a ROLE_RESTRICTION, or set the user's DEFAULT_SECONDARY_ROLES = ()", active)
	}
	return nil
}
