package e2e

import (
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
)

func needPrometheus(t *testing.T) {
	if _, err := exec.LookPath("promtool"); err != nil && os.Getenv("CI") == "" {
		t.Skip("run this under scripts/with-prometheus")
	}
}

func TestEachAlertRulePassesItsTestAndIsInTheManual(t *testing.T) {
	t.Parallel()
	needPrometheus(t)
	output, err := exec.CommandContext(t.Context(), "promtool", "test", "rules", "../monitoring/alerts_test.yml").CombinedOutput()
	require.NoError(t, err, "%s", output)
	alerts := regexp.MustCompile(`alert: (\w+)`).FindAllStringSubmatch(readFile(t, "../monitoring/alerts.yml"), -1)
	require.NotEmpty(t, alerts)
	for _, alert := range alerts {
		assert.Contains(t, readFile(t, "../monitoring/alerts_test.yml"), "alertname: "+alert[1]+"\n")
		assert.Contains(t, readFile(t, "../docs/monitoring.md"), "`"+alert[1]+"`")
	}
}

// troubledMesh has one of each thing that a gauge counts.
func troubledMesh(t *testing.T) *server {
	s := serveHost(t)
	_, bot := s.bank(lookPin)
	bot.useTool("bank", "look", "{}")
	s.front("gone", "http://127.0.0.1:9/mcp")
	s.cli("install", "--yes", "--no-start", packageFolder(t, shellManifest("crasher", "exit 1")))
	s.ok("POST /v1/packages/crasher/start", "")
	s.ok("PUT /v1/channels/deaf", `{"url":"http://127.0.0.1:9","secret":"`+webhookSecret+`","event_types":["parley.approval.requested.v1"]}`)

	worker := s.agent("worker", `"functions":[{"name":"work"},{"name":"single","limits":[{"concurrency":1}]}]`)
	failed := s.ok("POST /v1/calls", `{"target":"worker.work"}`).Get("id").Str
	worker.ok("POST /v1/calls/"+failed+"/result", `{"error":{"code":"no","message":"no"}}`)
	for range 3 {
		s.ok("POST /v1/calls", `{"target":"worker.single"}`)
	}

	reader := s.agent("reader")
	for range 3 {
		bot.send("reader", `"hello"`)
	}
	reader.ack(reader.inbox("limit=1"))
	reader.ok("POST "+reader.path("/inbox/fail"), `{"cursor":`+reader.inbox("limit=1").at("cursor")+`,"error":"no","final":true}`)
	bot.send("worker", `"kept, since it has never read its mail"`)

	s.policy("ask", `@decision("require_approval") permit (principal, action, resource in Tool::"stripe");`)
	bot.ask(refund)
	payer := s.agent("payer")
	doubt := payer.ok("POST /v1/authorize", `{"tool":"bank2","action":"pay","trust":"trusted_internal_unsigned"}`)
	path := "POST /v1/actions/" + doubt.Get("action_id").Str
	payer.ok(path+"/begin", `{"action_hash":`+doubt.at("action_hash")+`}`)
	payer.ok(path+"/outcome", `{"try":1,"error":{"code":"timeout","message":"no answer"}}`)
	return s
}

func TestMetricsShowWhatIsWrongAndFeedTheDashboard(t *testing.T) {
	needPrometheus(t)
	s := troubledMesh(t)
	for _, want := range []string{
		`parley_agents{status="offline"} 0`, `parley_calls_open{state="offered"} 1`, `parley_calls_open{state="diverged"} 0`,
		`parley_calls_limited{target="worker.single"} 2`, `parley_calls_ended_total{status="failed"} 1`, `parley_calls_ended_total{status="timed_out"} 0`,
		`parley_dead_letters 1`, `parley_approvals_pending 1`, `parley_approvals_total{status="pending"} 1`, `parley_decisions_total{decision="require_approval"} 1`,
		`parley_actions_in_doubt 1`, `parley_action_tries_total{status="in_doubt"} 1`, `parley_alerts_total{rule="in_doubt"} 1`,
		`parley_notices_failing{channel="deaf"} 1`, `parley_channel_disabled{channel="deaf"} 0`, `parley_package_up{package="crasher"} 0`,
		`parley_gateway_server_up{server="bank"} 1`, `parley_gateway_server_up{server="gone"} 0`, `parley_gateway_tools_changed{server="bank"} 0`,
		`parley_gateway_request_seconds_count{result="ok",server="bank"} 1`,
	} {
		eventually(t, want, func() bool { return strings.Contains(s.get("/metrics").body, "\n"+want+"\n") })
	}
	eventually(t, "a crash", func() bool { return s.history("parley.process.exited.v1").Get("items.0").Exists() })
	metrics := s.get("/metrics").body
	for _, age := range []string{`call_queue_age_seconds{agent="worker"}`, `inbox_age_seconds{agent="reader"}`, `approval_age_seconds`} {
		assert.Regexp(t, `\nparley_`+regexp.QuoteMeta(age)+` \d{1,3}\.\d+\n`, metrics)
	}
	assert.Regexp(t, `\nparley_package_crashes_total [1-9]`, metrics)
	assert.NotContains(t, metrics, `parley_inbox_age_seconds{agent="worker"}`)
	for _, family := range regexp.MustCompile(`# TYPE (parley_\w+)`).FindAllStringSubmatch(metrics, -1) {
		assert.Regexp(t, "`"+family[1]+"[`{]", readFile(t, "../docs/monitoring.md"))
	}
	for _, name := range regexp.MustCompile(`parley_\w+`).FindAllString(readFile(t, "../monitoring/alerts.yml"), -1) {
		// Nothing has been left out of a scrape.
		if name != "parley_unread_gauges_total" {
			assert.Contains(t, metrics, "\n"+name)
		}
	}

	prometheus := s.scrapedAsInTheManual()
	queries := gjson.Get(readFile(t, "../monitoring/dashboard.json"), "panels.#.targets.0.expr").Array()
	require.NotEmpty(t, queries)
	for _, query := range queries {
		expression := strings.NewReplacer("$job", "parley", "$__rate_interval", "1m").Replace(query.Str)
		eventually(t, expression, func() bool {
			answer, err := prometheus.try("GET /api/v1/query?query="+url.QueryEscape(expression), "")
			return err == nil && answer.Get("data.result.0").Exists()
		})
	}
}

func (s *server) scrapedAsInTheManual() client {
	t, dir := s.t, s.t.TempDir()
	example := codeBlocks(t, readFile(t, "../docs/monitoring.md"), "yaml")[0]
	example = strings.Replace(example, "127.0.0.1:7420", strings.TrimPrefix(s.url, "http://"), 1)
	writeFile(t, filepath.Join(dir, "prometheus.yml"), "global: {scrape_interval: 1s}\n"+example)
	writeFile(t, filepath.Join(dir, "alerts.yml"), readFile(t, "../monitoring/alerts.yml"))
	writeFile(t, filepath.Join(dir, "parley.token"), s.key("analyst").token+"\n")
	// Prometheus does not say which port it has been given.
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	address := listener.Addr().String()
	require.NoError(t, listener.Close())
	cmd := exec.CommandContext(t.Context(), "prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=data", "--web.listen-address="+address)
	cmd.Dir, cmd.Env = dir, []string{}
	require.NoError(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
	return client{t: t, url: "http://" + address, http: s.http}
}
