package call

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/parley/parley/domain/action"
	"github.com/parley/parley/domain/codec"
	spec "github.com/parley/parley/domain/domaintest"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/function"
)

var (
	at      = About{root}
	quietAt = spec.Epoch.Add(Quiet)
	lease   = spec.Epoch.Add(DefaultClaimTTL)
	started = attempt(1)
	// paid is a first run that has paid the refund "old", and a second that has just begun.
	paid     = slices.Concat(started, payment(""), attempt(2))
	holding  = append(slices.Clip(paid), held("new", "", quietAt))
	diverged = append(slices.Clip(holding), Diverged{at, "a", "a.f", 2}, Blocked{About: at, Reason: ReasonDiverged}, Rescheduled{About: at})
)

func attempt(n int) []event.Fact {
	return spec.Facts(
		Requested{About: at, AgentID: "a", Function: "f", Attempt: n, MaxAttempts: 3, Deadline: spec.Epoch.Add(time.Hour), Format: journalFormat},
		Claimed{About: at, Attempt: n, ExpiresAt: lease, Journal: true})
}

func entered(id, wording, branch string) Entered {
	return Entered{
		About: at, Kind: KindAction, ID: id, Name: "stripe.refund", Resource: "ch_1", Mark: Mark{Branch: branch, Digest: wording},
		Status: action.StatusAllowed, ActionHash: wording, Mutates: true,
	}
}

func payment(branch string) []event.Fact {
	const id, wording = "a1", "old"
	return spec.Facts(entered(id, wording, branch), ActionMoved{at, id, action.StatusBegun, 1, true, false},
		ActionMoved{at, id, action.StatusSucceeded, 1, false, false})
}

func held(wording, branch string, until time.Time) Held {
	return Held{About: at, Kind: KindAction, Name: "stripe.refund", Resource: "ch_1", Mark: Mark{Branch: branch, Digest: wording}, Until: until}
}

func refund(wording, branch string) Use {
	ask := Ask{Place: Place{Branch: branch}, Kind: KindAction, Digest: wording, Name: "stripe.refund", Resource: "ch_1", Starts: true}
	return Use{Ask: ask, ActionID: "a2", ActionHash: wording, Status: action.StatusAllowed, Mutates: true}
}

func asking(wording, branch string) func(Tree) ([]event.Fact, error) {
	return func(t Tree) ([]event.Fact, error) {
		p, err := t.Use(agent, root, refund(wording, branch), spec.Epoch)
		return p.Facts, err
	}
}

func plus(given []event.Fact, more ...event.Fact) []event.Fact { return slices.Concat(given, more) }

func TestARerunStartsNothingNewWhileAnEffectIsUnaccountedFor(t *testing.T) {
	matched, cleared := Matched{About: at, Entry: 1, ID: "a1", Mark: Mark{Digest: "old"}}, HoldEnded{About: at, Cleared: true}
	inStep := slices.Concat(started, payment("pay"), spec.Facts(Stepped{at, Step{Name: "pay", Result: codec.Raw("1")}}), attempt(2))
	raised := plus(started, entered("a1", "old", ""), ActionMoved{at, "a1", action.StatusBegun, 1, true, false},
		ActionMoved{at, "a1", action.StatusInDoubt, 1, false, true})
	passedOver := slices.Concat(started, spec.Facts(entered("a0", "first", "")), payment(""), attempt(2))
	twins := slices.Concat(started, payment("left"), attempt(2))
	spec.Run(t, []spec.Scenario[Tree]{
		{Name: "a first run pays equal refunds", Given: slices.Concat(started, payment("")), When: asking("old", ""),
			Then: spec.Facts(entered("a2", "old", ""))},
		{Name: "the same words get the same action", Given: paid, When: asking("old", ""), Then: spec.Facts(matched)},
		{Name: "other words are held", Given: paid, When: asking("new", ""), Then: spec.Facts(held("new", "", quietAt))},
		{Name: "a request is held once", Given: holding, When: asking("new", "")},
		{Name: "what follows a match is new", Given: plus(paid, matched), When: asking("new", ""), Then: spec.Facts(entered("a2", "new", ""))},
		{Name: "an action that never began is no effect", Given: slices.Concat(started, spec.Facts(entered("a1", "old", "")), attempt(2)),
			When: asking("new", ""), Then: spec.Facts(cleared, entered("a2", "new", ""))},
		{Name: "but it waits for one that did", Given: passedOver, When: asking("first", ""), Then: spec.Facts(held("first", "", quietAt))},
		{Name: "and cannot be begun meanwhile", Given: passedOver, Refused: fault.Held,
			When: func(t Tree) ([]event.Fact, error) { return t.BeginAction(agent, root, "a0", 2, 1, spec.Epoch) }},
		{Name: "an open child is one", Given: slices.Concat(started, spec.Facts(Requested{About: About{root + ".1"}, Parent: root, Attempt: 1}), attempt(2)),
			When: asking("new", ""), Then: spec.Facts(held("new", "", quietAt))},
		{Name: "reading a step accounts for what is in it", Given: inStep, Then: spec.Facts(Replayed{About: at, Entry: 2}),
			When: func(t Tree) ([]event.Fact, error) { return t.Replay(agent, root, "pay", 0, spec.Epoch), nil }},
		{Name: "and what follows is new", Given: plus(inStep, Replayed{About: at, Entry: 2}), When: asking("new", ""),
			Then: spec.Facts(entered("a2", "new", ""))},
		{Name: "a retry loop gets the action that raised", Given: raised, When: asking("old", ""), Then: spec.Facts(entered("a1", "old", ""))},
		{Name: "another branch does not take a result", Given: twins, When: asking("old", "right"), Then: spec.Facts(held("old", "right", quietAt))},
		{Name: "unless the first has not come back", Given: plus(twins, HoldEnded{About: at, Reordered: true}), When: asking("old", "right"),
			Then: spec.Facts(Matched{About: at, Entry: 1, ID: "a1", Mark: Mark{Branch: "right", Digest: "old"}})},
		{Name: "a return without it is on the record", Given: paid,
			When: func(t Tree) ([]event.Fact, error) {
				return t.Report(agent, root, Report{Attempt: 2, Result: codec.Raw("1")}, spec.Epoch)
			},
			Then: spec.Facts(Strayed{at, "a", []string{"a1"}},
				Succeeded{Outcome{About: at, Status: StatusSucceeded, Target: "a.f", Attempt: 2}, codec.Raw("1")})},
	})
}

func TestAFunctionThatTookAPaymentForFailedDoesNotPayAnotherWay(t *testing.T) {
	doubted := plus(started, entered("a1", "old", "pay"), ActionMoved{at, "a1", action.StatusBegun, 1, true, false},
		ActionMoved{at, "a1", action.StatusInDoubt, 1, false, true},
		Stepped{at, Step{Name: "pay", Error: &function.Failure{Message: "timed out"}, Try: 1}},
		Stepped{at, Step{Name: "other", Error: &function.Failure{Message: "no"}, Try: 1}}, entered("a2", "new", ""))
	happened := plus(doubted, ActionMoved{at, "a1", action.StatusSucceeded, 1, false, false})
	elsewhere := entered("a3", "other", "")
	elsewhere.Resource = "ch_2"
	reason := "the action a1 was taken for failed, but it has happened"
	failure := function.Failure{Code: CodeCorrected, Message: reason, Retryable: true}
	correction := spec.Facts(Raised{at, failure, []string{"pay", "a1"}}, Interrupted{at, 1, failure, false, spec.Epoch, false})
	rerun := slices.Concat(happened, correction, attempt(2))
	begin := func(id string, attempt int) func(Tree) ([]event.Fact, error) {
		return func(t Tree) ([]event.Fact, error) { return t.BeginAction(agent, root, id, attempt, 1, spec.Epoch) }
	}
	begun := func(id string) []event.Fact {
		return spec.Facts(ActionMoved{at, id, action.StatusBegun, 1, true, false})
	}
	spec.Run(t, []spec.Scenario[Tree]{
		{Name: "it runs again, without the error", Given: happened, When: begin("a2", 1), Then: correction},
		{Name: "unless the first did not happen", Given: plus(doubted, ActionMoved{at, "a1", action.StatusFailed, 1, false, false}),
			When: begin("a2", 1), Then: begun("a2")},
		{Name: "or the resource is another", Given: plus(happened, elsewhere), When: begin("a3", 1), Then: begun("a3")},
		{Name: "or a retry has had the result", Given: plus(happened, entered("a1", "old", "pay")), When: begin("a2", 1), Then: begun("a2")},
		{Name: "a rerun that has had the result may act again", When: begin("a2", 2), Then: begun("a2"),
			Given: plus(rerun, Matched{About: at, Entry: 1, ID: "a1", Mark: Mark{Branch: "pay", Digest: "old"}})},
		{Name: "one that cannot be told fails", Given: plus(rerun, Replayed{About: at, Entry: 2}), When: begin("a2", 2),
			Then: spec.Facts(Failed{
				Outcome{About: at, Status: StatusFailed, Target: "a.f", Attempt: 2},
				function.Failure{Code: CodeDiverged, Message: reason + ", so no other action may begin on its resource"},
			}, Withdrawn{at, "a", StatusFailed})},
	})
}

func TestWhatAnotherCallOfTheTreeHasGivenUpOn(t *testing.T) {
	child := About{root + ".1"}
	inChild := entered("a2", "new", "")
	inChild.About = child
	given := plus(started, entered("a1", "old", ""), ActionMoved{at, "a1", action.StatusBegun, 1, true, false},
		Requested{About: child, Parent: root, AgentID: "a", Attempt: 1}, inChild)
	givenUp := func(id, actionID string, more ...event.Fact) []string {
		return Tree{}.after(spec.Epoch, plus(given, more...)).GivenUpElsewhere(id, actionID)
	}
	assert.Empty(t, givenUp(child.CallID, "a2"), "a running tool may call a child")
	assert.Equal(t, []string{"a1"}, givenUp(child.CallID, "a2", ActionMoved{at, "a1", action.StatusInDoubt, 1, false, true}))
	assert.Empty(t, givenUp(child.CallID, "a2", ActionMoved{at, "a1", action.StatusFailed, 1, false, true}))
	assert.Empty(t, givenUp(child.CallID, "a2", ActionMoved{at, "a1", action.StatusSucceeded, 1, false, false}))

	begun := ActionMoved{child, "a2", action.StatusBegun, 1, true, false}
	assert.Empty(t, givenUp(root, "a1", begun), "an open child has not been given up on")
	assert.Equal(t, []string{"a2"}, givenUp(root, "a1", begun, Failed{Outcome: Outcome{About: child, Status: StatusFailed}}))
}

func TestASuccessThatOvertakesARequestIsGivenOnce(t *testing.T) {
	retrying := plus(started, entered("a1", "old", ""), ActionMoved{at, "a1", action.StatusBegun, 1, true, false},
		ActionMoved{at, "a1", action.StatusInDoubt, 1, false, true}, entered("a1", "old", ""))
	happened := plus(retrying, ActionMoved{at, "a1", action.StatusSucceeded, 1, false, false})
	delivered := Matched{About: at, Entry: 2, ID: "a1", Mark: Mark{Digest: "old"}}
	deliver := func(earlier int) func(Tree) ([]event.Fact, error) {
		return func(t Tree) ([]event.Fact, error) {
			placed := Placement{ID: "a1", Earlier: Entry{Number: earlier}}
			return t.Deliver(agent, root, refund("old", "").Ask, placed, spec.Epoch).Facts, nil
		}
	}
	spec.Run(t, []spec.Scenario[Tree]{
		{Name: "to a new request", Given: happened, When: deliver(0), Then: spec.Facts(delivered)},
		{Name: "or a repeat", Given: happened, When: deliver(2), Then: spec.Facts(delivered)},
		{Name: "but not to the one that raised", Given: happened, When: deliver(1)},
		{Name: "or twice", Given: plus(happened, delivered), When: deliver(2)},
		{Name: "an equal refund is then a new action", Given: plus(happened, delivered), When: asking("old", ""),
			Then: spec.Facts(entered("a2", "old", ""))},
	})
}

func TestAPersonAnswersADivergence(t *testing.T) {
	advance := func(after time.Duration) func(Tree) ([]event.Fact, error) {
		return func(t Tree) ([]event.Fact, error) { return t.Advance(root, time.Hour, spec.Epoch.Add(after)), nil }
	}
	rule := func(r Ruling) func(Tree) ([]event.Fact, error) {
		return func(t Tree) ([]event.Fact, error) { return t.Rule(root, r, admin.Actor, spec.Epoch) }
	}
	goesOn := spec.Facts(Resumed{About: at, ClaimExpiresAt: lease}, Rescheduled{at, spec.Epoch.Add(time.Hour), time.Time{}})
	old, fresh := Ruled{at, Ruling{Attempt: 2, Choice: TakeOld}, []Pair{{"new", 1}}}, Ruled{About: at, Ruling: Ruling{Attempt: 2, Choice: RunNew}}
	spec.Run(t, []spec.Scenario[Tree]{
		{Name: "not at once", Given: holding, When: advance(Quiet - time.Second)},
		{Name: "after a quiet time", Given: holding, When: advance(Quiet), Then: diverged[len(holding):]},
		{Name: "a later match ends it", Given: diverged, When: asking("old", ""),
			Then: plus(spec.Facts(Matched{About: at, Entry: 1, ID: "a1", Mark: Mark{Digest: "old"}, HeldUntil: quietAt}), goesOn...)},
		{Name: "the old result", Given: diverged, When: rule(old.Ruling), Then: plus(spec.Facts(old), goesOn...)},
		{Name: "which the request then gets", Given: plus(plus(diverged, old), goesOn...), When: asking("new", ""),
			Then: spec.Facts(Matched{About: at, Entry: 1, ID: "a1", Mark: Mark{Digest: "new"}, Taken: true})},
		{Name: "the new as well", Given: plus(plus(diverged, fresh), goesOn...), When: asking("new", ""),
			Then: spec.Facts(HoldEnded{About: at, Cleared: true}, entered("a2", "new", ""))},
		{Name: "for one attempt only", Given: slices.Concat(diverged, spec.Facts(fresh), goesOn, spec.Facts(HoldEnded{About: at, Cleared: true}), attempt(3)),
			When: asking("newer", ""), Then: spec.Facts(held("newer", "", quietAt))},
		{Name: "for the attempt that they saw", Given: diverged, When: rule(Ruling{Attempt: 1, Choice: RunNew}),
			Refused: fault.StaleAttempt, Field: "attempt"},
		{Name: "only if there is one", Given: holding, When: rule(fresh.Ruling), Refused: fault.AlreadyDecided},
	})
}

func TestWaitingIsFree(t *testing.T) {
	pending := plus(started, entered("a1", "old", ""), ActionMoved{About: at, ActionID: "a1", Status: action.StatusWaiting},
		Blocked{About: at, Reason: ReasonApproval}, Rescheduled{About: at})
	released := function.Failure{Message: "the worker gave the call back", Code: CodeReleased, Retryable: true}
	release := func(t Tree) ([]event.Fact, error) { return t.Release(agent, root, Release{Attempt: 1}, spec.Epoch) }
	follow := func(status action.Status) func(Tree) ([]event.Fact, error) {
		return func(t Tree) ([]event.Fact, error) {
			return t.Follow(root, "a1", action.Action{Status: status, ApprovalID: "a1"}, spec.Epoch), nil
		}
	}
	spec.Run(t, []spec.Scenario[Tree]{
		{Name: "an approval stops the clock", Given: pending[:3], When: follow(action.StatusWaiting), Then: pending[3:]},
		{Name: "its claim does not lapse", Given: pending, When: func(t Tree) ([]event.Fact, error) {
			return t.Advance(root, time.Hour, spec.Epoch.Add(48*time.Hour)), nil
		}},
		{Name: "a stop costs no attempt", Given: started, When: release, Then: spec.Facts(Interrupted{at, 1, released, false, spec.Epoch, false})},
		{Name: "and leaves a waiting call where it is", Given: pending, When: release,
			Then: spec.Facts(Interrupted{About: at, Attempt: 1, Error: released})},
		{Name: "until the answer", Given: plus(pending, Interrupted{About: at, Attempt: 1}), When: follow(action.StatusAllowed),
			Then: spec.Facts(ActionMoved{About: at, ActionID: "a1", Status: action.StatusAllowed}, Resumed{About: at, RetryAt: spec.Epoch},
				Rescheduled{at, spec.Epoch.Add(time.Hour), time.Time{}})},
		{Name: "a fence stands until its begin has come", Given: plus(started, payment("")[:2]...), When: follow(action.StatusAllowed)},
	})
}

func TestAJournalHasAStatedSize(t *testing.T) {
	tree := Tree{}.after(spec.Epoch, started)
	add := func(kind Kind, n int) error {
		facts, err := tree.Step(agent, root, Step{Name: fmt.Sprint(kind, n), Kind: kind, Result: codec.Raw("1")}, spec.Epoch)
		if err == nil {
			tree = tree.after(spec.Epoch, facts)
		}
		return err
	}
	for n := range maxSteps {
		require.NoError(t, add(KindStep, n))
	}
	spec.RequireRefusal(t, add(KindStep, -1), fault.LimitReached, "")
	c := tree.Call(root)
	c.journal.size = maxEntries - 1
	tree = tree.with(c)
	require.NoError(t, add(KindMemory, 1))
	spec.RequireRefusal(t, add(KindMemory, 2), fault.LimitReached, "")
	_, err := asking("new", "")(tree)
	assert.ErrorContains(t, err, "100000 entries")
}

func TestAnActionAndAChildCanShareAKey(t *testing.T) {
	action := entered("a1", "old", "")
	action.Key = "charge"
	tree := Tree{}.after(spec.Epoch, plus(started, action))
	_, fresh, err := tree.place(agent, "parent", root, Ask{Kind: KindChild, Key: "charge", Digest: "other"}, spec.Epoch)
	require.NoError(t, err)
	assert.True(t, fresh)
}
