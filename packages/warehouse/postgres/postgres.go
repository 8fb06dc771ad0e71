// Package postgres reads a PostgreSQL database, version 13 or later.
package postgres

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgtype"
	"golang.org/x/sync/semaphore"

	"github.com/parley/parley/packages/warehouse/database"
)

const (
	maxSessions = 8
	// maxMessageBytes bounds what is read of one row or one plan. The driver refuses a longer one by its header.
	maxMessageBytes = 8 << 20
	// maxCost keeps an absurd estimate within what policy can compare.
	maxCost = 1e18
)

// DB implements database.DB.
type DB struct {
	config   *pgconn.Config
	sessions *semaphore.Weighted
}

// New takes a postgres:// URL, and does not connect yet.
func New(url string) (*DB, error) {
	config, err := pgconn.ParseConfig(url)
	if err != nil {
		// The driver's error quotes the URL, and does not always find the password in it.
		return nil, errors.New("it is not like postgres://USER:PASSWORD@HOST/DATABASE?sslmode=verify-full, or names a file that cannot be read")
	}
	if strings.Contains(config.Host+config.Database, "@") {
		// Those then hold the rest of the password, and every error of a connection would quote them.
		return nil, errors.New("write each @ in the user or the password as %40, and each / as %2F")
	}
	// This is the server's own default.
	config.Database = cmp.Or(config.Database, config.User)
	config.MaxProtocolMessageBodyLen = maxMessageBytes
	config.RuntimeParams["client_encoding"] = "UTF8"
	return &DB{config: config, sessions: semaphore.NewWeighted(maxSessions)}, nil
}

// Info says where answers come from.
func (db *DB) Info() database.Info {
	return database.Info{Engine: "PostgreSQL", Host: db.config.Host, Database: db.config.Database, Role: db.config.User}
}

// limited is what runs in place of a query. The limit lets the planner stop early, and one more row shows that there are more.
func limited(q database.Query) string {
	return fmt.Sprintf("SELECT * FROM %s AS query LIMIT %d", q.Subquery(), q.MaxRows+1)
}

// Plan compiles a query without running it.
func (db *DB) Plan(ctx context.Context, q database.Query) (database.Plan, error) {
	return inSession(ctx, db, q, func(ctx context.Context, s session) (database.Plan, error) {
		if _, err := s.compile(ctx, q); err != nil {
			return database.Plan{}, err
		}
		rows, err := s.read(ctx, "EXPLAIN (VERBOSE, FORMAT JSON) "+limited(q), q.Params...)
		if err != nil {
			return database.Plan{}, err
		}
		var plans []struct{ Plan planNode }
		if len(rows) != 1 || json.Unmarshal(rows[0][0], &plans) != nil || len(plans) != 1 {
			return database.Plan{}, database.Errorf(database.Refused, "PostgreSQL gave no plan that can be read")
		}
		root := plans[0].Plan
		tables := root.tables()
		slices.Sort(tables)
		return database.Plan{Cost: int64(min(root.Cost, maxCost)), Tables: slices.Compact(tables)}, nil
	})
}

type planNode struct {
	Cost     float64    `json:"Total Cost"`
	Schema   string     `json:"Schema"`
	Relation string     `json:"Relation Name"`
	Children []planNode `json:"Plans"`
}

func (n planNode) tables() (names []string) {
	if n.Relation != "" {
		names = append(names, n.Schema+"."+n.Relation)
	}
	for _, child := range n.Children {
		names = append(names, child.tables()...)
	}
	return names
}

// Run runs one query.
func (db *DB) Run(ctx context.Context, q database.Query) (database.Result, error) {
	return inSession(ctx, db, q, func(ctx context.Context, s session) (database.Result, error) { return s.run(ctx, q) })
}

// run may leave the session unusable, since it does not wait for rows that it has no room for.
func (s session) run(ctx context.Context, q database.Query) (database.Result, error) {
	fields, err := s.compile(ctx, q)
	if err != nil {
		return database.Result{}, err
	}
	columns, err := s.columns(ctx, fields)
	if err != nil {
		return database.Result{}, err
	}
	collector := q.Collect(s.id, columns)
	ctx, abandon := context.WithCancel(ctx)
	defer abandon()
	rows := s.conn.ExecParams(ctx, limited(q), asBytes(q.Params), nil, nil, nil)
	for rows.NextRow() {
		if !collector.Add(rowOf(rows)) {
			abandon()
			_, _ = rows.Close() // The rest is not wanted, and neither is its error.
			return collector.Result()
		}
	}
	_, err = rows.Close()
	if _, isHuge := errors.AsType[*pgproto3.ExceededMaxBodyLenErr](err); isHuge {
		collector.Overflow()
	} else if err != nil {
		return database.Result{}, err
	}
	return collector.Result()
}

// compile has PostgreSQL prepare the statement alone, which it refuses for several, and then as a subquery, which it refuses for all but a query.
func (s session) compile(ctx context.Context, q database.Query) ([]pgconn.FieldDescription, error) {
	if strings.ContainsRune(q.SQL, 0) {
		return nil, database.Errorf(database.Refused, "the SQL has a NUL character")
	}
	if _, err := s.conn.Prepare(ctx, "", q.SQL, nil); err != nil {
		return nil, err
	}
	prepared, err := s.conn.Prepare(ctx, "", limited(q), nil)
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && (refusal.Code == syntaxError || refusal.Code == notSupported) {
		return nil, database.Errorf(database.Refused, "only a query that reads can run, and PostgreSQL does not take this as one: %s", refusal.Message)
	}
	if err != nil {
		return nil, err
	}
	return prepared.Fields, nil
}

func (s session) columns(ctx context.Context, fields []pgconn.FieldDescription) ([]database.Column, error) {
	oids := make([]string, len(fields))
	for i, field := range fields {
		oids[i] = fmt.Sprint(field.DataTypeOID)
	}
	types, err := s.read(ctx, "SELECT pg_catalog.format_type(oid, NULL) FROM pg_catalog.unnest($1::oid[]) WITH ORDINALITY AS types (oid, n) ORDER BY n",
		"{"+strings.Join(oids, ",")+"}")
	if err != nil {
		return nil, err
	}
	columns := make([]database.Column, len(fields))
	for i, field := range fields {
		columns[i] = database.Column{Name: field.Name, Type: string(types[i][0])}
	}
	return columns, nil
}

func rowOf(rows *pgconn.ResultReader) []json.RawMessage {
	row := make([]json.RawMessage, len(rows.Values()))
	for i, text := range rows.Values() {
		row[i] = valueOf(rows.FieldDescriptions()[i].DataTypeOID, text)
	}
	return row
}

// valueOf takes a value in PostgreSQL's text format, so that no number passes through a float.
func valueOf(oid uint32, value []byte) json.RawMessage {
	if value == nil {
		return database.Null()
	}
	text := string(value)
	switch oid {
	case pgtype.Int2OID, pgtype.Int4OID, pgtype.Int8OID, pgtype.NumericOID, pgtype.Float4OID, pgtype.Float8OID:
		return database.Number(text)
	case pgtype.BoolOID:
		return json.RawMessage(fmt.Sprint(text == "t"))
	case pgtype.JSONOID, pgtype.JSONBOID:
		return database.Document(text)
	case pgtype.TimestampOID, pgtype.TimestamptzOID:
		return database.Text(isoTimestamp(text))
	default:
		return database.Text(text)
	}
}

func isoTimestamp(text string) string {
	text = strings.Replace(text, " ", "T", 1)
	if local, isUTC := strings.CutSuffix(text, "+00"); isUTC {
		return local + "Z"
	}
	return text
}
