package exposure

import (
	"context"
	"time"

	"github.com/parley/parley/domain/call"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/exposure"
	"github.com/parley/parley/domain/trust"
	"github.com/parley/parley/handlers/command"
	"github.com/parley/parley/handlers/reactor"
	"github.com/parley/parley/projections/engine"
)

// Each method in this file must succeed before the data leaves.

// Read records that a caller is about to be shown data that it has asked for.
func (s *Service) Read(ctx context.Context, by command.Caller, label trust.Label) error {
	agent, isAgent := by.Actor.Agent()
	if !isAgent || !label.Trust.Tainted() {
		return nil
	}
	// The answer to an AMQP command may wait in the agent's queue for any time.
	if registered, _ := s.Directory.Last().Agents.Agent(agent); registered.Brokered {
		if err := s.Hold(ctx, agent, label); err != nil {
			return err
		}
	}
	work, err := s.resolve(ctx, agent, by.Work)
	if err != nil {
		return err
	}
	switch {
	case work.callID != "":
		return s.lower(ctx, by, agent, label, work.callID)
	case work.messageID != "":
		if err := s.record(ctx, exposure.Holder{AgentID: agent}, label, exposure.Delivered); err != nil || work.label.Trust.Rank() >= label.Trust.Rank() {
			return err
		}
		return s.record(ctx, exposure.Holder{AgentID: agent, MessageID: work.messageID}, label, exposure.Held)
	default:
		return s.readUncited(ctx, by, agent, label)
	}
}

// ReadFromCall is Read for what has come out of a call. If the caller cites no work, the call itself or its parent says which it reads for.
func (s *Service) ReadFromCall(ctx context.Context, by command.Caller, c call.Call, label trust.Label) error {
	if by.Work == (trust.Work{}) {
		if by.Is(c.AgentID) && c.Status.Open() {
			return s.Hold(ctx, c.AgentID, label)
		}
		by.Work.CallID = c.Parent
	}
	return s.Read(ctx, by, label)
}

// readUncited counts a read against all the work that may have made it.
func (s *Service) readUncited(ctx context.Context, by command.Caller, agent string, label trust.Label) error {
	if err := s.record(ctx, exposure.Holder{AgentID: agent}, label, exposure.Fetched); err != nil {
		return err
	}
	// Finding its calls waits for a view, which a plain MCP client can be spared.
	state, err := s.Directory.Fresh(ctx)
	if err != nil {
		return err
	}
	if known, _ := state.Agents.Agent(agent); !known.EverCallable {
		return nil
	}
	running, err := s.Calls.RunningAbove(ctx, agent, label.Trust)
	if err != nil || len(running) == 0 {
		return err
	}
	return s.lower(ctx, by, agent, label, running...)
}

func (s *Service) lower(ctx context.Context, by command.Caller, agent string, label trust.Label, callIDs ...string) error {
	if err := reactor.ForEach(callIDs, func(id string) error { return s.Calls.Lower(ctx, by.Principal, id, label) }); err != nil {
		return err
	}
	return s.Hold(ctx, agent, label)
}

// ReadEvents is Read for stored events.
func (s *Service) ReadEvents(ctx context.Context, by command.Caller, entries []engine.Entry) error {
	if _, isAgent := by.Actor.Agent(); !isAgent {
		return nil
	}
	mail, offers, err := worstOf(entries)
	if err != nil {
		return err
	}
	return s.Read(ctx, by, trust.Worst(mail, offers))
}

// ReadAnything is Read for a query, which may show any payload in the log.
func (s *Service) ReadAnything(ctx context.Context, by command.Caller) error {
	if _, isAgent := by.Actor.Agent(); !isAgent {
		return nil
	}
	lowest, err := s.View.LowestTrust(ctx)
	if err != nil {
		return err
	}
	return s.Read(ctx, by, lowest.From(trust.Query))
}

// Deliver records that a caller is about to be shown some of an agent's inbox. For the agent itself each
// event is work of its own, which lowers no other, unless it reads them in the middle of other work.
func (s *Service) Deliver(ctx context.Context, by command.Caller, agent string, entries []engine.Entry) error {
	if !by.Is(agent) || by.Work != (trust.Work{}) {
		return s.ReadEvents(ctx, by, entries)
	}
	mail, offers, err := worstOf(entries)
	if err != nil {
		return err
	}
	if err := s.record(ctx, exposure.Holder{AgentID: agent}, mail, exposure.Delivered); err != nil {
		return err
	}
	return s.Hold(ctx, agent, offers)
}

// Hold records that an agent is about to get data that stays with it for a time: a call, or an event in its queue.
func (s *Service) Hold(ctx context.Context, agent string, label trust.Label) error {
	return s.record(ctx, exposure.Holder{AgentID: agent}, label, exposure.Held)
}

func (s *Service) record(ctx context.Context, holder exposure.Holder, label trust.Label, kind exposure.Kind) error {
	if !label.Trust.Tainted() {
		return nil
	}
	return s.Records.Apply(ctx, holder.StreamID(), func(record exposure.Record, now time.Time) ([]event.Fact, error) {
		return record.Expose(holder, label, kind, now), nil
	})
}

// worstOf returns the lowest trust among the offers of calls, and among the other events.
func worstOf(entries []engine.Entry) (mail, offers trust.Label, _ error) {
	for _, entry := range entries {
		if !event.MayBeTainted(entry.Body) {
			continue
		}
		e, err := event.Parse(entry.Body)
		if err != nil {
			return mail, offers, err
		}
		if call.IsOffer(&e) {
			offers = trust.Worst(offers, call.LabelOf(&e))
		} else {
			mail = trust.Worst(mail, call.LabelOf(&e))
		}
	}
	return mail, offers, nil
}
