// Package snowflake reads a Snowflake database through its SQL REST API.
package snowflake

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/parley/parley/packages/warehouse/database"
)

// DB implements database.DB.
type DB struct {
	server url.URL
	token  string
	scope  scope
	http   *http.Client
}

// scope goes with every statement. Each request has a session of its own, so no statement can change it for another.
type scope struct {
	Database  string `json:"database"`
	Schema    string `json:"schema"`
	Warehouse string `json:"warehouse"`
	Role      string `json:"role"`
}

// Info says where answers come from.
func (db *DB) Info() database.Info {
	return database.Info{Engine: "Snowflake", Host: db.server.Hostname(), Database: db.scope.Database, Role: db.scope.Role}
}

// Plan has Snowflake compile the statement as a subquery, which it refuses for all but a query.
func (db *DB) Plan(ctx context.Context, q database.Query) (database.Plan, error) {
	// Snowflake counts the statements between semicolons, and may take a whole chain of these for one.
	if strings.Contains(q.SQL, "->>") {
		return database.Plan{}, database.Errorf(database.Refused, "->> chains statements, and only one can run; give text that has it in params")
	}
	explain := database.Internal("EXPLAIN USING JSON SELECT * FROM "+q.Subquery(), q.Params...)
	explain.Timeout = q.Timeout
	result, err := db.execute(ctx, explain)
	if err != nil {
		return database.Plan{}, err
	}
	var explained struct {
		GlobalStats struct{ BytesAssigned *int64 }
		Operations  [][]struct{ Objects []string }
	}
	if result.RowCount != 1 || json.Unmarshal([]byte(database.String(result.Rows[0][0])), &explained) != nil || explained.GlobalStats.BytesAssigned == nil {
		return database.Plan{}, database.Errorf(database.Refused, "Snowflake gave no plan that can be read")
	}
	var tables []string
	for _, operation := range slices.Concat(explained.Operations...) {
		tables = append(tables, operation.Objects...)
	}
	slices.Sort(tables)
	return database.Plan{Cost: *explained.GlobalStats.BytesAssigned, Tables: slices.Compact(tables)}, nil
}

// Run runs one query. Snowflake has no read-only transaction, and some statements need no grant, such as a user's ALTER USER of itself.
// So the statement must first compile as a subquery. It then runs as it was written, since a subquery's ORDER BY need not hold outside it.
func (db *DB) Run(ctx context.Context, q database.Query) (database.Result, error) {
	ctx, cancel := q.WithDeadline(ctx)
	defer cancel()
	if _, err := db.Plan(ctx, q); err != nil {
		return database.Result{}, err
	}
	return db.execute(ctx, q)
}

// records runs one of the agent's own statements, and returns all its rows as text by the columns' names.
func (db *DB) records(ctx context.Context, sql string) ([]map[string]string, error) {
	result, err := db.execute(ctx, database.Internal(sql))
	if err != nil {
		return nil, err
	}
	if result.Truncated {
		return nil, fmt.Errorf("%s gives more than can be read", sql)
	}
	records := make([]map[string]string, len(result.Rows))
	for i, row := range result.Rows {
		records[i] = map[string]string{}
		for j, column := range result.Columns {
			records[i][strings.ToLower(column.Name)] = database.String(row[j])
		}
	}
	return records, nil
}
