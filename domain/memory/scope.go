package memory

import (
	"cmp"
	"strings"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/call"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/table"
)

// Scope is global, agent:<id>, session:<id> or tree:<root call>.
type Scope string

// Kind is the part of a scope before its id.
type Kind string

// The kinds of scope.
const (
	KindGlobal  Kind = "global"
	KindAgent   Kind = "agent"
	KindSession Kind = "session"
	KindTree    Kind = "tree"
)

// Scope returns the scope of this kind that has the id.
func (k Kind) Scope(id string) Scope { return Scope(string(k) + ":" + id) }

// Parts returns the scope's kind and id.
func (s Scope) Parts() (kind Kind, id string) {
	prefix, id, _ := strings.Cut(string(s), ":")
	return Kind(prefix), id
}

// Resolve returns the one spelling of a scope. An agent may call its own just
// agent, and any call of a tree names that tree.
func (s Scope) Resolve(by access.Principal) (Scope, error) {
	own, isAgent := by.Actor.Agent()
	switch kind, id := s.Parts(); {
	case s == Scope(KindGlobal):
		return s, nil
	case s == Scope(KindAgent) && isAgent:
		return KindAgent.Scope(own), nil
	case id != "" && (kind == KindAgent || kind == KindSession):
		return s, access.CheckName("scope", id)
	case id != "" && kind == KindTree:
		return KindTree.Scope(call.RootOf(id)), call.CheckID("scope", id)
	default:
		return s, fault.InvalidField.At("scope", "%.120q is not global, agent:<id>, session:<id> or tree:<call id>", s)
	}
}

// Outsider is the refusal for an agent that does not take part in a scope.
func Outsider(field string, actor event.Actor, scope Scope) error {
	return fault.Forbidden.At(field, "%s takes no part in %s", actor, scope)
}

// SessionStreams has one stream for each session.
var SessionStreams = event.Category{Name: "session", Facts: []event.Fact{Joined{}}}

// Joined records that someone takes part in a session.
type Joined struct {
	Session string      `json:"session"`
	Member  event.Actor `json:"member"`
}

func (f Joined) Header() event.Envelope {
	return event.Envelope{Type: "parley.session.joined.v1", Subject: f.Session}
}

// Session is who takes part in one: whoever first used its name, and those
// that a member has called in it. Knowing the name is not enough.
type Session struct {
	members table.Table[struct{}]
	// founder is the first member.
	founder event.Actor
}

// Weight is roughly the memory that the state holds.
func (s Session) Weight() int { return 300 * s.members.Len() }

// Evolve applies one event.
func (s Session) Evolve(e event.Event) Session {
	if joined, ok := e.Fact.(Joined); ok {
		s = Session{s.members.With(string(joined.Member), struct{}{}), cmp.Or(s.founder, joined.Member)}
	}
	return s
}

// Begun reports whether anyone has used the session.
func (s Session) Begun() bool { return s.members.Len() > 0 }

// Has reports whether the actor takes part.
func (s Session) Has(actor event.Actor) bool {
	_, member := s.members.Get(string(actor))
	return member
}

// CheckWork keeps work that a key or a trigger began out of a session that an agent began, unless that agent has a part in the work.
// Being a member is no protection there, since whoever takes a name first can make a member of any agent by calling it.
func (s Session) CheckWork(field, id string, origin event.Actor, hasPart func(event.Actor) bool) error {
	_, byAgent := origin.Agent()
	_, foundedByAgent := s.founder.Agent()
	if byAgent || !foundedByAgent || hasPart(s.founder) {
		return nil
	}
	return fault.Forbidden.At(field, "%s was begun by %s, which has no part in this call from %s; use another session",
		KindSession.Scope(id), s.founder, origin)
}

// Invite decides on bringing a guest in. A host that is first begins the session.
// One that is not an agent is an admin, who need not be a member.
func (s Session) Invite(field, id string, host, guest event.Actor) (facts []event.Fact, err error) {
	switch _, isAgent := host.Agent(); {
	case !s.Begun() && guest != host:
		facts = append(facts, Joined{id, host})
	case s.Begun() && isAgent && !s.Has(host):
		return nil, Outsider(field, host, KindSession.Scope(id))
	case guest != host:
		if err := s.CheckWork(field, id, host, func(founder event.Actor) bool { return founder == guest }); err != nil {
			return nil, err
		}
	}
	if !s.Has(guest) {
		facts = append(facts, Joined{id, guest})
	}
	return facts, nil
}
