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
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, "prlimit", args...)
	cmd.Env = []string{}
	return cmd
}

// limitFiles makes each write of the running server fail that would reach past that size of its file.
func (s *server) limitFiles(size string) error {
	return prlimit(s.t, "--pid", strconv.Itoa(s.cmd.Process.Pid), "--fsize="+size+":").Run()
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

	// The larger leaves room for all but the log's tables.
	for _, limit := range []string{"--fsize=0", "--fsize=32768"} {
		server := s.command()
		limited := prlimit(t, append([]string{limit}, server.Args...)...)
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

func TestViewsThatFindNoRoomSaySoAndGoOnOnceThereIsSome(t *testing.T) {
	s := serve(t)
	s.expectErrors = true
	// The views' files are past this from the start, and the log's are not.
	require.NoError(t, s.limitFiles("32768"))
	s.agent("alice")
	const cause = "the views cannot be written, since the node's disk is full or failing"
	s.admin().do("GET /v1/agents", "").refused(503, "unavailable", "")
	assert.Equal(t, cause, s.admin().do("GET /readyz", "").Get("checks.views").Str)

	require.NoError(t, s.limitFiles("unlimited"))
	assert.Equal(t, `["alice"]`, s.get("/v1/agents").at("items.#.id"))
}
