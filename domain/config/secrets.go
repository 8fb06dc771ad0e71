package config

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/gateway"
	"github.com/parley/parley/domain/notice"
	"github.com/parley/parley/domain/secret"
)

// A file holds no secret. In its place it has secret:NAME, or (sealed) for whatever the mesh has there.

const advice = "store it with 'parley secrets set NAME', and write secret:NAME"

func errInTheClear(field string) error {
	return fault.InvalidField.At(field, "looks like a credential, which a file must not hold; %s", advice)
}

func errNothingSealed(field string) error {
	return fault.InvalidField.At(field, "is %s, and this mesh has no such value to keep; %s", gateway.Sealed, advice)
}

// secret returns the value that a file's text stands for.
func (m *Mesh) secret(field, text, current string) (string, error) {
	name, isNamed := strings.CutPrefix(text, secret.Reference(""))
	switch {
	case text == "":
		return "", nil
	case text == gateway.Sealed && current != "":
		return current, nil
	case text == gateway.Sealed:
		return "", errNothingSealed(field)
	case !isNamed:
		return "", errInTheClear(field)
	}
	sealed, err := m.Secrets.Sealed(name)
	if err != nil {
		return "", fault.InvalidField.At(field, "%s", err)
	}
	return m.Vault.Open(sealed)
}

// url is secret for a URL, which may also be written out if it has no key in it.
func (m *Mesh) url(text, current string) (string, error) {
	hasDigit := func(part string) bool { return strings.ContainsAny(part, "0123456789") }
	switch {
	case strings.HasPrefix(text, secret.Reference("")):
		return m.secret("url", text, current)
	case current != "" && text == sealedURL(current):
		return current, nil
	case strings.HasSuffix(text, gateway.Sealed):
		return "", errNothingSealed("url")
	case slices.ContainsFunc(notice.KeysIn(text), hasDigit):
		return "", errInTheClear("url")
	default:
		return text, nil
	}
}

func sealedURL(url string) string {
	return strings.TrimSuffix(notice.Origin(url), "/") + "/" + gateway.Sealed
}

// concealer puts names in the place of secrets, and lists the values that have none.
type concealer struct {
	nameOf map[string]string
	// entry is the path of the one at hand.
	entry  string
	sealed []string
}

func newConcealer(m *Mesh) (*concealer, error) {
	c := &concealer{nameOf: map[string]string{}}
	for stored := range m.Secrets.After("") {
		value, err := m.Vault.Open(stored.Set.Value)
		if err != nil {
			return nil, err
		}
		if c.nameOf[value] == "" {
			c.nameOf[value] = stored.Set.Name
		}
	}
	return c, nil
}

func (c *concealer) seal(field string) string {
	c.sealed = append(c.sealed, c.entry+"."+field)
	return gateway.Sealed
}

func (c *concealer) secret(field, value string) string {
	switch {
	case value == "":
		return ""
	case c.nameOf[value] != "":
		return secret.Reference(c.nameOf[value])
	default:
		return c.seal(field)
	}
}

// commonURL has only words in its path that no provider would take for a key.
var commonURL = regexp.MustCompile(`^https?://[^/?#@]+(/(mcp|api|http|sse|hooks?|webhooks?|parley|v\d))*/?$`)

func (c *concealer) url(url string) string {
	switch {
	case c.nameOf[url] != "":
		return secret.Reference(c.nameOf[url])
	case url == "" || commonURL.MatchString(url):
		return url
	default:
		c.seal("url")
		return sealedURL(url)
	}
}

// values seals all the headers or variables but those that name a secret.
func (c *concealer) values(field string, values map[string]string) map[string]string {
	shown := maps.Clone(values)
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if _, _, isNamed := secret.NamedIn(values[name]); !isNamed {
			shown[name] = c.seal(field + "." + name)
		}
	}
	return shown
}
