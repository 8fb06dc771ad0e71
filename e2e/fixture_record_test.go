//go:build fixture

package e2e

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/parley/parley/adapters/datadir"
	"github.com/parley/parley/adapters/pebble"
	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/delivery"
	"github.com/parley/parley/domain/erasure"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/mesh"
	"github.com/parley/parley/domain/output"
	"github.com/parley/parley/domain/packaging"
	"github.com/parley/parley/domain/reactor"
)

var fixtureName = flag.String("fixture", fmt.Sprint("format", datadir.Format), "the `name` of the fixture to record")

// testKey spells "test", and protects nothing.
var testKey = strings.Repeat("7e57", 16)

// TestRecordAFixture is what make fixture runs.
func TestRecordAFixture(t *testing.T) {
	fixture := filepath.Join(fixtures, *fixtureName)
	require.NoDirExists(t, fixture, "a fixture is never replaced; name the new one with FIXTURE")

	s := newServer(t)
	require.NoError(t, os.Mkdir(s.dir, 0o700))
	writeFile(t, filepath.Join(s.dir, "master.key"), testKey+"\n")
	probes := recordStory(s)
	s.stop()
	appendRareFacts(t, s.dir)

	made := t.TempDir()
	s.start()
	s.cli("audit", "export", "-o", filepath.Join(made, "export"))
	writeFile(t, filepath.Join(made, "audit.key"), s.cli("audit", "key")+"\n")
	s.stop()
	require.NoError(t, os.CopyFS(filepath.Join(made, "data", "log"), os.DirFS(datadir.Dir(s.dir).Log())))
	for _, name := range []string{"format", "master.key", "admin.token"} {
		writeFile(t, filepath.Join(made, "data", name), readFile(t, filepath.Join(s.dir, name)))
	}

	// The answers are those of the views that grew with the log. The test holds a replay to them.
	live := copyOf(t, s.dir)
	writeFile(t, filepath.Join(made, "log.sha256"), digestOf(eventsIn(t, live.dir)))
	live.start()
	writeFile(t, filepath.Join(made, "exchanges.jsonl"), answered(live, probes))

	require.Empty(t, typesBeyond(t, checkFixture(t, made)), "the story lacks these")
	require.NoError(t, os.CopyFS(fixture, os.DirFS(made)))
}

// appendRareFacts stores what the story cannot bring about: only a defect makes a
// reactor fail, and a real lease would name the machine.
func appendRareFacts(t *testing.T, dir string) {
	log := openLogIn(t, dir)
	defer func() { require.NoError(t, log.Close()) }()
	at := output.Progress{CallID: "example", Attempt: 1, End: 5, Bytes: 5, Writes: 1}
	// Only a long erasure on EventStoreDB has all these steps.
	search := erasure.Search{ErasureID: "example"}
	steps := []event.Fact{
		erasure.Confirmed{Search: search, End: 1}, erasure.Advanced{ErasureID: "example", Next: 1},
		erasure.Destroyed{ErasureID: "example"}, erasure.Stalled{ErasureID: "example"}, erasure.Completed{ErasureID: "example"},
	}
	appendFacts(t, log, "parley.erasure-example", erasure.Requested{Search: search, Scope: erasure.Scope{By: "containing"}, Reason: "an example"})
	for stream, facts := range map[event.Stream][]event.Fact{
		"parley.reader-bob":        {mesh.ReaderHeld{AgentID: "bob", Reader: "one", TTL: "10s"}, mesh.ReaderReleased{AgentID: "bob", Reader: "one"}},
		"parley.output-example":    {output.Written{Progress: at, Text: "Hello"}, output.Rested{Progress: at}, output.Truncated{Progress: at}},
		"parley.process-example":   {packaging.NotStarted{Launch: packaging.Launch{ID: "example", Package: "example"}, Ending: packaging.Ending{Reason: "an example"}}},
		"parley.host-example":      {packaging.HostSeen{Node: "example"}},
		"parley.retention-main":    steps,
		"parley.rollcall-example":  {access.Present{Node: "example/abcdefgh", Spares: []string{}}},
		"parley.purges-main":       {erasure.Purges{Nodes: map[string]erasure.Report{"example/abcdefgh": {Purged: 1, At: time.Now().UTC()}}}},
		"parley.queue-gone":        {delivery.Drained{AgentID: "gone", Through: event.Ref{Stream: "parley.control-main"}}},
		"parley.lease-reactors":    {reactor.LeaseHeld{Node: "example/abcdefgh"}, reactor.LeaseReleased{Node: "example/abcdefgh"}},
		"parley.failures-presence": {reactor.Failed{Reactor: "presence", Event: event.Ref{Stream: "parley.heartbeats-alice"}, Reason: "an example"}},
	} {
		appendFacts(t, log, stream, facts...)
	}
}

func appendFacts(t *testing.T, log *pebble.Log, stream event.Stream, facts ...event.Fact) {
	last, begun, err := log.Last(t.Context(), stream)
	require.NoError(t, err)
	if !begun {
		last.Revision = -1
	}
	for i, fact := range facts {
		stamp := event.Stamp{Stream: stream, Revision: last.Revision + 1 + int64(i), Recorded: time.Now().UTC().Truncate(time.Microsecond), Actor: event.System}
		e, err := event.Seal(fact, uuid.NewString(), event.Cause{}, stamp)
		require.NoError(t, err)
		_, err = log.Append(t.Context(), []event.Event{e})
		require.NoError(t, err)
	}
}

// probe is an exchange that is yet to be answered.
type probe struct {
	exchange
	// keep is the gjson path of what must not change in the answer, if anything.
	keep string
}

func answered(s *server, probes []probe) string {
	var lines strings.Builder
	out := json.NewEncoder(&lines)
	out.SetEscapeHTML(false)
	for _, p := range probes {
		answer := holder{server: s}.do(p.Request, p.Body, p.Headers...)
		require.Equal(s.t, p.Status, answer.status, "%s: %s", p.Request, answer.body)
		if p.keep != "" {
			p.Answer = json.RawMessage(answer.at(p.keep))
		}
		require.NoError(s.t, out.Encode(p.exchange))
	}
	return lines.String()
}
