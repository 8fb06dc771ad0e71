package erasures

import (
	"context"
	"time"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/call"
	"github.com/parley/parley/domain/control"
	"github.com/parley/parley/domain/erasure"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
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
	if err := by.Need(access.Administer); err != nil {
		return erasure.LegalHold{}, err
	}
	if err := s.checkExist(ctx, wanted.Agent, wanted.Call); err != nil {
		return erasure.LegalHold{}, err
	}
	ledger, err := s.administer(ctx, by, command.Named("holds.place", wanted), func(ledger erasure.Ledger) ([]event.Fact, error) {
		return ledger.Place(wanted)
	})
	if err != nil {
		return erasure.LegalHold{}, err
	}
	return ledger.Hold(wanted.Name)
}

// checkExist refuses a misspelt agent or call, which would be taken for one that has nothing to hold or to erase. Either may be empty.
func (s *Service) checkExist(ctx context.Context, agent, callID string) error {
	err := s.Directory.Check(ctx, func(state *control.State) error {
		if _, known := state.Agents.Agent(agent); agent != "" && !known {
			return fault.UnknownAgent.At("agent", "no agent %.80q has ever registered", agent)
		}
		return nil
	})
	if err != nil || callID == "" {
		return err
	}
	if err := call.CheckID("call", callID); err != nil {
		return err
	}
	first, err := s.Node.PositionOf(ctx, event.Ref{Stream: call.Streams.Stream(s.Node.Mesh, call.RootOf(callID))})
	if err == nil && first == (event.Position{}) {
		err = call.Unknown("call")
	}
	return err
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
