package handlers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/call"
	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/notice"
	"github.com/parley/parley/projections"
)

const (
	// pushPatience is how long an endpoint may take over its reply.
	pushPatience = 5 * time.Minute
	// acceptedTTL leaves a call that was answered with 202 to its agent, or to its timeout.
	acceptedTTL = "24h"
	// replyOverhead is room in a reply for what surrounds the result.
	replyOverhead = 4096
	// farewellPatience is how long a node that is stopping tries to give a call back.
	farewellPatience = 2 * time.Second
)

func (a *App) startPushes(ctx context.Context, c *crew) error {
	agents, err := a.views.PushAgentsWithOffers(ctx)
	full := c.fullLanes()
	for _, agent := range agents {
		if slices.Contains(full, agent) {
			continue
		}
		offers, unread := a.views.Offers(ctx, agent, 0, laneWidth)
		err = cmp.Or(err, unread)
		for _, offer := range offers {
			c.start(agent, offer.Ref.String(), func() error { return a.push(ctx, agent, offer) })
		}
	}
	return err
}

// push claims an offer for its agent, posts it to the agent's endpoint, and records the reply.
func (a *App) push(ctx context.Context, id string, offer projections.Offer) error {
	state, err := a.directory.fresh(ctx)
	if err != nil {
		return err
	}
	agent, _ := state.Agents.Agent(id)
	requested, err := event.Parse(offer.Body)
	if err != nil || agent.PushTo == "" || agent.Frozen {
		return err
	}
	// The claim names no worker, so the agent can take it over.
	by := Caller{Principal: access.Principal{Actor: event.AgentActor(id)}}
	if isMine, err := a.take(ctx, by.Principal, offer, call.Claim{})(ctx); !isMine {
		// An offer that is overdue stays in the views until the supervisor's next tick.
		pause(ctx, deadlineInterval)
		return err
	}

	posting, stop := context.WithTimeout(ctx, pushPatience)
	var holding sync.WaitGroup
	holding.Go(func() {
		if a.keepClaim(posting, by.Principal, offer, call.Claim{}) != nil {
			stop()
		}
	})
	reply, err := a.postTo(posting, notice.Recipient{URL: agent.PushTo, Secret: agent.Secret}, requested, a.config.MaxEventBytes+replyOverhead)
	stop()
	holding.Wait()

	if ctx.Err() != nil && err != nil {
		err = fmt.Errorf("%w: the server stopped", ErrUnreachable)
	}
	recording, cancel := context.WithTimeout(context.WithoutCancel(ctx), commitTimeout)
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(farewellPatience, cancel) })()
	if err := a.recordPush(recording, by, offer, reply, err); fault.Temporary(err) {
		return err
	}
	// Any other refusal means that the call has moved on without this reply.
	return nil
}

func (a *App) recordPush(ctx context.Context, by Caller, offer projections.Offer, reply Reply, failure error) (err error) {
	if _, err := a.Confirm(ctx, by.Principal); err != nil {
		return err
	}
	report := call.Report{Error: &call.Failure{Code: call.CodePushFailed, Retryable: !errors.Is(failure, ErrRefusedAddress)}}
	busy := slices.Contains([]int{http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout}, reply.Status)
	if failure == nil && reply.Status != http.StatusOK {
		failure = fmt.Errorf("the endpoint answered %d", reply.Status)
	}
	switch {
	case reply.Status == http.StatusAccepted:
		_, err = a.Claim(ctx, by, offer.CallID, call.Claim{Attempt: offer.Attempt, TTL: acceptedTTL})(ctx)
		return err
	case busy || errors.Is(failure, ErrUnreachable):
		_, err = a.submitToCall(ctx, offer.CallID, command[call.Tree]{by: system, decide: func(t *turn[call.Tree]) ([]event.Fact, error) {
			return t.state.Unreachable(offer.CallID, offer.Attempt, reasonOf(failure), t.now), nil
		}})(ctx)
		return err
	case failure != nil:
		report.Error.Message = reasonOf(failure)
	default:
		report = a.readReport(reply.Body)
	}
	report.Attempt = offer.Attempt
	_, err = a.Report(ctx, by, offer.CallID, report)(ctx)
	return err
}

// readReport makes a reply that cannot be read a final failure: the function
// has run, and running it again would mend nothing.
func (a *App) readReport(body []byte) call.Report {
	var report call.Report
	err := codec.DecodeStored(body, &report)
	if len(body) >= a.config.MaxEventBytes+replyOverhead {
		err = fmt.Errorf("it is over the limit of %d bytes", a.config.MaxEventBytes)
	}
	if err = cmp.Or(err, report.Check(a.config.MaxEventBytes)); err != nil {
		message := `the endpoint's reply is not {"result": …} or {"error": …}: ` + reasonOf(err)
		return call.Report{Error: &call.Failure{Code: call.CodePushFailed, Message: message}}
	}
	return report
}
