package calls

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/call"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/handlers/command"
	view "github.com/parley/parley/projections/calls"
)

// Worker claims an agent's calls for one connection, and keeps each claim while
// the connection lasts. Any number of workers may serve one agent.
type Worker struct {
	service       *Service
	by            access.Principal
	agent         string
	claim         call.Claim
	after         int64
	news, stopped <-chan struct{}
	// fresh has offers that the view may not have yet, and caughtUp says that it had no others.
	fresh    <-chan Offer
	caughtUp bool
	// Close releases the worker. Its claims are left to lapse, since the work may still be going on.
	Close func()
}

// NewWorker makes a worker whose claims are like that one. It makes no more once stopped closes.
func (s *Service) NewWorker(by access.Principal, claim call.Claim, stopped <-chan struct{}) (*Worker, error) {
	if _, err := claim.Check(call.DefaultClaimTTL); err != nil {
		return nil, err
	}
	claim.Worker = cmp.Or(claim.Worker, command.NewID())
	w := &Worker{service: s, by: by, claim: claim, stopped: stopped}
	w.agent, _ = by.Actor.Agent()
	var stopNews, stopFresh func()
	w.news, stopNews = s.Node.News.Listen(view.OffersTo(w.agent))
	w.fresh, stopFresh = s.Trees.shortcuts.offersTo(w.agent)
	w.Close = func() {
		stopNews()
		stopFresh()
	}
	return w, nil
}

// Next claims up to limit calls, and waits if there are none. It returns none once it is stopped or the node drains.
func (w *Worker) Next(ctx context.Context, limit int) ([]view.Offer, error) {
	for {
		offers, err := w.awaitOffers(ctx, limit)
		if len(offers) == 0 {
			return nil, err
		}
		if won, err := w.takeAll(ctx, offers); len(won) > 0 || err != nil {
			return won, err
		}
	}
}

// awaitOffers prefers those in the view, which are the older.
func (w *Worker) awaitOffers(ctx context.Context, limit int) (offers []Offer, err error) {
	for len(offers) == 0 {
		select {
		case <-w.stopped:
			return nil, ctx.Err()
		default:
		}
		if !w.caughtUp {
			offers, err = w.service.View.Offers(ctx, w.agent, w.claim.Functions, w.after, limit)
			if err != nil {
				return nil, err
			}
			w.caughtUp = len(offers) == 0
			continue
		}
		select {
		case <-w.news:
			w.caughtUp = false
		case first := <-w.fresh:
			offers = drain(w.fresh, first, limit)
		case <-w.stopped:
		case <-w.service.Node.Draining:
			return nil, nil
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return offers, nil
}

func drain[T any](from <-chan T, first T, limit int) []T {
	items := []T{first}
	for len(items) < limit {
		select {
		case next := <-from:
			items = append(items, next)
		default:
			return items
		}
	}
	return items
}

// takeAll returns the offers that no other worker got to first.
func (w *Worker) takeAll(ctx context.Context, offers []Offer) (won []Offer, firstErr error) {
	if _, err := w.service.Directory.Confirm(ctx, w.by); err != nil {
		return nil, err
	}
	taken := make([]command.Pending[bool], len(offers))
	for i, offer := range offers {
		taken[i] = w.service.take(ctx, w.by, offer, w.claim)
	}
	for i, offer := range offers {
		isMine, err := taken[i](ctx)
		if isMine {
			won = append(won, offer)
		}
		if firstErr == nil {
			firstErr = err
		}
		// An offer that could not be tried must be found again, so the worker does not move past it.
		if firstErr == nil {
			w.after = max(w.after, offer.Seq)
		}
	}
	w.caughtUp = w.caughtUp && firstErr == nil
	if len(won) > 0 {
		return won, nil
	}
	return nil, firstErr
}

// Hold renews the claim of a call that Next gave, until the attempt is over or
// ctx ends. It returns the call if the worker should be told to stop.
func (w *Worker) Hold(ctx context.Context, offer Offer) *call.Withdrawn {
	return w.service.keepClaim(ctx, w.by, offer, w.claim)
}

// Resume is Hold for an attempt that the worker of that name got over an earlier connection.
func (s *Service) Resume(ctx context.Context, by access.Principal, id string, claim call.Claim) *call.Withdrawn {
	_, refusal := s.Claim(ctx, command.As(by), id, claim)(ctx)
	if refusal != nil && !fault.Temporary(refusal) && !errors.Is(refusal, fault.CallEnded) {
		return nil
	}
	return s.keepClaim(ctx, by, Offer{CallID: id, Attempt: claim.Attempt}, claim)
}

// take claims an offer, and reports whether it was still to be had.
func (s *Service) take(ctx context.Context, by access.Principal, offer Offer, claim call.Claim) command.Pending[bool] {
	if known := s.Trees.streams.Cached(call.RootOf(offer.CallID)).Call(offer.CallID); known.Attempt == offer.Attempt && !known.Offered() {
		return command.Done(false, nil)
	}
	if serves, err := s.Presence.Serves(ctx, by, claim, offer.Function); !serves {
		return command.Done(false, err)
	}
	claim.Attempt = offer.Attempt
	var late lateLimit
	taken := s.Trees.submit(ctx, offer.CallID, treeCommand{
		By: command.As(by),
		Gather: func(ctx context.Context, tx *treeTransaction) (err error) {
			late, err = s.gatherLateLimit(ctx, tx, by, offer.CallID)
			return err
		},
		Decide: func(tree call.Tree, now time.Time) ([]event.Fact, error) {
			if late.applies() {
				return late.enqueue(tree, offer.CallID, now), nil
			}
			// Whatever the refusal, the offer is not for this worker.
			facts, _ := tree.Take(by, offer.CallID, claim, now)
			return facts, nil
		},
	})
	return command.Then(taken, func(ctx context.Context, result treeOutcome) (isMine bool, err error) {
		if len(result.Events) == 0 || late.applies() {
			return false, nil
		}
		err = s.handOver(ctx, result.State.Call(offer.CallID))
		return err == nil, err
	})
}

func (s *Service) keepClaim(ctx context.Context, by access.Principal, offer Offer, claim call.Claim) *call.Withdrawn {
	ended, stop := s.Node.News.Listen(view.EndOf(offer.CallID))
	defer stop()
	claim.Attempt = offer.Attempt
	ttl, _ := claim.Check(call.DefaultClaimTTL) // The claim was taken with it.
	renewals := time.NewTicker(ttl / 3)
	defer renewals.Stop()
	for {
		if tree, err := s.Trees.Tree(ctx, offer.CallID); err == nil {
			c := tree.Call(offer.CallID)
			if c.Withdrawn() && by.Is(c.AgentID) {
				return &call.Withdrawn{About: call.About{CallID: c.ID}, AgentID: c.AgentID, Status: c.Status}
			}
			if !c.Holds(offer.Attempt) || !by.Is(c.AgentID) {
				return nil
			}
		}
		select {
		case <-ended:
		case <-renewals.C:
			// After a refusal the state says what became of the call, and after an outage there is the next tick.
			if _, err := s.Directory.Confirm(ctx, by); err == nil {
				_, _ = s.Claim(ctx, command.As(by), offer.CallID, claim)(ctx)
			}
		case <-ctx.Done():
			return nil
		}
	}
}
