package triggers

import (
	"context"
	"errors"
	"time"

	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/trigger"
	"github.com/parley/parley/handlers/command"
	"github.com/parley/parley/handlers/reactor"
)

// scheduler fires cron triggers. A tick's stream is named after its time, so it
// is stored once however many nodes try.
type scheduler struct {
	service *Service
	// plans were made from planned.
	plans   map[string]*plan
	planned trigger.Catalogue
}

// plan is a trigger's timetable, and how far it has been followed.
type plan struct {
	trigger   trigger.Trigger
	timetable trigger.Timetable
	// next is the first tick after since, or zero if there is none for years.
	since, next time.Time
}

func (p *plan) advance(to time.Time) { p.since, p.next = to, p.timetable.Next(to) }

// tick fires the latest tick that each trigger is owed, so an outage ends in one and not in a flood.
func (s *scheduler) tick(ctx context.Context) error {
	now := s.service.Node.Now()
	state, err := s.service.Directory.Recent(ctx)
	if err != nil {
		return err
	}
	// A timetable that cannot be read must not stop the others.
	var errUnreadable error
	if state.Triggers != s.planned {
		errUnreadable = s.replan(state.Triggers)
	}
	var due []*plan
	for _, p := range s.plans {
		if !p.next.IsZero() && !p.next.After(now) {
			due = append(due, p)
		}
	}
	return errors.Join(errUnreadable, reactor.ForEach(due, func(p *plan) error { return s.fire(ctx, p, now) }))
}

func (s *scheduler) replan(triggers trigger.Catalogue) error {
	var errs []error
	plans := map[string]*plan{}
	for t := range triggers.After("") {
		if t.Source != trigger.Cron || t.Status != trigger.StatusActive {
			continue
		}
		p := s.plans[t.ID]
		if p == nil || !p.trigger.ActiveSince.Equal(t.ActiveSince) {
			timetable, err := t.Timetable()
			if err != nil {
				errs = append(errs, err)
				continue
			}
			p = &plan{timetable: timetable}
			p.advance(t.ActiveSince)
		}
		p.trigger, plans[t.ID] = t, p
	}
	s.plans, s.planned = plans, triggers
	return errors.Join(errs...)
}

func (s *scheduler) fire(ctx context.Context, p *plan, now time.Time) error {
	due := p.timetable.Latest(p.since, now)
	if due.IsZero() {
		return nil
	}
	arrival, err := p.trigger.Tick(due)
	if err != nil {
		return err
	}
	_, err = s.service.Deliveries.Execute(ctx, trigger.DeliveryID(p.trigger.ID, arrival.Key), command.Command[trigger.Delivery]{
		By: onBehalfOf(p.trigger), Gather: command.Stamp[trigger.Delivery](p.trigger.Trust),
		Decide: func(state trigger.Delivery, _ time.Time) ([]event.Fact, error) {
			return state.ReceiveTick(p.trigger, arrival, due, s.service.Gap), nil
		},
	})
	if err != nil {
		return err
	}
	p.advance(due)
	return nil
}
