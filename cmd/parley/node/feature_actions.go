package node

import (
	"context"

	"github.com/parley/parley/domain/action"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/handlers/actions"
	"github.com/parley/parley/handlers/command"
	actionsview "github.com/parley/parley/projections/actions"
)

var actionsFeature = feature{
	streams: []event.Category{action.Streams, action.OnceStreams, action.NonceStreams},
	views:   actionsview.Views,
	sql:     actionsview.SQL,
	start: func(w *wiring) error {
		w.actions = &actions.Service{
			Node: w.node, Directory: w.directory, Calls: w.trees, Policy: w.policies, Trust: w.trust, ApprovalTTL: w.config.ApprovalTTL,
			MasterKey: w.masterKey, StartedAt: w.node.Now(), Nonces: w.stateless(action.NonceStreams),
			Decisions: command.NewStreams[action.Action](w.writer, action.Streams),
			Onces:     command.NewStreams[action.Holder](w.writer, action.OnceStreams),
		}
		w.actions.View, w.actions.ApprovalView = actionsview.Open(w.db)
		w.actions.Decisions.Finished = actions.Finished
		w.actions.Nonces.Finished = func(command.Stateless) bool { return true }
		w.reactors.Add(w.actions.Reactors()...)
		w.watch("actions_in_doubt", "", "Actions that may or may not have happened.", w.actions.View.Doubts)
		w.watch("approvals_pending", "", "Approvals that wait for a person.", w.actions.ApprovalView.Pending)
		w.watch("approval_age_seconds", "", "Age of the oldest approval that waits for a person.", func(ctx context.Context) (tally, error) {
			return w.actions.ApprovalView.PendingAge(ctx, w.node.Now())
		})
		w.rest.ActionRoutes(w.actions)
		w.commands.AddActions(w.actions)
		return nil
	},
}
