package erasures

import (
	"context"
	"errors"
	"fmt"

	"github.com/google/uuid"

	"github.com/parley/parley/domain/erasure"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/handlers/command"
)

const unlistedReason = "erased in the source of this copy, which has lost the keys but had no record of that"

// RecordUnlisted records one erasure of the events whose keys are gone though no erasure lists them, and returns their number.
// A copy's pools can be newer than its other events, and only a record has the nodes purge their views.
func (r *Repeater) RecordUnlisted(ctx context.Context) (int64, error) {
	ledger, err := r.Ledger.State(ctx, erasure.LedgerID)
	if err != nil {
		return 0, err
	}
	listed, err := r.listedKeys(ctx, ledger)
	if err != nil {
		return 0, err
	}
	var (
		id   string
		list erasure.Listed
	)
	err = r.eachErased(ctx, func(ref event.Ref, key erasure.KeyID) error {
		if listed.Has(key) {
			return nil
		}
		if id == "" {
			// No confirmed erasure has this id, or it would list the key. One that was interrupted has, and is begun again.
			id = uuid.NewSHA1(uuid.Nil, fmt.Appendf(nil, "%s.%d", key.Pool, key.Slot)).String()
		}
		list.Add(ref, key)
		if len(list.Events) < erasure.ListSize {
			return nil
		}
		full := list
		list = erasure.Listed{}
		return r.record(ctx, id, unlistedReason, full)
	})
	if err == nil {
		err = r.record(ctx, id, unlistedReason, list)
	}
	if err != nil {
		return 0, err
	}
	count := r.found.Count
	return count, r.confirm(ctx)
}

func (r *Repeater) listedKeys(ctx context.Context, ledger erasure.Ledger) (erasure.KeySet, error) {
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
			if err == nil && key.IsDestroyed() {
				err = visit(record.Ref, e.KeyID)
			}
			if err != nil && !errors.Is(err, erasure.ErrNoSuchKey) {
				return err
			}
		}
		return nil
	})
}
