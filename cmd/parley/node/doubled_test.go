package node

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ThreeDotsLabs/watermill/message/router/middleware"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/parley/parley/domain/action"
	"github.com/parley/parley/domain/call"
	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/delivery"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/function"
	"github.com/parley/parley/domain/guard"
	"github.com/parley/parley/domain/mesh"
	"github.com/parley/parley/domain/notice"
	"github.com/parley/parley/domain/trigger"
	"github.com/parley/parley/handlers/actions"
	"github.com/parley/parley/handlers/agents"
	"github.com/parley/parley/handlers/paging"
	"github.com/parley/parley/handlers/relay"
)

// memoryBroker routes as a topic exchange does: only to the queues that are bound at that moment.
type memoryBroker struct {
	mu       sync.Mutex
	bindings map[event.Address]map[string]bool
	queues   map[string][]event.Ref
	logins   map[delivery.Login]bool
}

func (b *memoryBroker) with(change func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	change()
}

func (b *memoryBroker) Connect(context.Context) (relay.Outlet, error) { return b, nil }
func (*memoryBroker) DeclareInbox(context.Context, string) error      { return nil }
func (*memoryBroker) Drained(context.Context, string) (bool, error)   { return false, nil }
func (*memoryBroker) Epoch() int64                                    { return 1 }
func (*memoryBroker) Connected() bool                                 { return true }
func (*memoryBroker) Health() map[string]error                        { return nil }
func (*memoryBroker) Lost() <-chan struct{}                           { return nil }
func (*memoryBroker) Seal(string) error                               { return nil }
func (*memoryBroker) Check([]string) error                            { return nil }
func (*memoryBroker) Close()                                          {}

func (*memoryBroker) Queues(context.Context) (map[string]relay.QueueState, error) { return nil, nil }
func (*memoryBroker) Unjam(context.Context, string, func(event.Ref) error) error  { return nil }

func (b *memoryBroker) Grant(_ context.Context, login delivery.Login, _ string) (delivery.AMQPAccess, error) {
	b.with(func() { b.logins[login] = true })
	return delivery.AMQPAccess{}, nil
}

func (b *memoryBroker) Withdraw(_ context.Context, login delivery.Login) error {
	b.with(func() { delete(b.logins, login) })
	return nil
}

func (b *memoryBroker) Logins(context.Context) (logins map[delivery.Login]bool, _ error) {
	b.with(func() { logins = maps.Clone(b.logins) })
	return logins, nil
}

func (b *memoryBroker) Rebind(_ context.Context, change delivery.Rebinding) (blank bool, _ error) {
	b.with(func() {
		for _, address := range change.Add {
			if b.bindings[address] == nil {
				b.bindings[address] = map[string]bool{}
			}
			b.bindings[address][change.Agent] = true
		}
		for _, address := range change.Remove {
			delete(b.bindings[address], change.Agent)
		}
	})
	return change.Created, nil
}

func (b *memoryBroker) Publish(_ context.Context, parcels []relay.Parcel) ([]relay.Parcel, error) {
	b.with(func() {
		for _, parcel := range parcels {
			for agent := range b.bindings[parcel.To] {
				if !slices.Contains(b.queues[agent], parcel.Event.Ref()) {
					b.queues[agent] = append(b.queues[agent], parcel.Event.Ref())
				}
			}
		}
	})
	return nil, nil
}

// Every reactor has work to do here, and is given each of its messages twice. Each must leave what it would have left anyway.
func TestEveryReactorIsSafeToRunTwice(t *testing.T) {
	t.Parallel()
	var (
		clock                    testClock
		pushes, notices, limited atomic.Int64
	)
	endpoint := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		map[string]*atomic.Int64{"/push": &pushes, "/notice": &notices, "/limited": &limited}[r.URL.Path].Add(1)
		w.Header().Set("Connection", "close")
		fmt.Fprint(w, `{"result":1}`)
	}))
	t.Cleanup(endpoint.Close)
	broker := &memoryBroker{bindings: map[event.Address]map[string]bool{}, queues: map[string][]event.Ref{}, logins: map[delivery.Login]bool{}}
	n := startNode(t, newLog(t), tempViews(t), clock.use, func(given *parts) {
		given.broker = broker
		given.config.Silence, given.config.Sweep, given.config.CheckpointInterval = 2*time.Second, 50*time.Millisecond, 100*time.Millisecond
		given.config.ApprovalTTL, given.config.MailRetry = time.Second, time.Second
	})
	n.reactors.Middleware = append(n.reactors.Middleware, middleware.Duplicator)
	ctx := t.Context()

	alice, bob := n.worker("alice"), n.worker("bob")
	work := []function.Function{{Name: "work"}}
	n.enrol(mesh.Registration{ID: "pushed", Transport: mesh.TransportPush, Endpoint: endpoint.URL + "/push", Functions: work})
	n.register("queued")
	must(n.messages.Send(ctx, alice, letterTo("queued", 1))(ctx))
	queued := n.enrol(mesh.Registration{ID: "queued", Transport: mesh.TransportAMQP})
	must(n.messages.Send(ctx, alice, letterTo("queued", 2))(ctx))
	must(n.agents.RevokeToken(ctx, admin, "queued", queued.Credential))
	require.NoError(t, n.mail.Returned(ctx, "queued", event.Ref{Stream: "m.messages-agent:alice"}, "rejected"))

	expiring := letterTo("bob", 3)
	expiring.TTL = "1s"
	must(n.messages.Send(ctx, alice, expiring)(ctx))
	must(n.commands.Dispatch(ctx, alice, "preferences.query", codec.Raw(`{"to":"bob","ttl":"1s"}`))(ctx))
	must(n.calls.Call(ctx, admin, call.Request{Target: "bob.work", Timeout: "1s"})(ctx))
	n.enrol(mesh.Registration{ID: "limited", Transport: mesh.TransportPush, Endpoint: endpoint.URL + "/limited",
		Functions: []function.Function{{Name: "work", Limits: function.Limits{{Concurrency: new(1)}}}}})
	must(n.calls.Call(ctx, admin, call.Request{Target: "limited.work", Schedule: event.Schedule{Delay: "100ms"}})(ctx))
	delayed := letterTo("bob", 4)
	delayed.Delay = "100ms"
	must(n.messages.Send(ctx, alice, delayed)(ctx))
	hook := &notice.Webhook{URL: endpoint.URL + "/notice", Secret: "whsec_" + strings.Repeat("A", 44)}
	must(n.calls.Call(ctx, admin, call.Request{Target: "pushed.work", Webhook: hook})(ctx))
	must(n.triggers.CreateTrigger(ctx, admin, trigger.Definition{Settings: trigger.Settings{Source: trigger.Cron, Schedule: "0 0 1 1 *", Target: "alice.work"}}))

	refund := guard.Proposal{Tool: "stripe", Action: "refund"}
	must(n.actions.Authorize(ctx, alice, actions.Proposal{Proposal: refund})(ctx))
	must(n.policies.SetPolicy(ctx, admin, "default", guard.Text{Source: `permit (principal == Agent::"bob", action, resource);`}))
	allowed := must(n.actions.Authorize(ctx, bob, actions.Proposal{Proposal: refund})(ctx))
	must(n.actions.Begin(ctx, bob, allowed.ActionID, action.Start{ActionHash: allowed.ActionHash, TTL: "1s"}, 0))
	const denials = 5 // A storm.
	for range denials {
		must(n.actions.Authorize(ctx, alice, actions.Proposal{Proposal: refund})(ctx))
	}

	for _, task := range n.tasks {
		inBackground(t, func(ctx context.Context) { assert.NoError(t, task(ctx)) })
	}
	n.runReactors()
	want := map[string]int{
		"parley.message.expired.v1": 1, "parley.preference.expired.v1": 1, "parley.call.timed_out.v1": 1, "parley.call.succeeded.v1": 2,
		"parley.limit.admitted.v1": 1, "parley.message.dispatched.v1": 1, "parley.message.sent.v1": 4,
		"parley.notice.sent.v1": 1, "parley.approval.expired.v1": 1, "parley.action.in_doubt.v1": 1, "parley.incident.opened.v1": 1,
		"parley.agent.went_offline.v1": 3, "parley.delivery.retried.v1": 1,
	}
	check := func() {
		for eventType, count := range want {
			n.awaitEvents(eventType, count)
		}
		n.awaitTicks("watchdog", "presence", "versions", "message_expiry", "preference_expiry", "calls", "reassignment", "reminders", "push",
			"approvals", "actions", "dispatch", "cron", "notices", "notary", "logins", "resends", "delayed_messages")
		for eventType, count := range want {
			assert.Len(t, n.events(eventType), count, eventType)
		}
	}
	check()

	// A year on, the trigger is owed a tick. Bob comes back, and the clock's leap counts as downtime.
	clock.advance(366 * 24 * time.Hour)
	must(n.presence.Heartbeat(ctx, bob, "bob", "")(ctx))
	delete(want, "parley.agent.went_offline.v1")
	maps.Copy(want, map[string]int{"parley.agent.came_online.v1": 1, "parley.trigger.dispatched.v1": 1})
	check()

	due, sealed, err := n.receipts.View.ReceiptCounts(ctx)
	require.NoError(t, err)
	assert.Equal(t, due, sealed)
	assert.Greater(t, sealed, int64(denials))
	assert.Empty(t, n.events("parley.incident.recurred.v1"))
	assert.Empty(t, n.events("parley.reactor.failed.v1"))
	assert.NotEmpty(t, must(n.agents.Agents(ctx, agents.AgentFilter{Status: mesh.Offline}, paging.Request{Limit: 1})).Items)
	assert.NotEmpty(t, n.events("parley.audit.checkpointed.v1"))
	assert.Equal(t, []int64{1, 1, 1}, []int64{pushes.Load(), notices.Load(), limited.Load()})
	assert.NotContains(t, must(broker.Logins(ctx)), delivery.Login{Agent: "queued", Credential: queued.Credential})
	broker.with(func() {
		assert.Equal(t, []event.Ref{{Stream: "m.messages-agent:alice"}, {Stream: "m.messages-agent:alice", Revision: 1}}, broker.queues["queued"])
	})
	for name := range n.reactors.Lags() {
		assert.Positive(t, n.counter(name).Load(), "%s had no message", name)
	}
}
