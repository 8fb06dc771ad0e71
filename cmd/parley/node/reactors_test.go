package node

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/parley/parley/adapters/datadir"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/mesh"
	bookkeeping "github.com/parley/parley/domain/reactor"
	"github.com/parley/parley/handlers/command"
	"github.com/parley/parley/handlers/reactor"
	"github.com/parley/parley/internal/schematest"
)

func (n *testNode) sendNumbers(by command.Caller, numbers ...int) {
	for _, number := range numbers {
		_, err := n.messages.Send(n.t.Context(), by, letterTo("alice", number))(n.t.Context())
		require.NoError(n.t, err)
	}
}

func TestAReactorRecordsABadEventAndGoesOn(t *testing.T) {
	for name, fail := range map[string]func() error{
		"a panic":  func() error { panic("cannot cope") },
		"an error": func() error { return errors.New("cannot cope") },
	} {
		t.Run(name, func(t *testing.T) {
			n := startNode(t, newLog(t), tempViews(t))
			n.sendNumbers(n.register("alice"), 0, 1, 2)
			handled, _ := react(n, func(payload string) error {
				if payload == "1" {
					return fail()
				}
				return nil
			})
			n.awaitEvents("parley.reactor.failed.v1", 1)
			assert.Equal(t, []string{"0", "2"}, []string{<-handled, <-handled})

			failures := n.events("parley.reactor.failed.v1")
			require.Len(t, failures, 1)
			assert.Contains(t, string(failures[0].Data), `"reactor":"test","event":"m.messages-agent:alice@1"`)
			assert.Contains(t, string(failures[0].Data), "cannot cope")
			schematest.Check(t, failures[0].Bytes)
		})
	}
}

func TestAReactorSitsOutAnOutageAndSkipsNothing(t *testing.T) {
	n := startNode(t, newLog(t), tempViews(t))
	n.sendNumbers(n.register("alice"), 0, 1)
	var tries atomic.Int64
	handled, _ := react(n, func(string) error {
		// More than the router's own retries.
		if tries.Add(1) <= 5 {
			return fault.Unavailable.New("down")
		}
		return nil
	})
	eventually(t, func() bool { return n.reactors.Lags()["test"] > 0 })
	assert.Equal(t, []string{"0", "1"}, []string{<-handled, <-handled})
	assert.Empty(t, n.events("parley.reactor.failed.v1"))
	eventually(t, func() bool { return n.reactors.Lags()["test"] == 0 })
}

func TestAReactorResumesFromItsCheckpointEvenWithNewViews(t *testing.T) {
	log := newLog(t)
	first := startNode(t, log, tempViews(t))
	alice := first.register("alice")
	first.sendNumbers(alice, 0)
	handled, stop := react(first, func(string) error { return nil })
	assert.Equal(t, "0", <-handled)
	eventually(t, func() bool { return first.reactors.Lags()["test"] == 0 })
	stop()
	checkpoint, found, err := log.Last(t.Context(), "m.checkpoint-test")
	require.NoError(t, err)
	require.True(t, found)
	schematest.Check(t, checkpoint.Bytes)

	second := startNode(t, log, tempViews(t))
	second.sendNumbers(alice, 1)
	handled, _ = react(second, func(string) error { return nil })
	assert.Equal(t, "1", <-handled)
}

func TestTwoNodesRecordAnExpiryOnce(t *testing.T) {
	nodes := twoNodes(t)
	alice := nodes[0].register("alice")
	letter := letterTo("alice", 1)
	letter.ExpiresAt = new(time.Now().Add(-time.Second))
	_, err := nodes[0].messages.Send(t.Context(), alice, letter)(t.Context())
	require.NoError(t, err)

	for _, n := range nodes {
		n.runReactors()
	}
	for _, n := range nodes {
		n.awaitEvents("parley.message.expired.v1", 1)
		n.awaitTicks("message_expiry")
	}
	assert.Len(t, nodes[1].events("parley.message.expired.v1"), 1)
}

// only replaces a node's reactors.
func (n *testNode) only(reactors ...*reactor.Reactor) {
	all := n.reactors
	n.reactors = &reactor.Runtime{Node: all.Node, Checkpoints: all.Checkpoints, Failures: all.Failures, Leases: all.Leases, Observe: all.Observe}
	n.reactors.Add(reactors...)
}

// react replaces a node's reactors with one that reports the messages that it handles, each once.
func react(n *testNode, onMessage func(payload string) error) (handled <-chan string, stop func()) {
	payloads, seen := make(chan string, 100), map[string]bool{}
	handle := func(_ context.Context, events []reactor.Event) error {
		for _, e := range events {
			payload := string(e.Data)
			if err := onMessage(payload); err != nil {
				return err
			}
			if !seen[payload] {
				payloads <- payload
			}
			seen[payload] = true
		}
		return nil
	}
	n.only(reactor.Follow("test", []event.Category{mesh.MessageStreams}, func(context.Context, *reactor.Checkpoint) (reactor.Handler, error) {
		return reactor.Handler{Handle: handle}, nil
	}))
	return payloads, n.runReactors()
}

func TestAPanicInAnyKindOfReactorEndsNothing(t *testing.T) {
	n := startNode(t, newLog(t), tempViews(t))
	var ticks, sweeps, tasks, starts, picks atomic.Int64
	crash := func(count *atomic.Int64) error {
		count.Add(1)
		panic("a bug")
	}
	n.only(
		reactor.Every("tick", time.Millisecond, func(context.Context) error { return crash(&ticks) }),
		reactor.Every("sweep", time.Millisecond, func(context.Context) error {
			return reactor.ForEach([]int{1}, func(int) error { return crash(&sweeps) })
		}),
		reactor.WithPool("pool", n.allViews, "", func(_ context.Context, pool *reactor.Pool) error {
			pool.Start("lane", "task", func() error { return crash(&tasks) })
			return nil
		}),
		reactor.Follow("follower", nil, func(context.Context, *reactor.Checkpoint) (reactor.Handler, error) {
			return reactor.Handler{}, crash(&starts)
		}),
		// NeedsCheckpoint runs on the goroutine that reads the log, outside the router.
		reactor.Follow("picker", nil, func(context.Context, *reactor.Checkpoint) (reactor.Handler, error) {
			return reactor.Handler{NeedsCheckpoint: func(*event.Event) bool { return crash(&picks) != nil }}, nil
		}),
	)
	n.runReactors()
	// The router tries a message four times, so a fifth is the next tick.
	eventually(t, func() bool { return ticks.Load() > 4 && sweeps.Load() > 4 })
	eventually(t, func() bool { return tasks.Load() > 1 && starts.Load() > 1 && picks.Load() > 1 })
	// The pool and the picker are left out, since they catch up for a moment between failures.
	for _, name := range []string{"tick", "sweep", "follower"} {
		assert.Positive(t, n.reactors.Lags()[name], name)
	}
}

func TestATermEndsOnlyOnceItsReactorsHave(t *testing.T) {
	n := startNode(t, newLog(t), tempViews(t))
	began, release := make(chan struct{}), make(chan struct{})
	n.only(reactor.Every("slow", time.Millisecond, func(context.Context) error {
		select {
		case began <- struct{}{}:
			<-release
		default:
		}
		return nil
	}))
	stop := n.runReactors()
	<-began
	var stopped atomic.Bool
	go func() {
		stop()
		stopped.Store(true)
	}()
	assert.Never(t, stopped.Load, 100*time.Millisecond, 10*time.Millisecond)
	close(release)
	eventually(t, stopped.Load)
}

func TestAFailedOrSlowRenewalOfTheLeaseDoesNotEndTheTerm(t *testing.T) {
	t.Parallel()
	// The first append takes the lease, and the later ones renew it.
	for name, disturb := range map[string]func(nth int64) error{
		"failed": func(nth int64) error {
			if nth == 2 || nth == 3 {
				return errDown
			}
			return nil
		},
		"slow": func(nth int64) error {
			if nth == 2 {
				// This is longer than the time between renewals, and well inside the term.
				time.Sleep(bookkeeping.LeaseTerm/3 + 200*time.Millisecond)
			}
			return nil
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			log := newLog(t)
			n := startNode(t, log, tempViews(t), func(given *parts) {
				given.config.EventStore, given.config.Data = "shared", datadir.Dir(t.TempDir())
			})
			var terms, appends atomic.Int64
			n.only(reactor.Follow("test", nil, func(context.Context, *reactor.Checkpoint) (reactor.Handler, error) {
				terms.Add(1)
				return reactor.Handler{Handle: func(context.Context, []reactor.Event) error { return nil }}, nil
			}))
			log.beforeAppend.Store(new(func(e event.Event) error {
				if e.Stream != "m.lease-reactors" {
					return nil
				}
				return disturb(appends.Add(1))
			}))
			n.runReactors()
			eventually(t, func() bool { return appends.Load() >= 5 })
			assert.EqualValues(t, 1, terms.Load())
		})
	}
}
