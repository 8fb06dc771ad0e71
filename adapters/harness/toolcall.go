package harness

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/sdk/go/client"
)

const (
	// policyTool is the tool that policy sees, with the kind of the coding agent's tool as the action.
	policyTool = "harness"

	maxResourceBytes = 2 << 10
	maxTitleBytes    = 200
	maxOutputBytes   = 4 << 10
)

// toolCall is what a coding agent has said of one use of a tool. Each update has only what has changed.
type toolCall struct {
	ID        string          `json:"toolCallId"`
	Kind      string          `json:"kind"`
	Title     string          `json:"title"`
	Status    string          `json:"status"`
	Input     json.RawMessage `json:"rawInput"`
	Locations []location      `json:"locations"`
	Content   []content       `json:"content"`

	// hasAsked says that it has asked for permission.
	hasAsked bool
	// begun is the update which said that it is in progress.
	begun *toolCall
	// workdir is the folder of a command whose input does not say.
	workdir string
}

type location struct {
	Path string `json:"path"`
}

// content is a change to a file, or else text.
type content struct {
	Type    string `json:"type"`
	Path    string `json:"path"`
	OldText string `json:"oldText"`
	NewText string `json:"newText"`
	Content struct {
		Text string `json:"text"`
	} `json:"content"`
}

func (t toolCall) updated(update toolCall) toolCall {
	t.ID, t.Kind = update.ID, cmp.Or(update.Kind, t.Kind)
	t.Title, t.Status = cmp.Or(update.Title, t.Title), cmp.Or(update.Status, t.Status)
	if update.Input != nil {
		t.Input = update.Input
	}
	if update.Locations != nil {
		t.Locations = update.Locations
	}
	if update.Content != nil {
		t.Content = update.Content
	}
	if t.begun == nil && update.Status == "in_progress" {
		t.begun = &update
	}
	return t
}

func (t toolCall) ended() bool { return t.Status == "completed" || t.Status == "failed" }

// needsPermission leaves out a command that has not asked, since each agent runs some that only read.
func (t toolCall) needsPermission() bool {
	return t.hasAsked || t.Kind == "edit" || t.Kind == "delete" || t.Kind == "move"
}

// label is one line, for people and for the model.
func (t toolCall) label() string {
	return cmp.Or(t.Kind, "other") + " " + shortened(strings.Join(strings.Fields(t.Title), " "), maxTitleBytes)
}

func (t toolCall) output() string {
	var text strings.Builder
	for _, part := range t.Content {
		text.WriteString(part.Content.Text)
	}
	return shortened(text.String(), maxOutputBytes)
}

// parameters is what policy and an approver see.
type parameters struct {
	Agent   string   `json:"agent"`
	Dir     string   `json:"dir"`
	Command string   `json:"command,omitzero"`
	Paths   []string `json:"paths,omitzero"`
	// Input is the rest of the tool's own input. Changes stands in where the agent gives none, and Title where it gives nothing.
	Input   codec.Raw `json:"input,omitzero"`
	Changes []change  `json:"changes,omitzero"`
	Title   string    `json:"title,omitzero"`
}

type change struct {
	Path string `json:"path"`
	Old  string `json:"old"`
	New  string `json:"new"`
}

// action returns the tool call as an action, and what it has in common with a repeat of it after it has run.
// Each counts as a mutation, since the agents ask about a read only if it is of something that is not theirs to read.
func (t toolCall) action(agent, dir string) (action client.Action, identity string, err error) {
	input := codec.ObjectOf(codec.Raw(t.Input))
	p := parameters{Agent: agent, Dir: dir, Command: input.Text("command")}
	if p.Command != "" {
		p.Dir, err = onlyPath(dir, cmp.Or(t.workdir, input.Text("cwd")))
		input = input.Without("command", "cwd", "description")
	} else {
		p.Paths, err = t.paths(dir)
	}
	if err != nil {
		return action, "", err
	}
	changes := t.changes(dir)
	switch {
	case len(input) > 0:
		p.Input = input.Encode()
	case changes != nil:
		p.Changes = trimmed(changes)
	case t.Kind == "edit":
		// Codex leaves out a change that is large, and with it where the file would be moved to.
		return action, "", errors.New("the edit does not say what it would change, so make it in smaller parts")
	case p.Command == "":
		p.Title = t.Title
	}
	action = client.Action{Tool: policyTool, Action: cmp.Or(t.Kind, "other"), MutatesState: true}
	if len(p.Paths) == 1 && len(p.Paths[0]) <= maxResourceBytes {
		action.Resource = &p.Paths[0]
	}
	if action.Parameters, err = codec.Encode(p); err != nil {
		return action, "", err
	}
	return action, identityOf(action, p, changes), nil
}

// identityOf leaves out what a model words afresh, such as a command's timeout, and what a file held before it was written.
func identityOf(action client.Action, p parameters, changes []change) string {
	sum := sha256.New()
	fmt.Fprintf(sum, "%q", action.Action)
	switch {
	case p.Command != "":
		fmt.Fprintf(sum, "%q %q", p.Dir, p.Command)
	case changes != nil:
		for _, c := range changes {
			fmt.Fprintf(sum, "%q %q", c.Path, c.New)
		}
	default:
		fmt.Fprintf(sum, "%s", action.Parameters)
	}
	return fmt.Sprintf("%.16x", sum.Sum(nil))
}

func (t toolCall) changes(dir string) (changes []change) {
	for _, part := range t.Content {
		if part.Type == "diff" {
			changes = append(changes, change{realPath(dir, part.Path), part.OldText, part.NewText})
		}
	}
	return changes
}

func (t toolCall) paths(dir string) (paths []string, err error) {
	for _, at := range t.Locations {
		paths = append(paths, at.Path)
	}
	for _, part := range t.Content {
		if part.Type == "diff" {
			paths = append(paths, part.Path)
		}
	}
	for i, path := range paths {
		if paths[i], err = onlyPath(dir, path); err != nil {
			return nil, err
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths), nil
}

// trimmed leaves out the lines that old and new begin and end with, since a whole file can be more than an action holds.
func trimmed(changes []change) (short []change) {
	for _, c := range changes {
		before, after := slices.Collect(strings.Lines(c.Old)), slices.Collect(strings.Lines(c.New))
		for len(before) > 0 && len(after) > 0 && before[0] == after[0] {
			before, after = before[1:], after[1:]
		}
		for len(before) > 0 && len(after) > 0 && before[len(before)-1] == after[len(after)-1] {
			before, after = before[:len(before)-1], after[:len(after)-1]
		}
		short = append(short, change{c.Path, strings.Join(before, ""), strings.Join(after, "")})
	}
	return short
}
