package snowflake

import (
	"fmt"

	"github.com/parley/parley/packages/warehouse/database"
)

// visibleColumns takes a database. Its information schema shows only what the role has a grant on.
const visibleColumns = `SELECT TABLE_SCHEMA AS "schema", TABLE_NAME AS "table", COLUMN_NAME AS "column",
	DATA_TYPE AS "type", IS_NULLABLE = 'YES' AS "nullable", COMMENT AS "comment"
FROM %s.INFORMATION_SCHEMA.COLUMNS
`

// Describe returns the query for a table's columns.
func (db *DB) Describe(table string) (database.Statement, error) {
	name, err := db.tableName(table)
	if err != nil {
		return database.Statement{}, err
	}
	sql := fmt.Sprintf(visibleColumns, quoteName(name[0])) + "WHERE TABLE_SCHEMA = ? AND TABLE_NAME = ? ORDER BY ORDINAL_POSITION"
	return database.Statement{SQL: sql, Params: name[1:]}, nil
}

// Search returns the query for the columns whose names or comments have some text.
func (db *DB) Search(text string) database.Statement {
	sql := fmt.Sprintf(visibleColumns, quoteName(db.scope.Database)) + `WHERE TABLE_SCHEMA <> 'INFORMATION_SCHEMA'
	AND CONTAINS(LOWER(TABLE_NAME || '.' || COLUMN_NAME || ' ' || COALESCE(COMMENT, '')), LOWER(?))
ORDER BY TABLE_SCHEMA, TABLE_NAME, ORDINAL_POSITION`
	return database.Statement{SQL: sql, Params: []string{text}}
}
