package postgres

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"strconv"
	"strings"

	"github.com/parley/parley/packages/warehouse/database"
)

const primaryKey = `SELECT format('%I.%I', n.nspname, c.relname), quote_ident(a.attname)
FROM pg_catalog.pg_index i JOIN pg_catalog.pg_class c ON c.oid = i.indrelid JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace,
	unnest(i.indkey) WITH ORDINALITY AS key (attnum, place), pg_catalog.pg_attribute a
WHERE c.oid = to_regclass($1) AND i.indisprimary AND key.place <= i.indnkeyatts AND a.attrelid = c.oid AND a.attnum = key.attnum
ORDER BY key.place`

// timeline is that of the last checkpoint. It shows a failover a little late, which only delays the pass over all rows.
const timeline = "(SELECT timeline_id FROM pg_catalog.pg_control_checkpoint())"

// currentSnapshot takes the expression for the timeline.
const currentSnapshot = `SELECT json_build_object('table', $1::regclass::oid::bigint, 'timeline', %s,
	'min', pg_snapshot_xmin(s)::text::numeric, 'max', pg_snapshot_xmax(s)::text::numeric,
	'running', ARRAY(SELECT pg_snapshot_xip(s)::text::numeric))
FROM pg_current_snapshot() AS s`

// isNew takes the rows that were written since a transaction. Ages can be compared across a wraparound of the ids.
// The rows of a partition that has been attached since are new too, however old their own ids are.
const isNew = `(age(t.xmin) BETWEEN 0 AND age($1::xid) OR t.tableoid IN (
	SELECT (pg_partition_tree(inhrelid)).relid FROM pg_catalog.pg_inherits i WHERE age(i.xmin) BETWEEN 0 AND age($1::xid)))`

// feed follows a table by the transactions that wrote its rows. A column of times or of serial numbers could not do,
// since it gets its value before the commit, and a slow transaction's rows then appear behind the watermark.
type feed struct {
	db               *DB
	table, condition string
	key              []string
	snapshotSQL      string
}

// Feed follows the rows of a table.
func (db *DB) Feed(ctx context.Context, table, condition string) (database.Feed, error) {
	columns, err := db.Run(ctx, database.Internal(primaryKey, table))
	if err != nil {
		return nil, err
	}
	if columns.RowCount == 0 {
		return nil, fmt.Errorf("%s is not a table with a primary key", table)
	}
	f := &feed{db: db, table: database.String(columns.Rows[0][0]), condition: cmp.Or(condition, "true")}
	for _, column := range columns.Rows {
		f.key = append(f.key, "t."+database.String(column[1]))
	}
	if f.snapshotSQL, err = db.snapshotSQL(ctx); err != nil {
		return nil, err
	}
	// This finds a missing grant or a wrong condition now, and not at every poll.
	if _, err := db.Plan(ctx, f.page(watermark{From: 1})); err != nil {
		return nil, err
	}
	return f, nil
}

// snapshotSQL does without the timeline on a server that withholds it.
func (db *DB) snapshotSQL(ctx context.Context) (string, error) {
	_, err := db.Run(ctx, database.Internal("SELECT "+timeline))
	if database.Code(err) == database.Refused {
		slog.WarnContext(ctx, "the poll cannot notice a failover, so delete its watermark after one", "error", err)
		return fmt.Sprintf(currentSnapshot, "0"), nil
	}
	return fmt.Sprintf(currentSnapshot, timeline), err
}

func (f *feed) Table() string { return f.table }

// Next takes the snapshot and the page in one session, since two could be with different servers.
func (f *feed) Next(ctx context.Context, stored json.RawMessage) (database.Page, error) {
	var mark watermark
	if stored != nil {
		if err := json.Unmarshal(stored, &mark); err != nil {
			return database.Page{}, fmt.Errorf("the watermark: %w", err)
		}
	}
	return inSession(ctx, f.db, f.page(mark), func(ctx context.Context, s session) (database.Page, error) {
		rows, err := s.read(ctx, f.snapshotSQL, f.table)
		if err != nil {
			return database.Page{}, err
		}
		var now snapshot
		if err := json.Unmarshal(rows[0][0], &now); err != nil {
			return database.Page{}, err
		}
		mark, isNeeded := mark.at(now)
		if !isNeeded {
			return database.Page{Watermark: stored}, nil
		}
		result, err := s.run(ctx, f.page(mark))
		if err != nil {
			return database.Page{}, err
		}
		return pageOf(result, mark)
	})
}

func pageOf(result database.Result, mark watermark) (page database.Page, err error) {
	for _, values := range result.Rows {
		row := database.Row{Data: values[0]}
		for _, part := range values[1:] {
			row.Key = append(row.Key, database.String(part))
		}
		page.Rows = append(page.Rows, row)
	}
	page.More = result.Truncated
	if page.More {
		mark.After = page.Rows[len(page.Rows)-1].Key
	} else {
		mark = watermark{Snapshot: mark.Snapshot}
	}
	page.Watermark, err = json.Marshal(mark)
	return page, err
}

// page is the query for the next rows of a pass.
func (f *feed) page(mark watermark) database.Query {
	conditions := []string{"(" + f.condition + "\n)"}
	var params []string
	if mark.From != 0 {
		conditions = append(conditions, isNew)
		// An id in a row has only the lower 32 bits.
		params = append(params, strconv.FormatUint(mark.From%(1<<32), 10))
	}
	key := strings.Join(f.key, ", ")
	if mark.After != nil {
		var placeholders []string
		for _, part := range mark.After {
			params = append(params, part)
			placeholders = append(placeholders, "$"+strconv.Itoa(len(params)))
		}
		conditions = append(conditions, fmt.Sprintf("(%s) > (%s)", key, strings.Join(placeholders, ", ")))
	}
	return database.PageQuery(fmt.Sprintf(`SELECT CASE WHEN octet_length(to_json(t.*)::text) <= %d THEN to_json(t.*) END, %s::text
FROM %s AS t WHERE %s ORDER BY %s`,
		database.MaxRowBytes, strings.Join(f.key, "::text, "), f.table, strings.Join(conditions, " AND "), key), params...)
}
