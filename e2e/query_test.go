package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
)

func (h holder) sql(text string) response {
	h.server.t.Helper()
	encoded, err := json.Marshal(map[string]string{"sql": text})
	require.NoError(h.server.t, err)
	return h.do("POST /v1/query", string(encoded))
}

func TestSQLCanOnlyReadThePublicViews(t *testing.T) {
	s := serve(t)
	s.tell()
	analyst, auditor := s.key("analyst"), s.key("auditor")
	copied := filepath.Join(t.TempDir(), "copy.db")
	forbidden := []string{
		"DELETE FROM agents", "UPDATE agent_rows SET frozen = 1", "CREATE TEMP TABLE t (x)", "DROP VIEW agents", "BEGIN", "ANALYZE", "REINDEX",
		"WITH x AS (SELECT 1) INSERT INTO totals SELECT * FROM x", "ATTACH '" + copied + "' AS x", "VACUUM INTO '" + copied + "'", "VACUUM",
		"PRAGMA query_only = 0", "SELECT * FROM pragma_database_list", "SELECT load_extension('x')", "SELECT 1; SELECT 2", "SELECT 1; PRAGMA query_only = 0",
		"SELECT 1\x00; SELECT 2", "", "-- nothing", "SELECT * FROM outbox", "SELECT count(*) FROM outbox", "SELECT body FROM main.event_rows",
		"SELECT sql FROM sqlite_temp_schema", "SELECT * FROM sqlite_dbpage", "SELECT * FROM dbstat",
		"WITH events AS (SELECT body FROM event_rows) SELECT * FROM events", "SELECT body FROM (SELECT NULL AS body) FULL JOIN event_rows USING (body)",
	}
	for _, text := range forbidden {
		assert.Equal(t, `[422,"invalid_query"]`, auditor.sql(text).at("[status,code]"), text)
	}
	assert.NoFileExists(t, copied)
	assert.Len(t, s.history("parley.query.submitted.v1").Get("items").Array(), len(forbidden))
	assert.NotContains(t, auditor.sql("SELECT * FROM events").body, "ciphertext")

	assert.Equal(t, "[[9007199254740993,1.0,\"00ff\",null]]", auditor.sql("SELECT payload ->> 'order', 1.0, x'00ff', NULL FROM deliveries; -- one").at("rows"))
	for _, view := range s.get("/v1/query/schema").Get("items.#.name").Array() {
		all := analyst.sql("SELECT * FROM " + view.Str)
		require.Equal(t, 200, all.status, all.body)
		assert.NotRegexp(t, "=private|refunded|9007199254740993|cents|ch_1|<script>", all.body)
		assert.Equal(t, all.at("rows.#"), analyst.sql("WITH v AS MATERIALIZED (SELECT 1 FROM "+view.Str+" WHERE 1) SELECT count(*) - ('"+view.Str+"' = 'events') FROM v").at("rows.0.0"))
	}
	assert.Contains(t, analyst.sql("SELECT payload FROM messages").body, "take the role auditor")
	assert.Contains(t, analyst.sql("SELECT a.state FROM agents a").body, "agents has id, status, frozen")
	assert.Contains(t, analyst.sql("SELECT * FROM main.agents").body, "name a view without a schema")
	assert.Contains(t, analyst.sql("SELECT * FROM message").body, "the views are actions, agents")
}

const endless = "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) "

func TestAQueryIsBoundedAndHoldsNothingUp(t *testing.T) {
	s := serve(t, "--query-timeout=3s")
	admin, alice := s.admin(), s.agent("alice")
	assert.Equal(t, `[[[1],[2]],true,"rows"]`, strings.ReplaceAll(s.ok("POST /v1/query", `{"sql":"`+endless+`SELECT i FROM n","limit":2}`).at("[rows,truncated,truncated_by]"), "\n", ""))
	admin.sql("SELECT zeroblob(1e9)").refused(422, "limit_reached", "sql")

	slow := make(chan response, 2)
	go func() { slow <- admin.sql(endless + "SELECT count(*) FROM events, n") }()
	go func() { slow <- admin.sql(endless + "SELECT i FROM n WHERE i = 1") }()
	eventually(t, "both to begin", func() bool { return s.history("parley.query.submitted.v1").at("items.#") == "4" })
	alice.send("alice", "1")
	alice.next()
	assert.ElementsMatch(t, []string{`["limit_reached"]`, `["time"]`}, []string{(<-slow).at("[code,truncated_by]"), (<-slow).at("[code,truncated_by]")})
}

func TestAnUnreadQueryGivesUpItsTurnOnTime(t *testing.T) {
	s := serve(t, "--query-timeout=1s")
	deaf, body := s.key("analyst"), `{"sql":"`+endless+`SELECT zeroblob(1e5) FROM n"}`
	for range 4 {
		deaf.begin("POST /v1/query", fmt.Sprintf("Content-Length: %d\r\n\r\n%s", len(body), body))
	}
	eventually(t, "all to begin", func() bool { return s.history("parley.query.submitted.v1").at("items.#") == "4" })
	began := time.Now()
	eventually(t, "a free turn", func() bool { return s.admin().sql("SELECT 1").status == 200 })
	assert.Less(t, time.Since(began), 25*time.Second, "any other download may stall for 30 s")
}

func TestAQueryThatNeedsTooMuchMemoryFailsAlone(t *testing.T) {
	s := serve(t)
	assert.Contains(t, s.admin().sql(endless+"SELECT zeroblob(4e6) || i FROM n ORDER BY -i").body, "needs over 128 MiB")
	late := s.admin().sql(endless + "SELECT iif(i < 20000, i, json('{')) FROM n")
	assert.Equal(t, `[19999,"error","sql: malformed JSON"]`, late.at("[rows.#,truncated_by,error]"))
}

func TestResultsKeepTheirDigitsAndStayInert(t *testing.T) {
	s := serve(t)
	const text = `SELECT 9007199254740993 AS z, -1 AS "=a", '=cmd()' AS m, 1.5 AS m UNION ALL SELECT NULL, 'x', ' @b' || char(10), 2`
	assert.Equal(t, "z,'=a,m,m\n9007199254740993,-1,'=cmd(),1.5\n,x,\"' @b\n\",2", s.cli("query", "--format", "csv", text))

	path := filepath.Join(t.TempDir(), "result.parquet")
	s.cli("query", "-o", path, text)
	type row struct {
		Z  *int64  `parquet:"z"`
		A  string  `parquet:"=a,optional"`
		M  string  `parquet:"m,optional"`
		M2 float64 `parquet:"m_2,optional"`
	}
	rows, err := parquet.ReadFile[row](path)
	require.NoError(t, err)
	assert.Equal(t, []row{{new(int64(9007199254740993)), "-1", "=cmd()", 1.5}, {nil, "x", " @b\n", 2}}, rows)

	s.cli("query", "-o", path, `SELECT '2030-01-31 09:00:00.123' AS at, '2030-01-31 09:00:00' AS mixed UNION ALL SELECT datetime(0, 'unixepoch'), 'soon'`)
	type timed struct {
		At    int64  `parquet:"at,optional,timestamp(millisecond)"`
		Mixed string `parquet:"mixed,optional"`
	}
	times, err := parquet.ReadFile[timed](path)
	require.NoError(t, err)
	assert.Equal(t, []timed{{1896080400123, "2030-01-31 09:00:00"}, {0, "soon"}}, times)
	assert.Contains(t, s.cli("query", "-n", "1", text), "truncated at 1 rows")
}

func TestTheQuestionsInTheDocsHaveAnswers(t *testing.T) {
	s := serve(t)
	s.tell()
	rogue := s.agent("rogue", declares("work"))
	for range 5 {
		rogue.authorize(refund, untrusted)
	}
	rogue.must(s.admin().call("rogue.work", "{}"), "result", `{"error":{"message":"no","code":"declined"}}`)
	rogue.ok("DELETE "+rogue.path(""), "")
	s.awaitKinds("rogue", `["deny_storm"]`)
	payer := s.agent("payer")
	approved := payer.ask(refund)
	s.ok(approved.route("approve"), approved.body())
	payer.ok("POST /v1/actions/"+approved.id+"/begin", approved.body())
	payer.ok("POST /v1/actions/"+approved.id+"/outcome", `{"try":1,"result":"paid"}`)

	page := readFile(t, "../docs/sql.md")
	questions := regexp.MustCompile("(?s)```sql\n(.*?)```").FindAllStringSubmatch(page, -1)
	require.Len(t, questions, 10)
	for _, question := range questions {
		answer := s.admin().sql(question[1])
		assert.NotEmpty(t, answer.Get("rows.0").Array(), "%s\n%s", question[1], answer.body)
	}
	for _, view := range s.get("/v1/query/schema").Get("items").Array() {
		var columns []string
		for _, c := range view.Get("columns").Array() {
			columns = append(columns, c.Get("name").Str+map[bool]string{true: "†"}[c.Get("payload").Bool()])
		}
		assert.Contains(t, page, "| `"+view.Get("name").Str+"` | "+strings.Join(columns, ", ")+" |")
	}
}

func TestQueryOutputLosesNoRowAndReplacesNothingElse(t *testing.T) {
	s, dir := serve(t), t.TempDir()
	assert.Equal(t, "a\n\"\"\n1", s.cli("query", "select null as a union all select 1", "--format", "csv"))
	kept, link := filepath.Join(dir, "kept.csv"), filepath.Join(dir, "link.csv")
	writeFile(t, kept, "precious")
	require.NoError(t, os.Symlink(kept, link))
	s.cliFails("is a link", "query", "select 1", "-o", link)
	s.cliFails("would replace the replay", "query", "select 1", "--file", link, "-o", kept)
	s.cliFails("give --format", "query", "select 1", "-o", filepath.Join(dir, "out.xlsx"))
	s.cliFails("only a SELECT", "query", "delete from agents")
	assert.Equal(t, "precious", readFile(t, kept))
}

func TestTheGrafanaRecipeGivesAnObjectForEachRow(t *testing.T) {
	if _, err := exec.LookPath("jq"); err != nil && os.Getenv("CI") == "" {
		t.Skip("the recipe needs jq")
	}
	s := serve(t)
	bot := s.agent("bot", declares("work"))
	began := time.Now()
	bot.ok("POST /v1/calls/"+s.admin().call("bot.work", "{}")+"/result", `{"result":1}`)
	page := readFile(t, "../docs/sql.md")
	times := strings.NewReplacer("${__from}", fmt.Sprint(began.Add(-time.Hour).UnixMilli()), "${__to}", fmt.Sprint(began.Add(time.Hour).UnixMilli()))
	selector := exec.CommandContext(t.Context(), "jq", codeBlocks(t, page, "jq")[0])
	selector.Stdin = strings.NewReader(s.key("analyst").ok("POST /v1/query", times.Replace(codeBlocks(t, page, "json")[0])).body)
	objects, err := selector.Output()
	require.NoError(t, err)
	assert.Equal(t, `["work"]`, gjson.GetBytes(objects, "#.function").Raw)
	assert.Equal(t, gjson.Number, gjson.GetBytes(objects, "0.ms").Type)
	assert.WithinDuration(t, began, time.UnixMilli(gjson.GetBytes(objects, "0.time").Int()), 2*time.Minute)
}
