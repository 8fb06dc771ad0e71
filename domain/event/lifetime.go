package event

import (
	"time"

	"github.com/parley/parley/domain/fault"
)

// Lifetime is the part of a request that says when something ends.
type Lifetime struct {
	TTL       string     `json:"ttl,omitzero" doc:"How long from now, such as 90s or 720h."`
	ExpiresAt *time.Time `json:"expires_at,omitzero" nullable:"false" doc:"The same as a point in time."`
}

// End resolves the lifetime. It returns the zero time when none was given.
func (l Lifetime) End(now time.Time) (time.Time, error) {
	switch {
	case l.ExpiresAt == nil && l.TTL == "":
		return time.Time{}, nil
	case l.ExpiresAt == nil:
	case l.TTL != "":
		return time.Time{}, fault.InvalidField.At("ttl", "give ttl or expires_at, not both")
	case !storable(*l.ExpiresAt):
		return time.Time{}, fault.InvalidField.At("expires_at", "must lie in the years 2 to 9999")
	default:
		return l.ExpiresAt.UTC(), nil
	}
	ttl, err := time.ParseDuration(l.TTL)
	if err != nil || ttl <= 0 {
		return time.Time{}, fault.InvalidField.At("ttl", "%.40q is not a positive duration such as 90s or 720h", l.TTL)
	}
	return now.Add(ttl), nil
}

// Field is the field that gave the lifetime.
func (l Lifetime) Field() string {
	if l.ExpiresAt != nil {
		return "expires_at"
	}
	return "ttl"
}

// storable leaves out what RFC 3339 cannot spell in UTC, and Go's zero time, which means "none".
func storable(t time.Time) bool { return t.UTC().Year() > 1 && t.UTC().Year() <= 9999 }

// ParseSpan reads a field that holds a duration from least to most. An empty one gives the fallback.
func ParseSpan(field, text string, fallback, least, most time.Duration) (time.Duration, error) {
	if text == "" {
		return fallback, nil
	}
	span, err := time.ParseDuration(text)
	if err != nil || span < least || span > most {
		return 0, fault.InvalidField.At(field, "%.40q is not a duration from %s to %.0fh, such as 90s or 10m", text, least, most.Hours())
	}
	return span, nil
}

// BackOff is the pause after that many failures: first, doubling each time up to most.
func BackOff(failures int, first, most time.Duration) time.Duration {
	pause := first
	for ; failures > 1 && pause < most; failures-- {
		pause *= 2
	}
	return min(pause, most)
}
