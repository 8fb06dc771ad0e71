package control_test

import (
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

// doneBy applies facts whose actor matters.
func doneBy(s control.State, actor event.Actor, facts ...event.Fact) control.State {
	for _, fact := range facts {
		s = s.Evolve(event.Event{Fact: fact, Stamp: event.Stamp{Actor: actor, Recorded: spec.Epoch}})
	}
	return s
}

func TestAnAgentAddsNoCapability(t *testing.T) {
	afterOwn := func(fact event.Fact, then decision) decision {
		return func(s control.State) ([]event.Fact, error) { return then(doneBy(s, alice.Actor, fact)) }
	}
	allow := func(by access.Principal, capabilities ...string) decision {
		return func(s control.State) ([]event.Fact, error) {
			return s.Agents.Allow(by, s.Keys, "alice", mesh.Allowance{Capabilities: capabilities})
		}
	}
	both, one := registered("alice", "a", "b"), registered("alice", "a")
	allowed := mesh.CapabilitiesAllowed{AgentID: "alice", Capabilities: list("b")}
	limited := access.KeyIssued{KeyID: "ops", Role: access.Enroller, Capabilities: list("a")}
	spec.Run(t, []scenario{
		{Name: "it cannot add one", Given: spec.Facts(one), When: register(alice, "alice", "a", "b"), Refused: fault.Forbidden, Field: "capabilities"},
		{Name: "nor by leaving first", Given: spec.Facts(one, mesh.Departed{AgentID: "alice"}), When: register(alice, "alice", "b"),
			Refused: fault.Forbidden, Field: "capabilities"},
		{Name: "it takes back what it dropped", Given: spec.Facts(both), When: afterOwn(one, register(alice, "alice", "a", "b")), Then: spec.Facts(both)},
		{Name: "but not what a key took away", Given: spec.Facts(both, one), When: register(alice, "alice", "b"),
			Refused: fault.Forbidden, Field: "capabilities"},
		{Name: "it keeps what an admin gave beyond its owner's limit", Given: spec.Facts(limited, both), When: register(alice, "alice", "b"),
			Then: spec.Facts(registered("alice", "b"))},
		{Name: "and what it took under the first release", Given: spec.Facts(one), When: afterOwn(both, register(alice, "alice", "b")),
			Then: spec.Facts(registered("alice", "b"))},
		{Name: "its owner allows more", Given: spec.Facts(one), When: allow(enroller, "a", "b"), Then: spec.Facts(allowed)},
		{Name: "which it can then take", Given: spec.Facts(one, allowed), When: register(alice, "alice", "a", "b"), Then: spec.Facts(both)},
		{Name: "allowing twice", Given: spec.Facts(one, allowed), When: allow(admin, "b")},
		{Name: "it cannot allow itself", Given: spec.Facts(one), When: allow(alice, "b"), Refused: fault.Forbidden},
		{Name: "nor can another key", Given: spec.Facts(one), When: allow(rival, "b"), Refused: fault.WrongIdentity, Field: "id"},
		{Name: "nor its owner beyond its limit", Given: spec.Facts(limited, one), When: allow(enroller, "b"), Refused: fault.Forbidden, Field: "capabilities"},
		{Name: "allowing nothing", Given: spec.Facts(one), When: allow(admin), Refused: fault.InvalidField, Field: "capabilities"},
	})
}

func TestRegisteringAgainKeepsTheTransport(t *testing.T) {
	inbox, queued, pushed := registered("alice"), registered("alice"), registered("alice")
	renew := registerAs(alice, mesh.Registration{ID: "alice", Renews: true})
	queued.Transport = mesh.TransportAMQP
	pushed.Transport, pushed.Endpoint, pushed.Journal = mesh.TransportPush, "https://agent.example/", true
	spec.Run(t, []scenario{
		{Name: "amqp", Given: spec.Facts(queued), When: renew, Then: spec.Facts(queued)},
		{Name: "push, with its endpoint", Given: spec.Facts(pushed), When: renew, Then: spec.Facts(pushed)},
		{Name: "unless another is named", Given: spec.Facts(pushed), When: registerAs(alice, mesh.Registration{ID: "alice", Transport: mesh.TransportInbox}),
			Then: spec.Facts(inbox)},
	})
}

func TestIssueTokenAndHandOver(t *testing.T) {
	issue := func(by access.Principal) decision {
		return func(s control.State) ([]event.Fact, error) { return s.Agents.IssueToken(by, "alice", fresh) }
	}
	handOver := func(from, to string) decision {
		return func(s control.State) ([]event.Fact, error) {
			return s.Agents.HandOver(s.Keys, from, mesh.Handover{To: to}, spec.Epoch)
		}
	}
	given := spec.Facts(registered("alice"), registered("bob"),
		access.KeyIssued{KeyID: "other", Role: access.Enroller}, access.KeyIssued{KeyID: "audit", Role: access.Auditor})
	handed := mesh.HandedOver{From: enroller.Actor, To: rival.Actor, Agents: 2}
	spec.Run(t, []scenario{
		{Name: "the owner gets a token", Given: given, When: issue(enroller), Then: spec.Facts(newToken)},
		{Name: "the agent does not", Given: given, When: issue(alice), Refused: fault.Forbidden},
		{Name: "nor anyone while it is frozen", Given: spec.With(given, mesh.Frozen{AgentID: "alice"}), When: issue(admin), Refused: fault.AgentFrozen},
		{Name: "all of a key's agents change hands", Given: given, When: handOver("ops", "other"), Then: spec.Facts(handed)},
		{Name: "the heir is then the owner", Given: spec.With(given, handed), When: issue(rival), Then: spec.Facts(newToken)},
		{Name: "and the old key is not", Given: spec.With(given, handed), When: issue(enroller), Refused: fault.WrongIdentity, Field: "id"},
		{Name: "a key without agents", Given: given, When: handOver("audit", "other")},
		{Name: "from no key", Given: given, When: handOver("none", "other"), Refused: fault.NotFound, Field: "id"},
		{Name: "to no key", Given: given, When: handOver("ops", "none"), Refused: fault.InvalidField, Field: "to"},
		{Name: "to one that cannot register", Given: given, When: handOver("ops", "audit"), Refused: fault.InvalidField, Field: "to"},
		{Name: "to one that has ended", Given: spec.With(given, access.KeyRevoked{KeyID: "other"}), When: handOver("ops", "other"),
			Refused: fault.InvalidField, Field: "to"},
	})
}

func TestRevokingAPersonEndsEachKeyThatTheyHaveHad(t *testing.T) {
	dana := access.Identity{Issuer: "https://id.example", Subject: "u-1"}
	state := doneBy(control.State{}, event.System,
		access.KeyIssued{KeyID: "old", Identity: dana}, access.KeyIssued{KeyID: "new", Identity: dana}, access.KeyIssued{KeyID: "apart"})
	state = doneBy(state, "key:old", access.KeyIssued{KeyID: "child"})
	facts, err := state.RevokeKey(admin, "new", control.Revocation{Keys: true})
	require.NoError(t, err)
	assert.Equal(t, spec.Facts(access.KeyRevoked{KeyID: "new"}, access.KeyRevoked{KeyID: "old"}, access.KeyRevoked{KeyID: "child"}), facts)
}

func TestRevokingWhatAKeyMade(t *testing.T) {
	state := doneBy(control.State{}, event.System, access.KeyIssued{KeyID: "leaked"}, access.KeyIssued{KeyID: "apart"})
	state = doneBy(state, "key:leaked", access.KeyIssued{KeyID: "child"}, mesh.TokenIssued{AgentID: "alice", TokenID: "t1"})
	state = doneBy(state, "key:child", access.KeyIssued{KeyID: "grandchild"}, mesh.TokenIssued{AgentID: "alice", TokenID: "t2"})
	state = doneBy(state, "key:apart", access.KeyRevoked{KeyID: "child"}, mesh.TokenIssued{AgentID: "alice", TokenID: "t3"})
	revoke := func(by access.Principal, with control.Revocation) []event.Fact {
		facts, err := state.RevokeKey(by, "leaked", with)
		require.NoError(t, err)
		return facts
	}
	leaked, grandchild := access.KeyRevoked{KeyID: "leaked"}, access.KeyRevoked{KeyID: "grandchild"}
	t1, t2 := mesh.TokenRevoked{AgentID: "alice", TokenID: "t1"}, mesh.TokenRevoked{AgentID: "alice", TokenID: "t2"}
	assert.Equal(t, spec.Facts(leaked), revoke(admin, control.Revocation{}))
	assert.Equal(t, spec.Facts(leaked, grandchild), revoke(admin, control.Revocation{Keys: true}))
	assert.Equal(t, spec.Facts(leaked, t1), revoke(admin, control.Revocation{Tokens: true}))
	assert.Equal(t, spec.Facts(grandchild, t1, t2, leaked), revoke(access.Principal{Credential: "leaked"}, control.Revocation{Keys: true, Tokens: true}))
}

func TestTheLastPushAgentToGoWithAKeyLeavesItsCapabilityWithoutAnAgent(t *testing.T) {
	state := doneBy(control.State{}, event.System, access.KeyIssued{KeyID: "leaked"})
	for _, id := range list("alice", "bob") {
		state = doneBy(state, "key:leaked",
			mesh.Registered{AgentID: id, Capabilities: list("pay"), Transport: mesh.TransportPush, Endpoint: "https://a.example"},
			mesh.TokenIssued{AgentID: id, TokenID: id})
	}
	facts, err := state.RevokeKey(admin, "leaked", control.Revocation{Tokens: true})
	require.NoError(t, err)
	assert.Empty(t, facts[1].(mesh.Departed).SoleCapabilities)
	assert.Equal(t, list("pay"), facts[2].(mesh.Departed).SoleCapabilities)
	assert.Contains(t, facts, mesh.TokenRevoked{AgentID: "bob", TokenID: "bob"})
}
