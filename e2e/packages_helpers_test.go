package e2e

import (
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

// newHost prepares a server that runs packages, with the tests' toolchains.
func newHost(t *testing.T, flags ...string) *server {
	s := newServer(t, append(flags, "--allow-exec")...)
	s.env = slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "PARLEY_") })
	return s
}

// serveHost is serve for such a server.
func serveHost(t *testing.T, flags ...string) *server {
	t.Parallel()
	s := newHost(t, flags...)
	s.start()
	return s
}

// install runs parley install, and waits until the package's agent has registered its functions. Each setting, a secret too, is NAME=VALUE.
func (s *server) install(source string, settings ...string) {
	s.t.Helper()
	args := []string{"install", source, "--yes"}
	for _, setting := range settings {
		args = append(args, "--env", setting)
	}
	lines := strings.Split(s.cli(args...), "\n")
	name, _, _ := strings.Cut(lines[len(lines)-1], " ")
	eventually(s.t, "the functions of "+name, func() bool { return s.get("/v1/agents/" + name).Get("functions.0").Exists() })
	s.t.Cleanup(func() {
		if s.t.Failed() && s.cmd != nil {
			s.t.Log(s.get("/v1/packages/" + name + "/logs").at("items.#.text"))
		}
	})
}

// pidOf waits until a package has just one process, and returns its id.
func (s *server) pidOf(name string) (pid int) {
	s.t.Helper()
	eventually(s.t, "one process of "+name, func() bool {
		processes := s.get("/v1/packages/" + name).Get("processes").Array()
		if len(processes) != 1 || processes[0].Get("ended_at").Exists() {
			return false
		}
		pid = int(processes[0].Get("pid").Int())
		return true
	})
	return pid
}

// killPackage kills its process, which the server then starts again.
func (s *server) killPackage(name string) {
	s.t.Helper()
	pid := s.pidOf(name)
	require.NoError(s.t, syscall.Kill(pid, syscall.SIGKILL))
	eventually(s.t, "another process of "+name, func() bool { return s.pidOf(name) != pid })
}
