package event

import (
	"time"

	"github.com/parley/parley/domain/fault"
)

// Lifetime is the part of a request that says when something ends.
type Lifetime struct {
	TTL       string    `json:"ttl,omitzero" doc:"How long from now, such as 90s or 720h."`
	ExpiresAt time.Time `json:"expires_at,omitzero" doc:"The same as a point in time."`
}

// End resolves the lifetime. It returns the zero time when none was given.
func (l Lifetime) End(now time.Time) (time.Time, error) {
	if l.TTL == "" {
		end := l.ExpiresAt.UTC()
		if year := end.Year(); year < 0 || year > 9999 {
			return time.Time{}, fault.InvalidField.At("expires_at", "must lie in the years 0 to 9999")
		}
		return end, nil
	}
	if !l.ExpiresAt.IsZero() {
		return time.Time{}, fault.InvalidField.At("ttl", "give ttl or expires_at, not both")
	}
	ttl, err := time.ParseDuration(l.TTL)
	if err != nil || ttl <= 0 {
		return time.Time{}, fault.InvalidField.At("ttl", "%.40q is not a positive duration such as 90s or 720h", l.TTL)
	}
	return now.Add(ttl), nil
}
