package config

import (
	"maps"
	"net/url"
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
	switch {
	case strings.HasPrefix(text, secret.Reference("")):
		return m.secret("url", text, current)
	case current != "" && (text == gateway.Sealed || text == sealedURL(current)):
		return current, nil
	case strings.HasSuffix(text, gateway.Sealed):
		return "", errNothingSealed("url")
	case holdsKey(text):
		return "", errInTheClear("url")
	default:
		return text, nil
	}
}

// plainWords is a part of a path such as workspace-prod-2024.
var plainWords = regexp.MustCompile(`^([a-z]{1,15}|\d{1,4})([-_.]([a-z]{1,15}\d?|\d{1,4}))*$`)

func holdsKey(text string) bool {
	parsed, err := url.Parse(text)
	if err != nil {
		return false // It is refused for that.
	}
	for name, values := range parsed.Query() {
		if secret.LooksSecret(name, values[0]) {
			return true
		}
	}
	return slices.ContainsFunc(notice.KeysIn(text), func(part string) bool { return part != "" && !plainWords.MatchString(part) })
}

func sealedURL(whole string) string {
	return strings.TrimSuffix(notice.Origin(whole), "/") + "/" + gateway.Sealed
}

// concealer puts names in the place of secrets, and lists the values that have none.
type concealer struct {
	nameOf map[string]string
	// written has the values that the file at hand spells out, which are no secret from whoever has sent it.
	written map[string]bool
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

func (c Config) written() map[string]bool {
	values := map[string]bool{}
	for _, server := range c.Servers {
		values[server.URL] = true
		for _, given := range []map[string]string{server.Headers, server.Env} {
			for _, value := range given {
				values[value] = true
			}
		}
	}
	for _, channel := range c.Channels {
		values[channel.URL] = true
	}
	return values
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

func (c *concealer) url(whole string) string {
	switch {
	case c.written[whole]:
		return whole
	case c.nameOf[whole] != "":
		return secret.Reference(c.nameOf[whole])
	case whole == "" || commonURL.MatchString(whole):
		return whole
	default:
		c.seal("url")
		return sealedURL(whole)
	}
}

// values seals all the headers or variables but those that name a secret.
func (c *concealer) values(field string, values map[string]string) map[string]string {
	shown := maps.Clone(values)
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if _, _, isNamed := secret.NamedIn(values[name]); !isNamed && !c.written[values[name]] {
			shown[name] = c.seal(field + "." + name)
		}
	}
	return shown
}
