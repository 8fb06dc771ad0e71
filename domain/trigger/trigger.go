// Package trigger holds the rules by which webhooks and schedules start work.
package trigger

import (
	"iter"
	"reflect"
	"time"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/function"
	"github.com/parley/parley/domain/table"
	"github.com/parley/parley/domain/trust"
)

const (
	defaultOverlap = 24 * time.Hour
	maxOverlap     = 30 * 24 * time.Hour
	maxDeclared    = 64
)

// Status says whether a trigger starts work.
type Status string

// The statuses of a trigger.
const (
	StatusActive  Status = "active"
	StatusPaused  Status = "paused"
	StatusRemoved Status = "removed"
)

// Configured makes a trigger, or replaces its settings.
type Configured struct {
	TriggerID  string      `json:"trigger_id"`
	DeclaredBy string      `json:"declared_by,omitzero" doc:"The agent whose registration has it."`
	Declared   Declaration `json:"declared,omitzero"`
	Settings
}

// Declaration sums up what an agent last declared. Declaring the same again undoes nothing that an admin has done since.
type Declaration struct {
	Settings string `json:"settings_digest"`
	Secret   string `json:"secret_digest,omitzero"`
}

// SecretSet gives a trigger a secret.
type SecretSet struct {
	TriggerID     string        `json:"trigger_id"`
	Secret        access.Sealed `json:"secret"`
	Generated     bool          `json:"generated"`
	PreviousUntil time.Time     `json:"previous_until,omitzero" doc:"Until when the secret before it still counts."`
}

// StatusChanged pauses, resumes or removes a trigger.
type StatusChanged struct {
	TriggerID  string `json:"trigger_id"`
	Status     Status `json:"status" enum:"active,paused,removed"`
	Undeclared bool   `json:"undeclared,omitzero" doc:"Its agent no longer declares it."`
}

func (f Configured) Header() event.Envelope {
	return event.Envelope{Type: "parley.trigger.configured.v1", Subject: f.TriggerID}
}

func (f SecretSet) Header() event.Envelope {
	return event.Envelope{Type: "parley.trigger.secret_set.v1", Subject: f.TriggerID}
}

func (f StatusChanged) Header() event.Envelope {
	return event.Envelope{Type: "parley.trigger.status_changed.v1", Subject: f.TriggerID}
}

// Trigger is one source of work.
type Trigger struct {
	ID     string `json:"id"`
	Status Status `json:"status" enum:"active,paused,removed"`
	Settings
	DeclaredBy          string    `json:"declared_by,omitzero"`
	HasSecret           bool      `json:"has_secret"`
	PreviousSecretUntil time.Time `json:"previous_secret_until,omitzero"`
	CreatedAt           time.Time `json:"created_at"`

	// ActiveSince is when its settings or its status last changed. No earlier tick is owed.
	ActiveSince      time.Time `json:"-"`
	secret, previous access.Sealed
	declared         Declaration
	// undeclared says that it was removed because no replica declared it.
	undeclared bool
}

// Actor is the authid of what the trigger causes.
func (t Trigger) Actor() event.Actor { return event.TriggerActor(t.ID) }

// Secrets returns those that count now, the newest first.
func (t Trigger) Secrets(now time.Time) []access.Sealed {
	switch {
	case !t.HasSecret:
		return nil
	case now.Before(t.PreviousSecretUntil):
		return []access.Sealed{t.secret, t.previous}
	default:
		return []access.Sealed{t.secret}
	}
}

// Catalogue is every trigger that ever was.
type Catalogue struct {
	triggers table.Table[Trigger]
	// byTarget has the label of each trigger that has not been removed, under targetKey.
	byTarget table.Table[trust.Label]
}

func (t Trigger) targetKey() string { return t.Target + "\n" + t.ID }

// Label is that of what the trigger delivers.
func (t Trigger) Label() trust.Label { return t.Trust.From(trust.Trigger(t.ID)) }

// Ceiling is the best trust that a call of an agent's function can have. An agent that skips the function's
// triggers could have made up their input, so it gets no more than they do, unless the function expects direct callers.
func (c Catalogue) Ceiling(caller event.Actor, agent string, f function.Function) (ceiling trust.Label) {
	if _, isAgent := caller.Agent(); !isAgent || f.Direct {
		return ceiling
	}
	for label := range c.byTarget.Under(agent + "." + f.Name + "\n") {
		ceiling = trust.Worst(ceiling, label)
	}
	return ceiling
}

// Evolve applies one event.
func (c Catalogue) Evolve(e event.Event) Catalogue {
	var t Trigger
	switch fact := e.Fact.(type) {
	case Configured:
		t = c.Any(fact.TriggerID)
		if t.ID == "" || t.isGone() {
			t = Trigger{ID: fact.TriggerID, Status: StatusActive, CreatedAt: e.Recorded}
		}
		t.Settings = fact.Settings
		t.DeclaredBy = fact.DeclaredBy
		t.declared = fact.Declared
		t.ActiveSince = e.Recorded
	case SecretSet:
		t = c.Any(fact.TriggerID)
		t.HasSecret = true
		t.PreviousSecretUntil = fact.PreviousUntil
		// The same secret again changes only the overlap.
		if fact.Secret != t.secret {
			t.previous = t.secret
			t.secret = fact.Secret
		}
	case StatusChanged:
		t = c.Any(fact.TriggerID)
		t.Status = fact.Status
		t.ActiveSince = e.Recorded
		t.undeclared = fact.Undeclared
		if fact.Undeclared {
			t.declared.Settings = ""
		}
	default:
		return c
	}
	byTarget := c.byTarget.Without(c.Any(t.ID).targetKey())
	if t.Status != StatusRemoved {
		byTarget = byTarget.With(t.targetKey(), t.Label())
	}
	return Catalogue{c.triggers.With(t.ID, t), byTarget}
}

// Any returns a trigger even if it was removed, and the zero Trigger for none.
func (c Catalogue) Any(id string) Trigger {
	t, _ := c.triggers.Get(id)
	return t
}

// Known returns a trigger that has not been removed.
func (c Catalogue) Known(id string) (Trigger, error) {
	t := c.Any(id)
	if t.ID == "" || t.Status == StatusRemoved {
		return t, Unknown(id)
	}
	return t, nil
}

// Unknown is the refusal for an id that names no trigger.
func Unknown(id string) error { return fault.NotFound.At("id", "there is no trigger %.220q", id) }

// After yields the triggers that have not been removed, in order of id.
func (c Catalogue) After(id string) iter.Seq[Trigger] {
	return func(yield func(Trigger) bool) {
		c.triggers.After(id)(func(t Trigger) bool { return t.Status == StatusRemoved || yield(t) })
	}
}

// Vault is what a decision needs in order to keep secrets.
type Vault struct {
	access.MasterKey
	// Generate returns a new random secret.
	Generate func() string
}

// isGone reports whether an admin's trigger was removed. One that takes its id begins afresh, since its secret may have leaked.
func (t Trigger) isGone() bool { return t.Status == StatusRemoved && t.DeclaredBy == "" }

// Create decides on an admin's trigger, in place of any with that id.
func (c Catalogue) Create(id string, definition Definition, vault Vault, now time.Time) ([]event.Fact, error) {
	if c.Any(id).isGone() {
		c = Catalogue{}
	}
	return c.define(Configured{TriggerID: id}, definition, vault, now)
}

// define returns only the facts that change something.
func (c Catalogue) define(configured Configured, definition Definition, vault Vault, now time.Time) (facts []event.Fact, err error) {
	if configured.Settings, err = definition.checked(); err != nil {
		return nil, err
	}
	old := c.Any(configured.TriggerID)
	if old.ID != "" && old.Source != configured.Source {
		return nil, fault.InvalidField.At("source", "is %s and cannot change; make a trigger of another name", old.Source)
	}
	if !reflect.DeepEqual(old.Settings, configured.Settings) || old.declared != configured.Declared {
		facts = append(facts, configured)
	}
	if old.Status == StatusRemoved {
		facts = append(facts, StatusChanged{TriggerID: old.ID, Status: StatusActive})
	}
	if definition.Secret == "" && (old.HasSecret || !configured.AsksForSecret()) {
		return facts, nil
	}
	old.ID = configured.TriggerID
	old.Settings = configured.Settings
	secret, err := old.Rotate(Rotation{Secret: definition.Secret}, vault, now)
	return append(facts, secret...), err
}

// Change replaces the settings that are given.
func (c Catalogue) Change(id string, change Settings, now time.Time) ([]event.Fact, error) {
	old, err := c.Known(id)
	if err != nil {
		return nil, err
	}
	configured := Configured{TriggerID: id, DeclaredBy: old.DeclaredBy, Declared: old.declared}
	// A trigger that asks for a secret has had one from the start, so no vault is needed.
	return c.define(configured, Definition{Settings: change.over(old.Settings)}, Vault{}, now)
}

// Rotation asks for a new secret.
type Rotation struct {
	Secret  string `json:"secret,omitzero" doc:"For github, gitlab, hmac and bearer one is made if it is left out."`
	Overlap string `json:"overlap,omitzero" default:"24h" doc:"How long the secret before it still counts; 0s ends that at once."`
}

// Rotate decides on a new secret.
func (t Trigger) Rotate(rotation Rotation, vault Vault, now time.Time) ([]event.Fact, error) {
	current, err := vault.Open(t.secret)
	if err != nil {
		return nil, err
	}
	overlap, err := event.ParseSpan("overlap", rotation.Overlap, defaultOverlap, 0, maxOverlap)
	if err != nil {
		return nil, err
	}
	if err := t.checkSecret(rotation.Secret); err != nil {
		return nil, err
	}
	set := SecretSet{TriggerID: t.ID, Generated: rotation.Secret == ""}
	switch {
	case set.Generated && !t.AsksForSecret():
		return nil, fault.InvalidField.At("secret", "is required: Parley does not choose it for the source %s", t.Source)
	case set.Generated:
		rotation.Secret = vault.Generate()
	case rotation.Secret == current && (rotation.Overlap == "" || !now.Before(t.PreviousSecretUntil)):
		return nil, nil
	case rotation.Secret == current:
		return []event.Fact{SecretSet{TriggerID: t.ID, Secret: t.secret, PreviousUntil: now.Add(overlap)}}, nil
	}
	set.Secret = vault.Seal(rotation.Secret)
	if t.HasSecret && overlap > 0 {
		set.PreviousUntil = now.Add(overlap)
	}
	return []event.Fact{set}, nil
}

// SetStatus pauses, resumes or removes a trigger.
func (t Trigger) SetStatus(status Status) []event.Fact {
	if t.Status == status {
		return nil
	}
	return []event.Fact{StatusChanged{TriggerID: t.ID, Status: status}}
}
