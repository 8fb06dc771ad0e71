package e2e

import (
	"os"
	"testing"
)

// The other tests of the TypeScript SDK are in its own folder, and have no broker.
func TestATypeScriptAgentTakesItsMailFromRabbitMQ(t *testing.T) {
	if os.Getenv("PARLEY_TEST_NODE") == "" {
		t.Skip("needs scripts/with-node")
	}
	s, _ := serveWithBroker(t)
	s.policy("money", moneyPolicy)
	s.ok("POST /v1/agents", `{"id":"payer","transport":"amqp"}`)
	var workers cast
	workers.command, workers.env = typeScriptSDK(t, "..")
	type op = map[string]any
	stage := newStage(t, scenario{
		Versions: map[string]map[string]any{"v1": {"main": []op{{"refund": 50}, {"work": "bad once"}, {"work": "done"}}}},
		Script: []cue{
			{Start: "v1", Send: true},
			{Expect: op{"work": op{"done": 1}, "ledger": []int{50}}},
			{Stop: "v1", Start: "v1", Send: true},
			{Expect: op{"work": op{"done": 2, "bad once": 3}, "ledger": []int{50, 50}}},
		},
	}, workers, []*server{s}, "payer")
	stage.play()
	if transport := s.get("/v1/agents/payer").Get("transport").Str; transport != "amqp" {
		t.Errorf("the agent has moved to the transport %q", transport)
	}
}
