package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"time"

	"github.com/stretchr/testify/require"
)

// The faults that take seconds, for a lease to lapse or a broker to boot, have small shares.
var (
	brokerRestart   = fault{"cluster: kill and restart RabbitMQ", 10, restartBroker}
	clusterRotation = fault{"cluster: kill the lease holder during a rotation", 5, killWhileRotating}
	clusterFaults   = []fault{
		{"cluster: kill a node", 110, killFollower},
		{"cluster: kill the lease holder during an erasure", 10, killWhileErasing},
		{"cluster: kill the lease holder", 20, killLeader},
		{"cluster: pause the lease holder past its lease", 20, pauseLeader},
		brokerRestart,
		{"cluster: cut a node off from the log", 195, cutLog},
		clusterRotation,
		{"cluster: kill the payer at the provider", 10, killPayer},
		{"cluster: kill the payer after a refund", 10, rewordRefund},
		{"cluster: deploy the payer", 20, deployPayer},
	}
	embeddedFaults = []fault{
		{"embedded: kill the node", 150, killNode},
		{"embedded: kill the node during an erasure", 50, killWhileErasing},
		{"embedded: kill the node and delete its views", 10, loseViews},
		{"embedded: fill the disk", 90, fillDisk},
		{"embedded: cut the power", 220, cutPower},
		{"embedded: kill the node during a rotation", 30, killWhileRotating},
		{"embedded: kill the payer at the provider", 10, killPayer},
		{"embedded: kill the payer after a refund", 10, rewordRefund},
		{"embedded: deploy the payer", 20, deployPayer},
	}
)

// roles waits for work, and tells the lease holder from the other nodes.
func (r *rig) roles() (holder *server, others []*server) {
	r.awaitWork()
	holder = leader(r.t, r.nodes)
	return holder, slices.DeleteFunc(slices.Clone(r.nodes), func(node *server) bool { return node == holder })
}

func killFollower(r *rig) {
	_, others := r.roles()
	node := others[r.random.IntN(len(others))]
	r.end(node, node.kill)
	r.start(node)
}

func killLeader(r *rig) {
	holder, _ := r.roles()
	r.end(holder, holder.kill)
	r.start(holder)
}

// pauseLeader wakes a node, with its reactors and requests half done, after another has taken over.
func pauseLeader(r *rig) {
	holder, others := r.roles()
	holder.signal(syscall.SIGSTOP)
	r.balancer.remove(holder.url)
	defer r.balancer.add(holder.url)
	defer holder.signal(syscall.SIGCONT)
	successor := leader(r.t, others)
	sealed := func() int64 { return successor.do("GET /v1/receipts/head", "").Get("count").Int() }
	before := sealed()
	r.await("a receipt from the successor", func() bool { return sealed() > before })
}

// killWhileRotating strikes before, during or just after a rotation of the master key, and then has it finished.
func killWhileRotating(r *rig) {
	r.run(r.nodes[0], binary)
	node, _ := r.roles()
	r.masterKeys += randomMasterKey() + "\n"
	for _, node := range r.nodes {
		r.giveMasterKeys(node)
	}
	generations := func() int64 { return node.get("/v1/master-key").Get("keys.#").Int() }
	before, operator := generations(), node.client
	var asking sync.WaitGroup
	asking.Go(func() { _, _ = operator.try("POST /v1/master-key/rotate", "{}") }) // The kill may cut it off.
	if len(r.nodes) > 1 {
		// Nodes that share a log first spend seconds on saying which keys they have.
		r.await("the rotation", func() bool { return generations() > before })
	}
	time.Sleep(time.Duration(r.random.Int64N(int64(30 * time.Millisecond))))
	r.end(node, node.kill)
	asking.Wait()
	r.start(node)
	if generations() == before {
		node.ok("POST /v1/master-key/rotate", "{}")
	}
	r.await("the end of the rotation", func() bool { return node.do("GET /v1/master-key", "").Get("finished").Bool() })
}

func restartBroker(r *rig) {
	r.awaitWork()
	rabbit(r.t).Kill()
	require.NoError(r.t, rabbit(r.t).Resume())
}

// cutLog first loses answers, so that the node cannot know whether its appends were stored.
func cutLog(r *rig) {
	r.awaitWork()
	line := r.cables[r.nodes[r.random.IntN(len(r.nodes))]]
	outage := time.Duration(r.random.IntN(200)) * time.Millisecond
	line.muted.Store(true)
	r.await("a lost answer", line.lostAnswer.Load)
	line.cut()
	time.Sleep(outage)
	r.scavenge()
	line.mend()
}

// busy returns the one node once it is at work as that program. These faults may leave it down.
func (r *rig) busy(program string, env ...string) *server {
	r.run(r.nodes[0], program, env...)
	r.awaitWork()
	return r.nodes[0]
}

func killNode(r *rig) {
	node := r.busy(binary)
	r.end(node, node.kill)
}

func loseViews(r *rig) {
	killNode(r)
	for _, file := range r.glob(r.nodes[0].data().Views() + "*") {
		require.NoError(r.t, os.Remove(file))
	}
}

// fillDisk leaves the write-ahead log a little room, and the views, which are larger, none.
// If the log hits the limit, its write is torn and the node exits. If not, the views must
// go on when there is room again.
func fillDisk(r *rig) {
	if runtime.GOOS != "linux" {
		r.t.Log("only Linux can limit a running process, so this fault is a kill")
		killNode(r)
		return
	}
	node := r.busy(binary)
	room := r.random.Int64N(1 << (8 + r.random.IntN(10)))
	require.NoError(r.t, node.limitFiles(strconv.FormatInt(r.writeAheadBytes(node)+room, 10)))
	r.await("a failed write", func() bool {
		ready, err := node.try("GET /readyz", "")
		return err != nil || ready.status == http.StatusServiceUnavailable
	})
	if err := node.limitFiles("unlimited"); !node.isGone() {
		require.NoError(r.t, err)
	}
	idle := r.watch()
	r.await("work or an exit", func() bool { return len(idle()) == 0 || node.isGone() })
	if node.isGone() {
		r.reap(node, "exit status 1")
	}
}

func (r *rig) writeAheadBytes(node *server) int64 {
	newest, err := os.Stat(slices.Max(r.glob(filepath.Join(node.data().Log(), "*.log"))))
	require.NoError(r.t, err)
	return newest.Size()
}

func (r *rig) glob(pattern string) []string {
	files, err := filepath.Glob(pattern)
	require.NoError(r.t, err)
	return files
}

func cutPower(r *rig) {
	node := r.busy(r.crashable, "POWERCUT_DIR="+r.nodes[0].data().Log(), fmt.Sprint("POWERCUT_SEED=", r.random.Uint64()))
	node.signal(syscall.SIGUSR1)
	// The cut waits for a write. It must come even if the workload is stuck, or nothing of this life is saved.
	eventually(r.t, "the power cut", func() bool {
		_, err := node.try("POST /v1/agents", `{"id":"bystander"}`)
		return err != nil
	})
	r.end(node, node.kill)
}
