package audit

import (
	"context"
	"errors"
	"time"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/audit"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/handlers/command"
)

// Checkpoint returns the last one that was recorded. Anyone with a token may see it.
func (s *Service) Checkpoint(ctx context.Context) (audit.Checkpoint, error) {
	last, err := s.Checkpoints.State(ctx, audit.StreamID)
	if err == nil && last.Note == "" {
		err = fault.NotFound.New("no checkpoint has been signed yet")
	}
	return last, err
}

// SignCheckpoint returns one that covers the log as it is now.
func (s *Service) SignCheckpoint(ctx context.Context, by command.Caller) (audit.Checkpoint, error) {
	if err := by.Need(access.ReadAll); err != nil {
		return audit.Checkpoint{}, err
	}
	return s.sign(ctx)
}

// signCheckpoints is the reactor. Scrub reports a contradiction.
func (s *Service) signCheckpoints(ctx context.Context) error {
	select {
	case <-s.checked:
	default:
		return nil
	}
	if _, err := s.sign(ctx); !errors.Is(err, fault.LogContradicted) {
		return err
	}
	return nil
}

// sign returns a checkpoint that covers the log. Signing stores events too, such as the checkpoint and its
// notices, and those alone call for no new one: otherwise an idle mesh would sign for ever.
func (s *Service) sign(ctx context.Context) (audit.Checkpoint, error) {
	if err := s.maySign(ctx); err != nil {
		return audit.Checkpoint{}, err
	}
	if err := s.Node.AwaitViewAtHead(ctx, s.Tree); err != nil {
		return audit.Checkpoint{}, err
	}
	var unsigned *tlog.Tree
	result, err := s.Checkpoints.Execute(ctx, audit.StreamID, command.Command[audit.Checkpoint]{
		By: command.System,
		Gather: func(ctx context.Context, tx *command.Transaction[audit.Checkpoint]) (err error) {
			if err := tx.AwaitView(ctx, s.Tree); err != nil {
				return err
			}
			unsigned, err = s.treeBeyond(ctx, tx.State)
			return err
		},
		Decide: func(audit.Checkpoint, time.Time) ([]event.Fact, error) {
			if unsigned == nil {
				return nil, nil
			}
			signer, err := s.signer()
			if err != nil {
				return nil, err
			}
			next, err := signer.Checkpoint(*unsigned)
			return []event.Fact{next}, err
		},
	})
	return result.State, err
}

// treeBeyond returns the tree as it stands, or nil if the last checkpoint still does. It refuses a tree that does not extend that one.
func (s *Service) treeBeyond(ctx context.Context, last audit.Checkpoint) (*tlog.Tree, error) {
	size, news, err := s.Tree.TreeSize(ctx)
	if err != nil {
		return nil, err
	}
	if last.Note != "" {
		before, err := s.treeOf(ctx, min(size, last.Size))
		if err != nil {
			return nil, err
		}
		if err := s.holdAgainst(ctx, last, before); err != nil || news <= last.Size {
			return nil, err
		}
	}
	tree, err := s.treeOf(ctx, size)
	return &tree, err
}

func (s *Service) treeOf(ctx context.Context, size int64) (tlog.Tree, error) {
	hash, err := tlog.TreeHash(size, s.Tree.Hashes(ctx))
	return tlog.Tree{N: size, Hash: hash}, err
}
