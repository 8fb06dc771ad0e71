package call

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/approval"
	spec "github.com/parley/parley/domain/domaintest"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
)

var (
	backupTime  = spec.Epoch.Add(20 * time.Minute)
	restoreTime = spec.Epoch.Add(24 * time.Hour)
	releaseTime = spec.Epoch.Add(48 * time.Hour)
)

func restoredFrom(t *testing.T, given []event.Fact) Tree {
	tree := spec.Fold[Tree](given...)
	tree = tree.after(restoreTime, tree.HoldOpen(backupTime))
	require.Empty(t, tree.HoldOpen(backupTime), "a second pass holds nothing more")
	return tree
}

func (t Tree) releasing(id string) Tree { return t.after(releaseTime, t.ReleaseHeld(id, releaseTime)) }

func TestAHeldCallStandsStillAndGoesOnWithWhatWasLeftOfItsTimeout(t *testing.T) {
	tree := restoredFrom(t, started)
	assert.Equal(t, ReasonRestored, tree.Call(root).Reason)
	assert.False(t, tree.Call(root).RetryDue(releaseTime))
	assert.Empty(t, tree.Advance(root, time.Hour, releaseTime))
	_, err := tree.Report(agent, root, Report{Attempt: 1, Result: []byte("1")}, restoreTime)
	spec.RequireRefusal(t, err, fault.StaleAttempt, "")
	spec.RequireRefusal(t, tree.Fence(agent, root, 0), fault.StaleAttempt, "")

	tree = tree.releasing(root)
	c := tree.Call(root)
	assert.Equal(t, []any{StatusQueued, releaseTime, releaseTime.Add(40 * time.Minute)}, []any{c.Status, c.RetryAt, c.Deadline})
	assert.Empty(t, tree.ReleaseHeld(root, releaseTime))
	tree = tree.after(releaseTime, tree.Offer(root, Requested{About: at}, Holder{Agent: "a"}, releaseTime))
	assert.Equal(t, 2+lostAttempts, tree.Call(root).Attempt)
	assert.Zero(t, tree.Call(root).failures)
}

func TestAReleasedCallWaitsForWhatItWaitedFor(t *testing.T) {
	asleep := restoredFrom(t, plus(plus(started, napping...), Interrupted{at, 1, given, false, nextWeek, true})).releasing(root).Call(root)
	assert.Equal(t, []any{QueuedForSleep, nextWeek, nextWeek.Add(time.Hour)}, []any{asleep.QueuedFor, asleep.RetryAt, asleep.Deadline})

	asking := restoredFrom(t, plus(started, Paused{About: at, Approval: approval.Requested{Parties: approval.Parties{ApprovalID: "q"}}}, Rescheduled{About: at}))
	unanswered := asking.releasing(root).Call(root)
	assert.Equal(t, []any{ReasonQuestion, time.Time{}, time.Time{}}, []any{unanswered.Reason, unanswered.RetryAt, unanswered.Deadline})

	answered := asking.after(restoreTime, asking.Resume(root, "q", approval.StatusApproved, restoreTime))
	assert.Equal(t, []any{ReasonRestored, time.Time{}}, []any{answered.Call(root).Reason, answered.Call(root).RetryAt})
	assert.True(t, answered.releasing(root).Call(root).RetryDue(releaseTime))
}

func TestAParentsTimeoutWaitsForItsHeldChild(t *testing.T) {
	child := root + ".1"
	tree := restoredFrom(t, plus(started, Requested{About: About{child}, Parent: root, AgentID: "a", Attempt: 1, Deadline: spec.Epoch.Add(time.Hour)})).releasing(root)
	assert.Zero(t, tree.Call(root).Deadline)
	assert.Equal(t, releaseTime.Add(40*time.Minute), tree.releasing(child).Call(root).Deadline)
}

func TestACallThatWasCancelledUnderTheHoldIsRetriedOnlyAfterARelease(t *testing.T) {
	admin := access.Principal{Actor: "key:k", Role: access.Admin}
	tree := restoredFrom(t, started)
	cancelled, err := tree.Cancel(admin, root, Cancellation{}, restoreTime)
	require.NoError(t, err)
	tree = tree.after(restoreTime, cancelled)
	limits := Limits{Depth: 10, Size: 10}
	_, err = tree.Retry(admin, root, Requested{}, WebhookSet{}, limits, releaseTime)
	spec.RequireRefusal(t, err, fault.CallEnded, "")

	tree = tree.releasing(root)
	retried, err := tree.Retry(admin, root, Requested{}, WebhookSet{}, limits, releaseTime)
	require.NoError(t, err)
	assert.Contains(t, tree.after(releaseTime, retried).Latest(root).Warning, "may have run already")
}
