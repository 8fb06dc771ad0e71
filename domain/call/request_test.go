package call

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/parley/parley/domain/access"
	spec "github.com/parley/parley/domain/domaintest"
	"github.com/parley/parley/domain/fault"
)

func TestAChildCannotRaiseConsent(t *testing.T) {
	// request makes a call of a function that needs some consent, and returns the tree with it.
	request := func(tree Tree, by access.Principal, r Request, needs access.Consent) (Tree, error) {
		r.Target = "a.f"
		order, err := r.Check(100)
		require.NoError(t, err)
		order.Declared.Consent = needs
		placement, err := tree.Request(by, root, order, limits, spec.Epoch)
		return tree.after(spec.Epoch, placement.Facts), err
	}
	reading, err := request(Tree{}, admin, Request{Consent: access.ConsentRead}, "")
	require.NoError(t, err)

	_, err = request(reading, agent, Request{Parent: root, Consent: access.ConsentExecute}, "")
	spec.RequireRefusal(t, err, fault.ConsentExceeded, "consent")
	_, err = request(reading, agent, Request{Parent: root}, access.ConsentAdmin)
	spec.RequireRefusal(t, err, fault.ConsentExceeded, "consent")
	tree, err := request(reading, agent, Request{Parent: root}, "")
	require.NoError(t, err)
	assert.Equal(t, access.ConsentRead, tree.Call(root+".1").Consent)

	// Only an admin can give a root the consent admin.
	_, err = request(Tree{}, agent, Request{Consent: access.ConsentAdmin}, access.ConsentAdmin)
	spec.RequireRefusal(t, err, fault.ConsentExceeded, "consent")
	tree, err = request(Tree{}, admin, Request{Consent: access.ConsentAdmin}, access.ConsentAdmin)
	require.NoError(t, err)
	assert.Equal(t, access.ConsentAdmin, tree.Call(root).Consent)
}
