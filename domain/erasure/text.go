package erasure

import (
	"bytes"
	"net/url"
	"regexp"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/parley/parley/domain/codec"
)

// maxEscaping is how many times over a text may be escaped, as in JSON inside a prompt inside JSON.
const maxEscaping = 4

// escapes matches a run of JSON's, so that the halves of a surrogate pair stay together.
var escapes = regexp.MustCompile(`(\\u[0-9a-fA-F]{4}|\\["\\/bfnrt])+`)

// Text is what an erasure searches for, in each of the spellings that it may have.
type Text struct{ spellings [][]byte }

// NewText prepares a search. White space around the text does not count.
func NewText(text string) Text {
	text = strings.TrimSpace(text)
	var t Text
	seen := map[string]bool{}
	for _, spelling := range []string{text, norm.NFC.String(text), norm.NFD.String(text), url.QueryEscape(text), url.PathEscape(text)} {
		if lower := strings.ToLower(spelling); !seen[lower] {
			seen[lower] = true
			t.spellings = append(t.spellings, []byte(lower))
		}
	}
	return t
}

// Longest is the most bytes that the text takes, unescaped.
func (t Text) Longest() (size int) {
	for _, spelling := range t.spellings {
		size = max(size, len(spelling))
	}
	return size
}

// In reports whether content has the text, in any letter case and however JSON has escaped it.
func (t Text) In(content []byte) bool {
	for range maxEscaping + 1 {
		lower := bytes.ToLower(content)
		for _, spelling := range t.spellings {
			if bytes.Contains(lower, spelling) {
				return true
			}
		}
		if bytes.IndexByte(content, '\\') < 0 {
			break
		}
		content = escapes.ReplaceAllFunc(content, unescape)
	}
	return false
}

func unescape(run []byte) []byte {
	var text string
	_ = codec.DecodeLax([]byte(`"`+string(run)+`"`), &text) // Any run of escapes is a string.
	return []byte(text)
}
