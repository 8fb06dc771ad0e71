// Package deeds keeps what a model has had done in one conversation. There an equal use of a tool is the
// same action, and the model is told whenever a result is not simply that of what it has just asked for.
package deeds

import (
	"bytes"
	"context"
	"slices"
	"sync"

	"github.com/parley/parley/sdk/go/client"
)

// Conversation has the deeds of one conversation. Its zero value is ready to use.
type Conversation struct {
	mu sync.Mutex
	// onces has the name of each action by its hash, where no journal keeps the conversation's id.
	onces   map[string]string
	actions []string
}

// Recall notes the actions of a tool call, which an earlier run may have made.
func (c *Conversation) Recall(actions []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.actions = append(c.actions, actions...)
}

// ToolCall is one call of a tool by the model. A nil one stands for work that no model has asked for.
type ToolCall struct {
	Conversation   *Conversation
	ConversationID string

	actions, remarks []string
}

type inContext struct{}

// With returns a context for the work of a tool call.
func With(ctx context.Context, call *ToolCall) context.Context {
	return context.WithValue(ctx, inContext{}, call)
}

// From returns the tool call that a context works for, or nil.
func From(ctx context.Context) *ToolCall {
	call, _ := ctx.Value(inContext{}).(*ToolCall)
	return call
}

// OnceInCall names an action where a journal gives every run the same conversation.
func (t *ToolCall) OnceInCall(hash string) string {
	if t == nil {
		return ""
	}
	return "parley:" + t.ConversationID + "/" + hash
}

// OnceOutsideCall returns the name that an equal action has had, or else a fresh one.
func (t *ToolCall) OnceOutsideCall(hash string, fresh func() string) string {
	if t == nil {
		return fresh()
	}
	c := t.Conversation
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.onces == nil {
		c.onces = map[string]string{}
	}
	if c.onces[hash] == "" {
		c.onces[hash] = fresh()
	}
	return c.onces[hash]
}

// NoteAction notes an action that is about to run, or has succeeded.
func (t *ToolCall) NoteAction(name, id string, succeeded bool) {
	if t == nil || id == "" {
		return
	}
	t.Conversation.mu.Lock()
	defer t.Conversation.mu.Unlock()
	if succeeded && (slices.Contains(t.Conversation.actions, id) || slices.Contains(t.actions, id)) {
		t.remarks = append(t.remarks, "You had already done this "+name+", and nothing was done again.")
	}
	t.actions = append(t.actions, id)
}

// NoteDecision is NoteAction for a protected tool. The gateway says these things itself.
func (t *ToolCall) NoteDecision(name string, d client.Decision) {
	if t == nil {
		return
	}
	succeeded := d.Status == "succeeded"
	t.NoteAction(name, d.ActionID, succeeded)
	t.Conversation.mu.Lock()
	defer t.Conversation.mu.Unlock()
	if change := changeIn(name, d); change != "" {
		t.remarks = append(t.remarks, change)
	}
	if succeeded && (d.Result == nil || string(d.Result) == "null") {
		t.remarks = append(t.remarks, name+" has happened, but no result of it is on record.")
	}
}

func changeIn(name string, d client.Decision) string {
	var blanked client.Redaction
	if d.Redact != nil {
		blanked = *d.Redact
	}
	switch {
	case d.Action == nil:
		return ""
	case d.Differs:
		return "This is the result of an earlier " + name + ", which was asked for in other words. Nothing was done with your arguments."
	case len(blanked.Tool) > 0 && bytes.Contains(d.Action.Parameters, []byte("[REDACTED]")):
		// That is policy's doing, and such an action cannot be edited.
		return ""
	case len(blanked.Model) > 0:
		return "A person changed the arguments of " + name + " before it ran."
	default:
		return "A person changed the arguments of " + name + " before it ran, to " + string(d.Action.Parameters) + "."
	}
}

// Notes returns the ids of the call's actions, and what the model must be told of them.
func (t *ToolCall) Notes() (actions, remarks []string) {
	t.Conversation.mu.Lock()
	defer t.Conversation.mu.Unlock()
	return slices.Clone(t.actions), slices.Clone(t.remarks)
}
