package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/parley/parley/adapters/esdb/esdbtest"
)

var sharedKey = "PARLEY_KEY=" + strings.Repeat("5e", 32)

func standIn(t *testing.T) (cluster *esdbtest.Cluster, url string) {
	cluster = new(esdbtest.Cluster)
	require.NoError(t, cluster.Start("127.0.0.1:0"))
	t.Cleanup(cluster.Stop)
	return cluster, "esdb://" + cluster.Members[0].Address() + "?tls=false"
}

func startNodes(t *testing.T, count int, flags ...string) (nodes []*server) {
	for range count {
		node := newServer(t, flags...)
		node.env = []string{sharedKey}
		node.start()
		nodes = append(nodes, node)
	}
	return nodes
}

func twoNodes(t *testing.T) []*server {
	_, url := standIn(t)
	return startNodes(t, 2, "--eventstore", url)
}

func (h holder) on(node *server) holder {
	h.server = node
	return h
}

// leader waits until exactly one of the running nodes runs the reactors.
func leader(t *testing.T, nodes []*server) *server {
	var leaders []*server
	eventually(t, "one leader", func() bool {
		leaders = slices.DeleteFunc(slices.Clone(nodes), func(node *server) bool {
			return node.cmd == nil || !strings.Contains(node.do("GET /metrics", "").body, "\nparley_reactors_running 1")
		})
		return len(leaders) == 1
	})
	return leaders[0]
}

func TestAnyNodeServesAnyRequest(t *testing.T) {
	t.Parallel()
	_, url := standIn(t)
	nodes := startNodes(t, 3, "--eventstore", url)
	assert.Equal(t, nodes[0].token, nodes[2].token)
	alice, bob := nodes[0].agent("alice"), nodes[1].agent("bob", `"capabilities":["pay"]`)

	const letter, key = `{"capability":"pay","payload":616581622363398142}`, "Idempotency-Key: k"
	sent := alice.on(nodes[2]).ok("POST /v1/messages", letter, key)
	assert.Equal(t, `["bob"]`, sent.at("recipients"))
	assert.Equal(t, sent.body, alice.on(nodes[1]).ok("POST /v1/messages", letter, key).body)

	mail := bob.on(nodes[0]).ok("GET /v1/agents/bob/inbox", "", "Parley-Position: "+sent.header.Get("Parley-Position"))
	assert.Equal(t, `[616581622363398142]`, mail.at("items.#.data"))
	acked := bob.on(nodes[1]).ok("POST /v1/agents/bob/inbox/ack", `{"cursor":`+mail.at("cursor")+`}`)
	assert.Equal(t, `[]`, bob.on(nodes[2]).ok("GET /v1/agents/bob/inbox", "", "Parley-Position: "+acked.header.Get("Parley-Position")).at("items"))

	tooLarge := alice.do("POST /v1/messages", `{"to":"bob","payload":"`+strings.Repeat("x", 2<<20)+`"}`)
	tooLarge.refused(413, "too_large", "")
	assert.Contains(t, tooLarge.body, "MaxAppendSize")

	stranger := newServer(t, "--eventstore", url)
	assert.Contains(t, stranger.refusal(), "the log needs its master key")
	neighbour := startNodes(t, 1, "--eventstore", url, "--mesh", "other")[0]
	assert.JSONEq(t, `{"total":0,"online":0,"message_count":0}`, neighbour.get("/v1/mesh").body)
	alice.on(neighbour).do("GET /v1/mesh", "").refused(401, "unauthenticated", "")
}

func TestAnotherNodeTakesOverTheReactors(t *testing.T) {
	t.Parallel()
	_, url := standIn(t)
	nodes := startNodes(t, 3, "--eventstore", url)
	alice := nodes[0].agent("alice")
	leader(t, nodes).kill()
	killed := time.Now()

	successor := leader(t, nodes)
	t.Log("the takeover took ", time.Since(killed))
	alice.on(successor).ok("POST /v1/preferences/queries", `{"to":"alice","ttl":"1ms"}`)
	assert.Equal(t, `"parley.preference.expired.v1"`, alice.on(successor).inbox("wait=1m").at("items.0.type"))

	successor.stop()
	leader(t, nodes)
}

func TestANodeSitsOutAnOutageOfItsLog(t *testing.T) {
	t.Parallel()
	cluster, url := standIn(t)
	node := startNodes(t, 1, "--eventstore", url)[0]
	node.expectErrors = true
	alice := node.agent("alice")

	cluster.Stop()
	eventually(t, "not ready", func() bool { return node.do("GET /readyz", "").at("checks.log") == `"the log is not available"` })
	alice.do("POST /v1/messages", `{"to":"alice"}`).refused(503, "unavailable", "")

	require.NoError(t, cluster.Members[0].Restart())
	eventually(t, "ready", func() bool { return node.do("GET /readyz", "").status == 200 })
	alice.send("alice", "1")
	assert.Equal(t, `1`, alice.next().at("data"))
}

func TestHeartbeatsAgeOutOfHistory(t *testing.T) {
	s := serve(t, "--silence", "200ms", "--heartbeat-retention", "1s")
	alice := s.agent("alice")
	eventually(t, "the first heartbeat's going", func() bool {
		alice.beat()
		return s.history("parley.heartbeat.received.v1").at("items.0.parleyrevision") != `"0"`
	})
}

func TestAnAgentBeatsOnAfterAllItsHeartbeatsHaveAgedOut(t *testing.T) {
	t.Parallel()
	cluster, url := standIn(t)
	node := startNodes(t, 1, "--eventstore", url, "--heartbeat-retention", "1h")[0]
	alice := node.agent("alice")
	alice.beat()
	node.stop()
	cluster.Age(2 * time.Hour)
	node.start()
	alice.beat()
	assert.Len(t, cluster.Types("parley.heartbeats-alice"), 2)
	leader(t, []*server{node})
	assert.Contains(t, node.get("/metrics").body, "parley_log_subscription_drops_total")
	node.stop()
	assert.NotContains(t, node.stderr.String(), "rebuilding the views")
}

func parley(t *testing.T, args ...string) string {
	cmd := exec.CommandContext(t.Context(), binary, args...)
	cmd.Env = []string{promptExit}
	output, _ := cmd.CombinedOutput()
	return string(output)
}

func TestALogMovesToEventStoreAndBack(t *testing.T) {
	t.Parallel()
	_, url := standIn(t)
	first := startNodes(t, 1)[0]
	alice, bob := first.agent("alice"), first.agent("bob")
	alice.beat()
	alice.ok("POST /v1/messages", `{"to":"bob","payload":1.0}`, "Idempotency-Key: k")
	bob.next()
	first.stop()
	assert.Contains(t, parley(t, "log", "copy", first.dir, url), "; 0 were there already")

	// The second copy goes on from where the first ended.
	first.start()
	alice.send("bob", "2")
	history := first.rawHistory()
	assert.Contains(t, parley(t, "log", "copy", first.dir, url), "is in use by another parley process")
	first.stop()
	assert.Regexp(t, `^Copied [1-5] events; 1\d were there already`, parley(t, "log", "copy", first.dir, url))

	second := startNodes(t, 1, "--eventstore", url)[0]
	assert.Equal(t, history, second.rawHistory())
	assert.Equal(t, `[2]`, bob.on(second).inbox("").at("items.#.data"), "the token and the ack hold")
	alice.on(second).send("bob", "3")
	history = second.rawHistory()

	third := newServer(t)
	third.env = []string{sharedKey}
	assert.Contains(t, parley(t, "log", "copy", url, third.dir), "Copied ")
	third.start()
	alice.on(third).ok("POST /v1/messages", `{"to":"bob","payload":1.0}`, "Idempotency-Key: k")
	assert.Equal(t, history, third.rawHistory())
	assert.Equal(t, `[2,3]`, bob.on(third).inbox("").at("items.#.data"))

	first.start()
	alice.send("bob", `"a history of its own"`)
	first.stop()
	assert.Contains(t, parley(t, "log", "copy", url, first.dir), "the target has a history of its own")
	first.start()
	assert.Contains(t, bob.inbox("").at("items.#.data"), "a history of its own", "a target that is refused can still be served")
	assert.Contains(t, parley(t, "log", "copy", filepath.Join(t.TempDir(), "typo"), url), "is not a data folder")
	assert.Contains(t, parley(t, "log", "copy", "--mesh", "typo", url, t.TempDir()), "no events of this mesh")
}

func TestTheStandInIsNotInTheBinary(t *testing.T) {
	linked, err := os.ReadFile(binary)
	require.NoError(t, err)
	assert.Positive(t, strings.Count(string(linked), "parley/adapters/esdb."))
	assert.Zero(t, strings.Count(string(linked), "esdb/esdbtest"))
}
