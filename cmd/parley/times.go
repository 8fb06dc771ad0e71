package main

import (
	"errors"
	"strconv"
	"strings"
	"time"
)

// moment is a flag that takes a time as people type one.
type moment struct {
	time.Time
	// ends says that a date means the end of that day.
	ends bool
}

func (*moment) Type() string { return "time" }

func (m *moment) String() string {
	if m.IsZero() {
		return ""
	}
	return m.Format(time.RFC3339Nano)
}

func (m *moment) Set(text string) (err error) {
	m.Time, err = parseMoment(strings.TrimSpace(text), m.ends, time.Now())
	return err
}

func parseMoment(text string, ends bool, now time.Time) (time.Time, error) {
	if day, err := time.Parse(time.DateOnly, text); err == nil {
		if ends {
			return beginningOf(day.AddDate(0, 0, 1), now.Location()).Add(-time.Microsecond), nil
		}
		return beginningOf(day, now.Location()), nil
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04"} {
		if at, err := time.ParseInLocation(layout, strings.Replace(strings.ToUpper(text), " ", "T", 1), now.Location()); err == nil {
			return at, nil
		}
	}
	if days, err := strconv.ParseUint(strings.TrimSuffix(text, "d"), 10, 16); err == nil && strings.HasSuffix(text, "d") {
		return now.AddDate(0, 0, -int(days)), nil
	}
	if ago, err := time.ParseDuration(text); err == nil && ago >= 0 {
		return now.Add(-ago), nil
	}
	return time.Time{}, errors.New("give a date (2030-01-31), a time (2030-01-31T09:00:00Z), or how long ago (24h, 7d)")
}

// beginningOf is the day's midnight, or the change of the clocks that skips it.
func beginningOf(day time.Time, zone *time.Location) time.Time {
	at := time.Date(day.Year(), day.Month(), day.Day(), 0, 0, 0, 0, zone)
	if at.Day() != day.Day() {
		_, at = at.ZoneBounds()
	}
	return at
}
