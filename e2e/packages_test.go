package e2e

import (
	"bufio"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	api "github.com/parley/parley/sdk/go/client"
)

// answering runs a command of the CLI with what a person types.
func (s *server) answering(typed string, args ...string) (output string, succeeded bool) {
	cmd := exec.CommandContext(s.t.Context(), binary, args...)
	cmd.Env, cmd.Stdin = []string{promptExit, "PARLEY_URL=" + s.url, "PARLEY_TOKEN=" + s.token}, strings.NewReader(typed)
	printed, err := cmd.CombinedOutput()
	return string(printed), err == nil
}

// hasEnded also takes a zombie for ended, since a container's first process may never reap it.
func hasEnded(pid int) bool {
	stat, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	return err != nil || strings.Contains(string(stat), ") Z ")
}

func (s *server) awaitLogged(name, prefix string) (rest string) {
	eventually(s.t, prefix+" in the log of "+name, func() (found bool) {
		for _, text := range s.get("/v1/packages/" + name + "/logs").Get("items.#.text").Array() {
			if after, has := strings.CutPrefix(text.Str, prefix); has {
				rest, found = after, true
			}
		}
		return found
	})
	return rest
}

func TestThreeCommandsLeadToAnApproval(t *testing.T) {
	t.Parallel()
	s := newServer(t, "--allow-exec")
	s.env = []string{"PATH=" + t.TempDir(), "HOME=" + t.TempDir()}
	s.start()

	assert.Contains(t, s.cli("install", "refunds", "--yes"), "refunds 1.0.0 is installed, and is running.")
	s.cli("triggers", "test", "refunds.refund")
	assert.Equal(t, "stripe", s.awaitFirst("/v1/approvals?status=pending").Get("action.tool").Str)
	assert.Regexp(t, `Not set +OPENAI_API_KEY`, s.cli("ps", "refunds"))
	assert.Regexp(t, `(?m)^warehouse +\S+ +go `, s.cli("catalogue"))
}

func TestAPackageGetsItsOwnTokenAndOnlyItsOwnSecrets(t *testing.T) {
	t.Parallel()
	s := newServer(t, "--allow-exec")
	s.env = []string{sharedKey, "PATH=" + os.Getenv("PATH"), "HOME=/nowhere", "AWS_SECRET_ACCESS_KEY=the-servers-own", "TZ=UTC"}
	s.start()
	s.ok("PUT /v1/secrets/SHARED", `{"value":"shared-value"}`)
	s.ok("PUT /v1/secrets/UNASKED", `{"value":"unasked-value"}`)
	s.ok("PUT /v1/secrets/other:OWN", `{"value":"another-packages"}`)
	dir := packageFolder(t, clerkManifest(t, "1", "secrets: [OWN, SHARED]", `build: [sh, -c, 'echo "build has [$OWN$SHARED$PARLEY_TOKEN]"']`))

	shown, succeeded := s.answering("n\n", "install", dir)
	assert.False(t, succeeded)
	assert.Contains(t, shown, "OWN (missing)")
	assert.Contains(t, shown, "SHARED (the mesh's secret of that name)")
	assert.Contains(t, shown, "as the server's user")
	assert.Equal(t, "[]", s.history("parley.package.*").at("items"))
	s.cliFails("clerk needs OWN", "install", dir, "--yes")

	shown, succeeded = s.answering("y\nown-secret-value\n", "install", dir)
	require.True(t, succeeded, shown)
	assert.Contains(t, shown, "build has []")
	s.awaitAgent("clerk")
	env := s.clerksEnvironment()
	assert.ElementsMatch(t, []string{
		"PARLEY_URL", "PARLEY_TOKEN", "PARLEY_BIN", "PARLEY_PACKAGE_DATA", "SUPERVISED_GROUP", "PATH", "HOME", "TZ", "PYTHONUNBUFFERED",
		"OWN", "SHARED", workerVariable, "RELEASE", "GORACE",
	}, slices.Collect(maps.Keys(env)))
	assert.Equal(t, []string{"own-secret-value", "shared-value"}, []string{env["OWN"], env["SHARED"]})
	clerk := holder{s, "clerk", env["PARLEY_TOKEN"]}
	clerk.beat()
	clerk.do("GET /v1/secrets", "").refused(403, "forbidden", "")
	clerk.do("POST /v1/agents", `{"id":"clerk","capabilities":["pay"]}`).refused(403, "forbidden", "capabilities")

	s.outcome(s.admin().call("clerk.print", `"mine: $OWN $PARLEY_TOKEN"`))
	printed := s.awaitLogged("clerk", "mine: ")
	assert.NotContains(t, printed, "own-secret-value")
	assert.NotContains(t, printed, clerk.token)
	assert.NotContains(t, s.history("parley.package.*").body+s.history("parley.secret.*").body, "own-secret-value")

	s.cliFails("the package clerk needs it", "secrets", "remove", "SHARED")
	shown, _ = s.answering("now-its-own", "secrets", "set", "clerk:SHARDE")
	assert.Contains(t, shown, "The package clerk has no such variable")
	shown, _ = s.answering("now-its-own", "secrets", "set", "clerk:SHARED")
	assert.Contains(t, shown, "It goes to clerk")
	eventually(t, "the new secret", func() bool { return s.clerksEnvironment()["SHARED"] == "now-its-own" })
	eventually(t, "the old token is revoked", func() bool { return clerk.do("GET /v1/agents", "").status == 401 })

	s.admin().call("clerk.work", "{}", `"delay":"1h"`)
	assert.Contains(t, s.cli("uninstall", "clerk"), "\nIt has open calls")
	assert.Equal(t, `["SHARED","UNASKED","other:OWN"]`, s.get("/v1/secrets").at("items.#.name"))
	assert.NoDirExists(t, env["PARLEY_PACKAGE_DATA"])
	assert.Equal(t, "[]", s.get("/v1/packages").at("items"))
}

func TestAPackageMayUseTheServersThatItAskedFor(t *testing.T) {
	s := serveHost(t)
	bank, _ := s.bank(lookPin)
	s.front("vault", bank.URL)
	s.pin("vault", lookPin)
	s.install(packageFolder(t, clerkManifest(t, "1", "tools: [bank]")))

	clerk := holder{s, "clerk", s.clerksEnvironment()["PARLEY_TOKEN"]}
	assert.Equal(t, `["look"]`, clerk.bankTools())
	assert.GreaterOrEqual(t, clerk.do("POST /mcp/vault", toolCall("look", "{}"), mcpHeaders...).status, 400)
	assert.Empty(t, bank.ran("look"))
}

func TestAPackageFromGitRecordsItsCommit(t *testing.T) {
	s := serveHost(t)
	repository := t.TempDir()
	git := func(args ...string) string {
		identity := []string{"-C", repository, "-c", "user.name=Test", "-c", "user.email=test@example.com"}
		output, err := exec.CommandContext(t.Context(), "git", slices.Concat(identity, args)...).CombinedOutput()
		require.NoError(t, err, "%s", output)
		return strings.TrimSpace(string(output))
	}
	require.NoError(t, os.Mkdir(filepath.Join(repository, "clerk"), 0o700))
	release := func(version string) (commit string) {
		setManifest(t, filepath.Join(repository, "clerk"), clerkManifest(t, version))
		git("add", ".")
		git("commit", "-m", version)
		git("tag", "v"+version)
		return git("rev-parse", "HEAD")
	}
	git("init")
	first, second := release("1"), release("2")
	installed := func() string {
		return s.admin().sql("SELECT version, ref, subfolder, commit_id FROM packages").at("rows")
	}

	s.cliFails("leaves the source's folder", "install", "file://"+repository, "--subfolder", "../clerk", "--yes")
	s.cliFails("v9", "install", "file://"+repository+"@v9//clerk", "--yes")
	s.install("file://" + repository + "@v1//clerk")
	assert.Equal(t, `[["1","v1","clerk","`+first+`"]]`, installed())
	s.cli("upgrade", "clerk", "--ref", second[:10], "--yes")
	assert.Equal(t, `[["2","`+second[:10]+`","clerk","`+second+`"]]`, installed())
}

func TestPackagesEndAndComeBackWithTheServer(t *testing.T) {
	s := serveHost(t)
	s.install(packageFolder(t, clerkManifest(t, "1")))
	s.cli("install", "--yes", "--no-start", packageFolder(t, shellManifest("dormant", "sleep 600")))
	s.cli("install", "--yes", "--no-start", packageFolder(t, shellManifest("parent", `setsid sh -c 'trap "echo asked to end; exit" TERM; echo "child $$"; sleep 600 & wait' & wait`)))
	s.ok("POST /v1/packages/parent/start", "")
	child, err := strconv.Atoi(s.awaitLogged("parent", "child "))
	require.NoError(t, err)
	pids, before := []int{s.pidOf("clerk"), s.pidOf("parent"), child}, s.clerksEnvironment()

	s.kill()
	for _, pid := range pids {
		eventually(t, "the end of a process", func() bool { return hasEnded(pid) })
	}
	s.start()
	after := s.clerksEnvironment()
	assert.Equal(t, before["PARLEY_PACKAGE_DATA"], after["PARLEY_PACKAGE_DATA"])
	assert.Equal(t, 401, holder{s, "clerk", before["PARLEY_TOKEN"]}.do("GET /v1/agents", "").status)
	assert.Equal(t, "stopped", s.get("/v1/packages/dormant").Get("status").Str)

	pid := s.pidOf("clerk")
	eventually(t, "another child", func() bool { return s.awaitLogged("parent", "child ") != strconv.Itoa(child) })
	s.stop()
	assert.True(t, hasEnded(pid))
	s.start()
	s.awaitLogged("parent", "asked to end")
	s.clerksEnvironment()
	assert.Equal(t, "clerk is stopped.", s.cli("stop", "clerk"))
	const stopped = `["it was stopped, and ended with exit status 0"]`
	assert.JSONEq(t, `[["its node ended"],`+stopped+`,`+stopped+`]`,
		s.admin().sql("SELECT reason FROM processes WHERE package = 'clerk' ORDER BY started_at").at("rows"))
	assert.Equal(t, "clerk is running.", s.cli("start", "clerk"))
}

func TestLogsCanBeFollowed(t *testing.T) {
	s := serveHost(t)
	s.install(packageFolder(t, clerkManifest(t, "1")))
	follow := exec.CommandContext(t.Context(), binary, "logs", "clerk", "-f")
	follow.Env = []string{"PARLEY_URL=" + s.url, "PARLEY_TOKEN=" + s.key("auditor").token}
	output, err := follow.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, follow.Start())
	defer func() { _, _ = follow.Process.Kill(), follow.Wait() }()
	lines := bufio.NewScanner(output)
	require.True(t, lines.Scan())
	assert.Contains(t, lines.Text(), "starting 1")

	s.admin().call("clerk.print", `"later \u001b[2J"`)
	for !strings.Contains(lines.Text(), "later") {
		require.True(t, lines.Scan())
	}
	assert.NotContains(t, lines.Text(), "\x1b", "a package could redraw the terminal")
}

func TestTheGoClientManagesAPackage(t *testing.T) {
	s := serveHost(t)
	ctx, admin, dir := t.Context(), s.admin().api(), packageFolder(t, clerkManifest(t, "1"))
	settled := func() string {
		p, err := admin.AwaitPackage(ctx, "clerk")
		require.NoError(t, err)
		return p.Release.Manifest.Version + " " + p.Status
	}
	plan, err := admin.PlanPackage(ctx, api.PlanRequest{Source: dir})
	require.NoError(t, err)
	_, err = admin.InstallPackage(ctx, "clerk", api.DeployRequest{Source: dir, Digest: plan.Digest})
	require.NoError(t, err)
	assert.Equal(t, "1 running", settled())
	require.NoError(t, admin.StopPackage(ctx, "clerk"))
	assert.Equal(t, "1 stopped", settled())

	setManifest(t, dir, clerkManifest(t, "2"))
	_, err = admin.UpgradePackage(ctx, "clerk", api.DeployRequest{Digest: plan.Digest})
	require.ErrorContains(t, err, "the source has changed since it was shown")
	plan, err = admin.PlanPackage(ctx, api.PlanRequest{Upgrade: "clerk"})
	require.NoError(t, err)
	_, err = admin.UpgradePackage(ctx, "clerk", api.DeployRequest{Digest: plan.Digest})
	require.NoError(t, err)
	assert.Equal(t, "2 stopped", settled())
	require.NoError(t, admin.StartPackage(ctx, "clerk"))
	assert.Equal(t, "2 running", settled())

	log, err := admin.PackageLog(ctx, "clerk", "start")
	require.NoError(t, err)
	assert.Equal(t, "starting 1", log.Items[0].Text)
	require.NoError(t, admin.UninstallPackage(ctx, "clerk"))
	for p, err := range admin.Packages(ctx) {
		t.Error("still there:", p.Name, err)
	}
}

func TestTheConsoleInstallsAndRunsAPackage(t *testing.T) {
	s := serveHost(t)
	b := browse(t)
	b.open(s.admin().consoleLink())
	b.see("Overview")
	b.show("packages")
	b.see("No package is installed yet", "warehouse")
	b.press("Install refunds")
	b.see("refunds 1.0.0", "STRIPE_API_KEY (optional)", "as the server’s user")
	b.fill(`[name="secret:STRIPE_WEBHOOK_SECRET"]`, "whsec_typed")
	b.press("Install and start it")
	b.see("running", "starting 1.0.0")
	assert.Equal(t, `["refunds:STRIPE_WEBHOOK_SECRET"]`, s.get("/v1/secrets").at("items.#.name"))

	s.cli("triggers", "test", "refunds.refund")
	b.see("waiting")
	b.press("Review the upgrade")
	b.see("Replaces", "set already")
	b.fill(`[name="env:MODEL"]`, "another")
	b.press("Upgrade it")
	eventually(t, "the upgrade", func() bool { return s.get("/v1/packages/refunds").Get("release.env.MODEL").Str == "another" })
	b.press("Stop")
	b.await(`document.querySelector("h2 .badge")?.textContent === "stopped"`)
	b.press("Start")
	b.await(`document.querySelector("h2 .badge")?.textContent === "running"`)
	b.eval("window.confirm = () => true")
	b.press("Uninstall")
	b.see("No package is installed yet")

	b.fill(`[name="source"]`, packageFolder(t, "name: clerk\nrnu: [x]\n"))
	b.press("Review")
	b.see("parley.yaml, line 2: rnu: is an unknown key")
}
