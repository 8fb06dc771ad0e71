package config

import "github.com/parley/parley/domain/fault"

// Export returns the mesh's set-up, and the paths of the values that it leaves sealed.
func Export(m Mesh) (_ Config, sealed []string, _ error) {
	hider, err := newConcealer(&m)
	if err != nil {
		return Config{}, nil, err
	}
	e := &exporter{Mesh: &m, hider: hider}
	c := Config{
		Policies: export(e, policies), Tools: export(e, tools), Servers: export(e, servers), Triggers: export(e, triggers),
		Channels: export(e, channels), Budgets: export(e, budgets), Retention: export(e, retention),
	}
	for name, server := range c.Servers {
		server.Pins = pinsOf(&m, name)
		c.Servers[name] = server
	}
	return c, hider.sealed, e.err
}

type exporter struct {
	*Mesh
	hider *concealer
	err   error
}

func export[T any](e *exporter, s section[T]) map[string]T {
	entries := map[string]T{}
	for _, name := range s.names(e.Mesh) {
		entry, _, err := s.read(e.Mesh, name)
		e.err = fault.First(e.err, err)
		entries[name] = s.shown(e.hider, name, entry)
	}
	return entries
}
