package e2e

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
	_ "github.com/ncruces/go-sqlite3/driver"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/parley/parley/adapters/erasable"
	"github.com/parley/parley/cmd/parley/node"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/internal/schematest"
	"github.com/parley/parley/projections/engine"
)

// check takes what a node exports, stops the rig, and reads the log itself,
// since a view would hide an event that is stored twice.
func check(r *rig, told *ledger) {
	t := r.t
	var exported []string
	r.payer.end(syscall.SIGKILL)
	if !t.Failed() {
		r.awaitErasures()
		exported = verifiedExports(r)
	}
	for _, node := range r.nodes {
		if node.cmd != nil {
			r.end(node, node.stop)
		}
	}
	log, err := r.openLog()
	require.NoError(t, err)
	defer log.Close()
	keys := r.keysOf(log)
	stored, encrypted := readAll(t, erasable.Wrap(keys)), readAll(t, log)

	report(t, "no acknowledged event is lost or doubled", stored.lostOrDoubled(told))
	report(t, "each sender's order is kept", stored.outOfOrder(told))
	report(t, "a call has one outcome", stored.wrongOutcomes(told))
	report(t, "an approval has one use", stored.wrongUses(told))
	report(t, "a refund is paid once, and the log says so", stored.wrongPayments(told, r.payer.paid()))
	report(t, "a tick fires once, and makes one call", stored.wrongTicks(told))
	report(t, "a counter in memory is exact", stored.wrongCounts(told))
	report(t, "the receipts are one chain", stored.brokenChain())
	report(t, "an erasure takes its payloads, and no other", stored.wrongErasures(told))
	report(t, "no request is refused without cause", told.refusals)
	if t.Failed() {
		return
	}
	report(t, "the export is the log", encrypted.unlike(exported))
	report(t, "rebuilt views equal the live ones", differingViews(r, log, keys))
	for _, e := range stored {
		schematest.Check(t, []byte(e.Raw))
	}
}

// findings are the ways in which one promise was broken.
type findings []string

func (f *findings) add(format string, args ...any) { *f = append(*f, fmt.Sprintf(format, args...)) }

func report(t *testing.T, promise string, found findings) {
	t.Helper()
	if len(found) > 0 {
		t.Errorf("BROKEN (%d times): %s\n%s", len(found), promise, strings.Join(found[:min(len(found), 5)], "\n"))
	}
}

// verifiedExports has the command line verify the receipts and the audit export, and returns the latter.
func verifiedExports(r *rig) (lines []string) {
	for _, node := range r.nodes {
		r.await("a healthy node", func() bool { return node.do("GET /readyz", "").Get("status").Str == "ok" })
	}
	node := leader(r.t, r.nodes)
	r.await("the last receipt", func() bool {
		counts := node.ok("POST /v1/query", `{"sql":"SELECT sum(type = 'parley.receipt.sealed.v1'), sum(type IN ('`+strings.Join(receipted, "','")+`')) FROM events"}`)
		return counts.Get("rows.0.0").Int() >= counts.Get("rows.0.1").Int()
	})
	receipts := filepath.Join(r.t.TempDir(), "receipts.jsonl")
	writeFile(r.t, receipts, node.cli("receipts", "export"))
	assert.Contains(r.t, parley(r.t, "receipts", "verify", receipts), "is intact")

	dir, lines := node.export()
	assert.Contains(r.t, parley(r.t, "audit", "verify", dir, "--key", node.cli("audit", "key")), "Intact")
	return lines
}

// history is the whole log, in order.
type history []gjson.Result

func readAll(t *testing.T, log engine.Source) (all history) {
	head, err := log.Head(t.Context())
	require.NoError(t, err)
	if head == (event.Position{}) {
		return nil
	}
	err = log.Follow(t.Context(), event.Position{}, func(records []event.Record) error {
		for _, record := range records {
			all = append(all, gjson.ParseBytes(record.Bytes))
		}
		if records[len(records)-1].Position.Before(head) {
			return nil
		}
		return io.EOF
	})
	require.ErrorIs(t, err, io.EOF)
	return all
}

func (h history) of(types ...string) history {
	return slices.DeleteFunc(slices.Clone(h), func(e gjson.Result) bool { return !slices.Contains(types, e.Get("type").Str) })
}

// index gives the values at one path for each value at another.
func (h history) index(keyPath, valuePath string) map[string][]string {
	values := map[string][]string{}
	for _, e := range h {
		key := e.Get(keyPath).String()
		values[key] = append(values[key], e.Get(valuePath).String())
	}
	return values
}

func (h history) messages() history { return h.of("parley.message.sent.v1") }

func (h history) calls() history {
	// A call is offered again for each attempt, and if an offer is passed over.
	offered := map[string]bool{}
	return slices.DeleteFunc(h.of("parley.call.requested.v1"), func(e gjson.Result) (again bool) {
		again, offered[e.Get("subject").Str] = offered[e.Get("subject").Str], true
		return again
	})
}

func (h history) lostOrDoubled(told *ledger) (found findings) {
	messages := h.messages().index("data", "id")
	ids := map[string]map[string][]string{
		messageSent:   messages,
		amqpSent:      messages,
		sdkSent:       messages,
		pushEnded:     h.calls().index("data.input", "subject"),
		callPlaced:    h.calls().index("data.input", "subject"),
		webhookPosted: h.of("parley.trigger.received.v1").index("data.payload.label", "subject"),
		approvalAsked: h.of("parley.action.decided.v1").index("data.action.resource", "subject"),
	}
	for _, p := range told.promises {
		if ids[p.kind] == nil {
			continue
		}
		switch stored := ids[p.kind][p.label]; {
		case len(stored) == 0:
			found.add("%s: %s is lost", p.kind, p.label)
		case len(stored) > 1:
			found.add("%s: %s is stored %d times", p.kind, p.label, len(stored))
		case cmp.Or(p.id, stored[0]) != stored[0]:
			found.add("%s: %s was acknowledged as %s, and is stored as %s", p.kind, p.label, p.id, stored[0])
		}
	}
	for _, d := range told.deliveries {
		if !slices.Contains(messages[d.label], d.id) {
			found.add("%s got %s as %s, which is not in the log", d.reader, d.label, d.id)
		}
	}
	next := map[string]int64{}
	for _, e := range h {
		stream, revision := e.Get("parleystream").Str, e.Get("parleyrevision").Int()
		// The rig scavenges old leases, and an erasure drops a pool's earlier keys.
		mayHaveGaps := strings.HasSuffix(stream, ".lease-reactors") || strings.Contains(stream, ".keys-")
		if revision < next[stream] || revision > next[stream] && !mayHaveGaps {
			found.add("%s has revision %d where %d is due", stream, revision, next[stream])
		}
		next[stream] = revision + 1
	}
	return found
}

// bySender splits labels by their sender, and keeps only the first of each.
func bySender(labels []string) map[string][]string {
	lines, seen := map[string][]string{}, map[string]bool{}
	for _, label := range labels {
		if !seen[label] {
			seen[label], lines[senderOf(label)] = true, append(lines[senderOf(label)], label)
		}
	}
	return lines
}

// outOfOrder wants the log and each reader to have each sender's messages as they were sent.
// A queue may repeat one. An inbox may not, since its reader acks before it reads on.
func (h history) outOfOrder(told *ledger) (found findings) {
	var sent []string
	for _, p := range told.promises {
		if p.kind == messageSent || p.kind == amqpSent || p.kind == sdkSent {
			sent = append(sent, p.label)
		}
	}
	places := map[string][]string{}
	for _, e := range h.messages() {
		places["the log"] = append(places["the log"], e.Get("data").Str)
	}
	inInbox := map[string]bool{}
	for _, d := range told.deliveries {
		places[d.reader] = append(places[d.reader], d.label)
		if d.kind == messageRead && inInbox[d.label] {
			found.add("%s got %s again after its ack", d.reader, d.label)
		}
		inInbox[d.label] = inInbox[d.label] || d.kind == messageRead
	}
	for _, place := range append([]string{"the log"}, told.readers...) {
		got := bySender(places[place])
		for sender, want := range bySender(sent) {
			if at := firstDifference(want, got[sender]); at < len(want) {
				found.add("%s has %s where %s is due", place, itemAt(got[sender], at), want[at])
			}
		}
	}
	return found
}

func firstDifference(a, b []string) (at int) {
	for at < min(len(a), len(b)) && a[at] == b[at] {
		at++
	}
	return at
}

func itemAt(items []string, at int) string {
	if at >= len(items) {
		return "nothing"
	}
	return items[at]
}

// wrongOutcomes also wants one call for each webhook.
func (h history) wrongOutcomes(told *ledger) (found findings) {
	outcomes := map[string][]string{}
	for _, e := range h.of("parley.call.succeeded.v1", "parley.call.failed.v1", "parley.call.cancelled.v1", "parley.call.timed_out.v1") {
		outcomes[e.Get("subject").Str] = append(outcomes[e.Get("subject").Str], outcomeOf(e.Get("data")))
	}
	for _, e := range h.calls() {
		if id := e.Get("subject").Str; len(outcomes[id]) != 1 {
			found.add("the call %s has the outcomes %s", id, outcomes[id])
		}
	}
	for id, said := range told.outcomes {
		if said = slices.Compact(said); !slices.Equal(said, outcomes[id]) {
			found.add("the call %s was said to end as %s, and the log has %s", id, said, outcomes[id])
		}
	}
	dispatched := h.calls().index("data.input.event.label", "subject")
	for _, p := range told.promises {
		if p.kind == webhookPosted && len(dispatched[p.label]) != 1 {
			found.add("the webhook %s made %d calls", p.label, len(dispatched[p.label]))
		}
	}
	return found
}

// approvalStep is the specification of an approval: what a verb makes of a status, or why it is refused.
func approvalStep(status, verb string) (next, refusal string) {
	switch {
	case verb == "approve" && status == "pending":
		return "approved", ""
	case verb == "reject" && status == "pending":
		return "rejected", ""
	case verb != "consume":
		return status, "already_decided"
	case status == "approved":
		return "consumed", ""
	case status == "consumed":
		return status, "approval_used"
	default:
		return status, "not_approved"
	}
}

// approvalModel takes a verb, and gives the code of its refusal, or nil if it had no answer.
var approvalModel = porcupine.Model{
	Init: func() any { return "pending" },
	Step: func(status, verb, answer any) (bool, any) {
		next, refusal := approvalStep(status.(string), verb.(string))
		return answer == nil || answer == refusal, next
	},
}

// operations gives a copy that got no answer an operation of its own, which never returns.
// After a success it needs none: the idempotency key makes it a repeat.
func (a attempt) operations(origin time.Time) (all []porcupine.Operation) {
	began := int64(a.began.Sub(origin))
	if a.status != 0 {
		all = append(all, porcupine.Operation{Input: a.verb, Call: began, Output: a.Get("code").Str, Return: int64(a.ended.Sub(origin))})
	}
	if a.inDoubt && !a.ok() {
		all = append(all, porcupine.Operation{Input: a.verb, Call: began, Return: math.MaxInt64})
	}
	return all
}

// wrongUses wants each approval's answers to be linearizable, and the log to agree with them.
func (h history) wrongUses(told *ledger) (found findings) {
	types := map[string]string{"approve": "parley.approval.approved.v1", "reject": "parley.approval.rejected.v1", "consume": "parley.approval.consumed.v1"}
	stored := h.of(slices.Collect(maps.Values(types))...).index("data.approval_id", "type")
	lawful := [][]string{{types["reject"]}, {types["approve"]}, {types["approve"], types["consume"]}}
	for id, facts := range stored {
		if !slices.ContainsFunc(lawful, func(course []string) bool { return slices.Equal(course, facts) }) {
			found.add("the approval %s has the events %s", id, facts)
		}
	}
	operations, answers := map[string][]porcupine.Operation{}, map[string][]string{}
	for _, a := range told.attempts {
		operations[a.approval] = append(operations[a.approval], a.operations(told.attempts[0].began)...)
		answers[a.approval] = append(answers[a.approval], fmt.Sprint(a.verb, ":", a.status))
		if a.ok() && !slices.Contains(stored[a.approval], types[a.verb]) {
			found.add("the approval %s has lost its %s", a.approval, types[a.verb])
		}
	}
	var unexplained findings
	for id := range operations {
		if !porcupine.CheckOperations(approvalModel, operations[id]) {
			unexplained.add("the answers for the approval %s are not linearizable: %s", id, answers[id])
		}
	}
	return append(unexplained, found...)
}

// receipted is the events of this workload that get a receipt.
var receipted = []string{
	"parley.action.decided.v1", "parley.approval.approved.v1", "parley.approval.rejected.v1", "parley.approval.consumed.v1", "parley.approval.withdrawn.v1",
	"parley.action.succeeded.v1", "parley.action.failed.v1", "parley.action.in_doubt.v1", "parley.action.resolved.v1",
}

// brokenChain wants one receipt for each decision, in their order, and each linked to the last.
func (h history) brokenChain() (found findings) {
	var due, sealed []string
	for _, e := range h.of(receipted...) {
		due = append(due, e.Get("id").Str)
	}
	previous := ""
	for i, e := range h.of("parley.receipt.sealed.v1") {
		if e.Get("data.prev_receipt_hash").Str != previous {
			found.add("receipt %d does not follow the one before it", i+1)
		}
		previous, sealed = e.Get("data.receipt_hash").Str, append(sealed, e.Get("data.event_id").Str)
	}
	if at := firstDifference(due, sealed); !slices.Equal(due, sealed) {
		found.add("receipt %d is for %s, and should be for %s", at+1, itemAt(sealed, at), itemAt(due, at))
	}
	return found
}

// unlike wants the export to be the lasting events byte for byte, up to the last receipt at least.
func (h history) unlike(exported []string) (found findings) {
	var lasting []string
	needed := 0
	for _, e := range h {
		if catalog.Lasts(event.Stream(e.Get("parleystream").Str)) {
			lasting = append(lasting, e.Raw)
		}
		if e.Get("type").Str == "parley.receipt.sealed.v1" {
			needed = len(lasting)
		}
	}
	if at := firstDifference(lasting, exported); at < max(needed, len(exported)) {
		found.add("line %d is %s, and the log has %s", at+1, itemAt(exported, at), itemAt(lasting, at))
	}
	return found
}

var catalog = node.Catalog()

// differingViews compares every table of every node with a rebuild.
func differingViews(r *rig, log storedLog, keys engine.Keys) (found findings) {
	t := r.t
	rebuilt := filepath.Join(t.TempDir(), "views.db")
	_, err := engine.Rebuild(t.Context(), log, viewsWith(keys, rebuilt, zerolog.Nop()), func(float64) {})
	require.NoError(t, err)
	want := tablesOf(t, rebuilt)
	for i, node := range r.nodes {
		catchUp(t, node.data().Views(), log, keys)
		live := tablesOf(t, node.data().Views())
		for table, rows := range want {
			if at := firstDifference(rows, live[table]); !slices.Equal(rows, live[table]) {
				found.add("node %d has %.300s in %s, and the rebuild has %.300s", i, itemAt(live[table], at), table, itemAt(rows, at))
			}
		}
	}
	return found
}

func viewsWith(keys engine.Keys, path string, logger zerolog.Logger) engine.Options {
	options := node.Views(path, logger)
	options.Keys = keys
	return options
}

// catchUp folds the few events that came after a node had stopped its views.
func catchUp(t *testing.T, path string, log storedLog, keys engine.Keys) {
	var complaints strings.Builder
	head, err := log.Head(t.Context())
	require.NoError(t, err)
	views, err := engine.Open(t.Context(), log, viewsWith(keys, path, zerolog.New(&complaints)))
	require.NoError(t, err)
	ctx, stop := context.WithTimeout(t.Context(), patience)
	var running sync.WaitGroup
	all := views.ReaderOfAll()
	running.Go(func() { assert.NoError(t, views.Run(ctx)) })
	err = all.Await(ctx, head)
	stop()
	running.Wait()
	require.NoError(t, errors.Join(err, views.Close()))
	require.Empty(t, complaints.String(), "these are not the live views")
}

// tablesOf returns the sorted rows of each table, but for the one that is the node's own count.
func tablesOf(t *testing.T, path string) map[string][]string {
	db, err := sql.Open("sqlite3", (&url.URL{Scheme: "file", Path: path}).String())
	require.NoError(t, err)
	defer func() { assert.NoError(t, db.Close()) }()
	tables := map[string][]string{}
	for _, table := range rowsOf(t, db, `SELECT name FROM sqlite_schema WHERE type = 'table' AND name != 'purges'`) {
		tables[table] = rowsOf(t, db, `SELECT * FROM `+table)
		slices.Sort(tables[table])
	}
	require.NotEmpty(t, tables)
	return tables
}

func rowsOf(t *testing.T, db *sql.DB, query string) (all []string) {
	rows, err := db.QueryContext(t.Context(), query)
	require.NoError(t, err)
	defer rows.Close()
	columns, err := rows.Columns()
	require.NoError(t, err)
	values, pointers := make([]sql.Null[string], len(columns)), make([]any, len(columns))
	for i := range values {
		pointers[i] = &values[i]
	}
	for rows.Next() {
		require.NoError(t, rows.Scan(pointers...))
		texts := make([]string, len(values))
		for i, value := range values {
			if texts[i] = value.V; !value.Valid {
				texts[i] = "NULL"
			}
		}
		all = append(all, strings.Join(texts, "|"))
	}
	require.NoError(t, rows.Err())
	return all
}
