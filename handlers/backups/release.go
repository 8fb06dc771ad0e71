package backups

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/backup"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/mesh"
	"github.com/parley/parley/domain/trigger"
	"github.com/parley/parley/handlers/command"
	"github.com/parley/parley/handlers/paging"
	"github.com/parley/parley/handlers/reactor"
	view "github.com/parley/parley/projections/backups"
)

const maxStillHeld = 20

// ReleasedWork is the answer to a release.
type ReleasedWork struct {
	Count     int      `json:"count" doc:"How much was released now. A call's actions count too."`
	Warning   string   `json:"warning,omitzero" doc:"Says that it may have run already."`
	StillHeld []string `json:"still_held,omitzero" doc:"After a release of all: the first ids of what is left. Work that was erased can only be cancelled."`
}

// Held lists the work that restores have held, oldest first.
func (s *Service) Held(ctx context.Context, by command.Caller, filter HeldFilter, want paging.Request) (page paging.Page[HeldWork], err error) {
	if err := s.admit(ctx, by); err != nil {
		return page, err
	}
	found, err := s.View.Held(ctx, filter, want.After, want.Limit)
	return paging.Of(found, func(work HeldWork) string { return work.ID }), err
}

// HeldWork returns one piece of work that was held.
func (s *Service) HeldWork(ctx context.Context, by command.Caller, id string) (HeldWork, error) {
	named, err := s.named(ctx, by, id)
	if err != nil {
		return HeldWork{}, err
	}
	return named[0], nil
}

// Release lets held work go on. A call takes its held actions along, since it could not get past them.
func (s *Service) Release(ctx context.Context, by command.Caller, id string) (ReleasedWork, error) {
	named, err := s.named(ctx, by, id)
	if err != nil {
		return ReleasedWork{}, err
	}
	actions, err := s.View.ActionsHeldIn(ctx, id)
	if err != nil {
		return ReleasedWork{}, err
	}
	var all []HeldWork
	for _, actionID := range actions {
		all = append(all, HeldWork{ID: actionID, Kind: backup.Action})
	}
	answer := ReleasedWork{Warning: named[0].Warning}
	answer.Count, err = s.releaseInOrder(ctx, by, append(all, named...))
	if err != nil || answer.Count > 0 {
		return answer, err
	}
	// Nothing else keeps work held through its release.
	if after, err := s.HeldWork(ctx, by, id); err != nil || after.Status != view.StatusHeld {
		return answer, err
	}
	return answer, fault.Erased.New("the %s %s ended after the backup and was then erased, so it cannot go on; cancel it", named[0].Kind, id)
}

// ReleaseAll releases all that is still held, and nothing that was cancelled. Actions go first, so that no call finds its own held.
func (s *Service) ReleaseAll(ctx context.Context, by command.Caller) (answer ReleasedWork, _ error) {
	if err := s.admit(ctx, by); err != nil {
		return answer, err
	}
	for _, kind := range []backup.Kind{backup.Action, backup.Call, backup.Delivery, backup.Message} {
		release := s.releaseSideBySide
		if kind == backup.Delivery || kind == backup.Message {
			release = s.releaseInOrder
		}
		for after, more := "", true; more; {
			page, err := s.View.Held(ctx, HeldFilter{Status: view.StatusHeld, Kind: kind}, after, reactor.SweepPage)
			if err != nil {
				return answer, err
			}
			if len(page.Items) == 0 {
				break
			}
			count, err := release(ctx, by, page.Items)
			if err != nil {
				return answer, err
			}
			answer.Count += count
			answer.Warning = backup.Warning(s.Gap.BackupAt)
			after, more = page.Items[len(page.Items)-1].ID, page.More
		}
	}
	left, err := s.Held(ctx, by, HeldFilter{Status: view.StatusHeld}, paging.Request{Limit: maxStillHeld})
	for _, work := range left.Items {
		answer.StillHeld = append(answer.StillHeld, work.ID)
	}
	return answer, err
}

func (s *Service) releaseInOrder(ctx context.Context, by command.Caller, all []HeldWork) (count int, _ error) {
	for _, work := range all {
		wasHeld, err := s.release(ctx, by, work)
		if err != nil {
			return count, err
		}
		if wasHeld {
			count++
		}
	}
	return count, nil
}

func (s *Service) releaseSideBySide(ctx context.Context, by command.Caller, all []HeldWork) (int, error) {
	var count atomic.Int64
	err := reactor.ForEach(all, func(work HeldWork) error {
		wasHeld, err := s.release(ctx, by, work)
		if wasHeld {
			count.Add(1)
		}
		return err
	})
	return int(count.Load()), err
}

// release needs no idempotency key, since a repeat finds nothing held.
func (s *Service) release(ctx context.Context, by command.Caller, work HeldWork) (wasHeld bool, _ error) {
	by = command.As(by.Principal)
	switch work.Kind {
	case backup.Call:
		return s.Calls.ReleaseHeld(ctx, by, work.ID)
	case backup.Action:
		return s.Actions.ReleaseHeld(ctx, by, work.ID)
	case backup.Delivery:
		return change(ctx, s.Deliveries, by, work.ID, func(d trigger.Delivery) ([]event.Fact, error) { return d.ReleaseHeld(), nil })
	default:
		return change(ctx, s.Messages, by, work.ID, func(m mesh.DelayedMessage) ([]event.Fact, error) { return m.ReleaseHeld(), nil })
	}
}

// Cancel keeps held work from going on, and returns it as it then stands.
func (s *Service) Cancel(ctx context.Context, by command.Caller, id string) (HeldWork, error) {
	named, err := s.named(ctx, by, id)
	if err != nil {
		return HeldWork{}, err
	}
	for _, work := range named {
		if err := s.cancel(ctx, command.As(by.Principal), work); err != nil {
			return HeldWork{}, err
		}
	}
	return s.HeldWork(ctx, by, id)
}

func (s *Service) cancel(ctx context.Context, by command.Caller, work HeldWork) (err error) {
	switch {
	case work.Status == view.StatusReleased || work.Status == view.StatusHappened:
		err = fault.AlreadyDecided.New("the %s %s is no longer held: its status is %s", work.Kind, work.ID, work.Status)
	case work.Kind == backup.Call:
		err = s.Calls.CancelHeld(ctx, by, work.ID)
	case work.Kind == backup.Action:
		err = s.Actions.CancelHeld(ctx, by, work.ID)
	case work.Kind == backup.Delivery:
		_, err = change(ctx, s.Deliveries, by, work.ID, trigger.Delivery.CancelHeld)
	default:
		_, err = change(ctx, s.Messages, by, work.ID, func(m mesh.DelayedMessage) ([]event.Fact, error) { return m.Cancel(by.Principal) })
	}
	return err
}

// BackupOfMail implements the Restores of calls and of actions.
func (s *Service) BackupOfMail(ctx context.Context, agent, messageID string) (time.Time, error) {
	if s.Gap == (backup.Gap{}) {
		return time.Time{}, nil
	}
	if err := s.Node.AwaitView(ctx, s.View); err != nil {
		return time.Time{}, err
	}
	return s.View.BackupOfMail(ctx, agent, messageID)
}

// admit lets an admin in, once the view has what any node has written.
func (s *Service) admit(ctx context.Context, by command.Caller) error {
	if err := by.Need(access.Administer); err != nil {
		return err
	}
	return s.Node.AwaitViewAtHead(ctx, s.View)
}

func (s *Service) named(ctx context.Context, by command.Caller, id string) ([]HeldWork, error) {
	if err := s.admit(ctx, by); err != nil {
		return nil, err
	}
	named, err := s.View.WithID(ctx, id)
	if err == nil && len(named) == 0 {
		err = fault.NotFound.At("id", "no restore has held anything with this id")
	}
	return named, err
}

func change[S command.Aggregate[S]](
	ctx context.Context, streams *command.Streams[S], by command.Caller, id string, decide func(S) ([]event.Fact, error),
) (changed bool, _ error) {
	result, err := streams.Execute(ctx, id, command.Command[S]{
		By:     by,
		Decide: func(state S, _ time.Time) ([]event.Fact, error) { return decide(state) },
	})
	return len(result.Events) > 0, err
}
