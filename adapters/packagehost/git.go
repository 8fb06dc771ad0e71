package packagehost

import (
	"cmp"
	"context"
	"fmt"
	"io"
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
	env["GIT_TERMINAL_PROMPT"], env["GIT_ALLOW_PROTOCOL"] = "0", "https:http:ssh:git:file"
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
	files      []string
	commit     string
	isModified bool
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
		changes, err := git(ctx, dir, "--no-optional-locks", "status", "--porcelain", ".")
		tree.commit, tree.isModified = strings.TrimSpace(commit), err != nil || changes != ""
	}
	return tree, true
}
