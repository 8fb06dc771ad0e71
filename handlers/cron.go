package handlers

import (
	"cmp"
	"context"
	"time"

	"github.com/parley/parley/domain/trigger"
)

// scheduler fires cron triggers. A tick's stream is named after its time, so it
// is stored once however many nodes try.
type scheduler struct {
	app   *App
	plans map[string]*plan
}

// plan is a trigger's timetable, and how far it has been followed.
type plan struct {
	timetable          trigger.Timetable
	activeSince, since time.Time
}

// tick fires the latest tick that each trigger is owed, so an outage ends in one and not in a flood.
func (s *scheduler) tick(ctx context.Context) error {
	now := clock()
	state, err := s.app.directory.since(ctx, time.Now().Add(-maxStaleness))
	if err != nil {
		return err
	}
	var scheduled []trigger.Trigger
	plans := map[string]*plan{}
	for t := range state.Triggers.After("") {
		if t.Source != trigger.Cron || t.Status != trigger.StatusActive {
			continue
		}
		p := s.plans[t.ID]
		if p == nil || !p.activeSince.Equal(t.ActiveSince) {
			timetable, unreadable := t.Timetable()
			if err = cmp.Or(err, unreadable); unreadable != nil {
				continue
			}
			p = &plan{timetable, t.ActiveSince, t.ActiveSince}
		}
		scheduled, plans[t.ID] = append(scheduled, t), p
	}
	s.plans = plans
	return cmp.Or(err, forEach(scheduled, func(t trigger.Trigger) error { return s.fire(ctx, t, plans[t.ID], now) }))
}

func (s *scheduler) fire(ctx context.Context, t trigger.Trigger, p *plan, now time.Time) error {
	due := p.timetable.Latest(p.since, now)
	if due.IsZero() {
		return nil
	}
	arrival, err := t.Tick(due)
	if err == nil {
		_, err = s.app.storeArrival(ctx, t, arrival, "")
	}
	if err == nil {
		p.since = due
	}
	return err
}
