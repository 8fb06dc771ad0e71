package calls

import (
	"context"
	"time"

	"github.com/parley/parley/domain/call"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/handlers/command"
)

// Alarm says when a sleep ends.
type Alarm struct {
	Until   time.Time `json:"until"`
	Seconds float64   `json:"seconds" doc:"How long that is from now by the server's clock, or 0 if it has passed."`
}

// Sleep fixes when a function's sleep ends, or finds what an earlier run fixed.
func (s *Service) Sleep(ctx context.Context, by command.Caller, id string, sleep call.Sleep) command.Pending[Alarm] {
	stored := s.Trees.submit(ctx, id, treeCommand{
		// The sleep's name makes a repeat harmless.
		By: withoutKey(by),
		Decide: func(tree call.Tree, now time.Time) ([]event.Fact, error) {
			return tree.Sleep(by.Principal, id, sleep, now)
		},
	})
	return command.Then(stored, func(_ context.Context, result treeOutcome) (Alarm, error) {
		until, _ := result.State.Call(id).SleepsUntil(sleep.Name)
		return Alarm{until, max(0, until.Sub(s.Node.Now()).Seconds())}, nil
	})
}
