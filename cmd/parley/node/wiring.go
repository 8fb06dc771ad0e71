package node

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/parley/parley/adapters/aegis"
	"github.com/parley/parley/adapters/commands"
	"github.com/parley/parley/adapters/datadir"
	"github.com/parley/parley/adapters/edge"
	"github.com/parley/parley/adapters/erasable"
	"github.com/parley/parley/adapters/mcp"
	"github.com/parley/parley/adapters/metrics"
	"github.com/parley/parley/adapters/rest"
	"github.com/parley/parley/adapters/webhook"
	"github.com/parley/parley/adapters/websocket"
	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/call"
	"github.com/parley/parley/domain/control"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/function"
	bookkeeping "github.com/parley/parley/domain/reactor"
	"github.com/parley/parley/handlers/actions"
	"github.com/parley/parley/handlers/agents"
	"github.com/parley/parley/handlers/calls"
	"github.com/parley/parley/handlers/command"
	"github.com/parley/parley/handlers/deliveries"
	"github.com/parley/parley/handlers/directory"
	"github.com/parley/parley/handlers/erasures"
	"github.com/parley/parley/handlers/exposure"
	"github.com/parley/parley/handlers/gateway"
	"github.com/parley/parley/handlers/history"
	"github.com/parley/parley/handlers/incidents"
	"github.com/parley/parley/handlers/keys"
	memories "github.com/parley/parley/handlers/memory"
	"github.com/parley/parley/handlers/messages"
	"github.com/parley/parley/handlers/policies"
	"github.com/parley/parley/handlers/presence"
	"github.com/parley/parley/handlers/query"
	"github.com/parley/parley/handlers/reactor"
	"github.com/parley/parley/handlers/receipts"
	"github.com/parley/parley/handlers/relay"
	"github.com/parley/parley/handlers/rotation"
	"github.com/parley/parley/handlers/triggers"
	callsview "github.com/parley/parley/projections/calls"
	"github.com/parley/parley/projections/engine"
	"github.com/parley/parley/projections/public"
	"github.com/parley/parley/projections/repeats"
)

// parts are what a node is given. A test may give it others than Run does.
type parts struct {
	config    Config
	stored    command.Store
	viewsPath string
	cacheDir  string
	masterKey access.MasterKey
	clock     func() time.Time
	// scrubStint is 0 for the default.
	scrubStint int64
	// broker and span are nil unless they are set up.
	broker relay.Broker
	span   func(call.Call, *function.Failure)
}

// wiring is a node while it is put together. Only this package sees all of it: a service gets just what it declares.
type wiring struct {
	parts
	// log is the stored one as features see it, with its payloads in the clear.
	log         command.Log
	payloadKeys *erasable.Keys
	// isFounding says that the log was empty.
	isFounding bool

	node      *command.Node
	writer    *command.Writer
	directory *directory.Directory
	db        *engine.DB
	repeats   *repeats.Index
	allViews  *engine.Reader
	sql       public.Views
	poster    *webhook.Client
	metrics   metrics.Registry
	limits    *edge.Limits
	reporter  *edge.Reporter
	sockets   *websocket.Server
	// countRefusal counts a webhook that was turned away.
	countRefusal func(source, reason string)
	draining     chan struct{}
	// localURL is where programs on this machine reach the node.
	localURL string

	// Features add to these.
	reactors *reactor.Runtime
	rest     *rest.Server
	commands *commands.Table
	// tasks run on every node, for as long as it serves.
	tasks []func(context.Context) error
	// resealers each seal under the current master key all that a feature keeps, and are safe to run twice.
	// One node runs them after each rotation, which is finished once all have succeeded.
	resealers []func(context.Context) error
	// drainers each stop what needs the node to serve while it does so.
	drainers []func()
	// degraders are checks whose failure leaves the node able to serve.
	degraders []func() map[string]error

	services
}

// services are those that another feature, or an edge that spans features, uses. A new feature needs no field until then.
type services struct {
	keys      *keys.Service
	rotation  *rotation.Service
	presence  *presence.Service
	policies  *policies.Service
	trees     *calls.Trees
	callsView *callsview.Reader
	trust     *exposure.Service
	messages  *messages.Service
	memory    *memories.Service
	mail      *deliveries.Service
	relay     *relay.Service
	actions   *actions.Service
	gateway   *gateway.Service
	calls     *calls.Service
	triggers  *triggers.Service
	agents    *agents.Service
	receipts  *receipts.Service
	incidents *incidents.Service
	history   *history.Service
	query     *query.Service
	erasures  *erasures.Service
}

// wire puts a node together. Nothing runs yet.
func wire(ctx context.Context, given parts) (_ *wiring, err error) {
	config := given.config
	w := &wiring{parts: given, sql: SQL(), poster: webhook.New(config.allowsPrivateURLs()), metrics: metrics.New(), draining: make(chan struct{})}
	views := Views(w.viewsPath, config.Logger)
	views.Retention = config.HeartbeatRetention
	if err := w.openKeys(ctx); err != nil {
		return nil, err
	}
	source := w.log
	if w.isErasable() {
		// The views keep events as they are stored, and decrypt them each time that they are read.
		source, views.Keys = w.stored, w.payloadKeys
	}
	w.db, err = engine.Open(ctx, source, views)
	if err != nil {
		return nil, err
	}
	w.repeats, err = repeats.Open(ctx, w.log, repeats.Options{
		Dir: filepath.Join(w.cacheDir, "repeats"), Catalog: views.Catalog, Lookups: w.payloadKeys.Lookup.Key, Logger: config.Logger,
	})
	if err != nil {
		return nil, errors.Join(err, w.db.Close())
	}
	w.allViews = w.db.ReaderOfAll()
	w.node = &command.Node{
		Mesh: config.Mesh, Log: w.log, Catalog: views.Catalog, Clock: w.clock, News: &w.db.News, Logger: config.Logger,
		MaxEventBytes: config.MaxEventBytes, Name: nodeName(config), Draining: w.draining,
		Cache:  datadir.Cache{Dir: w.cacheDir, Key: w.masterKey},
		Lookup: w.payloadKeys.Lookup, IsErasable: func() bool { return bool(w.directory.Last().Erasable) },
	}
	w.writer = command.NewWriter(w.node, w.metrics.MeasureLog(w.log), w.repeats)
	err = w.startFeatures(ctx)
	if err == nil {
		err = w.prepareErasure(ctx)
	}
	if err != nil {
		w.writer.Close()
		return nil, errors.Join(err, w.closeProjections())
	}
	w.addEdges()
	return w, nil
}

// runProjections keeps the views and the index up with the log, until ctx ends or either gives up.
func (w *wiring) runProjections(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return w.db.Run(ctx) })
	group.Go(func() error { return w.repeats.Run(ctx) })
	return group.Wait()
}

func (w *wiring) closeProjections() error { return errors.Join(w.repeats.Close(), w.db.Close()) }

// build tells this program from any other, even one with the same version.
func build() string {
	path, _ := os.Executable()
	file, err := os.Stat(path)
	if err != nil {
		return rand.Text()
	}
	return fmt.Sprint(file.Size(), " ", file.ModTime().UnixNano())
}

func (w *wiring) startFeatures(ctx context.Context) (err error) {
	w.directory, err = directory.Open(ctx, w.node, command.NewStreams[control.State](w.writer, control.Streams), w.masterKey, w.config.AdminToken, build())
	if err != nil {
		return err
	}
	w.tasks = append(w.tasks, w.directory.KeepSnapshot)
	if err := w.node.NoteHead(ctx); err != nil {
		return err
	}
	w.reactors = &reactor.Runtime{
		Node:        w.node,
		Checkpoints: command.NewStreams[bookkeeping.Progress](w.writer, bookkeeping.CheckpointStreams),
		Failures:    w.stateless(bookkeeping.FailureStreams),
		Leases:      command.NewStreams[bookkeeping.Lease](w.writer, bookkeeping.LeaseStreams),
		CountEvents: w.db.LastingEvents,
		Observe:     w.metrics.MeasureReactors(),
	}
	w.limits = edge.NewLimits(w.config.MaxEventBytes, edge.Rates{Requests: w.config.RateLimit, Commands: w.config.CommandRateLimit})
	w.reporter = edge.NewReporter(w.config.Logger)
	w.rest = rest.New(w.node, w.directory, w.limits, w.reporter)
	w.commands = commands.NewTable(w.directory)
	w.countRefusal = w.metrics.CountHookRefusals()
	for _, f := range features() {
		if err := f.start(w); err != nil {
			return err
		}
	}
	return nil
}

func (w *wiring) stateless(category event.Category) *command.Streams[command.Stateless] {
	return command.NewStreams[command.Stateless](w.writer, category)
}

// addEdges adds what spans several features.
func (w *wiring) addEdges() {
	w.metrics.WatchLag("view", w.db.Lags)
	w.metrics.WatchLag("reactor", w.reactors.Lags)
	w.metrics.WatchSkipped(w.db.Skipped)
	w.metrics.WatchLeading(w.reactors.Leading)
	if remote, ok := w.stored.(interface{ Drops() int64 }); ok {
		w.metrics.WatchDrops(remote.Drops)
	}

	w.rest.HealthRoutes(w.readiness, w.degradation, w.metrics.Handler())
	w.sockets = websocket.New(websocket.Dependencies{
		Node: w.node, Directory: w.directory, Limits: w.limits, Reporter: w.reporter, Commands: w.commands, Messages: w.messages, Calls: w.calls,
	})
	w.rest.SocketRoutes(w.sockets)
	mcp.Mount(w.rest, mcp.Services{
		Agents: w.agents, Messages: w.messages, Calls: w.calls, Query: w.query, Memory: w.memory, Gateway: w.gateway,
	}, w.config.Version, w.config.Logger)
	aegis.Mount(w.rest, aegis.Services{
		Agents: w.agents, Actions: w.actions, Policies: w.policies, Receipts: w.receipts, Incidents: w.incidents, History: w.history,
		Gateway: w.gateway, Readiness: w.readiness,
	}, w.config.Version)
}

// readiness gives the state of each part that serving depends on; nil is good.
func (w *wiring) readiness(ctx context.Context) map[string]error {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	checks := map[string]error{"log": w.node.NoteHead(ctx), "views": w.db.Examine(w.db.Health()), "server": nil}
	if checks["views"] == nil {
		checks["views"] = w.node.AwaitView(ctx, w.allViews)
	}
	if checks["views"] == nil {
		checks["views"] = w.node.AwaitView(ctx, w.repeats)
	}
	select {
	case <-w.draining:
		checks["server"] = command.ErrShuttingDown
	default:
	}
	return checks
}

func (w *wiring) degradation(context.Context) map[string]error {
	checks := map[string]error{}
	for _, degrader := range w.degraders {
		maps.Copy(checks, degrader())
	}
	return checks
}
