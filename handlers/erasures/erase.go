package erasures

import (
	"context"
	"errors"
	"time"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/erasure"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/handlers/command"
)

// ErasureReport is an erasure as it is answered.
type ErasureReport struct {
	erasure.Erasure
	Events     []SelectedEvent `json:"events,omitzero" doc:"In the answer to a request: the first 1,000 events that go."`
	LeftEvents []SelectedEvent `json:"left_events,omitzero" doc:"The same for those that are left."`
	OutOfReach []string        `json:"out_of_reach" doc:"The copies that Parley does not control."`
}

// SelectedEvent is an event that a search selected.
type SelectedEvent struct {
	Cursor   event.Ref        `json:"cursor"`
	Type     string           `json:"type"`
	Recorded time.Time        `json:"recorded_at"`
	Because  erasure.Obstacle `json:"because,omitzero" enum:"open,legal_hold,before_erasable,not_payload" doc:"Why it is left."`
}

func reportOf(x erasure.Erasure) ErasureReport {
	return ErasureReport{Erasure: x, OutOfReach: []string{
		"earlier backups and copies of the log",
		"earlier exports, evidence packs and replays",
		"RabbitMQ's queues and streams",
		"what packages have written to their logs and their data folders",
		"the results of SQL queries",
		"whatever agents, models, tools, channels and webhooks were sent",
	}}
}

// Erase searches the log, and records what it finds. The keys are destroyed after it has answered. Until then nothing is, so
// a request that is cut short can be made again. Its text is in no event, not even as a digest.
func (s *Service) Erase(ctx context.Context, by command.Caller, request erasure.ErasureRequest) (ErasureReport, error) {
	if err := by.Need(access.Administer); err != nil {
		return ErasureReport{}, err
	}
	if err := fault.First(request.Check(s.Node.Now()), s.NeedErasable()); err != nil {
		return ErasureReport{}, err
	}
	if err := s.checkExist(ctx, "", request.Call); err != nil {
		return ErasureReport{}, err
	}
	if request.ID == "" {
		var err error
		if request.ID, err = s.Listings.OpenedBy(ctx, by); err != nil {
			return ErasureReport{}, err
		}
	}
	for {
		report, err := s.eraseOnce(ctx, command.As(by.Principal), request)
		if !errors.Is(err, erasure.ErrOvertaken) {
			return report, err
		}
	}
}

func (s *Service) eraseOnce(ctx context.Context, by command.Caller, request erasure.ErasureRequest) (ErasureReport, error) {
	ledger, err := s.ledger(ctx)
	if err != nil {
		return ErasureReport{}, err
	}
	if _, confirmed := ledger.Job(request.ID); confirmed && !request.DryRun {
		return s.repeat(ctx, request)
	}
	found := s.newSearch(by, request, ledger)
	s.searching.Store(request.ID, found)
	defer s.searching.CompareAndDelete(request.ID, found)
	if err := found.run(ctx, event.Position{}); err != nil {
		return ErasureReport{}, err
	}
	if !request.Event.IsZero() && !found.considered {
		return ErasureReport{}, fault.NotFound.At("event", "the log has no event %s", request.Event)
	}
	x := found.progress()
	x.Tally, x.Searched = found.tally, 0
	if request.DryRun {
		x.ID, x.Status = "", erasure.DryRun
	} else {
		if err := found.confirm(ctx); err != nil {
			return ErasureReport{}, err
		}
		x.Status = erasure.Erasing
	}
	report := reportOf(x)
	report.Events, report.LeftEvents = found.taken, found.left
	return report, nil
}

// repeat answers a request whose id is taken. The text of the first is not known, so only the rest can be compared.
func (s *Service) repeat(ctx context.Context, request erasure.ErasureRequest) (ErasureReport, error) {
	first, err := s.current(ctx, request.ID)
	if err != nil {
		return ErasureReport{}, err
	}
	asked := request.Scope()
	sameTime := asked.Before.Equal(first.Before)
	asked.Before = first.Before
	if !sameTime || asked != first.Scope || request.Reason != first.Reason {
		return ErasureReport{}, fault.IdempotencyConflict.At("id", "%s is that of another erasure", request.ID)
	}
	return reportOf(first), nil
}

// record appends what the search has listed since the last time, behind the request itself.
func (f *search) record(ctx context.Context) (err error) {
	if f.recorded.End == 0 {
		if f.recorded, err = begin(ctx, f.service.Listings, f.by, f.request.ID, f.request.Scope(), f.request.Reason); err != nil {
			return err
		}
	}
	list := f.list
	f.list = erasure.Listed{}
	if len(list.Events) == 0 {
		return nil
	}
	return extend(ctx, f.service.Listings, f.by, &f.recorded, list)
}

// confirm is the point of no return.
func (f *search) confirm(ctx context.Context) error {
	if err := f.record(ctx); err != nil {
		return err
	}
	if f.by.Actor != event.System {
		// A search can be long, and the key may have been revoked meanwhile.
		current, err := f.service.Directory.Confirm(ctx, f.by.Principal)
		if err := fault.First(err, current.Need(access.Administer)); err != nil {
			return err
		}
	}
	if err := f.checkNothingReopened(ctx); err != nil {
		return err
	}
	f.recorded.Tally = f.tally
	_, err := f.service.Ledger.Execute(ctx, erasure.LedgerID, command.Command[erasure.Ledger]{
		By: f.by, Decide: func(ledger erasure.Ledger, _ time.Time) ([]event.Fact, error) {
			return ledger.Confirm(f.recorded, f.ledger)
		},
	})
	return err
}
