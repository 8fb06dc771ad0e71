package call

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/parley/parley/domain/approval"
	"github.com/parley/parley/domain/codec"
	spec "github.com/parley/parley/domain/domaintest"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/function"
)

const week = 7 * 24 * time.Hour

var (
	nextWeek = spec.Epoch.Add(week)
	napping  = spec.Facts(Rescheduled{at, nextWeek.Add(time.Hour), nextWeek}, Slept{About: at, Name: "nap", Until: nextWeek})
	given    = function.Failure{Message: "the worker gave the call back", Code: CodeReleased, Retryable: true}
)

func sleeping(id string, when event.Schedule) func(Tree) ([]event.Fact, error) {
	return func(t Tree) ([]event.Fact, error) {
		return t.Sleep(agent, id, Sleep{Name: "nap", Schedule: when}, spec.Epoch)
	}
}

func releasing(sleep string) func(Tree) ([]event.Fact, error) {
	return func(t Tree) ([]event.Fact, error) { return t.Release(agent, root, Release{Sleep: sleep}, spec.Epoch) }
}

func TestASleepIsFixedOnceAndCostsNothing(t *testing.T) {
	aWeek, asleep := event.Schedule{Delay: "168h"}, plus(started, napping...)
	below := About{root + ".1"}
	child := func(detached bool) []event.Fact {
		return plus(started, Requested{About: below, Parent: root, AgentID: "a", Attempt: 1, Deadline: spec.Epoch.Add(time.Minute), Detached: detached})
	}
	childNaps := spec.Facts(Rescheduled{below, nextWeek.Add(time.Minute), nextWeek}, Slept{About: below, Name: "nap", Until: nextWeek})
	asking := plus(asleep, Paused{About: at, Approval: approval.Requested{Parties: approval.Parties{ApprovalID: "q"}}}, Rescheduled{About: at})
	won, timedAgain := Step{Name: "race", Result: codec.Raw("1")}, Rescheduled{at, spec.Epoch.Add(time.Hour), spec.Epoch}
	lapse := function.Failure{Message: "the worker did not renew its claim", Code: CodeClaimLapsed, Retryable: true}

	spec.Run(t, []spec.Scenario[Tree]{
		{Name: "it puts the timeout off", Given: started, When: sleeping(root, aWeek), Then: napping},
		{Name: "it can be given in days", Given: started, When: sleeping(root, event.Schedule{Delay: "7d"}), Then: napping},
		{Name: "a later run cannot move it", Given: asleep, When: sleeping(root, event.Schedule{Delay: "1s"})},
		{Name: "it puts off the timeouts of those that wait for it", Given: child(false), When: sleeping(below.CallID, aWeek),
			Then: spec.Facts(childNaps[0], napping[0], childNaps[1])},
		{Name: "but not above a call that is detached", Given: child(true), When: sleeping(below.CallID, aWeek), Then: childNaps},
		{Name: "a time that has passed means now", Given: started, When: sleeping(root, event.Schedule{At: new(spec.Epoch.Add(-week))}),
			Then: spec.Facts(Slept{About: at, Name: "nap", Until: spec.Epoch})},
		{Name: "the far past is a mistake", Given: started, When: sleeping(root, event.Schedule{At: new(time.Unix(0, 0))}), Refused: fault.InvalidField, Field: "at"},
		{Name: "and so is the far future", Given: started, When: sleeping(root, event.Schedule{Delay: "9000h"}), Refused: fault.InvalidField, Field: "delay"},
		{Name: "and no time at all", Given: started, When: sleeping(root, event.Schedule{}), Refused: fault.InvalidField, Field: "delay"},
		{Name: "the call can be given back until it ends", Given: asleep, When: releasing("nap"), Then: spec.Facts(Interrupted{at, 1, given, false, nextWeek, true})},
		{Name: "a deploy runs it again at once, for what else it was doing", Given: asleep, When: releasing(""),
			Then: spec.Facts(Interrupted{at, 1, given, false, spec.Epoch, false})},
		{Name: "a sleep that was never asked for", Given: started, When: releasing("nap"), Refused: fault.NotFound, Field: "sleep"},
		{Name: "a crash in it is no failure", Given: asleep, Then: spec.Facts(Interrupted{at, 1, lapse, false, lease.Add(time.Second), false}),
			When: func(t Tree) ([]event.Fact, error) { return t.Advance(root, time.Hour, lease), nil }},
		{Name: "but not without end", Given: plus(slices.Repeat(plus(asleep, Interrupted{at, 1, lapse, false, spec.Epoch, false}), maxLapsesInSleep), attempt(2)...),
			When: func(t Tree) ([]event.Fact, error) { return t.Advance(root, time.Hour, lease), nil },
			Then: spec.Facts(Interrupted{at, 2, lapse, true, lease.Add(time.Second), false})},
		{Name: "one that loses a race ends with its step", Given: plus(started, napping[0], Slept{at, "nap", "race/#1", nextWeek}),
			When: func(t Tree) ([]event.Fact, error) { return t.Step(agent, root, won, spec.Epoch) }, Then: spec.Facts(Stepped{at, won}, timedAgain)},
		{Name: "but not with another", Given: asleep,
			When: func(t Tree) ([]event.Fact, error) { return t.Step(agent, root, won, spec.Epoch) }, Then: spec.Facts(Stepped{at, won})},
		{Name: "a child's ends with that child", Given: plus(child(false), childNaps[0], napping[0], childNaps[1]),
			When: func(t Tree) ([]event.Fact, error) {
				return t.Report(agent, below.CallID, Report{Result: won.Result}, spec.Epoch)
			},
			Then: spec.Facts(Succeeded{Outcome{About: below, Status: StatusSucceeded, Target: "a.", Attempt: 1}, won.Result}, timedAgain)},
		{Name: "it ends a wait for a person", Given: asking, When: releasing(""), Then: spec.Facts(Interrupted{at, 1, given, false, nextWeek, true})},
		{Name: "and an answer ends it, with the timeout still put off", Given: plus(asking, Interrupted{at, 1, given, false, nextWeek, true}),
			When: func(t Tree) ([]event.Fact, error) {
				return t.Resume(root, "q", approval.StatusApproved, spec.Epoch), nil
			},
			Then: spec.Facts(Resumed{About: at, ApprovalID: "q", RetryAt: spec.Epoch}, Rescheduled{About: at, Deadline: nextWeek.Add(time.Hour)})},
	})
}

func TestARetryPolicySaysWhichErrorsAreTriedAgainAndWhen(t *testing.T) {
	policy := &function.RetryPolicy{MaxAttempts: 4, BackOff: "1h", MaxBackOff: "3h", Final: []string{"declined"}}
	order, err := Request{Target: "a.f"}.Check(1000)
	require.NoError(t, err)
	order.Declared.Retry = policy
	placed, err := Tree{}.Request(agent, root, order, Limits{}, spec.Epoch)
	require.NoError(t, err)
	first, _ := placed.Facts[0].(Requested)
	assert.Equal(t, 6*time.Hour+defaultTimeout, first.Deadline.Sub(spec.Epoch), "the pauses fit in the default timeout")

	tree := spec.Fold[Tree](first)
	fail := func(code string) Tree {
		facts, err := tree.Report(agent, root, Report{Attempt: tree.Call(root).Attempt, Error: &function.Failure{Code: code}}, spec.Epoch)
		require.NoError(t, err)
		return tree.after(spec.Epoch, facts)
	}
	for _, final := range []string{"declined", "model_busy", "over_budget"} {
		assert.Equal(t, StatusFailed, fail(final).Call(root).Status, final)
	}
	for _, pause := range []time.Duration{time.Hour, 2 * time.Hour, 3 * time.Hour} {
		tree = fail("other")
		assert.Equal(t, pause, tree.Call(root).RetryAt.Sub(spec.Epoch))
		tree = tree.after(spec.Epoch, tree.Offer(root, first, Holder{Agent: "a"}, spec.Epoch))
	}
	assert.Equal(t, StatusFailed, fail("other").Call(root).Status)
}

func TestADelayedOrLimitedCallReachesNoWorker(t *testing.T) {
	limits := function.Limits{{Key: "customer.id", Concurrency: new(1)}}
	request := func(when event.Schedule, input string) (Call, []event.Fact) {
		order, err := Request{Target: "a.f", Input: codec.Raw(input), Schedule: when}.Check(1000)
		require.NoError(t, err)
		order.Declared.Limits = limits
		placed, err := Tree{}.Request(agent, root, order, Limits{}, spec.Epoch)
		require.NoError(t, err)
		tree := spec.Fold[Tree](placed.Facts...)
		assert.Empty(t, placed.Facts[0].Header().Address)
		_, err = tree.Claim(agent, root, Claim{}, spec.Epoch)
		spec.RequireRefusal(t, err, fault.StaleAttempt, "attempt")
		return tree.Call(root), placed.Facts
	}
	delayed, _ := request(event.Schedule{Delay: "168h"}, "{}")
	assert.Equal(t, []any{QueuedForDelay, nextWeek, nextWeek.Add(limitedTimeout)}, []any{delayed.QueuedFor, delayed.RetryAt, delayed.Deadline})

	keyOf := func(input string) string {
		limited, facts := request(event.Schedule{}, input)
		assert.Equal(t, QueuedForLimit, limited.QueuedFor)
		return facts[1].(Enqueued).Key
	}
	assert.Equal(t, keyOf(`{"customer":{"id":17}}`), keyOf(`{"n":1,"customer":{"id":"17"}}`))
	assert.Equal(t, keyOf(`{"customer":{"id":17}}`), keyOf(`{"customer":{"id":17.0}}`))
	assert.NotEqual(t, keyOf(`{"customer":{"id":616581622363398142}}`), keyOf(`{"customer":{"id":616581622363398143}}`))
	for _, keyless := range []string{`{}`, `[1]`, `{"customer":7}`, `{"customer":{"id":null}}`} {
		assert.Empty(t, keyOf(keyless), keyless)
	}
}
