package handlers

import (
	"cmp"
	"context"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/incident"
	"github.com/parley/parley/projections"
)

// narratedEvents is how many of an incident's later events its narrative tells.
const narratedEvents = 20

// GuardSummary counts decisions, alerts and incidents.
func (a *App) GuardSummary(ctx context.Context, by Caller) (projections.GuardSummary, error) {
	if err := a.settleFor(ctx, by, access.ReadMetrics); err != nil {
		return projections.GuardSummary{}, err
	}
	return a.views.GuardSummary(ctx, clock())
}

// Alerts lists alerts, newest first.
func (a *App) Alerts(ctx context.Context, by Caller, filter projections.IncidentFilter, paging Paging) (Page[incident.Alert], error) {
	if err := a.settleFor(ctx, by, access.ReadAll); err != nil {
		return Page[incident.Alert]{}, err
	}
	alerts, err := a.views.Alerts(ctx, filter, paging.After, paging.Limit)
	return pageOf(alerts, func(alert incident.Alert) string { return alert.AlertID }), err
}

// Incidents lists incidents, newest first.
func (a *App) Incidents(ctx context.Context, by Caller, filter projections.IncidentFilter, paging Paging) (Page[projections.Incident], error) {
	if err := a.settleFor(ctx, by, access.ReadAll); err != nil {
		return Page[projections.Incident]{}, err
	}
	incidents, err := a.views.Incidents(ctx, filter, paging.After, paging.Limit)
	return pageOf(incidents, func(i projections.Incident) string { return i.ID }), err
}

// IncidentStory is an incident and its story.
type IncidentStory struct {
	projections.Incident
	Narrative string `json:"narrative" doc:"Plain text, built from its events."`
}

// Incident returns one, with its narrative.
func (a *App) Incident(ctx context.Context, by Caller, id string) (IncidentStory, error) {
	found, err := a.findIncident(ctx, by, id, access.ReadAll)
	if err != nil {
		return IncidentStory{}, err
	}
	stored, err := a.views.IncidentEvents(ctx, found, narratedEvents)
	events, unreadable := decodeAll(stored)
	if err = cmp.Or(err, unreadable); err != nil {
		return IncidentStory{}, err
	}
	for _, ref := range found.Evidence {
		e, err := a.read(ctx, ref)
		if err != nil {
			return IncidentStory{}, err
		}
		events = append(events, e)
	}
	return IncidentStory{found, incident.Narrate(incident.Opened{IncidentID: id, Finding: found.Finding}, events)}, nil
}

func (a *App) findIncident(ctx context.Context, by Caller, id string, permission access.Permission) (projections.Incident, error) {
	if err := by.Need(permission); err != nil {
		return projections.Incident{}, err
	}
	if err := a.settleAtHead(ctx); err != nil {
		return projections.Incident{}, err
	}
	found, exists, err := a.views.Incident(ctx, id)
	if err == nil && !exists {
		err = incident.Unknown()
	}
	return found, err
}

// CloseIncident ends an incident, and reports whether it was open. It does not unfreeze the agent.
func (a *App) CloseIncident(ctx context.Context, by Caller, id string, closure incident.Closure) (_ projections.Incident, wasOpen bool, err error) {
	found, err := a.findIncident(ctx, by, id, access.Administer)
	if err != nil {
		return found, false, err
	}
	result, err := a.incidents.execute(ctx, found.AgentID, command[incident.Record]{by: by, request: named("incidents.close", id, closure),
		decide: func(t *turn[incident.Record]) ([]event.Fact, error) { return t.state.Close(id, closure) }})
	if err == nil {
		found, err = a.findIncident(ctx, by, id, access.Administer)
	}
	return found, len(result.events) > 0, err
}
