package erasures

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/parley/parley/domain/erasure"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/handlers/command"
)

// Repeater applies later erasures to a log that was put back. It needs no view, and no server may be using the log.
type Repeater struct {
	Node     *command.Node
	Keys     Keys
	Listings *command.Streams[erasure.Listing]
	Ledger   *command.Streams[erasure.Ledger]

	origin *erasure.ErasureOrigin
	// found is the current erasure, as far as it is recorded.
	found  erasure.Confirmed
	erased int64
}

// Repeat returns how many of the log's events it has erased. The server that opens the log records that the erasures are done.
func (r *Repeater) Repeat(ctx context.Context, logID string, list iter.Seq2[erasure.ErasureListLine, error]) (erased int64, _ error) {
	err := readList(list, logID, func(line erasure.ErasureListLine) error {
		if line.Slots != nil {
			return r.apply(ctx, line)
		}
		err := r.confirm(ctx)
		r.origin = line.Erasure
		return err
	})
	if err != nil {
		return 0, err
	}
	_, err = r.Keys.Reclaim(ctx)
	return r.erased, err
}

// CheckList fails unless the list is whole, in order, and of that log.
func CheckList(list iter.Seq2[erasure.ErasureListLine, error], logID string) error {
	return readList(list, logID, func(erasure.ErasureListLine) error { return nil })
}

func readList(list iter.Seq2[erasure.ErasureListLine, error], logID string, visit func(erasure.ErasureListLine) error) error {
	number, inErasure, ended := 0, false, false
	for line, err := range list {
		number++
		switch {
		case err != nil:
		case number == 1 && line.LogID != logID:
			err = errors.New("it does not begin as 'parley erasures export' of this mesh does")
		case ended, line.Slots != nil && !inErasure:
			err = errors.New("it is out of place")
		default:
			err = visit(line)
		}
		if err != nil {
			return fmt.Errorf("line %d of the list of erasures: %w", number, err)
		}
		if line.Slots == nil {
			inErasure, ended = line.Erasure != nil, line.End
		}
	}
	if !ended {
		return errors.New("the list of erasures is cut short")
	}
	return nil
}

func (r *Repeater) apply(ctx context.Context, line erasure.ErasureListLine) error {
	// An erasure that the log knows of may not have got this far.
	if err := r.Keys.Destroy(ctx, line.Slots); err != nil {
		return err
	}
	ledger, err := r.Ledger.State(ctx, erasure.LedgerID)
	if _, known := ledger.Job(r.origin.ID); known || err != nil {
		return err
	}
	list := erasure.Listed{Slots: line.Slots}
	for _, ref := range line.Events {
		if position, err := r.Node.PositionOf(ctx, ref); err != nil {
			return err
		} else if position != (event.Position{}) {
			list.Events = append(list.Events, ref)
		}
	}
	reason := fmt.Sprintf("%s (repeated by a restore; %s asked at %s)", r.origin.Reason, r.origin.RequestedBy, r.origin.RequestedAt.Format(time.RFC3339))
	return r.record(ctx, r.origin.ID, reason, list)
}

// record adds a list to the current erasure, which begins with its first event.
func (r *Repeater) record(ctx context.Context, id, reason string, list erasure.Listed) (err error) {
	if len(list.Events) == 0 {
		return nil
	}
	if r.found.End == 0 {
		if r.found, err = begin(ctx, r.Listings, command.System, id, erasure.Scope{By: erasure.ByList}, reason); err != nil {
			return err
		}
	}
	r.found.Count += int64(len(list.Events))
	return extend(ctx, r.Listings, command.System, &r.found, list)
}

func (r *Repeater) confirm(ctx context.Context) error {
	found := r.found
	r.found = erasure.Confirmed{}
	if found.End == 0 {
		return nil
	}
	r.erased += found.Count
	// The keys are gone by now. With that on the record too, a node purges before it serves.
	return r.Ledger.Apply(ctx, erasure.LedgerID, command.Record[erasure.Ledger](found, erasure.Destroyed{ErasureID: found.ErasureID}))
}
