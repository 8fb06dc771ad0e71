package e2e

import (
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestWithoutAllowExecNoPackageIsBuiltOrStarted(t *testing.T) {
	s := serveHost(t)
	witness := filepath.Join(t.TempDir(), "ran")
	s.cli("install", "--yes", "--no-start", packageFolder(t, shellManifest("sleeper", "touch "+witness+"; sleep 600")))
	s.ok("POST /v1/packages/sleeper/start", "")
	eventually(t, "it has run", func() bool { return os.Remove(witness) == nil })
	s.flags = nil
	s.restart()

	s.cliFails("--allow-exec", "install", "--yes", packageFolder(t, shellManifest("builder", "true", "build: [touch, "+witness+"]")))
	s.cliFails("--allow-exec", "upgrade", "sleeper", "--yes")
	s.cliFails("--allow-exec", "start", "sleeper")
	assert.Regexp(t, `sleeper +1 +stopped .*--allow-exec`, s.cli("ps"))
	s.cli("uninstall", "sleeper")
	assert.NoFileExists(t, witness)
}

func TestABadPackageIsRefusedWithItsCause(t *testing.T) {
	s := serveHost(t, "--build-timeout=2s")
	s.agent("taken")
	for cause, manifest := range map[string]string{
		"parley.yaml, line 4: secret: is an unknown key":    shellManifest("bad", "true", "secret: [A]"),
		`parley.yaml, line 1: name: "../bad" must be`:       shellManifest("../bad", "true"),
		"an agent taken is registered":                      shellManifest("taken", "true"),
		"it needs no-such-program":                          shellManifest("bad", "true", "build: [no-such-program]"),
		"the package has no ./agent that can be run":        "name: bad\nversion: 1\nrun: [./agent]",
		"did not finish within 2s, which is the server's -": shellManifest("hanging", "true", `build: [sh, -c, 'sleep 600 & echo "child $!"; wait']`),
	} {
		s.cliFails(cause, "install", packageFolder(t, manifest), "--yes", "--env", "API_KEY=sk-given-with-the-request")
	}
	scripted := packageFolder(t, "name: bad\nversion: 1\nrun: [./run.sh]")
	writeFile(t, filepath.Join(scripted, "run.sh"), "#!/bin/sh\r\nsleep 600\r\n")
	s.cliFails("chmod +x ./run.sh", "install", filepath.Join(scripted, "parley.yaml"), "--yes")
	require.NoError(t, os.Chmod(filepath.Join(scripted, "run.sh"), 0o700))
	s.cliFails("./run.sh has Windows line ends", "install", scripted, "--yes")
	s.cliFails("has no parley.yaml", "install", t.TempDir(), "--yes")
	s.cliFails("the catalogue has no refnuds, only", "install", "refnuds", "--yes")
	linking := packageFolder(t, shellManifest("bad", "true"))
	require.NoError(t, os.Symlink(filepath.Join(s.dir, "master.key"), filepath.Join(linking, "key")))
	s.cliFails("leaves the source's folder", "install", linking, "--yes")

	child, err := strconv.Atoi(s.awaitLogged("hanging", "child "))
	require.NoError(t, err)
	assert.True(t, hasEnded(child))
	assert.Equal(t, "[]", s.get("/v1/packages").at("items"))
	assert.Equal(t, "[]", s.get("/v1/secrets").at("items"))
	assert.Equal(t, `["taken"]`, s.get("/v1/agents").at("items.#.id"))
	builds, err := filepath.Glob(filepath.Join(s.dir, "packages", "*", "*", "builds", "*"))
	require.NoError(t, err)
	assert.Empty(t, builds)
}

func TestACrashLoopAndAFloodDisturbNobodyElse(t *testing.T) {
	s := serveHost(t)
	s.install(packageFolder(t, clerkManifest(t, "1")))
	pid := s.pidOf("clerk")
	s.cliFails("crasher is installed, but it ended with exit status 3", "install", "--yes", packageFolder(t, shellManifest("crasher", "exit 3")))
	s.cli("install", "--yes", "--no-start", packageFolder(t, shellManifest("flooder", "yes $(printf %01000d 0)")))
	s.ok("POST /v1/packages/flooder/start", "")

	exits := func() response {
		return s.get("/v1/events?type=parley.process.exited.v1&stream=parley.process-crasher")
	}
	eventually(t, "three exits", func() bool { return exits().Get("items.#").Int() >= 3 })
	for i, exit := range exits().Get("items").Array()[:3] {
		assert.InDelta(t, time.Second<<i, exit.Get("data.restart_at").Time().Sub(exit.Get("parleytime").Time()), float64(time.Second))
	}
	eventually(t, "ps gives the cause", func() bool { return s.get("/v1/packages/crasher").Get("problem").Str == "it ended with exit status 3" })

	s.cliFails("crasher was not upgraded", "upgrade", "crasher", "--yes", packageFolder(t, shellManifest("crasher", "exit 4")))
	eventually(t, "ps still gives that", func() bool { return s.get("/v1/packages/crasher").Get("problem").Str == "it ended with exit status 3" })

	for cursor, isSlowed := "start", false; !isSlowed; {
		page := s.get("/v1/packages/flooder/logs?limit=1000&wait=30s&after=" + cursor)
		require.NotZero(t, page.Get("items.#").Int())
		cursor, isSlowed = page.Get("cursor").Str, page.Get(`items.#(text%"*is being slowed*")`).Exists()
	}
	assert.Equal(t, "1", s.clerksRelease())
	assert.Equal(t, pid, s.pidOf("clerk"))
	assert.Equal(t, "flooder is stopped.", s.cli("stop", "flooder"))
}
