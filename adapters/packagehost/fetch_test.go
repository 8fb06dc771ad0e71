package packagehost

import (
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/parley/parley/domain/packaging"
)

func sourceWith(t *testing.T, names ...string) packaging.Source {
	files := fstest.MapFS{packaging.ManifestFile: {Data: []byte("name: a\nversion: 1\nrun: [sh]\n")}}
	for _, name := range names {
		files[name] = &fstest.MapFile{Data: []byte("private\n")}
	}
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, files))
	return packaging.Source{Location: dir}
}

func TestACopyLeavesOutWhatBelongsToTheMachine(t *testing.T) {
	source := sourceWith(t, "agent.py", "lib/util.py", ".env", "lib/.venv/bin/python", "node_modules/x/index.js", "state/master.key", "private", ".gitignore")
	host := New(Options{Private: filepath.Join(source.Location, "state")})
	copied := func() []string {
		dest := t.TempDir()
		_, err := host.fetch(t.Context(), source, "", dest)
		require.NoError(t, err)
		names, err := listFiles(os.DirFS(dest), func(string) bool { return false })
		require.NoError(t, err)
		return names
	}
	assert.Equal(t, []string{".gitignore", "agent.py", "lib/util.py", "parley.yaml", "private"}, copied())
	_, err := git(t.Context(), source.Location, "init")
	require.NoError(t, err)
	assert.Equal(t, []string{".gitignore", "agent.py", "lib/util.py", "parley.yaml"}, copied())
}

func TestOnlyWhatWasAgreedToIsBuilt(t *testing.T) {
	source := sourceWith(t, "agent.py")
	host := New(Options{Dir: t.TempDir(), BuildTimeout: time.Minute})
	contents, err := host.Inspect(t.Context(), source)
	require.NoError(t, err)
	workspace := host.Open("install", func() {})
	defer workspace.Close()
	require.NoError(t, workspace.Build(t.Context(), packaging.Release{ID: "first", Contents: contents}))

	require.NoError(t, os.WriteFile(filepath.Join(source.Location, "agent.py"), []byte("other"), 0o600))
	require.ErrorContains(t, workspace.Build(t.Context(), packaging.Release{ID: "second", Contents: contents}), "has changed since it was agreed to")
	assert.NoDirExists(t, filepath.Join(host.Dir, "install", "builds", "second"))
}

func TestASubfolderCannotLeaveThroughALink(t *testing.T) {
	source, outside := sourceWith(t), sourceWith(t)
	require.NoError(t, os.Symlink(outside.Location, filepath.Join(source.Location, "out")))
	source.Subfolder = "out"
	_, err := New(Options{}).Inspect(t.Context(), source)
	assert.ErrorContains(t, err, "escapes")
}

func TestLookingAtARepositoryRunsNothingOfIt(t *testing.T) {
	source, witness := sourceWith(t, "agent.py"), filepath.Join(t.TempDir(), "ran")
	for _, args := range [][]string{
		{"init"}, {"add", "."}, {"-c", "user.name=Test", "-c", "user.email=test@example.com", "commit", "-m", "First"},
		{"config", "filter.spy.clean", "touch " + witness},
	} {
		_, err := git(t.Context(), source.Location, args...)
		require.NoError(t, err)
	}
	require.NoError(t, os.MkdirAll(filepath.Join(source.Location, ".git", "info"), 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(source.Location, ".git", "info", "attributes"), []byte("* filter=spy"), 0o600))
	isModifiedBy := func(content string) bool {
		require.NoError(t, os.WriteFile(filepath.Join(source.Location, "agent.py"), []byte(content), 0o600))
		contents, err := New(Options{}).Inspect(t.Context(), source)
		require.NoError(t, err)
		require.Len(t, contents.Commit, 40)
		return contents.Modified
	}
	assert.True(t, isModifiedBy("changed\n"))
	assert.False(t, isModifiedBy("private\n"))
	assert.NoFileExists(t, witness)
}
