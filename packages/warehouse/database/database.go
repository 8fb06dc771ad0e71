// Package database is what the warehouse agent needs of a database, whichever it is.
package database

import (
	"context"
	"encoding/json"
	"regexp"
	"time"
)

// DB runs queries that cannot change it. It is safe for concurrent use.
type DB interface {
	// Info says where answers come from.
	Info() Info
	// CheckRole returns an error that names a right of the role which goes beyond reading, if it has one.
	CheckRole(ctx context.Context) error
	// Plan compiles a query without running it.
	Plan(ctx context.Context, q Query) (Plan, error)
	// Run runs one query. The database refuses any other kind of statement.
	Run(ctx context.Context, q Query) (Result, error)
	// Describe returns the query for a table's columns, and Search the one for the columns whose names or comments have some text.
	// The rows of both have the schema, the table, the column, its type, whether it can be null, and its comment.
	Describe(table string) (Statement, error)
	Search(text string) Statement
	// Feed follows the rows of a table that meet a condition, which is the operator's SQL and may be empty.
	Feed(ctx context.Context, table, condition string) (Feed, error)
}

// Info holds no secret.
type Info struct {
	Engine   string `json:"engine"`
	Host     string `json:"host"`
	Database string `json:"database"`
	Role     string `json:"role"`
}

// Statement is SQL, and the values of its placeholders.
type Statement struct {
	SQL    string   `json:"sql"`
	Params []string `json:"params,omitzero" jsonschema:"the values of the placeholders, which are $1, $2 in PostgreSQL and ? in Snowflake"`
}

// terminator is the last semicolon and the comments behind it. It has nothing that could close a literal or a comment that the semicolon is in.
var terminator = regexp.MustCompile(`;(?:[;\s]|--[^\r\n'"$*]*)*$`)

// Subquery returns the SQL in parentheses, where a database's grammar has only queries. The line break ends a trailing comment.
func (s Statement) Subquery() string {
	return "(" + terminator.ReplaceAllString(s.SQL, "") + "\n)"
}

// Query is a statement with its limits.
type Query struct {
	Statement
	MaxRows, MaxBytes int
	Timeout           time.Duration
}

// Internal gives one of the agent's own statements the limits that those have.
func Internal(sql string, params ...string) Query {
	return Query{Statement: Statement{SQL: sql, Params: params}, MaxRows: 100_000, MaxBytes: 16 << 20, Timeout: time.Minute}
}

// Plan is what a database expects of a query.
type Plan struct {
	// Cost is in the units of PostgreSQL's planner, or the bytes that Snowflake may scan.
	Cost   int64    `json:"cost"`
	Tables []string `json:"tables,omitzero"`
}

// Feed reads a table from a watermark. It may give a row again, but passes over none.
type Feed interface {
	// Table is the table's full name, however the operator spelled it.
	Table() string
	// Next returns the page behind a watermark, or the first page if that is nil.
	Next(ctx context.Context, watermark json.RawMessage) (Page, error)
}

// A feed gives up to PageRows rows at a time, and leaves out the data of a row that has over MaxRowBytes as JSON.
const (
	PageRows    = 500
	MaxRowBytes = 256 << 10
)

// PageQuery gives a feed's statement its limits. It has more time than others, since it may scan a whole table.
func PageQuery(sql string, params ...string) Query {
	q := Internal(sql, params...)
	q.MaxRows = PageRows
	q.Timeout = 5 * time.Minute
	return q
}

// Page is some rows of a feed. Its Watermark is to be kept once they are all delivered.
type Page struct {
	Rows      []Row
	Watermark json.RawMessage
	More      bool
}

// Row has the values of its primary key as text. Its Data is null if it is too large.
type Row struct {
	Key  []string
	Data json.RawMessage
}
