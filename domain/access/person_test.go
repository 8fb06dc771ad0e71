package access

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/parley/parley/domain/domaintest"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
)

var (
	dana     = Person{Identity: Identity{"https://id.example", "u-1"}, Name: "Dana", Role: Admin}
	danasKey = KeyIssued{KeyID: "k", Name: "Dana", Role: Admin, Identity: dana.Identity}
)

func TestAPersonHasOneKey(t *testing.T) {
	admit := func(r Keyring) ([]event.Fact, error) { return r.Admit(dana, "new", domaintest.Epoch) }
	issued := domaintest.Facts(KeyIssued{KeyID: "new", Name: "Dana", Role: Admin, Identity: dana.Identity})
	namesake := KeyIssued{KeyID: "k", Name: "Dana", Role: Admin, Identity: Identity{"https://other.example", "u-1"}}
	expired := domaintest.Facts(danasKey, KeyShortened{"k", domaintest.Epoch})
	domaintest.Run(t, []domaintest.Scenario[Keyring]{
		{Name: "at first", When: admit, Then: issued},
		{Name: "again", Given: domaintest.Facts(danasKey), When: admit},
		{Name: "the same subject at another issuer", Given: domaintest.Facts(namesake), When: admit, Then: issued},
		{Name: "after an expiry", Given: expired, When: admit, Then: issued},
		{Name: "after any of their keys was revoked", Given: domaintest.With(expired, issued[0], KeyRevoked{"k"}), When: admit, Refused: fault.TokenRevoked},
	})
}

func TestRenamingOneselfStoresAnEventADay(t *testing.T) {
	key, _ := domaintest.Fold[Keyring](danasKey, KeyUpdated{KeyID: "k", Name: "D", Role: Admin}).Key("k")
	assert.Empty(t, key.Update(dana, domaintest.Epoch.Add(time.Hour)))
	assert.Equal(t, domaintest.Facts(KeyUpdated{KeyID: "k", Name: "Dana", Role: Admin}), key.Update(dana, domaintest.Epoch.Add(renameInterval)))
	assert.Equal(t, domaintest.Facts(KeyUpdated{KeyID: "k", Name: "D", Role: Auditor}), key.Update(Person{Role: Auditor}, domaintest.Epoch))
}

func TestAPersonsKeyGivesNothingByItself(t *testing.T) {
	keys := Keyring{}.Evolve(event.Event{Fact: danasKey, Stamp: event.Stamp{Actor: event.System}})
	_, isTheServers := keys.Bootstrap(domaintest.Epoch)
	assert.False(t, isTheServers)
	key, _ := keys.Key("k")
	holder, err := key.Principal(domaintest.Epoch)
	require.NoError(t, err)
	assert.Empty(t, holder.Role)
}

func TestOnlyALoginsTokenOpensItsSecrets(t *testing.T) {
	token := NewLoginToken("one")
	sealed, err := token.Seal("refresh")
	require.NoError(t, err)
	opened, err := token.Open(sealed)
	require.NoError(t, err)
	assert.Equal(t, "refresh", opened)
	for _, other := range []LoginToken{NewLoginToken("two"), LoginToken(token.LoginID())} {
		_, err = other.Open(sealed)
		require.Error(t, err)
	}
}
