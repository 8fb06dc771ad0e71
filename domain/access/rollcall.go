package access

import (
	"slices"
	"strings"

	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
)

// RollCallStreams has one stream for each time that the nodes were asked which keys they could rotate to.
var RollCallStreams = event.Category{Name: "rollcall", Lifespan: event.Transient, Bookkeeping: true, Facts: []event.Fact{Present{}}}

// Present is a node's answer to a roll call. The first opens the call.
type Present struct {
	Node   string   `json:"node"`
	Spares []string `json:"spare_fingerprints" doc:"Those of the unused master keys that it has been given."`
}

func (f Present) Header() event.Envelope {
	return event.Envelope{Type: "parley.node.present.v1", Subject: f.Node}
}

// Roll is the answers so far.
type Roll []Present

// Evolve applies one event.
func (r Roll) Evolve(e event.Event) Roll {
	if answer, ok := e.Fact.(Present); ok {
		return append(slices.Clip(r), answer)
	}
	return r
}

// Answer stores nothing for a node that has answered.
func (r Roll) Answer(answer Present) []event.Fact {
	if slices.ContainsFunc(r, func(p Present) bool { return p.Node == answer.Node }) {
		return nil
	}
	return []event.Fact{answer}
}

// NextKey returns the fingerprint of the spare key, if every node has it. It is empty if no node has a spare.
func (r Roll) NextKey() (string, error) {
	i := slices.IndexFunc(r, func(p Present) bool { return len(p.Spares) > 0 })
	if i < 0 {
		return "", nil
	}
	// After a restore, the log does not know which of them have been used and have leaked.
	if spares := r[i].Spares; len(spares) > 1 {
		return "", fault.RotationRefused.New("%s has several unused master keys: %.1000s; "+
			"take them out of master.key or PARLEY_KEY, but for one that you have just made", strings.TrimSpace("the node "+r[i].Node), fault.List(spares))
	}
	next := r[i].Spares[0]
	var lacking []string
	for _, answer := range r {
		if !slices.Contains(answer.Spares, next) {
			lacking = append(lacking, answer.Node)
		}
	}
	if len(lacking) > 0 {
		return "", fault.RotationRefused.New("the node %s has the new master key %s, but these do not: %.1000s; "+
			"add it to their master.key, or to their PARLEY_KEY and restart them", r[i].Node, next, fault.List(lacking))
	}
	return next, nil
}
