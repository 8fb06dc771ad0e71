package connection

import (
	"context"
	"reflect"
	"sync/atomic"

	"github.com/parley/parley/domain/call"
	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/handlers/messages"
	"github.com/parley/parley/internal/quota"
)

const (
	maxCredit    = 100_000
	deliveryPage = 1000
	maxResumed   = 10_000
	claimPage    = 256
)

// creditBody asks for events of the inbox, for calls, or for both.
type creditBody struct {
	Count int64 `json:"count"`
	Calls int64 `json:"calls"`
	Claim struct {
		TTL       string   `json:"ttl"`
		Worker    string   `json:"worker"`
		Journal   bool     `json:"journal"`
		Functions []string `json:"functions"`
	} `json:"claim,omitzero"`
	// Resume names the attempts that the worker is still busy with after it has reconnected.
	Resume []struct {
		CallID  string `json:"call_id"`
		Attempt int    `json:"attempt"`
	} `json:"resume,omitzero"`
	// Stop ends the connection's claiming. Its answer comes after the last call.
	Stop bool `json:"stop,omitzero"`
}

// credit is how many more of something the agent will take.
type credit struct {
	left  atomic.Int64
	given chan struct{}
	// account holds the page that is being sent. Calls leave it empty, since a claim is a write.
	account quota.Account
	// stop ends the loop that spends it at its next wait, and ended closes then.
	stop           context.CancelFunc
	stopped, ended <-chan struct{}
}

func (c *credit) end(ctx context.Context) error {
	if c.stop == nil {
		return nil
	}
	c.stop()
	select {
	case <-c.ended:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (c *credit) check(field string, more int64) error {
	if more < 0 || more > maxCredit-c.left.Load() {
		return fault.InvalidField.At(field, "must be at least 1, and unused credit at most %d", maxCredit)
	}
	return nil
}

// give adds to a credit. The first starts the loop that spends it.
func (c *Connection) give(ctx context.Context, credit *credit, more int64, spender func(context.Context) error) int64 {
	left := credit.left.Add(more)
	if credit.given == nil && more > 0 {
		credit.given = make(chan struct{}, 1)
		spending, stop := context.WithCancel(ctx)
		ended := make(chan struct{})
		credit.stop, credit.stopped, credit.ended = stop, spending.Done(), ended
		c.run(ctx, func(ctx context.Context) error {
			defer close(ended)
			return spender(ctx)
		})
	}
	select {
	case credit.given <- struct{}{}:
	default:
	}
	return left
}

// page is how many to take at once.
func (c *credit) page(most int64) int { return int(min(c.left.Load(), most)) }

// await reports whether there is credit to spend.
func (c *credit) await() bool {
	for c.left.Load() == 0 {
		select {
		case <-c.given:
		case <-c.stopped:
			return false
		}
	}
	return true
}

func (c *Connection) addCredit(ctx context.Context, encoded codec.Raw) (body creditBody, err error) {
	if len(encoded) > 0 {
		if err := codec.Decode(encoded, &body); err != nil {
			return body, err
		}
	}
	if body.Stop {
		return creditBody{Count: c.events.left.Load()}, c.calls.end(ctx)
	}
	claim := call.Claim{TTL: body.Claim.TTL, Worker: body.Claim.Worker, Journal: body.Claim.Journal, Functions: body.Claim.Functions}
	if err := c.events.check("count", body.Count); err != nil {
		return body, err
	}
	if err := c.calls.check("calls", body.Calls); err != nil {
		return body, err
	}
	if _, err := claim.Check(call.DefaultClaimTTL); err != nil {
		return body, fault.Within("claim", err)
	}
	switch {
	case len(body.Resume) > 0 && (c.claim != nil || claim.Worker == "" || len(body.Resume) > maxResumed):
		return body, fault.InvalidField.At("resume", "goes with the first credit for calls, needs claim.worker, and names at most %d", maxResumed)
	case body.Count+body.Calls == 0 && len(body.Resume) == 0:
		return body, fault.InvalidField.At("count", "must be at least 1, unless calls is")
	case (body.Calls > 0 || len(body.Resume) > 0) && c.claim == nil:
		c.claim = &claim // The worker reads it only once it has credit.
	case !reflect.ValueOf(claim).IsZero() && !reflect.DeepEqual(&claim, c.claim):
		return body, fault.InvalidField.At("claim", "goes with a connection's first credit for calls, and cannot change")
	}
	for _, held := range body.Resume {
		c.watch(ctx, func() *call.Withdrawn {
			return c.server.Calls.Resume(ctx, c.by, held.CallID, call.Claim{Attempt: held.Attempt, TTL: claim.TTL, Worker: claim.Worker, Journal: claim.Journal})
		})
	}
	return creditBody{Count: c.give(ctx, &c.events, body.Count, c.deliver), Calls: c.give(ctx, &c.calls, body.Calls, c.work)}, nil
}

// deliver sends the inbox, one event for each unit of credit. A connection that never gives credit never takes
// the inbox from another. Each idle agent has one of these, so it leaves all but the waiting to the pool.
func (c *Connection) deliver(ctx context.Context) (err error) {
	var inbox *messages.InboxReader
	c.server.workers.Do(func() { inbox, err = c.server.Messages.TakeInbox(ctx, c.by, c.agent) })
	if err != nil {
		return c.hangUp(ctx, err)
	}
	defer inbox.Close()
	c.events.account.Patient = true
	c.allowance.OpenAccount(&c.events.account)
	defer c.events.account.Release()
	reading := quota.With(ctx, &c.events.account)
	for c.events.await() {
		var isEmpty bool
		c.server.workers.Do(func() { isEmpty, err = c.deliverWaiting(reading, inbox) })
		if err != nil {
			return err
		}
		if !isEmpty {
			continue
		}
		// A node that is draining has finish hang up.
		if woken, err := inbox.Await(ctx, nil); !woken {
			return err
		}
	}
	return ctx.Err()
}

// deliverWaiting returns once the inbox or the credit has run out.
func (c *Connection) deliverWaiting(ctx context.Context, inbox *messages.InboxReader) (isEmpty bool, _ error) {
	for {
		page, err := inbox.Poll(ctx, c.events.page(deliveryPage))
		if err != nil {
			return false, c.hangUp(ctx, err)
		}
		left := c.events.left.Add(-int64(len(page)))
		for _, entry := range page {
			if err := c.transport.WriteMail(entry.Ref.String(), entry.Body); err != nil {
				return false, err
			}
		}
		c.events.account.Release()
		if len(page) == 0 || left == 0 {
			return len(page) == 0, nil
		}
	}
}

// work claims one call for each unit of credit, and holds each claim while the connection lasts.
func (c *Connection) work(ctx context.Context) error {
	worker, err := c.server.Calls.NewWorker(c.by, *c.claim, c.calls.stopped)
	if err != nil {
		return c.hangUp(ctx, err)
	}
	defer worker.Close()
	for c.calls.await() {
		offers, err := worker.Next(ctx, c.calls.page(claimPage))
		if err != nil {
			return c.hangUp(ctx, err)
		}
		if len(offers) == 0 {
			return nil // The agent has said stop, or the node is draining and finish will hang up.
		}
		c.calls.left.Add(-int64(len(offers)))
		for _, offer := range offers {
			err := c.transport.WriteCall(offer.Body)
			offer.Body = nil // A claim may be held for days.
			c.watch(ctx, func() *call.Withdrawn { return worker.Hold(ctx, offer) })
			if err != nil {
				return err
			}
		}
	}
	return ctx.Err()
}

// watch holds a claim, and tells the worker if its call is withdrawn.
func (c *Connection) watch(ctx context.Context, hold func() *call.Withdrawn) {
	c.run(ctx, func(context.Context) error {
		if withdrawn := hold(); withdrawn != nil {
			return c.transport.WriteWithdrawn(withdrawn)
		}
		return nil
	})
}
