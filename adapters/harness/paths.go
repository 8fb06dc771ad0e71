package harness

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

const (
	// maxLinksFollowed ends a loop of links.
	maxLinksFollowed = 40
	separator        = string(filepath.Separator)
)

// onlyPath is realPath for a path that has one meaning. Some coding agents take out each .. before links are followed, and some leave it to the system.
func onlyPath(dir, path string) (string, error) {
	resolved := realPath(dir, path)
	if resolved != realPath(dir, filepath.Clean(absolute(dir, path))) {
		return "", fmt.Errorf("the path %s has .. after a link, so write it without", path)
	}
	return resolved, nil
}

// absolute leaves each .. where it is.
func absolute(dir, path string) string {
	if !filepath.IsAbs(path) {
		path = dir + separator + path
	}
	return filepath.FromSlash(path)
}

// realPath follows links, so that a rule about a folder cannot be met by a link in it.
// Unlike filepath.EvalSymlinks it takes a path that is yet to be written, and a link to one.
func realPath(dir, path string) string {
	resolved, rest := splitRoot(absolute(dir, path))
	for links := 0; rest != ""; {
		var name string
		name, rest, _ = strings.Cut(rest, separator)
		next := filepath.Join(resolved, name)
		target, err := os.Readlink(next)
		if err != nil || links == maxLinksFollowed {
			resolved = next
			continue
		}
		links++
		if filepath.IsAbs(target) {
			resolved, target = splitRoot(target)
		}
		rest = target + separator + rest
	}
	return resolved
}

func splitRoot(path string) (root, rest string) {
	volume := filepath.VolumeName(path)
	return volume + separator, path[len(volume):]
}
