package projections

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"sync"
	"time"

	sqlite "github.com/ncruces/go-sqlite3/driver"

	"github.com/parley/parley/domain/codec"
)

const readersInPool = 4

type connector string

func (c connector) Connect(context.Context) (driver.Conn, error) { return c.Driver().Open(string(c)) }
func (connector) Driver() driver.Driver                          { return &sqlite.SQLite{} }

func openDatabase(path string, pragmas ...string) *sql.DB {
	name := url.URL{Scheme: "file", OmitHost: true, Path: filepath.ToSlash(path), RawQuery: url.Values{"_pragma": pragmas}.Encode()}
	return sql.OpenDB(connector(name.String()))
}

// pool is a set of read-only connections that prepares each query once. Write
// "LIMIT +?", since SQLite plans a query anew each time that "LIMIT ?" is bound.
type pool struct {
	db         *sql.DB
	statements sync.Map
}

func newPool(path string) *pool {
	db := openDatabase(path, "busy_timeout(5000)", "query_only(1)")
	db.SetMaxOpenConns(readersInPool)
	db.SetMaxIdleConns(readersInPool)
	db.SetConnMaxIdleTime(time.Minute)
	return &pool{db: db}
}

func (p *pool) prepare(ctx context.Context, query string) (*sql.Stmt, error) {
	if cached, ok := p.statements.Load(query); ok {
		return cached.(*sql.Stmt), nil
	}
	statement, err := p.db.PrepareContext(ctx, query)
	if err != nil {
		return nil, err
	}
	if cached, lostRace := p.statements.LoadOrStore(query, statement); lostRace {
		return cached.(*sql.Stmt), statement.Close()
	}
	return statement, nil
}

// preparer is a pool or the writer.
type preparer interface {
	prepare(ctx context.Context, query string) (*sql.Stmt, error)
}

// errEnough stops each without an error.
var errEnough = errors.New("enough rows")

// each runs a query and calls read for every row.
func each(ctx context.Context, from preparer, query string, args []any, read func(*sql.Rows) error) error {
	statement, err := from.prepare(ctx, query)
	if err != nil {
		return err
	}
	rows, err := statement.QueryContext(ctx, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := read(rows); errors.Is(err, errEnough) {
			return nil
		} else if err != nil {
			return err
		}
	}
	return rows.Err()
}

// one scans the first row of a query, and reports whether there was one.
func one(ctx context.Context, from preparer, query string, args []any, into ...any) (found bool, err error) {
	err = each(ctx, from, query, args, func(rows *sql.Rows) error {
		if err := rows.Scan(into...); err != nil {
			return err
		}
		found = true
		return errEnough
	})
	return found, err
}

// column returns the one column of a query.
func column[T any](ctx context.Context, from preparer, query string, args ...any) ([]T, error) {
	values := []T{}
	err := each(ctx, from, query, args, func(rows *sql.Rows) error {
		var value T
		err := rows.Scan(&value)
		values = append(values, value)
		return err
	})
	return values, err
}

// micros scans a time column, which holds microseconds since 1970, or NULL for none.
type micros time.Time

func (m *micros) Scan(value any) error {
	if value == nil {
		return nil
	}
	count, ok := value.(int64)
	if !ok {
		return fmt.Errorf("a time column holds %T", value)
	}
	*m = micros(time.UnixMicro(count).UTC())
	return nil
}

func microsOrNull(t time.Time) any {
	if t.IsZero() {
		return nil
	}
	return t.UnixMicro()
}

// asJSON stores a value as JSON text, or scans such text through a pointer.
type asJSON struct{ value any }

func (j asJSON) Value() (driver.Value, error) {
	encoded, err := codec.Encode(j.value)
	return string(encoded), err
}

func (j asJSON) Scan(value any) error {
	text, ok := value.(string)
	if !ok {
		return fmt.Errorf("a JSON column holds %T", value)
	}
	return codec.DecodeStored([]byte(text), j.value)
}

// orNull stores the empty string as NULL, which partial indexes leave out.
func orNull[T ~string](text T) any {
	if text == "" {
		return nil
	}
	return string(text)
}
