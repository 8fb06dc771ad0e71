package audit

import (
	"cmp"
	"context"
	"errors"
	"math"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/audit"
	"github.com/parley/parley/domain/erasure"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/handlers/command"
)

// Export hands over the stored bytes of the first size lasting events, or with 0 of all, straight from the log.
func (s *Service) Export(ctx context.Context, by command.Caller, size int64, handle func(stored []byte) error) error {
	if err := by.Need(access.ReadAll); err != nil {
		return err
	}
	if err := s.Trust.ReadAnything(ctx, by); err != nil {
		return err
	}
	const confirmEvery = 1024
	sent := 0
	return s.eachLasting(ctx, cmp.Or(size, math.MaxInt64), func(stored []byte) error {
		sent++
		if sent%confirmEvery == 0 {
			reader, err := s.Directory.Confirm(ctx, by.Principal)
			if err != nil {
				return err
			}
			if err := reader.Need(access.ReadAll); err != nil {
				return err
			}
		}
		return handle(stored)
	})
}

// ExportKeys hands over the keys that survive of those same events, in their order.
func (s *Service) ExportKeys(ctx context.Context, by command.Caller, size int64, handle func(erasure.ExportedKey) error) error {
	if s.Node.Lookup.IsZero() {
		return by.Need(access.ReadAll)
	}
	return s.Export(ctx, by, size, func(stored []byte) error {
		encrypted, ok := erasure.Parse(stored)
		if !ok {
			return nil
		}
		key, err := s.Keys.Key(ctx, encrypted.KeyID)
		if errors.Is(err, erasure.ErrNoSuchKey) || err == nil && key.IsDestroyed() {
			return nil // An event that names no key is damaged, which the export is there to show.
		}
		if err != nil {
			return err
		}
		return handle(erasure.ExportedKey{KeyID: encrypted.KeyID, Key: key})
	})
}

// treeSize checks a size that a caller gave. Without one, it is that of the last checkpoint.
func (s *Service) treeSize(ctx context.Context, field string, size int64) (int64, error) {
	if size == 0 {
		last, err := s.Checkpoint(ctx)
		if err != nil {
			return 0, err
		}
		return last.Size, s.Node.AwaitView(ctx, s.Tree)
	}
	if err := s.Node.AwaitViewAtHead(ctx, s.Tree); err != nil {
		return 0, err
	}
	most, _, err := s.Tree.TreeSize(ctx)
	if err == nil && size > most {
		err = fault.InvalidField.At(field, "the tree has only %d events", most)
	}
	return size, err
}

// ProveInclusion shows that an event is in the tree of that size. An agent may ask of what it sent or received.
func (s *Service) ProveInclusion(ctx context.Context, by command.Caller, cursor string, size int64) (none audit.Inclusion, err error) {
	reader, err := by.AgentFilter("", access.ReadAll)
	if err != nil {
		return none, err
	}
	ref, err := event.ParseRef(cursor)
	if err != nil {
		return none, fault.Within("event", err)
	}
	size, err = s.treeSize(ctx, "size", size)
	if err != nil {
		return none, err
	}
	if err := s.Node.AwaitView(ctx, s.EvidenceView); err != nil {
		return none, err
	}
	index, found, err := s.EvidenceView.LeafIndex(ctx, reader, ref)
	switch {
	case err != nil:
		return none, err
	case !found:
		return none, fault.NotFound.At("event", "%.200q is not the cursor of a lasting event", cursor)
	case index >= size:
		return none, fault.InvalidField.At("size", "the event has the index %d, so it takes a later checkpoint than that of %d events", index, size)
	}
	return prove(s.Tree.Hashes(ctx), index, size)
}

func prove(hashes tlog.HashReader, index, size int64) (audit.Inclusion, error) {
	path, err := tlog.ProveRecord(size, index, hashes)
	return audit.Inclusion{Index: index, Size: size, Hashes: audit.ProofOf(path)}, err
}

// ProveConsistency shows that the tree of one size is the beginning of that of another.
func (s *Service) ProveConsistency(ctx context.Context, from, to int64) (audit.Consistency, error) {
	to, err := s.treeSize(ctx, "to", to)
	if err != nil {
		return audit.Consistency{}, err
	}
	if from > to {
		return audit.Consistency{}, fault.InvalidField.At("from", "must be at most %d", to)
	}
	path, err := tlog.ProveTree(to, from, s.Tree.Hashes(ctx))
	return audit.Consistency{From: from, To: to, Hashes: audit.ProofOf(path)}, err
}
