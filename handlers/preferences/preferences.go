// Package preferences lets one agent ask another how it likes to be dealt with.
package preferences

import (
	"context"
	"time"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/preference"
	"github.com/parley/parley/domain/trust"
	"github.com/parley/parley/handlers/command"
	"github.com/parley/parley/handlers/directory"
	"github.com/parley/parley/handlers/reactor"
	view "github.com/parley/parley/projections/preferences"
)

// Policy decides who may write to whom.
type Policy interface {
	CheckRoute(ctx context.Context, sender event.Actor, field string, to event.Address) error
	RecordDenial(ctx context.Context, by access.Principal, refusal error) error
}

// Trust follows a query and its answer between the two agents.
type Trust interface {
	TrustOf(ctx context.Context, by access.Principal, work trust.Work) (trust.Label, error)
	Read(ctx context.Context, by command.Caller, label trust.Label) error
}

// Service is the feature.
type Service struct {
	Node      *command.Node
	Directory *directory.Directory
	View      *view.Reader
	Policy    Policy
	Trust     Trust
	Exchanges *command.Streams[preference.Exchange]
}

// Reactors are this feature's.
func (s *Service) Reactors() []*reactor.Reactor {
	return []*reactor.Reactor{reactor.Often("preference_expiry", s.expireQueries)}
}

// QueryPreferences asks another agent for its profile, and answers at once with
// what to assume meanwhile.
func (s *Service) QueryPreferences(ctx context.Context, by command.Caller, question preference.Question) (preference.Exchange, error) {
	asker, isAgent := by.Actor.Agent()
	if !isAgent {
		return preference.Exchange{}, fault.Forbidden.New("only an agent can ask for preferences, since the answer goes to its inbox")
	}
	var (
		assumed preference.Profile
		refusal error
	)
	id, err := s.Exchanges.OpenedBy(ctx, by)
	if err != nil {
		return preference.Exchange{}, err
	}
	result, err := s.Exchanges.Execute(ctx, id, command.Command[preference.Exchange]{
		By: by, Request: command.Named("preferences.query", question),
		Gather: func(ctx context.Context, tx *command.Transaction[preference.Exchange]) (err error) {
			if err := s.Node.AwaitView(ctx, s.View); err != nil {
				return err
			}
			refusal = s.Policy.CheckRoute(ctx, by.Actor, "to", event.Unicast(question.To))
			assumed, tx.Trust, err = s.View.KnownProfile(ctx, asker, question.To)
			if err != nil {
				return err
			}
			return s.stamp(ctx, by, tx)
		},
		Decide: func(_ preference.Exchange, now time.Time) ([]event.Fact, error) {
			facts, err := preference.Ask(id, asker, question, assumed, now)
			if err != nil {
				return nil, err
			}
			return facts, refusal
		},
		OnRefusal: func(ctx context.Context, err error) error { return s.Policy.RecordDenial(ctx, by.Principal, err) },
	})
	if err != nil {
		return preference.Exchange{}, err
	}
	exchange := preference.Exchange{}.Evolve(result.Events[0])
	return exchange, s.Trust.Read(ctx, by, exchange.Label)
}

// stamp lowers the trust of a command's events to that of the caller's work, and of the profile that they build on.
func (s *Service) stamp(ctx context.Context, by command.Caller, tx *command.Transaction[preference.Exchange]) error {
	label, err := s.Trust.TrustOf(ctx, by.Principal, by.Work)
	tx.Trust = trust.Lowest(tx.Trust, tx.State.Label.Trust, label.Trust)
	return err
}

// AnswerPreferences records the target's response, which goes to the asker's inbox.
func (s *Service) AnswerPreferences(ctx context.Context, by command.Caller, id string, response preference.Response) (preference.Exchange, error) {
	if access.CheckName("", id) != nil {
		return preference.Exchange{}, preference.Unknown()
	}
	result, err := s.Exchanges.Execute(ctx, id, command.Command[preference.Exchange]{
		By: by, Request: command.Named("preferences.respond", response),
		Gather: func(ctx context.Context, tx *command.Transaction[preference.Exchange]) error {
			return s.stamp(ctx, by, tx)
		},
		Decide: func(state preference.Exchange, now time.Time) ([]event.Fact, error) {
			return state.Answer(by.Principal, response, now)
		},
	})
	return result.State, err
}

// PreferenceExchange returns a query, and waits that long while it is pending.
func (s *Service) PreferenceExchange(ctx context.Context, by command.Caller, id string, wait time.Duration) (preference.Exchange, error) {
	if access.CheckName("", id) != nil {
		return preference.Exchange{}, preference.Unknown()
	}
	exchange, err := directory.LongPoll(ctx, s.Directory, by.Principal, view.EndOf(id), wait, func(reader access.Principal) (preference.Exchange, bool, error) {
		exchange, err := s.Exchanges.State(ctx, id)
		if err == nil && !exchange.VisibleTo(reader) {
			return preference.Exchange{}, true, preference.Unknown()
		}
		return exchange, exchange.Source != preference.StagePending, err
	})
	if err != nil {
		return exchange, err
	}
	return exchange, s.Trust.Read(ctx, by, exchange.Label)
}

// expireQueries ends those that were not answered in time.
func (s *Service) expireQueries(ctx context.Context) error {
	return reactor.Sweep(ctx, s.Node, s.View, s.View.OverdueQueries, func(id string) error {
		return s.Exchanges.Apply(ctx, id, func(state preference.Exchange, now time.Time) ([]event.Fact, error) { return state.Expire(now), nil })
	})
}
