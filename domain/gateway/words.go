package gateway

import (
	"fmt"

	"github.com/parley/parley/domain/action"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/redact"
)

// Explain tells a model where its action stands, and what to do about that.
func Explain(a action.Action, mask redact.Mask) string {
	a.Reason = mask.Text(a.Reason)
	const again = "Make this same call again, with the same arguments: it joins this action, and does not run twice."
	if a.Held && a.Status != action.StatusRejected {
		return fmt.Sprintf("held: %s. Do not repeat it in other words. %s", a.CheckHold(), again)
	}
	switch a.Status {
	case action.StatusWaiting:
		return fmt.Sprintf("pending: The action %s has not run. It waits for a person's approval until %s. %s",
			a.ID, event.FormatTime(a.Approval.ExpiresAt), again)
	case action.StatusAllowed:
		return fmt.Sprintf("pending: The action %s is allowed, and has not run. %s", a.ID, again)
	case action.StatusBegun:
		return fmt.Sprintf("pending: The action %s is still running. %s", a.ID, again)
	case action.StatusInDoubt:
		if a.Idempotent {
			return fmt.Sprintf("in_doubt: The action %s may or may not have happened. It is safe to make this same call again.", a.ID)
		}
		return fmt.Sprintf("in_doubt: The action %s may or may not have happened, and a person has been asked to find out. "+
			"Until they say, this same call will not run. Do not repeat it in other words.", a.ID)
	case action.StatusDenied:
		return fmt.Sprintf("policy_denied: The action %s is denied: %s. Do not try another way to do it.", a.ID, a.Reason)
	case action.StatusRejected:
		return fmt.Sprintf("rejected: A person has rejected the action %s. Do not try another way to do it. %s", a.ID, a.Reason)
	case action.StatusExpired:
		return fmt.Sprintf("approval_expired: The action %s has not run, and its time is over. A new call asks a person again.", a.ID)
	case action.StatusWithdrawn:
		return fmt.Sprintf("withdrawn: The action %s has not run, and never will (%s).", a.ID, a.Reason)
	case action.StatusFailed:
		return fmt.Sprintf("failed: The action %s did nothing, and can be asked for again.", a.ID)
	case action.StatusSucceeded:
		return fmt.Sprintf("The action %s ran earlier, and has not run again.", a.ID)
	default:
		return fmt.Sprintf("already_begun: Another request has taken the action %s.", a.ID)
	}
}
