package action

import (
	"slices"
	"time"

	"github.com/parley/parley/domain/approval"
	"github.com/parley/parley/domain/backup"
	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
)

// HoldOpen holds an action after a restore if it could still be begun, and has a pending question asked again with the warning.
func (a Action) HoldOpen(backupAt time.Time) []event.Fact {
	if !a.Exists() {
		if a.Approval.Status != approval.StatusPending || a.Approval.ForTokens() || a.Warning == backup.Warning(backupAt) {
			return nil
		}
		return []event.Fact{backup.Held{Work: backup.Work{Kind: backup.Question, ID: a.Approval.ID}, BackupAt: backupAt}}
	}
	status := a.At(backupAt).Status
	open := status.Ahead() || status == StatusBegun || status == StatusInDoubt
	if a.Held || !open || !a.Mutates && !a.Approval.Live() {
		return nil
	}
	return []event.Fact{backup.Held{Work: a.work(), BackupAt: backupAt}}
}

// HeldFromTheStart adds a hold to the facts that open an action, the first of which is its decision.
func HeldFromTheStart(id string, opening []event.Fact, backupAt time.Time) []event.Fact {
	var held event.Fact = backup.Held{Work: backup.Work{Kind: backup.Action, ID: id}, BackupAt: backupAt}
	return slices.Insert(Warned(opening, backup.Warning(backupAt)), 1, held)
}

// Warned puts a warning, unless it is empty, in the reason of each request for approval among the facts.
// The reason is what the console, the command line and every channel show to the person who is asked.
func Warned(facts []event.Fact, warning string) []event.Fact {
	for i, fact := range facts {
		if request, asks := fact.(approval.Requested); asks && warning != "" {
			request.Reason = backup.Warn(warning, request.Reason)
			facts[i] = request
		}
	}
	return facts
}

// AdvanceApproval decides what time does to the approval. One that was pending at a restore
// is first asked for again, with the warning and as much time as it first had.
func (a Action) AdvanceApproval(now time.Time) []event.Fact {
	asked := a.Approval
	if !a.unwarned || asked.Status != approval.StatusPending {
		return asked.Expire(now)
	}
	if a.Erased {
		return asked.Withdraw() // It was settled after the backup, and there is nothing left to show.
	}
	subject := approval.Subject{Trust: asked.Trust}
	if a.Exists() {
		subject = approval.SubjectOf(a.Query())
		subject.Trust = asked.Trust
	}
	return []event.Fact{approval.Requested{
		Parties:  approval.Parties{ApprovalID: asked.ID, AgentID: asked.AgentID, CallID: asked.CallID, Subject: subject},
		Question: asked.Question, Details: asked.Details, Action: asked.Action, Mutates: asked.Mutates, LoweredBy: asked.LoweredBy,
		Risk: asked.Risk, Reason: backup.Warn(a.Warning, asked.Reason), ApproverGroups: asked.ApproverGroups, OverBudget: asked.OverBudget,
		ExpiresAt: now.Add(asked.ExpiresAt.Sub(asked.RequestedAt)),
	}}
}

// ReleaseHeld lets a held action go on, unless it is erased. If it has ended under the hold, that frees its once.
func (a Action) ReleaseHeld() []event.Fact {
	if !a.Held || a.Erased {
		return nil
	}
	return []event.Fact{backup.Released{Work: a.work()}}
}

// CancelHeld keeps a held action from ever running. It then counts as rejected, since a rerun asks again for what was only withdrawn.
func (a Action) CancelHeld() ([]event.Fact, error) {
	switch {
	case a.Status == StatusRejected:
		return nil, nil
	case !a.Held:
		return nil, fault.AlreadyDecided.New("the action %s is not held", a.ID)
	case a.Status.MayHaveActed():
		return nil, fault.AlreadyBegun.New("the action %s was begun before the backup; resolve it once it is in doubt", a.ID)
	default:
		return append(a.Approval.Withdraw(), Withdrawn{a.about(), Restored}, backup.Cancelled{Work: a.work()}), nil
	}
}

// CheckHold refuses to let a held action run.
func (a Action) CheckHold() error {
	if a.Held {
		return fault.Held.New("the action %s may have run before the mesh was restored, and is held until an admin releases it", a.ID)
	}
	return nil
}

// happenedAfterBackup records the try that a restore has lost, on a person's word.
func (a Action) happenedAfterBackup(r Resolution) []event.Fact {
	if r.Result == nil {
		r.Result = codec.Raw("null")
	}
	try := a.Try + 1
	return append([]event.Fact{
		Begun{About: a.about(), Try: try, IdempotencyKey: a.providerKey(), PolicyVersion: a.Verdict.PolicyVersion},
		Interrupted{About: a.about(), Try: try},
		Resolved{a.about(), try, true, r.Result, r.Comment},
	}, a.Approval.Withdraw()...)
}

func (a Action) work() backup.Work { return backup.Work{Kind: backup.Action, ID: a.ID} }

func (a Action) afterRestore(fact event.Fact) Action {
	switch fact := fact.(type) {
	case backup.Held:
		a.Held = a.Exists()
		a.Warning = backup.Warning(fact.BackupAt)
		a.unwarned = a.Approval.Status == approval.StatusPending && a.Approval.ExpiresAt.After(fact.BackupAt)
	case backup.Released:
		a.Held = false
	case backup.Cancelled:
		a.Status = StatusRejected
		a.Reason = "it was cancelled after a restore"
	case approval.Requested:
		a.unwarned = false
		if warning := backup.WarningIn(fact.Reason); warning != "" {
			a.Warning = warning
		}
	}
	return a
}
