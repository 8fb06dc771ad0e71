package config

import (
	"bytes"
	"errors"
	"strings"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/parley/parley/domain/config"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/internal/yamlfile"
)

const maxSourceBytes = 4 << 20

// SetupFile is a set-up to compare or to apply.
type SetupFile struct {
	Source string `json:"source" required:"true" doc:"YAML or JSON, as an export has it, in up to 4 MiB."`
	Prune  bool   `json:"prune,omitzero" doc:"Removes what only the mesh has, in the sections that the file has."`
}

// file is a SetupFile that has been read.
type file struct {
	*yamlfile.Reader
	setup config.Config
	prune bool
}

func parse(given SetupFile) (f file, err error) {
	if len(given.Source) > maxSourceBytes {
		return f, fault.TooLarge.At("source", "is %d bytes long; the limit is %d", len(given.Source), maxSourceBytes)
	}
	if f.Reader, err = yamlfile.Parse([]byte(given.Source)); err != nil {
		return f, fault.InvalidField.At("source", "%s", err)
	}
	if f.Root.IsNull() {
		return f, fault.InvalidField.At("source", "%s", yamlfile.ErrEmpty)
	}
	f.prune = given.Prune
	f.Into(f.Root, &f.setup)
	return f, f.located(f.Err)
}

func (f file) plan(mesh config.Mesh) (config.Plan, error) {
	plan, err := f.setup.Plan(mesh, f.prune)
	return plan, f.located(err)
}

// located gives a refusal its line.
func (f file) located(err error) error {
	refusal, isRefusal := errors.AsType[*fault.Error](err)
	if !isRefusal {
		return err
	}
	if refusal.Field == "" {
		return refusal.Code.At("source", "%s", refusal.Detail)
	}
	return refusal.Code.At("source", "line %d: %s", f.Line(refusal.Field), refusal.Message())
}

// Comparison is how a file and a mesh differ, or did until it was applied.
type Comparison struct {
	Differences []Difference `json:"differences" doc:"Empty if they are the same."`
}

// Difference is one entry's.
type Difference struct {
	Path    string      `json:"path" example:"policies.refunds"`
	Kind    config.Kind `json:"kind" enum:"add,change,remove,keep" doc:"keep is for what only the mesh has, without prune."`
	Diff    string      `json:"diff" doc:"From the mesh's entry to the file's, in the unified format. It is empty if only a sealed value differs."`
	Warning string      `json:"warning,omitzero"`
	Problem string      `json:"problem,omitzero" doc:"Why this was not applied, though all else was. Only a pin can have one."`
}

func compare(plan config.Plan, problems map[string]string) (Comparison, error) {
	var c Comparison
	for _, d := range plan.Differences {
		before, errBefore := lines(d.Before)
		after, err := lines(d.After)
		if err := errors.Join(errBefore, err); err != nil {
			return c, err
		}
		_, hunks, _ := strings.Cut(string(diff.Diff("mesh", before, "file", after)), "+++ file\n")
		c.Differences = append(c.Differences, Difference{d.Path, d.Kind, hunks, d.Warning, problems[d.Path]})
	}
	return c, nil
}

func lines(entry any) ([]byte, error) {
	if entry == nil {
		return nil, nil
	}
	text, err := yamlfile.Write(entry)
	// A line of three dots ends a document, and is no part of the entry.
	if bytes.HasSuffix(text, []byte("\n...\n")) {
		text = bytes.TrimSuffix(text, []byte("...\n"))
	}
	return text, err
}
