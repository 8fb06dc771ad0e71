package handlers

import (
	"cmp"
	"context"
	"io"
	"slices"
	"strconv"
	"time"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/receipt"
	"github.com/parley/parley/internal/signal"
	"github.com/parley/parley/projections"
)

const (
	sealerName = "sealer"
	// sealBatch keeps an append inside sharedAppendBytes, even if every character of a resource is escaped.
	sealBatch = 48
	// sealPatience is how long a read waits for receipts that are due.
	sealPatience = 3 * time.Second
)

// runSealer is the reactor that gives each decision its receipt. It appends only
// behind the receipt that it resumed from, so a second sealer can only conflict.
func (a *App) runSealer(ctx context.Context, lag *signal.Lag) error {
	head, err := a.receipts.state(ctx, receipt.StreamID)
	if err != nil {
		return err
	}
	place := &checkpointer{app: a, name: sealerName}
	// The checkpoint only spares a restart the events that have come since the last receipt.
	after, err := place.resume(ctx)
	if err != nil {
		return err
	}
	lastSealed, err := a.positionOf(ctx, head.Cause)
	if err != nil {
		return err
	}
	if after.Before(lastSealed) {
		after = lastSealed
	}
	defer place.farewell(ctx)
	return place.followDecisions(ctx, after, lag, func(events []event.Event) (err error) {
		due := make([]receipt.Receipt, 0, len(events))
		for i := range events {
			if receipt.Due(events[i].Fact) {
				due = append(due, receipt.For(&events[i]))
			}
		}
		head, err = a.seal(ctx, head, due)
		return err
	})
}

// seal submits all its batches before it waits for any, so that they share an append.
func (a *App) seal(ctx context.Context, head receipt.Head, due []receipt.Receipt) (receipt.Head, error) {
	var appends []Pending[outcome[receipt.Head]]
	for batch := range slices.Chunk(due, sealBatch) {
		before := head
		facts, err := before.Extend(batch)
		if err != nil {
			return head, err
		}
		head = head.Evolve(event.Event{Fact: facts[len(facts)-1]})
		appends = append(appends, a.receipts.submit(ctx, receipt.StreamID, command[receipt.Head]{by: system,
			decide: func(t *turn[receipt.Head]) ([]event.Fact, error) {
				if t.state != before {
					return nil, errOvertaken
				}
				return facts, nil
			}}))
	}
	var failure error
	for _, pending := range appends {
		_, err := pending(ctx)
		failure = cmp.Or(failure, err)
	}
	return head, failure
}

// ReceiptHead returns the end of the chain, once it has the receipts for what this node has seen or sealPatience has passed.
func (a *App) ReceiptHead(ctx context.Context, by Caller) (receipt.Head, error) {
	if err := by.Need(access.ReadAll); err != nil {
		return receipt.Head{}, err
	}
	return a.sealedHead(ctx, by)
}

func (a *App) sealedHead(ctx context.Context, by Caller) (receipt.Head, error) {
	if err := a.settle(ctx); err != nil {
		return receipt.Head{}, err
	}
	due, _, err := a.views.ReceiptCounts(ctx)
	if err != nil {
		return receipt.Head{}, err
	}
	return awaitState(ctx, a, by.Principal, projections.Receipts, sealPatience, func(access.Principal) (receipt.Head, bool, error) {
		head, err := a.receipts.state(ctx, receipt.StreamID)
		return head, head.Count >= due, err
	})
}

// Receipts lists the chain, oldest first. Each is the very bytes that were stored, so its hash holds in any release.
func (a *App) Receipts(ctx context.Context, by Caller, paging Paging) (Page[codec.Raw], error) {
	page := Page[codec.Raw]{Items: []codec.Raw{}}
	head, err := a.ReceiptHead(ctx, by)
	if err != nil {
		return page, err
	}
	next, err := strconv.ParseInt(cmp.Or(paging.After, "0"), 10, 64)
	if err != nil || next < 0 {
		return page, fault.InvalidCursor.At("after", "%.40q is not the number of a receipt", paging.After)
	}
	for next < head.Count && len(page.Items) < paging.Limit {
		records, err := a.log.Read(ctx, a.receipts.name(receipt.StreamID), next, paging.Limit-len(page.Items))
		if err != nil || len(records) == 0 {
			return page, logTrouble(cmp.Or(err, io.ErrUnexpectedEOF))
		}
		for _, record := range records {
			e, err := event.Parse(record.Bytes)
			if err != nil {
				return page, err
			}
			page.Items, next = append(page.Items, e.Data), record.Revision+1
		}
	}
	if next < head.Count {
		page.Next = strconv.FormatInt(next, 10)
	}
	return page, nil
}
