package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/parley/parley/internal/modelmock"
	"github.com/parley/parley/internal/postgrestest"
	"github.com/parley/parley/internal/snowflakemock"
)

const warehouseOrders = `CREATE TABLE orders (id bigint PRIMARY KEY, month text, region text, amount numeric(20, 2));
	COMMENT ON COLUMN orders.amount IS 'In euros';
	INSERT INTO orders VALUES (616581622363398142, 'Nov', 'north', 100.10), (2, 'Nov', 'south', 50), (3, 'Dec', 'north', 20.10), (4, 'Dec', 'south', 55)`

var buildWarehouse = sync.OnceValues(func() ([]byte, error) {
	return exec.CommandContext(context.Background(), "go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", warehouseProgram(), "../packages/warehouse").CombinedOutput()
})

func warehouseProgram() string { return filepath.Join(filepath.Dir(binary), "warehouse") }

// warehouseEnv builds the program, and returns what a package's process is given, with a new token of the agent's own.
func warehouseEnv(s *server, url string, more ...string) []string {
	output, err := buildWarehouse()
	require.NoError(s.t, err, "%s", output)
	return append(more, "PARLEY_TOKEN="+s.agent("warehouse", `"capabilities":["warehouse"]`).token, "WAREHOUSE_URL="+url)
}

func startWarehouse(s *server, url string, env ...string) {
	exampleStart(s, []string{warehouseProgram()}, warehouseEnv(s, url, env...))
	awaitWarehouse(s)
}

func awaitWarehouse(s *server) {
	eventually(s.t, "the warehouse declares its functions", func() bool { return s.get("/v1/agents?function=query_readonly").Get("items.0").Exists() })
}

func askWarehouse(s *server, function, input string, fields ...string) response {
	s.t.Helper()
	return s.outcome(s.admin().call("warehouse."+function, input, fields...))
}

// warehouseApproval waits until a call has asked a person.
func warehouseApproval(s *server, call string) (pending gjson.Result, approval asked) {
	eventually(s.t, "the approval", func() bool {
		pending = s.get("/v1/approvals?status=pending&call=" + call).Get("items.0")
		return pending.Exists()
	})
	return pending, asked{pending.Get("id").Str, pending.Get("action_hash").Str}
}

func TestWarehouseQueries(t *testing.T) {
	s := serve(t)
	db := postgrestest.Start(t)
	db.Exec(warehouseOrders)

	privileged := exec.CommandContext(t.Context(), warehouseProgram())
	privileged.Env = warehouseEnv(s, db.URL("postgres"), "PARLEY_URL="+s.url)
	output, err := privileged.CombinedOutput()
	require.EqualError(t, err, "exit status 1")
	assert.Contains(t, string(output), "postgres is a superuser")
	assert.NotContains(t, string(output), postgrestest.Password)

	startWarehouse(s, db.URL("reader"))
	const input = `{"sql":"SELECT id, amount FROM orders WHERE region = $1 ORDER BY id DESC","params":["north"],"max_rows":1}`
	// The first caller's trust must not stick to the answers of later ones.
	assert.Equal(t, `"untrusted_external"`, askWarehouse(s, "describe_table", `{"table":"orders"}`, `"trust":"untrusted_external"`).at("trust"))
	call := askWarehouse(s, "query_readonly", input)
	assert.Equal(t, `[[[616581622363398142,100.10]],1,true,"rows"]`, call.at("result.[rows,row_count,truncated,truncated_by]"), call.body)
	assert.Equal(t, `["PostgreSQL","postgres","reader",["north"],["public.orders"],`+call.at("id")+`]`, call.at("result.provenance.[engine,database,role,params,tables,call_id]"))
	assert.Equal(t, gjson.Get(input, "sql").Str, call.Get("result.provenance.sql").Str)
	assert.Equal(t, `"semi_trusted_customer"`, call.at("trust"), "rows may have been written by anyone")
	assert.Equal(t, `["allow","trusted_internal_unsigned"]`, s.get("/v1/decisions").at("items.0.[decision,trust]"))

	assert.Equal(t, `["id","month","region","amount"]`, askWarehouse(s, "describe_table", `{"table":"orders"}`).at("result.rows.#.2"))
	assert.Equal(t, `["amount"]`, askWarehouse(s, "search_columns", `{"query":"EURO"}`).at("result.rows.#.2"))
	odd := askWarehouse(s, "query_readonly", `{"sql":"SELECT 1e400::numeric, '[1e400]'::json, '{\"a\":1,\"a\":2}'::json"}`)
	assert.Equal(t, `[["1`+strings.Repeat("0", 400)+`","[1e400]","{\"a\":1,\"a\":2}"]]`, odd.at("result.rows"), odd.body)

	for _, bad := range [][3]string{
		{"query_readonly", `{"sql":"COMMIT; DELETE FROM orders"}`, "query_refused"},
		{"query_readonly", `{"sql":"SELECT pg_sleep(600)","timeout_seconds":1}`, "query_timeout"},
		{"query_readonly", `{"sql":"SELECT repeat('x', 600000)"}`, "row_too_large"},
		{"query_readonly", `{"sql":"SELECT 1","max_rows":1001}`, "invalid_input"},
		{"query_readonly", `{"sql":" "}`, "invalid_input"},
		{"describe_table", `{"table":"invoices"}`, "unknown_table"},
		{"semantic_ask", `{"question":"How much?"}`, "no_model"},
	} {
		failed := askWarehouse(s, bad[0], bad[1])
		assert.Equal(t, bad[2], failed.Get("error.code").Str, failed.body)
	}
	withRole := s.do("POST /v1/calls", callBody("warehouse.query_readonly", `{"sql":"SELECT 1","role":"postgres"}`))
	assert.Contains(t, withRole.Get("detail").Str, "role", withRole.body)
	assert.Equal(t, "4", db.Exec("SELECT count(*) FROM orders"))

	// The planner takes the table for one of hundreds of rows, as it has no statistics.
	const costly = `{"sql":"SELECT count(*) FROM orders a, orders b, orders c, orders d"}`
	person := s.key("approver")
	id := s.admin().call("warehouse.query_readonly", costly)
	pending, approval := warehouseApproval(s, id)
	assert.Equal(t, `["warehouse","costly_query"]`, pending.Get("action.[tool,action]").Raw)
	assert.Greater(t, pending.Get("action.parameters.cost").Int(), int64(1_000_000))
	person.ok(approval.route("approve"), approval.body())
	assert.Equal(t, `[[256]]`, s.outcome(id).at("result.rows"))

	id = s.admin().call("warehouse.query_readonly", costly)
	_, approval = warehouseApproval(s, id)
	person.ok(approval.route("reject"), approval.body())
	assert.Equal(t, `"NotAllowed"`, s.outcome(id).at("error.code"))

	id = s.admin().call("warehouse.query_readonly", costly)
	_, approval = warehouseApproval(s, id)
	person.ok(approval.route("edit"), approval.body(`"parameters":{"sql":"DELETE FROM orders","cost":1}`))
	assert.Equal(t, `"query_refused"`, s.outcome(id).at("error.code"), "no approval makes it write")
	assert.Equal(t, `[]`, s.get("/v1/actions?status=in_doubt").at("items"))

	// The planner runs this function, and its error quotes the table.
	const quoting = `{"sql":"SELECT 1 FROM orders WHERE id = table_to_xml('orders', true, true, '')::text::int"}`
	id = s.admin().call("warehouse.query_readonly", quoting, `"trust":"untrusted_external"`)
	pending, approval = warehouseApproval(s, id)
	assert.Equal(t, `["query",true]`, pending.Get("action.[action,parameters.unplanned]").Raw)
	person.ok(approval.route("reject"), approval.body())
	assert.Equal(t, `"NotAllowed"`, s.outcome(id).at("error.code"))
	for _, stored := range s.rawHistory() {
		assert.NotContains(t, string(stored), "xmlns:xsi", "the table as XML is in no event yet")
		assert.NotContains(t, string(stored), postgrestest.Password)
	}
	assert.Regexp(t, `(?s)xmlns:xsi.*<amount>20\.10<`, askWarehouse(s, "query_readonly", quoting).Get("error.message").Str)

	for sql, want := range map[string]string{`{"sql":"SELECT 1"}`: `[[[1]]]`, costly: `["query_refused"]`} {
		id = s.admin().call("warehouse.query_readonly", quoting, `"trust":"untrusted_external"`)
		_, approval = warehouseApproval(s, id)
		person.ok(approval.route("edit"), approval.body(`"parameters":`+strings.Replace(sql, "{", `{"unplanned":true,"cost":0,`, 1)))
		assert.Equal(t, want, s.outcome(id).at("[result.rows,result.provenance.cost,error.code]"), "a query that has a plan after all runs only if that is cheap")
	}
}

func TestWarehouseReasoners(t *testing.T) {
	s := serve(t)
	db := postgrestest.Start(t)
	db.Exec(warehouseOrders)
	model := modelmock.New()
	provider := httptest.NewServer(model)
	t.Cleanup(provider.Close)
	startWarehouse(s, db.URL("reader"), "WAREHOUSE_MODEL=openai/m", "OPENAI_BASE_URL="+provider.URL+"/v1", "OPENAI_API_KEY=test")
	ask := func(function, input string, answer any) response {
		text, err := json.Marshal(answer)
		require.NoError(t, err)
		model.Script("m", modelmock.Turn{Text: string(text)})
		call := askWarehouse(s, function, input)
		require.Equal(t, `"succeeded"`, call.at("status"), call.body)
		return call
	}
	draft := func(sql, doubt string, confident bool) map[string]any {
		return map[string]any{"sql": sql, "doubt": doubt, "confident": confident}
	}
	const question, sum = `{"question":"What did we earn?"}`, "SELECT sum(amount) FROM orders"

	call := ask("semantic_ask", question, draft(sum, "", true))
	assert.Equal(t, `["ANSWERED","`+sum+`",[[225.20]],["public.orders"]]`, call.at("result.[status,sql,result.rows,result.provenance.tables]"))
	assert.Contains(t, gjson.GetBytes(model.Requests("m")[0].Body, "messages.0.content").Str, "public.orders\n  id bigint\n  month text\n  region text\n  amount numeric(20,2) -- \"In euros\"\n")

	for reason, answer := range map[string]map[string]any{
		"Gross or net?":  draft(sum, "Gross or net?", true),
		"not sure":       draft(sum, "", false),
		"only a query":   draft("DELETE FROM orders", "", true),
		"does not exist": draft("SELECT profit FROM orders", "", true),
	} {
		call := ask("semantic_ask", question, answer)
		assert.Equal(t, fmt.Sprintf(`["NEEDS_REVIEW",%q]`, answer["sql"]), call.at("result.[status,sql,result]"))
		assert.Contains(t, call.Get("result.reason").Str, reason)
	}
	assert.Equal(t, `"NEEDS_REVIEW"`, ask("semantic_ask", question, "no object").at("result.status"))

	model.Script("m", modelmock.Turn{Text: `{"doubt":"","sql":"SELECT count(*) FROM orders a, orders b, orders c, orders d","confident":true}`})
	id := s.admin().call("warehouse.semantic_ask", question)
	_, approval := warehouseApproval(s, id)
	s.key("approver").ok(approval.route("reject"), approval.body())
	assert.Contains(t, s.outcome(id).at("result.[status,reason]"), `["NEEDS_REVIEW","warehouse.costly_query is not allowed`)

	model.Script("m", modelmock.Turn{Text: "We earned 225.20 euros."})
	const filtered = sum + " WHERE amount > 0"
	call = askWarehouse(s, "explain_result", `{"sql":"`+filtered+`"}`)
	assert.Equal(t, `["We earned 225.20 euros.",1,"`+filtered+`"]`, call.at("result.[explanation,rows_shown,result.provenance.sql]"), call.body)
	prompt := gjson.GetBytes(model.Requests("m")[0].Body, "messages.1.content").Str
	assert.Contains(t, prompt, filtered)
	assert.Contains(t, prompt, "[[225.20]]")

	const revenue = `{"metric":"revenue","baseline":"November","current":"December"}`
	breakdown := draft(`SELECT CASE WHEN region IS NULL THEN 'total' ELSE 'region' END AS dimension, region AS segment,
		sum(amount) FILTER (WHERE month = 'Nov') AS baseline_value, sum(amount) FILTER (WHERE month = 'Dec') AS current_value FROM orders GROUP BY ROLLUP (region)`, "", true)
	breakdown["additive"] = true
	call = ask("investigate_metric_change", revenue, breakdown)
	assert.Equal(t, `["ANSWERED",{"baseline":150.10,"current":75.10,"change":-75.00}]`, call.at("result.[status,total]"), call.body)
	assert.Equal(t, `[["north",-80.00,106.7],["south",5.00,-6.7]]`, call.at("result.drivers.#.[segment,change,share_percent]"))
	assert.NotEmpty(t, call.Get("result.summary").Str)
	assert.Contains(t, string(model.Requests("m")[1].Body), "-80.00", "the summary is written from the arithmetic")

	breakdown["sql"] = breakdown["sql"].(string) + " HAVING region IS DISTINCT FROM 'south'"
	assert.Equal(t, `["NEEDS_REVIEW","the segments of region do not add up to the total"]`, ask("investigate_metric_change", revenue, breakdown).at("result.[status,reason,drivers]"))

	db.Exec("DO $$ BEGIN FOR i IN 1..3 LOOP EXECUTE format('CREATE TABLE wide%s (%s)', i, (SELECT string_agg('c' || n || ' int', ',') FROM generate_series(1, 700) n)); END LOOP; END $$")
	assert.Contains(t, ask("semantic_ask", question, draft(sum, "", true)).Get("result.reason").Str, "too many columns")
	assert.Equal(t, `"ANSWERED"`, ask("semantic_ask", `{"question":"What did we earn?","tables":["orders"]}`, draft(sum, "", true)).at("result.status"))
}

func TestWarehouseOnSnowflake(t *testing.T) {
	s := serve(t)
	account := snowflakemock.Start(t)
	// A float would round this time, and the polls would then pass over rows or never leave this one.
	const committed = "1798761600000000001"
	var polledFrom atomic.Value
	account.On("SHOW PRIMARY KEYS", snowflakemock.Answer{Command: true, Columns: []string{"column_name text", "key_sequence fixed"}, Rows: [][]any{{"ID", "1"}}})
	account.OnParams("ROW_LAST_COMMIT_TIME", func(params []string) snowflakemock.Answer {
		polledFrom.Store(params[0])
		page := snowflakemock.Answer{Columns: []string{"CONTENT object", "COMMITTED fixed", "ROW_KEY text"}}
		if params[0] != committed {
			page.Rows = [][]any{{`{"AMOUNT": 1.10}`, committed, `["7"]`}}
		}
		return page
	})
	shipping := s.agent("shipping")
	startWarehouse(s, account.URL(), pollEnv("shipping")...)
	account.On("FROM orders", snowflakemock.Answer{Columns: []string{"ID fixed"}, Rows: [][]any{{"616581622363398142"}, {"2"}}, PartitionRows: 1, Polls: 1, Bytes: 1 << 40})

	const sql = "SELECT id FROM orders"
	id := s.admin().call("warehouse.query_readonly", `{"sql":"`+sql+`"}`)
	_, approval := warehouseApproval(s, id)
	assert.Empty(t, account.Executions(sql))
	s.key("approver").ok(approval.route("approve"), approval.body())
	call := s.outcome(id)
	assert.Equal(t, `[[[616581622363398142],[2]],"Snowflake","READER",1099511627776]`, call.at("result.[rows,provenance.engine,provenance.role,provenance.cost]"), call.body)

	eventually(t, "the polled row", func() bool { return len(shipping.inbox("limit=10").Get("items").Array()) > 0 })
	eventually(t, "a poll from the stored watermark", func() bool { return polledFrom.Load() == committed })
	assert.Equal(t, `[{"table":"\"SHOP\".\"PUBLIC\".\"ORDERS\"","key":["7"],"row":{"AMOUNT":1.10}}]`, shipping.inbox("limit=10").at("items.#.data")) //nolint:testifylint // The digits matter.

	account.On("slow", snowflakemock.Answer{Polls: 1_000_000})
	id = s.admin().call("warehouse.query_readonly", `{"sql":"SELECT slow","timeout_seconds":300}`)
	eventually(t, "the query runs", func() bool { return len(account.Executions("SELECT slow")) == 1 })
	s.admin().must(id, "cancel", "{}")
	eventually(t, "the query is cancelled with its call", func() bool { return account.Executions("SELECT slow")[0].Cancelled })
}

func TestWarehouseKeepsAnApprovalThroughAStopAndAKill(t *testing.T) {
	s := serve(t)
	account := snowflakemock.Start(t)
	first := warehouseReplica(s, account.URL())
	awaitWarehouse(s)
	const sql = "SELECT id FROM orders"
	orders := snowflakemock.Answer{Columns: []string{"ID fixed"}, Rows: [][]any{{"1"}}, Bytes: 1 << 40}
	account.On(sql, orders)
	id := s.admin().call("warehouse.query_readonly", `{"sql":"`+sql+`"}`)
	_, approval := warehouseApproval(s, id)

	require.NoError(t, first.Process.Signal(syscall.SIGTERM))
	require.NoError(t, first.Wait())
	orders.Bytes++
	orders.Polls = 1_000_000
	account.On(sql, orders)
	second := warehouseReplica(s, account.URL())
	s.key("approver").ok(approval.route("approve"), approval.body())
	eventually(t, "the second process runs the query", func() bool { return len(account.Executions(sql)) == 1 })

	require.NoError(t, second.Process.Kill())
	orders.Polls = 0
	account.On(sql, orders)
	warehouseReplica(s, account.URL())
	assert.Equal(t, `[[1]]`, s.outcome(id).at("result.rows"))
	assert.Equal(t, "1", s.get("/v1/approvals").at("items.#"), "though the estimate has changed")
	assert.Len(t, account.Executions(sql), 2)
}
