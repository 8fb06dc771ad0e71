package config

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/gateway"
	"github.com/parley/parley/domain/guard"
	"github.com/parley/parley/domain/secret"
)

// Server is one behind the gateway.
type Server struct {
	gateway.Connection
	gateway.Terms
	// Pins are by the name of the tool. What each tool does is in the catalogue, under the server's name.
	Pins map[string]Pin `json:"pins,omitzero"`
}

// Pin accepts the one definition of a tool that has the digest.
type Pin struct {
	Digest     string `json:"digest"`
	Idempotent bool   `json:"idempotent,omitzero"`
}

// servers are those that Parley connects to. Their pins are reconciled apart.
var servers = section[Server]{
	name: "servers",
	names: func(m *Mesh) []string {
		return namesOf(m.Servers.After(""), func(s gateway.Server) string {
			if !s.Connects() {
				return ""
			}
			return s.Setup.Name
		})
	},
	read: func(m *Mesh, name string) (Server, bool, error) {
		server, _ := m.Servers.ByName.Get(name)
		if !server.Connects() {
			return Server{}, false, nil
		}
		c, err := server.AsGiven(m.Vault.MasterKey)
		c.Headers, c.Command, c.Env = mapOrNil(c.Headers), orNil(c.Command), mapOrNil(c.Env)
		terms := server.Setup.Terms
		terms.Agents, terms.Capabilities = orNil(terms.Agents), orNil(terms.Capabilities)
		return Server{Connection: c, Terms: terms}, true, err
	},
	put: func(m *Mesh, name string, wanted, current Server) ([]event.Fact, error) {
		if wanted.URL == "" && len(wanted.Command) == 0 {
			return nil, fault.InvalidField.At("url", "give either url or command")
		}
		c, err := m.connection(wanted.Connection, current.Connection)
		if err != nil {
			return nil, err
		}
		if reflect.DeepEqual(c, current.Connection) {
			// Without a connection it keeps the one that it has, and with that the approvals that wait.
			return m.Servers.Define(name, gateway.ServerSetup{Terms: wanted.Terms}, m.Secrets, m.Vault.MasterKey)
		}
		facts, err := m.Servers.Define(name, gateway.ServerSetup{Connection: c, Terms: wanted.Terms}, m.Secrets, m.Vault.MasterKey)
		return facts, fault.First(err, m.CheckConnection(c))
	},
	remove: func(_ *Mesh, name string) ([]event.Fact, error) {
		return []event.Fact{gateway.ServerRemoved{Name: name}}, nil
	},
	conceal: func(c *concealer, s Server) Server {
		s.URL, s.Headers, s.Env = c.url(s.URL), c.values("headers", s.Headers), c.values("env", s.Env)
		return s
	},
}

// connection fills in what the file leaves sealed. The gateway itself looks up the secrets that headers and variables name.
func (m *Mesh) connection(wanted, current gateway.Connection) (c gateway.Connection, err error) {
	c.Command = wanted.Command
	if c.URL, err = m.url(wanted.URL, current.URL); err != nil {
		return c, err
	}
	// A value that was given for one server is never sent to another.
	if c.URL != current.URL || !slices.Equal(c.Command, current.Command) {
		current = gateway.Connection{}
	}
	if c.Headers, err = unsealed("headers", wanted.Headers, current.Headers); err != nil {
		return c, err
	}
	c.Env, err = unsealed("env", wanted.Env, current.Env)
	return c, err
}

func unsealed(field string, wanted, current map[string]string) (_ map[string]string, err error) {
	values := maps.Clone(wanted)
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		value, exists := current[name]
		switch _, _, isNamed := secret.NamedIn(wanted[name]); {
		case wanted[name] == gateway.Sealed && exists:
			values[name] = value
		case wanted[name] == gateway.Sealed:
			return nil, fault.InvalidField.At(field+"."+name, "is %s, and this mesh has no such value for that URL or command; %s", gateway.Sealed, advice)
		case !isNamed && secret.CheckReference("", wanted[name]) == nil && secret.LooksSecret(name, wanted[name]):
			return nil, errInTheClear(field + "." + name)
		}
	}
	return mapOrNil(values), nil
}

// pinsOf leaves out a tool that has changed, since its digest is one that nobody has accepted.
func pinsOf(m *Mesh, name string) (pins map[string]Pin) {
	server, _ := m.Servers.ByName.Get(name)
	for _, tool := range server.Tools {
		if tool.Status != gateway.StatusPinned {
			continue
		}
		if pins == nil {
			pins = map[string]Pin{}
		}
		pins[tool.Name] = Pin{tool.Digest[:gateway.ShortDigest], tool.Idempotent}
	}
	return pins
}

// PinPath is where a file has a pin.
func PinPath(server, tool string) string { return "servers." + server + ".pins." + tool }

func (p *planner) reconcilePins(wanted map[string]Server) error {
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		server, _ := p.Servers.ByName.Get(name)
		current, pins := pinsOf(p.Mesh, name), wanted[name].Pins
		for _, tool := range slices.Sorted(maps.Keys(current)) {
			if _, isWanted := pins[tool]; !isWanted {
				p.takeSurplus(Difference{Path: PinPath(name, tool), Before: current[tool]}, []event.Fact{gateway.Unpinned{Server: name, Tool: tool}})
			}
		}
		for _, tool := range slices.Sorted(maps.Keys(pins)) {
			if err := p.reconcilePin(server, tool, pins[tool], current[tool]); err != nil {
				return fault.Within(PinPath(name, tool), err)
			}
		}
	}
	return nil
}

func (p *planner) reconcilePin(server gateway.Server, name string, wanted, current Pin) error {
	tool, of := server.Tool(name), server.Setup.Name
	profile, isListed := p.Tools.Profile(of, name)
	matches := strings.HasPrefix(tool.Digest, wanted.Digest)
	switch {
	case len(wanted.Digest) < gateway.ShortDigest:
		return fault.InvalidField.At("digest", "give at least its first %d digits, as 'parley servers diff %s' prints them", gateway.ShortDigest, of)
	case tool.Status == gateway.StatusPinned && matches && tool.Idempotent == wanted.Idempotent:
		return nil
	case !isListed:
		return fault.InvalidField.New("needs an action of that name under tools.%s, which says whether it changes anything", of)
	}
	d := Difference{Path: PinPath(of, name), Kind: Add, After: wanted}
	if current != (Pin{}) {
		d.Kind, d.Before = Change, current
	}
	if tool.Name != "" && !matches {
		d.Warning = "the server last listed another definition; read it with 'parley servers diff " + of + "'"
	}
	p.take(d, nil, p.Mesh)
	pin := gateway.Pin{Name: name, Digest: wanted.Digest, Idempotent: wanted.Idempotent}
	// What only the mesh says of it may be of an earlier tool of that name, so the pin is as cautious as one by hand.
	if p.declared[[2]string{guard.Normal(of), guard.Normal(name)}] {
		pin.MutatesState, pin.Risk = profile.MutatesState, profile.Risk
	}
	p.Pins[of] = gateway.Pins{Tools: append(p.Pins[of].Tools, pin)}
	return nil
}

// checkPinsKeepTheirProfiles refuses to prune what the catalogue says of a tool that stays pinned, which may be that a person must approve it.
func (p *planner) checkPinsKeepTheirProfiles(before guard.Catalogue) error {
	for _, name := range servers.names(p.Mesh) {
		for _, tool := range slices.Sorted(maps.Keys(pinsOf(p.Mesh, name))) {
			_, wasListed := before.Profile(name, tool)
			if _, isListed := p.Tools.Profile(name, tool); wasListed && !isListed {
				return fault.InvalidField.At("tools."+name, "needs the action %s for as long as that tool is pinned", tool)
			}
		}
	}
	return nil
}
