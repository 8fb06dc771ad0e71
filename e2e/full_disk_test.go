package e2e

import (
	"context"
	"crypto/rand"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/parley/parley/adapters/esdb/esdbtest"
)

const (
	unfinishedCopy = "a 'parley log copy' did not finish on this log"
	unfinishedHold = "a 'parley log hold' did not finish on this log"
)

// prlimit stands in for a full disk, with a limit on the size of a process's files.
func prlimit(t *testing.T, args ...string) *exec.Cmd {
	if runtime.GOOS != "linux" {
		t.Skip("it needs prlimit")
	}
	cmd := exec.CommandContext(t.Context(), "prlimit", args...)
	cmd.Env = []string{}
	return cmd
}

// runOutOfRoom runs a command that must fail, since no file of its may have more than that many bytes.
func runOutOfRoom(t *testing.T, bytes int, args ...string) (said string) {
	output, err := prlimit(t, append([]string{"--fsize=" + strconv.Itoa(bytes), binary}, args...)...).CombinedOutput()
	require.EqualError(t, err, "exit status 1", "%s", output)
	assert.Contains(t, string(output), "file too large")
	return string(output)
}

func TestAStartOnAFullDiskExitsWithTheReason(t *testing.T) {
	s := serve(t)
	ann := s.agent("ann")
	var incompressible strings.Builder
	for range 10_000 {
		incompressible.WriteString(rand.Text())
	}
	ann.send("ann", `"`+incompressible.String()+`"`)
	s.kill()

	// A limit on the size of files stands in for the full disk. The larger leaves room for all but the log's tables.
	for _, blocks := range []string{"0", "64"} {
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		defer cancel()
		server := s.command()
		limited := exec.CommandContext(ctx, "sh", append([]string{"-c", `ulimit -f "$0" && exec "$@"`, blocks}, server.Args...)...)
		limited.Env = server.Env
		output, err := limited.CombinedOutput()
		require.EqualError(t, err, "exit status 1", "%.1000s", output)
		assert.Contains(t, string(output), "file too large")
		assert.LessOrEqual(t, strings.Count(string(output), "\n"), 2, "%.1000s", output)
	}

	s.start()
	assert.Equal(t, `1`, s.get("/v1/mesh").at("message_count"))
}

func TestARestoreThatFindsNoRoomSaysSoAndLeavesNothing(t *testing.T) {
	s := serve(t)
	s.agent("alice").send("alice", `"`+strings.Repeat("x", 1<<20)+`"`)
	file, folder := s.backUp(), filepath.Join(t.TempDir(), "restored")
	// The first is too small for the log's manifest, and the second for its events.
	for _, bytes := range []int{10, 100_000} {
		assert.Contains(t, runOutOfRoom(t, bytes, "restore", file, "--data", folder, "--key-file", s.masterKeyFile()), "cannot be restored")
		assert.NoDirExists(t, folder)
	}
}

func TestACopyOrAHoldThatFindsNoRoomIsNotServedUntilItHasRunAgain(t *testing.T) {
	t.Parallel()
	// A compressed table of the letters fits in the room, and a write-ahead log of them or of their holds does not.
	const letters, room = 500, 180_000
	source := startNodes(t, 1)[0]
	alice := source.agent("alice")
	atOnce(10, func(int) {
		for range letters / 10 {
			alice.ok("POST /v1/messages", `{"to":"alice","payload":1,"delay":"24h"}`)
		}
	})
	source.stop()
	target := newServer(t)
	target.env = source.env
	copyLog, holdLog := []string{"log", "copy", source.dir, target.dir}, []string{"log", "hold", target.dir, "--backup-at", "1m"}

	runOutOfRoom(t, room, copyLog...)
	assert.Contains(t, target.refusal(), unfinishedCopy)
	assert.Contains(t, parley(t, holdLog...), unfinishedCopy)
	assert.Contains(t, parley(t, "views", "rebuild", "--data", target.dir), unfinishedCopy)
	assert.Contains(t, parley(t, "log", "copy", target.dir, t.TempDir()), "the source: "+unfinishedCopy)
	assert.Contains(t, parley(t, copyLog...), "Copied")

	runOutOfRoom(t, room, holdLog...)
	assert.Contains(t, target.refusal(), unfinishedHold)
	assert.Contains(t, parley(t, copyLog...), "the target: "+unfinishedHold)
	assert.Contains(t, parley(t, holdLog...), "Held")
	target.start()
	assert.EqualValues(t, letters, target.admin().sql("SELECT count(*) FROM held_work").Get("rows.0.0").Int())
}

func TestAnUnfinishedCopyIsServedOnlyOnceItIsAcceptedAndHasTheRightKeys(t *testing.T) {
	t.Parallel()
	for name, isUpdate := range map[string]bool{"a first copy": false, "an update": true} {
		t.Run(name, func(t *testing.T) {
			cluster := &esdbtest.Cluster{MaxAppendSize: 100_000}
			require.NoError(t, cluster.Start("127.0.0.1:0"))
			t.Cleanup(cluster.Stop)
			url := "esdb://" + cluster.Members[0].Address() + "?tls=false"
			source := startNodes(t, 1, "--erasable")[0]
			alice, bob := source.agent("alice"), source.agent("bob")
			alice.send("bob", `"`+marker+`"`)
			if isUpdate {
				source.stop()
				require.Contains(t, parley(t, "log", "copy", source.dir, url), "Copied")
				source.start()
			}
			alice.send("bob", `"kept"`)
			// The copy ends at this event, which is too large for the target. The erasure then moves the keys behind it.
			bob.send("bob", `"`+strings.Repeat("x", 200_000)+`"`)
			source.cli("erase", "--containing", marker, "--reason", "ticket 4711")
			source.stop()

			assert.Contains(t, parley(t, "log", "copy", source.dir, url), "the copy is unfinished")
			target := newServer(t, "--eventstore", url)
			target.env = source.env
			assert.Contains(t, target.refusal(), unfinishedCopy)
			assert.Contains(t, parley(t, "log", "hold", url, "--backup-at", "1m", "--partial"), "Held")
			target.start()
			assert.Equal(t, `["[erased]","kept"]`, bob.on(target).inbox("").at("items.#.data"))
		})
	}
}

func TestViewsThatFindNoRoomSaySoAndGoOnOnceThereIsSome(t *testing.T) {
	s := serve(t)
	s.expectErrors = true
	limit := func(bytes string) {
		require.NoError(t, prlimit(t, "--pid", strconv.Itoa(s.cmd.Process.Pid), "--fsize="+bytes+":").Run())
	}
	// The views' files are past this from the start, and the log's are not.
	limit("32768")
	s.agent("alice")
	const cause = "the views cannot be written, since the node's disk is full or failing"
	s.admin().do("GET /v1/agents", "").refused(503, "unavailable", "")
	assert.Equal(t, cause, s.admin().do("GET /readyz", "").Get("checks.views").Str)

	limit("unlimited")
	assert.Equal(t, `["alice"]`, s.get("/v1/agents").at("items.#.id"))
}
