package erasure

import (
	"bytes"
	"encoding/binary"
	"net/url"
	"regexp"
	"strings"
	"unicode/utf16"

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
		if lower := string(fold([]byte(spelling))); !seen[lower] {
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
		lower := fold(content)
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

// fold goes through upper case, so that a letter with two lower cases, such as sigma, has one.
func fold(text []byte) []byte { return bytes.ToLower(bytes.ToUpper(text)) }

// InBinary is In for data that may also be text in Latin-1, or in UTF-16 of either byte order.
func (t Text) InBinary(data []byte) bool {
	latin := make([]rune, len(data))
	for i, b := range data {
		latin[i] = rune(b)
	}
	if t.In(data) || t.In([]byte(string(latin))) {
		return true
	}
	units := make([]uint16, len(data)/2)
	for _, order := range []binary.ByteOrder{binary.LittleEndian, binary.BigEndian} {
		for i := range units {
			units[i] = order.Uint16(data[2*i:])
		}
		if t.In([]byte(string(utf16.Decode(units)))) {
			return true
		}
	}
	return false
}

func unescape(run []byte) []byte {
	var text string
	_ = codec.DecodeLax([]byte(`"`+string(run)+`"`), &text) // Any run of escapes is a string.
	return []byte(text)
}
