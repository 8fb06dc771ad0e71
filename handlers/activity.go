package handlers

import (
	"cmp"
	"context"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/projections"
)

// Activity says how busy the mesh has been, and between whom.
func (a *App) Activity(ctx context.Context, by Caller) (projections.Activity, error) {
	if err := a.settleFor(ctx, by, access.ReadMetrics); err != nil {
		return projections.Activity{}, err
	}
	return a.views.Activity(ctx, clock())
}

// Capabilities is discovery by capability.
func (a *App) Capabilities(ctx context.Context, paging Paging) (Page[projections.Capability], error) {
	if err := a.settle(ctx); err != nil {
		return Page[projections.Capability]{}, err
	}
	capabilities, err := a.views.Capabilities(ctx, paging.After, paging.Limit)
	return pageOf(capabilities, func(c projections.Capability) string { return c.Name }), err
}

// Depth is how much is in an inbox.
type Depth struct {
	Count int  `json:"count" doc:"Events not yet acked, and calls not yet claimed."`
	More  bool `json:"more" doc:"There may be more: counting stops at 10,000."`
}

// InboxDepth counts what reading the inbox would give.
func (a *App) InboxDepth(ctx context.Context, by Caller, id string) (Depth, error) {
	const most = 10_000
	if err := cmp.Or(a.mayUseInbox(ctx, by.Principal, id, access.ReadAll), a.settle(ctx)); err != nil {
		return Depth{}, err
	}
	count, err := a.views.InboxDepth(ctx, id, clock(), most)
	return Depth{count, count == most}, err
}
