package snowflake

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/parley/parley/packages/warehouse/database"
)

// newRows takes the most bytes of a row, the key's columns, the table and the condition.
// A row that is older than the table's ROW_TIMESTAMP has no time, and so comes first.
const newRows = `SELECT IFF(OCTET_LENGTH(TO_JSON(CONTENT)) <= %d, CONTENT, NULL) AS CONTENT, COMMITTED, ROW_KEY FROM (
	SELECT OBJECT_CONSTRUCT_KEEP_NULL(*) AS CONTENT,
		COALESCE(DATE_PART(EPOCH_NANOSECOND, METADATA$ROW_LAST_COMMIT_TIME), 0) AS COMMITTED,
		TO_JSON(ARRAY_CONSTRUCT(%s)) AS ROW_KEY
	FROM %s WHERE (%s
))
WHERE COMMITTED >= TO_NUMBER(?) AND (COMMITTED > TO_NUMBER(?) OR ROW_KEY > ?)
ORDER BY COMMITTED, ROW_KEY`

// feed follows a table by the times at which its rows were committed, which Snowflake keeps in order within a table.
// However long a transaction takes, its rows are therefore ahead of the watermark when they appear.
type feed struct {
	db         *DB
	table, sql string
}

// watermark is the last row that was read. The rows of one transaction share their time.
type watermark struct {
	Committed int64  `json:"committed"`
	Key       string `json:"key"`
}

// Feed follows the rows of a table.
func (db *DB) Feed(ctx context.Context, table, condition string) (database.Feed, error) {
	name, err := db.tableName(table)
	if err != nil {
		return nil, err
	}
	f := &feed{db: db, table: quoteName(name...)}
	columns, err := db.records(ctx, "SHOW PRIMARY KEYS IN TABLE "+f.table)
	if err != nil {
		return nil, err
	}
	if len(columns) == 0 {
		return nil, fmt.Errorf("%s is not a table with a primary key", table)
	}
	slices.SortFunc(columns, func(a, b map[string]string) int { return cmp.Compare(a["key_sequence"], b["key_sequence"]) })
	var key []string
	for _, column := range columns {
		key = append(key, "COALESCE(TO_VARCHAR("+quoteName(column["column_name"])+"), '')")
	}
	f.sql = fmt.Sprintf(newRows, database.MaxRowBytes, strings.Join(key, ", "), f.table, cmp.Or(condition, "TRUE"))
	if _, err := db.Plan(ctx, f.page(watermark{})); err != nil {
		return nil, fmt.Errorf("%s cannot be polled, which needs ROW_TIMESTAMP = TRUE on it: %w", table, err)
	}
	return f, nil
}

func (f *feed) Table() string { return f.table }

func (f *feed) page(mark watermark) database.Query {
	committed := strconv.FormatInt(mark.Committed, 10)
	return database.PageQuery(f.sql, committed, committed, mark.Key)
}

func (f *feed) Next(ctx context.Context, stored json.RawMessage) (page database.Page, err error) {
	var mark watermark
	if stored != nil {
		if err := json.Unmarshal(stored, &mark); err != nil {
			return page, fmt.Errorf("the watermark: %w", err)
		}
	}
	result, err := f.db.execute(ctx, f.page(mark))
	if err != nil {
		return page, err
	}
	for _, values := range result.Rows {
		row := database.Row{Data: values[0]}
		if err := json.Unmarshal(values[1], &mark.Committed); err != nil {
			return page, fmt.Errorf("a row's time: %w", err)
		}
		mark.Key = database.String(values[2])
		if err := json.Unmarshal([]byte(mark.Key), &row.Key); err != nil {
			return page, fmt.Errorf("a row's key: %w", err)
		}
		page.Rows = append(page.Rows, row)
	}
	page.More = result.Truncated
	page.Watermark, err = json.Marshal(mark)
	return page, err
}
