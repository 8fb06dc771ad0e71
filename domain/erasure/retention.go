package erasure

import (
	"iter"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
)

const (
	day    = 24 * time.Hour
	minAge = time.Second
	maxAge = 100 * 366 * day
	// maxLateness is how long past its age a payload may wait for the next pass.
	maxLateness = time.Hour
)

// Age is how long payloads are kept, such as 90d or 36h.
type Age string

// Duration refuses what is no age.
func (a Age) Duration() (time.Duration, error) {
	age, err := time.ParseDuration(string(a))
	if count, inDays := strings.CutSuffix(string(a), "d"); inDays {
		var days uint64
		days, err = strconv.ParseUint(count, 10, 16)
		age = time.Duration(days) * day
	}
	// Whoever writes 6m means months, and would lose all that is six minutes old.
	if err != nil || strings.Contains(string(a), "m") || age < minAge || age > maxAge {
		return 0, fault.InvalidField.At("age", "%.40q is not a number of days, hours or seconds up to 36600d, such as 365d or 36h", a)
	}
	return age, nil
}

// Retention asks for payloads to be erased once they reach an age.
type Retention struct {
	Age Age `json:"age" doc:"Such as 90d or 36h."`
}

// RuleSet records for how long the payloads of a kind are kept.
type RuleSet struct {
	Kind Kind `json:"kind" enum:"messages,calls,actions,webhooks,memory,other"`
	Retention
}

// RetentionRemoved records that they are kept for good again.
type RetentionRemoved struct {
	Kind Kind `json:"kind" enum:"messages,calls,actions,webhooks,memory,other"`
}

func (f RuleSet) Header() event.Envelope {
	return event.Envelope{Type: "parley.retention.set.v1", Subject: string(f.Kind)}
}

func (f RetentionRemoved) Header() event.Envelope {
	return event.Envelope{Type: "parley.retention.removed.v1", Subject: string(f.Kind)}
}

// RetentionRule is a retention that is in force.
type RetentionRule struct {
	RuleSet
	SetBy event.Actor `json:"set_by"`
	SetAt time.Time   `json:"set_at"`
}

// Check refuses what is no kind.
func (k Kind) Check() error {
	if !slices.Contains(Kinds(), k) {
		return fault.InvalidField.At("kind", "%.40q is not one of %s", k, fault.List(Kinds()))
	}
	return nil
}

// Interval is how often the rule is applied.
func (r RetentionRule) Interval() time.Duration {
	age, _ := r.Age.Duration() // It was checked when it was set.
	return min(age/10, maxLateness)
}

// Request is the erasure that the rule calls for at that time.
func (r RetentionRule) Request(now time.Time) ErasureRequest {
	age, _ := r.Age.Duration()
	return ErasureRequest{
		Selection: Selection{Before: now.Add(-age), Kind: r.Kind},
		Reason:    "retention: " + string(r.Kind) + " are kept for " + string(r.Age) + ", as set by " + string(r.SetBy),
	}
}

// Rules yields those in force whose kinds sort after one.
func (l Ledger) Rules(after string) iter.Seq[RetentionRule] { return l.rules.After(after) }

// Rule reports false for a kind that is kept for good.
func (l Ledger) Rule(kind Kind) (RetentionRule, bool) { return l.rules.Get(string(kind)) }

// SetRule decides on a retention.
func (l Ledger) SetRule(wanted RuleSet) ([]event.Fact, error) {
	_, err := wanted.Age.Duration()
	if err := fault.First(wanted.Kind.Check(), err); err != nil {
		return nil, err
	}
	if current, _ := l.Rule(wanted.Kind); current.RuleSet == wanted {
		return nil, nil
	}
	return []event.Fact{wanted}, nil
}

// RemoveRule decides on ending one.
func (l Ledger) RemoveRule(kind Kind) ([]event.Fact, error) {
	if _, exists := l.Rule(kind); !exists {
		return nil, kind.Check()
	}
	return []event.Fact{RetentionRemoved{kind}}, nil
}

func (l Ledger) evolveRules(e event.Event) Ledger {
	switch fact := e.Fact.(type) {
	case RuleSet:
		l.rules = l.rules.With(string(fact.Kind), RetentionRule{fact, e.Actor, e.Recorded})
		l.Changes++
	case RetentionRemoved:
		l.rules = l.rules.Without(string(fact.Kind))
		l.Changes++
	}
	return l
}
