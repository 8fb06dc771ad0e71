package packagehost

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
)

const (
	maxFiles       = 50_000
	maxSourceBytes = 512 << 20
)

var errTooManyFiles = fmt.Errorf("it has more than %d files", maxFiles)

// listFiles names all but the folders.
func listFiles(files fs.FS, isLeftOut func(name string) bool) (names []string, _ error) {
	err := fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case name != "." && isLeftOut(name) && entry.IsDir():
			return fs.SkipDir
		case err != nil || entry.IsDir() || isLeftOut(name):
			return err
		case len(names) == maxFiles:
			return errTooManyFiles
		}
		names = append(names, name)
		return nil
	})
	return names, err
}

// copyFiles returns the digest of the files, and copies them to dest unless that is "". The digest is of the very bytes that are copied.
func copyFiles(ctx context.Context, files fs.FS, names []string, dest string) (digest string, err error) {
	if len(names) > maxFiles {
		return "", errTooManyFiles
	}
	c := copier{files: files, room: maxSourceBytes}
	if dest != "" {
		if c.dest, err = os.OpenRoot(dest); err != nil {
			return "", err
		}
		defer c.dest.Close() //nolint:errcheck // Nothing waits in it to be written.
	}
	sum := sha256.New()
	for _, name := range slices.Sorted(slices.Values(names)) {
		if ctx.Err() != nil {
			return "", context.Cause(ctx)
		}
		summary, err := c.copy(name)
		if err != nil {
			return "", err
		}
		if summary != "" {
			fmt.Fprintf(sum, "%q %s\n", name, summary)
		}
	}
	return fmt.Sprintf("sha256:%x", sum.Sum(nil)), nil
}

type copier struct {
	files fs.FS
	// dest is nil if the files are only summed up.
	dest *os.Root
	room int64
}

// copy returns what stands for a file in the digest, or "" for what is no part of a package, such as a socket.
func (c *copier) copy(name string) (summary string, _ error) {
	info, err := fs.Lstat(c.files, name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return "", nil // Git still lists a file that was deleted.
	case err != nil:
		return "", err
	}
	if c.dest != nil {
		if err := c.dest.MkdirAll(path.Dir(name), 0o700); err != nil {
			return "", err
		}
	}
	switch {
	case info.Mode().IsRegular():
		return c.copyFile(name, info)
	case info.Mode()&fs.ModeSymlink != 0:
		return c.copyLink(name)
	default:
		return "", nil
	}
}

func (c *copier) copyFile(name string, info fs.FileInfo) (summary string, err error) {
	if c.room -= info.Size(); c.room < 0 {
		return "", fmt.Errorf("it has more than %d MiB of files, with %s", maxSourceBytes>>20, name)
	}
	source, err := c.files.Open(name)
	if err != nil {
		return "", err
	}
	defer source.Close() //nolint:errcheck // Nothing waits in it to be written.
	sum, mode := sha256.New(), 0o600|info.Mode()&0o100
	var out io.Writer = sum
	if c.dest != nil {
		file, errOpen := c.dest.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
		if errOpen != nil {
			return "", errOpen
		}
		defer func() { err = errors.Join(err, file.Close()) }()
		out = io.MultiWriter(sum, file)
	}
	_, err = io.Copy(out, io.LimitReader(source, info.Size()))
	return fmt.Sprintf("%o %x", mode, sum.Sum(nil)), err
}

func (c *copier) copyLink(name string) (summary string, _ error) {
	target, err := fs.ReadLink(c.files, name)
	if err != nil {
		return "", err
	}
	_, err = fs.Stat(c.files, name)
	isInside := !filepath.IsAbs(target) && filepath.IsLocal(filepath.Join(path.Dir(name), target))
	if !isInside || err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("%s is a link to %s, which leaves the source's folder", name, target)
	}
	if c.dest != nil {
		if err := c.dest.Symlink(target, name); err != nil {
			return "", err
		}
	}
	return fmt.Sprintf("link %q", target), nil
}
