package node

import (
	"context"
	"errors"
	"time"

	"github.com/parley/parley/adapters/erasable"
	"github.com/parley/parley/domain/control"
	"github.com/parley/parley/domain/erasure"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/handlers/command"
	"github.com/parley/parley/internal/signal"
)

// errNowErasable has the node put together again. Whether it encrypts is fixed for as long as it is wired, so no part has to expect a change.
var errNowErasable = errors.New("the mesh has become erasable")

// openKeys reads whether the mesh is erasable, and if so has the log encrypt.
func (w *wiring) openKeys(ctx context.Context) (err error) {
	head, err := w.stored.Head(ctx)
	if err != nil {
		return err
	}
	w.isFounding = head == event.Position{}
	w.payloadKeys, err = erasable.OpenKeys(ctx, w.stored, w.config.Mesh, w.masterKey, w.config.Logger)
	switch {
	case err != nil:
	case w.isErasable():
		w.log = erasable.Wrap(w.payloadKeys)
	case w.config.EventStore != "":
		w.log = erasable.Guard{Log: w.stored}
	default:
		w.log = w.stored
	}
	return err
}

func (w *wiring) isErasable() bool { return !w.payloadKeys.Lookup.IsZero() }

// prepareErasure comes before anything runs. It makes the mesh erasable if the flag or another node has asked for that.
// The directory has held the master key against the log by now, so no key is wrapped under a wrong one.
func (w *wiring) prepareErasure(ctx context.Context) error {
	if w.isErasable() {
		ledger, err := w.erasures.Ledger.State(ctx, erasure.LedgerID)
		if err != nil {
			return err
		}
		return w.db.NoteErasures(ctx, ledger.Destructions)
	}
	if !w.config.Erasable && !bool(w.directory.Last().Erasable) {
		return nil
	}
	_, err := w.directory.Change(ctx, command.System, nil, func(state control.State, _ time.Time) ([]event.Fact, error) {
		return state.Erasable.TurnOn(), nil
	})
	if err != nil {
		return err
	}
	if err := w.payloadKeys.Enable(ctx, !w.isFounding); err != nil {
		return err
	}
	return errNowErasable
}

// purgeBeforeServing catches up on the erasures that this node was away for.
func (w *wiring) purgeBeforeServing(ctx context.Context) error {
	if !w.isErasable() {
		return nil
	}
	// It reports first, so that no erasure is done without it from here on.
	if err := w.erasures.Report(ctx); err != nil {
		return err
	}
	return w.erasures.Purge(ctx)
}

// awaitErasable ends the node once another has made the mesh erasable.
func (w *wiring) awaitErasable(ctx context.Context, topic signal.Topic) error {
	news, stop := w.node.News.Listen(topic)
	defer stop()
	for {
		var again <-chan time.Time
		if state, err := w.directory.Fresh(ctx); err != nil {
			again = time.After(time.Second)
		} else if state.Erasable {
			return errNowErasable
		}
		select {
		case <-news:
		case <-again:
		case <-ctx.Done():
			return nil
		}
	}
}
