package erasures

import (
	"context"
	"errors"
	"time"

	"github.com/parley/parley/domain/erasure"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/handlers/command"
)

const unlistedReason = "erased in the log that this one is a copy of; the copy has got the keys, and not the record"

// RecordUnlisted records one erasure of the events whose keys are gone though no erasure lists them, and returns their number.
// A copy's pools can be newer than its other events, and only a record has the nodes purge their views.
func (r *Repeater) RecordUnlisted(ctx context.Context) (int64, error) {
	listed, err := r.listedKeys(ctx)
	if err != nil {
		return 0, err
	}
	var (
		found erasure.Confirmed
		list  erasure.Listed
	)
	record := func() (err error) {
		if found.End == 0 {
			if found, err = begin(ctx, r.Listings, command.System, command.NewID(), erasure.Scope{By: erasure.ByList}, unlistedReason); err != nil {
				return err
			}
		}
		found.Count += int64(len(list.Events))
		err = extend(ctx, r.Listings, command.System, &found, list)
		list = erasure.Listed{}
		return err
	}
	err = r.eachErased(ctx, func(ref event.Ref, key erasure.KeyID) error {
		if !listed.Has(key) {
			list.Add(ref, key)
		}
		if len(list.Events) < erasure.ListSize {
			return nil
		}
		return record()
	})
	if err == nil && len(list.Events) > 0 {
		err = record()
	}
	if err != nil || found.Count == 0 {
		return 0, err
	}
	// With both facts stored, a node purges before it serves.
	return found.Count, r.Ledger.Apply(ctx, erasure.LedgerID, func(ledger erasure.Ledger, _ time.Time) ([]event.Fact, error) {
		confirmed, err := ledger.Confirm(found, ledger)
		return append(confirmed, erasure.Destroyed{ErasureID: found.ErasureID}), err
	})
}

func (r *Repeater) listedKeys(ctx context.Context) (erasure.KeySet, error) {
	ledger, err := r.Ledger.State(ctx, erasure.LedgerID)
	if err != nil {
		return nil, err
	}
	listed := erasure.KeySet{}
	for job := range ledger.Jobs() {
		for list, err := range lists(ctx, r.Node, job, job.Start+1) {
			if err != nil {
				return nil, err
			}
			listed.Add(list.Slots)
		}
	}
	return listed, nil
}

func (r *Repeater) eachErased(ctx context.Context, visit func(event.Ref, erasure.KeyID) error) error {
	return command.ReadToHead(ctx, r.Node.Log, func(records []event.Record, _ event.Position) error {
		for _, record := range records {
			e, encrypted := erasure.Parse(record.Bytes)
			if !encrypted {
				continue
			}
			key, err := r.Keys.Key(ctx, e.KeyID)
			if err == nil && key == (erasure.Key{}) {
				err = visit(record.Ref, e.KeyID)
			}
			if err != nil && !errors.Is(err, erasure.ErrNoSuchKey) {
				return err
			}
		}
		return nil
	})
}
