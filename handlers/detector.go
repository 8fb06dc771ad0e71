package handlers

import (
	"cmp"
	"context"
	"slices"

	"github.com/parley/parley/domain/control"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/guard"
	"github.com/parley/parley/domain/incident"
	"github.com/parley/parley/internal/signal"
	"github.com/parley/parley/projections"
)

const detectorName = "detector"

// runDetector is the reactor that raises alerts and opens incidents.
func (a *App) runDetector(ctx context.Context, lag *signal.Lag) error {
	place := &checkpointer{app: a, name: detectorName}
	after, err := place.resume(ctx)
	if err != nil {
		return err
	}
	detector := incident.NewDetector(a.config.RunawayDecisions)
	if err := a.remind(ctx, detector, place.handled, after); err != nil {
		return err
	}
	defer place.farewell(ctx)
	return place.followDecisions(ctx, after, lag, func(events []event.Event) error {
		var (
			alerts   []incident.Alert
			findings []incident.Finding
		)
		for i := range events {
			if alert, raised := incident.AlertFor(&events[i]); raised {
				alerts = append(alerts, alert)
			}
			findings = append(findings, detector.Observe(&events[i])...)
		}
		return cmp.Or(a.noteFindings(ctx, findings),
			forEach(alerts, func(alert incident.Alert) error { return recordOnce(ctx, a.alerts, alert.AlertID, alert) }))
	})
}

// remind shows a new detector the decisions that came shortly before its checkpoint.
func (a *App) remind(ctx context.Context, detector *incident.Detector, checkpoint event.Ref, position event.Position) error {
	if position == (event.Position{}) {
		return nil
	}
	last, err := a.read(ctx, checkpoint)
	if err = cmp.Or(err, a.views.Await(ctx, position)); err != nil {
		return err
	}
	end, _, err := a.views.Seq(ctx, "", checkpoint)
	if err != nil {
		return err
	}
	decided := guard.Decided{}.Header().Type
	after, err := a.views.SeqBefore(ctx, last.Recorded.Add(-incident.Memory), decided)
	for page := (projections.Part[projections.Entry]{More: true}); page.More && after < end && err == nil; {
		if page, err = a.views.History(ctx, projections.Filter{Type: decided}, after, readPage); err != nil {
			break
		}
		var events []event.Event
		events, err = decodeAll(page.Items)
		for i := range events {
			if after = page.Items[i].Seq; after <= end {
				detector.Observe(&events[i])
			}
		}
	}
	return err
}

// noteFindings submits them in order, so that each agent's are noted in order.
func (a *App) noteFindings(ctx context.Context, findings []incident.Finding) (failure error) {
	noted := make([]Pending[outcome[incident.Record]], len(findings))
	for i, f := range findings {
		noted[i] = a.incidents.submit(ctx, f.AgentID, command[incident.Record]{by: system,
			decide: func(t *turn[incident.Record]) ([]event.Fact, error) { return t.state.Note(f), nil }})
	}
	for i, f := range findings {
		_, err := noted[i](ctx)
		if err == nil && slices.Contains(a.config.AutoFreeze, f.Kind) {
			_, err = a.govern(ctx, system, nil, func(t *turn[control.State]) ([]event.Fact, error) {
				return t.state.Agents.Contain(f.AgentID, "automatically, for "+string(f.Kind), f.SeenAt)
			})
		}
		failure = cmp.Or(failure, err)
	}
	return failure
}
