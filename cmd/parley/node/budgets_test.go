package node

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/parley/parley/domain/action"
	"github.com/parley/parley/domain/budget"
	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/exchange"
	"github.com/parley/parley/domain/function"
	"github.com/parley/parley/domain/guard"
	"github.com/parley/parley/handlers/actions"
	"github.com/parley/parley/handlers/budgets"
	"github.com/parley/parley/handlers/paging"
)

func TestAChargeWhoseRequestDiedIsGivenBack(t *testing.T) {
	log, clock := newLog(t), new(testClock)
	// The test must not run into the end of a period.
	month := budget.Budget{Plan: budget.Plan{Per: budget.PerMonth}}.Account("", time.Now())
	clock.advance(time.Until(month.Until))
	n := startNode(t, log, tempViews(t), clock.use)
	service, bot := n.actions.Budgets.(*budgets.Service), withKey(n.register("bot"), "k")
	must(n.policies.SetPolicy(t.Context(), admin, "open", guard.Text{Source: `permit (principal, action, resource);`}))
	refund := actions.Proposal{Proposal: guard.Proposal{Tool: "stripe", Action: "refund", Parameters: codec.Raw(`{"amount":70}`)}}
	opening := exchange.Opening{Model: "m", MaxTokens: 50, PromptBytes: 10}
	both := func() (errs [2]error) {
		_, errs[0] = n.actions.Authorize(t.Context(), bot, refund)(t.Context())
		_, errs[1] = service.BeginExchange(t.Context(), bot, opening, 0)
		return errs
	}
	spent := func() [2]budget.Amount {
		return [2]budget.Amount{must(service.Budget(t.Context(), admin, "money")).Balance.Spent, must(service.Budget(t.Context(), admin, "tokens")).Balance.Spent}
	}

	before := log.appends.Load()
	require.Zero(t, both())
	assert.EqualValues(t, 2, log.appends.Load()-before, "without a budget, each is one append")

	sum := &budget.Sum{Tool: "stripe", Action: "refund", Parameter: "amount"}
	must(service.SetBudget(t.Context(), admin, "money", budget.Plan{Cap: budget.Cap{Limit: "100", Sum: sum}, Per: budget.PerMonth}))
	must(service.SetBudget(t.Context(), admin, "tokens", budget.Plan{Cap: budget.Cap{Limit: "100"}, Per: budget.PerMonth}))
	bot = withKey(bot, "another")
	log.beforeAppend.Store(new(func(e event.Event) error {
		if budget.Streams.Has(e.Stream) {
			return nil
		}
		return errDown
	}))
	errs := both()
	require.Error(t, errs[0])
	require.Error(t, errs[1])
	log.beforeAppend.Store(nil)
	assert.Equal(t, [2]budget.Amount{"70", "60"}, spent())

	clock.advance(time.Minute)
	n.runReactors()
	eventually(t, func() bool { return spent() == [2]budget.Amount{"0", "0"} })

	for range 2 {
		require.Zero(t, both())
		assert.Equal(t, [2]budget.Amount{"70", "60"}, spent(), "the same key pays again, and once")
	}
	clock.advance(time.Minute)
	n.awaitTicks("charges")
	assert.Equal(t, [2]budget.Amount{"70", "60"}, spent())
	assert.Len(t, must(n.actions.Actions(t.Context(), admin, actions.ActionFilter{}, paging.Request{Limit: 10})).Items, 2)

	clock.advance(31 * 24 * time.Hour)
	assert.Equal(t, [2]budget.Amount{"0", "0"}, spent(), "a new period starts afresh")

	// The request that reports a late success gets no further than storing it.
	bot = withKey(bot, "late")
	late := must(n.actions.Authorize(t.Context(), bot, refund)(t.Context()))
	must(n.actions.Begin(t.Context(), bot, late.ActionID, action.Start{ActionHash: late.ActionHash}, 0))
	must(n.actions.ReportOutcome(t.Context(), bot, late.ActionID, action.Outcome{Try: 1, Error: &function.Failure{Message: "timed out"}}))
	must(n.actions.Resolve(t.Context(), admin, late.ActionID, action.Resolution{Try: 1, Happened: new(false)}))
	log.beforeAppend.Store(new(func(e event.Event) error {
		if budget.Streams.Has(e.Stream) {
			return errDown
		}
		return nil
	}))
	must(n.actions.ReportOutcome(t.Context(), bot, late.ActionID, action.Outcome{Try: 1, Result: codec.Raw(`"paid"`)}))
	assert.EqualValues(t, "0", spent()[0])
	log.beforeAppend.Store(nil)
	eventually(t, func() bool {
		return spent()[0] == "70" && len(must(service.View.DueRecounts(t.Context(), time.Time{}, 1))) == 0
	})
}
