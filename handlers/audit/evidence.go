package audit

import (
	"context"
	"io"
	"time"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/audit"
	"github.com/parley/parley/domain/call"
	"github.com/parley/parley/domain/erasure"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/handlers/command"
	view "github.com/parley/parley/projections/audit"
)

const (
	maxPackEvents = 100_000
	packPage      = 500
)

// Scope is the view's type, under a name that an edge may import.
type Scope = view.Scope

// Leaf is an event of a pack.
type Leaf struct {
	view.Leaf
	// Key is set if the event is encrypted, and the pack is to give its payload.
	Key *erasure.ExportedKey
	// Withheld is set if the event is in the clear, and the pack is not to. It stands in for Stored.
	Withheld []byte
}

// Evidence is what goes into a pack.
type Evidence struct {
	Scope
	Signer     audit.Signer
	Checkpoint audit.Checkpoint
	MadeBy     event.Actor
	MadeAt     time.Time

	service *Service
	seqs    []int64
}

// GatherEvidence picks the events of a scope, and signs a checkpoint that covers them.
func (s *Service) GatherEvidence(ctx context.Context, by command.Caller, scope Scope) (*Evidence, error) {
	if err := by.Need(access.ReadAll); err != nil {
		return nil, err
	}
	if err := s.Trust.ReadAnything(ctx, by); err != nil {
		return nil, err
	}
	if scope.Call != "" {
		if err := call.CheckID("call", scope.Call); err != nil {
			return nil, err
		}
		scope.Call = call.RootOf(scope.Call)
	}
	if _, err := s.Receipts.AwaitSealed(ctx, by.Principal); err != nil {
		return nil, err
	}
	checkpoint, err := s.sign(ctx)
	if err != nil {
		return nil, err
	}
	// Another node may have signed it, so either view can be behind it.
	if err := s.Node.AwaitView(ctx, s.Tree); err != nil {
		return nil, err
	}
	if err := s.Node.AwaitView(ctx, s.EvidenceView); err != nil {
		return nil, err
	}
	seqs, err := s.EvidenceView.Evidence(ctx, scope, checkpoint.Size, maxPackEvents+1)
	switch {
	case err != nil:
		return nil, err
	case len(seqs) == 0:
		return nil, fault.NotFound.New("no event is in that scope")
	case len(seqs) > maxPackEvents:
		return nil, fault.LimitReached.New("a pack holds up to %d events; narrow the scope, or export the whole log", maxPackEvents)
	}
	signer, err := s.signer()
	if err != nil {
		return nil, err
	}
	return &Evidence{Scope: scope, Signer: signer.Signer, Checkpoint: checkpoint, MadeBy: by.Actor, MadeAt: s.Node.Now(), service: s, seqs: seqs}, nil
}

// Count is how many events there are.
func (e *Evidence) Count() int { return len(e.seqs) }

// Each hands over the events in order, each with its place in the tree.
func (e *Evidence) Each(ctx context.Context, handle func(Leaf, *event.Event) error) error {
	s := e.service
	for rest := e.seqs; len(rest) > 0; {
		leaves, err := s.Tree.Leaves(ctx, rest[:min(len(rest), packPage)])
		if err != nil {
			return err
		}
		if len(leaves) == 0 {
			return io.ErrUnexpectedEOF
		}
		for _, stored := range leaves {
			leaf, decoded, err := e.open(ctx, stored)
			if err != nil {
				return err
			}
			if err := handle(leaf, &decoded); err != nil {
				return err
			}
		}
		rest = rest[len(leaves):]
	}
	return nil
}

// open returns an event as a reader of the pack will see it.
func (e *Evidence) open(ctx context.Context, stored view.Leaf) (leaf Leaf, decoded event.Event, err error) {
	leaf.Leaf = stored
	decode := func(shown []byte) (event.Event, error) {
		return e.service.Node.Catalog.Decode(event.Record{Ref: leaf.Ref, Bytes: shown})
	}
	encrypted, isEncrypted := erasure.Parse(leaf.Stored)
	if isEncrypted && !e.NoPayloads {
		key, err := e.service.Keys.Key(ctx, encrypted.KeyID)
		if err != nil {
			return leaf, decoded, err
		}
		if !key.IsDestroyed() {
			leaf.Key = &erasure.ExportedKey{KeyID: encrypted.KeyID, Key: key}
		}
		plain, err := encrypted.Decrypt(key)
		if err != nil {
			return leaf, decoded, err
		}
		decoded, err = decode(plain)
		return leaf, decoded, err
	}
	decoded, err = decode(leaf.Stored)
	if err != nil || isEncrypted || !e.NoPayloads {
		return leaf, decoded, err
	}
	if leaf.Withheld, err = erasure.Withhold(&decoded); leaf.Withheld != nil {
		decoded, err = decode(leaf.Withheld)
	}
	return leaf, decoded, err
}

// Prover returns a function that proves a leaf to be in the checkpoint's tree.
func (e *Evidence) Prover(ctx context.Context) func(Leaf) (audit.Inclusion, error) {
	hashes := e.service.Tree.Hashes(ctx)
	return func(leaf Leaf) (audit.Inclusion, error) { return prove(hashes, leaf.Index, e.Checkpoint.Size) }
}
