package call

import (
	"time"

	"github.com/parley/parley/domain/event"
)

// postpone keeps the time until then from counting against the timeout of a call, and of those that wait for it.
func (t Tree) postpone(sleeper Call, until, now time.Time) (facts []event.Fact) {
	for _, c := range append([]Call{sleeper}, t.awaiting(sleeper)...) {
		if c.Status.Open() && until.After(event.Later(now, c.timedFrom)) {
			facts = append(facts, c.timedAgainFrom(until, now))
		}
	}
	return facts
}

// timedAgainFrom has what is left of a call's timeout run from that time.
func (c Call) timedAgainFrom(from, now time.Time) Rescheduled {
	rescheduled := Rescheduled{About: About{c.ID}, From: from}
	if !c.Deadline.IsZero() {
		rescheduled.Deadline = c.Deadline.Add(from.Sub(event.Later(now, c.timedFrom)))
	}
	return rescheduled
}

// withoutEndedSleeps adds to facts what takes a postponement back. A sleep ends early with its call, or with the step that it was in.
func (t Tree) withoutEndedSleeps(now time.Time, facts []event.Fact) []event.Fact {
	if !t.hasSlept {
		return facts
	}
	var cutShort []string
	for _, fact := range facts {
		switch fact.(type) {
		case End, Stepped:
			if c := t.Call(fact.Header().Subject); c.timedFrom.After(now) {
				cutShort = append(cutShort, c.ID)
			}
		}
	}
	if len(cutShort) > 0 {
		t = t.after(now, facts)
	}
	for _, id := range cutShort {
		for _, c := range append([]Call{t.Call(id)}, t.awaiting(t.Call(id))...) {
			if !c.Status.Open() {
				continue
			}
			until := t.lastSleep(c, now)
			if !until.Before(c.timedFrom) {
				break
			}
			rescheduled := c.timedAgainFrom(until, now)
			facts, t = append(facts, rescheduled), t.after(now, []event.Fact{rescheduled})
		}
	}
	return facts
}

// lastSleep returns when the last of the sleeps and delays ends that a call has or waits for, or now if there is none.
func (t Tree) lastSleep(c Call, now time.Time) time.Time {
	until := now
	for _, own := range c.alarms {
		until = event.Later(until, own.at)
	}
	for _, id := range c.childIDs() {
		if child := t.Call(id); child.Status.Open() && !child.Detached && child.above() == c.ID {
			until = event.Later(until, child.timedFrom)
		}
	}
	return until
}

// awaiting returns the calls above one that wait for it, nearest first.
func (t Tree) awaiting(c Call) (above []Call) {
	for !c.Detached && c.above() != "" {
		c = t.Call(c.above())
		above = append(above, c)
	}
	return above
}
