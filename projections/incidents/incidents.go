package incidents

import (
	"context"
	"time"

	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/guard"
	"github.com/parley/parley/domain/incident"
	"github.com/parley/parley/domain/mesh"
	"github.com/parley/parley/projections/engine"
)

// incidentsView lists alerts and incidents.
var incidentsView = engine.View{
	Name:    "incidents",
	Version: 1,
	Schema: `
CREATE TABLE alert_rows (
	seq      INTEGER PRIMARY KEY,
	id       TEXT NOT NULL UNIQUE,
	agent    TEXT NOT NULL,
	severity TEXT NOT NULL,
	seen     INTEGER NOT NULL,
	state    TEXT NOT NULL
) STRICT;

CREATE TABLE incident_rows (
	seq      INTEGER PRIMARY KEY,
	id       TEXT NOT NULL UNIQUE,
	agent    TEXT NOT NULL,
	severity TEXT NOT NULL,
	status   TEXT NOT NULL,
	state    TEXT NOT NULL
) STRICT;`,
	Fold:   engine.EachRow(foldIncident),
	Copies: engine.Copies{From: []event.Category{incident.Streams}, Tables: []string{"incident_rows"}, Mend: mendIncident},
}

func mendIncident(tx *engine.Tx, r engine.Erased) error {
	if _, closes := r.Fact.(incident.Closed); !closes {
		return nil
	}
	return foldIncident(tx, r.Row)
}

// Incident is a pattern in one agent's decisions, from its first finding until an admin closes it.
type Incident struct {
	ID     string          `json:"id"`
	Status incident.Status `json:"status" enum:"open,closed"`
	incident.Finding
	Findings int         `json:"findings" doc:"How often it was seen, counting once a minute at most. The other fields show the first."`
	OpenedAt time.Time   `json:"opened_at"`
	ClosedAt time.Time   `json:"closed_at,omitzero"`
	ClosedBy event.Actor `json:"closed_by,omitzero"`
	incident.Closure
}

func foldIncident(tx *engine.Tx, r *engine.Row) error {
	if alert, ok := r.Fact.(incident.Alert); ok {
		return tx.Exec(`INSERT INTO alert_rows VALUES (?, ?, ?, ?, ?, ?)`,
			r.Seq, alert.AlertID, alert.AgentID, alert.Severity, alert.SeenAt.UnixMicro(), engine.JSON(alert))
	}
	if !incident.Streams.Has(r.Stream) {
		return nil
	}
	var i Incident
	if _, err := tx.One(`SELECT state FROM incident_rows WHERE id = ?`, []any{r.Subject}, engine.JSON(&i)); err != nil {
		return err
	}
	switch fact := r.Fact.(type) {
	case incident.Opened:
		i = Incident{ID: fact.IncidentID, Status: incident.StatusOpen, Finding: fact.Finding, Findings: 1, OpenedAt: r.Recorded}
	case incident.Recurred:
		i.Findings++
	case incident.Closed:
		i.Status, i.ClosedAt, i.ClosedBy, i.Closure = incident.StatusClosed, r.Recorded, r.Actor, fact.Closure
	}
	return tx.Exec(`INSERT INTO incident_rows VALUES (?1, ?2, ?3, ?4, ?5, ?6) ON CONFLICT (id) DO UPDATE SET status = ?5, state = ?6`,
		r.Seq, i.ID, i.AgentID, i.Severity, i.Status, engine.JSON(i))
}

// IncidentFilter selects alerts or incidents. Its zero value selects all, and an alert has no status.
type IncidentFilter struct {
	Agent    string
	Severity incident.Severity
	Status   incident.Status
}

// Alerts returns alerts, newest first.
func (v *Reader) Alerts(ctx context.Context, f IncidentFilter, after string, limit int) (engine.Part[incident.Alert], error) {
	return engine.Newest[incident.Alert](ctx, v.Reader, "alert_rows", after, limit, `? IN ('', agent) AND ? IN ('', severity)`, f.Agent, f.Severity)
}

// Incidents returns incidents, newest first.
func (v *Reader) Incidents(ctx context.Context, f IncidentFilter, after string, limit int) (engine.Part[Incident], error) {
	return engine.Newest[Incident](ctx, v.Reader, "incident_rows", after, limit, `? IN ('', agent) AND ? IN ('', severity) AND ? IN ('', status)`,
		f.Agent, f.Severity, f.Status)
}

// Incident returns one.
func (v *Reader) Incident(ctx context.Context, id string) (i Incident, found bool, err error) {
	found, err = engine.One(ctx, v.Lookups, `SELECT state FROM incident_rows WHERE id = ?`, []any{id}, engine.JSON(&i))
	return i, found, err
}

// IncidentEvents returns an incident's first and latest events, and the sanctions on its agent while it was open.
func (v *Reader) IncidentEvents(ctx context.Context, i Incident, latest int) ([]engine.Entry, error) {
	types := []string{mesh.Frozen{}.Header().Type, mesh.Unfrozen{}.Header().Type, mesh.Revoked{}.Header().Type,
		incident.Recurred{}.Header().Type, incident.Closed{}.Header().Type}
	events, err := engine.Entries(ctx, v.Searches, latest+1, `
		WITH opening (seq) AS (SELECT seq FROM incident_rows WHERE id = ?1)
		SELECT seq, stream, revision, parley_body(body) FROM event_rows WHERE seq IN (SELECT seq FROM opening UNION ALL SELECT * FROM (
			SELECT seq FROM event_rows WHERE type IN (SELECT value FROM json_each(?3)) AND seq > (SELECT seq FROM opening)
			AND CAST(parley_body(body) AS TEXT) ->> '$.subject' IN (?1, ?2) AND (?4 IS NULL OR recorded <= ?4) ORDER BY seq DESC LIMIT +?5))
		ORDER BY seq`, i.ID, i.AgentID, engine.JSON(types), engine.MicrosOrNull(i.ClosedAt), latest)
	return events.Items, err
}

// DecisionsBetween returns the first events of decisions after one seq and up to another.
func (v *Reader) DecisionsBetween(ctx context.Context, after, through int64, limit int) ([]engine.Entry, error) {
	found, err := engine.Entries(ctx, v.Searches, limit, `SELECT seq, stream, revision, parley_body(body) FROM event_rows WHERE type = ? AND seq > ? AND seq <= ? ORDER BY seq`,
		guard.Decided{}.Header().Type, after, through)
	return found.Items, err
}
