package function

import (
	"strconv"
	"strings"
	"time"

	"github.com/parley/parley/domain/canon"
	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
)

const (
	maxConcurrency = 10_000
	maxRate        = 100_000
	longestPeriod  = 24 * time.Hour
)

// Limit bounds the attempts of a function, across all of its agent's replicas.
type Limit struct {
	Key         string `json:"key,omitzero" example:"customer.id" doc:"A path in the input, or in a trigger's payload. Each value found there has a limit of its own."`
	Concurrency *int   `json:"concurrency,omitzero" nullable:"false" minimum:"1" maximum:"10000" doc:"How many may be under way at once."`
	Rate        *int   `json:"rate,omitzero" nullable:"false" minimum:"1" maximum:"100000" doc:"How many may start in any one period."`
	Per         string `json:"per,omitzero" doc:"That period, from 1s to 24h. It is required with rate."`
}

// Limits has at most one limit for the whole function, and one by key.
type Limits []Limit

// Bound is a limit that has been checked. A zero stands for no bound.
type Bound struct {
	Concurrency, Rate int
	Per               time.Duration
}

func (all Limits) check() error {
	if len(all) > 2 || len(all) == 2 && (all[0].Key == "") == (all[1].Key == "") {
		return fault.InvalidField.At("limits", "can have one limit without a key, and one with")
	}
	for i, limit := range all {
		if _, err := limit.bound(); err != nil {
			return fault.Within("limits."+strconv.Itoa(i), err)
		}
	}
	return nil
}

func (l Limit) bound() (b Bound, err error) {
	switch {
	case l.Concurrency == nil && l.Rate == nil:
		return b, fault.InvalidField.At("concurrency", "give a concurrency or a rate of at least 1")
	case l.Concurrency != nil && (*l.Concurrency < 1 || *l.Concurrency > maxConcurrency):
		return b, fault.InvalidField.At("concurrency", "must be from 1 to %d", maxConcurrency)
	case l.Rate != nil && (*l.Rate < 1 || *l.Rate > maxRate):
		return b, fault.InvalidField.At("rate", "must be from 1 to %d", maxRate)
	case (l.Rate == nil) != (l.Per == ""):
		return b, fault.InvalidField.At("per", "rate and per go together, as in a rate of 10 per 1m")
	case l.Key != "" && strings.Contains("."+l.Key+".", ".."):
		return b, fault.InvalidField.At("key", "%.80q is not a path such as customer or customer.id", l.Key)
	}
	if l.Concurrency != nil {
		b.Concurrency = *l.Concurrency
	}
	if l.Rate != nil {
		b.Rate = *l.Rate
	}
	if b.Per, err = event.ParseSpan("per", l.Per, 0, time.Second, longestPeriod); err != nil {
		return b, err
	}
	return b, event.CheckLine("key", l.Key, maxLabelBytes)
}

// Bounds returns that of the whole function, and that of each key.
func (all Limits) Bounds() (overall, byKey Bound) {
	for _, limit := range all {
		bound, _ := limit.bound() // It was checked when it was declared.
		if limit.Key == "" {
			overall = bound
		} else {
			byKey = bound
		}
	}
	return overall, byKey
}

// KeyPath is where a payload has the value that it is limited by, or "" if there is no limit by key.
func (all Limits) KeyPath() string {
	for _, limit := range all {
		if limit.Key != "" {
			return limit.Key
		}
	}
	return ""
}

// KeyOf returns a digest of that value. Payloads that have none share the key "".
func (all Limits) KeyOf(value codec.Raw) string {
	if all.KeyPath() == "" {
		return ""
	}
	value = codec.At(value, all.KeyPath())
	form, err := canon.Form(value)
	if err != nil || value.Kind() == 'n' {
		return ""
	}
	// One caller's 17 is another's 17.0, 1.7e1 or "17".
	text := strings.Trim(string(form), `"`)
	if value.Kind() == '0' {
		text = canon.NumberOf(text).String()
	}
	return canon.ShortSum(text)
}
