package call

import (
	"errors"
	"flag"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/approval"
	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/domaintest"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/function"
)

func TestMain(m *testing.M) {
	if err := errors.Join(flag.Set("rapid.seed", "20300101"), flag.Set("rapid.checks", "300"), flag.Set("rapid.nofailfile", "true")); err != nil {
		panic(err)
	}
	m.Run()
}

const root = "0123456789abcdef0123456789abcdef"

var (
	limits = Limits{Depth: 3, Size: 8}
	agent  = access.Principal{Actor: event.AgentActor("a")}
	admin  = access.Principal{Actor: event.KeyActor("k"), Role: access.Admin}
)

// world applies whatever is decided, and checks each fact against those before it.
type world struct {
	t     *rapid.T
	tree  Tree
	now   time.Time
	first map[string]Requested
	ended map[string]bool
	asked int
}

func (w *world) apply(facts []event.Fact, refusal error) {
	if refusal != nil {
		return
	}
	for _, fact := range facts {
		id := fact.Header().Subject
		if _, tellsAgent := fact.(Withdrawn); !tellsAgent {
			require.False(w.t, w.ended[id], "%T follows the outcome of %s", fact, id)
		}
		if _, ends := fact.(End); ends {
			w.ended[id] = true
		}
		if _, succeeds := fact.(Succeeded); succeeds {
			require.Nil(w.t, w.tree.abandoned(id), "%s succeeds below a call that was given up", id)
		}
		if requested, ok := fact.(Requested); ok && requested.Attempt == 1 {
			w.first[id] = requested
		}
		w.tree = w.tree.Evolve(event.Event{Fact: fact, Stamp: event.Stamp{Recorded: w.now}})
	}
}

func (w *world) place(p Placement, refusal error) { w.apply(p.Facts, refusal) }

func (w *world) request(by access.Principal, parent string, consent access.Consent) {
	order, err := Request{Target: "a.f", Parent: parent, Consent: consent, Timeout: "3m", MaxAttempts: 2}.Check(100)
	require.NoError(w.t, err)
	w.place(w.tree.Request(by, root, order, limits, w.now))
}

func (w *world) answer(id string) {
	w.apply(w.tree.Resume(id, w.tree.Call(id).ApprovalID, approval.StatusApproved, w.now), nil)
}

func (w *world) calls() []Call { return slices.Collect(w.tree.Subtree(root, "")) }

func (w *world) pass(time time.Duration) {
	w.now = w.now.Add(time)
	for _, c := range w.calls() {
		w.apply(w.tree.Advance(c.ID, DefaultClaimTTL, w.now), nil)
		c = w.tree.Call(c.ID)
		if c.RetryDue(w.now) {
			w.apply(w.tree.Offer(c.ID, w.first[c.ID], Holder{Agent: "a"}, w.now), nil)
		}
	}
}

func (w *world) check(t *rapid.T) {
	require.LessOrEqual(t, len(w.calls()), limits.Size)
	for _, c := range w.calls() {
		require.LessOrEqual(t, c.Depth, limits.Depth)
		require.Equal(t, w.ended[c.ID], !c.Status.Open())
		require.False(t, c.Parent != "" && c.Consent.Exceeds(w.tree.Call(c.Parent).Consent))
		waits := slices.ContainsFunc(slices.Collect(w.tree.Subtree(c.ID, "")), func(below Call) bool { return below.Status == StatusWaiting })
		require.Equal(t, waits || !c.Status.Open(), c.Deadline.IsZero(), "the timeout of %s", c.ID)
	}
}

func TestEveryCallGetsExactlyOneOutcome(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := &world{t: t, now: domaintest.Epoch, first: map[string]Requested{}, ended: map[string]bool{}}
		w.request(admin, "", access.ConsentExecute)
		pick := func(t *rapid.T) Call { return rapid.SampledFrom(w.calls()).Draw(t, "call") }
		t.Repeat(map[string]func(*rapid.T){
			"": w.check,
			"child": func(t *rapid.T) {
				w.request(agent, pick(t).ID, rapid.SampledFrom([]access.Consent{"", "", "read", "execute", "admin"}).Draw(t, "consent"))
			},
			"claim": func(t *rapid.T) { w.apply(w.tree.Claim(agent, pick(t).ID, Claim{}, w.now)) },
			"report": func(t *rapid.T) {
				reports := []Report{{Result: codec.Raw("1")}, {Error: &function.Failure{}}, {Error: &function.Failure{Retryable: true}}}
				report := rapid.SampledFrom(reports).Draw(t, "report")
				report.Attempt = rapid.IntRange(1, 3).Draw(t, "attempt")
				w.apply(w.tree.Report(agent, pick(t).ID, report, w.now))
			},
			"pause": func(t *rapid.T) {
				pause := Pause{Question: approval.Question{Question: "?"}, Release: rapid.Bool().Draw(t, "release")}
				w.asked++
				w.place(w.tree.Pause(agent, pick(t).ID, fmt.Sprint("q", w.asked), pause, Mark{}, w.now))
			},
			"answer":  func(t *rapid.T) { w.answer(pick(t).ID) },
			"release": func(t *rapid.T) { w.apply(w.tree.Release(agent, pick(t).ID, Release{}, w.now)) },
			"cancel":  func(t *rapid.T) { w.apply(w.tree.Cancel(admin, pick(t).ID, Cancellation{}, w.now)) },
			"wait":    func(t *rapid.T) { w.pass(time.Duration(rapid.IntRange(1, 60).Draw(t, "seconds")) * time.Second) },
		})

		for _, c := range w.calls() {
			for range w.asked {
				w.answer(c.ID)
			}
		}
		w.pass(3 * time.Minute)
		w.check(t)
		require.Len(t, w.ended, len(w.calls()))
	})
}
