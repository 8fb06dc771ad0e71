package engine

import (
	"context"
	"database/sql"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
)

const connectionsInPool = 4

// Reader is one feature's way into the database.
type Reader struct {
	// Lookups serves the queries that an index answers, and all features share it. Searches serves
	// those that may scan. Each feature has its own, so that a slow search holds up no other feature.
	Lookups, Searches Pool

	db    *DB
	views []*progress
}

// Reader returns a reader of event_rows and of the views with those names. It waits for no others. Call it before Run.
func (db *DB) Reader(names ...string) *Reader {
	r := &Reader{Lookups: Pool{db, db.lookups}, Searches: Pool{db, db.newPool()}, db: db}
	for _, name := range append([]string{IndexName}, names...) {
		i := slices.IndexFunc(db.views, func(view *progress) bool { return view.Name == name })
		if i < 0 {
			panic("there is no view called " + name)
		}
		r.views = append(r.views, db.views[i])
	}
	return r
}

// ReaderOfAll returns a reader that waits for every view.
func (db *DB) ReaderOfAll() *Reader {
	r := db.Reader()
	r.views = db.views
	return r
}

// Holds reports whether the reader's views hold everything up to the position.
func (r *Reader) Holds(position event.Position) bool {
	return !slices.ContainsFunc(r.views, func(view *progress) bool { return view.position.Load().Before(position) })
}

// Await blocks until they do.
func (r *Reader) Await(ctx context.Context, position event.Position) error {
	select {
	case r.db.awaited <- struct{}{}:
	default:
	}
	for _, view := range r.views {
		if err := view.position.Await(ctx, position); err != nil {
			return r.db.disk.Explain(err)
		}
	}
	return nil
}

// Committed is a seq that all the reader's views have reached.
func (r *Reader) Committed() int64 {
	seq := int64(math.MaxInt64)
	for _, view := range r.views {
		seq = min(seq, view.seq.Load())
	}
	return seq
}

// Moved returns a channel that closes when event_rows next moves on in the log.
func (r *Reader) Moved() <-chan struct{} {
	_, moved := r.views[0].position.Watch()
	return moved
}

// Lag is the age of the oldest event that event_rows does not hold yet.
func (r *Reader) Lag() time.Duration { return r.views[0].lag.Age() }

type reservedKey struct{}

// WithReservedPool makes every query under ctx use connections that no request can take. It is for reactors.
func WithReservedPool(ctx context.Context) context.Context {
	return context.WithValue(ctx, reservedKey{}, true)
}

// Pool is a set of read-only connections that prepares each query once. Write
// "LIMIT +?", since SQLite plans a query anew each time that "LIMIT ?" is bound.
type Pool struct {
	db          *DB
	connections *sql.DB
}

func (db *DB) newPool() *sql.DB {
	pool := db.connect("ro", "busy_timeout(5000)", "query_only(1)")
	pool.SetMaxOpenConns(connectionsInPool)
	pool.SetMaxIdleConns(connectionsInPool)
	pool.SetConnMaxIdleTime(time.Minute)
	db.pools = append(db.pools, pool)
	return pool
}

type statementKey struct {
	connections *sql.DB
	query       string
}

func (p Pool) prepare(ctx context.Context, query string) (*sql.Stmt, error) {
	key := statementKey{p.connections, query}
	if ctx.Value(reservedKey{}) != nil {
		key.connections = p.db.reserved
	}
	if cached, ok := p.db.statements.Load(key); ok {
		return cached.(*sql.Stmt), nil
	}
	statement, err := key.connections.PrepareContext(ctx, query)
	if err != nil {
		return nil, err
	}
	if cached, lostRace := p.db.statements.LoadOrStore(key, statement); lostRace {
		return cached.(*sql.Stmt), statement.Close()
	}
	return statement, nil
}

// explain makes a failure of the database a refusal that invites a retry.
func (p Pool) explain(err error) error {
	if err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	err = p.db.Examine(err)
	if _, isRefusal := errors.AsType[*fault.Error](err); isRefusal {
		return err
	}
	return fault.Unavailable.New("the views are not available").Because(err)
}
