package access

import (
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/table"
)

// KeyIssued records a new key.
type KeyIssued struct {
	KeyID        string    `json:"key_id"`
	Name         string    `json:"name"`
	Role         Role      `json:"role" enum:"admin,approver,auditor,analyst,enroller"`
	Capabilities []string  `json:"capabilities,omitzero" doc:"If present, all that its agents may hold."`
	Groups       []string  `json:"groups,omitzero" doc:"The approver groups that it is in."`
	ExpiresAt    time.Time `json:"expires_at,omitzero"`
	MasterKey    string    `json:"master_key_fingerprint" doc:"Names the master key that makes its token. It is empty for a person's key, which has none."`
	Identity     Identity  `json:"identity,omitzero" doc:"Present if the key stands for a person who signs on."`
}

// KeyShortened records that a key was given an earlier end.
type KeyShortened struct {
	KeyID     string    `json:"key_id"`
	ExpiresAt time.Time `json:"expires_at"`
}

// KeyRevoked records that a key stopped working, for good.
type KeyRevoked struct {
	KeyID string `json:"key_id"`
}

func (f KeyIssued) Header() event.Envelope {
	return event.Envelope{Type: "parley.key.issued.v1", Subject: f.KeyID}
}

func (f KeyShortened) Header() event.Envelope {
	return event.Envelope{Type: "parley.key.shortened.v1", Subject: f.KeyID}
}

func (f KeyRevoked) Header() event.Envelope {
	return event.Envelope{Type: "parley.key.revoked.v1", Subject: f.KeyID}
}

// Key is a credential for a person or a program that is not an agent.
type Key struct {
	ID           string      `json:"id"`
	Name         string      `json:"name"`
	Role         Role        `json:"role" enum:"admin,approver,auditor,analyst,enroller"`
	Capabilities []string    `json:"capabilities,omitzero" doc:"If present, all that its agents may hold."`
	Groups       []string    `json:"groups,omitzero" doc:"The approver groups that it is in."`
	Identity     Identity    `json:"identity,omitzero" doc:"Present for a person who signs on. The role and the groups are then the last that they had."`
	IssuedBy     event.Actor `json:"issued_by"`
	IssuedAt     time.Time   `json:"issued_at"`
	UpdatedAt    time.Time   `json:"updated_at,omitzero" doc:"When a person's name, role or groups last changed."`
	ExpiresAt    time.Time   `json:"expires_at,omitzero"`
	RevokedAt    time.Time   `json:"revoked_at,omitzero"`
}

// KeyStatus says whether a key works, or why it does not.
type KeyStatus string

// The statuses of a key.
const (
	Active  KeyStatus = "active"
	Expired KeyStatus = "expired"
	Revoked KeyStatus = "revoked"
)

// Status says whether the key works at that time.
func (k Key) Status(now time.Time) KeyStatus {
	switch {
	case !k.RevokedAt.IsZero():
		return Revoked
	case !k.ExpiresAt.IsZero() && !now.Before(k.ExpiresAt):
		return Expired
	default:
		return Active
	}
}

// Principal returns the caller who holds the key, if it works at that time.
func (k Key) Principal(now time.Time) (Principal, error) {
	switch k.Status(now) {
	case Revoked:
		return Principal{}, fault.TokenRevoked.New("the key %s was revoked", k.ID)
	case Expired:
		return Principal{}, fault.TokenExpired.New("the key %s expired at %s", k.ID, event.FormatTime(k.ExpiresAt))
	}
	holder := Principal{Actor: event.KeyActor(k.ID), Credential: k.ID}
	// A person has a role only through a login, which the provider keeps confirming.
	if !k.IsPersonal() {
		holder.Role = k.Role
	}
	return holder, nil
}

// Keyring is every key ever issued.
type Keyring struct{ keys table.Table[Key] }

// Key looks a key up by id.
func (r Keyring) Key(id string) (Key, bool) { return r.keys.Get(id) }

// After yields the keys whose ids sort after id.
func (r Keyring) After(id string) iter.Seq[Key] { return r.keys.After(id) }

// Bootstrap returns the working admin key that the server made for itself.
func (r Keyring) Bootstrap(now time.Time) (Key, bool) {
	for key := range r.After("") {
		if key.IssuedBy == event.System && !key.IsPersonal() && key.Status(now) == Active {
			return key, true
		}
	}
	return Key{}, false
}

// HeldBy returns the key of an actor that is one.
func (r Keyring) HeldBy(actor event.Actor) (Key, bool) {
	return r.Key(strings.TrimPrefix(string(actor), "key:"))
}

// IdentityOf is zero for an actor that is not a person who signs on.
func (r Keyring) IdentityOf(actor event.Actor) Identity {
	key, _ := r.HeldBy(actor)
	return key.Identity
}

// NameOf is empty for an actor that is not a key.
func (r Keyring) NameOf(actor event.Actor) string {
	key, _ := r.HeldBy(actor)
	return key.Name
}

// Allowance returns the only capabilities that the owner's agents may hold, or
// nil if there is no limit.
func (r Keyring) Allowance(owner event.Actor) []string {
	key, _ := r.HeldBy(owner)
	return key.Capabilities
}

// Evolve applies one event.
func (r Keyring) Evolve(e event.Event) Keyring {
	var key Key
	switch fact := e.Fact.(type) {
	case KeyIssued:
		key = Key{
			ID: fact.KeyID, Name: fact.Name, Role: fact.Role, Capabilities: fact.Capabilities, Groups: fact.Groups,
			Identity: fact.Identity, IssuedBy: e.Actor, IssuedAt: e.Recorded, ExpiresAt: fact.ExpiresAt,
		}
	case KeyUpdated:
		key, _ = r.Key(fact.KeyID)
		key.Name = fact.Name
		key.Role = fact.Role
		key.Groups = fact.Groups
		key.UpdatedAt = e.Recorded
	case KeyShortened:
		key, _ = r.Key(fact.KeyID)
		key.ExpiresAt = fact.ExpiresAt
	case KeyRevoked:
		key, _ = r.Key(fact.KeyID)
		key.RevokedAt = e.Recorded
	default:
		return r
	}
	return Keyring{r.keys.With(key.ID, key)}
}

// KeyRequest asks for a new key.
type KeyRequest struct {
	Name         string   `json:"name" maxLength:"200" doc:"Who or what holds the key."`
	Role         Role     `json:"role" enum:"admin,approver,auditor,analyst,enroller"`
	Capabilities []string `json:"capabilities,omitzero" doc:"For an enroller: all that its agents may hold."`
	Groups       []string `json:"groups,omitzero" doc:"For an approver or an admin: the groups that policies can ask for."`
	event.Lifetime
}

// Issue decides on a new key.
func Issue(request KeyRequest, credential Credential, now time.Time) ([]event.Fact, error) {
	const maxKeyNameBytes = 200
	issued := KeyIssued{KeyID: credential.ID, Name: request.Name, Role: request.Role, MasterKey: credential.MasterKey}
	if strings.TrimSpace(request.Name) == "" {
		return nil, fault.InvalidField.At("name", "is required")
	}
	if err := event.CheckLine("name", request.Name, maxKeyNameBytes); err != nil {
		return nil, err
	}
	if !slices.Contains(Roles(), request.Role) {
		return nil, fault.InvalidField.At("role", "%.40q is not %s", request.Role, spell(Roles()))
	}
	var err error
	if request.Capabilities != nil {
		if request.Role != Enroller {
			return nil, fault.InvalidField.At("capabilities", "only an enroller key can be limited to capabilities")
		}
		if issued.Capabilities, err = Capabilities(request.Capabilities); err != nil {
			return nil, err
		}
	}
	if len(request.Groups) > 0 {
		if !request.Role.Can(Approve) {
			return nil, fault.InvalidField.At("groups", "only an approver's or an admin's key can be in groups")
		}
		if issued.Groups, err = DistinctNames("groups", request.Groups); err != nil {
			return nil, err
		}
	}
	if issued.ExpiresAt, err = request.End(now); err != nil {
		return nil, err
	}
	if !issued.ExpiresAt.IsZero() && !now.Before(issued.ExpiresAt) {
		return nil, fault.InvalidField.At("expires_at", "lies in the past")
	}
	return []event.Fact{issued}, nil
}

// Expire ends a key early: at the end of the lifetime, or now if none is given.
// It never extends one.
func (r Keyring) Expire(id string, lifetime event.Lifetime, now time.Time) ([]event.Fact, error) {
	key, err := r.Find(id)
	if err != nil {
		return nil, err
	}
	end, err := lifetime.End(now)
	if err != nil {
		return nil, err
	}
	if end.Before(now) {
		end = now
	}
	switch {
	case key.Status(now) != Active, end.Equal(key.ExpiresAt):
		return nil, nil
	case !key.ExpiresAt.IsZero() && end.After(key.ExpiresAt):
		return nil, fault.InvalidField.At(lifetime.Field(), "the key ends at %s and cannot be extended; create a new one",
			event.FormatTime(key.ExpiresAt))
	default:
		return []event.Fact{KeyShortened{KeyID: id, ExpiresAt: end}}, nil
	}
}

// MadeBy returns the keys that a key made, then those that they made, and so on. It includes any that have ended.
func (r Keyring) MadeBy(id string) []Key {
	byIssuer := map[event.Actor][]Key{}
	for key := range r.After("") {
		byIssuer[key.IssuedBy] = append(byIssuer[key.IssuedBy], key)
	}
	made := byIssuer[event.KeyActor(id)]
	for i := 0; i < len(made); i++ {
		made = append(made, byIssuer[event.KeyActor(made[i].ID)]...)
	}
	return made
}

// Find is Key with a refusal for an unknown id.
func (r Keyring) Find(id string) (Key, error) {
	key, ok := r.Key(id)
	if !ok {
		return Key{}, fault.NotFound.At("id", "no key has the id %.80q; the list of keys shows their ids", id)
	}
	return key, nil
}
