package packagehost

import (
	"errors"
	"io/fs"
	"path"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/packaging"
	"github.com/parley/parley/internal/yamlfile"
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
	document, err := yamlfile.Parse(content)
	if errors.Is(err, yamlfile.ErrEmpty) {
		return m, fault.InvalidField.New("%s is empty; it needs name, version and run", packaging.ManifestFile)
	} else if err != nil {
		return m, fault.InvalidField.New("%s, %s", packaging.ManifestFile, err)
	}
	r := manifestReader{document}
	m = r.manifest()
	refusal, isRefused := errors.AsType[*fault.Error](fault.First(r.Err, m.Check()))
	if !isRefused {
		return m, nil
	}
	if line := r.Line(refusal.Field); line > 0 {
		return m, fault.InvalidField.New("%s, line %d: %s", packaging.ManifestFile, line, refusal.Message())
	}
	return m, fault.InvalidField.New("%s: %s", packaging.ManifestFile, refusal.Message())
}

type (
	place          = yamlfile.Place
	manifestReader struct{ *yamlfile.Reader }
)

func (r manifestReader) manifest() (m packaging.Manifest) {
	r.Fields(r.Root, map[string]func(place){
		"name":         func(p place) { m.Name = r.Text(p) },
		"version":      func(p place) { m.Version = r.Text(p) },
		"description":  func(p place) { m.Description = strings.TrimSpace(r.Text(p)) },
		"build":        func(p place) { m.Build = r.commands(p) },
		"run":          func(p place) { m.Run = r.command(p) },
		"capabilities": func(p place) { m.Capabilities = each(r, p, r.Text) },
		"secrets":      func(p place) { m.Secrets = each(r, p, r.secret) },
		"env":          func(p place) { m.Env = r.settings(p) },
		"tools":        func(p place) { m.Tools = each(r, p, r.Text) },
	})
	return m
}

func (r manifestReader) secret(at place) (s packaging.WantedSecret) {
	if at.Kind != yaml.MappingNode {
		return packaging.WantedSecret{Name: r.Text(at)}
	}
	r.Into(at, &s)
	s.Description = strings.TrimSpace(s.Description)
	return s
}

func (r manifestReader) settings(at place) (env map[string]string) {
	if r.Into(at, &env); len(env) == 0 {
		return nil
	}
	return env
}

// commands takes one command, or a list of them.
func (r manifestReader) commands(at place) [][]string {
	if at.Kind == yaml.SequenceNode && len(at.Content) > 0 && at.Content[0].Kind == yaml.SequenceNode {
		return each(r, at, r.command)
	}
	r.Lines[at.Path+".0"] = at.Line
	if command := r.command(at); command != nil {
		return [][]string{command}
	}
	return nil
}

func (r manifestReader) command(at place) []string {
	if at.Kind == yaml.ScalarNode && !at.IsNull() {
		r.Refuse(at, "must be a list of arguments, as in [python3, agent.py], since no shell reads it")
	}
	return each(r, at, r.Text)
}

func each[T any](r manifestReader, at place, read func(place) T) (items []T) {
	if at.Kind == yaml.SequenceNode && len(at.Content) > packaging.MaxItems {
		r.Refuse(at, "has %d items; the limit is %d", len(at.Content), packaging.MaxItems)
		return nil
	}
	r.Items(at, func(item place) { items = append(items, read(item)) })
	return items
}
