// Package secret holds the values that Parley gives to others on an admin's behalf, and shows to nobody.
package secret

import (
	"iter"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/redact"
	"github.com/parley/parley/domain/table"
)

const (
	maxSecrets    = 1000
	maxValueBytes = 16 << 10
)

// Value is the request to set a secret.
type Value struct {
	Value string `json:"value" required:"true" doc:"From 4 bytes to 16 KiB."`
}

// Set records a secret, which replaces any of that name.
type Set struct {
	Name  string        `json:"name"`
	Value access.Sealed `json:"value"`
}

// Removed ends a secret.
type Removed struct {
	Name string `json:"name"`
}

func (f Set) Header() event.Envelope {
	return event.Envelope{Type: "parley.secret.set.v1", Subject: f.Name}
}

func (f Removed) Header() event.Envelope {
	return event.Envelope{Type: "parley.secret.removed.v1", Subject: f.Name}
}

// Stored is a secret, and who set it last.
type Stored struct {
	Set   Set
	SetBy event.Actor
	SetAt time.Time
}

// Store is every secret.
type Store struct{ ByName table.Table[Stored] }

// Evolve applies one event.
func (s Store) Evolve(e event.Event) Store {
	switch fact := e.Fact.(type) {
	case Set:
		s.ByName = s.ByName.With(fact.Name, Stored{fact, e.Actor, e.Recorded})
	case Removed:
		s.ByName = s.ByName.Without(fact.Name)
	}
	return s
}

// After yields the secrets whose names sort after the given one.
func (s Store) After(name string) iter.Seq[Stored] { return s.ByName.After(name) }

// Has reports whether there is a secret of that name.
func (s Store) Has(name string) bool {
	_, exists := s.ByName.Get(name)
	return exists
}

// Sealed returns the secret of that name.
func (s Store) Sealed(name string) (access.Sealed, error) {
	stored, exists := s.ByName.Get(name)
	if !exists {
		return access.Sealed{}, fault.NotFound.New("there is no secret %.120q; set it with 'parley secrets set'", name)
	}
	return stored.Set.Value, nil
}

// Put decides on a secret.
func (s Store) Put(name, value string, seal func(string) access.Sealed) ([]event.Fact, error) {
	if err := access.CheckName("name", name); err != nil {
		return nil, err
	}
	switch {
	case len(value) < redact.MinStruck || len(value) > maxValueBytes:
		return nil, fault.InvalidField.At("value", "must be from %d to %d bytes long; a shorter one could not be struck from results", redact.MinStruck, maxValueBytes)
	case strings.ContainsRune(value, 0):
		return nil, fault.InvalidField.At("value", "must not contain a NUL")
	case !s.Has(name) && s.ByName.Len() >= maxSecrets:
		return nil, fault.LimitReached.New("there are %d secrets already", maxSecrets)
	default:
		return []event.Fact{Set{name, seal(value)}}, nil
	}
}

// lead is what may come before a secret in one value: the name of an option or a header, and a scheme.
const lead = `((?:([\w-]+)(?:=|: ))?(?:(?:Bearer|Basic|Token) )?)`

var (
	reference = regexp.MustCompile(`^` + lead + `secret:([\w:-]+)$`)
	led       = regexp.MustCompile(`(?s)^` + lead + `(.*)$`)
)

// Reference returns the text that stands for a secret.
func Reference(name string) string { return "secret:" + name }

// NamedIn finds the secret that a value stands for, and what comes before it, as in "Bearer secret:NAME" or "--key=secret:NAME".
func NamedIn(value string) (before, name string, found bool) {
	parts := reference.FindStringSubmatch(value)
	if parts == nil {
		return "", "", false
	}
	return parts[1], parts[3], true
}

var nearReference = regexp.MustCompile(`(?i)(^|[\s=])secrets?: ?[\w-]+\s*$`)

// CheckReference refuses a value that is surely meant to name a secret, and would be sent as it is written.
func CheckReference(field, value string) error {
	if _, _, isNamed := NamedIn(value); isNamed || !nearReference.MatchString(value) {
		return nil
	}
	return fault.InvalidField.At(field, "names no secret; write just secret:NAME, or put Bearer, Basic, Token or --option= before it, and keep any other prefix in the secret itself")
}

var (
	telling       = regexp.MustCompile(`(?i)key|token|secret|passw|credential|auth|cookie|dsn|(^|[_-])pat$`)
	namesPassword = regexp.MustCompile(`(?i)(password|passwd|secret|token|api[_-]?key|authorization|(^|[_-])(pwd|pass))$`)
)

// LooksSecret reports whether a header, a variable or an option of that name and value is likely a credential.
func LooksSecret(name, value string) bool {
	var inspection redact.Inspection
	inspection.Strike(value)
	// A name alone would also take USE_AUTH=true and MAX_TOKENS=4096, which would then be struck from every result.
	const minKeyBytes = 12
	isPassword := namesPassword.MatchString(name) && len(value) >= redact.MinStruck && !slices.Contains([]string{"true", "false", "none"}, strings.ToLower(value))
	return isPassword || telling.MatchString(name) && len(value) >= minKeyBytes || passwordOf(value) != "" || len(inspection.Findings) > 0
}

// Parts returns a secret, and what would be as good as the whole: the token after a scheme, and the password of a URL.
func Parts(value string) []string {
	parts := []string{value, passwordOf(value)}
	if words := strings.Fields(value); len(words) == 2 {
		parts = append(parts, words[1])
	}
	return parts
}

func passwordOf(value string) string {
	parsed, err := url.Parse(value)
	if err != nil {
		return ""
	}
	password, _ := parsed.User.Password()
	return password
}

// InArgument finds what looks like a credential in the argument of a command, which follows the one before.
func InArgument(previous, argument string) (before, value string, found bool) {
	if _, _, isNamed := NamedIn(argument); isNamed {
		return "", "", false
	}
	parts := led.FindStringSubmatch(argument)
	name := parts[2]
	if name == "" && strings.HasPrefix(previous, "-") && !strings.Contains(previous, "=") && !strings.HasPrefix(argument, "-") {
		name = previous
	}
	// A name that is only telling will not do here, since options such as --auth-mode and --key-file are common.
	if !namesPassword.MatchString(name) && !strings.HasSuffix(strings.ToLower(name), "key") {
		name = ""
	}
	// A path only says where a credential is.
	isPath := strings.HasPrefix(parts[3], "/") && strings.Contains(parts[3], ".")
	return parts[1], parts[3], LooksSecret(name, parts[3]) && !isPath
}
