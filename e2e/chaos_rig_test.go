package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/parley/parley/adapters/datadir"
	"github.com/parley/parley/adapters/esdb"
	"github.com/parley/parley/adapters/pebble"
	"github.com/parley/parley/handlers/command"
)

// rig is the processes of one round. Only the test's goroutine touches them;
// the workload knows no more than the balancer.
type rig struct {
	t        *testing.T
	random   *rand.Rand
	nodes    []*server
	balancer balancer
	// cables lead from each node to the shared log, where there is one.
	cables                map[*server]*cable
	mesh                  string
	hasBroker, isErasable bool
	// scavenge removes old leases from the shared log. Other events stay, since the checker rebuilds the views.
	scavenge func()
	payer    *payer
	// masterKeys is the text of each node's master.key.
	masterKeys string
	// crashable is the build of parley whose power can be cut.
	crashable string
	// openLog is for when the nodes have stopped.
	openLog func() (storedLog, error)
	// watch returns a function that lists the kinds of work not done since the call of watch.
	watch        func() (idle func() []string)
	acknowledged *tally
	stuck        bool
}

type storedLog interface {
	command.Store
	io.Closer
}

// startCluster starts three nodes with RabbitMQ, on the stand-in for EventStoreDB.
func startCluster(t *testing.T, random *rand.Rand, isErasable bool) *rig {
	mesh, flags := brokerFlags(t)
	store, url := standIn(t)
	r := &rig{t: t, random: random, cables: map[*server]*cable{}, mesh: mesh, hasBroker: true, isErasable: isErasable}
	r.scavenge = func() { store.Scavenge(mesh + ".lease-reactors") }
	r.openLog = func() (storedLog, error) {
		return esdb.Open(t.Context(), esdb.Options{URL: url, Mesh: mesh, Catalog: catalog, Logger: zerolog.Nop()})
	}
	for range 3 {
		line := newCable(t, store.Members[0].Address())
		r.cables[r.addNode(slices.Concat(flags, []string{"--eventstore", "esdb://" + line.address + "?tls=false"})...)] = line
	}
	return r
}

// startEmbedded starts one node with a log of its own.
func startEmbedded(t *testing.T, random *rand.Rand, isErasable bool) *rig {
	crashable, err := buildCrashable()
	require.NoError(t, err)
	r := &rig{t: t, random: random, crashable: crashable, mesh: "parley", isErasable: isErasable}
	node := r.addNode()
	r.openLog = func() (storedLog, error) {
		return pebble.Open(pebble.Options{Dir: node.data().Log(), Mesh: "parley", Catalog: catalog, Logger: zerolog.Nop()})
	}
	return r
}

func (s *server) data() datadir.Dir { return datadir.Dir(s.dir) }

func (r *rig) addNode(flags ...string) *server {
	// Checkpoints are signed all along, so a log that lost signed events would contradict one.
	node := newServer(r.t, append(flags, "--checkpoint-interval", "200ms", fmt.Sprint("--erasable=", r.isErasable))...)
	node.expectErrors = true
	r.masterKeys = cmp.Or(r.masterKeys, randomMasterKey()+"\n")
	require.NoError(r.t, os.Mkdir(node.dir, 0o700))
	r.giveMasterKeys(node)
	r.nodes = append(r.nodes, node)
	r.start(node)
	return node
}

func (r *rig) giveMasterKeys(node *server) { writeFile(r.t, node.masterKeyFile(), r.masterKeys) }

func (r *rig) start(node *server) {
	node.start()
	r.balancer.add(node.url)
}

// run makes sure that the node is up, and is that program.
func (r *rig) run(node *server, program string, env ...string) {
	if node.cmd != nil && node.program != program {
		r.end(node, node.stop)
	}
	if node.cmd == nil {
		node.program, node.env = program, env
		r.start(node)
	}
}

// end takes a node out of service, and reads what it had to say.
func (r *rig) end(node *server, how func()) {
	r.balancer.remove(node.url)
	how()
	for _, complaint := range []string{
		"DATA RACE",
		"rebuilding the views", // They were damaged, or ahead of the log.
		"the views leave out an event",
	} {
		if line := lineWith(node.stderr.String(), complaint); line != "" {
			r.t.Errorf("a node said: %s", line)
		}
	}
}

// reap waits for a node that ends by itself.
func (r *rig) reap(node *server, want string) {
	r.end(node, func() {
		cmd := node.cmd
		node.cmd = nil
		assert.EqualError(r.t, cmd.Wait(), want, "%s", node.stderr)
	})
}

func (s *server) isGone() bool {
	_, err := s.try("GET /healthz", "")
	return err != nil
}

// await is eventually, except that a round which is stuck goes on to its checker.
func (r *rig) await(what string, condition func() bool) {
	r.t.Helper()
	for deadline := time.Now().Add(patience); !r.stuck && !condition(); time.Sleep(20 * time.Millisecond) {
		if r.stuck = time.Now().After(deadline); r.stuck {
			r.t.Errorf("never happened: %s", what)
		}
	}
}

// awaitWork makes each fault meet traffic of all kinds, and shows that the last one has passed.
func (r *rig) awaitWork() {
	r.t.Helper()
	wasStuck, idle := r.stuck, r.watch()
	if r.await("work of every kind", func() bool { return len(idle()) == 0 }); r.stuck && !wasStuck {
		r.t.Logf("there was no %s", strings.Join(idle(), ", no "))
	}
}

// suffer injects faults until the round fails, and leaves every node running.
func (r *rig) suffer(faults []fault, w *workload, injected *tally) {
	r.watch, r.acknowledged = w.watch, &w.acknowledged
	for _, fault := range faults {
		began := time.Now()
		fault.inject(r)
		r.t.Logf("%s: %s", time.Since(began).Round(time.Millisecond), fault.name)
		injected.add(fault.name, 1)
		if r.t.Failed() {
			break
		}
	}
	for _, node := range r.nodes {
		r.run(node, binary)
	}
}

// balancer has the URLs of the nodes that are in service.
type balancer struct {
	mu   sync.Mutex
	urls []string
}

func (b *balancer) add(url string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.urls = append(b.urls, url)
}

func (b *balancer) remove(url string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.urls = slices.DeleteFunc(b.urls, func(other string) bool { return other == url })
}

func (b *balancer) pick() (url string, found bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.urls) == 0 {
		return "", false
	}
	return b.urls[rand.N(len(b.urls))], true
}

// buildCrashable builds parley with one more import, which an overlay keeps out of the source.
var buildCrashable = sync.OnceValues(func() (program string, err error) {
	dir := filepath.Dir(binary)
	source, overlay := filepath.Join(dir, "powercut.go"), filepath.Join(dir, "overlay.json")
	replacements, err := json.Marshal(map[string]any{"Replace": map[string]string{"../cmd/parley/powercut.go": source}})
	program = filepath.Join(dir, "parley-powercut")
	return program, cmp.Or(err,
		os.WriteFile(source, []byte(`package main; import _ "github.com/parley/parley/e2e/powercut"`), 0o600),
		os.WriteFile(overlay, replacements, 0o600),
		build(program, "-overlay", overlay))
})

func lineWith(text, part string) string {
	for line := range strings.Lines(text) {
		if strings.Contains(line, part) {
			return line
		}
	}
	return ""
}
