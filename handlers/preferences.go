package handlers

import (
	"context"
	"time"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/preference"
	"github.com/parley/parley/projections"
)

// QueryPreferences asks another agent for its profile, and answers at once with
// what to assume meanwhile.
func (a *App) QueryPreferences(ctx context.Context, by Caller, question preference.Question) (preference.Exchange, error) {
	asker, isAgent := by.Actor.Agent()
	if !isAgent {
		return preference.Exchange{}, fault.Forbidden.New("only an agent can ask for preferences, since the answer goes to its inbox")
	}
	id := by.streamID()
	asked := a.exchanges.submit(ctx, id, command[preference.Exchange]{by: by, request: named("preferences.query", question),
		decide: func(t *turn[preference.Exchange]) ([]event.Fact, error) {
			if err := a.settle(t.ctx); err != nil {
				return nil, err
			}
			assumed, err := a.views.KnownProfile(t.ctx, asker, question.To)
			if err != nil {
				return nil, err
			}
			facts, err := preference.Ask(id, asker, question, assumed, t.now)
			if err != nil {
				return nil, err
			}
			return facts, a.checkRoute(t.ctx, by.Actor, "to", event.Unicast(question.To))
		}})
	result, err := recordingDenial(a, by, asked)(ctx)
	if err != nil {
		return preference.Exchange{}, err
	}
	return preference.Exchange{}.Evolve(result.events[0]), nil
}

// AnswerPreferences records the target's response, which goes to the asker's inbox.
func (a *App) AnswerPreferences(ctx context.Context, by Caller, id string, response preference.Response) (preference.Exchange, error) {
	if access.CheckName("", id) != nil {
		return preference.Exchange{}, preference.Unknown()
	}
	result, err := a.exchanges.execute(ctx, id, command[preference.Exchange]{by: by, request: named("preferences.respond", response),
		decide: func(t *turn[preference.Exchange]) ([]event.Fact, error) {
			return t.state.Answer(by.Principal, response, t.now)
		}})
	return result.state, err
}

// PreferenceExchange returns a query, and waits that long while it is pending.
func (a *App) PreferenceExchange(ctx context.Context, by Caller, id string, wait time.Duration) (preference.Exchange, error) {
	exchange, err := a.visibleExchange(ctx, by.Principal, id)
	if err != nil || wait == 0 {
		return exchange, err
	}
	// Either end of an exchange goes to the asker's inbox.
	news, stop := a.views.Listen(projections.InboxOf(exchange.Asker))
	defer stop()
	for giveUp := time.After(wait); ; {
		if exchange, err = a.visibleExchange(ctx, by.Principal, id); err != nil || exchange.Source != preference.StagePending {
			return exchange, err
		}
		if woken, err := a.await(ctx, news, giveUp); !woken {
			return exchange, err
		}
	}
}

func (a *App) visibleExchange(ctx context.Context, by access.Principal, id string) (preference.Exchange, error) {
	if access.CheckName("", id) != nil {
		return preference.Exchange{}, preference.Unknown()
	}
	by, err := a.Confirm(ctx, by)
	if err != nil {
		return preference.Exchange{}, err
	}
	snap, err := a.exchanges.current(ctx, a.exchanges.name(id))
	if err == nil && !snap.state.VisibleTo(by) {
		return preference.Exchange{}, preference.Unknown()
	}
	return snap.state, err
}

// expireQueries is the reactor that ends unanswered queries.
func (a *App) expireQueries(ctx context.Context) error {
	return sweep(ctx, a, a.views.OverdueQueries, func(id string) error {
		_, err := a.exchanges.execute(ctx, id, command[preference.Exchange]{by: system,
			decide: func(t *turn[preference.Exchange]) ([]event.Fact, error) { return t.state.Expire(t.now), nil }})
		return err
	})
}
