// Package engine folds the log into SQLite views. It knows no feature.
//
// The engine numbers the events and keeps them in the table event_rows. Every view is folded from those rows, and has
// a version and a checkpoint of its own. A view whose version has changed is built again from event_rows while the
// others go on. Views are disposable: a replay gives the same rows.
package engine

import (
	"crypto/sha256"
	"database/sql"
	"errors"
	"fmt"
	"iter"
	"sync/atomic"

	"github.com/ncruces/go-sqlite3"

	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/internal/signal"
)

// View is some tables, and the fold that fills them.
type View struct {
	Name string
	// Version is raised when Fold changes what it makes of old events. A change to it or to Schema rebuilds the view.
	Version int
	// Schema may add indexes and triggers to event_rows too.
	Schema string
	// Fold takes in a batch of events. It may read only the view's own tables and event_rows,
	// since any other view can be ahead of it or behind it. A view that stores nothing has none.
	Fold Fold
	// WantsUnreadable gives Fold the events that cannot be decoded too. They have only a stream, a revision and bytes.
	WantsUnreadable bool
	// Copies is set by a view that keeps payloads in its tables, and not only in event_rows.
	Copies Copies
}

// Fold takes in a batch of events, in order. It returns at its first error.
type Fold func(tx *Tx, rows iter.Seq[*Row]) error

// EachRow makes a Fold of a function that keeps nothing between events.
func EachRow(fold func(*Tx, *Row) error) Fold {
	return func(tx *Tx, rows iter.Seq[*Row]) error {
		for row := range rows {
			if err := fold(tx, row); err != nil {
				return err
			}
		}
		return nil
	}
}

// Row is an event and its place in the engine's numbering of the log.
type Row struct {
	event.Event
	Seq int64
	// Leaf counts the lasting events before this one. It is not valid for an event that does not last.
	Leaf sql.Null[int64]

	// from is where the log has the event, whatever a damaged one says of itself.
	from       event.Ref
	position   event.Position
	unreadable bool
}

// BadEvent marks an error that the event itself causes. The view then leaves that event out, and goes on.
func BadEvent(err error) error { return badEventError{err} }

type badEventError struct{ error }

// causedByEvent tells a bad event from a database in trouble, which must lose nothing.
func causedByEvent(err error) bool {
	_, marked := errors.AsType[badEventError](err)
	return marked || errors.Is(err, sqlite3.CONSTRAINT) || errors.Is(err, sqlite3.TOOBIG) || errors.Is(err, sqlite3.MISMATCH)
}

// progress is how far one view has got.
type progress struct {
	View
	// rebuilding says that the view is behind event_rows, and takes no part in new batches yet.
	rebuilding atomic.Bool
	// seq is the last row that the view has committed, and position the same place in the log. A view that is rebuilding has no position.
	seq      atomic.Int64
	position signal.Mark
	lag      signal.Lag
}

func (v View) fingerprint() string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendln(nil, v.Version, v.Schema)))
}
