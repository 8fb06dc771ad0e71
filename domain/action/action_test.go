package action

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/approval"
	"github.com/parley/parley/domain/codec"
	spec "github.com/parley/parley/domain/domaintest"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/function"
	"github.com/parley/parley/domain/guard"
)

var (
	hash    = strings.Repeat("a", 64)
	query   = guard.Query{Kind: guard.ToolCall, AgentID: "bot", ActionHash: hash, Action: guard.Action{Tool: "stripe", Action: "refund", MutatesState: true}}
	about   = About{"a1", "bot", "c1", approval.SubjectOf(query)}
	second  = About{"a1", "peer", "c2", about.Subject}
	parties = approval.Parties{ApprovalID: "a1", AgentID: "bot", CallID: "c1", Subject: about.Subject}
	timeout = function.Failure{Message: "timed out"}
	paid    = codec.Raw(`"re_1"`)
	expires = spec.Epoch.Add(time.Hour)

	allow   = guard.Verdict{Decision: guard.Allow}
	deny    = guard.Verdict{Decision: guard.Deny}
	finance = guard.Verdict{Decision: guard.RequireApproval, ApproverGroups: []string{"finance"}}
	legal   = guard.Verdict{Decision: guard.RequireApproval, ApproverGroups: []string{"legal"}}

	allowed    = spec.Facts(decided(allow, guard.Terms{Reports: true}))
	idempotent = spec.Facts(decided(allow, guard.Terms{Reports: true, Idempotent: true}))
	waiting    = approval.Record(decided(finance, guard.Terms{}), expires)
	approved   = with(waiting, approval.Approved{Parties: parties})
	doubtful   = with(allowed, begun(1), Interrupted{about, 1, nil}, InDoubt{About: about, Try: 1})
)

func decided(v guard.Verdict, terms guard.Terms) guard.Decided {
	return guard.Decided{DecisionID: "a1", CallID: "c1", Query: query, Terms: terms, Verdict: v}
}

func with(given []event.Fact, more ...event.Fact) []event.Fact {
	return append(append([]event.Fact{}, given...), more...)
}

func begun(try int) Begun {
	return Begun{About: about, Try: try, IdempotencyKey: Action{ID: "a1", DecidedAt: spec.Epoch}.providerKey()}
}

func under(v guard.Verdict) Claimant {
	return Claimant{AgentID: "bot", Review: Review{Decided: guard.Decided{DecisionID: "d2", Query: query, Verdict: v}, ApprovalEnds: expires}}
}

func overruled(v guard.Verdict, occasion guard.Occasion) guard.Decided {
	return guard.Decided{DecisionID: "d2", CallID: "c1", ReviewOf: "a1", Occasion: occasion, Query: query, Verdict: v}
}

func TestBegin(t *testing.T) {
	begin := func(v guard.Verdict, after time.Duration) func(Action) ([]event.Fact, error) {
		return func(a Action) ([]event.Fact, error) {
			return a.Begin(under(v), Start{ActionHash: hash, CallID: "c1"}, spec.Epoch.Add(after))
		}
	}
	spec.Run(t, []spec.Scenario[Action]{
		{Name: "what policy allows", Given: allowed, When: begin(allow, 0), Then: spec.Facts(begun(1))},
		{Name: "it spends the approval", Given: approved, When: begin(finance, 0), Then: spec.Facts(approval.Consumed{Parties: parties}, begun(1))},
		{Name: "not before the answer", Given: waiting, When: begin(allow, 0), Refused: fault.NotApproved},
		{Name: "not after the approval's time", Given: approved, When: begin(finance, time.Hour), Refused: fault.ApprovalExpired},
		{Name: "one approval covers every try", Given: with(approved, approval.Consumed{Parties: parties}, begun(1), Failed{About: about, Try: 1}),
			When: begin(finance, 48*time.Hour), Then: spec.Facts(begun(2))},
		{Name: "not twice", Given: with(allowed, begun(1)), When: begin(allow, 0), Refused: fault.AlreadyBegun},
		{Name: "not after a consume", Given: with(approved, approval.Consumed{Parties: parties}), When: begin(finance, 0),
			Refused: fault.AlreadyBegun},
		{Name: "not in doubt", Given: doubtful, When: begin(allow, 0), Refused: fault.InDoubt},
		{Name: "again once it is known not to have happened", Given: with(doubtful, Resolved{About: about, Try: 1}), When: begin(allow, 0),
			Then: spec.Facts(begun(2))},
		{Name: "in doubt if it is idempotent", Given: with(idempotent, begun(1), Interrupted{about, 1, nil}), When: begin(allow, time.Hour),
			Then: spec.Facts(begun(2))},
		{Name: "not once the provider may have forgotten its key", Given: with(idempotent, begun(1), Interrupted{about, 1, nil}),
			When: begin(allow, IdempotentWindow), Refused: fault.InDoubt},
		{Name: "a new forbid", Given: approved, When: begin(deny, 0),
			Then: spec.Facts(overruled(deny, guard.AtBegin), approval.Withdrawn{Parties: parties})},
		{Name: "a rule for other people", Given: approved, When: begin(legal, 0), Then: approval.Record(overruled(legal, guard.AtBegin), expires)},
		{Name: "another hash", Given: allowed, Refused: fault.HashMismatch, Field: "action_hash",
			When: func(a Action) ([]event.Fact, error) {
				return a.Begin(under(allow), Start{ActionHash: strings.Repeat("b", 64)}, spec.Epoch)
			}},
	})
}

func TestReport(t *testing.T) {
	report := func(o Outcome) func(Action) ([]event.Fact, error) {
		return func(a Action) ([]event.Fact, error) { return a.Report("bot", o, spec.Epoch) }
	}
	success, refusal, unknown := Outcome{Try: 1, Result: paid}, Outcome{Try: 1, Error: &timeout, Acted: new(false)}, Outcome{Try: 1, Error: &timeout}
	spec.Run(t, []spec.Scenario[Action]{
		{Name: "a success", Given: with(allowed, begun(1)), When: report(success), Then: spec.Facts(Succeeded{about, 1, paid, false})},
		{Name: "the same again", Given: with(allowed, begun(1), Succeeded{about, 1, paid, false}), When: report(success)},
		{Name: "a tool that did nothing", Given: with(allowed, begun(1)), When: report(refusal), Then: spec.Facts(Failed{about, 1, timeout, false})},
		{Name: "any other error", Given: with(allowed, begun(1)), When: report(unknown),
			Then: spec.Facts(Interrupted{about, 1, &timeout}, InDoubt{About: about, Try: 1})},
		{Name: "an idempotent tool's asks nobody", Given: with(idempotent, begun(1)), When: report(unknown),
			Then: spec.Facts(Interrupted{about, 1, &timeout})},
		{Name: "a late success ends a doubt", Given: doubtful, When: report(success), Then: spec.Facts(Succeeded{about, 1, paid, false})},
		{Name: "a success against a person's word", Given: with(doubtful, Resolved{About: about, Try: 1}, begun(2)),
			When: report(success), Then: spec.Facts(Succeeded{about, 1, paid, true})},
		{Name: "a late success ends the approval of another try",
			Given: with(with(doubtful, Resolved{About: about, Try: 1}), approval.Record(overruled(finance, guard.AtBegin), expires)...),
			When:  report(success), Then: spec.Facts(approval.Withdrawn{Parties: parties}, Succeeded{about, 1, paid, true})},
		{Name: "a failure against a person's word", Given: with(doubtful, Resolved{About: about, Try: 1, Happened: true}),
			When: report(refusal), Then: spec.Facts(Failed{about, 1, timeout, true})},
		{Name: "a stale try", Given: with(allowed, begun(1), Failed{About: about, Try: 1}, begun(2)), When: report(success),
			Refused: fault.StaleTry, Field: "try"},
		{Name: "no begin", Given: allowed, When: report(success), Refused: fault.StaleTry, Field: "try"},
	})
}

func TestResolve(t *testing.T) {
	resolve := func(by access.Principal, groups ...string) func(Action) ([]event.Fact, error) {
		return func(a Action) ([]event.Fact, error) {
			return a.Resolve(approval.Approver{Principal: by, Groups: groups}, Resolution{Try: 1, Happened: new(true)}, 100)
		}
	}
	person, grouped := access.Principal{Role: access.Approver}, with(approved, begun(1), Interrupted{about, 1, nil})
	spec.Run(t, []spec.Scenario[Action]{
		{Name: "by its approvers", Given: grouped, When: resolve(person, "finance"),
			Then: spec.Facts(Resolved{about, 1, true, codec.Raw("null"), ""})},
		{Name: "not by others", Given: grouped, When: resolve(person, "legal"), Refused: fault.Forbidden},
		{Name: "not by its agent", Given: doubtful, When: resolve(access.Principal{Actor: event.AgentActor("bot")}), Refused: fault.Forbidden},
		{Name: "not while it runs", Given: with(allowed, begun(1)), When: resolve(person), Refused: fault.AlreadyDecided},
	})
}

func TestAdvance(t *testing.T) {
	advance := func(c Circumstances, after time.Duration) func(Action) ([]event.Fact, error) {
		return func(a Action) ([]event.Fact, error) { return a.Advance(c, spec.Epoch.Add(after)), nil }
	}
	ended, quiet := Circumstances{EndedCall: "c1"}, with(idempotent, begun(1), Interrupted{about, 1, nil})
	spec.Run(t, []spec.Scenario[Action]{
		{Name: "its attempt ends", Given: with(allowed, begun(1)), When: advance(Circumstances{Try: 1, AttemptOver: true}, 0), Then: doubtful[2:]},
		{Name: "an earlier try's attempt ends", Given: with(quiet, begun(2)), When: advance(Circumstances{Try: 1, AttemptOver: true}, 0)},
		{Name: "its call ends first", Given: approved, When: advance(ended, 0),
			Then: spec.Facts(approval.Withdrawn{Parties: parties}, Withdrawn{about, CallEnded})},
		{Name: "another call still waits for it", Given: with(approved, Joined{About: second}), When: advance(Circumstances{EndedCall: "c2"}, 0),
			Then: spec.Facts(Joined{about, "c2"})},
		{Name: "until that ends too", Given: with(approved, Joined{About: second}, Joined{about, "c2"}), When: advance(ended, 0),
			Then: spec.Facts(approval.Withdrawn{Parties: parties}, Withdrawn{about, CallEnded})},
		{Name: "an agent that reports nothing may have acted", Given: spec.Facts(decided(allow, guard.Terms{})), When: advance(ended, 0)},
		{Name: "a failed one is kept for a retry", Given: with(allowed, begun(1), Failed{About: about, Try: 1}), When: advance(ended, 0)},
		{Name: "no further try comes", Given: quiet, When: advance(Circumstances{}, Patience), Then: doubtful[3:]},
		{Name: "a failed try leaves an earlier one in doubt", Given: with(quiet, begun(2), Failed{About: about, Try: 2}),
			When: advance(ended, 0), Then: spec.Facts(InDoubt{About: about, Try: 2})},
	})
}

func fold(facts []event.Fact) (a Action) {
	for _, fact := range facts {
		a = a.Evolve(event.Event{Fact: fact})
	}
	return a
}

func TestCallsThatWaitTogetherJoinOnce(t *testing.T) {
	assert.Equal(t, spec.Facts(Joined{About: second}), fold(waiting).Join("peer", "c2"))
	assert.Empty(t, fold(with(waiting, Joined{About: second})).Join("bot", "c1"))
}

func TestWhatHappenedIsCreditedToWhoeverDidIt(t *testing.T) {
	for _, a := range []Action{
		fold(with(allowed, begun(1), Succeeded{About: about, Try: 1}, Joined{About: second})),
		fold(with(doubtful, Joined{About: second}, Resolved{About: about, Try: 1, Happened: true})),
	} {
		assert.Equal(t, []any{"bot", "c1", []string{"peer"}, 1}, []any{a.AgentID, a.CallID, a.Others, a.Times})
	}
	twice := spec.Facts(begun(1), Interrupted{about, 1, nil}, Resolved{About: about, Try: 1}, begun(2), Succeeded{About: about, Try: 2},
		Succeeded{About: about, Try: 1})
	assert.Equal(t, 2, fold(with(allowed, twice...)).Times)
	assert.Equal(t, 1, fold(with(idempotent, twice...)).Times)
}

func TestAHandlersOnceIsItsAgentsOwn(t *testing.T) {
	assert.Equal(t, OnceID("bot", query.Action, "request-17"), OnceID("peer", query.Action, "request-17"))
	assert.NotEqual(t, OnceID("bot", query.Action, "parley:m/1"), OnceID("peer", query.Action, "parley:m/1"))
}

func TestWhoHoldsAOnce(t *testing.T) {
	holder := Holder{ActionID: "a1", ActionHash: hash, AgentID: "bot", Capabilities: []string{"pay"}}
	equal, reworded := Holder{ActionID: "a2", ActionHash: hash, AgentID: "bot"}, Holder{ActionID: "a2", AgentID: "peer", Capabilities: []string{"pay"}}
	for status, want := range map[Status][2]Move{
		StatusWaiting: {Share, Displace}, StatusFailed: {Share, Displace}, StatusBegun: {Share, Share}, StatusSucceeded: {Share, Share},
		StatusInDoubt: {Share, Share}, StatusRejected: {Share, Take}, StatusWithdrawn: {Take, Take}, StatusExpired: {Take, Take},
	} {
		held := Action{ID: "a1", Status: status, ActionHash: hash, AgentID: "bot"}
		for i, asker := range []Holder{equal, reworded} {
			move, err := holder.Meet(asker, held, false)
			require.NoError(t, err)
			assert.Equal(t, want[i], move, "%s, asker %d", status, i)
		}
		if _, err := holder.Meet(Holder{ActionID: "a2", ActionHash: hash, AgentID: "stranger"}, held, false); !status.Barred() {
			spec.RequireRefusal(t, err, fault.OnceTaken, "once")
		}
	}
}
