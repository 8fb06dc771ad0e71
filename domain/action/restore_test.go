package action

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/parley/parley/domain/approval"
	"github.com/parley/parley/domain/backup"
	spec "github.com/parley/parley/domain/domaintest"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/guard"
)

var (
	heldWork      = backup.Work{Kind: backup.Action, ID: "a1"}
	heldByRestore = backup.Held{Work: heldWork, BackupAt: spec.Epoch}
)

func TestARestoreHoldsWhatCouldStillBeBegun(t *testing.T) {
	holding := func(a Action) ([]event.Fact, error) { return a.HoldOpen(spec.Epoch), nil }
	beginning := func(a Action) ([]event.Fact, error) {
		return a.Begin(under(allow), Start{ActionHash: hash}, spec.Epoch)
	}
	held := spec.Facts(heldByRestore)
	spec.Run(t, []spec.Scenario[Action]{
		{Name: "one that waits", Given: waiting, When: holding, Then: held},
		{Name: "one that is approved", Given: approved, When: holding, Then: held},
		{Name: "one that has failed", Given: with(allowed, begun(1), Failed{About: about, Try: 1}), When: holding, Then: held},
		{Name: "one in doubt", Given: doubtful, When: holding, Then: held},
		{Name: "not one that has succeeded", Given: with(allowed, begun(1), Succeeded{About: about, Try: 1}), When: holding},
		{Name: "nor an old allow of an agent that reports nothing", Given: spec.Facts(decided(allow, guard.Terms{})),
			When: func(a Action) ([]event.Fact, error) { return a.HoldOpen(expires), nil }},
		{Name: "and none twice", Given: with(allowed, heldByRestore), When: holding},
		{Name: "it is not begun", Given: with(allowed, heldByRestore), When: beginning, Refused: fault.Held},
		{Name: "even if it is idempotent", Given: with(idempotent, begun(1), Interrupted{about, 1, nil}, heldByRestore), When: beginning, Refused: fault.Held},
		{Name: "its approval is not spent", Given: with(approved, heldByRestore), Refused: fault.Held,
			When: func(a Action) ([]event.Fact, error) {
				return a.Consume(under(finance), approval.Intent{ActionHash: hash}, spec.Epoch)
			}},
		{Name: "one that was begun is resolved, not cancelled", Given: with(doubtful, heldByRestore), When: Action.CancelHeld, Refused: fault.AlreadyBegun},
	})
}

func TestAPendingApprovalIsAskedForAgainWithTheWarningAndItsTime(t *testing.T) {
	later := expires.Add(24 * time.Hour)
	facts := spec.Fold[Action](with(waiting, heldByRestore)...).Advance(Circumstances{}, later)
	again := waiting[1].(approval.Requested)
	again.Reason, again.ExpiresAt = backup.Warning(spec.Epoch), later.Add(time.Hour)
	require.Equal(t, spec.Facts(again), facts)
	assert.Empty(t, spec.Fold[Action](with(waiting, heldByRestore, again)...).Advance(Circumstances{}, later))
}

func TestTheOnceOfAHeldActionIsFreedOnlyByARelease(t *testing.T) {
	holder, asker := Holder{ActionID: "a1", ActionHash: hash, AgentID: "bot"}, Holder{ActionID: "a2", ActionHash: "other words", AgentID: "bot"}
	expired := with(approved, heldByRestore, approval.Expired{Parties: parties})
	for _, given := range [][]event.Fact{with(allowed, heldByRestore), expired, with(allowed, heldByRestore, Withdrawn{about, CallEnded})} {
		_, err := holder.Meet(asker, spec.Fold[Action](given...), false)
		spec.RequireRefusal(t, err, fault.OnceTaken, "once")
	}
	move, err := holder.Meet(asker, spec.Fold[Action](with(expired, backup.Released{Work: heldWork})...), false)
	require.NoError(t, err)
	assert.Equal(t, Take, move)
}
