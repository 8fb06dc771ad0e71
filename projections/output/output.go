// Package output tells readers of new output, and shows it in SQL. It has no table: readers go to the log.
package output

import (
	"context"
	"database/sql"
	"time"

	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/output"
	"github.com/parley/parley/internal/signal"
	"github.com/parley/parley/projections/engine"
	"github.com/parley/parley/projections/public"
)

// Views are this feature's.
var Views = []engine.View{{
	Name:    "output",
	Version: 1,
	Fold: engine.EachRow(func(tx *engine.Tx, r *engine.Row) error {
		if output.Streams.Has(r.Stream) {
			tx.Wake(Of(r.Subject))
		}
		return nil
	}),
}}

// Of is news of a call's output.
func Of(callID string) signal.Topic { return signal.Topic("output/" + callID) }

// SQL is what analysts see of this feature.
var SQL = public.Views{{
	Name: "call_output", Description: "The pieces of output that functions have streamed, until they age out",
	From: `event_rows e WHERE e.type = 'parley.output.written.v1'`,
	Columns: []public.Column{
		public.Text("call_id", public.Attribute("subject")),
		public.Text("agent_id", "substr(e.actor, length('agent:') + 1)"),
		public.Integer("attempt", public.Datum("attempt")),
		public.Integer("piece", "e.revision").Is("Puts a call's pieces in order"),
		public.Integer("bytes", "octet_length("+public.Datum("text")+")"),
		public.Instant("written_at", "e.recorded"),
		public.Text("text", public.Datum("text")).Private(),
	},
}}

// Reader answers queries from the engine's rows.
type Reader struct{ *engine.Reader }

// Open returns a reader.
func Open(db *engine.DB) *Reader { return &Reader{db.Reader()} }

// Piece is a write, without its text.
type Piece struct {
	Seq      int64
	Stream   event.Stream
	Recorded time.Time
	// Last says that nothing follows it in its stream.
	Last bool
}

// Pieces returns those after a seq, oldest first.
func (v *Reader) Pieces(ctx context.Context, after int64, limit int) ([]Piece, error) {
	found, err := engine.ReadPart(ctx, v.Lookups, limit, `
		SELECT seq, stream, recorded, NOT EXISTS (SELECT 1 FROM event_rows WHERE stream = e.stream AND revision > e.revision)
		FROM event_rows e WHERE type = ? AND seq > ? ORDER BY seq`, []any{output.Written{}.Header().Type, after},
		func(rows *sql.Rows, p *Piece) (int, error) {
			return 0, rows.Scan(&p.Seq, &p.Stream, (*engine.Micros)(&p.Recorded), &p.Last)
		})
	return found.Items, err
}
