package packagehost

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/packaging"
	"github.com/parley/parley/internal/textfile"
)

const maxManifestBytes = 64 << 10

// readManifest reads the one in a folder of a source.
func readManifest(files fs.FS, folder string) (none packaging.Manifest, _ error) {
	name := path.Join(folder, packaging.ManifestFile)
	info, err := fs.Stat(files, name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return none, fault.InvalidField.At("source", "has no %s%s", name, nearMiss(files, folder))
	case err != nil:
		return none, fault.InvalidField.At("source", "%v", err)
	case !info.Mode().IsRegular() || info.Size() > maxManifestBytes:
		return none, fault.InvalidField.New("%s must be a file of at most %d KiB", name, maxManifestBytes>>10)
	}
	content, err := fs.ReadFile(files, name)
	if err != nil {
		return none, fault.InvalidField.At("source", "%v", err)
	}
	return parseManifest(content)
}

// nearMiss names a file that was probably meant.
func nearMiss(files fs.FS, folder string) string {
	entries, _ := fs.ReadDir(files, path.Clean(folder)) // It is only for a hint.
	for _, entry := range entries {
		if strings.HasPrefix(strings.ToLower(entry.Name()), "parley.y") {
			return "; rename " + entry.Name()
		}
	}
	return ""
}

// parseManifest gives the line of whatever is wrong.
func parseManifest(content []byte) (m packaging.Manifest, _ error) {
	text, err := textfile.ReadAll(bytes.NewReader(content))
	if err != nil {
		return m, fault.InvalidField.New("%s: %v", packaging.ManifestFile, err)
	}
	var document, further yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(textfile.WithLF(text)))
	switch err := decoder.Decode(&document); {
	case errors.Is(err, io.EOF):
		return m, fault.InvalidField.New("%s is empty; it needs name, version and run", packaging.ManifestFile)
	case err != nil:
		return m, fault.InvalidField.New("%s, %s", packaging.ManifestFile, cmp.Or(pastedMark(text), strings.TrimPrefix(err.Error(), "yaml: ")))
	}
	if err := decoder.Decode(&further); !errors.Is(err, io.EOF) && (err != nil || !isNull(further.Content[0])) {
		return m, fault.InvalidField.New("%s has more than one document", packaging.ManifestFile)
	}
	r := manifestReader{lines: map[string]int{}}
	m = r.manifest(place{document.Content[0], ""})
	refusal, isRefused := errors.AsType[*fault.Error](fault.First(r.err, m.Check()))
	if !isRefused {
		return m, nil
	}
	if line := r.lines[refusal.Field]; line > 0 {
		return m, fault.InvalidField.New("%s, line %d: %s", packaging.ManifestFile, line, refusal.Message())
	}
	return m, fault.InvalidField.New("%s: %s", packaging.ManifestFile, refusal.Message())
}

// pastedMark names what an editor or a web page has put in, which the library's errors do not.
func pastedMark(text []byte) string {
	for i, line := range strings.Split(string(textfile.WithLF(text)), "\n") {
		switch {
		case strings.HasPrefix(strings.TrimLeft(line, " "), "\t"):
			return fmt.Sprintf("line %d: is indented with a tab; use spaces", i+1)
		case strings.HasPrefix(line, "```"):
			return fmt.Sprintf("line %d: is a Markdown fence; take it out", i+1)
		case strings.Contains(line, "\u00a0"):
			return fmt.Sprintf("line %d: has a no-break space; use a plain one", i+1)
		}
	}
	return ""
}

// place is a node with its path, such as secrets.2.
type place struct {
	*yaml.Node
	path string
}

// manifestReader walks the nodes itself, since the library's errors would name Go's types. It keeps the first error.
type manifestReader struct {
	lines map[string]int
	err   error
}

func (r *manifestReader) manifest(root place) (m packaging.Manifest) {
	r.fields(root, map[string]func(place){
		"name":         func(p place) { m.Name = r.text(p) },
		"version":      func(p place) { m.Version = r.text(p) },
		"description":  func(p place) { m.Description = strings.TrimSpace(r.text(p)) },
		"build":        func(p place) { m.Build = r.commands(p) },
		"run":          func(p place) { m.Run = r.command(p) },
		"capabilities": func(p place) { m.Capabilities = each(r, p, r.text) },
		"secrets":      func(p place) { m.Secrets = each(r, p, r.secret) },
		"env":          func(p place) { m.Env = r.settings(p) },
		"tools":        func(p place) { m.Tools = each(r, p, r.text) },
	})
	return m
}

func (r *manifestReader) secret(at place) (s packaging.WantedSecret) {
	if at.Kind != yaml.MappingNode {
		return packaging.WantedSecret{Name: r.text(at)}
	}
	r.fields(at, map[string]func(place){
		"name":        func(p place) { s.Name = r.text(p) },
		"description": func(p place) { s.Description = strings.TrimSpace(r.text(p)) },
		"optional": func(p place) {
			if p.Decode(&s.Optional) != nil {
				r.refuse(p, "must be true or false")
			}
		},
	})
	return s
}

func (r *manifestReader) settings(at place) (env map[string]string) {
	r.members(at, func(name string, p place) {
		if env == nil {
			env = map[string]string{}
		}
		env[name] = r.text(p)
	})
	return env
}

// commands takes one command, or a list of them.
func (r *manifestReader) commands(at place) [][]string {
	if at.Kind == yaml.SequenceNode && len(at.Content) > 0 && at.Content[0].Kind == yaml.SequenceNode {
		return each(r, at, r.command)
	}
	r.lines[at.path+".0"] = at.Line
	if command := r.command(at); command != nil {
		return [][]string{command}
	}
	return nil
}

func (r *manifestReader) command(at place) []string {
	if at.Kind == yaml.ScalarNode && !isNull(at.Node) {
		r.refuse(at, "must be a list of arguments, as in [python3, agent.py], since no shell reads it")
	}
	return each(r, at, r.text)
}

// text takes a number as it is written, so that version 1.10 is not 1.1.
func (r *manifestReader) text(at place) string {
	if !r.is(at, yaml.ScalarNode, "text; quote it if it has a colon or a bracket") {
		return ""
	}
	return at.Value
}

func each[T any](r *manifestReader, at place, read func(place) T) (items []T) {
	if !r.is(at, yaml.SequenceNode, "a list, as in [a, b]") {
		return nil
	}
	if len(at.Content) > packaging.MaxItems {
		r.refuse(at, "has %d items; the limit is %d", len(at.Content), packaging.MaxItems)
		return nil
	}
	for i, node := range at.Content {
		items = append(items, read(r.enter(at, strconv.Itoa(i), node, node.Line)))
	}
	return items
}

func (r *manifestReader) fields(at place, readers map[string]func(place)) {
	r.members(at, func(key string, p place) {
		if read := readers[key]; read != nil {
			read(p)
		} else {
			r.refuse(p, "is an unknown key; the keys are %s", fault.List(slices.Sorted(maps.Keys(readers))))
		}
	})
}

func (r *manifestReader) members(at place, read func(key string, value place)) {
	if !r.is(at, yaml.MappingNode, "keys with values, as in name: greeter") {
		return
	}
	seen := map[string]bool{}
	for pair := range slices.Chunk(at.Content, 2) {
		key := pair[0].Value
		value := r.enter(at, fmt.Sprintf("%.80s", key), pair[1], pair[0].Line)
		if seen[key] {
			r.refuse(value, "is there twice")
		}
		seen[key] = true
		read(key, value)
	}
}

func (r *manifestReader) enter(parent place, key string, node *yaml.Node, line int) place {
	child := place{node, strings.TrimPrefix(parent.path+"."+key, ".")}
	if r.err == nil {
		r.lines[child.path] = line
	}
	return child
}

// is reports whether there is a value of that kind. A key without a value counts as left out.
func (r *manifestReader) is(at place, kind yaml.Kind, wanted string) bool {
	switch {
	case at.Kind == yaml.AliasNode:
		r.refuse(at, "is an alias; write the value out")
	case isNull(at.Node):
	case at.Kind != kind:
		r.refuse(at, "must be %s", wanted)
	default:
		return true
	}
	return false
}

func isNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null" }

func (r *manifestReader) refuse(at place, format string, args ...any) {
	if r.err == nil {
		r.err = fault.InvalidField.At(at.path, format, args...)
	}
}
