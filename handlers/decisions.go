package handlers

import (
	"cmp"
	"context"
	"math"
	"time"

	"github.com/parley/parley/domain"
	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/guard"
	"github.com/parley/parley/projections"
)

// Decision is one that was recorded.
type Decision struct {
	guard.Decided
	DecidedAt time.Time `json:"decided_at"`
	Cursor    event.Ref `json:"cursor"`
}

// Decisions lists decisions, newest first. An agent without a reading role sees its own.
func (a *App) Decisions(ctx context.Context, by Caller, filter projections.DecisionFilter, paging Paging) (Page[Decision], error) {
	if err := by.NeedAgentOr(access.ReadAll); err != nil {
		return Page[Decision]{}, err
	}
	if own, _ := by.Actor.Agent(); !by.Can(access.ReadAll) {
		if filter.Agent = cmp.Or(filter.Agent, own); filter.Agent != own {
			return Page[Decision]{}, by.Impersonates("agent", filter.Agent)
		}
	}
	events, err := a.backwards(ctx, paging, func(before int64) (projections.Part[projections.Entry], error) {
		return a.views.Decisions(ctx, filter, before, paging.Limit)
	})
	page := Page[Decision]{Items: make([]Decision, len(events.Items)), Next: events.Next}
	for i, e := range events.Items {
		decided, _ := e.Fact.(guard.Decided)
		page.Items[i] = Decision{decided, e.Recorded, e.Ref()}
	}
	return page, err
}

// Latest lists the events of those types, newest first.
func (a *App) Latest(ctx context.Context, by Caller, types []string, paging Paging) (Page[event.Event], error) {
	if err := by.Need(access.ReadAll); err != nil {
		return Page[event.Event]{}, err
	}
	return a.backwards(ctx, paging, func(before int64) (projections.Part[projections.Entry], error) {
		return a.views.Newest(ctx, types, before, paging.Limit)
	})
}

// backwards returns one page of events that are listed newest first.
func (a *App) backwards(
	ctx context.Context, paging Paging, fetch func(before int64) (projections.Part[projections.Entry], error),
) (page Page[event.Event], err error) {
	after, err := event.ParseRef(paging.After)
	if err = cmp.Or(fault.Within("after", err), a.settle(ctx)); err != nil {
		return page, err
	}
	before, found, err := a.views.Seq(ctx, "", after)
	if err != nil || !found {
		return page, cmp.Or(err, error(fault.InvalidCursor.At("after", "%.200q is not the next of an earlier page", paging.After)))
	}
	stored, err := fetch(cmp.Or(before, math.MaxInt64))
	if err != nil {
		return page, err
	}
	page.Next = pageOf(stored, func(entry projections.Entry) string { return entry.Ref.String() }).Next
	page.Items, err = decodeAll(stored.Items)
	return page, err
}

func decodeAll(entries []projections.Entry) ([]event.Event, error) {
	events := make([]event.Event, len(entries))
	for i, entry := range entries {
		var err error
		if events[i], err = domain.Decode(event.Record{Ref: entry.Ref, Bytes: entry.Body}); err != nil {
			return nil, err
		}
	}
	return events, nil
}
