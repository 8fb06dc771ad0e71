package control

import (
	"cmp"
	"strconv"
	"time"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/mesh"
	"github.com/parley/parley/domain/table"
)

// MasterKeyAdopted gives a rotation its place among the tokens. No token of the new key is issued before it.
type MasterKeyAdopted struct {
	Generation int `json:"generation"`
}

// RotationFinished records that all that can be sealed again is under the key of that generation.
type RotationFinished struct {
	Generation int `json:"generation"`
}

// MasterKeyRetired ends every token that a master key made.
type MasterKeyRetired struct {
	Generation int `json:"generation" doc:"That of the key. Any earlier one is retired with it."`
}

// KeyRenewed records that an API key's token under a later master key was given out.
type KeyRenewed struct {
	KeyID      string `json:"key_id"`
	Generation int    `json:"generation" doc:"That of the master key."`
}

func (f MasterKeyAdopted) Header() event.Envelope {
	return event.Envelope{Type: "parley.master_key.adopted.v1", Subject: strconv.Itoa(f.Generation)}
}

func (f RotationFinished) Header() event.Envelope {
	return event.Envelope{Type: "parley.master_key.rotation_finished.v1", Subject: strconv.Itoa(f.Generation)}
}

func (f MasterKeyRetired) Header() event.Envelope {
	return event.Envelope{Type: "parley.master_key.retired.v1", Subject: strconv.Itoa(f.Generation)}
}

func (f KeyRenewed) Header() event.Envelope {
	return event.Envelope{Type: "parley.key.renewed.v1", Subject: f.KeyID}
}

// MasterKeys is how the mesh stands with its master keys.
type MasterKeys struct {
	// Rotations counts those that were adopted, and Finished those of them that are finished.
	Rotations, Finished int
	// Retired is the last generation whose tokens have ended, and Ended is what that retirement ended.
	Retired int
	Ended   TokenList
	// Renewals has the last of each, under its credential id.
	Renewals table.Table[Renewal]
}

// Renewal is a KeyRenewed that has been stored.
type Renewal struct {
	KeyRenewed
	By event.Actor
	At time.Time
}

// Generation is that of the current key.
func (m MasterKeys) Generation() int { return m.Rotations + 1 }

// IsFinished reports whether the last rotation is.
func (m MasterKeys) IsFinished() bool { return m.Finished == m.Rotations }

// MasterKeyState says what a master key is still good for.
type MasterKeyState string

// The states of a master key, in the order in which it has them.
const (
	// Current is that of the key that seals, signs and makes new tokens.
	Current MasterKeyState = "current"
	// Accepted says that the key's tokens still work.
	Accepted MasterKeyState = "accepted"
	// Retiring says that they have ended, while the rotation has not finished.
	Retiring MasterKeyState = "retiring"
	Retired  MasterKeyState = "retired"
)

// StateOf returns that of the key of a generation.
func (m MasterKeys) StateOf(generation int) MasterKeyState {
	switch {
	case generation == m.Generation():
		return Current
	case generation > m.Retired:
		return Accepted
	case generation > m.Finished:
		return Retiring
	default:
		return Retired
	}
}

func (s State) evolveMasterKeys(e event.Event) MasterKeys {
	m := s.MasterKeys
	switch fact := e.Fact.(type) {
	case MasterKeyAdopted:
		m.Rotations = fact.Generation - 1
	case RotationFinished:
		m.Finished = fact.Generation - 1
	case MasterKeyRetired:
		m.Retired, m.Ended = fact.Generation, s.WorkingTokens(1, fact.Generation, e.Recorded)
	case KeyRenewed:
		m.Renewals = m.Renewals.With(access.RenewalID(fact.KeyID, fact.Generation), Renewal{fact, e.Actor, e.Recorded})
	}
	return m
}

// Adopt decides on the rotations that this stream has yet to hear of. One that retires the earlier keys does so
// in the same append, which leaves whoever has stolen one of them no moment in which to get a token of the new.
func (s State) Adopt(rotations access.Rotations) (facts []event.Fact) {
	for _, rotation := range rotations {
		if rotation.Generation <= s.MasterKeys.Generation() {
			continue
		}
		facts = append(facts, MasterKeyAdopted{rotation.Generation})
		if rotation.Retire {
			facts = append(facts, s.retirement(rotation.By, rotation.Generation)...)
		}
	}
	return facts
}

// FinishRotation decides on the end of the rotation to that generation.
func (s State) FinishRotation(generation int) []event.Fact {
	if generation-1 <= s.MasterKeys.Finished {
		return nil
	}
	return []event.Fact{RotationFinished{generation}}
}

// MayRetire refuses a caller whom a retirement could lock out.
func MayRetire(by access.Principal) error {
	if _, isAgent := by.Actor.Agent(); isAgent {
		return fault.Forbidden.New("an agent would end its own token; retire a master key with an admin's API key, which gets a new one")
	}
	return nil
}

// Retire decides on ending the tokens of every master key but the current one.
func (s State) Retire(by access.Principal) ([]event.Fact, error) {
	if err := MayRetire(by); err != nil {
		return nil, err
	}
	switch m := s.MasterKeys; {
	case m.Rotations == 0:
		return nil, fault.RotationRefused.New("the mesh has only ever had its current master key; run 'parley keys rotate-master --retire'")
	case m.Retired == m.Generation()-1:
		return nil, nil
	case !m.IsFinished():
		return nil, fault.RotationRefused.New("the last rotation has not finished; 'parley keys rotate-master' waits for it")
	default:
		return s.retirement(by.Actor, m.Generation()), nil
	}
}

// retirement renews the key of whoever asks for it, so that they are not locked out.
func (s State) retirement(by event.Actor, current int) (facts []event.Fact) {
	if key, isKey := s.Keys.HeldBy(by); isKey && !key.IsPersonal() {
		facts = s.KeepRenewed(key.ID, current)
	}
	return append(facts, MasterKeyRetired{current - 1})
}

// KeepRenewed gives an API key a token under the master key of that generation, unless it has one.
func (s State) KeepRenewed(key string, generation int) []event.Fact {
	if s.CredentialOf(key, generation) != "" {
		return nil
	}
	return []event.Fact{KeyRenewed{key, generation}}
}

// RevokeRetired gives the agents' tokens that a retirement has ended the revocation that views and the broker's logins
// go by. After a whole batch it must be decided again.
func (s State) RevokeRetired() (facts []event.Fact) {
	for token := range s.Agents.AllTokens() {
		if len(facts) == RevocationBatch {
			break
		}
		if token.RevokedAt.IsZero() && access.GenerationOf(token.ID) <= s.MasterKeys.Retired {
			facts = append(facts, mesh.TokenRevoked{AgentID: token.AgentID, TokenID: token.ID})
		}
	}
	return facts
}

// Renew decides on giving out an API key's token under the current master key. Each time is on the record.
func (s State) Renew(by access.Principal, id string, now time.Time) ([]event.Fact, error) {
	key, err := s.Keys.Find(id)
	if err != nil {
		return nil, err
	}
	switch current := s.MasterKeys.Generation(); {
	case key.IsPersonal():
		return nil, fault.InvalidField.At("id", "the key %s stands for a person who signs on, and has no token", id)
	case key.Status(now) != access.Active:
		return nil, fault.InvalidField.At("id", "the key %s is %s", id, key.Status(now))
	case access.GenerationOf(id) == current:
		return nil, fault.InvalidField.At("id", "the key %s was created under the current master key, so its token needs no renewal", id)
	case key.IssuedBy == event.System && by.Credential != id:
		return nil, fault.InvalidField.At("id", "the server made the key %s, so only its holder can renew it; admin.token is renewed by itself", id)
	default:
		return []event.Fact{KeyRenewed{id, current}}, nil
	}
}

// CredentialOf returns the id of an API key's token under the master key of that generation, or "" if it has none.
func (s State) CredentialOf(key string, generation int) string {
	if access.GenerationOf(key) == generation {
		return key
	}
	renewal := access.RenewalID(key, generation)
	if _, renewed := s.MasterKeys.Renewals.Get(renewal); renewed {
		return renewal
	}
	return ""
}

// CheckIssued refuses facts with a token that would never work, because its request began before a retirement.
func (s State) CheckIssued(facts []event.Fact) error {
	for _, fact := range facts {
		var id string
		switch fact := fact.(type) {
		case access.KeyIssued:
			id = fact.KeyID
		case mesh.TokenIssued:
			id = fact.TokenID
		default:
			continue
		}
		if access.GenerationOf(id) <= s.MasterKeys.Retired {
			return fault.Unavailable.New("the master key was changed during the request")
		}
	}
	return nil
}

// checkGeneration refuses a token of a retired master key.
func (s State) checkGeneration(caller access.Principal) error {
	// It is that of the key that made the MAC, whatever else the id in the token claims.
	generation := cmp.Or(caller.Renewal, access.GenerationOf(caller.Credential))
	switch {
	case caller.Tokenless, caller.LoginID != "":
		return nil
	case s.CredentialOf(caller.Credential, generation) == "":
		return UnknownToken()
	case generation > s.MasterKeys.Retired:
		return nil
	}
	if _, isKey := s.Keys.Key(caller.Credential); isKey {
		return fault.TokenRevoked.New("the master key that made this token was retired; an admin can get another with 'parley keys renew %s'", caller.Credential)
	}
	return fault.TokenRevoked.New("the master key that made this token was retired; register the agent again")
}
