package erasures

import (
	"context"
	"errors"
	"time"

	"github.com/parley/parley/domain/erasure"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/handlers/command"
	"github.com/parley/parley/handlers/paging"
)

// SetRetention has the payloads of a kind erased once they reach an age, those that are older already included.
func (s *Service) SetRetention(ctx context.Context, by command.Caller, wanted erasure.RuleSet) (erasure.RetentionRule, error) {
	ledger, err := s.administer(ctx, by, command.Named("retention.set", wanted), func(ledger erasure.Ledger) ([]event.Fact, error) {
		if err := s.NeedErasable(); err != nil {
			return nil, err
		}
		return ledger.SetRule(wanted)
	})
	rule, _ := ledger.Rule(wanted.Kind)
	return rule, err
}

// RemoveRetention has them kept for good.
func (s *Service) RemoveRetention(ctx context.Context, by command.Caller, kind erasure.Kind) (erasure.RetentionRemoved, error) {
	_, err := s.administer(ctx, by, command.Named("retention.remove", kind), func(ledger erasure.Ledger) ([]event.Fact, error) {
		return ledger.RemoveRule(kind)
	})
	return erasure.RetentionRemoved{Kind: kind}, err
}

// Retention lists the rules in force.
func (s *Service) Retention(ctx context.Context, by command.Caller, want paging.Request) (paging.Page[erasure.RetentionRule], error) {
	ledger, err := s.inspect(ctx, by)
	return paging.Take(ledger.Rules(want.After), want.Limit, func(rule erasure.RetentionRule) string { return string(rule.Kind) }), err
}

// pass is what the last search for a rule has shown. A node that starts knows of none, and searches the whole log once.
type pass struct {
	at time.Time
	// settled holds only for as long as the ledger has had that many changes.
	settled event.Position
	changes int64
}

func (s *Service) applyRetention(ctx context.Context) error {
	ledger, err := s.ledger(ctx)
	// What an erasure has yet to reach would be listed a second time.
	if err != nil || len(ledger.Unfinished(erasure.Erasing))+len(ledger.Unfinished(erasure.Purging)) > 0 {
		return err
	}
	if s.passes == nil {
		s.passes = map[erasure.Kind]pass{}
	}
	for rule := range ledger.Rules("") {
		last := s.passes[rule.Kind]
		if last.changes != ledger.Changes {
			last = pass{}
		}
		if s.Node.Now().Sub(last.at) < rule.Interval() {
			continue
		}
		if err := s.applyRule(ctx, ledger, rule, last.settled); errors.Is(err, erasure.ErrOvertaken) {
			return nil
		} else if err != nil {
			return err
		}
	}
	return nil
}

// applyRule records an erasure only if there is something to erase.
func (s *Service) applyRule(ctx context.Context, ledger erasure.Ledger, rule erasure.RetentionRule, after event.Position) error {
	request := rule.Request(s.Node.Now())
	request.ID = command.NewID()
	found := s.newSearch(command.System, request, ledger)
	found.isRetention = true
	if err := found.run(ctx, after); err != nil {
		return err
	}
	if found.tally.Count > 0 {
		if err := found.confirm(ctx); err != nil {
			return err
		}
	}
	s.passes[rule.Kind] = pass{found.began, found.settled, ledger.Changes}
	return nil
}
