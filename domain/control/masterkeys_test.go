package control_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/control"
	spec "github.com/parley/parley/domain/domaintest"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/mesh"
)

var (
	beforeRotation = spec.Facts(access.KeyIssued{KeyID: "root", Role: access.Admin}, access.KeyIssued{KeyID: "ops", Role: access.Enroller},
		registered("alice"), newToken)
	adopted  = spec.With(beforeRotation, control.MasterKeyAdopted{Generation: 2})
	finished = spec.With(adopted, control.RotationFinished{Generation: 2})

	rootRenewed  = control.KeyRenewed{KeyID: "root", Generation: 2}
	firstRetired = control.MasterKeyRetired{Generation: 1}
)

func TestRotationAndRetirement(t *testing.T) {
	adopt := func(retires bool) decision {
		return func(s control.State) ([]event.Fact, error) {
			return s.Adopt(access.Rotations{{Rotated: access.Rotated{Generation: 2, Retire: retires}, By: admin.Actor}}), nil
		}
	}
	retire := func(by access.Principal) decision {
		return func(s control.State) ([]event.Fact, error) { return s.Retire(by) }
	}
	renew := func(id string) decision {
		return func(s control.State) ([]event.Fact, error) { return s.Renew(admin, id, spec.Epoch) }
	}
	issue := func(s control.State) ([]event.Fact, error) { return nil, s.CheckIssued(spec.Facts(newToken)) }
	spec.Run(t, []scenario{
		{Name: "a rotation is adopted", Given: beforeRotation, When: adopt(false), Then: spec.Facts(control.MasterKeyAdopted{Generation: 2})},
		{Name: "and only once", Given: adopted, When: adopt(true)},
		{Name: "after a leak the tokens end in the same append", Given: beforeRotation, When: adopt(true),
			Then: spec.Facts(control.MasterKeyAdopted{Generation: 2}, rootRenewed, firstRetired)},
		{Name: "the only key is not retired", Given: beforeRotation, When: retire(admin), Refused: fault.RotationRefused},
		{Name: "nor one whose rotation is under way", Given: adopted, When: retire(admin), Refused: fault.RotationRefused},
		{Name: "whoever retires a key keeps a token", Given: finished, When: retire(admin), Then: spec.Facts(rootRenewed, firstRetired)},
		{Name: "an agent would keep none", Given: finished, When: retire(alice), Refused: fault.Forbidden},
		{Name: "a key is retired once", Given: spec.With(finished, firstRetired), When: retire(admin)},
		{Name: "a key is renewed even after a retirement", Given: spec.With(finished, firstRetired), When: renew("ops"),
			Then: spec.Facts(control.KeyRenewed{KeyID: "ops", Generation: 2})},
		{Name: "but not to show a token that was shown once", Given: beforeRotation, When: renew("ops"), Refused: fault.InvalidField, Field: "id"},
		{Name: "nor if it is revoked", Given: spec.With(adopted, access.KeyRevoked{KeyID: "ops"}), When: renew("ops"), Refused: fault.InvalidField, Field: "id"},
		{Name: "no token is issued under a retired key", Given: spec.With(finished, firstRetired), When: issue, Refused: fault.Unavailable},
	})
}

func TestARetirementEndsExactlyTheTokensThatItLists(t *testing.T) {
	given := spec.With(finished, rootRenewed, access.KeyIssued{KeyID: "new-2", Role: access.Admin}, mesh.TokenIssued{AgentID: "alice", TokenID: "t-2"})
	before, after := spec.Fold[control.State](given...), spec.Fold[control.State](spec.With(given, firstRetired)...)
	ids := func(tokens control.TokenList) (ids []string) {
		for _, token := range tokens.Items {
			ids = append(ids, token.ID)
		}
		return ids
	}
	assert.Equal(t, before.WorkingTokens(1, 1, spec.Epoch), after.MasterKeys.Ended)
	require.Equal(t, []string{"ops", "root", "t9"}, ids(after.MasterKeys.Ended))
	require.Equal(t, []string{"new-2", "root.2", "t-2"}, ids(after.WorkingTokens(1, 2, spec.Epoch)))

	for _, id := range ids(before.WorkingTokens(1, 2, spec.Epoch)) {
		connected, err := before.Confirm(access.Principal{Credential: id}, spec.Epoch)
		require.NoError(t, err)
		if _, err = after.Confirm(connected, spec.Epoch); access.GenerationOf(id) == 1 {
			require.ErrorIs(t, err, fault.TokenRevoked, id)
		} else {
			require.NoError(t, err, id)
		}
	}
	// The first master key makes the MAC of each of these but the last, which nobody has renewed.
	for _, id := range []string{"new-2.1", "new-2.0", "new-2.x", "root.2-1", "root.2.1", "t-2.1", "ops.2"} {
		_, err := after.Confirm(access.Principal{Credential: id}, spec.Epoch)
		require.Error(t, err, id)
	}
	inSlack, err := after.Confirm(access.Principal{Credential: "ops", Tokenless: true}, spec.Epoch)
	require.NoError(t, err)
	_, err = after.Confirm(inSlack, spec.Epoch)
	require.NoError(t, err)
}

func TestManyRetiredTokensAreRevokedInBatches(t *testing.T) {
	given := spec.With(finished, mesh.TokenIssued{AgentID: "alice", TokenID: "kept-2"})
	for i := range control.RevocationBatch {
		given = append(given, mesh.TokenIssued{AgentID: "alice", TokenID: fmt.Sprint("old", i)})
	}
	given = append(given, firstRetired)
	first := spec.Fold[control.State](given...).RevokeRetired()
	assert.Len(t, first, control.RevocationBatch)
	assert.Equal(t, spec.Facts(mesh.TokenRevoked{AgentID: "alice", TokenID: "t9"}), spec.Fold[control.State](spec.With(given, first...)...).RevokeRetired())
}
