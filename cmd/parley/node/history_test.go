package node

import (
	"context"
	"database/sql"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/parley/parley/domain/call"
	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/memory"
	"github.com/parley/parley/domain/mesh"
	"github.com/parley/parley/handlers/actions"
	"github.com/parley/parley/handlers/command"
	"github.com/parley/parley/handlers/history"
	"github.com/parley/parley/handlers/messages"
	"github.com/parley/parley/handlers/paging"
	"github.com/parley/parley/projections/engine"
	historyview "github.com/parley/parley/projections/history"
)

// An agent's own events, and one stream's, are found by other paths than a scan of all. They must find the same.
func TestEachPathThroughHistoryFindsWhatAScanWould(t *testing.T) {
	n := startNode(t, newLog(t), tempViews(t))
	alice, bob := n.worker("alice"), n.worker("bob")
	for i := range 12 {
		n.sendNumbers(bob, i)
		if i == 8 {
			// The events before these are in a whole block of the view, and those after them are not.
			n.sendToSelf(n.register("carol"), historyview.BlockEvents)
		}
		must(n.messages.Send(t.Context(), []command.Caller{alice, bob}[i%2], letterTo("bob", i))(t.Context()))
		must(n.calls.Call(t.Context(), []command.Caller{alice, bob, admin}[i%3], call.Request{Target: []string{"alice.work", "bob.work"}[i%2]})(t.Context()))
		must(n.presence.Heartbeat(t.Context(), alice, "alice", "")(t.Context()))
		must(n.messages.Send(t.Context(), bob, mesh.Letter{Pattern: mesh.PatternBroadcast})(t.Context()))
	}
	all := n.events("")
	for name, c := range map[string]struct {
		by     command.Caller
		filter history.Filter
		keep   func(event.Event) bool
	}{
		"an agent's": {alice, history.Filter{}, func(event.Event) bool { return true }},
		"its calls":  {alice, history.Filter{Type: "parley.call.*"}, func(e event.Event) bool { return call.Streams.Has(e.Stream) }},
		"no beats":   {admin, history.Filter{SkipHeartbeats: true}, func(e event.Event) bool { return e.Type != mesh.Heartbeat{}.Header().Type }},
		"a stream":   {admin, history.Filter{Stream: "m.messages-agent:bob"}, func(e event.Event) bool { return e.Stream == "m.messages-agent:bob" }},
		"both":       {alice, history.Filter{Stream: "m.messages-agent:bob"}, func(e event.Event) bool { return e.Stream == "m.messages-agent:bob" }},
	} {
		var want []event.Ref
		for _, e := range all {
			if _, err := n.history.Event(t.Context(), c.by, e.Ref().String()); err == nil && c.keep(e) {
				want = append(want, e.Ref())
			}
		}
		require.Greater(t, len(want), 7, name)
		for _, c.filter.Backwards = range []bool{false, true} {
			var got []event.Ref
			for page := (paging.Page[codec.Raw]{Next: paging.FromStart}); page.Next != ""; {
				page = must(n.history.History(t.Context(), c.by, c.filter, paging.Request{After: page.Next, Limit: 5}))
				for _, item := range page.Items {
					e := must(event.Parse(item))
					got = append(got, e.Ref())
				}
			}
			assert.Equal(t, want, got, "%s, backwards: %t", name, c.filter.Backwards)
			slices.Reverse(want)
		}
	}
}

func TestAPartialSearchFindsWhatAWholeOneDoes(t *testing.T) {
	n := startNode(t, newLog(t), tempViews(t))
	carol := n.register("carol")
	n.sendToSelf(carol, 2500)
	// The first filter has a match at each end of every stretch, and the last has stretches with none.
	for _, filter := range []history.Filter{{Contains: "carol"}, {Type: "parley.agent.*"}} {
		for _, filter.Backwards = range []bool{false, true} {
			readAll := func(search func(context.Context, command.Caller, history.Filter, paging.Request) (paging.Page[codec.Raw], error), limit int) (all []codec.Raw) {
				for page := (paging.Page[codec.Raw]{Next: paging.FromStart}); page.Next != ""; {
					page = must(search(t.Context(), admin, filter, paging.Request{After: page.Next, Limit: limit}))
					require.LessOrEqual(t, len(page.Items), limit)
					all = append(all, page.Items...)
				}
				return all
			}
			want := readAll(n.history.History, 1000)
			require.NotEmpty(t, want, filter)
			for _, limit := range []int{300, 2000} {
				assert.True(t, slices.EqualFunc(want, readAll(n.history.PartialHistory, limit), slices.Equal), "%+v, %d at a time", filter, limit)
			}
		}
	}
	_, err := n.history.PartialHistory(t.Context(), carol, history.Filter{}, paging.Request{Limit: 1})
	assert.ErrorIs(t, err, fault.Forbidden)
}

func (n *testNode) sendToSelf(by command.Caller, count int) {
	agent, _ := by.Actor.Agent()
	sent := make([]command.Pending[messages.Sent], count)
	for i := range sent {
		sent[i] = n.messages.Send(n.t.Context(), by, letterTo(agent, i))
	}
	for _, pending := range sent {
		must(pending(n.t.Context()))
	}
}

func TestAKeysHistoryNeedsNoView(t *testing.T) {
	n := wireNode(t, newLog(t), tempViews(t)) // Its views never run.
	slot := memory.Slot{Scope: "global", Key: "k"}
	for i := range 3 {
		must(n.memory.SetMemory(t.Context(), admin, slot, memory.Write{Content: memory.Content{Value: codec.Raw(strconv.Itoa(i))}}))
	}
	page := must(n.memory.MemoryHistory(t.Context(), admin, slot, paging.Request{After: "1", Limit: 1}))
	require.Len(t, page.Items, 1)
	assert.Equal(t, codec.Raw("1"), page.Items[0].Value)
	assert.Equal(t, "2", page.Next)
}

func TestReadersThatTakeEveryConnectionDelayNoTimeoutAndNoApprover(t *testing.T) {
	n := startNode(t, newLog(t), tempViews(t))
	n.worker("bob")
	n.runReactors()
	must(n.calls.Call(t.Context(), admin, call.Request{Target: "bob.work", Timeout: "1s"})(t.Context()))

	const connections = 4
	pools := []engine.Pool{n.history.View.Searches, n.memory.View.Searches, n.callsView.Searches, n.actions.View.Searches, n.callsView.Lookups}
	holding := make(chan struct{})
	for _, pool := range pools {
		for range connections {
			inBackground(t, func(ctx context.Context) {
				assert.NoError(t, engine.Each(context.WithoutCancel(ctx), pool, `SELECT 1`, nil, func(*sql.Rows) error {
					holding <- struct{}{}
					<-ctx.Done()
					return nil
				}))
			})
			<-holding
		}
	}
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	must(n.actions.Approvals(ctx, admin, actions.ApprovalFilter{}, paging.Request{Limit: 10}))
	id := must(n.calls.Call(ctx, admin, call.Request{Target: "bob.work", Timeout: "1s"})(ctx)).ID
	assert.Equal(t, call.StatusTimedOut, must(n.calls.AwaitOutcome(ctx, admin, id, time.Minute)).Status)
}
