package access

import (
	"cmp"
	"slices"
	"time"

	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
)

// renameInterval spaces the changes of a name. People can often rename themselves, and each change is an event that every node keeps in mind.
const renameInterval = 24 * time.Hour

// Identity names a person at an OpenID Connect provider, for good.
type Identity struct {
	Issuer  string `json:"issuer"`
	Subject string `json:"subject"`
}

// Person is someone whom the provider has vouched for, with what their groups there give them here.
type Person struct {
	Identity
	// Name is empty if the provider gave none.
	Name   string
	Role   Role
	Groups []string
}

// KeyUpdated records that a person's name, role or approver groups have changed at their provider.
type KeyUpdated struct {
	KeyID  string   `json:"key_id"`
	Name   string   `json:"name"`
	Role   Role     `json:"role" enum:"admin,approver,auditor,analyst,enroller"`
	Groups []string `json:"groups,omitzero" doc:"The approver groups that it is in."`
}

func (f KeyUpdated) Header() event.Envelope {
	return event.Envelope{Type: "parley.key.updated.v1", Subject: f.KeyID}
}

// IsPersonal reports whether the key stands for a person who signs on. Such a key has no token, and works only through a login.
func (k Key) IsPersonal() bool { return k.Identity != Identity{} }

// KeyOf returns a person's key, or false if they have none or it has expired. A revoked key stays theirs, and so keeps them out.
func (r Keyring) KeyOf(identity Identity, now time.Time) (found Key, ok bool) {
	for key := range r.After("") {
		if key.Identity != identity {
			continue
		}
		switch key.Status(now) {
		case Revoked:
			return key, true
		case Active:
			found, ok = key, true
		}
	}
	return found, ok
}

// SamePerson returns the key, followed by any others that its person has had.
func (r Keyring) SamePerson(key Key) []Key {
	keys := []Key{key}
	for other := range r.After("") {
		if key.IsPersonal() && other.Identity == key.Identity && other.ID != key.ID {
			keys = append(keys, other)
		}
	}
	return keys
}

// Admit gives a person a key, unless they have one.
func (r Keyring) Admit(p Person, newKeyID string, now time.Time) ([]event.Fact, error) {
	switch key, known := r.KeyOf(p.Identity, now); {
	case !known:
		return []event.Fact{KeyIssued{KeyID: newKeyID, Name: cmp.Or(p.Name, p.Subject), Role: p.Role, Groups: p.Groups, Identity: p.Identity}}, nil
	case key.Status(now) == Revoked:
		return nil, fault.TokenRevoked.New("an admin has revoked your key %s, so you cannot sign in", key.ID)
	default:
		return nil, nil
	}
}

// Update makes a key show its person as they are now. For one who has not changed it stores nothing.
func (k Key) Update(p Person, now time.Time) []event.Fact {
	name := cmp.Or(p.Name, k.Name)
	regrouped := p.Role != k.Role || !slices.Equal(p.Groups, k.Groups)
	renamed := name != k.Name && now.Sub(k.UpdatedAt) >= renameInterval
	if !regrouped && !renamed {
		return nil
	}
	return []event.Fact{KeyUpdated{KeyID: k.ID, Name: name, Role: p.Role, Groups: p.Groups}}
}
