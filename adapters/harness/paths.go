package harness

import (
	"os"
	"path/filepath"
	"strings"
)

const (
	// maxLinksFollowed ends a loop of links.
	maxLinksFollowed = 40
	separator        = string(filepath.Separator)
)

// realPath follows links, so that a rule about a folder cannot be met by a link in it.
// Unlike filepath.EvalSymlinks it takes a path that is yet to be written, and a link to one.
func realPath(dir, path string) string {
	if !filepath.IsAbs(path) {
		path = filepath.Join(dir, path)
	}
	resolved, rest := splitRoot(filepath.Clean(path))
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

func splitRoot(absolute string) (root, rest string) {
	volume := filepath.VolumeName(absolute)
	return volume + separator, absolute[len(volume):]
}
