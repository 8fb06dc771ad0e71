package incidents

import (
	"context"
	"slices"
	"time"

	"github.com/parley/parley/domain/action"
	"github.com/parley/parley/domain/call"
	"github.com/parley/parley/domain/control"
	"github.com/parley/parley/domain/delivery"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/gateway"
	"github.com/parley/parley/domain/guard"
	"github.com/parley/parley/domain/incident"
	"github.com/parley/parley/handlers/command"
	"github.com/parley/parley/handlers/reactor"
	"github.com/parley/parley/projections/engine"
)

// Reactors are this feature's.
func (s *Service) Reactors() []*reactor.Reactor {
	watched := []event.Category{action.Streams, call.Streams, delivery.Streams, control.Streams, gateway.InspectionStreams}
	return []*reactor.Reactor{reactor.Follow("detector", watched, s.startDetector)}
}

// detector is the reactor that raises alerts and opens incidents.
type detector struct {
	service  *Service
	patterns *incident.Detector
	// observed is the last event that patterns has counted. An event that comes
	// again must not count twice, so found keeps what the last batch led to.
	observed event.Position
	found    map[event.Position][]incident.Finding
}

func (s *Service) startDetector(ctx context.Context, from *reactor.Checkpoint) (reactor.Handler, error) {
	d := &detector{service: s, patterns: incident.NewDetector(s.RunawayDecisions), found: map[event.Position][]incident.Finding{}}
	return reactor.Handler{Handle: d.handle}, d.warmUp(ctx, from)
}

// warmUp shows a new detector the decisions that came shortly before its checkpoint.
func (d *detector) warmUp(ctx context.Context, from *reactor.Checkpoint) error {
	s := d.service
	if from.Position == (event.Position{}) {
		return nil
	}
	last, err := s.Node.Event(ctx, from.After)
	if err != nil {
		return err
	}
	if err := s.View.Await(ctx, from.Position); err != nil {
		return err
	}
	end, _, err := s.View.Seq(ctx, from.After)
	if err != nil {
		return err
	}
	after, err := s.View.SeqBefore(ctx, last.Recorded.Add(-incident.Memory), guard.Decided{}.Header().Type)
	if err != nil {
		return err
	}
	for {
		page, err := s.View.DecisionsBetween(ctx, after, end, command.ReadPage)
		if err != nil || len(page) == 0 {
			return err
		}
		events, err := engine.Decode(s.Node.Catalog, page)
		if err != nil {
			return err
		}
		for i := range events {
			d.patterns.Observe(&events[i])
		}
		after = page[len(page)-1].Seq
	}
}

func (d *detector) handle(ctx context.Context, events []reactor.Event) error {
	if d.observed.Before(events[0].Position) {
		clear(d.found)
	}
	var (
		alerts   []incident.Alert
		findings []incident.Finding
	)
	for i := range events {
		e := &events[i]
		if alert, raised := incident.AlertFor(&e.Event); raised {
			alerts = append(alerts, alert)
		}
		if d.observed.Before(e.Position) {
			d.found[e.Position] = d.patterns.Observe(&e.Event)
			d.observed = e.Position
		}
		findings = append(findings, d.found[e.Position]...)
	}
	if err := d.service.noteFindings(ctx, findings); err != nil {
		return err
	}
	return reactor.ForEach(alerts, func(alert incident.Alert) error {
		return d.service.AlertStreams.Apply(ctx, alert.StreamID(), command.RecordOnce(alert))
	})
}

// noteFindings submits them in order, so that each agent's are noted in order.
func (s *Service) noteFindings(ctx context.Context, findings []incident.Finding) error {
	noted := make([]command.Pending[command.Outcome[incident.Record]], len(findings))
	for i, f := range findings {
		noted[i] = s.Records.Submit(ctx, f.AgentID, command.Command[incident.Record]{
			By:     command.System,
			Decide: func(state incident.Record, _ time.Time) ([]event.Fact, error) { return state.Note(f), nil },
		})
	}
	for i, f := range findings {
		if _, err := noted[i](ctx); err != nil {
			return err
		}
		if err := s.respond(ctx, f); err != nil {
			return err
		}
	}
	return nil
}

// respond raises the agent's tier, and freezes it, as far as the finding calls for that.
func (s *Service) respond(ctx context.Context, f incident.Finding) error {
	reason, freezes := "automatically, for "+string(f.Kind), slices.Contains(s.AutoFreeze, f.Kind)
	if !freezes && !f.Kind.RaisesTier() {
		return nil
	}
	_, err := s.Directory.Change(ctx, command.System, nil, func(state control.State, _ time.Time) (facts []event.Fact, err error) {
		if freezes {
			facts, err = state.Agents.Contain(f.AgentID, reason, f.SeenAt)
		}
		if f.Kind.RaisesTier() {
			facts = append(facts, state.Agents.RaiseTier(f.AgentID, reason, f.SeenAt)...)
		}
		return facts, err
	})
	return err
}
