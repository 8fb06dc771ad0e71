package login

import (
	"strings"
	"time"
	"unicode"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
)

const (
	// maxSubjectBytes is OpenID Connect's own limit.
	maxSubjectBytes = 255
	maxNameBytes    = 200
)

// Claims are what the provider says of a person.
type Claims struct {
	access.Identity
	Name string
	// Groups have the provider's names.
	Groups []string
	// IssuedAt and ExpiresAt are those of the token that had the claims.
	IssuedAt, ExpiresAt time.Time
}

// Person returns whom the claims describe, or refuses one who gets nothing in this mesh.
func (m Mapping) Person(c Claims) (access.Person, error) {
	if c.Subject == "" {
		return access.Person{}, fault.Unauthenticated.New("the provider's token names no subject")
	}
	if flaw := event.TextFlaw(c.Subject, maxSubjectBytes); flaw != "" {
		return access.Person{}, fault.Unauthenticated.New("the subject of the provider's token %s", flaw)
	}
	grant, err := m.Grant(c.Groups, "")
	if err != nil {
		return access.Person{}, err
	}
	return access.Person{Identity: c.Identity, Name: keyName(c.Name), Role: grant.Role, Groups: grant.Groups}, nil
}

// keyName makes any name fit for a key, since nobody should be kept out for what they are called.
func keyName(name string) string {
	words := strings.FieldsFunc(name, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) })
	for i, word := range words {
		words[i] = strings.ToValidUTF8(word, "?")
	}
	name = strings.Join(words, " ")
	return strings.ToValidUTF8(name[:min(len(name), maxNameBytes)], "")
}

// OfAccessToken returns the login that one of the provider's access tokens stands for. It cannot be renewed, and ends maxAge after the token's issue at the latest.
func OfAccessToken(id string, grant Grant, c Claims, maxAge time.Duration, now time.Time) (Login, error) {
	if now.Sub(c.IssuedAt) >= maxAge {
		return Login{}, fault.Unauthenticated.New("the access token was issued over %s ago, so its groups may have changed; get a new one", maxAge)
	}
	checkedAt := earlier(c.IssuedAt, now)
	return Login{ID: id, Grant: grant, CheckedAt: checkedAt, ExpiresAt: earlier(c.ExpiresAt, checkedAt.Add(maxAge))}, nil
}

func earlier(a, b time.Time) time.Time {
	if a.Before(b) {
		return a.UTC()
	}
	return b.UTC()
}
