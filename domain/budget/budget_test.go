package budget

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/parley/parley/domain/codec"
	spec "github.com/parley/parley/domain/domaintest"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/guard"
)

func refundsIn(currency string) Plan {
	return Plan{Cap: Cap{Limit: "500", Sum: &Sum{Tool: "Stripe", Action: "refund", Parameter: "price.amount", Currency: currency}}, Per: PerDay}
}

func inForce(t *testing.T, plans map[string]Plan) (all Budgets) {
	for name, plan := range plans {
		facts, err := all.Set(name, plan)
		require.NoError(t, err)
		all = all.Evolve(event.Event{Fact: facts[0]})
	}
	return all
}

func refund(parameters string) guard.Action {
	return guard.Action{Tool: "stripe", Action: "Refund", Parameters: codec.Raw(parameters)}
}

func after(l Ledger, facts []event.Fact) Ledger {
	for _, fact := range facts {
		l = l.Evolve(event.Event{Fact: fact})
	}
	return l
}

func TestAmountsAreExact(t *testing.T) {
	assert.EqualValues(t, "0.3", Amount("0.1").Plus("0.2"))
	assert.EqualValues(t, "9007199254740993.01", Amount("9007199254740993").Plus("0.01"))
	assert.EqualValues(t, "-0.5", Amount("").Minus("0.5"))
	for text, want := range map[string]Amount{"12.50": "12.5", "1e3": "1000", "25E-2": "0.25", "010": "10", "0.0": "0"} {
		got, err := ParseAmount("n", text)
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
}

func FuzzParseAmount(f *testing.F) {
	for _, seed := range []string{"1", "0.10", "1e99", "1e999999999", "-1", "1/3", "0x10", "1_0", "NaN", "", strings.Repeat("9", 31)} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		amount, err := ParseAmount("n", text)
		if err != nil {
			spec.RequireRefusal(t, err, fault.InvalidField, "n")
			return
		}
		require.Regexp(t, `^\d{1,130}(\.\d{1,130})?$`, string(amount))
		require.Equal(t, amount, amount.Plus("0.7").Minus("0.7"))
	})
}

func TestABadPlanIsRefused(t *testing.T) {
	for body, field := range map[string]string{
		`{"per":"day"}`:                                           "limit",
		`{"limit":0,"per":"day"}`:                                 "limit",
		`{"limit":"0.00","per":"day"}`:                            "limit",
		`{"limit":-5,"per":"day"}`:                                "limit",
		`{"limit":true,"per":"day"}`:                              "limit",
		`{"limit":1.5,"per":"day"}`:                               "limit",
		`{"limit":5}`:                                             "per",
		`{"limit":5,"per":"day","agent":"a b"}`:                   "agent",
		`{"limit":5,"per":"day","sum":{}}`:                        "sum.tool",
		`{"limit":5,"per":"day","sum":{"tool":"t","action":"a"}}`: "sum.parameter",
	} {
		var plan Plan
		require.NoError(t, codec.Decode([]byte(body), &plan))
		_, err := Budgets{}.Set("b", plan)
		spec.RequireRefusal(t, err, fault.InvalidField, field)
	}
}

func TestPeriodsFollowTheCalendar(t *testing.T) {
	sunday := time.Date(2030, time.March, 31, 23, 30, 0, 0, time.UTC)
	for period, want := range map[Period]string{PerHour: "03-31 23", PerDay: "03-31 00", PerWeek: "03-25 00", PerMonth: "03-01 00"} {
		b := Budget{Name: "b", Plan: Plan{Per: period}}
		account := b.Account("", sunday.In(time.FixedZone("east", 7200)))
		assert.Equal(t, want, account.From.Format("01-02 15"))
		assert.Equal(t, sunday.Add(30*time.Minute), account.Until)
		assert.NotEqual(t, account.AccountID, b.Account("", account.Until).AccountID)
		b.Limit = "7"
		assert.Equal(t, account, b.Account("a tree", account.From), "neither the limit nor the tree changes it")
	}
}

func TestAnotherCurrencyParameterOpensAnotherAccount(t *testing.T) {
	account := func(parameter string) string {
		plan := refundsIn("EUR")
		plan.Per, plan.Sum.CurrencyParameter = PerTree, parameter
		plan, err := plan.Checked()
		require.NoError(t, err)
		return Budget{Name: "b", Plan: plan}.Account("r", spec.Epoch).AccountID
	}
	assert.Equal(t, "be6c601b34a2b3bef61fa3b6e31cee19", account(""), "logs hold this id")
	assert.Equal(t, account(""), account("currency"))
	assert.NotEqual(t, account(""), account("price.currency"))
	assert.NotEqual(t, account("price.unit"), account("price.currency"))
}

func TestABudgetWithoutACurrencyAdmitsNoOther(t *testing.T) {
	plans, dollars := map[string]Plan{"any": refundsIn("")}, refund(`{"price":{"amount":1},"currency":"USD"}`)
	claims, err := inForce(t, plans).ActionClaims(Scope{}, dollars, "", spec.Epoch)
	require.NoError(t, err)
	assert.Len(t, claims, 1)
	plans["eur"] = refundsIn("EUR")
	_, err = inForce(t, plans).ActionClaims(Scope{}, dollars, "", spec.Epoch)
	spec.RequireRefusal(t, err, fault.InvalidField, "parameters.currency")
}

func TestAnOverrunInWords(t *testing.T) {
	for currency, want := range map[string]string{"": "1", "EUR": "1 EUR"} {
		overrun, _ := Ledger{Spent: "10"}.Overrun(Scope{}.claim(Budget{Name: "b", Plan: refundsIn(currency)}, "491", spec.Epoch))
		assert.Equal(t, "it would go "+want+" over the budget b, which allows 500 per day and has 10 spent", overrun.String())
	}
}

func TestWhatAnActionClaims(t *testing.T) {
	others := refundsIn("EUR")
	others.Agent = "other"
	perTree := refundsIn("")
	perTree.Per = PerTree
	all := inForce(t, map[string]Plan{"eur": refundsIn("eur"), "usd": refundsIn("USD"), "others": others, "tree": perTree})
	claimed := func(scope Scope, a guard.Action) (list []string) {
		claims, err := all.ActionClaims(scope, a, "", spec.Epoch)
		require.NoError(t, err)
		for _, c := range claims {
			list = append(list, fmt.Sprint(c.Budget.Name, " ", c.Amount))
		}
		return list
	}
	bot := Scope{AgentID: "bot"}
	assert.Equal(t, []string{"eur 9.9"}, claimed(bot, refund(`{"price":{"amount":9.90},"currency":"Eur"}`)))
	assert.Equal(t, []string{"tree 3", "usd 3"}, claimed(Scope{AgentID: "bot", RootID: "r"}, refund(`{"price":{"amount":"3"},"currency":"usd"}`)))
	assert.Empty(t, claimed(bot, guard.Action{Tool: "stripe", Action: "charge", Parameters: codec.Raw("{}")}))
	assert.Empty(t, all.TokenClaims(bot, 5, spec.Epoch))

	yen, err := refundsIn("JPY").Cap.Checked()
	require.NoError(t, err)
	for parameters, field := range map[string]string{
		`{"currency":"EUR"}`:                          "parameters.price.amount",
		`{"currency":"EUR","price":7}`:                "parameters.price.amount",
		`{"currency":"EUR","price":{"amount":-1}}`:    "parameters.price.amount",
		`{"currency":"EUR","price":{"amount":null}}`:  "parameters.price.amount",
		`{"currency":"EUR","price":{"amount":"ten"}}`: "parameters.price.amount",
		`{"price":{"amount":1}}`:                      "parameters.currency",
		`{"currency":"JPY","price":{"amount":1}}`:     "parameters.currency",
	} {
		_, err := all.ActionClaims(Scope{AgentID: "bot", RootID: "r", Cap: &yen}, refund(parameters), "", spec.Epoch)
		spec.RequireRefusal(t, err, fault.InvalidField, field)
	}
}

func TestAChargeGoesOnATabOnlyInItsRound(t *testing.T) {
	spender, claims := Spender{ByAction, "a1"}, []Claim{{Account: Account{AccountID: "x"}, Amount: "5"}}
	paid := []Charge{{"x", 0, "5"}}
	facts, unpaid := Tab{}.Bill(spender, claims, paid)
	assert.Equal(t, spec.Facts(Billed{Spender: spender, Tab: Tab{1, paid}}), facts)
	assert.Empty(t, unpaid)
	assert.False(t, Tab{}.Voids(paid[0]), "its request may be on its way")

	facts, unpaid = Tab{1, paid}.Bill(spender, claims, nil)
	assert.Empty(t, facts)
	assert.Empty(t, unpaid, "a begin uses what the authorize paid")
	assert.False(t, Tab{1, paid}.Voids(paid[0]))

	facts, unpaid = Tab{Round: 1}.Bill(spender, claims, paid)
	assert.Empty(t, facts)
	assert.Equal(t, claims, unpaid, "a slow request pays again")
	assert.True(t, Tab{Round: 1}.Voids(paid[0]))
}

func TestAskingForTokens(t *testing.T) {
	b, now := Budget{Name: "b", Plan: Plan{Cap: Cap{Limit: "100"}, Per: PerMonth}, Version: 1}, spec.Epoch
	tokens := func(b Budget, n int64) Claim { return Scope{}.claim(b, Count(n), now) }
	verdict := func(l Ledger, c Claim, later time.Duration) string {
		needsPerson, err := l.Admit(c, now.Add(later))
		return fmt.Sprint(needsPerson, " ", err)
	}
	first := Payment{Claim: tokens(b, 80), Spender: Spender{ByExchange, "x1"}}
	reserved := after(Ledger{}, Ledger{}.Pay(first, now))
	assert.Empty(t, reserved.Pay(Payment{Claim: tokens(b, 21)}, now))
	assert.Equal(t, "false <nil>", verdict(reserved, tokens(b, 20), 0))
	assert.Contains(t, verdict(reserved, tokens(b, 30), 0), "false other exchanges have reserved")
	assert.Contains(t, verdict(reserved, tokens(b, 30), ReportWait), "true it would go 10 tokens over the budget b")

	used := after(reserved, reserved.Settle(first.Spender, first.Charge(), "90"))
	asking := after(used, used.Ask(tokens(b, 30), TokenRequest{ApprovalID: "p1", AgentID: "bot"}, now))
	assert.Equal(t, "May bot go 20 tokens over the budget b? A yes adds 100 tokens for this month.", asking.Question.Question())
	assert.Empty(t, asking.Ask(tokens(b, 40), TokenRequest{ApprovalID: "p2"}, now), "one question serves all")
	assert.Empty(t, asking.Close("p0", Approved, now))

	answered := func(answer Answer) Ledger { return after(asking, asking.Close("p1", answer, now)) }
	assert.Equal(t, "false <nil>", verdict(answered(Approved), tokens(b, 110), 0))
	assert.Contains(t, verdict(answered(Approved), tokens(b, 111), 0), "true")
	assert.Contains(t, verdict(answered(Rejected), tokens(b, 30), 48*time.Hour), "a person has refused")
	assert.Contains(t, verdict(answered(Expired), tokens(b, 30), time.Minute), "nobody answered")
	assert.Contains(t, verdict(answered(Expired), tokens(b, 30), QuietTime), "true")

	b.Version++
	assert.Contains(t, verdict(answered(Approved), tokens(b, 30), 0), "true", "a change ends what was added")
	assert.Contains(t, verdict(answered(Rejected), tokens(b, 30), 0), "true", "and what was refused")
}
