package harness

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/parley/parley/sdk/go/client"
)

func actionOf(t *testing.T, dir, reported string) (client.Action, string) {
	var tool toolCall
	require.NoError(t, json.Unmarshal([]byte(reported), &tool))
	action, identity, err := tool.action("codex", dir)
	require.NoError(t, err)
	return action, identity
}

func TestPolicySeesWhereALinkLeads(t *testing.T) {
	dir, outside := realPath("", t.TempDir()), realPath("", t.TempDir())
	require.NoError(t, os.Symlink(outside, filepath.Join(dir, "src")))
	require.NoError(t, os.Symlink(filepath.Join(outside, "unwritten"), filepath.Join(dir, "dangling")))
	require.NoError(t, os.Symlink("loop", filepath.Join(dir, "loop")))
	require.NoError(t, os.Symlink("src/../beside", filepath.Join(dir, "sly")))
	for path, want := range map[string]string{
		"src/new/a.go": filepath.Join(outside, "new/a.go"),
		"dangling":     filepath.Join(outside, "unwritten"),
		"sly":          filepath.Join(filepath.Dir(outside), "beside"),
		"loop":         filepath.Join(dir, "loop"),
		"lib/../../x":  filepath.Join(filepath.Dir(dir), "x"),
	} {
		action, _ := actionOf(t, dir, `{"kind":"read","locations":[{"path":"`+path+`"}]}`)
		assert.Equal(t, &want, action.Resource)
	}
	for _, tool := range []toolCall{
		{Kind: "read", Locations: []location{{"src/../a"}}},
		{Kind: "edit", Content: []content{{Type: "diff", Path: dir + "/src/../a"}}},
		{Kind: "execute", Input: json.RawMessage(`{"command":"ls","cwd":"src/.."}`)},
	} {
		_, _, err := tool.action("opencode", dir)
		require.ErrorContains(t, err, "has .. after a link")
	}

	action, _ := actionOf(t, dir, `{"kind":"edit","locations":[{"path":"a"}],"content":[{"type":"diff","path":"b","newText":"x"}]}`)
	assert.Nil(t, action.Resource, "a rule about one file must not allow a change to two")
}

func TestAnActionHasOnlyTheLinesThatChange(t *testing.T) {
	same := strings.Repeat(`same\n`, 100_000)
	action, _ := actionOf(t, "/none", `{"kind":"edit","content":[{"type":"diff","path":"a","oldText":"`+same+`old\nend","newText":"`+same+`new\nend"}]}`)
	assert.JSONEq(t, `{"agent":"codex","dir":"/none","paths":["/none/a"],"changes":[{"path":"/none/a","old":"old\n","new":"new\n"}]}`, string(action.Parameters))
}

func TestAnEditThatShowsNoChangeIsNotPutToPolicy(t *testing.T) {
	_, _, err := toolCall{Kind: "edit", Title: "Edit files", Locations: []location{{"a"}}}.action("codex", "/none")
	assert.ErrorContains(t, err, "does not say what it would change")
}

func TestARepeatHasTheSameIdentity(t *testing.T) {
	identity := func(reported string) string {
		_, identity := actionOf(t, "/none", reported)
		return identity
	}
	list := identity(`{"kind":"execute","rawInput":{"command":"ls","description":"List"}}`)
	assert.Equal(t, list, identity(`{"kind":"execute","rawInput":{"description":"Look","command":"ls","timeout":5000,"cwd":"/none"}}`))
	assert.NotEqual(t, list, identity(`{"kind":"execute","rawInput":{"command":"ls","cwd":"/other"}}`))
	assert.NotEqual(t, list, identity(`{"kind":"execute","rawInput":{"command":"ls -l"}}`))

	written := identity(`{"kind":"edit","content":[{"type":"diff","path":"a","newText":"x"}]}`)
	assert.Equal(t, written, identity(`{"kind":"edit","content":[{"type":"diff","path":"a","oldText":"x","newText":"x"}]}`))
	assert.NotEqual(t, written, identity(`{"kind":"edit","content":[{"type":"diff","path":"a","newText":"y"}]}`))
}

func TestCodexIsKeptFromAProjectWithSettingsOfItsOwn(t *testing.T) {
	above := t.TempDir()
	project := filepath.Join(above, "project")
	dir := filepath.Join(project, "src")
	for _, folder := range []string{dir, filepath.Join(above, ".codex"), filepath.Join(project, ".git")} {
		require.NoError(t, os.MkdirAll(folder, 0o755))
	}
	_, err := codex.configure(surroundings{dir: dir})
	require.NoError(t, err, "the user's own folder is above the repository")

	require.NoError(t, os.Mkdir(filepath.Join(project, ".codex"), 0o755))
	_, err = codex.configure(surroundings{dir: dir})
	require.Error(t, err)
	assert.Equal(t, codeUnsafe, failureOf(err).Code)
}

func TestCodexMayReadItsOwnProgramWhereverThatIs(t *testing.T) {
	installed := filepath.Join(realPath("", t.TempDir()), "node_modules")
	program := filepath.Join(installed, codexProgram)
	require.NoError(t, os.Mkdir(installed, 0o755))
	require.NoError(t, os.WriteFile(program, nil, 0o755))
	assert.Equal(t, installed, codexInstall([]string{"/usr/bin/nice", program}))
}

func TestOpenCodeAsksForEachReadWhereALinkGivesAWayOut(t *testing.T) {
	for target, asks := range map[string]bool{t.TempDir(): true, "..": true, "../b/c": false} {
		dir := realPath("", t.TempDir())
		require.NoError(t, os.MkdirAll(filepath.Join(dir, "b/c"), 0o755))
		require.NoError(t, os.Mkdir(filepath.Join(dir, "a"), 0o755))
		require.NoError(t, os.Symlink(target, filepath.Join(dir, "a/link")))
		assert.Equal(t, asks, strings.HasPrefix(readPermissions(dir), `"read": {"*": "ask"}`), target)
	}
}
