package action

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/parley/parley/domain/approval"
	"github.com/parley/parley/domain/budget"
	"github.com/parley/parley/domain/canon"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/guard"
)

const (
	// IdempotentWindow is how long after its first try an idempotent tool is begun again
	// without asking anyone. It stays inside the 24 hours for which Stripe keeps a key.
	IdempotentWindow = 23 * time.Hour
	// repeatWindow is how long a begin or a consume can be sent again for an answer that was lost.
	repeatWindow = 2 * time.Minute
	maxTries     = 100
	maxTTL       = 24 * time.Hour
)

// Start is the request to begin an action.
type Start struct {
	ActionHash string   `json:"action_hash" doc:"Of what is about to run."`
	CallID     string   `json:"call_id,omitzero" doc:"The call that the agent is working on. By default the one that asked last."`
	Attempt    int      `json:"attempt,omitzero" doc:"By default the one that the authorize named, or else the current one."`
	TTL        string   `json:"ttl,omitzero" default:"5m" doc:"Outside a call: how long the outcome may take, up to 24h."`
	GivenUp    []string `json:"given_up,omitzero" maxItems:"100" doc:"Actions on the same resource that this work has begun, and takes for failed or has stopped waiting for."`
	// Gateway says that it is the gateway that begins, and Tries how many it knows of.
	Gateway bool `json:"-"`
	Tries   int  `json:"-"`
}

// MaxGivenUp is how many such actions a begin can name.
const MaxGivenUp = 100

// Claimant is an agent that is about to act, and what policy says of that now.
type Claimant struct {
	AgentID, TokenID string
	// Key is the request's idempotency key as the log holds it.
	Key    string
	Review Review
}

// Review is what policy says of an action that it has decided on before.
type Review struct {
	guard.Decided
	// ApprovalEnds is when an approval would expire, if one has to be asked for.
	ApprovalEnds time.Time
	// Claims are what the action asks of the budgets in force.
	Claims []budget.Claim
}

// ticket identifies the begin or the consume that was last granted, so that a repeat of it can be recognised.
type ticket struct {
	key, token string
	at         time.Time
}

// repeatedBy reports whether a request repeats the granted one. An agent that is granted
// a repeat runs its tool, so it must have the same key and token, and come soon.
func (t ticket) repeatedBy(by Claimant, now time.Time) bool {
	return by.Key != "" && by.Key == t.key && (t.token == "" || t.token == by.TokenID) && now.Sub(t.at) < repeatWindow
}

// Begin decides on a try. If it returns neither facts nor an error, the request repeats the one that
// began the last try. If the facts do not end in Begun, they record a refusal, which Refusal returns.
func (a Action) Begin(by Claimant, start Start, now time.Time) ([]event.Fact, error) {
	if !a.AskedBy(by.AgentID) {
		return nil, Unknown()
	}
	if err := a.CheckNotErased(); err != nil {
		return nil, err
	}
	ttl, err := event.ParseSpan("ttl", start.TTL, Patience, time.Millisecond, maxTTL)
	if err != nil {
		return nil, err
	}
	if err := fault.First(a.checkRunner(start.Gateway), a.checkHash(start.ActionHash), a.CheckHold()); err != nil {
		return nil, err
	}
	switch {
	case start.Gateway && start.Tries != a.Try:
		return nil, a.staleTry(start.Tries)
	case a.Status == StatusBegun && a.spent.repeatedBy(by, now):
		return nil, by.Review.refusal()
	case a.Status == StatusInDoubt && (!a.Repeatable(now) || !a.satisfies(by.Review.Verdict)):
		return nil, fault.InDoubt.New("the action %s may or may not have happened, and waits for a person to say which", a.ID)
	case a.Status != StatusInDoubt && a.Status != StatusAllowed && a.Status != StatusFailed:
		return nil, a.refusal()
	case a.Approval.Lapsed(now):
		return nil, a.Approval.ExpiredError()
	case a.Try == maxTries:
		return nil, fault.LimitReached.New("the action has been begun %d times, which is the limit", maxTries)
	case !a.satisfies(by.Review.Verdict):
		return a.overrule(by.Review, guard.AtBegin), nil
	}
	begun := Begun{
		About: a.about(), Try: a.Try + 1, Attempt: start.Attempt, TokenID: by.TokenID,
		IdempotencyKey: a.providerKey(), PolicyVersion: by.Review.PolicyVersion,
	}
	begun.AgentID = by.AgentID
	begun.CallID = start.CallID
	if start.CallID == "" || start.Gateway {
		begun.ExpiresAt = now.Add(ttl)
	}
	return append(a.Approval.Spend(by.TokenID), begun), nil
}

// checkRunner keeps an agent from spending, or reporting on, what the gateway runs for it.
func (a Action) checkRunner(isGateway bool) error {
	if a.Gateway != isGateway {
		return fault.Forbidden.New("the action %s is the gateway's to run; call its tool again", a.ID)
	}
	return nil
}

// RunsAs is the hash of what may run.
func (a Action) RunsAs() string { return cmp.Or(a.First.RedactedHash, a.ActionHash) }

// Runs returns what may run, given what was first asked for.
func (a Action) Runs(asked guard.Action) guard.Action {
	if a.ActionHash != a.First.ActionHash {
		return a.Action
	}
	return a.First.Redact.ForTool(asked)
}

func (a Action) checkHash(claimed string) error {
	if matches, err := approval.SameHash(claimed, a.RunsAs()); matches || err != nil {
		return err
	}
	if a.First.RedactedHash != "" {
		return fault.HashMismatch.At("action_hash", "policy blanks %s for the tool, so run the action that the decision gives", strings.Join(a.First.Redact.Tool, ", "))
	}
	return fault.HashMismatch.At("action_hash", "is not that of the action %s", a.ID)
}

// providerKey is the idempotency key for the tool's provider. Agents of two meshes that use the
// same request key can get the same action id, so the time of the decision is hashed in too.
func (a Action) providerKey() string {
	return canon.ShortSum(a.ID + event.FormatTime(a.DecidedAt))
}

// Repeatable reports whether an action in doubt may be begun again without asking anyone.
func (a Action) Repeatable(now time.Time) bool {
	return a.Idempotent && a.Try > 0 && a.Try < maxTries && now.Sub(a.History[0].BegunAt) < IdempotentWindow
}

// Consume spends the approval of an action whose agent will report nothing. Its results are like Begin's.
func (a Action) Consume(by Claimant, intent approval.Intent, now time.Time) ([]event.Fact, error) {
	if err := fault.First(a.checkRunner(false), a.CheckHold()); err != nil && a.AskedBy(by.AgentID) {
		return nil, err
	}
	approved := intent
	if a.First.RedactedHash != "" && a.AskedBy(by.AgentID) {
		if err := a.checkHash(intent.ActionHash); err != nil {
			return nil, err
		}
		approved.ActionHash = a.ActionHash
	}
	facts, err := a.Approval.Consume(by.AgentID, by.TokenID, approved, now)
	isRepeat := a.Status == StatusUnreported && a.spent.repeatedBy(by, now) && by.AgentID == a.Approval.AgentID
	if isRepeat && now.Before(a.Approval.ExpiresAt) && len(facts) == 0 {
		// The approval has just been refused as used, but it was this same request that used it.
		if err := a.checkHash(intent.ActionHash); err != nil {
			return nil, err
		}
		return nil, by.Review.refusal()
	}
	if err != nil {
		return nil, err
	}
	if Refusal(facts) == nil && !a.satisfies(by.Review.Verdict) {
		return a.overrule(by.Review, guard.AtConsume), nil
	}
	return facts, nil
}

// Reconsider decides on an agent's asking again for an action that is still ahead.
func (a Action) Reconsider(review Review) []event.Fact {
	pendingAsBefore := a.Status == StatusWaiting && review.Decision != guard.Deny && subset(review.ApproverGroups, a.ApproverGroups)
	if !a.Status.Ahead() || pendingAsBefore || a.satisfies(review.Verdict) {
		return nil
	}
	return a.overrule(review, guard.AtRepeat)
}

// Join decides on its being asked for by that agent in that call. A try stays with whoever began it.
func (a Action) Join(agent, callID string) []event.Fact {
	joiner := asker{agent, callID}
	switch {
	case joiner == asker{a.AgentID, a.CallID}, a.Status == StatusWaiting && slices.Contains(a.askers, joiner):
		return nil
	case a.AskedBy(agent) && !a.Status.Ahead() && a.Status != StatusInDoubt:
		return nil
	default:
		return []event.Fact{a.joined(joiner, "")}
	}
}

func (a Action) joined(k asker, after string) Joined {
	joined := Joined{a.about(), after}
	joined.AgentID = k.agent
	joined.CallID = k.call
	return joined
}

// satisfies reports whether the action may run under that verdict, with the approval that it has.
func (a Action) satisfies(v guard.Verdict) bool {
	approved := a.Approval.Status == approval.StatusApproved || a.Approval.Status == approval.StatusConsumed
	return v.Decision == guard.Allow || v.Decision == guard.RequireApproval && approved && subset(v.ApproverGroups, a.granted)
}

func subset(part, whole []string) bool {
	return !slices.ContainsFunc(part, func(item string) bool { return !slices.Contains(whole, item) })
}

// overrule records that policy now denies the action, or wants an approval from groups that have not given one.
func (a Action) overrule(review Review, occasion guard.Occasion) []event.Fact {
	review.ReviewOf = a.ID
	review.Occasion = occasion
	review.CallID = a.CallID
	if review.Decision == guard.Deny {
		return append([]event.Fact{review.Decided}, a.Approval.Withdraw()...)
	}
	return Warned(approval.Record(review.Decided, review.ApprovalEnds), a.Warning)
}

func (r Review) refusal() error {
	if r.Decision == guard.Deny {
		return r.Err()
	}
	return nil
}

// Refusal is the error for a begin or a consume that stored those facts, and nil if they let it act.
func Refusal(facts []event.Fact) error {
	if len(facts) == 0 {
		return nil
	}
	switch first := facts[0].(type) {
	case approval.Tampered:
		return first.Err()
	case guard.Decided:
		if first.Decision == guard.Deny {
			return first.Err()
		}
		return fault.NotApproved.New("the action now needs a person, and the approval %s is pending: %s", first.ReviewOf, first.Reason)
	default:
		return nil
	}
}

// refusal says why an action in this status cannot be begun.
func (a Action) refusal() error {
	switch a.Status {
	case StatusBegun, StatusSucceeded:
		return fault.AlreadyBegun.New("the action %s has %s", a.ID, a.Status)
	case StatusUnreported:
		return fault.AlreadyBegun.New("the action %s may have run, by an agent that reports no outcomes", a.ID)
	case StatusDenied:
		return fault.PolicyDenied.New("policy denies %s: %s", a.Action.Name(), a.Reason)
	case StatusExpired:
		return a.Approval.ExpiredError()
	default:
		return fault.NotApproved.New("the action %s is %s", a.ID, a.Status)
	}
}

// CheckNotErased refuses to run an action whose parameters are gone.
func (a Action) CheckNotErased() error {
	if a.Erased {
		return fault.Erased.New("the action %s is %s and was erased, so it cannot be begun", a.ID, a.Status)
	}
	return nil
}
