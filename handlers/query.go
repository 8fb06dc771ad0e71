package handlers

import (
	"cmp"
	"context"
	"time"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/audit"
	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/projections"
)

const (
	maxSQLBytes      = 64 << 10
	defaultQueryRows = 100_000
	// MaxQueryRows is the highest limit that a query may ask for.
	MaxQueryRows  = 100_000_000
	queriesAtOnce = 4
	queryPatience = 2 * time.Second
	// tableBytes bounds a result that is held whole.
	tableBytes = 512 << 10
)

// SQL asks a question of the public views.
type SQL struct {
	SQL   string `json:"sql" required:"true" doc:"One SELECT in SQLite's dialect, of up to 64 KiB."`
	Limit int    `json:"limit,omitzero" default:"100000" minimum:"1" maximum:"100000000" doc:"The most rows to give."`
}

// QueryTimeout is how long a query may run.
func (a *App) QueryTimeout() time.Duration { return a.config.QueryTimeout }

// Query records SQL, and then runs it. It says which limit cut the result short, if any did.
func (a *App) Query(ctx context.Context, by Caller, request SQL, sink projections.Sink) (truncatedBy string, err error) {
	q := projections.Query{SQL: request.SQL, Payloads: by.Can(access.ReadAll), MaxRows: cmp.Or(request.Limit, defaultQueryRows)}
	switch err := by.Need(access.Query); {
	case err != nil:
		return "", err
	case len(q.SQL) > maxSQLBytes:
		return "", fault.TooLarge.At("sql", "is %d bytes long; the limit is %d", len(q.SQL), maxSQLBytes)
	case q.MaxRows < 1 || q.MaxRows > MaxQueryRows:
		return "", fault.InvalidField.At("limit", "must be from 1 to %d", MaxQueryRows)
	}
	select {
	case a.querying <- struct{}{}:
		defer func() { <-a.querying }()
	case <-time.After(queryPatience):
		return "", fault.Overloaded.New("%d queries are running already", queriesAtOnce)
	}
	// A repeat reads anew, so it is recorded anew.
	by.Key = ""
	_, err = a.queries.execute(ctx, string(by.Actor), recording(by, nil, audit.Queried{SQL: q.SQL, Payloads: q.Payloads}))
	if err = cmp.Or(err, a.settle(ctx)); err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(ctx, a.config.QueryTimeout)
	defer cancel()
	return a.views.Query(ctx, q, sink)
}

// Table is the result of a query.
type Table struct {
	Names []string    `json:"columns"`
	Rows  []codec.Raw `json:"rows" doc:"Each is an array. A real has a point or an exponent, and a blob is in hex."`
	Ending

	size int
}

// Ending says whether a result is whole.
type Ending struct {
	Truncated   bool   `json:"truncated"`
	TruncatedBy string `json:"truncated_by,omitzero" enum:"rows,time,size,error"`
	Error       string `json:"error,omitzero" doc:"What went wrong after the first rows were sent."`
}

// EndedBy is the Ending of a result that the limit cut short, or with none of a whole one.
func EndedBy(limit string) Ending { return Ending{Truncated: limit != "", TruncatedBy: limit} }

// Columns implements projections.Sink.
func (t *Table) Columns(names []string) error {
	t.Names, t.Rows = names, []codec.Raw{}
	return nil
}

// Row implements projections.Sink.
func (t *Table) Row(values codec.Raw) error {
	if t.size += len(values) + 1; t.size > tableBytes {
		return projections.ErrSinkFull
	}
	t.Rows = append(t.Rows, values.Clone())
	return nil
}

// QueryTable is Query for an edge that cannot stream.
func (a *App) QueryTable(ctx context.Context, by Caller, request SQL) (t Table, err error) {
	limit, err := a.Query(ctx, by, request, &t)
	t.Ending = EndedBy(limit)
	return t, err
}
