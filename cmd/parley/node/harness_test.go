package node

import (
	"context"
	"errors"
	"flag"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/parley/parley/adapters/pebble"
	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/call"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/function"
	"github.com/parley/parley/domain/mesh"
	"github.com/parley/parley/handlers/command"
	"github.com/parley/parley/handlers/directory"
	"github.com/parley/parley/handlers/history"
	"github.com/parley/parley/handlers/paging"
	"github.com/parley/parley/projections/engine"
)

func TestMain(m *testing.M) {
	// The command line is parsed later, so -rapid.seed and -rapid.checks still override these.
	if err := errors.Join(flag.Set("rapid.seed", "20300101"), flag.Set("rapid.checks", "15"), flag.Set("rapid.nofailfile", "true")); err != nil {
		panic(err)
	}
	goleak.VerifyTestMain(m)
}

// tester is a *testing.T or a *rapid.T.
type tester interface {
	require.TestingT
	Cleanup(func())
	Context() context.Context
}

var admin = command.Caller{Principal: directory.ConfiguredAdmin}

// testLog is the real embedded log on a disk in memory, with switches for outages.
type testLog struct {
	command.Store
	down atomic.Bool
	// loseReply makes the next append succeed and report a failure.
	loseReply atomic.Bool
	// gate holds appends back while it is locked.
	gate    sync.RWMutex
	appends atomic.Int64
	// beforeAppend, if set, can hold up or fail an append.
	beforeAppend atomic.Pointer[func(event.Event) error]
	// hidden is a stream whose events have aged out.
	hidden atomic.Value
}

var errDown = errors.New("connection refused")

func newLog(t tester) *testLog {
	log, err := pebble.Open(pebble.Options{Dir: "log", Mesh: "m", Catalog: Catalog(), FS: vfs.NewMem(), Logger: zerolog.Nop()})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, log.Close()) })
	return &testLog{Store: log}
}

func (l *testLog) Append(ctx context.Context, events []event.Event) (event.Position, error) {
	l.appends.Add(1)
	if hook := l.beforeAppend.Load(); hook != nil {
		if err := (*hook)(events[0]); err != nil {
			return event.Position{}, err
		}
	}
	l.gate.RLock()
	defer l.gate.RUnlock()
	if l.down.Load() {
		return event.Position{}, errDown
	}
	position, err := l.Store.Append(ctx, events)
	if l.loseReply.CompareAndSwap(true, false) {
		return event.Position{}, errDown
	}
	return position, err
}

func (l *testLog) Read(ctx context.Context, stream event.Stream, from int64, limit int) ([]event.Record, error) {
	if l.down.Load() {
		return nil, errDown
	}
	if l.hidden.Load() == stream {
		return nil, nil
	}
	return l.Store.Read(ctx, stream, from, limit)
}

func (l *testLog) At(commit uint64) ([]byte, error) { return l.Store.(engine.LocalLog).At(commit) }

func (l *testLog) Head(ctx context.Context) (event.Position, error) {
	if l.down.Load() {
		return event.Position{}, errDown
	}
	return l.Store.Head(ctx)
}

func tempViews(t tester) string {
	dir, err := os.MkdirTemp("", "views")
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, os.RemoveAll(dir)) })
	return dir + "/views.db"
}

func inBackground(t tester, work func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(t.Context()))
	var running sync.WaitGroup
	running.Go(func() { work(ctx) })
	stop = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(stop)
	return stop
}

func withKey(by command.Caller, key string) command.Caller {
	by.Key = key
	return by
}

func eventually(t tester, condition func() bool) {
	for deadline := time.Now().Add(30 * time.Second); !condition(); time.Sleep(5 * time.Millisecond) {
		require.True(t, time.Now().Before(deadline), "the condition never held")
	}
}

// testNode is a node with views of its own, and no listener. Several can share one log.
type testNode struct {
	*wiring
	t    tester
	stop func()
	// messagesOf counts what each reactor has dealt with.
	messagesOf sync.Map
}

func wireNode(t tester, log command.Store, viewsPath string, changes ...func(*parts)) *testNode {
	key, err := access.ParseMasterKey(strings.Repeat("01", 32))
	require.NoError(t, err)
	given := parts{stored: log, viewsPath: viewsPath, cacheDir: viewsPath + ".cache", masterKey: key, clock: time.Now, config: Config{
		Mesh: "m", MaxEventBytes: 1 << 20, Silence: time.Minute, Sweep: time.Minute, Logger: zerolog.Nop(), PrivateURLs: "allow",
		Limits: call.Limits{Depth: 32, Size: 1000}, ApprovalTTL: time.Hour, RunawayDecisions: 20, CheckpointInterval: time.Hour, QueryTimeout: time.Minute,
	}}
	for _, change := range changes {
		change(&given)
	}
	w, err := wire(t.Context(), given)
	require.NoError(t, err)
	n := &testNode{wiring: w, t: t}
	n.stop = sync.OnceFunc(func() {
		w.writer.Close()
		assert.NoError(t, w.closeProjections())
	})
	t.Cleanup(n.stop)
	w.reactors.Observe = func(name string, _ time.Duration, _ error) { n.counter(name).Add(1) }
	return n
}

func startNode(t tester, log command.Store, viewsPath string, changes ...func(*parts)) *testNode {
	n := wireNode(t, log, viewsPath, changes...)
	n.runViews()
	return n
}

func (n *testNode) runViews() {
	stopViews, closeNode := inBackground(n.t, func(ctx context.Context) { assert.NoError(n.t, n.runProjections(ctx)) }), n.stop
	n.stop = func() {
		stopViews()
		closeNode()
	}
}

func (n *testNode) runReactors() (stop func()) {
	return inBackground(n.t, func(ctx context.Context) { assert.NoError(n.t, n.reactors.Run(ctx)) })
}

func (n *testNode) counter(name string) *atomic.Int64 {
	counter, _ := n.messagesOf.LoadOrStore(name, new(atomic.Int64))
	return counter.(*atomic.Int64)
}

// awaitTicks returns once each reactor has had a whole tick that began after the call.
func (n *testNode) awaitTicks(names ...string) {
	wanted := map[string]int64{}
	for _, name := range names {
		wanted[name] = n.counter(name).Load() + 2
	}
	for name, count := range wanted {
		eventually(n.t, func() bool { return n.counter(name).Load() >= count })
	}
}

func (n *testNode) register(id string, capabilities ...string) command.Caller {
	return n.enrol(mesh.Registration{ID: id, Capabilities: capabilities})
}

func (n *testNode) enrol(registration mesh.Registration) command.Caller {
	enrolment, err := n.agents.Register(n.t.Context(), admin, registration)
	require.NoError(n.t, err)
	principal, err := n.directory.Authenticate(n.t.Context(), enrolment.Token)
	require.NoError(n.t, err)
	return command.As(principal)
}

// worker registers an agent with the function work.
func (n *testNode) worker(id string) command.Caller {
	return n.enrol(mesh.Registration{ID: id, Functions: []function.Function{{Name: "work"}}})
}

func (n *testNode) events(eventType string) []event.Event {
	require.NoError(n.t, n.node.NoteHead(n.t.Context()))
	page, err := n.history.History(n.t.Context(), admin, history.Filter{Type: eventType}, paging.Request{Limit: 10_000})
	require.NoError(n.t, err)
	events := make([]event.Event, len(page.Items))
	for i, item := range page.Items {
		events[i], err = event.Parse(item)
		require.NoError(n.t, err)
	}
	return events
}

func (n *testNode) awaitEvents(eventType string, count int) {
	for deadline := time.Now().Add(30 * time.Second); len(n.events(eventType)) < count; time.Sleep(5 * time.Millisecond) {
		require.True(n.t, time.Now().Before(deadline), "there were never %d events of the type %s", count, eventType)
	}
}

// testClock is the real one, which a test can put forward.
type testClock struct{ ahead atomic.Int64 }

func (c *testClock) advance(d time.Duration) { c.ahead.Add(int64(d)) }

func (c *testClock) use(given *parts) {
	given.clock = func() time.Time { return time.Now().Add(time.Duration(c.ahead.Load())) }
}

// must fails the test unless a request succeeds.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
