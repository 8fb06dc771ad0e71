package memory

import (
	"cmp"
	"context"
	"time"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/call"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/memory"
	"github.com/parley/parley/domain/trust"
	"github.com/parley/parley/handlers/command"
)

// SetMemory gives a key new content.
func (s *Service) SetMemory(ctx context.Context, by command.Caller, slot memory.Slot, write memory.Write) (MemoryItem, error) {
	if err := fault.First(write.Check(s.Node.MaxEventBytes), write.Trust.Check()); err != nil {
		return MemoryItem{}, err
	}
	return s.change(ctx, by, slot, command.Named("memory.set", write), write.Trust, func(cell memory.Cell, slot memory.Slot) ([]event.Fact, error) {
		return cell.Set(by.Principal, slot, write)
	})
}

// DeleteMemory removes a key. For one that does not exist, the answer has version 0.
func (s *Service) DeleteMemory(ctx context.Context, by command.Caller, slot memory.Slot, condition memory.Condition) (MemoryItem, error) {
	return s.change(ctx, by, slot, command.Named("memory.delete", condition), "", func(cell memory.Cell, slot memory.Slot) ([]event.Fact, error) {
		return cell.Delete(by.Principal, slot, condition)
	})
}

// RelabelMemory changes an entry's trust, or who may change it.
func (s *Service) RelabelMemory(ctx context.Context, by command.Caller, slot memory.Slot, r memory.Relabelling) (item MemoryItem, err error) {
	if err := fault.First(by.Need(access.Administer), slot.Check(), r.Check()); err != nil {
		return item, err
	}
	slot.Scope, err = s.checkScope(ctx, by, slot.Scope, access.Administer)
	if err != nil {
		return item, err
	}
	stream, err := s.streamOf(ctx, slot)
	if err != nil {
		return item, err
	}
	var last memory.Set
	result, err := s.Cells.Execute(ctx, stream, command.Command[memory.Cell]{
		By: by, Request: command.Named("memory.relabel", r),
		Gather: func(ctx context.Context, tx *command.Transaction[memory.Cell]) error {
			if tx.Next == 0 {
				return nil
			}
			e, err := tx.Event(ctx, event.Ref{Stream: s.Cells.Name(stream), Revision: tx.Next - 1})
			last, _ = e.Fact.(memory.Set)
			tx.Trust = cmp.Or(r.Trust, e.Trust)
			return err
		},
		Decide: func(cell memory.Cell, _ time.Time) ([]event.Fact, error) {
			return cell.Relabel(by.Principal, slot, last.Content, r)
		},
	})
	return written(slot, result), err
}

// change stamps what it stores with the trust of the caller's work, or with given if that is lower.
func (s *Service) change(
	ctx context.Context, by command.Caller, slot memory.Slot, request any, given trust.Level,
	decide func(memory.Cell, memory.Slot) ([]event.Fact, error),
) (item MemoryItem, err error) {
	if err := slot.Check(); err != nil {
		return item, err
	}
	slot.Scope, err = s.checkScope(ctx, by, slot.Scope, access.Administer)
	if err != nil {
		return item, err
	}
	decideCell := func(cell memory.Cell, _ time.Time) ([]event.Fact, error) { return decide(cell, slot) }
	if kind, session := slot.Scope.Parts(); kind == memory.KindSession {
		joined, err := s.joinToWrite(ctx, by, session, slot, decideCell)
		if err != nil || !joined {
			return MemoryItem{Slot: slot, Deleted: true}, err
		}
	}
	stream, err := s.streamOf(ctx, slot)
	if err != nil {
		return item, err
	}
	label, err := s.Trust.TrustOf(ctx, by.Principal, by.Work)
	if err != nil {
		return item, err
	}
	result, err := s.Cells.Execute(ctx, stream, command.Command[memory.Cell]{
		By: by, Request: request, Gather: command.Stamp[memory.Cell](trust.Lowest(trust.Internal, label.Trust, given)), Decide: decideCell,
	})
	return written(slot, result), err
}

// written is the answer to a change, which leaves out the content.
func written(slot memory.Slot, result command.Outcome[memory.Cell]) MemoryItem {
	if len(result.Events) == 0 {
		return MemoryItem{Slot: slot, Deleted: true}
	}
	item := itemOf(result.Events[0])
	item.Value, item.Metadata = nil, nil
	return item
}

// joinToWrite has a writer join a session, which the first write begins. The session and the key are two streams,
// so the write is tried out first: one that would be refused, or would change nothing, must not begin the session.
func (s *Service) joinToWrite(
	ctx context.Context, by command.Caller, id string, slot memory.Slot, decide command.Decision[memory.Cell],
) (joined bool, err error) {
	session, err := s.Sessions.State(ctx, id)
	if err != nil || session.Has(by.Actor) {
		return err == nil, err
	}
	stream, err := s.streamOf(ctx, slot)
	if err != nil {
		return false, err
	}
	cell, err := s.Cells.State(ctx, stream)
	if err != nil {
		return false, err
	}
	// Someone else may have begun the session and written the key meanwhile, and an outsider must learn nothing of it.
	if err := s.CheckInvite(ctx, by.Principal, "scope", id, by.Actor, call.Tree{}); err != nil {
		return false, err
	}
	if facts, err := decide(cell, s.Node.Now()); err != nil || len(facts) == 0 {
		return false, err
	}
	err = s.Invite(ctx, by.Principal, "scope", id, by.Actor)
	return err == nil, err
}
