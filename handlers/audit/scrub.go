package audit

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/parley/parley/domain/audit"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/handlers/command"
	"github.com/parley/parley/internal/signal"
	"github.com/parley/parley/projections/engine"
)

const (
	scrubName = "scrub"
	// The scrub hashes defaultStint events at a time, with a pause between, and rests after each pass.
	defaultStint = 20_000
	stintPause   = 2 * time.Second
	passPause    = 24 * time.Hour

	scrubRetryPause   = time.Second
	complaintInterval = time.Minute
)

// pass is one reading of the log from its start, which outlasts a restart.
type pass struct {
	// Target is the checkpoint that the log must lead to. A pass without one has not begun.
	Target   audit.Checkpoint
	Frontier audit.Frontier
	Last     event.Anchor
	// Contradicted says that the pass before this one failed, so nothing may be signed until this one is over.
	Contradicted bool
}

// Scrub holds the log against its checkpoints, over and over, since the views may date from before a change to it.
// Once it has found a contradiction, it keeps saying so. Every node runs it.
func (s *Service) Scrub(ctx context.Context) error {
	allowSigning := sync.OnceFunc(func() { close(s.checked) })
	var p pass
	if !s.Node.Cache.Load(scrubName, &p) {
		p = pass{}
	}
	for s.Contradiction() == nil {
		pause := stintPause
		over, err := s.stint(ctx, &p)
		switch {
		case err != nil:
			pause = scrubRetryPause
		case over:
			p, pause = pass{}, passPause
		case p.Contradicted:
			pause = 0
		}
		if err == nil && !p.Contradicted {
			allowSigning()
			s.save(p)
		}
		if !s.rest(ctx, pause) {
			return nil
		}
	}
	allowSigning()
	s.save(pass{Contradicted: true})
	for signal.Pause(ctx, complaintInterval) {
		s.Node.Logger.Error().Msg(s.Contradiction().Error())
		// The cache is signed with the master key, and a rotation must not make the node forget.
		s.save(pass{Contradicted: true})
	}
	s.save(pass{Contradicted: true})
	return nil
}

// rest pauses, unless a contradiction is found meanwhile. It reports false if ctx ends with none.
func (s *Service) rest(ctx context.Context, pause time.Duration) bool {
	select {
	case <-time.After(pause):
	case <-s.contradicted:
	case <-ctx.Done():
		return s.Contradiction() != nil
	}
	return true
}

func (s *Service) save(p pass) {
	if err := s.Node.Cache.Save(scrubName, p); err != nil {
		s.Node.Logger.Warn().Err(err).Msg("the scrub's progress was not saved, so it will begin again at the next start")
	}
}

// stint takes a pass further, and reports whether it is over.
func (s *Service) stint(ctx context.Context, p *pass) (over bool, _ error) {
	last, err := s.Node.AnchorAt(ctx, p.Last.Ref)
	if err != nil {
		return false, err
	}
	if last != p.Last || p.Target.Note == "" {
		target, err := s.Checkpoints.State(ctx, audit.StreamID)
		if err != nil && !fault.Temporary(err) && ctx.Err() == nil {
			return false, s.contradict("that checkpoint cannot be read: %v", err)
		}
		if err != nil || target.Note == "" {
			return true, err
		}
		*p = pass{Target: target, Contradicted: p.Contradicted}
	}
	end := min(p.Frontier.Leaves+cmp.Or(s.Stint, defaultStint), p.Target.Size)
	if err := s.hashOn(ctx, p, end); err != nil {
		return false, err
	}
	// A log that ends early is shorter than its checkpoint.
	if p.Frontier.Leaves == end && end < p.Target.Size {
		return false, nil
	}
	return true, s.holdAgainst(ctx, p.Target, p.Frontier.Tree())
}

// hashOn adds lasting events to a pass until it has that many, or the log ends.
func (s *Service) hashOn(ctx context.Context, p *pass, end int64) error {
	var last event.Record
	err := command.ReadOnToHead(ctx, s.Node.Log, p.Last.Position, func(records []event.Record, _ event.Position) error {
		for _, record := range records {
			if p.Frontier.Leaves == end {
				return engine.ErrEnough
			}
			if s.Node.Catalog.Lasts(record.Stream) {
				p.Frontier.Add(record.Stored())
				last = record
			}
		}
		return nil
	})
	if !last.IsZero() {
		p.Last = last.Anchor()
	}
	if errors.Is(err, engine.ErrEnough) {
		return nil
	}
	return err
}
