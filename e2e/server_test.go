package e2e

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/parley/parley/internal/schematest"
)

// patience bounds every wait. Nothing depends on how much of it is used.
const patience = time.Minute

var binary string

func TestMain(m *testing.M) {
	if os.Getenv(roleVariable) != "" {
		beBuyer()
		return
	}
	if os.Getenv(workerVariable) != "" {
		bePackagedWorker()
		return
	}
	// What the tests build then shares its compiled packages with make build.
	if err := os.Setenv("CGO_ENABLED", "0"); err != nil {
		log.Fatal(err)
	}
	dir, err := os.MkdirTemp("", "parley-e2e-")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	binary = filepath.Join(dir, "parley")
	if err := build(binary); err != nil {
		log.Panic(err)
	}
	defer stopRabbit()
	m.Run()
}

func raceDetector() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

// sqliteUnwatched keeps the race detector out of SQLite's own code, which is translated C
// with a memory for each connection, and very slow when watched. The Makefile has the same flag.
const sqliteUnwatched = "-gcflags=github.com/ncruces/go-sqlite3-wasm/...=-race=false"

// build builds parley, with the race detector if the tests have it.
func build(program string, flags ...string) error {
	env := os.Environ()
	if raceDetector() {
		flags, env = append(flags, "-race", sqliteUnwatched), append(env, "CGO_ENABLED=1")
	}
	// Linking is quicker without the debugger's tables.
	args := slices.Concat([]string{"build", "-ldflags=-w", "-o", program}, flags, []string{"../cmd/parley"})
	cmd := exec.CommandContext(context.Background(), "go", args...)
	cmd.Env = env
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%w\n%s", err, output)
	}
	return nil
}

// server is a parley serve process. As a client it has the admin's token.
type server struct {
	client
	program, dir string
	flags, env   []string
	// expectErrors allows errors in the server's log, for a test that causes an outage.
	expectErrors bool

	cmd    *exec.Cmd
	banner string
	stderr *bytes.Buffer
}

// newServer prepares a server and does not start it.
func newServer(t *testing.T, flags ...string) *server {
	s := &server{client: client{t: t}, program: binary, dir: filepath.Join(t.TempDir(), "data"), flags: flags}
	t.Cleanup(func() {
		if s.cmd == nil {
			return
		}
		defer s.stop()
		if !t.Failed() {
			for _, stored := range s.rawHistory() {
				schematest.Check(t, stored)
			}
		}
	})
	return s
}

// serve starts a server. When the test ends, all that it stored is held to the
// schemas, and it must shut down cleanly.
func serve(t *testing.T, flags ...string) *server {
	t.Parallel()
	s := newServer(t, flags...)
	s.start()
	return s
}

// The race detector would otherwise hold up each exit for a second.
const promptExit = "GORACE=atexit_sleep_ms=0"

func (s *server) command() *exec.Cmd {
	cmd := exec.CommandContext(context.Background(), s.program, append([]string{"serve", "--data", s.dir, "--listen", "127.0.0.1:0"}, s.flags...)...)
	// A checkpoint could otherwise come between a slow test's two readings of history.
	cmd.Env = append([]string{promptExit, "PARLEY_CHECKPOINT_INTERVAL=1h"}, s.env...)
	return cmd
}

func (s *server) start() {
	s.cmd, s.stderr = s.command(), new(bytes.Buffer)
	s.cmd.Stderr = s.stderr
	stdout, err := s.cmd.StdoutPipe()
	require.NoError(s.t, err)
	require.NoError(s.t, s.cmd.Start())

	lines := bufio.NewReader(stdout)
	address, _ := lines.ReadString('\n')
	tokenPlace, err := lines.ReadString('\n')
	if err != nil {
		cmd := s.cmd
		s.cmd = nil
		s.t.Fatalf("the server did not start: %v\n%s", cmd.Wait(), s.stderr)
	}
	s.banner = address + tokenPlace
	s.url = strings.TrimSpace(strings.TrimPrefix(address, "Parley is listening on "))
	if token, err := os.ReadFile(filepath.Join(s.dir, "admin.token")); err == nil {
		s.token = strings.TrimSpace(string(token))
	}
}

// refusal runs a server that must not start, and returns what it said.
func (s *server) refusal() string {
	cmd := s.command()
	defer time.AfterFunc(patience, func() { _ = cmd.Process.Kill() }).Stop()
	output, err := cmd.CombinedOutput()
	require.EqualError(s.t, err, "exit status 1", "%s", output)
	return string(output)
}

func (s *server) signal(signal syscall.Signal) { require.NoError(s.t, s.cmd.Process.Signal(signal)) }

func (s *server) stop() {
	s.signal(syscall.SIGTERM)
	s.awaitCleanExit()
}

func (s *server) awaitCleanExit() {
	cmd := s.cmd
	s.cmd = nil
	defer time.AfterFunc(patience, func() { _ = cmd.Process.Kill() }).Stop()
	require.NoError(s.t, cmd.Wait(), "%s", s.stderr)
	for line := range strings.Lines(s.stderr.String()) {
		var entry struct{ Level string }
		require.NoError(s.t, json.Unmarshal([]byte(line), &entry), "off a terminal the log is JSON: %s", line)
		assert.True(s.t, entry.Level != "error" || s.expectErrors, line)
		assert.NotContains(s.t, line, "panic")
		assert.NotContains(s.t, line, "parley_", "a token is in the log")
	}
}

func (s *server) kill() {
	s.signal(syscall.SIGKILL)
	require.EqualError(s.t, s.cmd.Wait(), "signal: killed")
	s.cmd = nil
	require.NotContains(s.t, s.stderr.String(), "DATA RACE")
}

func (s *server) restart() {
	s.stop()
	s.start()
}

func eventually(t *testing.T, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !condition(); time.Sleep(20 * time.Millisecond) {
		require.True(t, time.Now().Before(deadline), "never happened: %s", what)
	}
}
