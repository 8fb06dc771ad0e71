package event

import (
	"time"

	"github.com/parley/parley/domain/fault"
)

// Horizon is how far from now a scheduled time may lie. One that is further off is nearly always a mistake of units.
const Horizon = 366 * 24 * time.Hour

// Schedule is the part of a request that says when something is to happen.
type Schedule struct {
	Delay string     `json:"delay,omitzero" doc:"How long from now, such as 90s or 720h, up to 366 days."`
	At    *time.Time `json:"at,omitzero" nullable:"false" doc:"The same as a point in time. One that has passed means now."`
}

// Given reports whether the request names a time.
func (s Schedule) Given() bool { return s.Delay != "" || s.At != nil }

// Time resolves the schedule. It is now if none was given, and never earlier.
func (s Schedule) Time(now time.Time) (time.Time, error) {
	switch {
	case s.At == nil:
		delay, err := ParseSpan("delay", s.Delay, 0, 0, Horizon)
		return now.Add(delay).Truncate(time.Microsecond), err
	case s.Delay != "":
		return now, fault.InvalidField.At("delay", "give delay or at, not both")
	case s.At.Before(now.Add(-Horizon)) || s.At.After(now.Add(Horizon)):
		return now, fault.InvalidField.At("at", "%s is more than 366 days from now", s.At.Format(time.RFC3339))
	default:
		return Later(now, s.At.UTC().Truncate(time.Microsecond)), nil
	}
}

// Later returns the later of two times.
func Later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
