package engine

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/parley/parley/internal/signal"
)

// writer is the one connection that changes the views.
type writer struct {
	db         *sql.DB
	conn       *sql.Conn
	statements map[string]*sql.Stmt
}

func (db *DB) openWriter(ctx context.Context) (*writer, error) {
	// synchronous(normal) can lose the last commits in a power cut, but never
	// damages the file, and the log has those events. A row with its event is about 1 KiB, which leaves much of a smaller page empty.
	// A statement of several rows keeps an undo journal, which is not worth a file.
	// secure_delete zeroes each page that is freed, which may have held a payload that is erased later.
	pool := db.connect("rw", "busy_timeout(5000)", "page_size(8192)", "journal_mode(wal)", "synchronous(normal)", "cache_size(-8192)",
		"wal_autocheckpoint(4096)", "journal_size_limit(67108864)", "temp_store(memory)", fmt.Sprintf("secure_delete(%t)", db.options.Keys != nil))
	conn, err := pool.Conn(ctx)
	if err != nil {
		return nil, errors.Join(err, pool.Close())
	}
	return &writer{db: pool, conn: conn, statements: map[string]*sql.Stmt{}}, nil
}

func (w *writer) prepare(ctx context.Context, query string) (*sql.Stmt, error) {
	if statement := w.statements[query]; statement != nil {
		return statement, nil
	}
	statement, err := w.conn.PrepareContext(ctx, query)
	if err != nil {
		return nil, err
	}
	w.statements[query] = statement
	return statement, nil
}

func (*writer) explain(err error) error { return err }

func (w *writer) close() error {
	var errs []error
	for _, statement := range w.statements {
		errs = append(errs, statement.Close())
	}
	return errors.Join(append(errs, w.conn.Close(), w.db.Close())...)
}

// Tx is the transaction that a fold writes through.
type Tx struct {
	*writer
	ctx    context.Context //nolint:containedctx // It lives as long as one call of transact.
	topics []signal.Topic
}

func (w *writer) transact(ctx context.Context, work func(*Tx) error) error {
	// A batch is short, and a cancellable context costs every statement time.
	tx := &Tx{writer: w, ctx: context.WithoutCancel(ctx)}
	if err := tx.Exec(`BEGIN IMMEDIATE`); err != nil {
		return err
	}
	err := work(tx)
	if err == nil {
		err = tx.Exec(`COMMIT`)
	}
	if err != nil {
		_ = tx.Exec(`ROLLBACK`) // It fails when SQLite has rolled back already.
	}
	return err
}

// Context is for the functions of this package that take a Querier.
func (tx *Tx) Context() context.Context { return tx.ctx }

// Exec runs one statement.
func (tx *Tx) Exec(query string, args ...any) error {
	statement, err := tx.prepare(tx.ctx, query)
	if err != nil {
		return err
	}
	_, err = statement.ExecContext(tx.ctx, args...)
	return err
}

// One scans the first row of a query, and reports whether there was one.
func (tx *Tx) One(query string, args []any, into ...any) (found bool, err error) {
	return One(tx.ctx, tx, query, args, into...)
}

// Each runs a query and calls read for every row.
func (tx *Tx) Each(query string, args []any, read func(*sql.Rows) error) error {
	return Each(tx.ctx, tx, query, args, read)
}

// Wake tells those who listen to the topics that there is news, once the transaction has committed.
func (tx *Tx) Wake(topics ...signal.Topic) { tx.topics = append(tx.topics, topics...) }

func (tx *Tx) script(statements string) error {
	_, err := tx.conn.ExecContext(tx.ctx, statements)
	return err
}
