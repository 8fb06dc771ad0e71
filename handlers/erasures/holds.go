package erasures

import (
	"context"
	"time"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/erasure"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/handlers/command"
	"github.com/parley/parley/handlers/paging"
)

// administer changes the ledger for an admin, and returns it as that leaves it.
func (s *Service) administer(ctx context.Context, by command.Caller, request any, decide func(erasure.Ledger) ([]event.Fact, error)) (erasure.Ledger, error) {
	if err := by.Need(access.Administer); err != nil {
		return erasure.Ledger{}, err
	}
	result, err := s.Ledger.Execute(ctx, erasure.LedgerID, command.Command[erasure.Ledger]{
		By: by, Request: request,
		Decide: func(ledger erasure.Ledger, _ time.Time) ([]event.Fact, error) { return decide(ledger) },
	})
	return result.State, err
}

func (s *Service) inspect(ctx context.Context, by command.Caller) (erasure.Ledger, error) {
	if err := by.Need(access.ReadAll); err != nil {
		return erasure.Ledger{}, err
	}
	return s.ledger(ctx)
}

// PlaceHold keeps every erasure that is not yet confirmed from some events.
func (s *Service) PlaceHold(ctx context.Context, by command.Caller, wanted erasure.HoldPlaced) (erasure.LegalHold, error) {
	ledger, err := s.administer(ctx, by, command.Named("holds.place", wanted), func(ledger erasure.Ledger) ([]event.Fact, error) {
		return ledger.Place(wanted)
	})
	if err != nil {
		return erasure.LegalHold{}, err
	}
	return ledger.Hold(wanted.Name)
}

// ReleaseHold ends one. What an erasure left because of it stays, until it is asked for again.
func (s *Service) ReleaseHold(ctx context.Context, by command.Caller, release erasure.HoldReleased) (erasure.HoldReleased, error) {
	_, err := s.administer(ctx, by, command.Named("holds.release", release), func(ledger erasure.Ledger) ([]event.Fact, error) {
		return ledger.Release(release)
	})
	return release, err
}

// Holds lists those in force, in order of name.
func (s *Service) Holds(ctx context.Context, by command.Caller, want paging.Request) (paging.Page[erasure.LegalHold], error) {
	ledger, err := s.inspect(ctx, by)
	return paging.Take(ledger.Holds(want.After), want.Limit, func(hold erasure.LegalHold) string { return hold.Name }), err
}
