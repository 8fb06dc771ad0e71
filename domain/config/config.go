// Package config holds the rules for keeping a mesh's set-up in a file: what the file says of a mesh, and what it takes to make a mesh match one.
package config

import (
	"time"

	"github.com/parley/parley/domain/budget"
	"github.com/parley/parley/domain/channel"
	"github.com/parley/parley/domain/control"
	"github.com/parley/parley/domain/erasure"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/gateway"
	"github.com/parley/parley/domain/guard"
	"github.com/parley/parley/domain/trigger"
)

// Config is a set-up. A section that is nil is left out, and says nothing of the mesh.
type Config struct {
	Policies  map[string]guard.Text         `json:"policies,omitzero"`
	Tools     map[string]guard.Actions      `json:"tools,omitzero"`
	Servers   map[string]Server             `json:"servers,omitzero"`
	Triggers  map[string]trigger.Definition `json:"triggers,omitzero"`
	Channels  map[string]channel.Setup      `json:"channels,omitzero"`
	Budgets   map[string]budget.Plan        `json:"budgets,omitzero"`
	Retention map[string]erasure.Age        `json:"retention,omitzero"`
}

// Mesh is all that the rules go by.
type Mesh struct {
	control.State
	Ledger erasure.Ledger
	Vault  trigger.Vault
	Now    time.Time
	Checks
}

// Checks refuse what this node could not use. They are asked only about what would change.
type Checks struct {
	CheckPolicy     func(guard.Policy) error
	CheckConnection func(gateway.Connection) error
	CheckChannelURL func(url string) error
	// CheckErasable refuses a mesh that can have no retention.
	CheckErasable func() error
}

// section is the rules for one kind of entry.
type section[T any] struct {
	name string
	// names lists the mesh's entries, and read returns one with its secrets in the clear.
	names func(*Mesh) []string
	read  func(m *Mesh, name string) (entry T, exists bool, err error)
	// put decides on an entry as the file has it, in place of current.
	put    func(m *Mesh, name string, wanted, current T) ([]event.Fact, error)
	remove func(m *Mesh, name string) ([]event.Fact, error)
	// conceal takes an entry's secrets out, and warn says what a reader should know of it. Either may be nil.
	conceal func(*concealer, T) T
	warn    func(m *Mesh, name string, facts []event.Fact) string
	// removalWarnings are by name.
	removalWarnings map[string]string
}

func (s section[T]) shown(hider *concealer, name string, entry T) T {
	if s.conceal == nil {
		return entry
	}
	hider.entry = s.name + "." + name
	return s.conceal(hider, entry)
}

// orNil makes an empty list like none, as it is in a file.
func orNil[T any](items []T) []T {
	if len(items) == 0 {
		return nil
	}
	return items
}

func mapOrNil(values map[string]string) map[string]string {
	if len(values) == 0 {
		return nil
	}
	return values
}
