package handlers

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

	"github.com/parley/parley/adapters/cedar"
	"github.com/parley/parley/adapters/pebble"
	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/call"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/mesh"
	"github.com/parley/parley/projections"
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

var admin = Caller{Principal: configuredAdmin}

// testLog is the real embedded log on a disk in memory, with switches for outages.
type testLog struct {
	Log
	down atomic.Bool
	// loseReply makes the next append succeed and report a failure.
	loseReply atomic.Bool
	// gate holds appends back while it is locked.
	gate    sync.RWMutex
	appends atomic.Int64
}

var errDown = errors.New("connection refused")

func newLog(t tester) *testLog {
	log, err := pebble.Open(pebble.Options{Dir: "log", Mesh: "m", FS: vfs.NewMem(), Logger: zerolog.Nop()})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, log.Close()) })
	return &testLog{Log: log}
}

func (l *testLog) Append(ctx context.Context, events []event.Event) (event.Position, error) {
	l.appends.Add(1)
	l.gate.RLock()
	defer l.gate.RUnlock()
	if l.down.Load() {
		return event.Position{}, errDown
	}
	position, err := l.Log.Append(ctx, events)
	if l.loseReply.CompareAndSwap(true, false) {
		return event.Position{}, errDown
	}
	return position, err
}

func (l *testLog) Read(ctx context.Context, stream event.Stream, from int64, limit int) ([]event.Record, error) {
	if l.down.Load() {
		return nil, errDown
	}
	return l.Log.Read(ctx, stream, from, limit)
}

func (l *testLog) Head(ctx context.Context) (event.Position, error) {
	if l.down.Load() {
		return event.Position{}, errDown
	}
	return l.Log.Head(ctx)
}

// node is an App with views of its own. Several can share one log.
type node struct {
	*App
	t         tester
	viewsPath string
	stop      func()
}

func tempViews(t tester) string {
	dir, err := os.MkdirTemp("", "views")
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, os.RemoveAll(dir)) })
	return dir + "/views.db"
}

func startNode(t tester, log Log, viewsPath string) *node {
	key, err := access.ParseMasterKey(strings.Repeat("01", 32))
	require.NoError(t, err)
	views, err := projections.Open(t.Context(), viewsPath, log, 0, zerolog.Nop())
	require.NoError(t, err)
	app, err := New(t.Context(), log, views, Config{
		Mesh: "m", MasterKey: key, MaxEventBytes: 1 << 20, Silence: time.Minute, Sweep: time.Minute, Logger: zerolog.Nop(),
		Limits: call.Limits{Depth: 32, Size: 1000}, Compile: cedar.Compile, ApprovalTTL: time.Hour, RunawayDecisions: 20, CheckpointInterval: time.Hour,
	})
	require.NoError(t, err)
	stopViews := inBackground(t, views.Run)
	n := &node{App: app, t: t, viewsPath: viewsPath, stop: sync.OnceFunc(func() {
		app.Close()
		stopViews()
		assert.NoError(t, views.Close())
	})}
	t.Cleanup(n.stop)
	return n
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

func (n *node) runReactors() (stop func()) {
	return inBackground(n.t, func(ctx context.Context) { assert.NoError(n.t, n.RunReactors(ctx)) })
}

func (n *node) register(id string, capabilities ...string) Caller {
	enrolment, err := n.Register(n.t.Context(), admin, mesh.Registration{ID: id, Capabilities: capabilities})
	require.NoError(n.t, err)
	principal, err := n.Authenticate(n.t.Context(), enrolment.Token)
	require.NoError(n.t, err)
	return Caller{Principal: principal}
}

func (n *node) history(eventType string) []event.Event {
	require.NoError(n.t, n.settleAtHead(n.t.Context()))
	page, err := n.History(n.t.Context(), admin, projections.Filter{Type: eventType}, Paging{Limit: 10_000})
	require.NoError(n.t, err)
	events := make([]event.Event, len(page.Items))
	for i, item := range page.Items {
		events[i], err = event.Parse(item)
		require.NoError(n.t, err)
	}
	return events
}

func withKey(by Caller, key string) Caller {
	by.Key = key
	return by
}

func eventually(t *testing.T, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !condition(); time.Sleep(5 * time.Millisecond) {
		require.True(t, time.Now().Before(deadline), "the condition never held")
	}
}
