package approval

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/codec"
	spec "github.com/parley/parley/domain/domaintest"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/guard"
	"github.com/parley/parley/domain/trust"
)

type command = func(Approval) ([]event.Fact, error)

var (
	expires   = spec.Epoch.Add(time.Hour)
	otherHash = strings.Repeat("0", 64)

	refund  = refundOf("500")
	parties = Parties{"a1", "bot", "c1", SubjectOf(refund)}
	finance = guard.Verdict{Decision: guard.RequireApproval, Reason: "money", ApproverGroups: []string{"finance"}}
	asked   = guard.Decided{DecisionID: "a1", CallID: "c1", Query: refund, Verdict: finance}

	pending  = Record(asked, expires)
	approved = spec.With(pending, Approved{Parties: parties})

	questionParties = Parties{ApprovalID: "q1", AgentID: "bot", CallID: "c1"}
	question        = spec.Facts(Requested{Parties: questionParties, Question: "Sure?", ExpiresAt: expires})

	clerk = person(access.Approver, "finance")
	chief = person(access.Approver, "finance", "board")
)

func refundOf(cents string) guard.Query {
	proposal := guard.Proposal{
		Tool: "stripe", Action: "refund", Parameters: codec.Raw(`{"cents":` + cents + `}`),
		Trust: trust.Customer, Setting: guard.Setting{Environment: "production"},
	}
	query, err := proposal.Query("bot")
	if err != nil {
		panic(err)
	}
	return query
}

func person(role access.Role, groups ...string) Approver {
	return Approver{Principal: access.Principal{Actor: event.KeyActor("k"), Role: role}, Groups: groups}
}

// whileFrozen is the person at a time when the asking agent is frozen.
func whileFrozen(by Approver) Approver {
	by.Sanction = fault.AgentFrozen.New("the agent is frozen")
	return by
}

func ruling(hash string) Ruling { return Ruling{Intent: Intent{hash}} }

func TestRecord(t *testing.T) {
	request := Requested{
		Parties: parties, Question: "May bot run stripe.refund?", Action: &refund.Action,
		Reason: "money", ApproverGroups: []string{"finance"}, ExpiresAt: expires,
	}
	assert.Equal(t, spec.Facts(asked, request), pending)

	for _, outcome := range []guard.Outcome{guard.Allow, guard.Deny} {
		decided := guard.Decided{Query: refund, Verdict: guard.Verdict{Decision: outcome}}
		assert.Equal(t, spec.Facts(decided), Record(decided, expires), "%s asks nobody", outcome)
	}
}

func TestAsk(t *testing.T) {
	ask := func(text, ttl string) command {
		return func(a Approval) ([]event.Fact, error) {
			request, err := Ask(questionParties, Question{Question: text, Lifetime: event.Lifetime{TTL: ttl}}, spec.Epoch)
			return a.Open(request), err
		}
	}
	spec.Run(t, []spec.Scenario[Approval]{
		{Name: "a question", When: ask("Sure?", "1h"), Then: question},
		{Name: "it lasts three days by default", When: ask("Sure?", ""),
			Then: spec.Facts(Requested{Parties: questionParties, Question: "Sure?", ExpiresAt: spec.Epoch.Add(72 * time.Hour)})},
		{Name: "it is opened once", Given: question, When: ask("Sure?", "1h")},
		{Name: "no text", When: ask("", "1h"), Refused: fault.InvalidField, Field: "question"},
		{Name: "too much text", When: ask(strings.Repeat("x", 4097), "1h"), Refused: fault.InvalidField, Field: "question"},
		{Name: "over 90 days", When: ask("Sure?", "2161h"), Refused: fault.InvalidField, Field: "ttl"},
		{Name: "no duration", When: ask("Sure?", "soon"), Refused: fault.InvalidField, Field: "ttl"},
	})
}

func TestApprove(t *testing.T) {
	approve := func(by Approver, r Ruling) command {
		return func(a Approval) ([]event.Fact, error) { return a.Approve(by, r, spec.Epoch) }
	}
	right, yes := ruling(refund.ActionHash), spec.Facts(Approved{Parties: parties})
	answer := Answer{Comment: "go on", Response: codec.Raw(`{"cents":500}`)}
	asker := Approver{Principal: access.Principal{Actor: event.AgentActor("bot"), Role: access.Admin}}
	spec.Run(t, []spec.Scenario[Approval]{
		{Name: "a member of the group", Given: pending, When: approve(clerk, right), Then: yes},
		{Name: "an admin needs the group too", Given: pending, When: approve(person(access.Admin), right), Refused: fault.Forbidden},
		{Name: "and can be in it", Given: pending, When: approve(person(access.Admin, "finance"), right), Then: yes},
		{Name: "a hash in capitals", Given: pending, When: approve(clerk, ruling(strings.ToUpper(refund.ActionHash))), Then: yes},
		{Name: "a member of another group", Given: pending, When: approve(person(access.Approver, "board"), right), Refused: fault.Forbidden},
		{Name: "an auditor", Given: pending, When: approve(person(access.Auditor, "finance"), right), Refused: fault.Forbidden},
		{Name: "the agent that asked, whatever its role", Given: pending, When: approve(asker, right), Refused: fault.Forbidden},
		{Name: "no hash", Given: pending, When: approve(clerk, ruling("")), Refused: fault.InvalidField, Field: "action_hash"},
		{Name: "text that is no hash", Given: pending, When: approve(clerk, ruling("abcd")), Refused: fault.InvalidField, Field: "action_hash"},
		{Name: "another hash is recorded", Given: pending, When: approve(clerk, ruling(otherHash)),
			Then: spec.Facts(Tampered{parties, AttemptApprove, otherHash})},
		{Name: "tampering leaves it pending", Given: spec.With(pending, Tampered{parties, AttemptApprove, otherHash}),
			When: approve(clerk, right), Then: yes},
		{Name: "not twice", Given: approved, When: approve(clerk, right), Refused: fault.AlreadyDecided},
		{Name: "not once it is withdrawn", Given: spec.With(pending, Withdrawn{parties}), When: approve(clerk, right), Refused: fault.AlreadyDecided},
		{Name: "not once it has expired", Given: spec.With(pending, Expired{parties}), When: approve(clerk, right), Refused: fault.ApprovalExpired},
		{Name: "not after its time, even before the expiry is recorded", Given: Record(asked, spec.Epoch),
			When: approve(clerk, right), Refused: fault.ApprovalExpired},
		{Name: "not for a frozen agent", Given: pending, When: approve(whileFrozen(clerk), right), Refused: fault.AgentFrozen},
		{Name: "nobody asked", When: approve(clerk, right), Refused: fault.NotFound, Field: "id"},

		{Name: "a question gets its answer", Given: question, When: approve(clerk, Ruling{Answer: answer}),
			Then: spec.Facts(Approved{Parties: questionParties, Answer: answer})},
		{Name: "a question has no hash", Given: question, When: approve(clerk, right), Refused: fault.InvalidField, Field: "action_hash"},
		{Name: "too long a comment", Given: question, When: approve(clerk, Ruling{Answer: Answer{Comment: strings.Repeat("x", 4097)}}),
			Refused: fault.InvalidField, Field: "comment"},
	})
}

func TestReject(t *testing.T) {
	answer := Answer{Comment: "too much"}
	reject := func(by Approver, hash string) command {
		return func(a Approval) ([]event.Fact, error) { return a.Reject(by, Ruling{Intent{hash}, answer}, spec.Epoch) }
	}
	no := spec.Facts(Rejected{parties, answer})
	spec.Run(t, []spec.Scenario[Approval]{
		{Name: "with a comment", Given: pending, When: reject(clerk, refund.ActionHash), Then: no},
		{Name: "for a frozen agent too", Given: pending, When: reject(whileFrozen(clerk), refund.ActionHash), Then: no},
		{Name: "not from outside the group", Given: pending, When: reject(person(access.Approver), refund.ActionHash), Refused: fault.Forbidden},
		{Name: "not after a yes", Given: approved, When: reject(clerk, refund.ActionHash), Refused: fault.AlreadyDecided},
		{Name: "another hash is recorded", Given: pending, When: reject(clerk, otherHash),
			Then: spec.Facts(Tampered{parties, AttemptReject, otherHash})},
	})
}

func TestEdit(t *testing.T) {
	edit := func(by Approver, cents string, verdict guard.Verdict) command {
		policy := func(q guard.Query) guard.Decided { return guard.Decided{DecisionID: "d2", Query: q, Verdict: verdict} }
		return func(a Approval) ([]event.Fact, error) {
			return a.Edit(by, Edit{Ruling: ruling(a.ActionHash), Parameters: refundOf(cents).Action.Parameters}, policy, spec.Epoch)
		}
	}
	// The edited action keeps the trust and the setting of the first.
	edited := refundOf("2000")
	decided := func(verdict guard.Verdict) guard.Decided {
		return guard.Decided{DecisionID: "d2", CallID: "c1", EditOf: "a1", Query: edited, Verdict: verdict}
	}
	yes := Approved{Parties: Parties{"a1", "bot", "c1", SubjectOf(edited)}, Edited: &edited.Action, OriginalHash: refund.ActionHash}
	briefYes := yes
	briefYes.ExpiresAt = spec.Epoch.Add(10 * time.Minute)
	var (
		deny  = guard.Verdict{Decision: guard.Deny}
		board = guard.Verdict{Decision: guard.RequireApproval, ApproverGroups: []string{"board"}, TTL: 10 * time.Minute}
		slow  = guard.Verdict{Decision: guard.RequireApproval, TTL: 2 * time.Hour}
	)
	spec.Run(t, []spec.Scenario[Approval]{
		{Name: "policy decides again", Given: pending, When: edit(clerk, "2000", finance), Then: spec.Facts(decided(finance), yes)},
		{Name: "a denial is recorded, and approves nothing", Given: pending, When: edit(chief, "2000", deny), Then: spec.Facts(decided(deny))},
		{Name: "so is a demand for another group", Given: pending, When: edit(clerk, "2000", board), Then: spec.Facts(decided(board))},
		{Name: "policy can shorten its time", Given: pending, When: edit(chief, "2000", board), Then: spec.Facts(decided(board), briefYes)},
		{Name: "policy cannot lengthen it", Given: pending, When: edit(clerk, "2000", slow), Then: spec.Facts(decided(slow), yes)},
		{Name: "it must change something", Given: pending, When: edit(clerk, "500", finance), Refused: fault.InvalidField, Field: "parameters"},
		{Name: "not for a frozen agent", Given: pending, When: edit(whileFrozen(clerk), "2000", finance), Refused: fault.AgentFrozen},
		{Name: "a question has no action", Given: question, When: edit(clerk, "2000", finance), Refused: fault.InvalidField, Field: "id"},

		{Name: "the first action can no longer run", Given: spec.With(pending, yes), When: consume("bot", refund.ActionHash, spec.Epoch),
			Then: spec.Facts(Tampered{yes.Parties, AttemptConsume, refund.ActionHash})},
		{Name: "the edited one can", Given: spec.With(pending, yes), When: consume("bot", edited.ActionHash, spec.Epoch),
			Then: spec.Facts(Consumed{yes.Parties, "t1"})},
		{Name: "but only within the shorter time", Given: spec.With(pending, briefYes), When: consume("bot", edited.ActionHash, briefYes.ExpiresAt),
			Refused: fault.ApprovalExpired},
	})

	spec.RequireRefusal(t, Refusal(decided(deny)), fault.PolicyDenied, "")
	spec.RequireRefusal(t, Refusal(decided(board)), fault.Forbidden, "")
	spec.RequireRefusal(t, Refusal(Tampered{}), fault.HashMismatch, "action_hash")
	assert.NoError(t, Refusal(yes))
}

func TestAnEditIsJudgedUnderThePinOfItsAction(t *testing.T) {
	pinned := asked
	pinned.Pin = "the pin"
	var judged guard.Query
	_, err := spec.Fold[Approval](Record(pinned, expires)...).Edit(clerk, Edit{Ruling: ruling(refund.ActionHash), Resource: new("another")},
		func(q guard.Query) guard.Decided {
			judged = q
			return guard.Decided{Query: q, Verdict: finance}
		}, spec.Epoch)
	require.NoError(t, err)
	assert.Equal(t, "the pin", judged.Pin)
}

func consume(agent, hash string, now time.Time) command {
	return func(a Approval) ([]event.Fact, error) { return a.Consume(agent, "t1", Intent{hash}, now) }
}

func TestConsume(t *testing.T) {
	use, used := consume("bot", refund.ActionHash, spec.Epoch), Consumed{parties, "t1"}
	tampered := Tampered{parties, AttemptConsume, otherHash}
	spec.Run(t, []spec.Scenario[Approval]{
		{Name: "what was approved", Given: approved, When: use, Then: spec.Facts(used)},
		{Name: "not twice", Given: spec.With(approved, used), When: use, Refused: fault.ApprovalUsed},
		{Name: "not before the answer", Given: pending, When: use, Refused: fault.NotApproved},
		{Name: "not after a no", Given: spec.With(pending, Rejected{Parties: parties}), When: use, Refused: fault.NotApproved},
		{Name: "not once it is withdrawn", Given: spec.With(approved, Withdrawn{parties}), When: use, Refused: fault.NotApproved},
		{Name: "not after its time", Given: approved, When: consume("bot", refund.ActionHash, expires), Refused: fault.ApprovalExpired},
		{Name: "not by another agent", Given: approved, When: consume("thief", refund.ActionHash, spec.Epoch), Refused: fault.WrongIdentity},
		{Name: "another hash is recorded", Given: approved, When: consume("bot", otherHash, spec.Epoch), Then: spec.Facts(tampered)},
		{Name: "tampering spends nothing", Given: spec.With(approved, tampered), When: use, Then: spec.Facts(used)},
		{Name: "a question has no action", Given: question, When: use, Refused: fault.InvalidField, Field: "id"},
		{Name: "nobody asked", When: use, Refused: fault.NotFound, Field: "id"},
	})
}

func TestExpireAndWithdraw(t *testing.T) {
	expire := func(now time.Time) command {
		return func(a Approval) ([]event.Fact, error) { return a.Expire(now), nil }
	}
	withdraw := func(a Approval) ([]event.Fact, error) { return a.Withdraw(), nil }
	spec.Run(t, []spec.Scenario[Approval]{
		{Name: "an unanswered one expires", Given: pending, When: expire(expires), Then: spec.Facts(Expired{parties})},
		{Name: "so does an unused one", Given: approved, When: expire(expires), Then: spec.Facts(Expired{parties})},
		{Name: "not early", Given: pending, When: expire(expires.Add(-time.Nanosecond))},
		{Name: "not twice", Given: spec.With(pending, Expired{parties}), When: expire(expires)},
		{Name: "not once it is used", Given: spec.With(approved, Consumed{Parties: parties}), When: expire(expires)},
		{Name: "the answer to a question lasts", Given: spec.With(question, Approved{Parties: questionParties}), When: expire(expires)},

		{Name: "an unanswered one is withdrawn", Given: pending, When: withdraw, Then: spec.Facts(Withdrawn{parties})},
		{Name: "so is an unused one", Given: approved, When: withdraw, Then: spec.Facts(Withdrawn{parties})},
		{Name: "a rejected one stays rejected", Given: spec.With(pending, Rejected{Parties: parties}), When: withdraw},
	})
}

func TestWhoSeesAnApproval(t *testing.T) {
	a := spec.Fold[Approval](pending...)
	assert.True(t, a.VisibleTo(access.Principal{Actor: event.AgentActor("bot")}))
	assert.True(t, a.VisibleTo(person(access.Auditor).Principal))
	assert.False(t, a.VisibleTo(access.Principal{Actor: event.AgentActor("peer")}))
	assert.False(t, a.VisibleTo(person(access.Analyst).Principal))
	assert.False(t, Approval{}.VisibleTo(person(access.Admin).Principal))
}
