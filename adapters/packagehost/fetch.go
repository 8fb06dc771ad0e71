package packagehost

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/packaging"
)

const (
	fetchTimeout = 2 * time.Minute
	clonePrefix  = "clone-"
)

// neverCopied is what belongs to a developer's machine and not to the package, wherever in a folder it stands.
var neverCopied = []string{".git", ".env", ".venv", "node_modules", "__pycache__"}

// fetch reads a source, and copies it to dest unless that is "". commit, if given, overrides a git source's ref.
func (h *Host) fetch(ctx context.Context, source packaging.Source, commit, dest string) (contents packaging.Contents, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, fetchTimeout, errors.New("it was not fetched within "+fetchTimeout.String()))
	defer cancel()
	switch source.Kind() {
	case packaging.FromCatalogue:
		contents, err = h.fetchFromCatalogue(ctx, source, dest)
	case packaging.FromGit:
		contents, err = h.fetchFromGit(ctx, source, commit, dest)
	case packaging.FromFolder:
		contents, err = h.fetchFolder(ctx, source.Location, source.Subfolder, dest)
	}
	if _, isRefusal := errors.AsType[*fault.Error](err); err != nil && !isRefusal {
		err = fault.InvalidField.At("source", "%v", err)
	}
	contents.Source = source
	return contents, err
}

func (h *Host) fetchFromCatalogue(ctx context.Context, source packaging.Source, dest string) (contents packaging.Contents, err error) {
	catalogue := h.Options.Catalogue
	entry, err := catalogue.find(source.Location)
	if err != nil {
		return contents, err
	}
	names, err := listFiles(catalogue.Files, func(name string) bool { return strings.HasSuffix(name, "_test.go") || path.Base(name) == "testdata" })
	if err != nil {
		return contents, err
	}
	contents.Manifest = entry.manifest
	contents.Digest, err = copyFiles(ctx, catalogue.Files, names, dest)
	return contents, err
}

func (h *Host) fetchFromGit(ctx context.Context, source packaging.Source, commit, dest string) (contents packaging.Contents, err error) {
	if err := os.MkdirAll(h.Dir, 0o700); err != nil {
		return contents, err
	}
	clone, err := os.MkdirTemp(h.Dir, clonePrefix)
	if err != nil {
		return contents, err
	}
	defer os.RemoveAll(clone)
	if err := checkOut(ctx, clone, source, commit); err != nil {
		return contents, err
	}
	contents, err = h.fetchFolder(ctx, clone, source.Subfolder, dest)
	contents.Modified = false // Its attributes may have changed line ends, and nobody else has touched it.
	return contents, err
}

func isCloneInUse(entry fs.DirEntry) bool {
	info, err := entry.Info()
	return err == nil && strings.HasPrefix(entry.Name(), clonePrefix) && time.Since(info.ModTime()) < 2*fetchTimeout
}

func (h *Host) fetchFolder(ctx context.Context, dir, subfolder, dest string) (contents packaging.Contents, err error) {
	// Nothing can be read through a root that is outside it, even by way of a link.
	root, err := os.OpenRoot(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return contents, fault.NotFound.At("source", "the server has no folder %s", dir)
	} else if err != nil {
		return contents, err
	}
	defer root.Close() //nolint:errcheck // Nothing waits in it to be written.
	if contents.Manifest, err = readManifest(root.FS(), subfolder); err != nil {
		return contents, err
	}
	isLeftOut := h.leftOutOf(dir)
	tree, isTracked := workTreeAt(ctx, dir, path.Join(subfolder, packaging.ManifestFile))
	names := slices.DeleteFunc(tree.files, isLeftOut)
	if !isTracked {
		if names, err = listFiles(root.FS(), isLeftOut); err != nil {
			return contents, err
		}
	}
	if contents.Digest, err = copyFiles(ctx, root.FS(), names, dest); err != nil {
		return contents, err
	}
	contents.Commit, contents.Modified = tree.commit, tree.differs(root.FS(), names, isLeftOut)
	return contents, nil
}

func (h *Host) leftOutOf(dir string) func(name string) bool {
	private := "/"
	if resolved, err := filepath.EvalSymlinks(dir); err == nil {
		if data, err := filepath.EvalSymlinks(h.Private); err == nil {
			if relative, err := filepath.Rel(resolved, data); err == nil { // It fails between drives.
				private = path.Clean(filepath.ToSlash(relative)) + "/"
			}
		}
	}
	return func(name string) bool {
		isNeverCopied := func(part string) bool { return slices.Contains(neverCopied, part) }
		return strings.HasPrefix(name+"/", private) || private == "./" || slices.ContainsFunc(strings.Split(name, "/"), isNeverCopied)
	}
}
