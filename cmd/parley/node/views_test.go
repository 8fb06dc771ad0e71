package node

import (
	"context"
	"database/sql"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/parley/parley/adapters/pebble"
	"github.com/parley/parley/domain/action"
	"github.com/parley/parley/domain/approval"
	"github.com/parley/parley/domain/audit"
	"github.com/parley/parley/domain/backup"
	"github.com/parley/parley/domain/budget"
	"github.com/parley/parley/domain/call"
	"github.com/parley/parley/domain/channel"
	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/delivery"
	"github.com/parley/parley/domain/erasure"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/exchange"
	"github.com/parley/parley/domain/exposure"
	"github.com/parley/parley/domain/function"
	"github.com/parley/parley/domain/gateway"
	"github.com/parley/parley/domain/guard"
	"github.com/parley/parley/domain/incident"
	"github.com/parley/parley/domain/limit"
	"github.com/parley/parley/domain/memory"
	"github.com/parley/parley/domain/mesh"
	"github.com/parley/parley/domain/notice"
	"github.com/parley/parley/domain/packaging"
	"github.com/parley/parley/domain/preference"
	bookkeeping "github.com/parley/parley/domain/reactor"
	"github.com/parley/parley/domain/receipt"
	"github.com/parley/parley/domain/trigger"
	"github.com/parley/parley/domain/trust"
	agentsview "github.com/parley/parley/projections/agents"
	auditview "github.com/parley/parley/projections/audit"
	"github.com/parley/parley/projections/engine"
	historyview "github.com/parley/parley/projections/history"
	messagesview "github.com/parley/parley/projections/messages"
)

var epoch = time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC)

// story writes facts straight into a log, one second apart.
type story struct {
	t         testing.TB
	log       *pebble.Log
	revisions map[event.Stream]int64
	now       time.Time
	head      event.Position
	// trust is stamped on what is added.
	trust trust.Level
}

func newStory(t testing.TB) *story {
	log, err := pebble.Open(pebble.Options{Dir: "log", Mesh: "m", Catalog: Catalog(), FS: vfs.NewMem(), Logger: zerolog.Nop()})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, log.Close()) })
	return &story{t: t, log: log, revisions: map[event.Stream]int64{}, now: epoch}
}

func (s *story) add(stream event.Stream, fact event.Fact) event.Ref {
	s.now = s.now.Add(time.Second)
	e, err := event.Seal(fact, s.now.Format(time.TimeOnly), event.Cause{}, event.Stamp{Stream: stream, Revision: s.revisions[stream], Recorded: s.now, Actor: event.System, Trust: s.trust})
	require.NoError(s.t, err)
	s.head, err = s.log.Append(s.t.Context(), []event.Event{e})
	require.NoError(s.t, err)
	s.revisions[stream]++
	return e.Ref()
}

func (s *story) register(id string, capabilities ...string) {
	s.add("m.control-main", mesh.Registered{AgentID: id, Capabilities: capabilities})
}

func (s *story) send(address event.Address, ttl time.Duration) event.Ref {
	message := event.Envelope{Source: "/s", Type: "t", Address: address}
	if ttl > 0 {
		message.ExpiryTime = event.FormatTime(s.now.Add(ttl))
	}
	return s.add("m.messages-agent:a", event.Message{Envelope: message})
}

// fillBlock adds as many events as the view of history takes in at a time.
func (s *story) fillBlock() {
	for range historyview.BlockEvents {
		s.send("unicast.nobody", 0)
	}
}

// newPath has characters that mean something in SQLite's file: URIs.
func newPath(t testing.TB) string { return filepath.Join(t.TempDir(), "my views #1 100%.db") }

// tell puts a row in every table, and has the views take in each event alone.
func (s *story) tell(live *openViews) {
	t := s.t
	parties := preference.Parties{CorrelationID: "q1", Asker: "a", Target: "b"}
	one, hook := codec.Raw("1"), trigger.Of{DeliveryID: "d1", TriggerID: "t1"}
	ended, paused := call.About{CallID: "r1"}, call.About{CallID: "r2"}
	question := approval.Requested{Parties: approval.Parties{ApprovalID: "p1", AgentID: "c", CallID: "r2"}, ExpiresAt: s.now}
	for _, step := range []func(){
		func() { s.register("a", "x") },
		func() { s.register("b", "x", "y") },
		func() { s.send("multicast.x", time.Hour) },
		func() { s.add("m.inbox-a", mesh.Acked{AgentID: "a", Cursor: s.send("broadcast", 0)}) },
		func() { s.add("m.deliveries-b", delivery.Parked{AgentID: "b", Event: s.send("unicast.b", 0)}) },
		func() { s.add("m.deliveries-b", delivery.Retried{AgentID: "b", Event: s.send("unicast.b", 0)}) },
		func() { s.register("b", "y") },
		func() { s.add("m.control-main", mesh.TokenIssued{AgentID: "b", TokenID: "t"}) },
		func() { s.add("m.session-s", memory.Joined{Session: "s", Member: "agent:a"}) },
		func() { s.damage("m.queries-a") },
		func() { s.add("m.backup-backups", backup.Begun{BackupID: "b1"}) },
		func() {
			s.add("m.decision-h1", backup.Held{Work: backup.Work{Kind: backup.Action, ID: "h1"}, BackupAt: s.now})
		},
		func() { s.add("m.backup-restores", backup.Restored{BackupID: "b1", BackupAt: s.now}) },
		func() { s.add("m.heartbeats-a", mesh.Heartbeat{AgentID: "a"}) },
		func() { s.add("m.presence-b", mesh.WentOffline{AgentID: "b", LastSeen: s.now}) },
		func() { s.add("m.preference-q1", preference.Queried{Parties: parties, ExpiresAt: s.now}) },
		func() { s.add("m.preference-q1", preference.Answered{Parties: parties}) },
		func() { s.add("m.preference-q2", preference.Queried{ExpiresAt: s.now}) },
		func() { s.add("m.control-main", mesh.Departed{AgentID: "a"}) },
		func() {
			s.add("m.control-main", mesh.Registered{AgentID: "c", Functions: []function.Function{{Name: "f"}}})
		},
		func() { s.add("m.hook-d1", trigger.Received{Of: hook, Payload: one}) },
		func() {
			s.add("m.calls-r1", call.Requested{About: ended, AgentID: "c", Function: "f", Input: one, Attempt: 1})
		},
		func() {
			s.add("m.calls-r1", call.WebhookSet{About: ended, Recipient: notice.Recipient{URL: "https://caller.example/"}})
		},
		func() { s.add("m.hook-d1", trigger.Dispatched{Of: hook, CallID: "r1"}) },
		func() {
			s.add("m.calls-r1", call.Failed{Outcome: call.Outcome{About: ended, Status: call.StatusFailed, Webhook: true}})
		},
		func() {
			s.add("m.calls-r2", call.Requested{About: paused, AgentID: "c", Session: "s", Function: "f", Input: one, Attempt: 1})
		},
		func() { s.add("m.calls-r2", call.Paused{About: paused, Approval: question}) },
		func() {
			s.add("m.control-main", channel.Set{Name: "ops", Settings: channel.Settings{EventTypes: []string{question.Header().Type}}})
		},
		func() { s.add("m.decision-p1", question) },
		func() { s.add("m.decision-d1", guard.Decided{Query: guard.Contact("a", "b", "")}) },
		func() { s.add("m.decision-d2", guard.Decided{Query: guard.Contact("a", "b", "")}) },
		func() {
			s.add("m.calls-r2", call.Entered{About: paused, Kind: call.KindAction, ID: "a1", Status: action.StatusAllowed})
		},
		func() {
			refund := guard.Query{Kind: guard.ToolCall, AgentID: "c", Action: guard.Action{MutatesState: true, Parameters: one}}
			s.add("m.decision-a1", guard.Decided{DecisionID: "a1", CallID: "r2", Query: refund, Verdict: guard.Verdict{Decision: guard.Allow}})
		},
		func() {
			s.add("m.decision-a1", action.Begun{About: action.About{ActionID: "a1", AgentID: "c", CallID: "r2"}, Try: 1, Attempt: 1})
		},
		func() { s.add("m.schedule-1", mesh.MessageScheduled{MessageID: "1", Address: "unicast.b", At: s.now}) },
		func() {
			s.add("m.calls-r3", call.Enqueued{About: call.About{CallID: "r3"}, AgentID: "c", Function: "f"})
		},
		func() {
			s.add("m.calls-r4", call.Enqueued{About: call.About{CallID: "r4"}, AgentID: "c", Function: "f"})
		},
		func() { s.add("m.limits-c.f", limit.Admitted{Target: "c.f", Calls: []limit.Ticket{{CallID: "r3"}}}) },
		func() { s.add("m.receipts-main", receipt.Receipt{Number: 1}) },
		func() { s.add("m.alert-1", incident.Alert{AlertID: "1"}) },
		func() { s.add("m.incidents-a", incident.Opened{IncidentID: "a.1"}) },
		func() {
			s.add("m.memory-k", memory.Set{Slot: memory.Slot{Scope: "global", Key: "k"}, Version: 1, Content: memory.Content{Value: one}})
		},
		func() {
			s.add("m.messages-agent:b", event.Message{Envelope: event.Envelope{Source: "/s", Type: "t", Address: "unicast.c", CausationID: "m", Cause: s.send("unicast.b", 0)}})
		},
		func() {
			held := exposure.Exposure{Label: trust.External.From(trust.Message("m")), Kind: exposure.Held, Until: s.now}
			s.add("m.exposure-b", exposure.Exposed{Holder: exposure.Holder{AgentID: "b"}, Exposures: []exposure.Exposure{held}})
			s.trust = trust.External
			s.send("unicast.b", 0)
			s.trust = ""
		},
		func() { s.add("m.control-main", gateway.ServerSet{Name: "files"}) },
		func() {
			s.add("m.control-main", gateway.ToolsSeen{Server: "files", Tools: []gateway.Listed{{Name: "read", Definition: codec.Raw("{}")}}})
		},
		func() { s.add("m.control-main", budget.Set{Name: "b"}) },
		func() { s.add("m.control-main", packaging.Requested{Name: "p", Release: packaging.Release{ID: "r"}}) },
		func() { s.add("m.control-main", packaging.Deployed{Name: "p", ReleaseID: "r"}) },
		func() { s.add("m.process-p", packaging.Started{Launch: packaging.Launch{ID: "l", Package: "p"}}) },
		func() { s.add("m.process-p", packaging.Exited{Launch: packaging.Launch{ID: "l", Package: "p"}}) },
		func() {
			s.add("m.decision-a2", action.Succeeded{About: action.About{ActionID: "a2", AgentID: "c"}, Try: 1, Result: one, Contradicts: true})
		},
		func() { s.add("m.exchange-x1", exchange.Begun{ExchangeID: "x1", AgentID: "c", CallID: "r2"}) },
		func() { s.add("m.account-1", budget.Charged{Spender: exchange.Spender("x1")}) },
		func() {
			s.add("m.account-1", budget.Asked{Ledger: budget.Ledger{Question: budget.TokenRequest{ApprovalID: "p2"}}})
		},
		func() { s.add("m.calls-r2", call.BudgetAwaited{About: paused, ApprovalID: "p2"}) },
		func() { s.add("m.erasure-e1", erasure.Requested{Search: erasure.Search{ErasureID: "e1"}}) },
		func() { s.add("m.retention-main", erasure.HoldPlaced{Name: "h"}) },
		func() { s.add("m.retention-main", erasure.RuleSet{Kind: erasure.Calls}) },
		s.fillBlock,
	} {
		step()
		require.NoError(t, live.all.Await(t.Context(), s.head))
	}
}

func TestAnAckCountsOnlyBeforeTheExpiry(t *testing.T) {
	s := newStory(t)
	for _, id := range []string{"prompt", "late", "never"} {
		s.register(id)
	}
	expiring := s.send("broadcast", 4*time.Second)
	lasting := s.send("broadcast", 0)
	s.add("m.inbox-prompt", mesh.Acked{AgentID: "prompt", Cursor: lasting})
	s.add("m.inbox-late", mesh.Acked{AgentID: "late", Cursor: lasting})
	v, _ := s.views(newPath(t))

	due, err := v.mail.ExpiredMessages(t.Context(), s.now, 10)
	require.NoError(t, err)
	assert.Equal(t, []mesh.MessageExpired{{Message: expiring, MessageID: "00:00:04", ExpiredAt: s.now, Recipients: []string{"late", "never"}}}, due)
	inbox, err := v.mail.Inbox(t.Context(), messagesview.InboxQuery{Agent: "never"}, s.now, 10)
	require.NoError(t, err)
	require.Len(t, inbox, 1)
	assert.Equal(t, lasting, inbox[0].Ref)
}

func TestABadEventIsLeftOutWholeAndStopsNothing(t *testing.T) {
	s := newStory(t)
	s.register("before")
	s.damage("m.heartbeats-a")
	s.damage("m.unheard_of-1")
	s.register("breaks-a-constraint", "twice", "twice")
	s.add("m.messages-agent:a", mesh.Registered{AgentID: "a-message-posing-as-a-fact"})
	s.register("later")
	v, _ := s.views(newPath(t))
	assert.Equal(t, []string{"before", "later"}, agentIDs(t, v))
	assert.EqualValues(t, 3, v.Skipped())
}

func TestViewsThatCannotBeTrustedAreRebuilt(t *testing.T) {
	execute := func(statements string) func(*testing.T, string) {
		return func(t *testing.T, path string) {
			db := must(sql.Open("sqlite3", (&url.URL{Scheme: "file", Path: path}).String()))
			_, err := db.ExecContext(t.Context(), statements)
			require.NoError(t, err)
			require.NoError(t, db.Close())
		}
	}
	for name, c := range map[string]struct {
		spoil func(*testing.T, string)
		want  string
	}{
		"sound ones are kept":             {execute(`UPDATE agent_rows SET id = 'marked'`), "marked"},
		"another engine":                  {execute(`UPDATE agent_rows SET id = 'marked'; UPDATE log_checkpoint SET fingerprint = 'old'`), "a"},
		"the first release's":             {execute(`UPDATE agent_rows SET id = 'marked'; DROP TABLE log_checkpoint`), "a"},
		"another version of the view":     {execute(`UPDATE agent_rows SET id = 'marked'; UPDATE view_checkpoints SET fingerprint = 'old' WHERE view = 'agents'`), "a"},
		"another version of another view": {execute(`UPDATE agent_rows SET id = 'marked'; UPDATE view_checkpoints SET fingerprint = 'old' WHERE view != 'agents'`), "marked"},
		"a part that is zeroed": {func(t *testing.T, path string) {
			execute(`UPDATE agent_rows SET id = 'marked'`)(t, path)
			content := must(os.ReadFile(path))
			clear(content[len(content)/2:][:16<<10])
			require.NoError(t, os.WriteFile(path, content, 0o600))
		}, "a"},
		"not a database": {func(t *testing.T, path string) {
			require.NoError(t, os.WriteFile(path, []byte("this is not an SQLite file, though it is long enough to be looked at"), 0o600))
		}, "a"},
		"another log": {func(t *testing.T, path string) {
			require.NoError(t, os.Remove(path))
			other := newStory(t)
			other.register("stranger")
			_, stop := other.views(path)
			stop()
		}, "a"},
	} {
		t.Run(name, func(t *testing.T) {
			s, path := newStory(t), newPath(t)
			s.register("a")
			_, stop := s.views(path)
			stop()
			c.spoil(t, path)
			v, _ := s.views(path)
			assert.Equal(t, []string{c.want}, agentIDs(t, v))
		})
	}
}

// damage stores bytes that are no event.
func (s *story) damage(stream event.Stream) {
	stamp := event.Stamp{Stream: stream, Revision: s.revisions[stream]}
	s.head = must(s.log.Append(s.t.Context(), []event.Event{{Stamp: stamp, Bytes: []byte("not an event")}}))
	s.revisions[stream]++
}

// openViews is a database, and the readers that tests use.
type openViews struct {
	*engine.DB
	all     *engine.Reader
	mail    *messagesview.Reader
	agents  *agentsview.Reader
	history *historyview.Reader
	tree    *auditview.Reader
}

// views opens the views at path, and returns once they hold the story so far.
func (s *story) views(path string) (v *openViews, stop func()) {
	return s.viewsWith(Views(path, zerolog.Nop()))
}

func (s *story) viewsWith(options engine.Options) (v *openViews, stop func()) {
	db := must(engine.Open(s.t.Context(), s.log, options))
	v = &openViews{db, db.ReaderOfAll(), messagesview.Open(db), agentsview.Open(db), historyview.Open(db, "m"), auditview.Open(db)}
	stopRunning := inBackground(s.t, func(ctx context.Context) { assert.NoError(s.t, db.Run(ctx)) })
	stop = sync.OnceFunc(func() {
		stopRunning()
		assert.NoError(s.t, db.Close())
	})
	s.t.Cleanup(stop)
	ctx, cancel := context.WithTimeout(s.t.Context(), time.Minute)
	defer cancel()
	require.NoError(s.t, v.all.Await(ctx, s.head))
	return v, stop
}

func dump(t *testing.T, v *openViews) map[string][]string {
	all := map[string][]string{}
	for _, table := range must(engine.Column[string](t.Context(), v.all.Lookups, `SELECT name FROM sqlite_schema WHERE type = 'table'`)) {
		require.NoError(t, engine.Each(t.Context(), v.all.Lookups, `SELECT * FROM `+table, nil, func(rows *sql.Rows) error {
			values := make([]any, len(must(rows.Columns())))
			pointers := make([]any, len(values))
			for i := range values {
				pointers[i] = &values[i]
			}
			err := rows.Scan(pointers...)
			all[table] = append(all[table], fmt.Sprint(values))
			return err
		}))
		require.NotEmpty(t, all[table], "the story should reach every table, and misses %s", table)
		slices.Sort(all[table])
	}
	// A view that stores nothing keeps no true checkpoint.
	delete(all, "view_checkpoints")
	return all
}

func agentIDs(t *testing.T, v *openViews) (ids []string) {
	for _, agent := range must(v.agents.Agents(t.Context(), agentsview.AgentFilter{}, "", 100)).Items {
		ids = append(ids, agent.ID)
	}
	return ids
}

func TestAReplayGivesTheRowsOfTheLiveViews(t *testing.T) {
	s := newStory(t)
	live, _ := s.views(newPath(t))
	s.tell(live)
	replayed, _ := s.views(newPath(t))
	assert.Equal(t, dump(t, live), dump(t, replayed))
}

// A fold that read another view's tables would find them ahead, and give other rows.
func TestEachViewRebuiltAloneGivesTheSameRows(t *testing.T) {
	s, path := newStory(t), newPath(t)
	live, stop := s.views(path)
	s.tell(live)
	want := dump(t, live)
	stop()
	options := Views(path, zerolog.Nop())
	for i, view := range options.Views {
		options.Views[i].Version++
		rebuilt, stop := s.viewsWith(options)
		assert.Equal(t, want, dump(t, rebuilt), view.Name)
		stop()
	}
}

func TestAReadWaitsOnlyForItsOwnView(t *testing.T) {
	s, path := newStory(t), newPath(t)
	s.register("a")
	_, stop := s.views(path)
	stop()

	options, broken := Views(path, zerolog.Nop()), new(atomic.Bool)
	broken.Store(true)
	options.Views = append(options.Views, engine.View{Name: "new", Schema: `CREATE TABLE new_rows (seq INTEGER PRIMARY KEY)`,
		Fold: engine.EachRow(func(tx *engine.Tx, r *engine.Row) error {
			if broken.Load() {
				return errDown
			}
			return tx.Exec(`INSERT INTO new_rows VALUES (?)`, r.Seq)
		})})
	db := must(engine.Open(t.Context(), s.log, options))
	t.Cleanup(func() { assert.NoError(t, db.Close()) })
	others, own := agentsview.Open(db), db.Reader("new")
	inBackground(t, func(ctx context.Context) { assert.NoError(t, db.Run(ctx)) })

	const later = 1200 // Several batches of a rebuild.
	for range later {
		s.send("broadcast", 0)
	}
	require.NoError(t, others.Await(t.Context(), s.head))
	assert.EqualValues(t, later, must(others.MeshStatus(t.Context())).MessageCount)
	assert.False(t, own.Holds(s.head))

	broken.Store(false)
	s.send("broadcast", 0)
	require.NoError(t, own.Await(t.Context(), s.head))
	assert.Equal(t, []int{later + 2}, must(engine.Column[int](t.Context(), own.Lookups, `SELECT count(*) FROM new_rows`)))
}

func TestViewsAreKeptWhenTheirLastEventHasAgedOut(t *testing.T) {
	s, path := newStory(t), newPath(t)
	s.register("a")
	s.add("m.heartbeats-a", mesh.Heartbeat{AgentID: "a"})
	_, stop := s.views(path)
	stop()

	aged := &testLog{Store: s.log}
	aged.hidden.Store(event.Stream("m.heartbeats-a"))
	db := must(engine.Open(t.Context(), aged, Views(path, zerolog.Nop())))
	t.Cleanup(func() { assert.NoError(t, db.Close()) })
	reader := agentsview.Open(db)
	assert.EqualValues(t, 1, must(reader.MeshStatus(t.Context())).Total, "they were thrown away")
	inBackground(t, func(ctx context.Context) { assert.NoError(t, db.Run(ctx)) })
	s.register("b")
	require.NoError(t, reader.Await(t.Context(), s.head))
	assert.EqualValues(t, 2, must(reader.MeshStatus(t.Context())).Total)
	assert.Zero(t, db.Skipped())
}

func TestTheTreeIsTheSameHoweverItIsBatched(t *testing.T) {
	s := newStory(t)
	v, _ := s.views(newPath(t))
	var (
		frontier audit.Frontier
		trees    []tlog.Tree
	)
	// These fill tiles of three levels, on and off their edges.
	for _, size := range []int{1, 62, 1, 64, 3, 130, 3835, 1, 200} {
		s.add("m.checkpoint-x", bookkeeping.Checkpointed{}) // It is not in the tree.
		var batch []event.Event
		for range size {
			e := must(event.Seal(audit.Queried{}, "id", event.Cause{}, event.Stamp{Stream: "m.queries-a", Revision: frontier.Leaves}))
			if frontier.Leaves == 100 {
				e = event.Event{Stamp: e.Stamp, Bytes: []byte("an event that cannot be folded is a leaf too")}
			}
			frontier.Add(e.Bytes)
			batch = append(batch, e)
		}
		require.NoError(t, v.all.Await(t.Context(), must(s.log.Append(t.Context(), batch))))
		trees = append(trees, frontier.Tree())
	}
	for _, tree := range trees {
		assert.Equal(t, tree.Hash, must(tlog.TreeHash(tree.N, v.tree.Hashes(t.Context()))), tree.N)
	}
}
