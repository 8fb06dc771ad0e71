package actions

import (
	"context"
	"time"

	"github.com/parley/parley/domain/action"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/guard"
	"github.com/parley/parley/handlers/command"
	view "github.com/parley/parley/projections/actions"
)

// Restores knows which mail an agent may have handled in the time that a restore has lost.
type Restores interface {
	// BackupOfMail returns the time of the backup in which the message was still unacked, or zero if there is none.
	BackupOfMail(ctx context.Context, agent, messageID string) (time.Time, error)
}

// backupOfMail finds out whether a new action must be held. A message that was unacked in the backup is delivered again,
// and the once that kept its handler from acting twice is lost. A request with neither a once nor a key never had that promise.
func (s *Service) backupOfMail(ctx context.Context, r *request, decided guard.Decided) (time.Time, error) {
	messageID := r.work().MessageID
	if messageID == "" || r.CallID != "" || r.Once+r.by.Key == "" || !decided.Mutates() || decided.Decision == guard.Deny {
		return time.Time{}, nil
	}
	return s.Restores.BackupOfMail(ctx, r.agent, messageID)
}

// afterRestore adds to the facts that open an action what a restore calls for.
func (r *request) afterRestore(id string, opening []event.Fact) []event.Fact {
	if len(opening) > 0 && !r.backupAt.IsZero() {
		return action.HeldFromTheStart(id, opening, r.backupAt)
	}
	return action.Warned(opening, r.tree.Call(r.CallID).Warning)
}

// ReleaseHeld lets an action that a restore holds go on, whoever asks. It reports whether it was held.
func (s *Service) ReleaseHeld(ctx context.Context, by command.Caller, id string) (bool, error) {
	return s.endHold(ctx, by, id, func(state action.Action, _ time.Time) ([]event.Fact, error) { return state.ReleaseHeld(), nil })
}

// CancelHeld keeps such an action from ever running, whoever asks.
func (s *Service) CancelHeld(ctx context.Context, by command.Caller, id string) error {
	_, err := s.endHold(ctx, by, id, func(state action.Action, _ time.Time) ([]event.Fact, error) { return state.CancelHeld() })
	return err
}

func (s *Service) endHold(ctx context.Context, by command.Caller, id string, decide command.Decision[action.Action]) (changed bool, _ error) {
	result, err := s.Decisions.Execute(ctx, id, actionCommand{By: by, Decide: decide})
	if err != nil {
		return false, err
	}
	// A request that was refused as held waits for news of its call, or outside one for this.
	s.Node.News.Wake(s.topicOf(result.State.CallID, ""), view.AnswerTo(id))
	return len(result.Events) > 0, s.follow(ctx, result.State.CallID, id)
}
