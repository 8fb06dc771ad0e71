package actions

import (
	"context"
	"time"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/action"
	"github.com/parley/parley/domain/approval"
	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/erasure"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/trust"
	"github.com/parley/parley/handlers/command"
	"github.com/parley/parley/handlers/directory"
	"github.com/parley/parley/handlers/paging"
	view "github.com/parley/parley/projections/actions"
)

// ReportOutcome records what a tool says of a try. The same outcome again changes nothing.
func (s *Service) ReportOutcome(ctx context.Context, by command.Caller, id string, reported action.Outcome) (action.Action, error) {
	agent, err := actingAgent(by, id)
	if err != nil {
		return action.Action{}, err
	}
	if err := reported.Check(s.Node.MaxEventBytes); err != nil {
		return action.Action{}, err
	}
	report := actionCommand{By: command.As(by.Principal), Decide: func(state action.Action, now time.Time) ([]event.Fact, error) {
		kept, err := s.forRecord(state, reported)
		if err != nil {
			return nil, err
		}
		return state.Report(agent, kept, now)
	}}
	if reported.Gateway {
		// An agent can read the events that it has caused.
		report.By, report.Gather = command.System, command.Stamp[action.Action](reported.Trust)
	}
	result, err := s.Decisions.Execute(ctx, id, report)
	if err != nil {
		return action.Action{}, err
	}
	s.Node.News.Wake(view.AnswerTo(id))
	s.release(ctx, result.State)
	if result.State.NeedsRecount() {
		// The outcome is stored, and the reactor charges for it if this does not.
		_ = s.Recount(ctx, id)
	}
	// The function's next request must find its call up to date.
	return result.State, s.follow(ctx, result.State.LastTry().CallID, id)
}

// forRecord takes out of an outcome what policy has blanked, and what would undo an erasure.
func (s *Service) forRecord(state action.Action, reported action.Outcome) (action.Outcome, error) {
	if state.Erased {
		return reported.Struck(erasure.Placeholder), nil
	}
	whole, err := s.MasterKey.Open(state.First.WholeParameters)
	return reported.Blanked(state.First.Redact.Record, codec.Raw(whole)), err
}

// Resolve records a person's word on whether an action in doubt happened.
func (s *Service) Resolve(ctx context.Context, by command.Caller, id string, resolution action.Resolution) (action.Action, error) {
	if err := by.Need(access.Approve); err != nil {
		return action.Action{}, err
	}
	if err := checkActionID(id); err != nil {
		return action.Action{}, err
	}
	if _, err := s.alignAction(ctx, id); err != nil {
		return action.Action{}, err
	}
	var approver approval.Approver
	result, err := s.Decisions.Execute(ctx, id, actionCommand{
		By: by.Within(id), Request: command.Named("resolve", resolution),
		Gather: func(ctx context.Context, _ *actionTransaction) (err error) {
			approver, _, err = s.Directory.Approver(ctx, by.Principal, "")
			return err
		},
		Decide: func(state action.Action, _ time.Time) ([]event.Fact, error) {
			return state.Resolve(approver, resolution, s.Node.MaxEventBytes)
		},
	})
	if err != nil {
		return action.Action{}, err
	}
	s.Node.News.Wake(view.AnswerTo(id))
	s.release(ctx, result.Latest)
	// The answer is stored, and the reactor resumes the call if this does not.
	_ = s.follow(ctx, result.Latest.CallID, id)
	return result.Latest, nil
}

// Action returns an action, once it no longer waits for a person or an outcome, or that long has passed.
func (s *Service) Action(ctx context.Context, by command.Caller, id string, wait time.Duration) (action.Action, error) {
	state, err := s.awaitAction(ctx, by, id, wait, func(status action.Status) bool {
		return status != action.StatusWaiting && status != action.StatusBegun && status != action.StatusInDoubt
	})
	if err != nil {
		return action.Action{}, err
	}
	return state.At(s.Node.Now()).ShownTo(by.Principal), s.showOne(ctx, by, state.AgentID, state.CallID, state.Label())
}

func (s *Service) awaitAction(ctx context.Context, by command.Caller, id string, wait time.Duration, final func(action.Status) bool) (action.Action, error) {
	if err := checkActionID(id); err != nil {
		return action.Action{}, err
	}
	return directory.LongPoll(ctx, s.Directory, by.Principal, view.AnswerTo(id), wait, func(reader access.Principal) (action.Action, bool, error) {
		state, err := s.State(ctx, id)
		if err == nil && !state.VisibleTo(reader) {
			return action.Action{}, true, action.Unknown()
		}
		return state, final(state.Status), err
	})
}

// Actions lists actions, newest first. An agent without a reading role sees its own.
func (s *Service) Actions(ctx context.Context, by command.Caller, filter ActionFilter, want paging.Request) (page paging.Page[action.Action], err error) {
	filter.Agent, err = by.AgentFilter(filter.Agent, access.ReadApprovals)
	if err != nil {
		return page, err
	}
	if err := s.Node.AwaitView(ctx, s.View); err != nil {
		return page, err
	}
	found, err := s.View.Actions(ctx, filter, s.Node.Now(), want.After, want.Limit)
	if err != nil {
		return page, err
	}
	var worst trust.Label
	for i, state := range found.Items {
		worst, found.Items[i] = trust.Worst(worst, state.Label()), state.ShownTo(by.Principal)
	}
	return paging.Of(found, func(state action.Action) string { return state.ID }), s.showList(ctx, by, worst)
}
