package packagehost

import (
	"cmp"
	"fmt"
	"io/fs"
	"path"
	"slices"

	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/packaging"
)

// Catalogue is the packages that come with Parley.
type Catalogue struct {
	// Files has each in a folder two levels down, beside all that they are built from.
	Files fs.FS
	// BuiltIn has the command of each that is linked into Parley, and so needs no toolchain.
	BuiltIn map[string][]string
}

type catalogueEntry struct {
	folder   string
	manifest packaging.Manifest
}

func (c Catalogue) entries() ([]catalogueEntry, error) {
	names, err := fs.Glob(c.Files, "*/*/"+packaging.ManifestFile)
	if err != nil {
		return nil, err
	}
	entries := make([]catalogueEntry, len(names))
	for i, name := range names {
		manifest, err := readManifest(c.Files, path.Dir(name))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		if command := c.BuiltIn[manifest.Name]; command != nil {
			manifest.Build, manifest.Run = nil, command
		}
		entries[i] = catalogueEntry{path.Dir(name), manifest}
	}
	slices.SortFunc(entries, func(a, b catalogueEntry) int { return cmp.Compare(a.manifest.Name, b.manifest.Name) })
	return entries, nil
}

func (c Catalogue) manifests() ([]packaging.Manifest, error) {
	entries, err := c.entries()
	manifests := make([]packaging.Manifest, len(entries))
	for i, entry := range entries {
		manifests[i] = entry.manifest
	}
	return manifests, err
}

// find also goes by the name of a package's folder, which is what people see in the repository.
func (c Catalogue) find(name string) (catalogueEntry, error) {
	entries, err := c.entries()
	if err != nil {
		return catalogueEntry{}, err
	}
	var names []string
	for _, entry := range entries {
		if entry.manifest.Name == name || path.Base(entry.folder) == name {
			return entry, nil
		}
		names = append(names, entry.manifest.Name)
	}
	return catalogueEntry{}, fault.NotFound.At("source", "the catalogue has no %s, only %s", name, fault.List(names))
}
