package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// callsDuring keeps a few calls of clerk.work open until a change is over, and returns their outcomes without repeats.
func (s *server) callsDuring(change func()) (outcomes []string) {
	over := make(chan struct{})
	go func() {
		defer close(over)
		change()
	}()
	for isLast := false; !isLast; {
		select {
		case <-over:
			isLast = true
		default:
		}
		var ids []string
		for range 4 {
			ids = append(ids, s.admin().call("clerk.work", "{}"))
		}
		for _, id := range ids {
			outcomes = append(outcomes, s.outcome(id).at("[status,result]"))
		}
	}
	slices.Sort(outcomes)
	return slices.Compact(outcomes)
}

func TestAnUpgradeLosesNoCall(t *testing.T) {
	s := serveHost(t)
	dir := packageFolder(t, clerkManifest(t, "1"))
	s.install(dir, "COLOUR=blue")
	old := s.pidOf("clerk")
	assert.Equal(t, "1", s.clerksRelease())

	setManifest(t, dir, clerkManifest(t, "2", "capabilities: [filing]"))
	s.cliFails("replace it with 'parley upgrade clerk'", "install", dir, "--yes")
	var said string
	outcomes := s.callsDuring(func() { said, _ = s.admin().cli("upgrade", "clerk", "--yes") })
	assert.Regexp(t, `New +the capability filing`, said)
	assert.Contains(t, said, "clerk 2 is installed, and is running.")
	assert.Equal(t, []string{`["succeeded","1"]`, `["succeeded","2"]`}, outcomes)
	assert.NotEqual(t, old, s.pidOf("clerk"))
	assert.Equal(t, "blue", s.clerksEnvironment()["COLOUR"])
	eventually(t, "the old build is removed", func() bool {
		builds, err := filepath.Glob(filepath.Join(s.dir, "packages", "*", "*", "builds", "*.done"))
		return err == nil && len(builds) == 1
	})
}

func TestTheOldReleaseGoesOnIfTheNewOneFails(t *testing.T) {
	s := serveHost(t)
	dir := packageFolder(t, clerkManifest(t, "1", "secrets: [KEY]", "capabilities: [read]"))
	s.install(dir, "KEY=for-the-old-one", "CAPABILITIES=read")
	pid := s.pidOf("clerk")

	setManifest(t, dir, clerkManifest(t, "2", `build: [sh, -c, "exit 7"]`, "secrets: [KEY, EXTRA]"))
	s.cliFails("clerk was not upgraded, and 1 goes on: the build failed at 'sh -c exit 7': it ended with exit status 7",
		"upgrade", "clerk", "--yes", "--env", "EXTRA=for-the-new-one", "--env", "KEY=for-the-new-one")
	setManifest(t, dir, shellManifest("clerk", "exit 3"))
	s.cliFails("1 goes on: the new process did not stay up: it ended with exit status 3", "upgrade", "clerk", "--yes")
	setManifest(t, dir, shellManifest("another", "true"))
	s.cliFails("holds the package another", "upgrade", "clerk", "--yes")

	assert.Equal(t, pid, s.pidOf("clerk"))
	assert.Equal(t, "1", s.clerksRelease())
	assert.Equal(t, `["clerk:KEY"]`, s.get("/v1/secrets").at("items.#.name"))

	setManifest(t, dir, clerkManifest(t, "2", "capabilities: [pay]"))
	s.cliFails(`parley.yaml does not list "read"`, "upgrade", "clerk", "--yes", "--env", "CAPABILITIES=read pay")
	eventually(t, "the old release registers again", func() bool { return s.get("/v1/agents/clerk").at("capabilities") == `["read"]` })
	assert.Equal(t, "for-the-old-one", s.clerksEnvironment()["KEY"])
}

func TestARepeatedUninstallLeavesALaterPackageAlone(t *testing.T) {
	s := serveHost(t)
	dir := packageFolder(t, clerkManifest(t, "1"))
	s.cli("install", dir, "--yes", "--no-start")
	s.ok("DELETE /v1/packages/clerk", "", "Idempotency-Key: once")
	s.install(dir)
	s.ok("DELETE /v1/packages/clerk", "", "Idempotency-Key: once")
	assert.Equal(t, "running", s.get("/v1/packages/clerk").Get("status").Str)
}

func TestABuildThatWasRemovedIsMadeAgain(t *testing.T) {
	s := serveHost(t)
	s.install(packageFolder(t, clerkManifest(t, "1")))
	done, err := filepath.Glob(filepath.Join(s.dir, "packages", "*", "*", "builds", "*.done"))
	require.NoError(t, err)
	require.NoError(t, os.RemoveAll(strings.TrimSuffix(done[0], ".done")))
	s.killPackage("clerk")
	assert.Equal(t, "1", s.clerksRelease())
}

func TestAnUpgradeOutlivesAKillOfTheServer(t *testing.T) {
	s := serveHost(t)
	dir, gate := packageFolder(t, clerkManifest(t, "1")), filepath.Join(t.TempDir(), "open")
	s.install(dir)
	setManifest(t, dir, clerkManifest(t, "2", fmt.Sprintf(`build: [sh, -c, 'echo at the gate; until [ -e "$0" ]; do sleep 0.1; done', %q]`, gate)))
	digest := s.ok("POST /v1/package-plans", `{"upgrade":"clerk"}`).at("digest")
	s.ok("POST /v1/packages/clerk/upgrade", `{"digest":`+digest+`}`)
	s.awaitLogged("clerk", "at the gate")

	s.kill()
	s.start()
	assert.Equal(t, "1", s.clerksRelease())
	writeFile(t, gate, "")
	assert.Equal(t, `["succeeded","2"]`, s.get("/v1/packages/clerk?wait=1m").at("[deployment.status,release.manifest.version]"))
	s.pidOf("clerk")
	assert.Equal(t, "2", s.clerksRelease())
}

func TestEachNodeRunsAReplicaOfAPackage(t *testing.T) {
	t.Parallel()
	_, url := standIn(t)
	nodes := []*server{newHost(t, "--eventstore", url), newHost(t, "--eventstore", url)}
	for _, node := range nodes {
		node.env = append(node.env, sharedKey)
		node.start()
	}
	awaitRunning := func(versions ...string) {
		eventually(t, "processes of "+strings.Join(versions, " and "), func() bool {
			p := nodes[1].get("/v1/packages/clerk")
			return int(p.Get("processes.#").Int()) == len(versions) && p.at(`processes.#(status=="running")#.version`) == `["`+strings.Join(versions, `","`)+`"]`
		})
	}
	dir := packageFolder(t, clerkManifest(t, "1"))
	nodes[0].install(dir)
	awaitRunning("1", "1")

	setManifest(t, dir, clerkManifest(t, "2"))
	outcomes := nodes[0].callsDuring(func() { nodes[1].admin().cli("upgrade", "clerk", "--yes") })
	require.Subset(t, []string{`["succeeded","1"]`, `["succeeded","2"]`}, outcomes)
	awaitRunning("2", "2")

	nodes[0].stop()
	awaitRunning("2")
	assert.Equal(t, "2", nodes[1].clerksRelease())
	nodes[1].cli("uninstall", "clerk")
	nodes[0].start()
	eventually(t, "the node that was away removes its files", func() bool {
		left, err := filepath.Glob(filepath.Join(nodes[0].dir, "packages", "*", "*"))
		return err == nil && len(left) == 0
	})
}
