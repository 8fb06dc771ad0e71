package erasures

import (
	"context"
	"slices"

	"github.com/parley/parley/domain/erasure"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/handlers/command"
)

// A search takes only work that has ended, but a retry or a replay opens such work again. It would copy a payload
// that is about to go, and then lose its journal. So an erasure is not confirmed if that has happened since its search
// began, and from then on neither is allowed until the node has purged, when the work itself knows that it is erased.

// CheckReopening refuses a retry or a replay while an erasure is under way that this node has not purged.
func (s *Service) CheckReopening(ctx context.Context) error {
	if s.Node.Lookup.IsZero() {
		return nil
	}
	ledger, err := s.ledger(ctx)
	if err != nil {
		return err
	}
	purged, err := s.Views.Purged(ctx)
	if err == nil && (purged < ledger.Destructions || len(ledger.Unfinished(erasure.Erasing)) > 0) {
		err = fault.Unavailable.New("an erasure is under way, and work that has ended cannot run again until that is over")
	}
	return err
}

// checkNothingReopened reads what has come since the search began, and holds it against the lists.
func (f *search) checkNothingReopened(ctx context.Context) error {
	node := f.service.Node
	reopened := map[event.Stream]bool{}
	err := command.ReadOnToHead(ctx, node.Log, f.head, func(records []event.Record, _ event.Position) error {
		for _, record := range records {
			if !erasure.MayReopen(record.Stream) {
				continue
			}
			if e, err := node.Catalog.Decode(record); err == nil && erasure.Reopens(e.Fact) {
				reopened[record.Stream] = true
			}
		}
		return nil
	})
	if err != nil || len(reopened) == 0 {
		return err
	}
	for list, err := range lists(ctx, f.service.Node, erasure.Job{Confirmed: f.recorded}, f.recorded.Start+1) {
		if err != nil {
			return err
		}
		if slices.ContainsFunc(list.Events, func(ref event.Ref) bool { return reopened[ref.Stream] }) {
			return erasure.ErrOvertaken
		}
	}
	return nil
}
