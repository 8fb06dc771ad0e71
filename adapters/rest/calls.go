package rest

import (
	"context"
	"time"

	"github.com/parley/parley/adapters/edge"
	"github.com/parley/parley/domain/call"
	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/handlers/calls"
	"github.com/parley/parley/handlers/paging"
)

type callQuery struct {
	Status   call.Status `query:"status" enum:"queued,running,waiting,succeeded,failed,cancelled,timed_out"`
	Agent    string      `query:"agent" doc:"Only calls to this agent."`
	Function string      `query:"function"`
	Roots    bool        `query:"roots" doc:"true leaves children out."`
	Paged
}

type stepQuery struct {
	ByID
	Name string `query:"name" required:"true"`
	Try  int    `query:"try" minimum:"0" doc:"Reads that failure of the step, in place of its result."`
}

type newCall struct {
	Waiting
	TraceParent string `header:"traceparent" doc:"Used if the body has none."`
}

// CallRoutes adds the routes of calls.
func (s *Server) CallRoutes(service *calls.Service) {
	s.divergenceRoutes(service)
	route(s, operation("GET /v1/agents/{id}/offers", "readOffers", "Read the calls that wait for an agent's claim"),
		func(ctx context.Context, r request, p *offersQuery) (paging.Mail, error) {
			after, wait, err := p.parse()
			if err != nil {
				return paging.Mail{}, err
			}
			return service.Offers(ctx, r.by, p.ID, p.Functions, after, p.Limit, wait)
		})
	jsonRoute(s, created(operation("POST /v1/calls", "call", "Call a function, and wait for its outcome if asked")), callEdge{s, service}.call)
	route(s, operation("GET /v1/calls", "listCalls", "List calls, newest first"),
		func(ctx context.Context, r request, p *callQuery) (paging.Page[calls.CallSummary], error) {
			filter := calls.CallFilter{Status: p.Status, Agent: p.Agent, Function: p.Function, RootsOnly: p.Roots}
			return service.Calls(ctx, r.by, filter, p.paging())
		})
	followable(s, operation("GET /v1/calls/{id}", "getCall", "Read a call, wait for its outcome, or follow it with Accept: text/event-stream"),
		func(ctx context.Context, r request, p *waitingByID) (calls.CallState, error) {
			wait, err := p.duration()
			if err != nil {
				return calls.CallState{}, err
			}
			return service.ReadCall(ctx, r.by, p.ID, wait)
		}, callEdge{s, service}.followCall)
	route(s, operation("GET /v1/calls/{id}/tree", "callTree", "List a call and all below it, each parent before its children"),
		func(ctx context.Context, r request, p *pagedByID) (paging.Page[calls.CallState], error) {
			return service.CallTree(ctx, r.by, p.ID, p.paging())
		})
	jsonRoute(s, operation("POST /v1/calls/{id}/claim", "claimCall", "Start work on a call, or renew the claim"),
		func(ctx context.Context, r request, p *ByID, claim call.Claim) (calls.CallState, error) {
			return service.Claim(ctx, r.by, p.ID, claim)(ctx)
		})
	jsonRoute(s, operation("POST /v1/calls/{id}/result", "reportResult", "Report a result or an error"),
		func(ctx context.Context, r request, p *ByID, report call.Report) (calls.CallState, error) {
			return service.Report(ctx, r.by, p.ID, report)(ctx)
		})
	jsonRoute(s, operation("POST /v1/calls/{id}/notes", "addNote", "Add a note, or say how far the work has got"),
		func(ctx context.Context, r request, p *ByID, note call.Note) (calls.CallState, error) {
			return service.Note(ctx, r.by, p.ID, note)(ctx)
		})
	jsonRoute(s, operation("POST /v1/calls/{id}/steps", "recordStep", "Keep a result for later attempts; the first of a name stands"),
		func(ctx context.Context, r request, p *ByID, step call.Step) (call.Step, error) {
			return service.RecordStep(ctx, r.by, p.ID, step)
		})
	route(s, operation("GET /v1/calls/{id}/steps", "getStep", "Read a step"),
		func(ctx context.Context, r request, p *stepQuery) (call.Step, error) {
			return service.Step(ctx, r.by, p.ID, p.Name, p.Try)
		})
	jsonRoute(s, operation("POST /v1/calls/{id}/sleep", "sleep", "Fix when a sleep ends; the first of a name stands"),
		func(ctx context.Context, r request, p *ByID, sleep call.Sleep) (calls.Alarm, error) {
			return service.Sleep(ctx, r.by, p.ID, sleep)(ctx)
		})
	route(s, operation("GET /v1/calls/{id}/journal", "getJournal", "List what a call's runs have done, oldest first"),
		func(ctx context.Context, r request, p *pagedByID) (paging.Page[calls.JournalEntry], error) {
			return service.Journal(ctx, r.by, p.ID, p.paging())
		})
	jsonRoute(s, operation("POST /v1/calls/{id}/release", "releaseCall", "Give a claim back, at no cost to the call"),
		func(ctx context.Context, r request, p *ByID, release call.Release) (calls.CallState, error) {
			return service.Release(ctx, r.by, p.ID, release)(ctx)
		})
	route(s, operation("POST /v1/calls/{id}/retry", "retryCall", "Give a call that did not succeed a successor, which goes on from its journal"),
		func(ctx context.Context, r request, p *ByID) (calls.CallState, error) {
			return service.RetryCall(ctx, r.by, p.ID)
		})
	jsonRoute(s, operation("POST /v1/calls/{id}/cancel", "cancelCall", "Cancel a call and every open call below it"),
		func(ctx context.Context, r request, p *ByID, cancellation call.Cancellation) (calls.CallState, error) {
			return service.Cancel(ctx, r.by, p.ID, cancellation)
		})
}

// callEdge has the routes that are too long to be written in place.
type callEdge struct {
	*Server
	service *calls.Service
}

func (s callEdge) call(ctx context.Context, r request, p *newCall, body call.Request) (state calls.CallState, err error) {
	wait, err := p.duration()
	if err != nil {
		return state, err
	}
	// Trace Context says to ignore a header that cannot be read.
	if body.TraceParent == "" && event.CheckOptional("traceparent", p.TraceParent) == nil {
		body.TraceParent = p.TraceParent
	}
	began := time.Now()
	state, err = s.service.AwaitCall(ctx, r.by, body, wait)
	r.releaseBody()
	// Nobody waits for a call that is detached, so its wait was only for a hold to end.
	if err != nil || body.Detached {
		return state, err
	}
	return s.service.AwaitStarted(ctx, r.by, state, wait-time.Since(began))
}

func (s callEdge) followCall(ctx context.Context, r request, p *waitingByID) (feed, error) {
	watch, err := s.service.WatchCall(ctx, r.by, p.ID)
	if err != nil {
		return feed{}, err
	}
	return feed{close: watch.Close, next: func() ([]serverEvent, bool, error) {
		state, err := watch.Next(ctx, time.After(edge.KeepAliveInterval))
		if err != nil || state == nil {
			return nil, true, err
		}
		data, err := codec.Encode(state)
		return []serverEvent{{data: data}}, state.Status.Open(), err
	}}, nil
}

type offersQuery struct {
	Reading
	Functions []string `query:"functions" doc:"Only the calls of these."`
}

func (s *Server) divergenceRoutes(service *calls.Service) {
	route(s, operation("GET /v1/divergences", "listDivergences", "List the calls that have diverged, newest first"),
		func(ctx context.Context, r request, p *Paged) (paging.Page[calls.CallSummary], error) {
			return service.Divergences(ctx, r.by, p.paging())
		})
	route(s, operation("GET /v1/calls/{id}/divergence", "getDivergence", "Read what a rerun asks for, beside what earlier runs did"),
		func(ctx context.Context, r request, p *ByID) (calls.Divergence, error) {
			return service.Divergence(ctx, r.by, p.ID)
		})
	jsonRoute(s, operation("POST /v1/calls/{id}/resolve", "resolveDivergence", "Take the old result, run the new as well, or fail the call"),
		func(ctx context.Context, r request, p *ByID, ruling call.Ruling) (call.Ruling, error) {
			return service.Rule(ctx, r.by, p.ID, ruling)
		})
}
