package e2e

// The fault harness, which docs/faults.md describes. This file plans a run. In a
// round, a rig of real processes suffers faults under a workload, whose clients
// keep a ledger of what they were told. The checker then holds the log to that ledger.

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
)

var (
	chaosFaults   = flag.Int("chaos.faults", 10, "about how many faults to inject")
	chaosSeed     = flag.Uint64("chaos.seed", 1, "the seed of the faults and the workload, or 0 for a random one")
	chaosErasable = flag.Bool("chaos.erasable", false, "make every round erasable, and not only every other")
)

// faultsPerRound bounds the log that the checker has to hold in memory.
const faultsPerRound = 100

// fault is one kind of trouble. Its share is of a thousand faults, over both topologies.
type fault struct {
	name   string
	share  int
	inject func(*rig)
}

// count is how often the fault comes. Even a short run has each kind, but for the slowest.
func (f fault) count() int {
	count := *chaosFaults * f.share / 1000
	if f.name == brokerRestart.name || f.name == clusterRotation.name {
		return count
	}
	return max(1, count)
}

// It runs beside no other test: its clients fill the cores, and a long run restarts the shared broker.
func TestChaos(t *testing.T) {
	seed := cmp.Or(*chaosSeed, rand.Uint64N(1e9)+1)
	t.Logf("-chaos.seed=%d -chaos.faults=%d", seed, *chaosFaults)
	var injected, acknowledged tally
	t.Cleanup(func() { t.Logf("\nfaults:\n%s\nacknowledged:\n%s", &injected, &acknowledged) })

	for i, topology := range []struct {
		name   string
		start  func(*testing.T, *rand.Rand, bool) *rig
		faults []fault
	}{
		{"cluster", startCluster, clusterFaults},
		{"embedded", startEmbedded, embeddedFaults},
	} {
		t.Run(topology.name, func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(seed, uint64(i)))
			for round, faults := range slices.Collect(slices.Chunk(plan(topology.faults, random), faultsPerRound)) {
				passed := t.Run("round", func(t *testing.T) {
					r := topology.start(t, fork(random), *chaosErasable || (i+round)%2 == 1)
					w := startWorkload(r)
					// Deferred, so that the checker has its say even when a node will not start again.
					defer func() {
						w.stop()
						acknowledged.merge(&w.acknowledged)
						check(r, &w.ledger)
					}()
					r.suffer(faults, w, &injected)
					w.finish()
				})
				if !passed {
					return
				}
			}
		})
	}
}

// plan deals each kind its share of the faults, and shuffles them.
func plan(kinds []fault, random *rand.Rand) (faults []fault) {
	for _, kind := range kinds {
		faults = append(faults, slices.Repeat([]fault{kind}, kind.count())...)
	}
	random.Shuffle(len(faults), func(i, j int) { faults[i], faults[j] = faults[j], faults[i] })
	return faults
}

// fork returns a source whose use, which may depend on timing, leaves its parent's sequence alone.
func fork(parent *rand.Rand) *rand.Rand {
	return rand.New(rand.NewPCG(parent.Uint64(), parent.Uint64()))
}

// tally counts by kind.
type tally struct {
	mu     sync.Mutex
	counts map[string]int
}

func (t *tally) add(kind string, count int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.counts == nil {
		t.counts = map[string]int{}
	}
	t.counts[kind] += count
}

func (t *tally) snapshot() map[string]int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return maps.Clone(t.counts)
}

func (t *tally) merge(other *tally) {
	for kind, count := range other.snapshot() {
		t.add(kind, count)
	}
}

func (t *tally) String() string {
	var text strings.Builder
	counts, total := t.snapshot(), 0
	for _, kind := range slices.Sorted(maps.Keys(counts)) {
		fmt.Fprintf(&text, "%8d  %s\n", counts[kind], kind)
		total += counts[kind]
	}
	return fmt.Sprintf("%s%8d  in all", &text, total)
}
