package trigger

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/call"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/function"
	"github.com/parley/parley/domain/trust"
)

const (
	defaultTimeout = "24h"
	maxEventTypes  = 100
	maxSecretBytes = 1024
)

var headerName = regexp.MustCompile(`^[A-Za-z0-9_-]{0,100}$`)

// Settings is what a trigger listens for and what it does then.
type Settings struct {
	Source     Source                `json:"source,omitzero" enum:"bearer,cron,github,gitlab,hmac,linear,shopify,slack,standard,stripe"`
	Name       string                `json:"name,omitzero"`
	Target     string                `json:"target,omitzero" doc:"agent.function for a call, or a capability for a message."`
	EventTypes []string              `json:"event_types,omitzero" doc:"Each matches itself and its family: issues matches issues.opened. All match by default."`
	Trust      trust.Level           `json:"trust,omitzero" doc:"What its calls and messages carry. By default semi_trusted_customer, or for cron trusted_internal_unsigned."`
	Timeout    string                `json:"timeout,omitzero" doc:"Of its calls; 24h by default."`
	Retry      *function.RetryPolicy `json:"retry,omitzero" nullable:"false" doc:"Of its calls, in place of the function's."`
	Schedule   string                `json:"schedule,omitzero" example:"0 9 * * MON-FRI" doc:"For cron."`
	Timezone   string                `json:"timezone,omitzero" example:"Europe/Berlin" doc:"For cron; UTC by default."`
	Format     Format                `json:"format,omitzero" doc:"For hmac and bearer."`
}

// Definition asks for a trigger.
type Definition struct {
	Settings
	Secret string `json:"secret,omitzero" doc:"It can be given later. For github, gitlab, hmac and bearer one is made if it is left out."`
}

// AsksForSecret reports whether the provider takes a secret of our choosing.
func (s Settings) AsksForSecret() bool { return sources[s.Source].asksForSecret }

// Calls reports whether the target is a function, and not a capability.
func (s Settings) Calls() bool { return strings.Contains(s.Target, ".") }

// over returns old with whatever s gives.
func (s Settings) over(old Settings) Settings {
	if s.EventTypes == nil {
		s.EventTypes = old.EventTypes
	}
	return Settings{
		Source:     cmp.Or(s.Source, old.Source),
		Name:       cmp.Or(s.Name, old.Name),
		Target:     cmp.Or(s.Target, old.Target),
		EventTypes: s.EventTypes,
		Trust:      cmp.Or(s.Trust, old.Trust),
		Timeout:    cmp.Or(s.Timeout, old.Timeout),
		Retry:      cmp.Or(s.Retry, old.Retry),
		Schedule:   cmp.Or(s.Schedule, old.Schedule),
		Timezone:   cmp.Or(s.Timezone, old.Timezone),
		Format:     cmp.Or(s.Format, old.Format),
	}
}

// checked returns the settings with their defaults.
func (s Settings) checked() (Settings, error) {
	if err := s.checkSource(); err != nil {
		return s, err
	}
	defaults := Settings{EventTypes: []string{}, Trust: trust.Customer, Timeout: defaultTimeout}
	if s.Source == Cron {
		defaults.Trust = trust.Internal
	}
	s = s.over(defaults)
	if err := s.checkTarget(); err != nil {
		return s, err
	}
	if err := s.checkTimes(); err != nil {
		return s, err
	}
	return s, fault.First(
		s.Trust.Check(),
		event.CheckLine("name", s.Name, maxLabelBytes),
		checkEventTypes(s.EventTypes),
		fault.Within("format", s.Format.check()),
	)
}

func (s Settings) checkTimes() error {
	timeout, err := event.ParseSpan("timeout", s.Timeout, 0, time.Millisecond, call.MaxTimeout)
	if err != nil {
		return err
	}
	if err := s.Retry.Check(); err != nil {
		return fault.Within("retry", err)
	}
	if pauses := s.Retry.AllPauses(s.Retry.Attempts()); pauses >= timeout {
		return fault.InvalidField.At("timeout", "is %s, but the pauses between the retries alone take %s", s.Timeout, pauses)
	}
	if s.Retry != nil && !s.Calls() {
		return fault.InvalidField.At("retry", "is only for a target that is a function")
	}
	return nil
}

// checkSource refuses an unknown source, and settings that the source has no use for.
func (s Settings) checkSource() error {
	_, known := sources[s.Source]
	switch {
	case !known:
		return fault.InvalidField.At("source", "%.40q is not one of %s", s.Source, fault.List(Sources()))
	case s.Format != Format{} && s.Source != HMAC && s.Source != Bearer:
		return fault.InvalidField.At("format", "is only for the sources hmac and bearer")
	case s.Source == Cron:
		_, err := s.Timetable()
		return err
	case s.Schedule+s.Timezone != "":
		return fault.InvalidField.At("schedule", "is only for the source cron")
	default:
		return nil
	}
}

func (s Settings) checkTarget() error {
	if !s.Calls() {
		return access.CheckName("target", s.Target)
	}
	_, _, err := function.ParseTarget(s.Target)
	return err
}

func checkEventTypes(types []string) error {
	if len(types) > maxEventTypes {
		return fault.InvalidField.At("event_types", "there are %d; the limit is %d", len(types), maxEventTypes)
	}
	for i, kind := range types {
		field := "event_types." + strconv.Itoa(i)
		if family := strings.TrimSuffix(kind, ".*"); kind != "*" && (family == "" || strings.Contains(family, "*")) {
			return fault.InvalidField.At(field, "%.80q is not like issues.opened, issues, issues.* or *", kind)
		}
		if err := event.CheckLine(field, kind, maxLabelBytes); err != nil {
			return err
		}
	}
	return nil
}

func (f Format) check() error {
	for _, name := range []string{f.SignatureHeader, f.TimestampHeader, f.IDHeader, f.EventTypeHeader} {
		if !headerName.MatchString(name) {
			return fault.InvalidField.New("%.120q is not the name of a header", name)
		}
	}
	if !slices.Contains([]Encoding{"", Hex, Base64}, f.Encoding) {
		return fault.InvalidField.At("encoding", "%.40q is not hex or base64", f.Encoding)
	}
	return event.CheckLine("signature_prefix", f.SignaturePrefix, maxLabelBytes)
}

func (s Settings) checkSecret(secret string) error {
	_, errNotBase64 := standardKey(secret)
	switch {
	case secret == "":
		return nil
	case s.Source == Cron:
		return fault.InvalidField.At("secret", "a cron trigger has none")
	case secret != strings.TrimSpace(secret):
		return fault.InvalidField.At("secret", "begins or ends with white space")
	case s.source().schemes[0].base64Key && errNotBase64 != nil:
		return fault.InvalidField.At("secret", "must be whsec_ and base64, as the provider shows it")
	default:
		return event.CheckLine("secret", secret, maxSecretBytes)
	}
}

// takes reports whether the filter lets an event type through.
func (s Settings) takes(kind string) bool {
	if greeting := sources[s.Source].greeting; kind == greeting && greeting != "" {
		return slices.Contains(s.EventTypes, kind)
	}
	return len(s.EventTypes) == 0 || slices.ContainsFunc(s.EventTypes, func(pattern string) bool {
		family := strings.TrimSuffix(pattern, ".*")
		if sources[s.Source].lowerKind {
			family = strings.ToLower(family)
		}
		return pattern == "*" || kind == family || strings.HasPrefix(kind, family+".") || strings.HasPrefix(kind, family+"/")
	})
}
