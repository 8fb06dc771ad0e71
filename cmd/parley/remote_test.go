package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/parley/parley/adapters/datadir"
)

func TestTheLocalAdminTokenGoesOnlyToThisMachine(t *testing.T) {
	t.Setenv("PARLEY_ADMIN_TOKEN", "")
	r := &remote{data: t.TempDir()}
	require.NoError(t, datadir.Dir(r.data).SaveAdminToken("secret"))
	for _, host := range []string{"localhost", "127.0.0.1", "::1"} {
		token, err := r.localToken(host)
		require.NoError(t, err)
		assert.Equal(t, "secret", token)
	}
	_, err := r.localToken("parley.example")
	require.ErrorContains(t, err, "set PARLEY_TOKEN")
}
