// Package deeds keeps what a model has had done in one conversation. There an equal use of a tool is the
// same action or call, and the model is told whenever a result is not simply that of what it has just asked for.
package deeds

import (
	"bytes"
	"context"
	"maps"
	"slices"
	"strconv"
	"sync"

	"github.com/parley/parley/sdk/go/client"
)

// Conversation has the deeds of one conversation. Its zero value is ready to use.
type Conversation struct {
	mu sync.Mutex
	// onces has the name of each action by its hash, where no journal keeps the conversation's id.
	onces map[string]string
	done  Record
}

// Record is what tool calls have had done.
type Record struct {
	Actions []string `json:"actions,omitzero"`
	// Children has the id of the last call that was made under each name from NextChild.
	Children map[string]string `json:"children,omitzero"`
}

func (r *Record) add(more Record) {
	r.Actions = append(r.Actions, more.Actions...)
	if r.Children == nil && len(more.Children) > 0 {
		r.Children = map[string]string{}
	}
	maps.Copy(r.Children, more.Children)
}

// Recall notes what a tool call has done, which may have been in an earlier run.
func (c *Conversation) Recall(done Record) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.done.add(done)
}

// ToolCall is one call of a tool by the model. A nil one stands for work that no model has asked for.
type ToolCall struct {
	Conversation   *Conversation
	ConversationID string

	done    Record
	remarks []string
	// requests counts its requests for calls by their hash.
	requests map[string]int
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
	if succeeded && (slices.Contains(t.Conversation.done.Actions, id) || slices.Contains(t.done.Actions, id)) {
		t.remarks = append(t.remarks, alreadyDone(name))
	}
	t.done.Actions = append(t.done.Actions, id)
}

func alreadyDone(name string) string {
	return "You had already done this " + name + ", and nothing was done again."
}

// NextChild names a request for a call, and returns the call that an earlier tool call made under that name, if any.
// Equal requests of one tool call are its code's doing and not the model's, so they get names of their own.
func (t *ToolCall) NextChild(hash string) (name, earlierID string) {
	t.Conversation.mu.Lock()
	defer t.Conversation.mu.Unlock()
	if t.requests == nil {
		t.requests = map[string]int{}
	}
	t.requests[hash]++
	name = hash + "/" + strconv.Itoa(t.requests[hash])
	return name, t.Conversation.done.Children[name]
}

// NoteChild notes a call that has been made under a name from NextChild.
func (t *ToolCall) NoteChild(name, id string) {
	t.Conversation.mu.Lock()
	defer t.Conversation.mu.Unlock()
	t.done.add(Record{Children: map[string]string{name: id}})
}

// NoteRepeat notes that an earlier call of that function has taken the place of a new one.
func (t *ToolCall) NoteRepeat(target string) {
	t.Conversation.mu.Lock()
	defer t.Conversation.mu.Unlock()
	t.remarks = append(t.remarks, alreadyDone(target))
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

// Notes returns what the tool call has done, and what the model must be told of that.
func (t *ToolCall) Notes() (done Record, remarks []string) {
	t.Conversation.mu.Lock()
	defer t.Conversation.mu.Unlock()
	done.add(t.done)
	return done, slices.Clone(t.remarks)
}
