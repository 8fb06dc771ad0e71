// Package presence takes heartbeats, and signals when an agent goes offline or comes back.
package presence

import (
	"context"
	"time"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/control"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/mesh"
	"github.com/parley/parley/handlers/command"
	"github.com/parley/parley/handlers/directory"
	"github.com/parley/parley/handlers/reactor"
	view "github.com/parley/parley/projections/presence"
)

// Service is the feature.
type Service struct {
	Node       *command.Node
	Directory  *directory.Directory
	View       *view.Reader
	Heartbeats *command.Streams[command.Stateless]
	Signals    *command.Streams[mesh.Presence]
	// Silence is how long an agent may go unheard, and Sweep how often to look for those that have.
	Silence, Sweep time.Duration

	uptime uptime
}

// Reactors are this feature's.
func (s *Service) Reactors() []*reactor.Reactor {
	return []*reactor.Reactor{
		reactor.Every("uptime", s.blindSpot()/4, s.noteUptime),
		reactor.Every("watchdog", s.Sweep, s.signalSilences),
		reactor.Often("presence", s.signalReturns),
		reactor.Every("versions", max(time.Second, s.HeartbeatInterval()/2), s.alignVersions),
	}
}

// Pulse is the answer to a heartbeat.
type Pulse struct {
	ID       string      `json:"id"`
	Status   mesh.Status `json:"status" enum:"online"`
	LastSeen time.Time   `json:"last_seen"`
}

// HeartbeatInterval lets an agent miss two beats before it counts as silent.
func (s *Service) HeartbeatInterval() time.Duration {
	return (s.Silence / 3).Truncate(time.Millisecond)
}

// Heartbeat records that an agent is alive. version, if given, is that of the replica that beats.
func (s *Service) Heartbeat(ctx context.Context, by command.Caller, id, version string) command.Pending[Pulse] {
	if err := s.checkHeartbeat(ctx, by, id, version); err != nil {
		return command.Refused[Pulse](err)
	}
	beat := s.Heartbeats.Submit(ctx, id, command.Command[command.Stateless]{
		By: by, Request: command.Named("heartbeat"),
		// A beat that is stored twice does no harm, while one that is refused can make a live agent offline.
		Repeats: command.FirstAnswerIfQuick,
		Decide:  command.Record[command.Stateless](mesh.Heartbeat{AgentID: id, TokenID: by.Credential, Version: version}),
	})
	return command.Then(beat, func(_ context.Context, result command.Outcome[command.Stateless]) (Pulse, error) {
		return Pulse{ID: id, Status: mesh.Online, LastSeen: result.Events[0].Recorded}, nil
	})
}

func (s *Service) checkHeartbeat(ctx context.Context, by command.Caller, id, version string) error {
	const maxVersionBytes = 64
	if err := by.NeedSelfOr(id, access.ActForAgent); err != nil {
		return err
	}
	if err := event.CheckLine("version", version, maxVersionBytes); err != nil {
		return err
	}
	return s.Directory.Check(ctx, func(state *control.State) error { return state.Agents.Present(id) })
}

// signalSilences is the watchdog. The view only nominates; the log decides.
func (s *Service) signalSilences(ctx context.Context) error {
	now := s.Node.Now()
	cutoff, listenedEnough := s.watch(now).Cutoff(now)
	if !listenedEnough {
		return nil
	}
	if err := s.Node.AwaitView(ctx, s.View); err != nil {
		return err
	}
	silent, err := s.View.SilentAgents(ctx, cutoff)
	if err != nil {
		return err
	}
	return reactor.ForEach(silent, func(nominee view.SignOfLife) error {
		return s.signal(ctx, nominee, func(state mesh.Presence, agent mesh.Agent, lastBeat, now time.Time) []event.Fact {
			return state.MarkSilent(agent, lastBeat, s.watch(now), now)
		})
	})
}

// signalReturns says when an offline agent is back.
func (s *Service) signalReturns(ctx context.Context) error {
	if err := s.Node.AwaitView(ctx, s.View); err != nil {
		return err
	}
	returned, err := s.View.ReturnedAgents(ctx)
	if err != nil {
		return err
	}
	return reactor.ForEach(returned, func(nominee view.SignOfLife) error {
		return s.signal(ctx, nominee, func(state mesh.Presence, agent mesh.Agent, lastBeat, _ time.Time) []event.Fact {
			return state.MarkReturned(agent, lastBeat)
		})
	})
}

// signal decides on an agent's presence by its last signs of life in the log.
func (s *Service) signal(
	ctx context.Context, nominee view.SignOfLife, decide func(state mesh.Presence, agent mesh.Agent, lastBeat, now time.Time) []event.Fact,
) error {
	var (
		agent    mesh.Agent
		lastBeat time.Time
	)
	_, err := s.Signals.Execute(ctx, nominee.AgentID, command.Command[mesh.Presence]{
		By: command.System, Cause: nominee.Event,
		Gather: func(ctx context.Context, _ *command.Transaction[mesh.Presence]) error {
			state, err := s.Directory.Fresh(ctx)
			if err != nil {
				return err
			}
			agent, _ = state.Agents.Agent(nominee.AgentID)
			beat, err := s.Heartbeats.Last(ctx, nominee.AgentID)
			lastBeat = beat.Recorded
			if lastBeat.Before(nominee.At) {
				lastBeat = nominee.At // That heartbeat has aged out of the log.
			}
			return err
		},
		Decide: func(state mesh.Presence, now time.Time) ([]event.Fact, error) {
			return decide(state, agent, lastBeat, now), nil
		},
	})
	return err
}
