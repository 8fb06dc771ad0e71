package handlers

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"io"
	"math"
	"time"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/audit"
	"github.com/parley/parley/domain/call"
	"github.com/parley/parley/domain/credential"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/projections"
)

// PublicKey is what an outsider needs to check the mesh's signatures.
type PublicKey struct {
	Key    string         `json:"key" doc:"Checks checkpoints and packs. It is a signed note's verifier key."`
	Origin string         `json:"origin" doc:"The first line of each checkpoint."`
	DID    credential.DID `json:"did" doc:"The same key, as the issuer of credentials."`
}

// PublicKey needs no caller.
func (a *App) PublicKey() PublicKey {
	return PublicKey{a.notary.Public, a.notary.Origin(), credential.DIDOf(a.meshKey())}
}

func (a *App) meshKey() ed25519.PrivateKey { return a.config.MasterKey.SigningKey(a.config.Mesh, "") }

// Checkpoint returns the last one that was recorded. Anyone with a token may see it.
func (a *App) Checkpoint(ctx context.Context) (audit.Checkpoint, error) {
	last, err := a.audits.state(ctx, audit.StreamID)
	if err == nil && last.Note == "" {
		err = fault.NotFound.New("no checkpoint has been signed yet")
	}
	return last, err
}

// SignCheckpoint returns one that covers the log as it is now.
func (a *App) SignCheckpoint(ctx context.Context, by Caller) (audit.Checkpoint, error) {
	if err := by.Need(access.ReadAll); err != nil {
		return audit.Checkpoint{}, err
	}
	return a.checkpoint(ctx)
}

// Export hands over the stored bytes of the first size lasting events, or with 0 of all, straight from the log.
func (a *App) Export(ctx context.Context, by Caller, size int64, handle func(stored []byte) error) error {
	if err := by.Need(access.ReadAll); err != nil {
		return err
	}
	const confirmEvery = 1024
	sent := 0
	return a.eachLasting(ctx, cmp.Or(size, math.MaxInt64), func(stored []byte) error {
		if sent++; sent%confirmEvery == 0 {
			reader, err := a.Confirm(ctx, by.Principal)
			if err = cmp.Or(err, reader.Need(access.ReadAll)); err != nil {
				return err
			}
		}
		return handle(stored)
	})
}

// treeSize checks a size that a caller gave. Without one, it is that of the last checkpoint.
func (a *App) treeSize(ctx context.Context, field string, size int64) (int64, error) {
	if size == 0 {
		last, err := a.Checkpoint(ctx)
		return last.Size, cmp.Or(err, a.settle(ctx))
	}
	if err := a.settleAtHead(ctx); err != nil {
		return 0, err
	}
	most, _, err := a.views.TreeSize(ctx)
	if err == nil && size > most {
		err = fault.InvalidField.At(field, "the tree has only %d events", most)
	}
	return size, err
}

// ProveInclusion shows that an event is in the tree of that size. An agent may ask of what it sent or received.
func (a *App) ProveInclusion(ctx context.Context, by Caller, cursor string, size int64) (proof audit.Inclusion, err error) {
	ref, err := event.ParseRef(cursor)
	if err = cmp.Or(by.NeedAgentOr(access.ReadAll), fault.Within("event", err)); err != nil {
		return proof, err
	}
	if proof.Size, err = a.treeSize(ctx, "size", size); err != nil {
		return proof, err
	}
	var reader string
	if !by.Can(access.ReadAll) {
		reader, _ = by.Actor.Agent()
	}
	seq, _, err := a.views.Seq(ctx, reader, ref)
	leaves, unread := a.views.Leaves(ctx, []int64{seq})
	switch {
	case err != nil || unread != nil:
		return proof, cmp.Or(err, unread)
	case len(leaves) == 0:
		return proof, fault.NotFound.At("event", "%.200q is not the cursor of a lasting event", cursor)
	case leaves[0].Index >= proof.Size:
		return proof, fault.InvalidField.At("size", "the event has the index %d, so it takes a later checkpoint than that of %d events", leaves[0].Index, proof.Size)
	}
	return prove(a.views.Hashes(ctx), leaves[0].Index, proof.Size)
}

func prove(hashes tlog.HashReader, index, size int64) (audit.Inclusion, error) {
	path, err := tlog.ProveRecord(size, index, hashes)
	return audit.Inclusion{Index: index, Size: size, Hashes: audit.ProofOf(path)}, err
}

// ProveConsistency shows that the tree of one size is the beginning of that of another.
func (a *App) ProveConsistency(ctx context.Context, from, to int64) (audit.Consistency, error) {
	to, err := a.treeSize(ctx, "to", to)
	if err != nil {
		return audit.Consistency{}, err
	}
	if from > to {
		return audit.Consistency{}, fault.InvalidField.At("from", "must be at most %d", to)
	}
	path, err := tlog.ProveTree(to, from, a.views.Hashes(ctx))
	return audit.Consistency{From: from, To: to, Hashes: audit.ProofOf(path)}, err
}

const (
	maxPackEvents = 100_000
	packPage      = 500
)

// Evidence is what goes into a pack.
type Evidence struct {
	projections.Scope
	Signer     audit.Signer
	Checkpoint audit.Checkpoint
	MadeBy     event.Actor
	MadeAt     time.Time

	app  *App
	seqs []int64
}

// GatherEvidence picks the events of a scope, and signs a checkpoint that covers them.
func (a *App) GatherEvidence(ctx context.Context, by Caller, scope projections.Scope) (*Evidence, error) {
	// This waits for the receipts that are due, too.
	if _, err := a.ReceiptHead(ctx, by); err != nil {
		return nil, err
	}
	if scope.Call != "" {
		if err := call.CheckID("call", scope.Call); err != nil {
			return nil, err
		}
		scope.Call = call.RootOf(scope.Call)
	}
	e := &Evidence{Scope: scope, Signer: a.notary.Signer, MadeBy: by.Actor, MadeAt: clock(), app: a}
	var err error
	if e.Checkpoint, err = a.checkpoint(ctx); err != nil {
		return nil, err
	}
	// Another node may have signed it.
	if err := a.settle(ctx); err != nil {
		return nil, err
	}
	switch e.seqs, err = a.views.Evidence(ctx, scope, e.Checkpoint.Size, maxPackEvents+1); {
	case err != nil:
		return nil, err
	case len(e.seqs) == 0:
		return nil, fault.NotFound.New("no event is in that scope")
	case len(e.seqs) > maxPackEvents:
		return nil, fault.LimitReached.New("a pack holds up to %d events; narrow the scope, or export the whole log", maxPackEvents)
	default:
		return e, nil
	}
}

// Count is how many events there are.
func (e *Evidence) Count() int { return len(e.seqs) }

// Each hands over the events in order, each with its place in the tree.
func (e *Evidence) Each(ctx context.Context, handle func(projections.Leaf) error) error {
	for rest := e.seqs; len(rest) > 0; {
		leaves, err := e.app.views.Leaves(ctx, rest[:min(len(rest), packPage)])
		if err != nil || len(leaves) == 0 {
			return cmp.Or(err, io.ErrUnexpectedEOF)
		}
		for _, leaf := range leaves {
			if err := handle(leaf); err != nil {
				return err
			}
		}
		rest = rest[len(leaves):]
	}
	return nil
}

// Prover returns a function that proves a leaf to be in the checkpoint's tree.
func (e *Evidence) Prover(ctx context.Context) func(projections.Leaf) (audit.Inclusion, error) {
	hashes := e.app.views.Hashes(ctx)
	return func(leaf projections.Leaf) (audit.Inclusion, error) {
		return prove(hashes, leaf.Index, e.Checkpoint.Size)
	}
}
