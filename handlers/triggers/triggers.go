package triggers

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"time"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/control"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/trigger"
	"github.com/parley/parley/handlers/command"
	"github.com/parley/parley/handlers/directory"
	"github.com/parley/parley/handlers/paging"
)

// Trigger is a trigger as its owner sees it.
type Trigger = trigger.Described

func (s *Service) describe(t trigger.Trigger) Trigger {
	described := Trigger{Trigger: t}
	// An agent can declare a trigger only for a function of its own.
	if t.DeclaredBy == "" && t.Status != trigger.StatusRemoved {
		described.Warning = s.Directory.Last().TargetFlaw(t.Target)
	}
	if t.Source != trigger.Cron {
		described.URL = s.Node.PublicURL + "/hooks/" + t.ID
	} else if timetable, err := t.Timetable(); err == nil && t.Status == trigger.StatusActive {
		described.NextTick = timetable.Next(s.Node.Now()).UTC()
	}
	return described
}

// Reveal describes a trigger with the secret that Parley made for it among those events.
func (s *Service) Reveal(t trigger.Trigger, events []event.Event) (described Trigger, err error) {
	described = s.describe(t)
	for _, e := range events {
		if set, ok := e.Fact.(trigger.SecretSet); ok && set.TriggerID == t.ID && set.Generated {
			described.Secret, err = s.MasterKey.Open(set.Secret)
		}
	}
	return described, err
}

// Vault makes and encrypts secrets.
func (s *Service) Vault() trigger.Vault {
	return trigger.Vault{MasterKey: s.MasterKey, Generate: func() string {
		secret := make([]byte, 32)
		_, _ = rand.Read(secret) // It never fails.
		return "whsec_" + base64.StdEncoding.EncodeToString(secret)
	}}
}

// CreateTrigger makes a trigger. Its target need not be registered yet.
func (s *Service) CreateTrigger(ctx context.Context, by command.Caller, definition trigger.Definition) (Trigger, error) {
	id := command.NewID()
	request := directory.Blinded(func(blind access.Blinder) any {
		blinded := definition
		blinded.Secret = blind(definition.Secret)
		return command.Named("triggers.create", blinded)
	})
	result, err := s.Directory.Administer(ctx, by, request, func(state control.State, now time.Time) ([]event.Fact, error) {
		return state.Triggers.Create(id, definition, s.Vault(), now)
	})
	if err != nil {
		return Trigger{}, err
	}
	configured, _ := command.FactOf[trigger.Configured](result.Events)
	return s.Reveal(result.State.Triggers.Any(configured.TriggerID), result.Events)
}

// change runs a decision about a trigger that exists.
func (s *Service) change(ctx context.Context, by command.Caller, id string, request any, decide command.Decision[control.State]) (Trigger, error) {
	result, err := s.Directory.Administer(ctx, by, request, func(state control.State, now time.Time) ([]event.Fact, error) {
		if _, err := state.Triggers.Known(id); err != nil {
			return nil, err
		}
		return decide(state, now)
	})
	if err != nil {
		return Trigger{}, err
	}
	return s.Reveal(result.State.Triggers.Any(id), result.Events)
}

// ChangeTrigger replaces the settings that are given.
func (s *Service) ChangeTrigger(ctx context.Context, by command.Caller, id string, settings trigger.Settings) (Trigger, error) {
	return s.change(ctx, by, id, command.Named("triggers.change", id, settings), func(state control.State, now time.Time) ([]event.Fact, error) {
		return state.Triggers.Change(id, settings, now)
	})
}

// SetTriggerSecret gives a trigger its first secret, or its next.
func (s *Service) SetTriggerSecret(ctx context.Context, by command.Caller, id string, rotation trigger.Rotation) (Trigger, error) {
	request := directory.Blinded(func(blind access.Blinder) any {
		return command.Named("triggers.secret", id, blind(rotation.Secret), rotation.Overlap)
	})
	return s.change(ctx, by, id, request, func(state control.State, now time.Time) ([]event.Fact, error) {
		return state.Triggers.Any(id).Rotate(rotation, s.Vault(), now)
	})
}

// SetTriggerStatus pauses, resumes or removes a trigger.
func (s *Service) SetTriggerStatus(ctx context.Context, by command.Caller, id string, status trigger.Status) (Trigger, error) {
	return s.change(ctx, by, id, command.Named("triggers.status", id, status), func(state control.State, _ time.Time) ([]event.Fact, error) {
		return state.Triggers.Any(id).SetStatus(status), nil
	})
}

// Triggers lists all triggers, or for an agent those that it declared.
func (s *Service) Triggers(ctx context.Context, by command.Caller, want paging.Request) (page paging.Page[Trigger], err error) {
	if err := by.NeedAgentOr(access.ReadAll); err != nil {
		return page, err
	}
	state, err := s.Directory.Fresh(ctx)
	if err != nil {
		return page, err
	}
	visible := func(yield func(Trigger) bool) {
		for t := range state.Triggers.After(want.After) {
			if maySee(by, t) && !yield(s.describe(t)) {
				return
			}
		}
	}
	return paging.Take(visible, want.Limit, func(t Trigger) string { return t.ID }), nil
}

func maySee(by command.Caller, t trigger.Trigger) bool {
	return by.Can(access.ReadAll) || t.DeclaredBy != "" && by.Is(t.DeclaredBy)
}

// Trigger returns one trigger, even if it was removed: its deliveries stay on the record.
func (s *Service) Trigger(ctx context.Context, by command.Caller, id string) (Trigger, error) {
	state, err := s.Directory.Fresh(ctx)
	if err != nil {
		return Trigger{}, err
	}
	switch t := state.Triggers.Any(id); {
	case !maySee(by, t):
		return Trigger{}, by.Need(access.ReadAll)
	case t.ID == "":
		return Trigger{}, trigger.Unknown(id)
	default:
		return s.describe(t), nil
	}
}

// administered returns a trigger that exists, to an admin.
func (s *Service) administered(ctx context.Context, by command.Caller, id string) (trigger.Trigger, error) {
	if err := by.Need(access.Administer); err != nil {
		return trigger.Trigger{}, err
	}
	state, err := s.Directory.Fresh(ctx)
	if err != nil {
		return trigger.Trigger{}, err
	}
	return state.Triggers.Known(id)
}
