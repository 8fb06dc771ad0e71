package messages

import (
	"context"
	"slices"

	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/handlers/command"
	"github.com/parley/parley/internal/signal"
)

// A message is stored in its sender's stream, and a delayed one in a stream of its own, so the command loop does not see that
// they share an idempotency key. Each therefore looks for the other in the index of keys, and the second is refused.
//
// No append spans two streams. So if both come at once, each can miss the other, and both are accepted.
// The delayed one looks again when it is sent, within the append to its sender's stream, and then fails.

type messageTransaction = command.Transaction[command.Stateless]

// KeyIndex finds what has been stored under an idempotency key.
type KeyIndex struct {
	index command.Index
	// scheduled is past each delayed message that this node has dealt with. An ordinary
	// message waits for the index to get that far, which it nearly always has, and reads nothing from the log.
	scheduled signal.Mark
}

// NewKeyIndex returns one for a node that starts with the log at that position.
func NewKeyIndex(index command.Index, head event.Position) *KeyIndex {
	keys := &KeyIndex{index: index}
	keys.scheduled.Advance(head)
	return keys
}

// checkKeyNotScheduled refuses a key that a delayed message has.
func (s *Service) checkKeyNotScheduled(ctx context.Context, by command.Caller) error {
	if by.Key == "" {
		return nil
	}
	if err := command.AwaitPosition(ctx, s.Keys.index, s.Keys.scheduled.Load()); err != nil {
		return err
	}
	for _, id := range s.Node.Lookup.Candidates(by.Within(scheduleScope).StreamID()) {
		if err := s.checkKeyUnused(ctx, s.Delayed.Name(id), by); err != nil {
			return err
		}
	}
	return nil
}

// checkKeyNotSent refuses a key that a message without a delay has, whichever node took that.
func (s *Service) checkKeyNotSent(ctx context.Context, by command.Caller) error {
	if by.Key == "" {
		return nil
	}
	if err := s.Node.AwaitViewAtHead(ctx, s.Keys.index); err != nil {
		return err
	}
	return s.checkKeyUnused(ctx, s.Messages.Name(string(by.Actor)), by)
}

// checkKeyNotSentBefore is checkKeyNotSent for an append to the sender's stream, which leaves no moment for another message to slip in.
func (s *Service) checkKeyNotSentBefore(ctx context.Context, tx *messageTransaction, by command.Caller) error {
	if by.Key == "" {
		return nil
	}
	if slices.ContainsFunc(tx.Staged(), func(e event.Event) bool { return e.Key == by.StoredKey() }) {
		return by.KeyConflict()
	}
	if err := tx.AwaitView(ctx, s.Keys.index); err != nil {
		return err
	}
	return s.checkKeyUnused(ctx, s.Messages.Name(string(by.Actor)), by)
}

// checkKeyUnused reads the events that the index names, since that has only hashes of keys.
func (s *Service) checkKeyUnused(ctx context.Context, stream event.Stream, by command.Caller) error {
	revisions, err := s.Keys.index.UnderKey(stream, by.Actor, by.StoredKey())
	if err != nil {
		return err
	}
	for _, revision := range revisions {
		e, err := s.Node.Event(ctx, event.Ref{Stream: stream, Revision: revision})
		if err != nil {
			return err
		}
		if lookups := s.Node.Lookup.Key; lookups.OfKey(e.Key) == lookups.OfKey(by.StoredKey()) {
			return by.KeyConflict()
		}
	}
	return nil
}
