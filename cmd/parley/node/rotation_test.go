package node

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/parley/parley/adapters/datadir"
	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/control"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/handlers/command"
	"github.com/parley/parley/handlers/rotation"
)

// startFrom starts a node as serve does, with the keys of a data folder.
func startFrom(t *testing.T, log command.Store, data datadir.Dir) *testNode {
	n := startNode(t, log, tempViews(t), func(p *parts) {
		var err error
		p.config.Data = data
		p.masterKey, err = masterKeyFor(t.Context(), p.config, log)
		require.NoError(t, err)
	})
	require.NoError(t, n.saveAdminToken(t.Context()))
	return n
}

func (n *testNode) masterKeys() rotation.MasterKeyStatus {
	status, err := n.rotation.Status(n.t.Context(), admin)
	require.NoError(n.t, err)
	return status
}

func TestARotationThatIsCutShortBeforeAnyAppendLosesNothing(t *testing.T) {
	t.Parallel()
	for cutBefore, generation := range map[string]int{
		"parley.master_key.rotated.v1": 1, "parley.master_key.adopted.v1": 2, "parley.key.renewed.v1": 2,
		"parley.token.revoked.v1": 2, "parley.master_key.rotation_finished.v1": 2,
	} {
		t.Run(cutBefore, func(t *testing.T) {
			log, data := newLog(t), datadir.Dir(t.TempDir())
			n := startFrom(t, log, data)
			agent, sealed := n.register("ann"), n.masterKey.Seal("secret")
			var cut atomic.Bool
			log.beforeAppend.Store(new(func(e event.Event) error {
				if e.Type == cutBefore {
					cut.Store(true)
				}
				if cut.Load() {
					return errDown
				}
				return nil
			}))
			stopReactors := n.runReactors()
			_, _ = n.rotation.Rotate(t.Context(), admin, rotation.RotationRequest{Retire: true}) // The answer depends on the cut.
			eventually(t, cut.Load)
			stopReactors()
			n.stop()
			log.beforeAppend.Store(nil)

			n = startFrom(t, log, data)
			n.runReactors()
			eventually(t, func() bool { return n.masterKeys().Finished })
			require.Len(t, n.masterKeys().Keys, generation)
			opened, err := n.masterKey.Open(sealed)
			require.NoError(t, err)
			assert.Equal(t, "secret", opened)
			token, err := data.AdminToken()
			require.NoError(t, err)
			_, err = n.directory.Authenticate(t.Context(), token)
			require.NoError(t, err, "the operator is locked out")
			eventually(t, func() bool {
				held, _ := n.directory.Last().Agents.Token(agent.Credential)
				return held.RevokedAt.IsZero() == (generation == 1)
			})

			left, err := data.MasterKeys()
			require.NoError(t, err)
			_, err = n.rotation.Rotate(t.Context(), admin, rotation.RotationRequest{})
			require.NoError(t, err)
			for line := range strings.Lines(left) {
				key, err := access.ParseMasterKey(line)
				require.NoError(t, err)
				assert.NotEqual(t, key.Fingerprint(), n.masterKey.Fingerprint(), "a key that was left in the file may have leaked with it")
			}
		})
	}
}

func TestARotationIsFinishedOnlyOnceEveryResealerHasSucceeded(t *testing.T) {
	t.Parallel()
	log := newLog(t)
	n := startFrom(t, log, datadir.Dir(t.TempDir()))
	var (
		mended   atomic.Bool
		resealed atomic.Value
	)
	n.resealers = append(n.resealers, func(context.Context) error {
		if !mended.Load() {
			return errors.New("the pools are away")
		}
		resealed.Store(n.masterKey.Fingerprint())
		return nil
	})
	n.runReactors()
	// The node must move to the key even if it never hears that the log has it.
	loseRotationsReply := func(e event.Event) error { //nolint:unparam // The hook's type has the error.
		log.loseReply.Store(access.RotationStreams.Has(e.Stream))
		return nil
	}
	log.beforeAppend.Store(&loseRotationsReply)
	_, _ = n.rotation.Rotate(t.Context(), admin, rotation.RotationRequest{}) // Its outcome is unknown.
	eventually(t, func() bool { return n.masterKeys().Failure == "the pools are away" })
	_, err := n.rotation.Retire(t.Context(), admin)
	require.ErrorIs(t, err, fault.RotationRefused)

	mended.Store(true)
	eventually(t, func() bool { return n.masterKeys().Finished })
	change, err := n.rotation.Retire(t.Context(), admin)
	require.NoError(t, err)
	assert.Equal(t, []any{control.Retired, resealed.Load()}, []any{change.Keys[0].Status, change.Keys[1].Fingerprint})
}
