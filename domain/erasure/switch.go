// Package erasure holds the rules for making payloads erasable, and for erasing them.
//
// Each payload is encrypted under a key of its own. The audit tree is over the stored
// bytes, so destroying that key erases the payload and changes no proof.
package erasure

import "github.com/parley/parley/domain/event"

// Format is the version of a log whose payloads may be encrypted.
const Format = 2

// Enabled records that payloads are encrypted from now on. It is in the control
// stream, so a release that cannot decrypt them refuses the log before it serves.
type Enabled struct {
	Format int `json:"format" doc:"The version of what the log holds from here on."`
}

func (Enabled) Header() event.Envelope { return event.Envelope{Type: "parley.erasure.enabled.v1"} }

// Switch says whether a mesh is erasable. Nothing turns it off.
type Switch bool

// Evolve applies one event.
func (s Switch) Evolve(e event.Event) Switch {
	_, enables := e.Fact.(Enabled)
	return s || Switch(enables)
}

// TurnOn decides on making the mesh erasable.
func (s Switch) TurnOn() []event.Fact {
	if s {
		return nil
	}
	return []event.Fact{Enabled{Format}}
}
