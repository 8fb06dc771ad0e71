package postgres

import (
	"encoding/json"
	"fmt"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/parley/parley/internal/postgrestest"
	"github.com/parley/parley/packages/warehouse/database"
)

const (
	sessions      = "SELECT count(*) FROM pg_stat_activity WHERE application_name LIKE 'parley %'"
	advisoryLocks = "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'"
)

func open(t *testing.T, server *postgrestest.Server, role string) *DB {
	db, err := New(server.URL(role))
	require.NoError(t, err)
	return db
}

func query(sql string, params ...string) database.Query {
	return database.Query{Statement: database.Statement{SQL: sql, Params: params}, MaxRows: 10, MaxBytes: 10_000, Timeout: time.Minute}
}

func rows(t *testing.T, db *DB, q database.Query) string {
	t.Helper()
	result, err := db.Run(t.Context(), q)
	require.NoError(t, err, q.SQL)
	encoded, err := json.Marshal(result.Rows)
	require.NoError(t, err)
	return string(encoded)
}

func refused(t *testing.T, db *DB, q database.Query, code, cause string) {
	t.Helper()
	_, err := db.Run(t.Context(), q)
	require.ErrorContains(t, err, cause, q.SQL)
	assert.Equal(t, code, database.Code(err), q.SQL)
}

// The tests share a server, since making one takes longer than they do.
func TestQueries(t *testing.T) {
	t.Parallel()
	server := postgrestest.Start(t)
	server.Exec(`CREATE TABLE orders (id serial PRIMARY KEY, amount numeric(12, 2) NOT NULL);
		COMMENT ON COLUMN orders.amount IS 'In euros, 100% gross';
		INSERT INTO orders (amount) VALUES (10), (20.5);
		CREATE FUNCTION tidy() RETURNS int LANGUAGE sql SECURITY DEFINER AS 'DELETE FROM orders RETURNING 1';
		CREATE PROCEDURE tidy_up() LANGUAGE sql SECURITY DEFINER AS 'DELETE FROM orders';
		CREATE TABLE salaries (amount int); REVOKE ALL ON salaries FROM reader`)
	for name, test := range map[string]func(*testing.T, *postgrestest.Server, *DB){
		"nothing is changed":        testNothingIsChanged,
		"nothing outlives a query":  testNothingOutlivesAQuery,
		"time is capped":            testTimeIsCapped,
		"rows and bytes are capped": testRowsAndBytesAreCapped,
		"values are kept":           testValuesAreKept,
		"plans":                     testPlans,
		"the catalogue":             testCatalogue,
		"privileged roles":          testPrivilegedRoles,
	} {
		t.Run(name, func(t *testing.T) { test(t, server, open(t, server, "reader")) })
	}
}

func testNothingIsChanged(t *testing.T, server *postgrestest.Server, reader *DB) {
	// The superuser shows that the transaction holds by itself, without the check of the role.
	superuser := open(t, server, "postgres")
	for _, db := range []*DB{reader, superuser} {
		for sql, cause := range map[string]string{
			"DELETE FROM orders": "only a query",
			"WITH gone AS (DELETE FROM orders RETURNING *) SELECT * FROM gone": "only a query",
			"EXPLAIN ANALYZE DELETE FROM orders":                               "only a query",
			"SELECT * INTO copied FROM orders":                                 "only a query",
			"DO 'BEGIN DELETE FROM orders; END'":                               "only a query",
			"CALL tidy_up()":                                                   "only a query",
			"COMMIT":                                                           "only a query",
			"SET TRANSACTION READ WRITE":                                       "only a query",
			"COPY orders TO STDOUT":                                            "only a query",
			"ALTER ROLE reader PASSWORD 'other'":                               "only a query",
			"COMMIT; DELETE FROM orders":                                       "multiple commands",
			"SELECT 1; COMMIT; DELETE FROM orders":                             "multiple commands",
			"SELECT 1) AS a, (SELECT 2":                                        "syntax error",
			"SELECT 1\x00; DELETE FROM orders":                                 "NUL",
			"SELECT * FROM orders FOR UPDATE":                                  "PostgreSQL: ",
			"SELECT tidy()":                                                    "read-only transaction",
			"SELECT set_config('transaction_read_only', 'off', true), tidy()":  "read-write mode",
		} {
			refused(t, db, query(sql), database.Refused, cause)
			_, _ = db.Plan(t.Context(), query(sql)) // Only its effects matter here.
		}
	}
	refused(t, superuser, query("SELECT nextval('orders_id_seq')"), database.Refused, "read-only transaction")
	refused(t, reader, query("SELECT nextval('orders_id_seq')"), database.Refused, "permission denied")
	refused(t, reader, query("SELECT pg_read_file('PG_VERSION')"), database.Refused, "permission denied")
	refused(t, reader, query("SELECT set_config('role', 'postgres', true)"), database.Refused, "permission denied")
	refused(t, reader, query("SELECT * FROM salaries"), database.Refused, "permission denied")
	// Some versions let this through a read-only transaction, so only the rollback undoes it.
	_, _ = reader.Run(t.Context(), query("SELECT lo_from_bytea(0, 'x')"))
	assert.Equal(t, "0", server.Exec("SELECT count(*) FROM pg_largeobject_metadata"))
	assert.Equal(t, "2 2 t", server.Exec("SELECT concat_ws(' ', count(*), (SELECT last_value FROM orders_id_seq), to_regclass('copied') IS NULL) FROM orders"))

	for _, honest := range []string{
		"/* DELETE */ SELECT 'a;b';\n", "(SELECT 'a;b') -- why", "WITH t AS (SELECT 'a;b') TABLE t", "VALUES ('a;b')", `SELECT '{"k":"a;b"}'::json->>'k'`,
		"SELECT 'a;b'; -- why\n-- and how", "SELECT left('a;b; -- c', 3)", "SELECT 'a;b' /* ; -- */",
	} {
		assert.Equal(t, `[["a;b"]]`, rows(t, reader, query(honest)))
	}
	assert.Equal(t, `[["'; DELETE FROM orders; --",""]]`, rows(t, reader, query("SELECT $1::text, $2::text", "'; DELETE FROM orders; --", "")))
}

func testNothingOutlivesAQuery(t *testing.T, server *postgrestest.Server, db *DB) {
	rows(t, db, query("SELECT pg_advisory_lock(1), set_config('statement_timeout', '0', false), set_config('search_path', 'nowhere', false)"))
	assert.Equal(t, "0", server.Exec(advisoryLocks))
	assert.Equal(t, `[["61s",2]]`, rows(t, db, query("SELECT current_setting('statement_timeout'), count(*) FROM orders")))

	refused(t, db, query("SELECT pg_advisory_lock(n), 1 / (2 - n) FROM generate_series(1, 2) AS n"), database.Refused, "division by zero")
	assert.Equal(t, "0", server.Exec(advisoryLocks))
}

func testTimeIsCapped(t *testing.T, server *postgrestest.Server, db *DB) {
	slow := query("SELECT set_config('statement_timeout', '0', false), pg_advisory_lock(1), pg_sleep(600)")
	slow.Timeout = 300 * time.Millisecond
	refused(t, db, slow, database.TimedOut, "stopped after 300ms")
	assert.Equal(t, "0", server.Exec(sessions+" AND state = 'active'"), "the server has stopped it too")
	assert.Equal(t, "0", server.Exec(advisoryLocks))

	server.Exec("ALTER ROLE reader SET statement_timeout = '20s'")
	defer server.Exec("ALTER ROLE reader RESET statement_timeout")
	assert.Equal(t, `[["20s"]]`, rows(t, db, query("SELECT current_setting('statement_timeout')")), "the role's own limit is not loosened")
}

func testRowsAndBytesAreCapped(t *testing.T, _ *postgrestest.Server, db *DB) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for sql, want := range map[string]string{
		"SELECT generate_series(1, 10)":                                                   "10 false ",
		"SELECT generate_series(1, 1000000000000)":                                        "10 true rows",
		"SELECT repeat('x', 3000), generate_series(1, 9)":                                 "3 true bytes",
		"SELECT repeat(chr(1), 1000), generate_series(1, 9)":                              "1 true bytes",
		"SELECT repeat('x', n) FROM unnest(ARRAY[1, 60000000, 1]) AS n":                   "1 true bytes",
		"SELECT repeat('x', 6000), pg_sleep(n / 9 * 600) FROM generate_series(1, 9) AS n": "1 true bytes",
	} {
		result, err := db.Run(t.Context(), query(sql))
		require.NoError(t, err, sql)
		assert.Equal(t, want, fmt.Sprint(result.RowCount, " ", result.Truncated, " ", result.TruncatedBy), sql)
	}
	runtime.ReadMemStats(&after)
	assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(50_000_000), "the huge value was not read into memory")

	refused(t, db, query("SELECT repeat('x', 20000)"), database.TooLarge, "over the limit of 10000 bytes")
	refused(t, db, query("SELECT repeat('x', 9000000)"), database.TooLarge, "over the limit of 10000 bytes")
	_, err := db.Run(t.Context(), query("SELECT repeat('x', 1000000)::int"))
	require.ErrorContains(t, err, "invalid input syntax")
	assert.LessOrEqual(t, len(err.Error()), 2000)
}

func testValuesAreKept(t *testing.T, _ *postgrestest.Server, db *DB) {
	q := query(`SELECT 9223372036854775807 AS a, 12345678901234567890.1234567890123456780 AS a, 0.1::float8 + 0.2, 'NaN'::numeric, true, NULL::int, '',
		'{"z": 1.10, "a": 616581622363398142}'::json, '{"a": 1, "a": 2}'::json, '2026-12-01 12:00:00.123456+01'::timestamptz, '2026-12-01'::date`)
	assert.Equal(t, `[[9223372036854775807,12345678901234567890.1234567890123456780,0.30000000000000004,"NaN",true,null,"",`+
		`{"z":1.10,"a":616581622363398142},"{\"a\": 1, \"a\": 2}","2026-12-01T11:00:00.123456Z","2026-12-01"]]`, rows(t, db, q))
	result, err := db.Run(t.Context(), q)
	require.NoError(t, err)
	assert.Equal(t, []database.Column{{Name: "a", Type: "bigint"}, {Name: "a", Type: "numeric"}}, result.Columns[:2])
	assert.Equal(t, `[[20.50],[10.00]]`, rows(t, db, query("SELECT amount FROM orders ORDER BY id DESC")))
}

func testPlans(t *testing.T, _ *postgrestest.Server, db *DB) {
	const product = " FROM orders a, orders b, orders c WHERE a.id > $1"
	first, err := db.Plan(t.Context(), query("SELECT a.id"+product, "0"))
	require.NoError(t, err)
	all, err := db.Plan(t.Context(), query("SELECT sum(a.id)"+product, "0"))
	require.NoError(t, err)
	assert.Equal(t, []string{"public.orders"}, all.Tables)
	assert.Less(t, first.Cost, int64(100), "only the rows that are returned count")
	assert.Greater(t, all.Cost, int64(1_000_000))
}

func testCatalogue(t *testing.T, _ *postgrestest.Server, db *DB) {
	const amount = `["public","orders","amount","numeric(12,2)",false,"In euros, 100% gross"]`
	describe := func(table string) string {
		statement, err := db.Describe(table)
		require.NoError(t, err)
		return rows(t, db, query(statement.SQL, statement.Params...))
	}
	search := func(text string) string { return rows(t, db, query(db.Search(text).SQL, db.Search(text).Params...)) }
	assert.Equal(t, `[["public","orders","id","integer",false,null],`+amount+`]`, describe("Public.Orders"))
	assert.Equal(t, `[]`, describe("salaries"))
	assert.Equal(t, `[`+amount+`]`, search("AMOUNT"))
	assert.Equal(t, `[`+amount+`]`, search("%"))
	assert.Equal(t, `[]`, search("' OR true --"))
}

func testPrivilegedRoles(t *testing.T, server *postgrestest.Server, reader *DB) {
	require.NoError(t, reader.CheckRole(t.Context()))
	require.ErrorContains(t, open(t, server, "postgres").CheckRole(t.Context()), "postgres is a superuser")
	server.Exec(`CREATE ROLE writers; GRANT DELETE ON orders TO writers; CREATE ROLE others; CREATE ROLE bosses SUPERUSER;
		CREATE SCHEMA links; CREATE EXTENSION dblink SCHEMA links; REVOKE ALL ON ALL FUNCTIONS IN SCHEMA links FROM PUBLIC`)
	for setup, cause := range map[string]string{
		"ALTER ROLE tested CREATEROLE":                                "tested can create roles",
		"ALTER ROLE tested REPLICATION":                               "tested can replicate",
		"ALTER ROLE tested BYPASSRLS":                                 "tested can bypass row security",
		"GRANT bosses TO tested":                                      "bosses is a superuser",
		"GRANT writers TO tested":                                     "it can change orders",
		"GRANT UPDATE (amount) ON orders TO tested":                   "it can change orders",
		"GRANT USAGE ON orders_id_seq TO tested":                      "it can change orders_id_seq",
		"CREATE TABLE own (); ALTER TABLE own OWNER TO tested":        "it can change own",
		"GRANT pg_read_server_files TO tested":                        "member of pg_read_server_files",
		"GRANT pg_signal_backend TO tested":                           "member of pg_signal_backend",
		"GRANT others TO tested":                                      "it can switch to the role others",
		"GRANT EXECUTE ON FUNCTION pg_read_file(text) TO tested":      "it can run pg_read_file(text)",
		"GRANT EXECUTE ON FUNCTION links.dblink_exec(text) TO tested": "it can run links.dblink_exec(text)",
		"GRANT others, pg_read_all_data TO tested WITH SET FALSE":     "",
	} {
		server.Exec("CREATE ROLE tested LOGIN PASSWORD '" + postgrestest.Password + "';" + setup)
		err := open(t, server, "tested").CheckRole(t.Context())
		server.Exec("DROP OWNED BY tested; DROP ROLE tested")
		if cause == "" {
			require.NoError(t, err, setup)
			continue
		}
		require.ErrorContains(t, err, cause, setup)
		assert.Equal(t, database.Privileged, database.Code(err))
	}

	server.Exec("SELECT pg_create_logical_replication_slot('changes', 'pgoutput')")
	require.ErrorContains(t, reader.CheckRole(t.Context()), "it can run pg_logical_emit_message")
	server.Exec("SELECT pg_drop_replication_slot('changes')")

	err := open(t, server, "stranger").CheckRole(t.Context())
	require.ErrorContains(t, err, "authentication failed")
	assert.NotContains(t, err.Error(), postgrestest.Password)
}

func TestABadURLIsNotQuoted(t *testing.T) {
	for password, cause := range map[string]string{"hun/ter2": "is not like postgres://", "hun@ter2": "as %40", "12/ter2": "as %2F"} {
		_, err := New("postgres://reader:" + password + "@127.0.0.1/shop")
		require.ErrorContains(t, err, cause)
		assert.NotContains(t, err.Error(), "ter2")
	}
}

func TestTheDatabaseIsTheRolesByDefault(t *testing.T) {
	db, err := New("postgres://reader:hun%40ter2@127.0.0.1")
	require.NoError(t, err)
	assert.Equal(t, database.Info{Engine: "PostgreSQL", Host: "127.0.0.1", Database: "reader", Role: "reader"}, db.Info())
}
