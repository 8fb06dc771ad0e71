package audit

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/parley/parley/domain/audit"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/handlers/command"
	"github.com/parley/parley/projections/engine"
)

// checkTimeout is how long a request to sign waits for the first stint of the scrub.
const checkTimeout = 20 * time.Second

// contradict stops all signing until the node restarts, which checks the whole log again.
func (s *Service) contradict(format string, args ...any) error {
	refusal := fault.LogContradicted.New("the log contradicts its last checkpoint, so this node signs nothing: %s", fmt.Sprintf(format, args...))
	if s.contradiction.CompareAndSwap(nil, refusal) {
		s.Node.Logger.Error().Msg(refusal.Detail)
		close(s.contradicted)
	}
	return s.Contradiction()
}

// Contradiction is nil unless the node has found that its log was rewritten.
func (s *Service) Contradiction() error {
	if refusal := s.contradiction.Load(); refusal != nil {
		return refusal
	}
	return nil
}

func (s *Service) holdAgainst(ctx context.Context, last audit.Checkpoint, tree tlog.Tree) error {
	// Another node may have signed it with a key that this one has yet to hear of.
	if _, err := s.Directory.Rotations(ctx); err != nil {
		return err
	}
	signer, err := s.signer()
	if err != nil {
		return err
	}
	signed, err := signer.OpenEarlier([]byte(last.Note))
	if err != nil {
		return s.contradict("that checkpoint %v", err)
	}
	if signed != tree {
		return s.contradict("its first %d events are not those that were signed", signed.N)
	}
	return nil
}

// eachLasting reads up to limit lasting events from the log itself, and stops at its head.
func (s *Service) eachLasting(ctx context.Context, limit int64, handle func(stored []byte) error) error {
	err := command.ReadToHead(ctx, s.Node.Log, func(records []event.Record, _ event.Position) error {
		for _, record := range records {
			if limit == 0 {
				return engine.ErrEnough
			}
			if !s.Node.Catalog.Lasts(record.Stream) {
				continue
			}
			if err := handle(record.Stored()); err != nil {
				return err
			}
			limit--
		}
		return nil
	})
	if errors.Is(err, engine.ErrEnough) {
		return nil
	}
	return err
}

// maySign waits until the scrub has had its first stint.
func (s *Service) maySign(ctx context.Context) error {
	select {
	case <-s.checked:
		return s.Contradiction()
	case <-time.After(checkTimeout):
		return fault.Unavailable.New("the node is still checking its log against the last checkpoint")
	case <-ctx.Done():
		return ctx.Err()
	}
}
