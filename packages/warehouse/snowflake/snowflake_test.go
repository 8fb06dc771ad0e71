package snowflake

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/parley/parley/internal/snowflakemock"
	"github.com/parley/parley/packages/warehouse/database"
)

type answer = snowflakemock.Answer

func start(t *testing.T) (*snowflakemock.Mock, *DB) {
	t.Parallel()
	mock := snowflakemock.Start(t)
	db, err := New(mock.URL())
	require.NoError(t, err)
	return mock, db
}

func query(sql string, params ...string) database.Query {
	return database.Query{Statement: database.Statement{SQL: sql, Params: params}, MaxRows: 10, MaxBytes: 10_000, Timeout: time.Minute}
}

func texts(values ...string) answer {
	a := answer{Columns: []string{"T text"}}
	for _, value := range values {
		a.Rows = append(a.Rows, []any{value})
	}
	return a
}

func TestAQueryIsAwaitedAndItsValuesKept(t *testing.T) {
	mock, db := start(t)
	const sql = "SELECT * FROM orders WHERE note = ? ORDER BY id;"
	noon := time.Date(2026, 12, 1, 12, 0, 0, 5, time.UTC)
	mock.On("FROM orders", answer{
		Columns: []string{"ID fixed", "RATE real", "PAID boolean", "EXTRA variant", "DAY date", "AT timestamp_ntz", "NOTE text"},
		Rows: [][]any{
			{"12345678901234567890123456789012345.670", "inf", "true", "{\n  \"z\": 1.10,\n  \"a\": 2\n}", noon, noon, "null"},
			{"-1", "1e+300", "false", nil, nil, nil, nil},
		},
		PartitionRows: 1, Polls: 2, Bytes: 2048, Tables: []string{"SHOP.PUBLIC.ORDERS"},
	})
	plan, err := db.Plan(t.Context(), query(sql, "'; --"))
	require.NoError(t, err)
	assert.Equal(t, database.Plan{Cost: 2048, Tables: []string{"SHOP.PUBLIC.ORDERS"}}, plan)
	assert.Empty(t, mock.Executions(sql))

	result, err := db.Run(t.Context(), query(sql, "'; --"))
	require.NoError(t, err)
	rows, err := json.Marshal(result.Rows)
	require.NoError(t, err)
	assert.Equal(t, `[[12345678901234567890123456789012345.670,"inf",true,{"z":1.10,"a":2},"2026-12-01","2026-12-01T12:00:00.000000005","null"],`+
		`[-1,1e+300,false,null,null,null,null]]`, string(rows))
	assert.Len(t, result.QueryID, 36)
	assert.Equal(t, []snowflakemock.Execution{{SQL: sql, Params: []string{"'; --"}, Timeout: 60, Fetched: []int{1}}}, mock.Executions(sql))
}

func TestOnlyOneQueryRuns(t *testing.T) {
	mock, db := start(t)
	mock.On("SELECT 1", texts("1"))
	mock.On("ALTER USER", answer{Command: true, Columns: []string{"status text"}})
	for sql, cause := range map[string]string{
		"ALTER USER SET DEFAULT_ROLE = SYSADMIN":                       "syntax error",
		"SELECT 1); DELETE FROM orders; SELECT * FROM (SELECT 1":       "statement count 3 did not match",
		"SELECT 1) ->> DELETE FROM orders ->> SELECT * FROM (SELECT 1": "chains statements",
	} {
		_, err := db.Run(t.Context(), query(sql))
		require.ErrorContains(t, err, cause)
		assert.Equal(t, database.Refused, database.Code(err))
		assert.Empty(t, mock.Executions(sql))
	}
}

func TestRowsAndBytesAreCapped(t *testing.T) {
	mock, db := start(t)
	wide, huge := strings.Repeat("x", 3000), strings.Repeat("x", 2*spareBytes)
	for i, c := range []struct {
		values  []string
		want    string
		fetched []int
	}{
		{nil, "0 false ", nil},
		{make([]string, 10), "10 false ", []int{1, 2, 3, 4}},
		{make([]string, 1000), "10 true rows", []int{1, 2, 3, 4, 5}},
		{[]string{wide, wide, wide, wide, wide, wide}, "3 true bytes", []int{1}},
		{[]string{"a", huge, "b"}, "1 true bytes", nil},
		{[]string{"a", "b", "c", huge, "d"}, "3 true bytes", []int{1}},
	} {
		sql, a := fmt.Sprint("SELECT ", i), texts(c.values...)
		a.PartitionRows = 2
		mock.On(sql, a)
		result, err := db.Run(t.Context(), query(sql))
		require.NoError(t, err, sql)
		assert.Equal(t, c.want, fmt.Sprint(result.RowCount, " ", result.Truncated, " ", result.TruncatedBy), sql)
		assert.Equal(t, c.fetched, mock.Executions(sql)[0].Fetched, sql)
	}
	mock.On("SELECT huge", texts(huge))
	_, err := db.Run(t.Context(), query("SELECT huge"))
	assert.Equal(t, database.TooLarge, database.Code(err))
}

func TestASlowQueryIsCancelled(t *testing.T) {
	mock, db := start(t)
	mock.On("slow", answer{Polls: 1_000_000})
	q := query("SELECT slow")
	q.Timeout = time.Second
	_, err := db.Run(t.Context(), q)
	require.EqualError(t, err, "the query was stopped after 1s")
	assert.Equal(t, []snowflakemock.Execution{{SQL: q.SQL, Timeout: 1, Cancelled: true}}, mock.Executions(q.SQL))

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = db.Run(ctx, q)
	require.ErrorIs(t, err, context.Canceled)
}

func TestErrorsHaveTheirCodes(t *testing.T) {
	mock, db := start(t)
	mock.On("zero", answer{Polls: 1, Error: "Division by zero"})
	mock.On("late", answer{TimesOut: true})
	_, err := db.Run(t.Context(), query("SELECT zero"))
	require.ErrorContains(t, err, "Snowflake: Division by zero")
	assert.Equal(t, database.Refused, database.Code(err))
	_, err = db.Run(t.Context(), query("SELECT late"))
	assert.Equal(t, database.TimedOut, database.Code(err))

	db.token = "expired-token"
	err = db.CheckRole(t.Context())
	require.EqualError(t, err, "Snowflake: Programmatic access token is invalid. (code 394400)")
	assert.Equal(t, database.Unavailable, database.Code(err))
}

func TestARepeatedRequestRunsOnce(t *testing.T) {
	mock, db := start(t)
	mock.On("SELECT 1", texts("1"))
	mock.Fail(http.StatusGatewayTimeout, http.StatusTooManyRequests, http.StatusServiceUnavailable)
	result, err := db.execute(t.Context(), query("SELECT 1"))
	require.NoError(t, err)
	assert.Equal(t, 1, result.RowCount)
	assert.Len(t, mock.Executions("SELECT 1"), 1)
}

func TestAPrivilegedRoleIsRefused(t *testing.T) {
	mock, db := start(t)
	require.NoError(t, db.CheckRole(t.Context()))
	refused := func(cause string) {
		t.Helper()
		err := db.CheckRole(t.Context())
		require.ErrorContains(t, err, cause)
		assert.Equal(t, database.Privileged, database.Code(err))
	}
	for _, grant := range []string{"INSERT TABLE T", "OWNERSHIP VIEW V", "USAGE SEQUENCE S", "USAGE PROCEDURE P", "USAGE FUNCTION F", "WRITE STAGE S", "NOVEL ACCOUNT A"} {
		mock.Grants(`ROLE "READER"`, grant)
		refused(`ROLE "READER" has ` + strings.Replace(grant, " ", " on ", 1))
	}

	mock.Grants(`ROLE "READER"`, `USAGE ROLE "a""b"`, "USAGE ROLE PUBLIC")
	mock.Grants(`ROLE "a""b"`, "USAGE DATABASE_ROLE SHOP.INNER", "USAGE ROLE READER")
	mock.Grants(`DATABASE ROLE "SHOP"."INNER"`, "DELETE TABLE SHOP.PUBLIC.ORDERS")
	refused(`DATABASE ROLE "SHOP"."INNER" has DELETE on TABLE SHOP.PUBLIC.ORDERS`)
	mock.Grants(`DATABASE ROLE "SHOP"."INNER"`, "SELECT TABLE SHOP.PUBLIC.ORDERS")
	require.NoError(t, db.CheckRole(t.Context()))
	mock.Grants(`ROLE "PUBLIC"`, "CREATE_TABLE SCHEMA SHOP.PUBLIC")
	refused(`ROLE "PUBLIC" has CREATE TABLE on SCHEMA SHOP.PUBLIC`)

	for _, secondary := range []string{`{"roles":"SYSADMIN","value":"ALL"}`, `{"roles":"","value":"ALL"}`, "?"} {
		mock.Session("READER", secondary)
		refused("secondary roles")
	}
	mock.Session("SYSADMIN", `{"roles":"","value":""}`)
	refused("does not run statements as the role READER")
}

func TestANameStaysText(t *testing.T) {
	mock, db := start(t)
	mock.On("INFORMATION_SCHEMA.COLUMNS", texts())
	statement, err := db.Describe(`"a"".b".sales."Or'ders"`)
	require.NoError(t, err)
	assert.Contains(t, statement.SQL, `FROM "a"".b".INFORMATION_SCHEMA.COLUMNS`)
	assert.Equal(t, []string{"SALES", "Or'ders"}, statement.Params)
	for _, s := range []database.Statement{statement, db.Search("'")} {
		_, err := db.Run(t.Context(), query(s.SQL, s.Params...))
		require.NoError(t, err)
	}
	for _, name := range []string{"", "a.", "a b", `"a`, "a.b.c.d", "orders; DROP TABLE orders"} {
		_, err := db.Describe(name)
		assert.Equal(t, database.Refused, database.Code(err), name)
	}
}

func TestABadURLIsNotQuoted(t *testing.T) {
	for url, cause := range map[string]string{
		"snowflake://:se/cret@127.0.0.1/shop/public":                                "is not like snowflake://",
		"snowflake://127.0.0.1/shop/public?warehouse=small&role=reader":             "is not like snowflake://",
		"snowflake://:secret@127.0.0.1/shop/public?warehouse=small":                 "names no role",
		"snowflake://:secret@127.0.0.1/shop?warehouse=small&role=reader":            "names no schema",
		"snowflake://:secret@127.0.0.1/shop/public?warehouse=small&role=r&secret=1": "is not like snowflake://",
	} {
		_, err := New(url)
		require.ErrorContains(t, err, cause, url)
		assert.NotContains(t, err.Error(), "cret")
	}
	db, err := New("snowflake://:secret@account.example/shop/public?warehouse=small&role=reader")
	require.NoError(t, err)
	assert.Equal(t, "https://account.example", db.server.String())
}

func TestAFeedGoesOnWithinATransaction(t *testing.T) {
	mock, db := start(t)
	mock.On(`SHOW PRIMARY KEYS IN TABLE "SHOP"."PUBLIC"."ORDERS"`, answer{
		Command: true, Columns: []string{"column_name text", "key_sequence fixed"}, Rows: [][]any{{"ID", "2"}, {"SHOP", "1"}},
	})
	_, err := db.Feed(t.Context(), "orders", "")
	require.ErrorContains(t, err, "needs ROW_TIMESTAMP = TRUE")

	// One transaction has more rows than a page, and the one that committed next has the lowest key.
	const first, second = "1798761600000000001", "1798761600000000002"
	var table [][]any
	for i := range database.PageRows + 1 {
		table = append(table, []any{`{"A": 1.10}`, first, fmt.Sprintf(`["b","%04d"]`, i)})
	}
	table = append(table, []any{nil, second, `["a","1"]`})
	mock.OnParams(`ARRAY_CONSTRUCT(COALESCE(TO_VARCHAR("SHOP"), ''), COALESCE(TO_VARCHAR("ID"), ''))`, func(params []string) answer {
		page := answer{Columns: []string{"CONTENT object", "COMMITTED fixed", "ROW_KEY text"}, PartitionRows: 200}
		for _, row := range table {
			if committed, key := row[1].(string), row[2].(string); committed >= params[0] && (committed > params[1] || key > params[2]) {
				page.Rows = append(page.Rows, row)
			}
		}
		return page
	})
	feed, err := db.Feed(t.Context(), "orders", "")
	require.NoError(t, err)

	page, err := feed.Next(t.Context(), nil)
	require.NoError(t, err)
	assert.Len(t, page.Rows, database.PageRows)
	assert.True(t, page.More)
	page, err = feed.Next(t.Context(), page.Watermark)
	require.NoError(t, err)
	assert.Equal(t, []database.Row{{Key: []string{"b", "0500"}, Data: json.RawMessage(`{"A":1.10}`)}, {Key: []string{"a", "1"}, Data: database.Null()}}, page.Rows)
	idle, err := feed.Next(t.Context(), page.Watermark)
	require.NoError(t, err)
	assert.Equal(t, database.Page{Watermark: page.Watermark}, idle)
}

func FuzzNames(f *testing.F) {
	for _, seed := range []string{"a.b", `"a"".b".c$`, `""`, "a..b"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, name string) {
		parts, err := parseName(name)
		if err != nil {
			return
		}
		again, err := parseName(quoteName(parts...))
		require.NoError(t, err)
		require.Equal(t, parts, again)
	})
}

// FuzzResponse holds that a limit only ever takes rows off the end, and that the reader then says so.
func FuzzResponse(f *testing.F) {
	f.Add(`{"resultSetMetaData":{"numRows":2,"rowType":[{"name":"A","type":"text"}]},"data":[["a"],[null]],"code":"090001"}`, uint8(90))
	f.Add(`{"data":[["a"]],"data":{}}`, uint8(15))
	f.Fuzz(func(t *testing.T, body string, limit uint8) {
		part, errPart := readResponse(strings.NewReader(body), int64(limit))
		whole, err := readResponse(strings.NewReader(body), int64(len(body)+1))
		if err != nil {
			return
		}
		require.NoError(t, errPart)
		require.False(t, whole.cut)
		require.True(t, part.cut || len(part.Rows) == len(whole.Rows))
		for i, row := range part.Rows {
			require.Equal(t, whole.Rows[i], row)
		}
	})
}
