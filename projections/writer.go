package projections

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/parley/parley/domain/event"
)

const checkpointSchema = `
CREATE TABLE checkpoint (
	schema   TEXT NOT NULL,
	seq      INTEGER NOT NULL DEFAULT 0,
	position TEXT NOT NULL DEFAULT '0.0',
	ref      TEXT NOT NULL DEFAULT '',
	digest   TEXT NOT NULL DEFAULT ''
) STRICT`

// checkpoint is the last record that the views have taken in. Its ref and
// digest show whether a log is still the one that they were built from.
type checkpoint struct {
	seq, leaves int64
	position    event.Position
	ref         event.Ref
	digest      string
}

func checkpointAt(record event.Record, seq, leaves int64) checkpoint {
	return checkpoint{seq, leaves, record.Position, record.Ref, fmt.Sprintf("%x", sha256.Sum256(record.Bytes))}
}

// writer is the one connection that changes the views.
type writer struct {
	db         *sql.DB
	conn       *sql.Conn
	statements map[string]*sql.Stmt
	checkpoint checkpoint
	retention  time.Duration
}

func openWriter(ctx context.Context, path string) (*writer, error) {
	// synchronous(normal) can lose the last commits in a power cut, but never
	// damages the file, and the log has those events. An event is about
	// 1 KiB, which leaves much of a smaller page empty.
	w := &writer{statements: map[string]*sql.Stmt{}, db: openDatabase(path,
		"busy_timeout(5000)", "page_size(8192)", "journal_mode(wal)", "synchronous(normal)", "cache_size(-8192)",
		"wal_autocheckpoint(4096)", "journal_size_limit(67108864)")}
	var err error
	if w.conn, err = w.db.Conn(ctx); err != nil {
		return nil, errors.Join(err, w.db.Close())
	}
	if err = w.createIfEmpty(ctx); err == nil {
		err = w.loadCheckpoint(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, w.close())
	}
	return w, nil
}

func (w *writer) createIfEmpty(ctx context.Context) error {
	if exists, err := one(ctx, w, `SELECT 1 FROM sqlite_schema`, nil, new(int)); exists || err != nil {
		return err
	}
	return w.transact(ctx, func(tx *transaction) error {
		for _, view := range views {
			if _, err := w.conn.ExecContext(ctx, view.schema); err != nil {
				return fmt.Errorf("create the view %s: %w", view.name, err)
			}
		}
		if _, err := w.conn.ExecContext(ctx, checkpointSchema); err != nil {
			return err
		}
		return tx.exec(`INSERT INTO checkpoint (schema) VALUES (?)`, schemaFingerprint())
	})
}

func (w *writer) loadCheckpoint(ctx context.Context) error {
	var position, ref string
	current, err := one(ctx, w, `SELECT seq, position, ref, digest FROM checkpoint WHERE schema = ?`,
		[]any{schemaFingerprint()}, &w.checkpoint.seq, &position, &ref, &w.checkpoint.digest)
	if err != nil {
		return err
	}
	if !current {
		return errors.New("another release of Parley built them")
	}
	if _, err := one(ctx, w, `SELECT size FROM tree`, nil, &w.checkpoint.leaves); err != nil {
		return err
	}
	w.checkpoint.position, _ = event.ParsePosition(position)
	w.checkpoint.ref, err = event.ParseRef(ref)
	return err
}

func (w *writer) prepare(ctx context.Context, query string) (statement *sql.Stmt, err error) {
	if statement = w.statements[query]; statement != nil {
		return statement, nil
	}
	if statement, err = w.conn.PrepareContext(ctx, query); err == nil {
		w.statements[query] = statement
	}
	return statement, err
}

func (w *writer) close() error {
	var err error
	for _, statement := range w.statements {
		err = errors.Join(err, statement.Close())
	}
	return errors.Join(err, w.conn.Close(), w.db.Close())
}

// transaction is what a fold writes through.
type transaction struct {
	*writer
	ctx context.Context //nolint:containedctx // It lives as long as one call of transact.
	// reached holds the addresses whose inboxes have news once this commits.
	reached map[event.Address]struct{}
	// woken is the topics that have news then.
	woken []Topic
	// messages counts those folded so far.
	messages int64
	growth   growth
	tally    tally
	// tainted says that a tainted call has been offered.
	tainted bool
}

func (w *writer) transact(ctx context.Context, work func(*transaction) error) error {
	// A batch is short, and a cancellable context costs every statement time.
	tx := &transaction{writer: w, ctx: context.WithoutCancel(ctx), reached: map[event.Address]struct{}{}}
	err := tx.exec(`BEGIN IMMEDIATE`)
	if err == nil {
		err = work(tx)
	}
	if err == nil {
		err = tx.exec(`COMMIT`)
	}
	if err != nil {
		_ = tx.exec(`ROLLBACK`) // It fails when SQLite has rolled back already.
	}
	return err
}

func (tx *transaction) exec(query string, args ...any) error {
	statement, err := tx.prepare(tx.ctx, query)
	if err == nil {
		_, err = statement.ExecContext(tx.ctx, args...)
	}
	return err
}

func (tx *transaction) save(at checkpoint) error {
	return tx.exec(`UPDATE checkpoint SET seq = ?, position = ?, ref = ?, digest = ?`,
		at.seq, at.position.String(), at.ref.String(), at.digest)
}
