package budgets

import (
	"context"
	"errors"
	"time"

	"github.com/google/uuid"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/budget"
	"github.com/parley/parley/domain/call"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/exchange"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/handlers/command"
	"github.com/parley/parley/handlers/directory"
	view "github.com/parley/parley/projections/budgets"
)

type exchangeCommand = command.Command[exchange.Exchange]

// ExchangeID is the answer to an agent that may send its request, or has reported on it.
type ExchangeID struct {
	ID string `json:"id"`
}

// opening is a request to begin an exchange that is well formed.
type opening struct {
	exchange.Opening
	by        command.Caller
	id, agent string
	// heldBy is the account that held it last.
	heldBy string
}

// BeginExchange gives an agent leave to send one request to a model. While an account holds it, it tries again for up to that long.
func (s *Service) BeginExchange(ctx context.Context, by command.Caller, asked exchange.Opening, wait time.Duration) (ExchangeID, error) {
	agent, isAgent := by.Actor.Agent()
	if !isAgent {
		return ExchangeID{}, fault.Forbidden.New("only an agent can begin an exchange; use the token that it got when it registered")
	}
	if err := asked.Check(); err != nil {
		return ExchangeID{}, err
	}
	o := &opening{Opening: asked, by: by.Within(asked.CallID), agent: agent}
	var err error
	if o.id, err = s.Exchanges.OpenedBy(ctx, o.by); err != nil {
		return ExchangeID{}, err
	}
	giveUp := time.Now().Add(wait)
	refusal := s.begin(ctx, o)
	for errors.Is(refusal, fault.Held) && time.Now().Before(giveUp) && !s.Node.IsDraining() {
		account := o.heldBy
		_, err := directory.LongPoll(ctx, s.Directory, by.Principal, view.ChangesOf(account), time.Until(giveUp),
			func(current access.Principal) (_ struct{}, final bool, _ error) {
				o.by.Principal = current
				refusal = s.begin(ctx, o)
				return struct{}{}, !errors.Is(refusal, fault.Held) || o.heldBy != account, nil
			})
		if err != nil {
			return ExchangeID{}, err
		}
	}
	return ExchangeID{o.id}, refusal
}

// begin first charges each account, and only then stores the exchange.
func (s *Service) begin(ctx context.Context, o *opening) error {
	const maxRounds = 10
	inForce, err := s.Directory.ConfirmFresh(ctx, o.by.Principal)
	if err != nil {
		return err
	}
	tree, err := s.treeOf(ctx, o.CallID)
	if err != nil {
		return err
	}
	claims := inForce.Budgets.TokenClaims(tree.Scope(o.agent, o.CallID), o.Reserve(), s.Node.Now())
	var paid []budget.Charge
	for range maxRounds {
		state, err := s.record(ctx, o, o.refusalIn(tree, claims), claims, paid)
		if err != nil || state.Exists() {
			return err
		}
		// Every account is asked before any is charged, so that one which waits for a person ties up no other.
		for _, claim := range claims {
			if err := s.admit(ctx, o, tree.Call(o.CallID), claim); err != nil {
				return err
			}
		}
		for _, claim := range claims {
			payment := budget.Payment{Claim: claim, Spender: exchange.Spender(o.id), Round: state.Tab.Round}
			switch _, done, err := s.Pay(ctx, payment); {
			case err != nil:
				return err
			case done:
				paid = append(paid, payment.Charge())
			}
		}
	}
	return fault.Overloaded.New("other exchanges keep taking the room in the budget")
}

// refusalIn says why the exchange cannot begin, whatever the accounts hold.
func (o *opening) refusalIn(tree call.Tree, claims []budget.Claim) error {
	if o.CallID != "" {
		if err := tree.Fence(o.by.Principal, o.CallID, o.Attempt); err != nil {
			return err
		}
	}
	if len(claims) > 0 {
		return o.CheckBounded()
	}
	return nil
}

// record stores the exchange if it is paid for. A repeat is answered in spite of the refusal.
func (s *Service) record(ctx context.Context, o *opening, refusal error, claims []budget.Claim, paid []budget.Charge) (exchange.Exchange, error) {
	content := command.Named("exchanges.begin", o.Model, o.MaxTokens, o.PromptBytes)
	digest, err := o.by.Digest(content)
	if err != nil {
		return exchange.Exchange{}, err
	}
	result, err := s.Exchanges.Execute(ctx, o.id, exchangeCommand{
		By: o.by, Request: content, Opens: true, Repeats: command.DecisionKnows,
		Decide: func(state exchange.Exchange, _ time.Time) ([]event.Fact, error) {
			switch {
			case !state.Exists():
				return state.Begin(o.id, o.agent, o.Opening, claims, paid), refusal
			case state.Request != digest:
				return nil, o.by.KeyConflict()
			default:
				return nil, nil
			}
		},
	})
	return result.State, err
}

// ReportUsage records what an exchange used, and counts that in place of what it reserved.
func (s *Service) ReportUsage(ctx context.Context, by command.Caller, id string, usage exchange.Usage) (ExchangeID, error) {
	agent, isAgent := by.Actor.Agent()
	if !isAgent {
		return ExchangeID{}, fault.Forbidden.New("only the agent that began an exchange can report its usage")
	}
	if uuid.Validate(id) != nil {
		return ExchangeID{}, exchange.Unknown()
	}
	result, err := s.Exchanges.Execute(ctx, id, exchangeCommand{
		By:     command.As(by.Principal),
		Decide: func(state exchange.Exchange, _ time.Time) ([]event.Fact, error) { return state.Report(agent, usage) },
	})
	if err != nil {
		return ExchangeID{}, err
	}
	used, _ := result.State.Used()
	for _, charge := range result.State.Tab.Charges {
		if err := s.settle(ctx, exchange.Spender(id), charge, used); err != nil {
			return ExchangeID{}, err
		}
	}
	return ExchangeID{id}, nil
}
