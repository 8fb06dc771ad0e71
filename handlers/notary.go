package handlers

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/parley/parley/domain"
	"github.com/parley/parley/domain/audit"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/internal/signal"
)

const (
	// checkPatience is how long a request to sign waits for the node to check its log.
	checkPatience     = 20 * time.Second
	complaintInterval = time.Minute
	// The check rests checkRest times as long as it has worked, so that a node with a long log serves at full speed from its start.
	checkRest  = 4
	checkStint = 10 * time.Millisecond
)

// notary signs for a node, for as long as its log agrees with what the mesh has signed before.
type notary struct {
	audit.Signer
	// checked closes once the log has been held against its last checkpoint.
	checked chan struct{}
	// awaited says that a request has waited for that, so the check takes no more rests.
	awaited       atomic.Bool
	contradiction atomic.Pointer[fault.Error]
}

// contradict stops all signing until the node restarts, which checks again.
func (a *App) contradict(format string, args ...any) error {
	refusal := fault.LogContradicted.New("the log contradicts its last checkpoint, so this node signs nothing: %s", fmt.Sprintf(format, args...))
	if a.notary.contradiction.CompareAndSwap(nil, refusal) {
		a.config.Logger.Error().Msg(refusal.Detail)
	}
	return a.Contradiction()
}

// Contradiction is nil unless the node has found that its log was rewritten.
func (a *App) Contradiction() error {
	if refusal := a.notary.contradiction.Load(); refusal != nil {
		return refusal
	}
	return nil
}

// WatchLog reads the whole log once, to hold it against its last checkpoint: the views may date from
// before a change to it. While there is a contradiction, it keeps saying so.
func (a *App) WatchLog(ctx context.Context) error {
	for err := a.checkLog(ctx); err != nil && a.Contradiction() == nil; err = a.checkLog(ctx) {
		if !signal.Pause(ctx, redeliveryPause) {
			return nil
		}
	}
	close(a.notary.checked)
	for signal.Pause(ctx, complaintInterval) {
		if err := a.Contradiction(); err != nil {
			a.config.Logger.Error().Msg(err.Error())
		}
	}
	return nil
}

func (a *App) checkLog(ctx context.Context) error {
	last, err := a.audits.state(ctx, audit.StreamID)
	if err != nil && !fault.Temporary(err) {
		return a.contradict("that checkpoint cannot be read: %v", err)
	} else if err != nil || last.Note == "" {
		return err
	}
	var frontier audit.Frontier
	rested := time.Now()
	err = a.eachLasting(ctx, last.Size, func(stored []byte) error {
		if frontier.Add(stored); time.Since(rested) > checkStint && !a.notary.awaited.Load() {
			signal.Pause(ctx, checkRest*checkStint)
			rested = time.Now()
		}
		return nil
	})
	if err != nil {
		return err
	}
	return a.holdAgainst(last, frontier.Tree())
}

func (a *App) holdAgainst(last audit.Checkpoint, tree tlog.Tree) error {
	switch signed, err := a.notary.OpenCheckpoint([]byte(last.Note)); {
	case err != nil:
		return a.contradict("that checkpoint %v", err)
	case signed != tree:
		return a.contradict("its first %d events are not those that were signed", signed.N)
	default:
		return nil
	}
}

// eachLasting reads up to limit lasting events from the log itself, and stops at its head.
func (a *App) eachLasting(ctx context.Context, limit int64, handle func(stored []byte) error) error {
	head, err := a.log.Head(ctx)
	if err != nil {
		return logTrouble(err)
	}
	var failure error
	err = a.log.Follow(ctx, event.Position{}, func(records []event.Record) error {
		for _, record := range records {
			if limit > 0 && !head.Before(record.Position) && domain.Lasts(record.Stream) {
				if limit, failure = limit-1, handle(record.Bytes); failure != nil {
					return errAtHead
				}
			}
		}
		if limit > 0 && records[len(records)-1].Position.Before(head) {
			return nil
		}
		return errAtHead
	})
	if errors.Is(err, errAtHead) {
		return failure
	}
	return logTrouble(err)
}

// maySign waits until the node has checked its log.
func (a *App) maySign(ctx context.Context) error {
	a.notary.awaited.Store(true)
	select {
	case <-a.notary.checked:
		return a.Contradiction()
	case <-time.After(checkPatience):
		return fault.Unavailable.New("the node is still checking its log against the last checkpoint")
	case <-ctx.Done():
		return ctx.Err()
	}
}

// checkpoint returns one that covers all but the echoes of signing, and records a new one only if that takes it.
func (a *App) checkpoint(ctx context.Context) (audit.Checkpoint, error) {
	if err := a.maySign(ctx); err != nil {
		return audit.Checkpoint{}, err
	}
	if err := a.settleAtHead(ctx); err != nil {
		return audit.Checkpoint{}, err
	}
	result, err := a.audits.execute(ctx, audit.StreamID, command[audit.Checkpoint]{by: system,
		decide: func(t *turn[audit.Checkpoint]) ([]event.Fact, error) {
			if err := t.awaitViews(); err != nil {
				return nil, err
			}
			size, news, err := a.views.TreeSize(t.ctx)
			if err != nil {
				return nil, viewTrouble(err)
			}
			if t.state.Note != "" {
				before, err := a.treeOf(t.ctx, min(size, t.state.Size))
				if err != nil {
					return nil, err
				}
				if err := a.holdAgainst(t.state, before); err != nil || news <= t.state.Size {
					return nil, err
				}
			}
			tree, err := a.treeOf(t.ctx, size)
			if err != nil {
				return nil, err
			}
			next, err := a.notary.Checkpoint(tree)
			return []event.Fact{next}, err
		}})
	return result.state, err
}

func (a *App) treeOf(ctx context.Context, size int64) (tlog.Tree, error) {
	hash, err := tlog.TreeHash(size, a.views.Hashes(ctx))
	return tlog.Tree{N: size, Hash: hash}, viewTrouble(err)
}

// signCheckpoints is the reactor. WatchLog reports a contradiction.
func (a *App) signCheckpoints(ctx context.Context) error {
	select {
	case <-a.notary.checked:
	default:
		return nil
	}
	if _, err := a.checkpoint(ctx); !errors.Is(err, fault.LogContradicted) {
		return err
	}
	return nil
}
