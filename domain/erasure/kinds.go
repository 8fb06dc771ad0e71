package erasure

import (
	"slices"

	"github.com/parley/parley/domain/event"
)

// Kind is a class of events, as retention sees them.
type Kind string

// The kinds.
const (
	Messages Kind = "messages"
	Calls    Kind = "calls"
	Actions  Kind = "actions"
	Webhooks Kind = "webhooks"
	Memory   Kind = "memory"
	Other    Kind = "other"
)

// Kinds lists every kind.
func Kinds() []Kind { return []Kind{Messages, Calls, Actions, Webhooks, Memory, Other} }

// layout says where the events of a category have their payload.
type layout struct {
	kind Kind
	// members are payload wherever they stand in an event's data.
	members []string
	// emptied are too, but no placeholder would fit their types, so an empty value stands in for them.
	emptied []string
	// subject says that the attribute of that name is payload.
	subject bool
	// whole says that the event is a sender's own, so all its data and extensions are payload.
	whole bool
}

var (
	ofFailure = []string{"message", "details", "traceback"}
	ofAction  = []string{"parameters", "resource", "action_hash", "question", "comment", "trust_lowered_by"}
)

// layouts is the one list of what counts as payload, by category. In any of them, so do an event's idempotency key and digest.
// An event of another category is never encrypted. TestEveryTextIsPayloadOrKnownToBeClear holds this against the schemas.
var layouts = map[string]layout{
	"messages":   {kind: Messages, whole: true, subject: true},
	"schedule":   {kind: Messages, members: []string{"payload", "refusal"}},
	"deliveries": {kind: Messages, members: []string{"error"}},
	"replies":    {kind: Messages, members: []string{"result", "detail", "excerpt", "field"}},
	"preference": {kind: Messages, emptied: []string{"personality", "custom", "domains"}},
	"calls": {
		kind:    Calls,
		members: slices.Concat(ofFailure, ofAction, []string{"input", "result", "request", "name", "branch", "key", "digest", "url", "ciphertext"}),
		emptied: []string{"forget"},
	},
	"output":   {kind: Calls, members: []string{"text"}},
	"exchange": {kind: Calls, members: []string{"branch"}},
	"decision": {
		kind: Actions,
		members: slices.Concat(ofFailure, ofAction, []string{
			"result", "response", "once", "environment", "original_action_hash", "claimed_action_hash", "redacted_hash", "ciphertext",
		}),
	},
	"once":      {kind: Actions, members: []string{"action_hash"}},
	"hook":      {kind: Webhooks, members: []string{"payload", "idempotency_key", "shop", "preamble", "signature_sha256"}, emptied: []string{"body"}},
	"memory":    {kind: Memory, subject: true, members: []string{"key", "value", "embedding", "metadata"}},
	"exposure":  {kind: Other, members: []string{"trust_lowered_by"}},
	"queries":   {kind: Other, members: []string{"sql"}},
	"incidents": {kind: Other, members: []string{"comment"}},
	"notice":    {kind: Other},
	"failures":  {kind: Other},
}

// freeReasons are the types whose reason is free text, and so payload. In the others it is one of a few words, which decisions read.
var freeReasons = map[string]bool{
	"parley.action.decided.v1":     true,
	"parley.approval.requested.v1": true,
	"parley.call.paused.v1":        true,
	"parley.delivery.discarded.v1": true,
	"parley.notice.failed.v1":      true,
	"parley.reactor.failed.v1":     true,
}

// KindOf returns "" for a stream that holds no payloads.
func KindOf(stream event.Stream) Kind { return layouts[stream.Category()].kind }

func (l layout) has(eventType, member string) bool {
	return l.whole || slices.Contains(l.members, member) || slices.Contains(l.emptied, member) || member == "reason" && freeReasons[eventType]
}
