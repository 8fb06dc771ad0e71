package erasures

import (
	"context"

	"github.com/parley/parley/domain/erasure"
	"github.com/parley/parley/handlers/command"
)

// Export hands over the list of all erasures, which a restore needs to repeat those that came after its backup. It holds no payload.
func (s *Service) Export(ctx context.Context, by command.Caller, write func(erasure.ErasureListLine) error) error {
	ledger, err := s.inspect(ctx, by)
	if err != nil {
		return err
	}
	if err := write(erasure.ErasureListLine{LogID: s.Directory.LogID()}); err != nil {
		return err
	}
	for job := range ledger.Jobs() {
		if err := s.exportJob(ctx, job, write); err != nil {
			return err
		}
	}
	return write(erasure.ErasureListLine{End: true})
}

func (s *Service) exportJob(ctx context.Context, job erasure.Job, write func(erasure.ErasureListLine) error) error {
	e, err := s.Node.Event(ctx, job.Request(s.Node.Mesh))
	if err != nil {
		return err
	}
	requested, _ := e.Fact.(erasure.Requested)
	origin := erasure.ErasureOrigin{ID: job.ErasureID, Reason: requested.Reason, RequestedBy: e.Actor, RequestedAt: e.Recorded}
	if err := write(erasure.ErasureListLine{Erasure: &origin}); err != nil {
		return err
	}
	for list, err := range lists(ctx, s.Node, job, job.Start+1) {
		if err != nil {
			return err
		}
		if err := write(erasure.ErasureListLine{Events: list.Events, Slots: list.Slots}); err != nil {
			return err
		}
	}
	return nil
}
