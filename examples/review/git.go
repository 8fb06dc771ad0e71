package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

const maxDiffBytes = 200 << 10

// snapshot is a change as it stood when its review began.
type snapshot struct {
	ID     string `json:"id"`
	Commit string `json:"commit"`
	Diff   string `json:"diff"`
}

func takeSnapshot(ctx context.Context, repository, base, head string) (snapshot, error) {
	var commits []string
	for _, name := range []string{base, head} {
		commit, err := git(ctx, repository, "rev-parse", "--verify", "--end-of-options", name+"^{commit}")
		if err != nil {
			return snapshot{}, fmt.Errorf("%q names no commit: %w", name, err)
		}
		commits = append(commits, commit)
	}
	diff, err := git(ctx, repository, "diff", "--no-ext-diff", "--no-textconv", "--no-color", commits[0]+"..."+commits[1])
	switch {
	case err != nil:
		return snapshot{}, err
	case diff == "":
		return snapshot{}, fmt.Errorf("%s changes nothing that %s lacks", head, base)
	case len(diff) > maxDiffBytes:
		return snapshot{}, fmt.Errorf("the change has %d bytes, and one review takes %d", len(diff), maxDiffBytes)
	default:
		return snapshot{ID: rand.Text(), Commit: commits[1], Diff: diff}, nil
	}
}

// checkOut makes a copy of a commit, unless an earlier run has. A copy that is there is whole.
func checkOut(ctx context.Context, repository, commit, folder string) error {
	if _, err := os.Stat(folder); err == nil {
		return nil
	}
	draft := folder + ".new"
	// A run that was killed can have left one, with git's locks in it.
	if err := os.RemoveAll(draft); err != nil {
		return err
	}
	defer os.RemoveAll(draft)
	for _, command := range [][]string{
		{"init", "--quiet", draft},
		{"-C", draft, "fetch", "--quiet", "--depth=1", "--", repository, commit},
		{"-C", draft, "checkout", "--quiet", "--force", commit},
	} {
		if _, err := git(ctx, filepath.Dir(folder), command...); err != nil {
			return err
		}
	}
	return os.Rename(draft, folder)
}

func git(ctx context.Context, dir string, args ...string) (string, error) {
	var stderr strings.Builder
	cmd := exec.CommandContext(ctx, "git", args...)
	cmd.Dir, cmd.Stderr = dir, &stderr
	output, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("git: %w: %s", err, strings.TrimSpace(stderr.String()))
	}
	return strings.TrimSpace(string(output)), nil
}
