package access_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/parley/parley/domain/access"
)

// The values were computed with Python's hmac module. If they change, every
// stored mesh stops opening and every token stops working.
func TestTokensAndFingerprintsNeverChange(t *testing.T) {
	key, err := access.ParseMasterKey(strings.Repeat("01", 32))
	require.NoError(t, err)
	assert.Equal(t, "df897d7776b8b5919c8de4131b205cf1", key.Fingerprint())
	assert.Equal(t, "parley_abc_c0290aafc0cdcc77a765ba58df5466bbf1ab21049aad87cd", key.Token("abc"))
}

func TestOnlyTheKeysOwnTokensAreGenuine(t *testing.T) {
	key, err := access.ParseMasterKey(strings.Repeat("01", 32))
	require.NoError(t, err)
	other, err := access.ParseMasterKey(strings.Repeat("02", 32))
	require.NoError(t, err)

	id, genuine := key.Credential(key.Token("abc"))
	assert.True(t, genuine)
	assert.Equal(t, "abc", id)
	for _, token := range []string{"", "abc", "parley_abc_", other.Token("abc"), strings.Replace(key.Token("abc"), "abc", "abd", 1)} {
		_, genuine := key.Credential(token)
		assert.False(t, genuine, token)
	}
}
