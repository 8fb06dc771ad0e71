package commands

import (
	"cmp"
	"context"
	"time"

	"github.com/parley/parley/domain/call"
	"github.com/parley/parley/handlers/calls"
	"github.com/parley/parley/handlers/command"
	"github.com/parley/parley/handlers/paging"
)

type (
	claimBody struct {
		aboutCall
		call.Claim
	}
	reportBody struct {
		aboutCall
		call.Report
	}
	noteBody struct {
		aboutCall
		call.Note
	}
	stepBody struct {
		aboutCall
		call.Step
	}
	cancelBody struct {
		aboutCall
		call.Cancellation
	}
	releaseBody struct {
		aboutCall
		call.Release
	}
	sleepBody struct {
		aboutCall
		call.Sleep
	}
	journalBody struct {
		aboutCall
		After string `json:"after"`
	}
)

// AddCalls adds the commands of that feature.
func (t *Table) AddCalls(service *calls.Service) {
	add(t, "call", func(ctx context.Context, by command.Caller, request call.Request) command.Pending[calls.CallState] {
		// A connection has no long poll, so the outcome comes to the inbox.
		request.Notify = cmp.Or(request.Notify, new(true))
		return service.Call(ctx, by, request)
	})
	t.waiting["call"] = decoding(func(ctx context.Context, by command.Caller, request call.Request, wait time.Duration) command.Pending[calls.CallState] {
		return command.Then(service.Call(ctx, by, request), func(ctx context.Context, state calls.CallState) (calls.CallState, error) {
			return service.AwaitStarted(ctx, by, state, wait)
		})
	})
	add(t, "calls.get", func(ctx context.Context, by command.Caller, c aboutCall) command.Pending[calls.CallState] {
		return command.Done(service.ReadCall(ctx, by, c.CallID, 0))
	})
	add(t, "calls.claim", func(ctx context.Context, by command.Caller, c claimBody) command.Pending[calls.CallState] {
		return service.Claim(ctx, by, c.CallID, c.Claim)
	})
	add(t, "calls.result", func(ctx context.Context, by command.Caller, r reportBody) command.Pending[calls.CallState] {
		return service.Report(ctx, by, r.CallID, r.Report)
	})
	add(t, "calls.note", func(ctx context.Context, by command.Caller, n noteBody) command.Pending[calls.CallState] {
		return service.Note(ctx, by, n.CallID, n.Note)
	})
	add(t, "calls.step", func(ctx context.Context, by command.Caller, s stepBody) command.Pending[call.Step] {
		if s.Result == nil && s.Error == nil {
			return command.Done(service.Step(ctx, by, s.CallID, s.Name, s.Try))
		}
		return command.Done(service.RecordStep(ctx, by, s.CallID, s.Step))
	})
	add(t, "calls.sleep", func(ctx context.Context, by command.Caller, s sleepBody) command.Pending[calls.Alarm] {
		return service.Sleep(ctx, by, s.CallID, s.Sleep)
	})
	add(t, "calls.journal", func(ctx context.Context, by command.Caller, j journalBody) command.Pending[paging.Page[calls.JournalEntry]] {
		return command.Done(service.Journal(ctx, by, j.CallID, paging.Request{After: j.After, Limit: commandPage}))
	})
	add(t, "calls.release", func(ctx context.Context, by command.Caller, r releaseBody) command.Pending[calls.CallState] {
		return service.Release(ctx, by, r.CallID, r.Release)
	})
	add(t, "calls.retry", func(ctx context.Context, by command.Caller, c aboutCall) command.Pending[calls.CallState] {
		return command.Done(service.RetryCall(ctx, by, c.CallID))
	})
	add(t, "calls.cancel", func(ctx context.Context, by command.Caller, c cancelBody) command.Pending[calls.CallState] {
		return command.Done(service.Cancel(ctx, by, c.CallID, c.Cancellation))
	})
}
