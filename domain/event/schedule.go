package event

import (
	"strconv"
	"strings"
	"time"

	"github.com/parley/parley/domain/fault"
)

// Horizon is how far from now a scheduled time may lie. One that is further off is nearly always a mistake of units.
const Horizon = 366 * 24 * time.Hour

// Schedule is the part of a request that says when something is to happen.
type Schedule struct {
	Delay string     `json:"delay,omitzero" doc:"How long from now, such as 90s, 72h or 14d, up to 366 days."`
	At    *time.Time `json:"at,omitzero" nullable:"false" doc:"The same as a point in time. One that has passed means now."`
}

// Given reports whether the request names a time.
func (s Schedule) Given() bool { return s.Delay != "" || s.At != nil }

// Time resolves the schedule. It is now if none was given, and never earlier.
func (s Schedule) Time(now time.Time) (time.Time, error) {
	switch {
	case s.At == nil:
		delay, err := parseDelay(s.Delay)
		return now.Add(delay).Truncate(time.Microsecond), err
	case s.Delay != "":
		return now, fault.InvalidField.At("delay", "give delay or at, not both")
	case s.At.Before(now.Add(-Horizon)) || s.At.After(now.Add(Horizon)):
		return now, fault.InvalidField.At("at", "%s is more than 366 days from now", s.At.Format(time.RFC3339))
	default:
		return Later(now, s.At.UTC().Truncate(time.Microsecond)), nil
	}
}

// parseDelay also takes whole days, which are of 24 hours.
func parseDelay(text string) (time.Duration, error) {
	if count, inDays := strings.CutSuffix(text, "d"); inDays {
		if days, err := strconv.ParseUint(count, 10, 16); err == nil {
			text = strconv.FormatUint(24*days, 10) + "h"
		}
	}
	return ParseSpan("delay", text, 0, 0, Horizon)
}

// Later returns the later of two times.
func Later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
