package engine

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/ncruces/go-sqlite3"

	"github.com/parley/parley/domain/erasure"
	"github.com/parley/parley/domain/event"
)

// The column body of event_rows is for these SQL functions to read.
//
// Where the log is on this machine, that column holds only the event's position, and they read the log.
// Otherwise it holds the event as it is stored, which spares each query a round trip for every row.
const (
	// BodyFunction gives the event as its readers see it.
	BodyFunction = "parley_body"
	// plainFunction gives it without the escapes that JSON does not need, such as \u00eb, so that text can be looked for in it.
	plainFunction = "parley_plain"
	// storedFunction gives it as the log holds it.
	storedFunction = "parley_stored"
)

// keyTimeout bounds a query's wait for a key that is not at hand.
const keyTimeout = 10 * time.Second

// LocalLog is a Source that is quick to give any one event.
type LocalLog interface {
	// At returns the stored bytes of the event whose position has that Commit.
	At(commit uint64) ([]byte, error)
}

// Keys decrypt payloads.
type Keys interface {
	Decrypt(ctx context.Context, stored event.Record) (event.Record, error)
	// Generation changes when what Decrypt has given may no longer be shown.
	Generation() uint64
}

func (db *DB) decrypt(ctx context.Context, record event.Record) (event.Record, error) {
	if db.options.Keys == nil {
		return record, nil
	}
	return db.options.Keys.Decrypt(ctx, record)
}

func (db *DB) bodyOf(r *Row) any {
	switch {
	// The log drops an aging event in its own time, which may be before its row goes.
	case db.local != nil && !db.ages(r):
		return int64(r.position.Commit)
	case db.options.Keys != nil:
		return r.Stored()
	default:
		return r.Bytes
	}
}

// File is where views are, and what their rows need to be read, if anything.
type File struct {
	Path string
	Log  LocalLog
	Keys Keys
}

// File is that of the views.
func (db *DB) File() File { return File{db.options.Path, db.local, db.options.Keys} }

var errNoLog = errors.New("this file is a server's own, whose events are in its log; query the server, or a file that replay has made")

// Attach gives a connection to the file the functions that its events are read with.
func (f File) Attach(conn *sqlite3.Conn) error {
	reader := bodyReader{File: f}
	return errors.Join(attach(conn, BodyFunction, reader.body), attach(conn, storedFunction, f.stored))
}

// attach is for the views' own connections.
func (db *DB) attach(conn *sqlite3.Conn) error {
	reader := bodyReader{File: db.File()}
	plain := func(column sqlite3.Value) ([]byte, error) {
		body, err := reader.body(column)
		if err != nil || !bytes.Contains(body, []byte(`\u`)) && !bytes.Contains(body, []byte(`\/`)) {
			return body, err
		}
		rewritten := jsontext.Value(bytes.Clone(body))
		if rewritten.Format(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)) != nil {
			return body, nil //nolint:nilerr // An event that cannot be read is searched as it is.
		}
		return rewritten, nil
	}
	return errors.Join(reader.Attach(conn), attach(conn, plainFunction, plain))
}

func attach(conn *sqlite3.Conn, name string, read func(sqlite3.Value) ([]byte, error)) error {
	return conn.CreateFunction(name, 1, sqlite3.INNOCUOUS, func(result sqlite3.Context, args ...sqlite3.Value) {
		if args[0].Type() == sqlite3.NULL {
			result.ResultNull()
		} else if body, err := read(args[0]); err != nil {
			result.ResultError(err)
		} else {
			result.ResultBlob(body)
		}
	})
}

func (f File) stored(body sqlite3.Value) ([]byte, error) {
	switch {
	case body.Type() != sqlite3.INTEGER:
		return body.Blob(nil), nil
	case f.Log == nil:
		return nil, errNoLog
	default:
		return f.Log.At(uint64(body.Int64()))
	}
}

// bodyReader remembers one event, since a query often asks for it several times in a row, once for each column.
type bodyReader struct {
	File
	commit     int64
	generation uint64
	last       event.Record
}

func (r *bodyReader) body(body sqlite3.Value) ([]byte, error) {
	var generation uint64
	if r.Keys != nil {
		generation = r.Keys.Generation()
	}
	if generation == r.generation && r.remembers(body) {
		return r.last.Bytes, nil
	}
	record, err := r.read(body)
	r.commit, r.generation, r.last = 0, generation, event.Record{}
	if err == nil && len(record.Bytes) <= maxRememberedBody {
		r.last = record
		if body.Type() == sqlite3.INTEGER {
			r.commit = body.Int64()
		}
	}
	return record.Bytes, err
}

func (r *bodyReader) remembers(body sqlite3.Value) bool {
	if body.Type() == sqlite3.INTEGER {
		return body.Int64() == r.commit
	}
	return bytes.Equal(body.RawBlob(), r.last.Stored())
}

func (r *bodyReader) read(body sqlite3.Value) (event.Record, error) {
	stored, err := r.stored(body)
	if _, isEncrypted := erasure.Parse(stored); err != nil || !isEncrypted {
		return event.Record{Bytes: stored}, err
	}
	if r.Keys == nil {
		return event.Record{}, errNoLog
	}
	ctx, cancel := context.WithTimeout(context.Background(), keyTimeout)
	defer cancel()
	return r.Keys.Decrypt(ctx, event.Record{Bytes: stored})
}

// maxRememberedBody keeps an idle connection from holding a large event.
const maxRememberedBody = 64 << 10

// standAlone makes views fit for a file that holds every event itself, so that any SQLite can read them.
func standAlone(views []View) []View {
	views = slices.Clone(views)
	for i := range views {
		views[i].Schema = strings.ReplaceAll(views[i].Schema, BodyFunction+"(", "(")
	}
	return views
}

// keepAgingBodies is for the first start with a retention. The log is then about to drop events that older rows only point to.
func (db *DB) keepAgingBodies(tx *Tx) error {
	if db.options.Retention == 0 {
		return nil
	}
	cutoff := time.Now().Add(-db.options.Retention).UnixMicro()
	for category := range db.options.Catalog.All() {
		if category.Lifespan != event.Aging || category.Bookkeeping {
			continue
		}
		for _, fact := range category.Facts {
			if err := keepBodiesSince(tx, fact.Header().Type, cutoff); err != nil {
				return err
			}
		}
	}
	return nil
}

func keepBodiesSince(tx *Tx, eventType string, cutoff int64) error {
	const points = `typeof(body) = 'integer'`
	var lastPoints bool
	if _, err := tx.One(`SELECT `+points+` FROM event_rows WHERE type = ? ORDER BY seq DESC LIMIT 1`, []any{eventType}, &lastPoints); err != nil || !lastPoints {
		return err
	}
	if err := tx.Exec(`DELETE FROM event_rows WHERE type = ? AND recorded < ? AND `+points, eventType, cutoff); err != nil {
		return err
	}
	return tx.Exec(`UPDATE event_rows SET body = parley_stored(body) WHERE type = ? AND `+points, eventType)
}
