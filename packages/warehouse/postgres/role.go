package postgres

import (
	"context"
	"strings"

	"github.com/parley/parley/packages/warehouse/database"
)

// rights lists what goes beyond reading, of the user and of the roles that it is a member of.
const rights = `
WITH roles AS (SELECT * FROM pg_catalog.pg_roles WHERE pg_has_role(session_user, oid, 'MEMBER'))
SELECT format('%I %s', rolname, attribute)
FROM (SELECT * FROM roles ORDER BY rolname <> session_user) AS roles, LATERAL (VALUES
	(rolsuper, 'is a superuser'), (rolcreaterole, 'can create roles'), (rolcreatedb, 'can create databases'),
	(rolreplication, 'can replicate'), (rolbypassrls, 'can bypass row security')) AS attributes (held, attribute)
WHERE held
UNION ALL
SELECT format('it is a member of %I', rolname) FROM roles
WHERE starts_with(rolname, 'pg_') AND rolname <> 'pg_read_all_data'
UNION ALL
SELECT format('it can change %s', oid::regclass) FROM pg_catalog.pg_class
WHERE oid <> 'pg_catalog.pg_settings'::regclass AND CASE
	WHEN relkind = 'S' THEN has_sequence_privilege(session_user, oid, 'USAGE, UPDATE')
	WHEN relkind IN ('r', 'p', 'v', 'm', 'f') THEN relowner IN (SELECT oid FROM roles)
		OR has_table_privilege(session_user, oid, 'DELETE, TRUNCATE') OR has_any_column_privilege(session_user, oid, 'INSERT, UPDATE')
	END
UNION ALL
-- No transaction holds these back: the built-in functions that PostgreSQL withholds by default, dblink, and untrusted languages.
SELECT format('it can run %s', p.oid::regprocedure)
FROM pg_catalog.pg_proc p JOIN pg_catalog.pg_language l ON l.oid = p.prolang
WHERE (p.oid IN (SELECT objoid FROM pg_catalog.pg_init_privs WHERE classoid = 'pg_catalog.pg_proc'::regclass AND privtype = 'i')
		OR p.probin LIKE '%dblink' OR l.lanispl AND NOT l.lanpltrusted)
	AND has_function_privilege(session_user, p.oid, 'EXECUTE')
UNION ALL
-- Any role can run this by default, and its message reaches the readers of logical replication even after a rollback.
SELECT format('it can run %s on a database that is replicated (revoke that from PUBLIC, or use a standby)', oid::regprocedure) FROM pg_catalog.pg_proc
WHERE proname = 'pg_logical_emit_message' AND has_function_privilege(session_user, oid, 'EXECUTE') AND NOT pg_is_in_recovery()
	AND EXISTS (SELECT FROM pg_catalog.pg_replication_slots WHERE database = current_database())
UNION ALL
-- A query could switch to such a role with set_config, and so escape the row security that names the user.
SELECT format('it can switch to the role %I (revoke that, or grant it WITH SET FALSE)', rolname) FROM roles
WHERE rolname <> session_user AND pg_has_role(session_user, oid, CASE WHEN current_setting('server_version_num')::int < 160000 THEN 'MEMBER' ELSE 'SET' END)
LIMIT 5`

// CheckRole refuses a role that can do more than read.
func (db *DB) CheckRole(ctx context.Context) error {
	result, err := db.Run(ctx, database.Internal(rights))
	if err != nil {
		return err
	}
	if result.RowCount == 0 {
		return nil
	}
	var found []string
	for _, row := range result.Rows {
		found = append(found, database.String(row[0]))
	}
	return database.Errorf(database.Privileged, "the role %s can do more than read: %s. Use a role that has only SELECT", db.config.User, strings.Join(found, "; "))
}
