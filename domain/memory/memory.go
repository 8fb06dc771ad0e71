// Package memory holds the rules for the keys and values that agents share.
package memory

import (
	"cmp"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/canon"
	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/trust"
)

// Streams has one stream for each key of each scope, named by Slot.StreamID.
var Streams = event.Category{Name: "memory", Loading: event.LastEvent, Facts: []event.Fact{Set{}, Deleted{}}}

const (
	maxKeyBytes      = 512
	maxMetadataBytes = 16 << 10
)

// Slot is one key in one scope.
type Slot struct {
	Scope Scope  `json:"scope"`
	Key   string `json:"key"`
}

// Check refuses a key that could not be an event's subject or a segment of a path.
func (s Slot) Check() error {
	if s.Key == "" || s.Key == "." || s.Key == ".." {
		return fault.InvalidField.At("key", "must not be empty, . or ..")
	}
	return event.CheckLine("key", s.Key, maxKeyBytes)
}

// StreamID has a hash of the key, which may hold anything.
func (s Slot) StreamID() string {
	return string(s.Scope) + "." + canon.ShortSum(s.Key)
}

// Content is what a key holds.
type Content struct {
	Value     codec.Raw `json:"value" doc:"Any JSON value."`
	Embedding codec.Raw `json:"embedding,omitzero" doc:"An array of up to 8,192 numbers, for search."`
	Metadata  codec.Raw `json:"metadata,omitzero" doc:"An object that a search can filter by."`
}

// Set gives a key new content.
type Set struct {
	Slot
	Version int64 `json:"version"`
	Content
	ReadOnly   bool `json:"read_only,omitzero" doc:"Only an admin can change the key."`
	Relabelled bool `json:"relabelled,omitzero" doc:"An admin has changed its trust or read_only, and left its content."`
}

// Deleted removes a key. Its history stays.
type Deleted struct {
	Slot
	Version int64 `json:"version"`
}

func (f Set) Header() event.Envelope {
	return event.Envelope{Type: "parley.memory.set.v1", Subject: f.Key}
}

func (f Deleted) Header() event.Envelope {
	return event.Envelope{Type: "parley.memory.deleted.v1", Subject: f.Key}
}

// SlotOf returns the zero Slot for a fact that is not about memory.
func SlotOf(fact event.Fact) Slot {
	switch fact := fact.(type) {
	case Set:
		return fact.Slot
	case Deleted:
		return fact.Slot
	default:
		return Slot{}
	}
}

// Cell is the state of one key. Versions go on counting after a deletion, so none is used twice.
type Cell struct {
	version          int64
	exists, readOnly bool
}

// Evolve applies one event. The last event alone fixes the state, and if it is erased the key does not exist.
func (c Cell) Evolve(e event.Event) Cell {
	switch fact := e.Fact.(type) {
	case Set:
		c = Cell{version: fact.Version, exists: !e.Erased, readOnly: fact.ReadOnly}
	case Deleted:
		c = Cell{version: fact.Version}
	}
	return c
}

// Condition makes a change a compare-and-set.
type Condition struct {
	IfVersion *int64 `json:"if_version,omitzero" nullable:"false" doc:"Change the key only if it has this version; 0 means that it must not exist."`
}

// allows refuses a change that the caller may not make, or whose condition does not hold.
func (c Cell) allows(by access.Principal, condition Condition) error {
	switch wanted := condition.IfVersion; {
	case c.readOnly && !by.Can(access.Administer):
		return fault.Forbidden.At("key", "an admin has made the key read-only")
	case wanted == nil, c.exists && *wanted == c.version, !c.exists && *wanted == 0:
		return nil
	case c.exists:
		return fault.VersionConflict.At("if_version", "the key has version %d", c.version)
	default:
		return fault.VersionConflict.At("if_version", "the key does not exist")
	}
}

// Write asks to set a key.
type Write struct {
	Content
	Condition
	Trust    trust.Level `json:"trust,omitzero" doc:"Lowers the trust that the entry would have."`
	ReadOnly bool        `json:"read_only,omitzero" doc:"For an admin: from now on only admins can change the key."`
}

// Check refuses content that no key could hold.
func (c Content) Check(maxValueBytes int) error {
	if c.Value == nil {
		return fault.InvalidField.At("value", "is required, and may be null")
	}
	if err := codec.CheckData("value", c.Value, maxValueBytes); err != nil {
		return err
	}
	if c.Embedding != nil {
		if _, err := ParseVector(c.Embedding); err != nil {
			return err
		}
	}
	return checkObject("metadata", c.Metadata)
}

func checkObject(field string, value codec.Raw) error {
	if value != nil && value.Kind() != '{' {
		return fault.InvalidField.At(field, "must be an object")
	}
	return codec.CheckData(field, value, maxMetadataBytes)
}

// Set decides on a write whose content has been checked. A key that is read-only stays so.
func (c Cell) Set(by access.Principal, slot Slot, write Write) ([]event.Fact, error) {
	if write.ReadOnly && !by.Can(access.Administer) {
		return nil, fault.Forbidden.At("read_only", "only an admin can make a key read-only")
	}
	if err := c.allows(by, write.Condition); err != nil {
		return nil, err
	}
	return []event.Fact{Set{Slot: slot, Version: c.version + 1, Content: write.Content, ReadOnly: c.readOnly || write.ReadOnly}}, nil
}

// Delete decides on a deletion. That of a key which does not exist changes nothing.
func (c Cell) Delete(by access.Principal, slot Slot, condition Condition) ([]event.Fact, error) {
	if err := c.allows(by, condition); err != nil || !c.exists {
		return nil, err
	}
	return []event.Fact{Deleted{slot, c.version + 1}}, nil
}

// Relabelling asks to change what is said of an entry, and not its content.
type Relabelling struct {
	Trust    trust.Level `json:"trust,omitzero" doc:"Any level. Give if_version too, so that it goes to the value that you have read."`
	ReadOnly *bool       `json:"read_only,omitzero" nullable:"false"`
	Condition
}

// Check refuses a relabelling that says nothing.
func (r Relabelling) Check() error {
	if r.Trust == "" && r.ReadOnly == nil {
		return fault.InvalidField.At("trust", "give trust, read_only or both")
	}
	return r.Trust.Check()
}

// Relabel decides on an admin's relabelling, which is a new version with the content of the last.
func (c Cell) Relabel(by access.Principal, slot Slot, last Content, r Relabelling) ([]event.Fact, error) {
	if err := by.Need(access.Administer); err != nil {
		return nil, err
	}
	if !c.exists {
		return nil, slot.Missing()
	}
	if err := c.allows(by, r.Condition); err != nil {
		return nil, err
	}
	return []event.Fact{Set{Slot: slot, Version: c.version + 1, Content: last, ReadOnly: *cmp.Or(r.ReadOnly, &c.readOnly), Relabelled: true}}, nil
}

// Missing is the refusal for a key that does not exist.
func (s Slot) Missing() error { return fault.NotFound.At("key", "%s has no key %q", s.Scope, s.Key) }
