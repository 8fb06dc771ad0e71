package engine

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"time"

	"github.com/ncruces/go-sqlite3"
	sqlite "github.com/ncruces/go-sqlite3/driver"

	"github.com/parley/parley/domain/codec"
)

type connector struct {
	name   string
	attach func(*sqlite3.Conn) error
}

func (c connector) Connect(context.Context) (driver.Conn, error) {
	conn, err := c.Driver().Open(c.name)
	if err != nil {
		return nil, err
	}
	if err := c.attach(conn.(sqlite.Conn).Raw()); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}
func (connector) Driver() driver.Driver { return &sqlite.SQLite{} }

func (db *DB) connect(mode string, pragmas ...string) *sql.DB {
	name := url.URL{Scheme: "file", OmitHost: true, Path: filepath.ToSlash(db.options.Path), RawQuery: url.Values{"mode": {mode}, "_pragma": pragmas}.Encode()}
	return sql.OpenDB(connector{name.String(), db.attach})
}

// Querier is a Pool or a Tx.
type Querier interface {
	prepare(ctx context.Context, query string) (*sql.Stmt, error)
	explain(error) error
}

// Each runs a query and calls read for every row.
func Each(ctx context.Context, from Querier, query string, args []any, read func(*sql.Rows) error) (err error) {
	defer func() { err = from.explain(err) }()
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
		if err := read(rows); errors.Is(err, ErrEnough) {
			return nil
		} else if err != nil {
			return err
		}
	}
	return rows.Err()
}

// ErrEnough stops Each without an error.
var ErrEnough = errors.New("enough rows")

// One scans the first row of a query, and reports whether there was one.
func One(ctx context.Context, from Querier, query string, args []any, into ...any) (found bool, err error) {
	err = Each(ctx, from, query, args, func(rows *sql.Rows) error {
		if err := rows.Scan(into...); err != nil {
			return err
		}
		found = true
		return ErrEnough
	})
	return found, err
}

// Column returns the one column of a query.
func Column[T any](ctx context.Context, from Querier, query string, args ...any) ([]T, error) {
	values := []T{}
	err := Each(ctx, from, query, args, func(rows *sql.Rows) error {
		var value T
		err := rows.Scan(&value)
		values = append(values, value)
		return err
	})
	return values, err
}

// Micros scans a time column, which holds microseconds since 1970, or NULL for none.
type Micros time.Time

// Scan implements sql.Scanner.
func (m *Micros) Scan(value any) error {
	if value == nil {
		return nil
	}
	count, ok := value.(int64)
	if !ok {
		return fmt.Errorf("a time column holds %T", value)
	}
	*m = Micros(time.UnixMicro(count).UTC())
	return nil
}

// MicrosOrNull is a time as such a column holds it.
func MicrosOrNull(t time.Time) any {
	if t.IsZero() {
		return nil
	}
	return t.UnixMicro()
}

// JSON stores a value as JSON text, or scans such text through a pointer.
func JSON(value any) any { return jsonColumn{value} }

type jsonColumn struct{ value any }

func (j jsonColumn) Value() (driver.Value, error) {
	encoded, err := codec.Encode(j.value)
	return string(encoded), err
}

func (j jsonColumn) Scan(value any) error {
	text, ok := value.(string)
	if !ok {
		return fmt.Errorf("a JSON column holds %T", value)
	}
	return codec.DecodeStored([]byte(text), j.value)
}

// OrNull stores the empty string as NULL, which partial indexes leave out.
func OrNull[T ~string](text T) any {
	if text == "" {
		return nil
	}
	return string(text)
}

// Tally runs a query for a label and a number.
func Tally(ctx context.Context, from Querier, query string, args ...any) (map[string]float64, error) {
	tally := map[string]float64{}
	err := Each(ctx, from, query, args, func(rows *sql.Rows) error {
		var (
			label  string
			number float64
		)
		err := rows.Scan(&label, &number)
		tally[label] = number
		return err
	})
	return tally, err
}
