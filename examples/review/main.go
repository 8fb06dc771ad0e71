// Review has a coding agent review a change in a git repository. Check with `parley harness doctor` that one is installed, and then:
//
//	parley install review --env REVIEW_REPOSITORY=$PWD
//	parley call --stream review.review '{"base":"main","head":"my-branch"}'
//
// The coding agent reads a copy of the change. Each command that it wants to run there, such as the tests, waits in `parley approvals`.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/parley/parley/sdk/go/agent"
)

type change struct {
	Base string `json:"base" jsonschema:"the branch or commit that the change would be merged into"`
	Head string `json:"head,omitzero" jsonschema:"the branch or commit to review; HEAD by default"`
}

type finding struct {
	File    string `json:"file" jsonschema:"the path from the root of the repository"`
	Line    int    `json:"line"`
	Problem string `json:"problem" jsonschema:"what goes wrong, and for which input"`
	Blocks  bool   `json:"blocks" jsonschema:"whether it must be mended before the change is merged"`
}

type opinion struct {
	Summary  string    `json:"summary"`
	Findings []finding `json:"findings"`
}

type report struct {
	opinion
	Commit   string `json:"commit"`
	Approved bool   `json:"approved"`
	Turns    int    `json:"turns"`
	Tokens   int64  `json:"tokens"`
}

const task = `Review the change below, which your folder has already. Look for defects, and leave matters of taste.
Read the code around the change, and run its tests if that would settle a doubt. Change nothing.

`

func review(ctx context.Context, c change) (report, error) {
	// The repository is a setting and not an input, or any caller could have any repository of this machine read out.
	repository := os.Getenv("REVIEW_REPOSITORY")
	if !filepath.IsAbs(repository) {
		return report{}, errors.New("set REVIEW_REPOSITORY to the absolute path of a git repository")
	}
	// A branch can move, and a rerun must give the coding agent the same task.
	fixed, err := agent.Step(ctx, "diff", func(ctx context.Context) (snapshot, error) {
		return takeSnapshot(ctx, repository, c.Base, cmp.Or(c.Head, "HEAD"))
	})
	if err != nil {
		return report{}, err
	}
	// Every run has the copy at the same path, which the coding agent's session remembers.
	folder := filepath.Join(cmp.Or(os.Getenv("PARLEY_PACKAGE_DATA"), os.TempDir()), "review-"+fixed.ID)
	if err := checkOut(ctx, repository, fixed.Commit, folder); err != nil {
		return report{}, err
	}
	defer os.RemoveAll(folder)
	result, err := agent.Harness[opinion](ctx, task+fixed.Diff, agent.HarnessOptions{
		Agent: os.Getenv("REVIEW_AGENT"), Model: os.Getenv("REVIEW_MODEL"), Dir: folder, Tools: []string{}, MaxTurns: 30,
	})
	if err != nil {
		return report{}, fmt.Errorf("the review of %.12s: %w", fixed.Commit, err)
	}
	r := report{opinion: result.Answer, Commit: fixed.Commit, Approved: true, Turns: result.Turns, Tokens: result.InputTokens + result.OutputTokens}
	for _, f := range r.Findings {
		r.Approved = r.Approved && !f.Blocks
	}
	return r, nil
}

func main() {
	a := agent.New("review")
	a.Capabilities = []string{"code-review"}
	agent.Reasoner(a, "review", review, agent.Describe("Reviews a change, and says whether it can be merged."))
	a.Main()
}
