package mesh_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/parley/parley/domain/access"
	spec "github.com/parley/parley/domain/domaintest"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/mesh"
)

var alice = access.Principal{Actor: "agent:alice"}

func TestALetterNamesOneAddress(t *testing.T) {
	for want, letter := range map[event.Address]mesh.Letter{
		"unicast.bob":   {To: "bob"},
		"unicast.carol": {Pattern: "unicast", To: "carol", From: "alice"},
		"multicast.pay": {Capability: "pay"},
		"broadcast":     {Pattern: "broadcast"},
	} {
		envelope, err := letter.Envelope(alice, spec.Epoch)
		require.NoError(t, err)
		assert.Equal(t, want, envelope.Address)
		assert.Equal(t, "/agents/alice", envelope.Source)
	}
	for _, c := range []struct {
		field  string
		letter mesh.Letter
	}{
		{"to", mesh.Letter{}},
		{"to", mesh.Letter{To: "*"}},
		{"to", mesh.Letter{Pattern: "broadcast", To: "bob"}},
		{"capability", mesh.Letter{To: "bob", Capability: "pay"}},
		{"capability", mesh.Letter{Pattern: "multicast"}},
		{"pattern", mesh.Letter{Pattern: "anycast"}},
		{"ttl", mesh.Letter{To: "bob", Lifetime: event.Lifetime{TTL: "30"}}},
		{"traceparent", mesh.Letter{To: "bob", TraceParent: "x"}},
	} {
		_, err := c.letter.Envelope(alice, spec.Epoch)
		spec.RequireRefusal(t, err, fault.InvalidField, c.field)
	}
}

func TestASourceCannotBeAnothers(t *testing.T) {
	for _, source := range []string{"/agents/alice", "/agents/alice/tools/x", "/billing", "urn:x:y", "https://example.com/agents/bob", "/agents"} {
		require.NoError(t, mesh.CheckSource(alice, source), source)
	}
	for _, source := range []string{"/agents/bob", "/agents/alice2", "/agents/alice/../bob", "/%61gents/bob", "/keys/admin", "/meshes/parley"} {
		spec.RequireRefusal(t, mesh.CheckSource(alice, source), fault.WrongIdentity, "source")
	}
}
