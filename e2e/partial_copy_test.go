package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/parley/parley/adapters/esdb/esdbtest"
)

// copyTarget is an EventStoreDB in which a copy ends at the first append that has tooLargeToCopy. Neighbours in one stream share an append.
func copyTarget(t *testing.T) (url string) {
	cluster := &esdbtest.Cluster{MaxAppendSize: 60_000}
	require.NoError(t, cluster.Start("127.0.0.1:0"))
	cluster.NoScavenging.Store(true)
	t.Cleanup(cluster.Stop)
	return "esdb://" + cluster.Members[0].Address() + "?tls=false"
}

var tooLargeToCopy = strings.Repeat("x", 60_000)

// copyWhole stops the server for as long as it takes to copy its log.
func (s *server) copyWhole(url string) {
	s.stop()
	require.Contains(s.t, parley(s.t, "log", "copy", s.dir, url), "Copied")
	s.start()
}

// copyPart stops the server, and returns one for the unfinished copy.
func (s *server) copyPart(url string) *server {
	s.stop()
	require.Contains(s.t, parley(s.t, "log", "copy", s.dir, url), "the copy is unfinished")
	return s.serverForCopy(url)
}

// serverForCopy has this one's last master key, and is not started.
func (s *server) serverForCopy(url string) *server {
	target := newServer(s.t, "--eventstore", url)
	target.env = []string{"PARLEY_KEY=" + s.lastMasterKey()}
	return target
}

func acceptPart(t *testing.T, url, keyFile string) string {
	return parley(t, "log", "hold", url, "--backup-at", "1m", "--partial", "--key-file", keyFile)
}

var kindsOfCopy = map[string]func(source *server, url string){
	"a first copy": func(*server, string) {},
	"an update":    (*server).copyWhole,
}

func TestAnUnfinishedCopyIsServedOnlyOnceItIsAcceptedAndHasTheRightKeys(t *testing.T) {
	t.Parallel()
	for name, copyEarlier := range kindsOfCopy {
		t.Run(name, func(t *testing.T) {
			url, source := copyTarget(t), serve(t, "--erasable")
			alice, bob := source.agent("alice"), source.agent("bob")
			alice.send("bob", `"erased in time"`)
			source.cli("erase", "--containing", "erased in time", "--reason", "ticket 4710")
			alice.send("bob", `"`+marker+`"`)
			copyEarlier(source, url)
			alice.send("bob", `"kept"`)
			// The erasure moves the keys behind the event at which the copy ends.
			bob.send("bob", `"`+tooLargeToCopy+`"`)
			source.cli("erase", "--containing", marker, "--reason", "ticket 4711")

			target := source.copyPart(url)
			assert.Contains(t, target.refusal(), unfinishedCopy)
			assert.Contains(t, acceptPart(t, url, source.masterKeyFile()), "now on the record: 1.")
			assert.NotContains(t, acceptPart(t, url, source.masterKeyFile()), "on the record", "they are recorded once")
			target.start()
			assert.Equal(t, `["[erased]","[erased]","kept"]`, bob.on(target).inbox("").at("items.#.data"))
			assert.Equal(t, `["list","containing"]`, target.get("/v1/erasures").at("items.#.by"))
		})
	}
}

func TestViewsLoseWhatAnUnfinishedCopyHasNoKeysFor(t *testing.T) {
	url, source := copyTarget(t), serve(t, "--erasable")
	bob := source.agent("bob")
	refused := bob.ask(`"tool":"vault","action":"open","resource":"` + marker + `"`)
	source.ok(refused.route("reject"), refused.body())
	source.copyWhole(url)
	bob.send("bob", `"`+tooLargeToCopy+`"`)
	source.cli("erase", "--containing", marker, "--reason", "ticket 4711")

	target := newServer(t, "--eventstore", url)
	require.NoError(t, os.MkdirAll(target.dir, 0o700))
	writeFile(t, target.masterKeyFile(), source.lastMasterKey())
	require.Contains(t, parley(t, "views", "rebuild", "--data", target.dir, "--eventstore", url), "Rebuilt")
	require.NotEmpty(t, filesWith(t, target.dir, marker), "the views have copies")

	source.copyPart(url)
	assert.Contains(t, acceptPart(t, url, source.masterKeyFile()), "until you scavenge it")
	target.start()
	assert.Equal(t, `[true]`, target.get("/v1/actions").at("items.#.erased"))
	assert.Empty(t, filesWith(t, target.dir, marker))
}

func TestACopyThatEndsBeforeARotationNeedsOnlyItsOwnKeyOnceItIsAccepted(t *testing.T) {
	t.Parallel()
	for name, copyEarlier := range kindsOfCopy {
		t.Run(name, func(t *testing.T) {
			url, source := copyTarget(t), serve(t, "--erasable")
			alice, bob := source.agent("alice"), source.agent("bob")
			alice.send("bob", `"first"`)
			copyEarlier(source, url)
			alice.send("bob", `"second"`)
			bob.send("bob", `"`+tooLargeToCopy+`"`)
			earlier := source.lastMasterKey()
			source.rotateMasterKey()

			target := source.copyPart(url)
			assert.Contains(t, parley(t, "log", "hold", url, "--backup-at", "1m", "--partial"), "give --key-file or set PARLEY_KEY")
			for alone, remedy := range map[string]string{
				earlier:                "run 'parley log hold' with both",
				source.lastMasterKey(): "give all the keys of its source",
			} {
				file := filepath.Join(t.TempDir(), "master.key")
				writeFile(t, file, alone)
				assert.Contains(t, acceptPart(t, url, file), remedy)
			}
			assert.Contains(t, target.refusal(), unfinishedCopy, "the copy can still go on")

			assert.Contains(t, acceptPart(t, url, source.masterKeyFile()), "The master key is again the one of the backup's time")
			target.env = []string{"PARLEY_KEY=" + earlier}
			target.start()
			assert.Equal(t, `["first","second"]`, bob.on(target).inbox("").at("items.#.data"))
			target.rotateMasterKey()
		})
	}
}

func TestAnUpdateThatEndsAmongStreamedOutputIsUnfinishedAndHasItsKeys(t *testing.T) {
	url, source := copyTarget(t), serve(t, "--erasable")
	bob := source.agent("bob", writesWork)
	id, other := source.admin().call("bob.work", "{}"), source.admin().call("bob.work", "{}")
	bob.must(id, "claim", "{}")
	bob.must(other, "claim", "{}")
	// After the restart, the output's keys are in a pool that the target lacks.
	source.copyWhole(url)
	bob.must(id, "output", `{"text":"kept"}`)
	bob.must(other, "output", `{"text":"`+tooLargeToCopy+`"}`)

	target := source.copyPart(url)
	assert.Contains(t, target.refusal(), unfinishedCopy)
	assert.Contains(t, acceptPart(t, url, source.masterKeyFile()), "Held")
	target.start()
	assert.Equal(t, `"kept"`, target.admin().output(id, "").at("items.0.text"))
}

func TestATargetThatIsRefusedGetsNoStreamedOutput(t *testing.T) {
	url, source := copyTarget(t), serve(t, "--erasable")
	bob := source.agent("bob", writesWork)
	ids := []string{source.admin().call("bob.work", "{}"), source.admin().call("bob.work", "{}")}
	for _, id := range ids {
		bob.must(id, "claim", "{}")
	}
	source.copyWhole(url)
	for _, id := range ids {
		bob.must(id, "output", `{"text":"of the source alone"}`)
	}
	bob.send("bob", "1")
	source.stop()
	target := source.serverForCopy(url)
	target.start()
	bob.on(target).send("bob", "2")
	target.stop()

	assert.Contains(t, parley(t, "log", "copy", source.dir, url), "the target has a history of its own")
	target.start()
	assert.Equal(t, `[]`, target.admin().output(ids[0], "").at("items.#.text"))
}

func TestAListOfErasuresFinishesOneThatACopyHasInPart(t *testing.T) {
	source := serve(t, "--erasable")
	bob := source.agent("bob")
	// A restart begins another pool, so the text and the rest of the call's output have their keys in two.
	worker := source.agent("worker", writesWork)
	id := bob.call("worker.work", "{}")
	worker.must(id, "claim", "{}")
	worker.must(id, "output", `{"text":"Dear `+marker+`"}`)
	source.restart()
	worker.must(id, "output", `{"text":", your diagnosis is"}`)
	worker.must(id, "result", `{"result":1}`)
	target := newServer(t)
	source.copyWhole(target.dir)
	// Opening it empties its write-ahead log.
	require.Contains(t, parley(t, "log", "copy", target.dir, t.TempDir()), "Copied")
	source.cli("erase", "--containing", marker, "--reason", "ticket 4711")
	list := filepath.Join(t.TempDir(), "erasures.jsonl")
	source.cli("erasures", "export", "-o", list)
	source.stop()

	// There is room for one pool.
	require.Contains(t, runOutOfRoom(t, 60_000, "log", "copy", source.dir, target.dir), "the log cannot be written")
	hold := func(flags ...string) string {
		return parley(t, append([]string{"log", "hold", target.dir, "--backup-at", "1m", "--partial", "--key-file", source.masterKeyFile()}, flags...)...)
	}
	cutShort := filepath.Join(t.TempDir(), "cut.jsonl")
	writeFile(t, cutShort, lineWith(readFile(t, list), "log_id"))
	assert.Contains(t, hold("--erasures", cutShort), "the list of erasures is cut short")
	target.env = []string{"PARLEY_KEY=" + source.lastMasterKey()}
	assert.Contains(t, target.refusal(), "'parley log hold --partial' if its source is lost")

	assert.Contains(t, hold(), "now on the record: 1. That may be only a PART")
	assert.Contains(t, hold("--erasures", list), "Erased the payloads of 2 events again")
	target.start()
	assert.NotContains(t, target.admin().output(id, "").body, "diagnosis")
	eventually(t, "the erasures are done", func() bool { return target.get("/v1/erasures").at("items.#.status") == `["done","done"]` })
}
