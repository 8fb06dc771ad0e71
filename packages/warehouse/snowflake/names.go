package snowflake

import (
	"regexp"
	"strings"

	"github.com/parley/parley/packages/warehouse/database"
)

var identifier = regexp.MustCompile(`^(?:[A-Za-z_][A-Za-z0-9_$]*|"(?:[^"]|"")+")`)

// parseName splits a name at its dots, into the parts as Snowflake stores them: in upper case, unless they are quoted.
func parseName(name string) (parts []string, _ error) {
	for rest := name; ; {
		part := identifier.FindString(rest)
		if part == "" {
			break
		}
		rest = rest[len(part):]
		if strings.HasPrefix(part, `"`) {
			parts = append(parts, strings.ReplaceAll(part[1:len(part)-1], `""`, `"`))
		} else {
			parts = append(parts, strings.ToUpper(part))
		}
		if rest == "" {
			return parts, nil
		}
		if rest[0] != '.' {
			break
		}
		rest = rest[1:]
	}
	return nil, database.Errorf(database.Refused, `%q is not a name such as ORDERS, SALES.ORDERS or "Orders"`, name)
}

// quoteName writes stored names so that a statement takes them as they are.
func quoteName(parts ...string) string {
	quoted := make([]string, len(parts))
	for i, part := range parts {
		quoted[i] = `"` + strings.ReplaceAll(part, `"`, `""`) + `"`
	}
	return strings.Join(quoted, ".")
}

// tableName returns the database, the schema and the name of a table.
func (db *DB) tableName(table string) ([]string, error) {
	parts, err := parseName(table)
	if err != nil {
		return nil, err
	}
	if len(parts) > 3 {
		return nil, database.Errorf(database.Refused, "%q has more parts than DATABASE.SCHEMA.TABLE", table)
	}
	defaults := []string{db.scope.Database, db.scope.Schema}
	return append(defaults[:3-len(parts)], parts...), nil
}
