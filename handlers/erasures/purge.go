package erasures

import (
	"context"
	"iter"
	"time"

	"github.com/parley/parley/domain/erasure"
	"github.com/parley/parley/domain/event"
	view "github.com/parley/parley/projections/erasures"
)

const (
	purgesID   = "main"
	retryPause = time.Second
)

// KeepPurged purges this node after each erasure, until ctx ends.
func (s *Service) KeepPurged(ctx context.Context) error {
	news, stop := s.Node.News.Listen(view.Changes)
	defer stop()
	for {
		var again <-chan time.Time
		if err := s.Purge(ctx); err != nil && ctx.Err() == nil {
			s.Node.Logger.Warn().Err(err).Msg("this node has not purged what was erased, and will try again")
			again = time.After(retryPause)
		}
		select {
		case <-news:
		case <-again:
		case <-ctx.Done():
			return nil
		}
	}
}

// Purge takes what has been erased out of this node's views and caches.
func (s *Service) Purge(ctx context.Context) error {
	ledger, err := s.Ledger.Current(ctx, erasure.LedgerID)
	if err != nil {
		return err
	}
	purged, err := s.Views.Purged(ctx)
	if err != nil || purged >= ledger.State.Destructions {
		return err
	}
	// A batch that was decrypted earlier must not be folded after the purge.
	if err := s.View.Await(ctx, ledger.Position); err != nil {
		return err
	}
	s.Forget()
	if err := s.Views.Purge(ctx, s.erasedSince(ctx, ledger.State, purged), ledger.State.Destructions); err != nil {
		return err
	}
	s.Node.News.Wake(view.Changes)
	return s.Report(ctx)
}

func (s *Service) erasedSince(ctx context.Context, ledger erasure.Ledger, purged int64) iter.Seq2[[]event.Ref, error] {
	return func(yield func([]event.Ref, error) bool) {
		for job := range ledger.Jobs() {
			if job.Number <= purged {
				continue
			}
			for list, err := range lists(ctx, s.Node, job, job.Start+1) {
				if !yield(list.Events, err) {
					return
				}
			}
		}
	}
}

// KeepReporting has erasures wait for this node, until ctx ends.
func (s *Service) KeepReporting(ctx context.Context) error {
	for ticks := time.Tick(erasure.ReportInterval); !s.Node.IsAlone(); {
		select {
		case <-ticks:
			if err := s.Report(ctx); err != nil {
				// If the log is away, the views say so too.
				s.Node.Logger.Debug().Err(err).Msg("this node has not said what it has purged")
			}
		case <-ctx.Done():
			return nil
		}
	}
	return nil
}

// Report tells the other nodes, if there may be any, how far this one has purged.
func (s *Service) Report(ctx context.Context) error {
	if s.Node.IsAlone() {
		return nil
	}
	purged, err := s.Views.Purged(ctx)
	if err != nil {
		return err
	}
	return s.Purges.Apply(ctx, purgesID, func(state erasure.Purges, now time.Time) ([]event.Fact, error) {
		return state.Report(s.Node.Name, purged, now), nil
	})
}

func (s *Service) purgedEverywhere(ctx context.Context) (int64, error) {
	own, err := s.Views.Purged(ctx)
	if err != nil || s.Node.IsAlone() {
		return own, err
	}
	reports, err := s.Purges.State(ctx, purgesID)
	return reports.Least(own, s.Node.Now()), err
}
