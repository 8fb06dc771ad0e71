package erasure

import (
	"strings"
	"time"
	"unicode/utf8"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/call"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/memory"
)

const (
	// minText keeps a slip of the hand from matching most of the log.
	minText        = 6
	maxTextBytes   = 1000
	maxReasonBytes = 1000
)

// MemoryToErase is one key of memory with all its versions, or a whole scope.
type MemoryToErase struct {
	Scope memory.Scope `json:"scope"`
	Key   string       `json:"key,omitzero" doc:"Without it, every key of the scope. It is not stored."`
}

// Selection says what to erase, in one of five ways.
type Selection struct {
	Containing *string        `json:"containing,omitzero" nullable:"false" doc:"The payloads that have this text, in any letter case. At least 6 characters. It is not stored."`
	Call       string         `json:"call,omitzero" doc:"Any call of a tree: that tree, its actions and what began it."`
	Event      event.Ref      `json:"event,omitzero" doc:"One event's cursor."`
	Memory     *MemoryToErase `json:"memory,omitzero" nullable:"false"`
	Before     time.Time      `json:"before,omitzero" doc:"All that was recorded before this time."`
	Kind       Kind           `json:"kind,omitzero" enum:"messages,calls,actions,webhooks,memory,other" doc:"With before: only events of this kind."`
}

// ErasureRequest asks for an erasure.
type ErasureRequest struct { //nolint:revive // It is the name in the OpenAPI document.
	ID string `json:"id,omitzero" doc:"Lets you watch the search, and makes a repeat give the first erasure. By default the server picks one."`
	Selection
	Reason string `json:"reason,omitzero" maxLength:"1000" doc:"Why. It is kept for good, and only a dry run needs none."`
	DryRun bool   `json:"dry_run,omitzero" doc:"Only say what would go."`
}

// Scope is as much of a selection as is kept.
type Scope struct {
	By     string    `json:"by" enum:"containing,call,event,memory,before,list" doc:"How its events were selected. A list comes from a restore, or from parley log hold."`
	Call   string    `json:"call,omitzero"`
	Event  event.Ref `json:"event,omitzero"`
	Memory string    `json:"memory_scope,omitzero"`
	Before time.Time `json:"before,omitzero"`
	Kind   Kind      `json:"kind,omitzero"`
}

// ByList is Scope.By for an erasure that a restore or parley log hold has recorded.
const ByList = "list"

func (s Selection) ways() (given []string) {
	for _, way := range []struct {
		name  string
		given bool
	}{
		{"containing", s.Containing != nil}, {"call", s.Call != ""}, {"event", !s.Event.IsZero()},
		{"memory", s.Memory != nil}, {"before", !s.Before.IsZero()},
	} {
		if way.given {
			given = append(given, way.name)
		}
	}
	return given
}

// Scope is for a selection that has been checked.
func (s Selection) Scope() Scope {
	scope := Scope{By: s.ways()[0], Call: s.Call, Event: s.Event, Before: s.Before.UTC(), Kind: s.Kind}
	if s.Memory != nil {
		scope.Memory = string(s.Memory.Scope)
	}
	return scope
}

// Check refuses a request that is wrong whatever the log holds, and gives a scope of memory its one spelling.
func (r ErasureRequest) Check(now time.Time) error {
	if r.ID != "" {
		if err := access.CheckName("id", r.ID); err != nil {
			return err
		}
	}
	if err := r.check(now); err != nil {
		return err
	}
	if r.DryRun && r.Reason == "" {
		return nil
	}
	if r.Containing != nil && NewText(*r.Containing).In([]byte(r.Reason+"\n"+r.ID)) {
		return fault.InvalidField.At("reason", "is kept for good, as the id is, so neither may have the text that is to be erased; give a ticket's number instead")
	}
	return checkReason(r.Reason)
}

func (s Selection) check(now time.Time) error {
	switch given := s.ways(); {
	case len(given) == 0:
		return fault.InvalidField.New("give one of containing, call, event, memory or before")
	case len(given) > 1:
		return fault.InvalidField.At(given[1], "give only one of %s", strings.Join(given, " and "))
	case s.Kind != "" && s.Before.IsZero():
		return fault.InvalidField.At("kind", "goes only with before")
	case s.Kind != "" && s.Kind.Check() != nil:
		return s.Kind.Check()
	case s.Containing != nil:
		return checkText(*s.Containing)
	case s.Call != "":
		return call.CheckID("call", s.Call)
	case s.Memory != nil:
		scope, err := s.Memory.Scope.Resolve(access.Principal{})
		s.Memory.Scope = scope
		return fault.Within("memory", err)
	case s.Before.After(now):
		return fault.InvalidField.At("before", "lies in the future")
	default:
		return nil
	}
}

func checkText(text string) error {
	if length := utf8.RuneCountInString(strings.TrimSpace(text)); length < minText {
		return fault.InvalidField.At("containing", "has %d characters; it takes at least %d, since a shorter text would match payloads by chance", length, minText)
	}
	if strings.ContainsAny(strings.TrimSpace(text), "\r\n") {
		return fault.InvalidField.At("containing", "has several lines; ask for each text by itself")
	}
	return event.CheckProse("containing", text, maxTextBytes)
}

func checkReason(reason string) error {
	if strings.TrimSpace(reason) == "" {
		return fault.InvalidField.At("reason", "is required")
	}
	return event.CheckProse("reason", reason, maxReasonBytes)
}
