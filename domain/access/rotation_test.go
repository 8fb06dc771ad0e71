package access_test

import (
	"encoding/hex"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/fault"
)

var one, two, three = strings.Repeat("01", 32), strings.Repeat("02", 32), strings.Repeat("03", 32)

func parse(t testing.TB, text string) access.MasterKey {
	key, err := access.ParseMasterKey(text)
	require.NoError(t, err)
	return key
}

// rotate moves a key to its first spare.
func rotate(t *testing.T, key access.MasterKey, before access.Rotations) access.Rotations {
	next, err := key.RotateTo(key.Spares()[0])
	require.NoError(t, err)
	after := append(before, access.Rotation{Rotated: next}) //nolint:gocritic // No caller uses the list before again.
	require.NoError(t, key.Follow(key.FirstFingerprint(), after))
	return after
}

func TestTheNewestKeyAloneOpensAllAndNoOlderKeyOpensAnythingNew(t *testing.T) {
	key := parse(t, one+","+two+","+three)
	origin, first, token := key.Fingerprint(), key.Seal("first"), key.Token("abc")
	name, agent, blinded := key.StableName("errand"), key.AgentKey("m", "ann"), key.Blind("password")
	fixed, _ := key.Only(origin)
	rotations := rotate(t, key, nil)
	assert.Equal(t, parse(t, one).SignCache("backup", nil), fixed.SignCache("backup", nil))
	second := key.Seal("second")
	rotations = rotate(t, key, rotations)
	third := key.Seal("third")

	newest := parse(t, three)
	require.NoError(t, newest.Follow(origin, rotations))
	for want, sealed := range map[string]access.Sealed{"first": first, "second": second, "third": third} {
		opened, err := newest.Open(sealed)
		require.NoError(t, err)
		assert.Equal(t, want, opened)
	}
	assert.Equal(t, []any{3, token, name, agent}, []any{newest.Generation(), newest.Token("abc"), newest.StableName("errand"), newest.AgentKey("m", "ann")})
	assert.NotEqual(t, blinded, newest.Blind("password"), "the first key could test guesses at a later password")
	assert.Equal(t, blinded, newest.Reblind("password", blinded))
	assert.Equal(t, newest.Blind("other"), newest.Reblind("other", blinded))
	_, err := newest.Open(rotations[1].Previous)
	require.Error(t, err, "a master key is not a secret like any other")

	older := parse(t, one+"\n"+two)
	err = older.Follow(origin, rotations)
	require.ErrorIs(t, err, access.ErrMissingKey)
	require.ErrorContains(t, err, "has only an earlier key")
	_, err = older.Open(third)
	require.ErrorIs(t, err, access.ErrMissingKey)
	require.ErrorContains(t, parse(t, strings.Repeat("04", 32)).Follow(origin, rotations), "a key that this mesh never had")

	require.NoError(t, newest.Follow(origin, rotations[:1]))
	assert.Equal(t, 3, newest.Generation(), "a stale reading of the log takes nobody back")
	_, err = key.RotateTo(origin)
	require.ErrorIs(t, err, fault.RotationRefused, "a key is used once")
}

func TestATokenIsGenuineOnlyUnderTheKeyThatItsIDNames(t *testing.T) {
	key, behind := parse(t, one+" "+two), parse(t, one+" "+two)
	rotate(t, key, nil)
	issued := key.NewCredential("abc")
	assert.Equal(t, access.Credential{ID: "abc-2", MasterKey: key.Fingerprint()}, issued)
	for _, id := range []string{issued.ID, access.RenewalID("abc", 2)} {
		for _, node := range []access.MasterKey{key, behind} {
			_, genuine := node.Credential(key.Token(id))
			assert.True(t, genuine)
		}
		// This mesh has the same two keys in the other order, so its second is the first one here.
		reversed := parse(t, two+" "+one)
		rotate(t, reversed, nil)
		_, genuine := key.Credential(reversed.Token(id))
		assert.False(t, genuine)
	}
	assert.Empty(t, key.Token("abc-3"))
}

func TestWhatARetiredKeySealedForCallersEnds(t *testing.T) {
	key, now := parse(t, one+" "+two), time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC)
	pass, err := key.Issue(access.Pass{ExpiresAt: now.Add(time.Hour)})
	require.NoError(t, err)
	output, err := key.IssueOutputToken(access.OutputGrant{ExpiresAt: now.Add(time.Hour)})
	require.NoError(t, err)
	signature := key.Blind("login")
	accepted := func() []bool {
		_, redeemed := key.Redeem(pass, now)
		_, err := key.OpenOutputToken(output, now)
		return []bool{redeemed, err == nil, key.Signed("login", signature)}
	}
	rotate(t, key, nil)
	assert.Equal(t, []bool{true, true, true}, accepted())
	key.Retire(1)
	assert.Equal(t, []bool{false, false, false}, accepted())
}

func TestAKeyThatWasNeverUsedVouchesForNothing(t *testing.T) {
	assert.False(t, parse(t, one+" "+two).Signed("login", parse(t, two).Blind("login")))
}

func TestAKeyThatParleyMadeIsNoSpare(t *testing.T) {
	made, err := hex.DecodeString(two)
	require.NoError(t, err)
	key := parse(t, one+" # the first\r\n\r\n"+access.MadeKeyLine(made)+"\r\n"+three+","+three)
	assert.Equal(t, []string{parse(t, three).Fingerprint()}, key.Spares())
}

func TestTheNextKeyIsOneThatEveryNodeHas(t *testing.T) {
	node := func(name string, spares ...string) access.Present { return access.Present{Node: name, Spares: spares} }
	next, err := access.Roll{node("a", "y"), node("b", "y", "x")}.NextKey()
	require.NoError(t, err)
	assert.Equal(t, "y", next)
	_, err = access.Roll{node("a", "x", "y")}.NextKey()
	require.ErrorContains(t, err, "several unused master keys: x, y")
	next, err = access.Roll{node("a"), node("b")}.NextKey()
	require.NoError(t, err)
	assert.Empty(t, next)
	_, err = access.Roll{node("a"), node("b", "x"), node("c", "y")}.NextKey()
	require.ErrorContains(t, err, "the node b has the new master key x, but these do not: a, c")
}

// A list is refused without quoting it, or else each key in it is a spare or the first.
func FuzzParseMasterKey(f *testing.F) {
	for _, text := range []string{"", one, one + "," + two, one + "\r\n# note\r\n" + two + " # next", one + ",", one + two, one + "," + two[1:], "#" + one} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		key, err := access.ParseMasterKey(text)
		if err != nil {
			require.Regexp(t, `^a master key must be 64 hex digits, and (there is none|key number \d+ is not)$`, err.Error())
			return
		}
		require.NotContains(t, key.Spares(), key.Fingerprint())
		require.Equal(t, key.Fingerprint(), parse(t, text+"\n"+three).Fingerprint())
	})
}
