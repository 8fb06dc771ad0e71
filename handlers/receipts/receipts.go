// Package receipts gives each decision, approval and outcome a receipt, in one hash chain.
package receipts

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/action"
	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/erasure"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/receipt"
	"github.com/parley/parley/handlers/command"
	"github.com/parley/parley/handlers/directory"
	"github.com/parley/parley/handlers/paging"
	"github.com/parley/parley/handlers/reactor"
	"github.com/parley/parley/projections/engine"
	view "github.com/parley/parley/projections/receipts"
)

const (
	// sealBatch keeps a command inside one append, even if every character of a resource is escaped.
	sealBatch = 48
	// sealTimeout is how long a read waits for receipts that are due.
	sealTimeout = 3 * time.Second
)

// Trust follows the resources of actions to whoever reads them.
type Trust interface {
	ReadAnything(ctx context.Context, by command.Caller) error
}

// Keys are those that payloads are encrypted under.
type Keys interface {
	KeyOf(ctx context.Context, stored []byte) (key erasure.Key, encrypted bool, err error)
}

// Service is the feature.
type Service struct {
	Node      *command.Node
	Directory *directory.Directory
	View      *view.Reader
	Trust     Trust
	Keys      Keys
	Chain     *command.Streams[receipt.Head]
}

// Reactors are this feature's.
func (s *Service) Reactors() []*reactor.Reactor {
	return []*reactor.Reactor{reactor.Follow("sealer", []event.Category{action.Streams},
		func(context.Context, *reactor.Checkpoint) (reactor.Handler, error) {
			return reactor.Handler{Handle: s.seal}, nil
		})}
}

// seal gives their receipts to those of the events that come after the last one in the chain.
func (s *Service) seal(ctx context.Context, events []reactor.Event) error {
	head, err := s.Chain.State(ctx, receipt.StreamID)
	if err != nil {
		// A chain that cannot be read is no fault of these events, so it must count as an outage.
		return command.LogError(err)
	}
	lastSealed, err := s.Node.PositionOf(ctx, head.Cause)
	if err != nil {
		return err
	}
	var due []receipt.Receipt
	for i := range events {
		if e := &events[i]; lastSealed.Before(e.Position) && receipt.Due(e.Fact) {
			r, err := s.receiptFor(ctx, &e.Event)
			if err != nil {
				return err
			}
			due = append(due, r)
		}
	}
	if err := s.identifyApprovers(ctx, due); err != nil {
		return err
	}
	return s.extend(ctx, head, due)
}

// receiptFor keeps an erasable payload out of the chain, which is never erased. A commitment under the event's key stands for it.
func (s *Service) receiptFor(ctx context.Context, e *event.Event) (receipt.Receipt, error) {
	r := receipt.For(e)
	key, encrypted, err := s.Keys.KeyOf(ctx, e.Stored())
	if encrypted {
		r.Resource, r.ActionHash, r.ClaimedHash = key.Commit(r.Resource), key.Commit(r.ActionHash), key.Commit(r.ClaimedHash)
	}
	return r, command.LogError(err)
}

// identifyApprovers reads the keys afresh, since a person may have signed on at another node a moment ago.
func (s *Service) identifyApprovers(ctx context.Context, due []receipt.Receipt) error {
	if !slices.ContainsFunc(due, func(r receipt.Receipt) bool { return r.Approver != "" }) {
		return nil
	}
	state, err := s.Directory.Fresh(ctx)
	if err != nil {
		return command.LogError(err)
	}
	for i := range due {
		due[i].Identify(state.Keys)
	}
	return nil
}

// extend appends only behind the receipt that it was given, so a second sealer can only conflict.
// It submits all its batches before it waits for any, so that they share an append.
func (s *Service) extend(ctx context.Context, head receipt.Head, due []receipt.Receipt) error {
	var appends []command.Pending[command.Outcome[receipt.Head]]
	for batch := range slices.Chunk(due, sealBatch) {
		before := head
		facts, err := before.Extend(batch)
		if err != nil {
			return err
		}
		head = head.Evolve(event.Event{Fact: facts[len(facts)-1]})
		appends = append(appends, s.Chain.Submit(ctx, receipt.StreamID, command.Command[receipt.Head]{
			By: command.System,
			Decide: func(current receipt.Head, _ time.Time) ([]event.Fact, error) {
				if current != before {
					return nil, reactor.ErrOvertaken
				}
				return facts, nil
			},
		}))
	}
	for _, pending := range appends {
		if _, err := pending(ctx); err != nil {
			return err
		}
	}
	return nil
}

// ReceiptHead returns the end of the chain.
func (s *Service) ReceiptHead(ctx context.Context, by command.Caller) (receipt.Head, error) {
	if err := by.Need(access.ReadAll); err != nil {
		return receipt.Head{}, err
	}
	return s.AwaitSealed(ctx, by.Principal)
}

// AwaitSealed returns the end of the chain once it has the receipts for what this node has seen, or a few seconds have passed.
func (s *Service) AwaitSealed(ctx context.Context, by access.Principal) (receipt.Head, error) {
	if err := s.Node.AwaitView(ctx, s.View); err != nil {
		return receipt.Head{}, err
	}
	due, _, err := s.View.ReceiptCounts(ctx)
	if err != nil {
		return receipt.Head{}, err
	}
	return directory.LongPoll(ctx, s.Directory, by, view.Receipts, sealTimeout, func(access.Principal) (receipt.Head, bool, error) {
		head, err := s.Chain.State(ctx, receipt.StreamID)
		return head, head.Count >= due, err
	})
}

// Receipts lists the chain, oldest first. Each is the very bytes that were stored, so its hash holds in any release.
func (s *Service) Receipts(ctx context.Context, by command.Caller, want paging.Request) (paging.Page[codec.Raw], error) {
	page := paging.Page[codec.Raw]{Items: []codec.Raw{}}
	head, err := s.ReceiptHead(ctx, by)
	if err != nil {
		return page, err
	}
	from, err := strconv.ParseInt(cmp.Or(want.After, "0"), 10, 64)
	if err != nil || from < 0 {
		return page, fault.InvalidCursor.At("after", "%.40q is not the number of a receipt", want.After)
	}
	stored, err := paging.ReadStream(ctx, s.Node, s.Chain.Name(receipt.StreamID), from, head.Count, want.Limit)
	if err != nil {
		return page, err
	}
	for _, entry := range stored.Items {
		e, err := event.Parse(entry.Body)
		if err != nil {
			return page, err
		}
		page.Items = append(page.Items, e.Data)
	}
	page.Next = paging.Of(stored, func(entry engine.Entry) string { return strconv.FormatInt(entry.Ref.Revision+1, 10) }).Next
	return page, s.Trust.ReadAnything(ctx, by)
}
