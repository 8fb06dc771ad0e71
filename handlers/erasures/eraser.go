package erasures

import (
	"context"
	"time"

	"github.com/parley/parley/domain/erasure"
	"github.com/parley/parley/domain/event"
)

// listsPerStep is how many lists are done between two notes of progress.
const listsPerStep = 20

// advance takes each confirmed erasure as far as it can go now.
func (s *Service) advance(ctx context.Context) error {
	ledger, err := s.ledger(ctx)
	if err != nil {
		return err
	}
	for _, job := range ledger.Unfinished(erasure.Erasing) {
		if err := s.destroy(ctx, job); err != nil {
			return err
		}
	}
	return s.finish(ctx, append(ledger.Unfinished(erasure.Purging), ledger.Unfinished(erasure.AwaitingScavenge)...))
}

func (s *Service) step(ctx context.Context, job erasure.Job, fact event.Fact) error {
	return s.Ledger.Apply(ctx, erasure.LedgerID, func(ledger erasure.Ledger, _ time.Time) ([]event.Fact, error) {
		return ledger.Advance(job, fact), nil
	})
}

func (s *Service) destroy(ctx context.Context, job erasure.Job) error {
	reached := erasure.Advanced{ErasureID: job.ErasureID, Next: job.Next, Destroyed: job.Destroyed}
	for list, err := range lists(ctx, s.Node, job, job.Next) {
		if err != nil {
			return err
		}
		if err := s.Keys.Destroy(ctx, list.Slots); err != nil {
			return err
		}
		reached.Next++
		reached.Destroyed += int64(len(list.Events))
		if reached.Next-job.Next < listsPerStep {
			continue
		}
		if err := s.step(ctx, job, reached); err != nil {
			return err
		}
		job.Next = reached.Next
	}
	return s.step(ctx, job, erasure.Destroyed{ErasureID: job.ErasureID})
}

// finish completes the jobs that every live node has purged, once the log's files have lost their keys.
func (s *Service) finish(ctx context.Context, jobs []erasure.Job) error {
	if len(jobs) == 0 {
		return nil
	}
	purged, err := s.purgedEverywhere(ctx)
	if err != nil {
		return err
	}
	gone, err := s.Keys.Reclaim(ctx)
	if err != nil {
		return err
	}
	for _, job := range jobs {
		switch {
		case job.Number > purged:
		case gone:
			err = s.step(ctx, job, erasure.Completed{ErasureID: job.ErasureID})
		case job.Status == erasure.Purging:
			err = s.step(ctx, job, erasure.Stalled{ErasureID: job.ErasureID})
		}
		if err != nil {
			return err
		}
	}
	return nil
}
