package calls

import (
	"context"
	"time"

	"github.com/parley/parley/domain/call"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/handlers/command"
)

// Restores knows which mail an agent may have handled in the time that a restore has lost.
type Restores interface {
	// BackupOfMail returns the time of the backup in which the message was still unacked, or zero if there is none.
	BackupOfMail(ctx context.Context, agent, messageID string) (time.Time, error)
}

// backupOfMail finds out whether a new root must be held, because its caller handles a message again and may have made the call before.
func (s *Service) backupOfMail(ctx context.Context, by command.Caller, order call.Order) (time.Time, error) {
	agent, isAgent := by.Actor.Agent()
	if !isAgent || by.Work.MessageID == "" || order.Parent != "" {
		return time.Time{}, nil
	}
	return s.Restores.BackupOfMail(ctx, agent, by.Work.MessageID)
}

// ReleaseHeld lets a call that a restore holds go on, whoever asks. It reports whether it was held.
func (s *Service) ReleaseHeld(ctx context.Context, by command.Caller, id string) (bool, error) {
	result, err := s.Trees.submit(ctx, id, treeCommand{
		By:     by,
		Decide: func(tree call.Tree, now time.Time) ([]event.Fact, error) { return tree.ReleaseHeld(id, now), nil },
	})(ctx)
	return len(result.Events) > 0, err
}

// CancelHeld is Cancel for a call that a restore holds.
func (s *Service) CancelHeld(ctx context.Context, by command.Caller, id string) error {
	tree, err := s.Trees.Tree(ctx, id)
	if err != nil {
		return err
	}
	if !tree.Call(id).Held() {
		return fault.AlreadyDecided.New("the call %s is not held", id)
	}
	_, err = s.Cancel(ctx, by, id, call.Cancellation{Reason: "cancelled after a restore by " + string(by.Actor)})
	return err
}
