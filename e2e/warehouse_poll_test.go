package e2e

import (
	"context"
	"fmt"
	"net/url"
	"os/exec"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/parley/parley/internal/postgrestest"
)

func pollEnv(target string) []string {
	return []string{"WAREHOUSE_POLL_TABLE=orders", "WAREHOUSE_POLL_TARGET=" + target, "WAREHOUSE_POLL_SCHEDULE=@every 1s"}
}

// warehouseReplica starts a process that the test may kill.
func warehouseReplica(s *server, url string, env ...string) *exec.Cmd {
	cmd := exec.CommandContext(context.Background(), warehouseProgram())
	cmd.Env = append(warehouseEnv(s, url, env...), "PARLEY_URL="+s.url)
	cmd.Stderr = s.t.Output()
	require.NoError(s.t, cmd.Start())
	s.t.Cleanup(func() {
		_ = cmd.Process.Kill() // The test may have done so.
		_ = cmd.Wait()
	})
	return cmd
}

func TestWarehouseDeliversEachRowOnce(t *testing.T) {
	s := serve(t)
	db := postgrestest.Start(t)
	db.Exec("CREATE TABLE orders (id int PRIMARY KEY, amount numeric)")
	slow := db.Connect(t)
	slow.Exec("BEGIN; SAVEPOINT s; INSERT INTO orders VALUES (0, 0.10)")
	db.Exec("INSERT INTO orders SELECT generate_series(1, 100), 1")
	shipping := s.agent("shipping")
	mail := func() []gjson.Result { return shipping.inbox("limit=1000").Get("items").Array() }

	// The first process is killed once it has begun to deliver its page.
	first := warehouseReplica(s, db.URL("reader"), pollEnv("shipping")...)
	shipping.inbox("limit=1&wait=" + patience.String())
	require.NoError(t, first.Process.Kill())
	t.Log("rows delivered before the kill:", len(mail()))
	db.Exec("UPDATE orders SET amount = 2 WHERE id = 1")

	warehouseReplica(s, db.URL("reader"), pollEnv("shipping")...)
	warehouseReplica(s, db.URL("reader"), pollEnv("shipping")...)
	eventually(t, "the committed rows", func() bool { return len(mail()) >= 100 })

	// The rows' trust is their own, whoever else has called the agent.
	askWarehouse(s, "describe_table", `{"table":"orders"}`, `"trust":"malicious_suspected"`)
	assert.Equal(t, `"forbidden"`, askWarehouse(s, "poll", `{}`, `"trust":"malicious_suspected"`).at("error.code"))
	slow.Exec("COMMIT")
	eventually(t, "the late row", func() bool { return len(mail()) >= 101 })
	// This row comes after all that the late commit has had read again.
	db.Exec("INSERT INTO orders VALUES (101, 1)")
	eventually(t, "the last row", func() bool { return len(mail()) >= 102 })

	delivered := map[string]string{}
	for _, message := range mail() {
		key := message.Get("data.key.0").Str
		require.NotContains(t, delivered, key)
		delivered[key] = message.Get("data").Raw
		assert.Equal(t, "semi_trusted_customer", message.Get("parleytrust").Str)
	}
	assert.Len(t, delivered, 102)
	assert.Equal(t, `{"table":"public.orders","key":["0"],"row":{"id":0,"amount":0.10}}`, delivered["0"]) //nolint:testifylint // The digits matter.
	assert.Contains(t, delivered["1"], `"amount":1`, "an update is no new row")
	assert.Contains(t, delivered, "101")
}

func TestWarehouseCallsAFunctionOnceForEachRow(t *testing.T) {
	s := serve(t)
	db := postgrestest.Start(t)
	db.Exec("CREATE TABLE orders (id int PRIMARY KEY, amount numeric); INSERT INTO orders VALUES (1, 1), (2, 1)")
	calls := func() response { return s.get("/v1/calls?agent=shipping") }

	old := warehouseReplica(s, db.URL("reader"), pollEnv("shipping.ship")...)
	var failed string
	eventually(t, "a poll fails for want of its target", func() bool {
		failed = s.get("/v1/calls?function=poll&status=failed").Get("items.0.id").Str
		return failed != ""
	})
	assert.Contains(t, s.outcome(failed).Get("error.message").Str, `deliver the row ["1"] to shipping.ship`)
	s.agent("shipping", `"functions":[{"name":"ship"}]`)
	var watermark string
	eventually(t, "the watermark", func() bool {
		watermark = s.get("/v1/memory/agent:warehouse/keys?prefix=watermark/").Get("items.0.key").Str
		return watermark != ""
	})
	assert.Equal(t, "2", calls().at("items.#"))

	// Even with the watermark lost, another process with another token repeats no call after a restart of the server.
	require.NoError(t, old.Process.Signal(syscall.SIGTERM))
	require.NoError(t, old.Wait())
	s.ok("DELETE /v1/memory/agent:warehouse/keys/"+url.PathEscape(watermark), "")
	s.restart()
	db.Exec("UPDATE orders SET amount = 2 WHERE id = 2; INSERT INTO orders VALUES (3, 1)")
	warehouseReplica(s, db.URL("reader"), pollEnv("shipping.ship")...)
	eventually(t, "the new row", func() bool { return calls().Get("items.#").Int() >= 3 })

	var inputs []string
	for _, id := range calls().Get("items.#.id").Array() {
		call := s.get("/v1/calls/" + id.Str)
		inputs = append(inputs, fmt.Sprint(call.at("input.row"), " ", call.Get("trust")))
	}
	assert.ElementsMatch(t, []string{
		`{"id":1,"amount":1} semi_trusted_customer`, `{"id":2,"amount":1} semi_trusted_customer`, `{"id":3,"amount":1} semi_trusted_customer`,
	}, inputs)
}

func TestWarehouseInstallsFromTheCatalogue(t *testing.T) {
	s := serveExamples(t, quickGoBuilds)
	db := postgrestest.Start(t)
	db.Exec("CREATE TABLE orders (id int PRIMARY KEY); INSERT INTO orders VALUES (1)")
	shipping := s.agent("shipping")
	s.install("warehouse", append(pollEnv("shipping"), "WAREHOUSE_URL="+db.URL("reader"))...)

	assert.Equal(t, `[[1]]`, gjson.Get(s.cli("call", "warehouse.query_readonly", `{"sql":"SELECT id FROM orders"}`), "rows").Raw)
	assert.Equal(t, `["1"]`, shipping.next().at("data.key"))
	for _, stored := range s.rawHistory() {
		assert.NotContains(t, string(stored), postgrestest.Password)
	}
}
