package packagehost

import (
	"cmp"
	"context"
	"crypto/sha1" //nolint:gosec // It is git's choice.
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/parley/parley/adapters/supervisor"
	"github.com/parley/parley/domain/packaging"
)

// maxGitOutput has room for the names of more files than a package may have.
const maxGitOutput = 32 << 20

var commitID = regexp.MustCompile(`^[0-9a-f]{7,64}$`)

// git runs it in a folder. It can ask nobody for a password, and uses no transport that runs a command from the URL.
func git(ctx context.Context, dir string, args ...string) (string, error) {
	env := toolEnvironment("SSH_AUTH_SOCK", "GIT_SSH_COMMAND")
	env["GIT_TERMINAL_PROMPT"], env["GIT_ALLOW_PROTOCOL"] = "0", "none"
	// In a partial clone any command may fetch, by whatever means that folder's settings name.
	if args[0] == "fetch" {
		env["GIT_ALLOW_PROTOCOL"] = "https:http:ssh:git:file"
	}
	process, err := supervisor.Start(supervisor.Program{Command: slices.Concat([]string{"git", "-c", "core.fsmonitor=false"}, args), Dir: dir, Env: env})
	if err != nil {
		return "", fmt.Errorf("git: %w", err)
	}
	defer process.Stop()
	defer context.AfterFunc(ctx, process.Stop)()
	output, err := io.ReadAll(io.LimitReader(process.Stdout, maxGitOutput))
	switch {
	case ctx.Err() != nil:
		return "", context.Cause(ctx)
	case err != nil || !process.Succeeded():
		return "", fmt.Errorf("git %s failed: %.400s", args[0], strings.Join(strings.Fields(process.Stderr()), " "))
	default:
		return string(output), nil
	}
}

// checkOut puts one commit of a repository into an empty folder: the given one, or else the one that the source's ref names.
func checkOut(ctx context.Context, dir string, source packaging.Source, commit string) error {
	ref := cmp.Or(commit, source.Ref, "HEAD")
	fetch, fetched := []string{"fetch", "--quiet", "--depth=1", "--", source.Location, ref}, "FETCH_HEAD"
	if commitID.MatchString(ref) {
		// Not every server gives out a commit by its id, and none does by a short one.
		fetch = []string{"fetch", "--quiet", "--tags", "--update-head-ok", "--", source.Location, "+refs/heads/*:refs/heads/*"}
		if source.Ref != "" && !commitID.MatchString(source.Ref) {
			fetch = append(fetch, source.Ref)
		}
		fetched = ref
	}
	steps := [][]string{
		{"init", "--quiet"},
		// Every node must come to the same digest, whatever it would do to line ends.
		{"config", "core.autocrlf", "false"},
		fetch,
	}
	for _, args := range steps {
		if _, err := git(ctx, dir, args...); err != nil {
			return err
		}
	}
	found, err := git(ctx, dir, "rev-parse", "--verify", "--quiet", fetched+"^{commit}")
	if err != nil {
		return cmp.Or(context.Cause(ctx), fmt.Errorf("the repository has no commit %s", ref))
	}
	_, err = git(ctx, dir, "checkout", "--quiet", "--force", "--detach", strings.TrimSpace(found))
	return err
}

// workTree is what git knows of a folder.
type workTree struct {
	// files leaves out what git ignores.
	files  []string
	commit string
	// committed has the id of each file's contents in that commit.
	committed map[string]string
}

// workTreeAt reports false for a folder that is in no repository, or in one that ignores its manifest.
func workTreeAt(ctx context.Context, dir, manifest string) (tree workTree, isTracked bool) {
	listed, err := git(ctx, dir, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
	tree.files = slices.Compact(strings.FieldsFunc(listed, func(r rune) bool { return r == 0 }))
	if err != nil || !slices.Contains(tree.files, manifest) {
		return workTree{}, false
	}
	// A repository inside this one is listed as a folder.
	tree.files = slices.DeleteFunc(tree.files, func(name string) bool { return strings.HasSuffix(name, "/") })
	if commit, err := git(ctx, dir, "rev-parse", "--verify", "--quiet", "HEAD"); err == nil {
		tree.commit, tree.committed = strings.TrimSpace(commit), map[string]string{}
		entries, _ := git(ctx, dir, "ls-tree", "-r", "-z", "HEAD") // Without them the folder counts as modified.
		for entry := range strings.SplitSeq(entries, "\x00") {
			if about, name, _ := strings.Cut(entry, "\t"); strings.Contains(about, " blob ") {
				tree.committed[name] = about[strings.LastIndexByte(about, ' ')+1:]
			}
		}
	}
	return tree, true
}

// differs reports whether the files that are copied are not those of the commit. It
// hashes them itself, since git status would run the filters that the folder's own settings name.
func (t workTree) differs(files fs.FS, names []string, isLeftOut func(string) bool) bool {
	expected := maps.Clone(t.committed)
	maps.DeleteFunc(expected, func(name, _ string) bool { return isLeftOut(name) })
	return t.commit != "" && (len(expected) != len(names) || slices.ContainsFunc(names, func(name string) bool { return !isBlob(files, name, expected[name]) }))
}

func isBlob(files fs.FS, name, id string) bool {
	target, err := fs.ReadLink(files, name)
	content := []byte(target)
	if err != nil {
		content, err = fs.ReadFile(files, name)
	}
	sum := sha1.New() //nolint:gosec // It is git's choice.
	if len(id) == 2*sha256.Size {
		sum = sha256.New()
	}
	fmt.Fprintf(sum, "blob %d\x00", len(content))
	sum.Write(content)
	return err == nil && hex.EncodeToString(sum.Sum(nil)) == id
}
