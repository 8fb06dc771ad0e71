package call

import (
	"time"

	"github.com/parley/parley/domain/backup"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/function"
)

const (
	// CodeRestored is that of the failure with which a restore ends an attempt.
	CodeRestored = "restored"
	// lostAttempts is how many numbers a call skips after a restore. Say that the backup has attempt 1, and that a
	// worker then claimed attempt 2 and is still at it. If the restored mesh offered attempt 2, two workers would hold it.
	lostAttempts = 100
	// holdBatch keeps one append well inside EventStoreDB's default limit.
	holdBatch = 400
)

// restoreHold is what a held call remembers for its release.
type restoreHold struct {
	// retryAt is the end of the delay, the sleep or the back-off that it was in, and asleep says that it was no back-off.
	retryAt time.Time
	asleep  bool
	// stuck says that a rerun could do nothing until a person answers.
	stuck bool
}

// Held reports whether a restore holds the call. One that has ended under the hold cannot be retried or replayed.
func (c Call) Held() bool { return c.restored != nil }

// HoldOpen holds the open calls after a restore, a batch at a time. It ends their attempts and stops their timeouts.
func (t Tree) HoldOpen(backupAt time.Time) (facts []event.Fact) {
	failure := function.Failure{Code: CodeRestored, Message: backup.Warning(backupAt), Retryable: true}
	for c := range t.calls.Under("") {
		if len(facts) >= holdBatch {
			break
		}
		if c.Held() || t.Ended(c.ID) {
			continue
		}
		about := About{c.ID}
		facts = append(facts,
			backup.Held{Work: c.work(), BackupAt: backupAt},
			Interrupted{About: about, Attempt: c.Attempt, Error: failure},
			Blocked{About: about, Reason: ReasonRestored},
			Rescheduled{About: about},
		)
	}
	return facts
}

// HeldFromTheStart adds a hold to the facts that make a root, if there are any.
func (t Tree) HeldFromTheStart(making []event.Fact, backupAt, now time.Time) []event.Fact {
	if len(making) == 0 {
		return nil
	}
	return append(making, t.after(now, making).HoldOpen(backupAt)...)
}

// ReleaseHeld lets a held call go on, with what was left of its timeout at the time of the backup. An erased one stays held.
func (t Tree) ReleaseHeld(id string, now time.Time) []event.Fact {
	c := t.Call(id)
	if !c.Held() || t.erased {
		return nil
	}
	released := backup.Released{Work: c.work()}
	if !c.Status.Open() {
		return []event.Fact{released}
	}
	was := *c.restored
	c.restored = nil
	resumed := Resumed{About: About{id}}
	_, resumed.Reason = c.waits()
	switch {
	case was.asleep && was.retryAt.After(now):
		failure := function.Failure{Code: CodeRestored, Message: "the call waits for its time again", Retryable: true}
		return t.withTimeouts(now, released, resumed, Interrupted{About{id}, c.Attempt, failure, false, was.retryAt, true})
	case !was.stuck || resumed.Reason == "":
		resumed.RetryAt = event.Later(now, was.retryAt)
	}
	return t.withTimeouts(now, released, resumed)
}

func (c Call) work() backup.Work { return backup.Work{Kind: backup.Call, ID: c.ID} }

func (c *Call) noteHeld(fact backup.Held) {
	c.restored = &restoreHold{
		retryAt: c.RetryAt,
		asleep:  c.QueuedFor == QueuedForSleep || c.QueuedFor == QueuedForDelay,
		stuck:   c.parked && c.QueuedFor == "" || c.Underway() && c.interruption(function.Failure{}, false, fact.BackupAt).RetryAt.IsZero(),
	}
	c.Warning = backup.Warning(fact.BackupAt)
	c.skipped = lostAttempts
	// The time since the backup does not count against the timeout.
	if !c.Deadline.IsZero() {
		c.remaining = c.Deadline.Sub(event.Later(event.Later(fact.BackupAt, c.CreatedAt), c.timedFrom))
		c.Deadline = time.Time{}
	}
}

// noteAnswerWhileHeld has the call run as soon as it is released, as it would have now but for the hold.
func (c *Call) noteAnswerWhileHeld() {
	if c.Held() && (c.restored.stuck || c.restored.asleep) {
		c.restored = &restoreHold{}
	}
}

// errHeldBack refuses a successor of a held call. A person cancels a held call when they find that its work has been done.
func errHeldBack(c Call) error {
	return fault.CallEnded.New("the call %s was open at a restore and may have run; an admin must release it before it runs again", c.ID)
}

// callIn returns the id of the call that a fact is about.
func callIn(fact event.Fact) (id string, found bool) {
	switch fact := fact.(type) {
	case interface{ about() string }:
		return fact.about(), true
	case backup.Held:
		return fact.ID, true
	case backup.Released:
		return fact.ID, true
	default:
		return "", false
	}
}
