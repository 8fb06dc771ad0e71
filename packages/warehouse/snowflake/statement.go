package snowflake

import (
	"context"
	"encoding/json"
	"math"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/parley/parley/packages/warehouse/database"
)

const (
	firstPause    = 50 * time.Millisecond
	longestPause  = 2 * time.Second
	cancelTimeout = 5 * time.Second

	// incomplete is the code of a result that Snowflake itself has cut short.
	incomplete = "391908"

	timestampFormat = `YYYY-MM-DD"T"HH24:MI:SS.FF9`
)

type submission struct {
	scope
	Statement  string             `json:"statement"`
	Timeout    int                `json:"timeout"`
	Bindings   map[string]binding `json:"bindings,omitempty"`
	Parameters map[string]any     `json:"parameters"`
}

type binding struct {
	Type  string `json:"type"`
	Value string `json:"value"`
}

func (db *DB) submission(q database.Query) submission {
	bindings := map[string]binding{}
	for i, param := range q.Params {
		bindings[strconv.Itoa(i+1)] = binding{Type: "TEXT", Value: param}
	}
	return submission{
		scope: db.scope, Statement: q.SQL, Bindings: bindings,
		// This is for when the process dies, or its cancel is lost.
		Timeout: int(math.Ceil(q.Timeout.Seconds())),
		Parameters: map[string]any{
			// The account or the user may have another default.
			"multi_statement_count": "1",
			// One more row shows that there are more.
			"rows_per_resultset": q.MaxRows + 1,
			"query_tag":          "parley",
			"timezone":           "UTC",
			// Without these, dates and times come as numbers since 1970.
			"date_output_format":          "YYYY-MM-DD",
			"time_output_format":          "HH24:MI:SS.FF9",
			"timestamp_ntz_output_format": timestampFormat,
			"timestamp_ltz_output_format": timestampFormat + "TZH:TZM",
			"timestamp_tz_output_format":  timestampFormat + "TZH:TZM",
		},
	}
}

// execute runs a statement of any kind, within the query's limits.
func (db *DB) execute(ctx context.Context, q database.Query) (database.Result, error) {
	ctx, cancel := q.WithDeadline(ctx)
	defer cancel()
	// An asynchronous request gives the handle at once, which a cancel needs.
	options := url.Values{"async": {"true"}, "requestId": {uuid.NewString()}}
	first, err := db.send(ctx, request{method: http.MethodPost, options: options, body: db.submission(q), query: q})
	if err != nil {
		return database.Result{}, err
	}
	handle := first.Handle
	if uuid.Validate(handle) != nil {
		return database.Result{}, database.Errorf(database.Unavailable, "Snowflake's answer has no statement handle")
	}
	if first.running {
		first, err = db.await(ctx, handle, q)
		if err != nil {
			db.cancel(ctx, handle)
			return database.Result{}, err
		}
	}
	return db.collect(ctx, handle, first, q)
}

func (db *DB) await(ctx context.Context, handle string, q database.Query) (response, error) {
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		answer, err := db.send(ctx, request{method: http.MethodGet, path: "/" + handle, query: q})
		if err != nil || !answer.running {
			return answer, err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return response{}, context.Cause(ctx)
		}
	}
}

// cancel ignores a failure, since the statement has ended already or has a timeout of its own.
func (db *DB) cancel(ctx context.Context, handle string) {
	ctx, stop := context.WithTimeout(context.WithoutCancel(ctx), cancelTimeout)
	defer stop()
	_, _ = db.send(ctx, request{method: http.MethodPost, path: "/" + handle + "/cancel"})
}

// collect fetches only as many partitions as the limits have room for. The first came with the columns.
func (db *DB) collect(ctx context.Context, handle string, first response, q database.Query) (database.Result, error) {
	columns := first.Meta.Columns
	if len(columns) == 0 && !first.cut {
		return database.Result{}, database.Errorf(database.Unavailable, "Snowflake's answer has no columns")
	}
	collector := q.Collect(handle, columns)
	rows := 0
	for next, partition := 1, first; ; next++ {
		for _, values := range partition.Rows {
			if len(values) != len(columns) {
				return database.Result{}, database.Errorf(database.Unavailable, "Snowflake gave a row of %d values for %d columns", len(values), len(columns))
			}
			if !collector.Add(rowOf(columns, values)) {
				return collector.Result()
			}
			rows++
		}
		if partition.cut {
			collector.Overflow()
			return collector.Result()
		}
		if next >= len(first.Meta.Partitions) {
			break
		}
		var err error
		partition, err = db.send(ctx, request{method: http.MethodGet, path: "/" + handle, options: url.Values{"partition": {strconv.Itoa(next)}}, query: q})
		if err != nil {
			return database.Result{}, err
		}
	}
	if first.Code == incomplete {
		collector.Overflow()
	} else if rows != first.Meta.RowCount {
		return database.Result{}, database.Errorf(database.Unavailable, "Snowflake gave %d of the result's %d rows", rows, first.Meta.RowCount)
	}
	return collector.Result()
}

func rowOf(columns []database.Column, values []*string) []json.RawMessage {
	row := make([]json.RawMessage, len(values))
	for i, value := range values {
		row[i] = valueOf(columns[i].Type, value)
	}
	return row
}

// valueOf takes a value as the API gives them all, which is as text.
func valueOf(columnType string, value *string) json.RawMessage {
	if value == nil {
		return database.Null()
	}
	switch strings.ToLower(columnType) {
	case "fixed", "real", "decfloat":
		return database.Number(*value)
	case "boolean":
		return json.RawMessage(strconv.FormatBool(strings.EqualFold(*value, "true") || *value == "1"))
	case "variant", "object", "array", "map":
		return database.Document(*value)
	default:
		return database.Text(*value)
	}
}
