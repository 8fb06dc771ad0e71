package e2e

import (
	"math/rand/v2"
	"strings"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"

	"github.com/parley/parley/adapters/erasable"
	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/handlers/directory"
)

const (
	erasureConfirmed = "erasure confirmed"
	erasurePause     = 200 * time.Millisecond
	forgetter        = "forgetter"
)

func secretOf(label string) string { return "secret of " + label + "." }

// startErasures keeps an erasure under way for each fault to meet. Its keys share their pools with all the other work.
func (w *workload) startErasures(admin holder) {
	author := w.rig.nodes[0].agent(forgetter)
	w.produce(forgetter, func(label string, _ *rand.Rand) {
		secret := secretOf(label)
		w.insist(author.token, "PUT "+slot("agent", strings.ReplaceAll(secret, " ", "%20")), `{"value":1}`, keyed(label))
		w.insist(author.token, "POST /v1/events?address=unicast."+forgetter, cloudEvent(label, `"data":"`+secret+`"`), nil)
		// A search that was cut off can still be running on another node.
		request := `{"id":"` + label + `","containing":"` + secret + `","reason":"a drill"}`
		for !w.over() && !w.insist(admin.token, "POST /v1/erasures", request, nil, "idempotency_conflict").ok() {
			time.Sleep(retryPause)
		}
		if !w.over() {
			w.acknowledge(erasureConfirmed, label, "")
		}
		time.Sleep(erasurePause)
	})
}

// killWhileErasing strikes between an erasure's point of no return and its end.
// In a round that is not erasable it is a plain kill.
func killWhileErasing(r *rig) {
	r.run(r.nodes[0], binary)
	node, _ := r.roles()
	confirmed := func() int { return r.acknowledged.snapshot()[erasureConfirmed] }
	for before, deadline := confirmed(), time.Now().Add(patience); r.isErasable && confirmed() == before && time.Now().Before(deadline); {
		time.Sleep(time.Millisecond)
	}
	time.Sleep(time.Duration(r.random.Int64N(int64(20 * time.Millisecond))))
	r.end(node, node.kill)
	r.start(node)
}

func (r *rig) awaitErasures() {
	node := leader(r.t, r.nodes)
	r.await("the end of every erasure", func() bool {
		return node.do("POST /v1/query", `{"sql":"SELECT count(*) FROM erasures WHERE status != 'done'"}`).at("rows.0.0") == "0"
	})
	for _, node := range r.nodes {
		require.Empty(r.t, filesWith(r.t, node.dir, "secret of "+forgetter), "an erased text is in a data folder")
	}
}

// keysOf opens those of a log whose nodes have stopped.
func (r *rig) keysOf(log storedLog) *erasable.Keys {
	master, err := access.ParseMasterKey(readFile(r.t, r.nodes[0].masterKeyFile()))
	require.NoError(r.t, err)
	_, err = directory.FollowRotations(r.t.Context(), log, r.mesh, master)
	require.NoError(r.t, err)
	keys, err := erasable.OpenKeys(r.t.Context(), log, r.mesh, master, zerolog.Nop())
	require.NoError(r.t, err)
	return keys
}

// wrongErasures wants each erasure to have taken its two events, and none any other.
func (h history) wrongErasures(told *ledger) (found findings) {
	erased := 0
	for _, e := range h {
		if strings.Contains(e.Raw, "secret of "+forgetter) {
			found.add("%s can still be read", cursorOf(response{Result: e}))
		}
		if !e.Get("parleyerased").Bool() {
			continue
		}
		if erased++; e.Get("authid").Str != "agent:"+forgetter {
			found.add("%s was erased, and nobody asked for that", cursorOf(response{Result: e}))
		}
	}
	if want := 2 * told.acknowledged.snapshot()[erasureConfirmed]; erased != want {
		found.add("%d events are erased, and %d should be", erased, want)
	}
	return found
}
