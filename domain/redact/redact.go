// Package redact takes things out of JSON: the values of named fields, known secrets, and what looks like a card number or a key.
// All else keeps its digits, its order and its escapes.
package redact

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/parley/parley/domain/codec"
)

// Blank stands where something was taken out.
const Blank = "[REDACTED]"

// MinStruck is the length of the shortest text that is struck. A shorter one would be found everywhere.
const MinStruck = 4

// Fields blanks the members with those names, in any letter case and at any depth, also where JSON is held in a string.
// It returns the strings and numbers that were in them too.
func Fields(value codec.Raw, names []string) (_ codec.Raw, taken []string) {
	if len(names) == 0 {
		return value, nil
	}
	b := blanker{names: names}
	return b.fields(value), b.taken
}

type blanker struct{ names, taken []string }

func (b *blanker) fields(value codec.Raw) codec.Raw {
	return rewrite(value, b.within, func(name string) bool {
		return slices.ContainsFunc(b.names, func(wanted string) bool { return strings.EqualFold(wanted, name) })
	}, func(member codec.Raw) { b.taken = append(b.taken, scalarsOf(member)...) })
}

func (b *blanker) within(text string) string {
	inner := codec.Raw(text)
	if kind := inner.Kind(); kind != '{' && kind != '[' || !inner.IsValid(lax) {
		return text
	}
	return string(b.fields(inner))
}

var lax = jsontext.AllowDuplicateNames(true)

// Text passes each string and number of a valid value through replace. A number that it changes becomes a string.
func Text(value codec.Raw, replace func(string) string) codec.Raw {
	return rewrite(value, replace, nil, nil)
}

// rewrite copies a valid value, but for what replace changes, and for the members that picks names, which took is shown.
func rewrite(value codec.Raw, replace func(string) string, picks func(name string) bool, took func(codec.Raw)) codec.Raw {
	var (
		in        = jsontext.NewDecoder(bytes.NewBuffer(value), lax)
		rewritten []byte
		copied    int
	)
	substitute := func(old codec.Raw, text string) {
		end := int(in.InputOffset())
		rewritten = append(append(rewritten, value[copied:end-len(old)]...), codec.Quote(text)...)
		copied = end
	}
	for {
		if kind := in.PeekKind(); kind != '"' && kind != '0' {
			if _, err := in.ReadToken(); err != nil {
				break
			}
			continue
		}
		scalar, err := in.ReadValue()
		if err != nil {
			break
		}
		text := textOf(scalar)
		container, length := in.StackIndex(in.StackDepth())
		isName := container == '{' && length%2 == 1
		if replaced := replace(text); replaced != text && isName {
			// Two names may come out the same, and an object cannot have one twice.
			substitute(scalar, fmt.Sprint(replaced, " ", length/2+1))
		} else if replaced != text {
			substitute(scalar, replaced)
		}
		if picks == nil || !isName || !picks(text) {
			continue
		}
		member, err := in.ReadValue()
		if err != nil {
			break
		}
		took(member)
		substitute(member, Blank)
	}
	if rewritten == nil {
		return value
	}
	return append(rewritten, value[copied:]...)
}

func textOf(scalar codec.Raw) string {
	if scalar.Kind() == '0' {
		return string(scalar)
	}
	text, _ := jsontext.AppendUnquote(nil, scalar) // The decoder has checked it.
	return string(text)
}

// scalarsOf returns the strings and numbers in a value, without the names of its members.
func scalarsOf(value codec.Raw) (texts []string) {
	in := jsontext.NewDecoder(bytes.NewBuffer(value), lax)
	for token, err := in.ReadToken(); err == nil; token, err = in.ReadToken() {
		container, length := in.StackIndex(in.StackDepth())
		isName := container == '{' && length%2 == 1
		if token.Kind() == '0' || token.Kind() == '"' && !isName {
			texts = append(texts, token.String())
		}
	}
	return texts
}

// Striker returns a function that blanks the secrets in text, as they are and as JSON, a URL or base64 would spell them.
func Striker(secrets []string) func(string) string {
	var spellings []string
	for _, secret := range secrets {
		if len(secret) < MinStruck {
			continue
		}
		quoted := codec.Quote(secret)
		spellings = append(spellings, secret, string(quoted[1:len(quoted)-1]), url.QueryEscape(secret), url.PathEscape(secret),
			base64.RawStdEncoding.EncodeToString([]byte(secret)), base64.RawURLEncoding.EncodeToString([]byte(secret)))
	}
	// The longest go first, so that a secret which begins with another is struck whole.
	slices.SortFunc(spellings, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	var pairs []string
	for _, spelling := range slices.Compact(spellings) {
		pairs = append(pairs, spelling, Blank)
	}
	return strings.NewReplacer(pairs...).Replace
}
