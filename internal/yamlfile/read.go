// Package yamlfile reads and writes YAML that people keep. It walks the nodes itself,
// so that an error has its line and the path of its key, and names none of Go's types.
package yamlfile

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/internal/textfile"
)

// ErrEmpty is for a file with nothing but comments.
var ErrEmpty = errors.New("is empty")

// Place is a node with its path, such as secrets.2.
type Place struct {
	*yaml.Node
	Path string
}

// IsNull reports whether the key has no value.
func (p Place) IsNull() bool { return p.Kind == yaml.ScalarNode && p.ShortTag() == "!!null" }

// Reader walks one document, and keeps the first refusal.
type Reader struct {
	Root Place
	// Lines has the line of each path that has been entered.
	Lines map[string]int
	Err   error
}

// Parse takes one document, in any encoding and with any line ends that textfile knows.
func Parse(content []byte) (*Reader, error) {
	text, err := textfile.ReadAll(bytes.NewReader(content))
	if err != nil {
		return nil, err
	}
	text = textfile.WithLF(text)
	var document, further yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	switch err := decoder.Decode(&document); {
	case errors.Is(err, io.EOF):
		return nil, ErrEmpty
	case err != nil:
		return nil, errors.New(cmp.Or(pastedMark(text), strings.TrimPrefix(err.Error(), "yaml: ")))
	}
	for {
		err := decoder.Decode(&further)
		if errors.Is(err, io.EOF) {
			return &Reader{Root: Place{Node: document.Content[0]}, Lines: map[string]int{}}, nil
		}
		if err != nil || !(Place{Node: further.Content[0]}).IsNull() {
			return nil, errors.New("has more than one document")
		}
	}
}

// starredValue is such as a schedule, which YAML takes for an alias or refuses.
var starredValue = regexp.MustCompile(`^\s*(- |[\w.-]+: +)[*@]`)

// pastedMark names what an editor or a web page has put in, which the library's errors do not.
func pastedMark(text []byte) string {
	for i, line := range strings.Split(string(text), "\n") {
		switch {
		case strings.HasPrefix(strings.TrimLeft(line, " "), "\t"):
			return fmt.Sprintf("line %d: is indented with a tab; use spaces", i+1)
		case strings.HasPrefix(line, "```"):
			return fmt.Sprintf("line %d: is a Markdown fence; take it out", i+1)
		case starredValue.MatchString(line):
			return fmt.Sprintf("line %d: has a value that begins with * or @; put it in quotation marks", i+1)
		case strings.Contains(line, "\u00a0"):
			return fmt.Sprintf("line %d: has a no-break space; use a plain one", i+1)
		}
	}
	return ""
}

// Line returns that of a path, or of the nearest one above it. It is 0 if the file has neither.
func (r *Reader) Line(path string) int {
	for r.Lines[path] == 0 && strings.Contains(path, ".") {
		path = path[:strings.LastIndex(path, ".")]
	}
	return r.Lines[path]
}

// Text takes a number as it is written, so that 1.10 is not 1.1.
func (r *Reader) Text(at Place) string {
	if !r.is(at, yaml.ScalarNode, "text; quote it if it has a colon or a bracket") {
		return ""
	}
	return at.Value
}

// Bool takes YAML's words for true and false.
func (r *Reader) Bool(at Place) (value bool) {
	if r.is(at, yaml.ScalarNode, "true or false") && at.Decode(&value) != nil {
		r.Refuse(at, "must be true or false")
	}
	return value
}

// Items reads a list.
func (r *Reader) Items(at Place, read func(Place)) {
	if !r.is(at, yaml.SequenceNode, "a list, as in [a, b]") {
		return
	}
	for i, node := range at.Content {
		read(r.enter(at, strconv.Itoa(i), node, node.Line))
	}
}

// Fields reads a mapping whose keys are known.
func (r *Reader) Fields(at Place, readers map[string]func(Place)) {
	r.Members(at, func(key string, p Place) {
		if read := readers[key]; read != nil {
			read(p)
		} else {
			r.Refuse(p, "is an unknown key; the keys are %s", fault.List(slices.Sorted(maps.Keys(readers))))
		}
	})
}

// Members reads a mapping with any keys.
func (r *Reader) Members(at Place, read func(key string, value Place)) {
	if !r.is(at, yaml.MappingNode, "keys with values, each as key: value") {
		return
	}
	seen := map[string]bool{}
	for pair := range slices.Chunk(at.Content, 2) {
		key := pair[0].Value
		value := r.enter(at, fmt.Sprintf("%.200s", key), pair[1], pair[0].Line)
		switch {
		case pair[0].Kind != yaml.ScalarNode:
			r.Refuse(value, "has a key that is not text")
		case seen[key]:
			r.Refuse(value, "is there twice")
		}
		if r.Err != nil {
			return
		}
		seen[key] = true
		read(key, value)
	}
}

func (r *Reader) enter(parent Place, key string, node *yaml.Node, line int) Place {
	child := Place{node, strings.TrimPrefix(parent.Path+"."+key, ".")}
	if r.Err == nil {
		r.Lines[child.Path] = line
	}
	return child
}

// is reports whether there is a value of that kind. A key without a value counts as left out.
func (r *Reader) is(at Place, kind yaml.Kind, wanted string) bool {
	switch {
	case at.Kind == yaml.AliasNode:
		r.Refuse(at, "is an alias; write the value out")
	case at.IsNull():
	case at.Kind != kind:
		r.Refuse(at, "must be %s", wanted)
	default:
		return true
	}
	return false
}

// Refuse notes what is wrong, unless something else already is.
func (r *Reader) Refuse(at Place, format string, args ...any) {
	if r.Err == nil {
		r.Err = fault.InvalidField.At(at.Path, format, args...)
	}
}
