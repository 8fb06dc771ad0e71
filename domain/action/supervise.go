package action

import (
	"slices"
	"time"

	"github.com/parley/parley/domain/event"
)

// Circumstances is what has become of those that an action is for.
type Circumstances struct {
	// Try is the one that the rest was found out for.
	Try int
	// AttemptOver says that the attempt which began that try can no longer report.
	AttemptOver bool
	// EndedCall is the call that asked last, if it has ended.
	EndedCall    string
	AgentRevoked bool
	// ToolWithheld says that its tool is no longer the one that was pinned when it was asked for.
	ToolWithheld bool
}

// Advance decides what time, and the end of an attempt, a call or an agent, do to an action.
func (a Action) Advance(c Circumstances, now time.Time) []event.Fact {
	lapsed := !a.LapsesAt.IsZero() && !now.Before(a.LapsesAt)
	callEnded := c.EndedCall != "" && c.EndedCall == a.CallID
	switch unbegun := a.Standing() == StatusWaiting || a.Standing() == StatusAllowed; {
	case a.Status == StatusBegun && (lapsed || c.AttemptOver && c.Try == a.Try):
		return a.withDoubt(now, Interrupted{About: a.about(), Try: a.Try})
	case a.Status == StatusInDoubt && (lapsed || callEnded):
		return a.Escalate()
	case unbegun && c.AgentRevoked:
		return a.Withdraw(AgentRevoked)
	case unbegun && c.ToolWithheld:
		return a.Withdraw(ToolWithheld)
	case unbegun && callEnded:
		return a.passOnOrWithdraw(c.EndedCall)
	default:
		return a.AdvanceApproval(now)
	}
}

// passOnOrWithdraw leaves the action to another call that has asked for it, and withdraws it if there is none.
func (a Action) passOnOrWithdraw(endedCall string) []event.Fact {
	for _, k := range slices.Backward(a.askers) {
		if k.call != endedCall {
			return []event.Fact{a.joined(k, endedCall)}
		}
	}
	return a.Withdraw(CallEnded)
}

// Withdraw ends an action that is still ahead, with its approval.
func (a Action) Withdraw(reason Withdrawal) []event.Fact {
	if !a.Standing().Ahead() {
		return nil
	}
	return append(a.Approval.Withdraw(), Withdrawn{a.about(), reason})
}

// Vacate is Withdraw for the action that holds a once. The name is taken before the decision is
// stored, so the stream may still be empty. The withdrawal then keeps that decision from being stored.
func (a Action) Vacate(holder Holder) []event.Fact {
	if a.Status == "" {
		return []event.Fact{Withdrawn{About{ActionID: holder.ActionID, AgentID: holder.AgentID}, Replaced}}
	}
	return a.Withdraw(Replaced)
}
