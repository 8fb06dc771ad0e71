package call

import (
	"slices"
	"strings"
	"time"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
)

// maxLapsesInSleep stops a function that crashes beside its sleep from being run again until that ends.
const maxLapsesInSleep = 20

// alarm is the end of a sleep, and the branch that sleeps.
type alarm struct {
	at     time.Time
	branch string
}

func (a alarm) compare(b alarm) int { return a.at.Compare(b.at) }

// Sleep asks when a function's sleep ends. The first request of a name fixes that, for all later runs.
type Sleep struct {
	Name string `json:"name" required:"true" doc:"Tells it from the call's other sleeps."`
	event.Schedule
	Place
}

// Slept puts a sleep in the journal, or records that a successor goes on with it.
type Slept struct {
	About
	Name   string    `json:"name"`
	Branch string    `json:"branch,omitzero"`
	Until  time.Time `json:"until"`
}

func (f Slept) Header() event.Envelope { return f.header("parley.call.slept.v1", "") }

// Sleep decides on a sleep. Its worker may wait it out, or give the call back until it ends.
func (t Tree) Sleep(by access.Principal, id string, sleep Sleep, now time.Time) ([]event.Fact, error) {
	if sleep.Name == "" {
		return nil, fault.InvalidField.At("name", "is required")
	}
	if err := fault.First(event.CheckLine("name", sleep.Name, maxNameBytes), sleep.Check()); err != nil {
		return nil, err
	}
	c, err := t.fenced(by, "id", id, sleep.Attempt)
	if err != nil {
		return nil, err
	}
	until, known := c.SleepsUntil(sleep.Name)
	if known && (!until.After(now) || slices.ContainsFunc(c.alarms, func(set alarm) bool { return set.at.Equal(until) })) {
		return nil, nil
	}
	if !known {
		if until, err = c.admitSleep(sleep, now); err != nil {
			return nil, err
		}
	}
	return t.withConsequences(now, append(t.postpone(c, until, now), Slept{About{id}, sleep.Name, sleep.Branch, until})...), nil
}

func (c Call) admitSleep(sleep Sleep, now time.Time) (until time.Time, _ error) {
	if !sleep.Given() {
		return until, fault.InvalidField.At("delay", "give delay or at")
	}
	if c.overdue(now) {
		return until, fault.CallEnded.New("the call %s is past its deadline", c.ID)
	}
	if err := c.journal.checkRoom(); err != nil {
		return until, err
	}
	return sleep.Time(now)
}

// SleepsUntil returns when a sleep in the call's journal ends.
func (c Call) SleepsUntil(name string) (_ time.Time, known bool) {
	number, known := c.journal.bySleep.Get(name)
	return c.journal.entry(number).Until, known
}

func (c *Call) addSleep(fact Slept, e *event.Event) {
	if _, known := c.SleepsUntil(fact.Name); !known {
		entry := c.add(Entry{Kind: KindSleep, Name: fact.Name, Branch: fact.Branch, Until: fact.Until}, e)
		c.journal.bySleep = c.journal.bySleep.With(fact.Name, entry.Number)
	}
	c.alarms = append(slices.Clip(c.alarms), alarm{fact.Until, fact.Branch})
	c.dropAlarms(e.Recorded)
}

// dropAlarms forgets the sleeps that ended before the worker was last heard from, since it saw them end.
func (c *Call) dropAlarms(heardAt time.Time) {
	if len(c.alarms) > 0 {
		c.alarms = slices.DeleteFunc(slices.Clone(c.alarms), func(set alarm) bool { return !set.at.After(heardAt) })
	}
}

// dropAlarmsWithin forgets the sleeps that a step has ended without, as when one loses a race.
func (c *Call) dropAlarmsWithin(step Step) {
	if len(c.alarms) > 0 {
		c.alarms = slices.DeleteFunc(slices.Clone(c.alarms), func(set alarm) bool {
			return strings.HasPrefix(set.branch+"/", within(step.Branch, step.Name))
		})
	}
}

// lapsesInSleep reports whether a lapse of the claim is excused by a sleep of the call, or of one that it waits for.
func (c Call) lapsesInSleep() bool {
	return c.lapses < maxLapsesInSleep && c.ClaimExpiresAt.Add(-c.claimTTL).Before(c.timedFrom)
}

// Dormant reports whether the tree is one call, which sleeps or is delayed. Nobody will ask for it soon.
func (t Tree) Dormant() bool {
	if t.size != 1 {
		return false
	}
	root, _ := t.calls.Get("")
	return root.QueuedFor == QueuedForSleep || root.QueuedFor == QueuedForDelay
}
