package postgres

import "github.com/parley/parley/packages/warehouse/database"

// readableColumns has names as a query must write them.
const readableColumns = `SELECT quote_ident(n.nspname) AS schema, quote_ident(c.relname) AS table, quote_ident(a.attname) AS column,
	format_type(a.atttypid, a.atttypmod) AS type, NOT a.attnotnull AS nullable, col_description(c.oid, a.attnum) AS comment
FROM pg_catalog.pg_attribute a JOIN pg_catalog.pg_class c ON c.oid = a.attrelid JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND a.attnum > 0 AND NOT a.attisdropped
	AND has_schema_privilege(n.oid, 'USAGE') AND has_column_privilege(c.oid, a.attnum, 'SELECT')
`

// Describe returns the query for a table's columns.
func (db *DB) Describe(table string) (database.Statement, error) {
	return database.Statement{SQL: readableColumns + "AND c.oid = to_regclass($1) ORDER BY a.attnum", Params: []string{table}}, nil
}

// Search returns the query for the columns whose names or comments have some text.
func (db *DB) Search(text string) database.Statement {
	return database.Statement{SQL: readableColumns + `AND n.nspname NOT IN ('pg_catalog', 'information_schema') AND NOT c.relispartition
	AND strpos(lower(concat(c.relname, '.', a.attname, ' ', col_description(c.oid, a.attnum))), lower($1)) > 0
ORDER BY n.nspname, c.relname, a.attnum`, Params: []string{text}}
}
