package postgres

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/parley/parley/packages/warehouse/database"
)

const (
	connectTimeout = 10 * time.Second
	closeTimeout   = 5 * time.Second
	// serverGrace puts the server's timeout behind the client's deadline. It is for when this process dies.
	serverGrace = time.Second

	syntaxError   = "42601"
	notSupported  = "0A000"
	queryCanceled = "57014"
)

// temporaryClasses are those of SQLSTATE for a connection, a conflict, a lack of resources and a shutdown.
var temporaryClasses = []string{"08", "40", "53", "57"}

// begin keeps a timeout that the role already has, if that is shorter.
const begin = `BEGIN READ ONLY;
SET LOCAL application_name = 'parley %s';
SET LOCAL TimeZone = 'UTC';
SET LOCAL DateStyle = 'ISO';
SET LOCAL IntervalStyle = 'iso_8601';
SET LOCAL extra_float_digits = 1;
SELECT pg_catalog.set_config(name, least(nullif(setting::bigint, 0), %d)::text, true)
FROM pg_catalog.pg_settings WHERE name IN ('statement_timeout', 'idle_in_transaction_session_timeout')`

// rollback frees advisory locks, which outlast a transaction. Closing the connection would too, but not before the caller has its answer.
// The chained transaction keeps a pooler from passing the server's session on while it still has them.
const rollback = `ROLLBACK AND CHAIN; SELECT pg_catalog.pg_advisory_unlock_all(); ROLLBACK`

// session is a read-only transaction on a connection of its own, so that nothing that one query sets can reach another.
type session struct {
	conn *pgconn.PgConn
	// id is in the session's application_name, for the server's log.
	id string
}

// inSession does some work in a session that is rolled back and closed afterwards, within the query's time.
func inSession[T any](ctx context.Context, db *DB, q database.Query, work func(context.Context, session) (T, error)) (none T, _ error) {
	if err := db.sessions.Acquire(ctx, 1); err != nil {
		return none, err
	}
	defer db.sessions.Release(1)
	s, err := db.connect(ctx)
	if err != nil {
		return none, err
	}
	defer s.close(ctx)

	ctx, cancel := q.WithDeadline(ctx)
	defer cancel()
	if err := s.conn.Exec(ctx, fmt.Sprintf(begin, s.id, (q.Timeout+serverGrace).Milliseconds())).Close(); err != nil {
		return none, classify(ctx, err)
	}
	result, err := work(ctx, s)
	if err != nil {
		return none, classify(ctx, err)
	}
	return result, nil
}

func (db *DB) connect(ctx context.Context) (session, error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	conn, err := pgconn.ConnectConfig(ctx, db.config)
	if err != nil {
		return session{}, database.Errorf(database.Unavailable, "%v", err)
	}
	return session{conn: conn, id: rand.Text()}, nil
}

// close ignores errors, since the server rolls back and frees everything when the connection ends.
func (s session) close(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), closeTimeout)
	defer cancel()
	_ = s.conn.Exec(ctx, rollback).Close()
	_ = s.conn.Close(ctx)
	// After a deadline the driver has given the connection up already. It cancels the query and waits for the server to hang up.
	select {
	case <-s.conn.CleanupDone():
	case <-ctx.Done():
	}
}

// read runs a statement whose result is known to be small.
func (s session) read(ctx context.Context, sql string, params ...string) ([][][]byte, error) {
	result := s.conn.ExecParams(ctx, sql, asBytes(params), nil, nil, nil).Read()
	return result.Rows, result.Err
}

func asBytes(params []string) [][]byte {
	values := make([][]byte, len(params))
	for i, param := range params {
		values[i] = []byte(param)
	}
	return values
}

// classify gives an error its code.
func classify(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if database.Code(err) != "" {
		return err
	}
	if _, isHuge := errors.AsType[*pgproto3.ExceededMaxBodyLenErr](err); isHuge {
		return database.Errorf(database.Refused, "the query's plan or error has over %d bytes", maxMessageBytes)
	}
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	if !ok {
		return database.Errorf(database.Unavailable, "PostgreSQL: %v", err)
	}
	code := database.Refused
	if refusal.Code == queryCanceled {
		code = database.TimedOut
	} else if slices.ContainsFunc(temporaryClasses, func(class string) bool { return strings.HasPrefix(refusal.Code, class) }) {
		code = database.Unavailable
	}
	return database.Errorf(code, "%s", strings.TrimSpace(fmt.Sprintf("PostgreSQL: %s (SQLSTATE %s) %s", refusal.Message, refusal.Code, refusal.Hint)))
}
