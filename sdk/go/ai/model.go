package ai

import (
	"context"
	"encoding/json"
	"net/http"

	"github.com/parley/parley/sdk/go/agent"
)

// Model is one provider's model.
type Model interface {
	Name() string
	// Complete sends one request, and does not repeat it. If the provider refuses it, the error is a *StatusError.
	Complete(ctx context.Context, request Request) (Reply, error)
}

// Request is all that a model is given in one exchange.
type Request struct {
	System   string
	Messages []Message
	Tools    []ToolSpec
	// Schema is that of an object, and is nil where the answer is plain text.
	Schema      map[string]any
	MaxTokens   int64
	Temperature *float64
	// Extra has further fields of the provider's request.
	Extra map[string]any
	// OnText, unless it is nil, gets the text of the answer as it comes.
	OnText func(string) `json:"-"`
}

// Message is a part of a conversation. A history needs only Role and Text.
type Message struct {
	// Role is user or assistant.
	Role string `json:"role"`
	Text string `json:"text,omitzero"`
	// ToolCalls and Blocks are those of a Reply, and ToolResults are the user's answers to the calls.
	ToolCalls   []ToolCall      `json:"tool_calls,omitzero"`
	Blocks      json.RawMessage `json:"blocks,omitzero"`
	ToolResults []ToolResult    `json:"tool_results,omitzero"`
}

// ToolSpec is a tool as a model sees it. Its Schema is that of an object.
type ToolSpec struct {
	Name, Description string
	Schema            map[string]any
}

// ToolCall is a model's request to use a tool.
type ToolCall struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	// Arguments are as the model wrote them, and so may not be JSON.
	Arguments string `json:"arguments"`
}

// ToolResult answers the ToolCall with the same ID.
type ToolResult struct {
	ID      string `json:"id"`
	Text    string `json:"text"`
	IsError bool   `json:"is_error,omitzero"`
}

// Reply is a model's answer to a Request.
type Reply struct {
	agent.Usage
	Text      string     `json:"answer"`
	ToolCalls []ToolCall `json:"tool_calls,omitzero"`
	// Blocks is the provider's own form of the answer, where it holds more that must be sent back, such as signed thinking.
	Blocks json.RawMessage `json:"blocks,omitzero"`
	// Stop is one of the constants, or else the provider's own word for why the answer is not whole.
	Stop string `json:"stop"`
}

// The reasons for which a model stops.
const (
	StopEnd       = "end"
	StopTruncated = "truncated"
	StopRefused   = "refused"
)

// StatusError is a provider's refusal of a request, which costs nothing.
type StatusError struct {
	Status int
	Header http.Header
	// Err is the error of the provider's library.
	Err error
}

func (e *StatusError) Error() string { return e.Err.Error() }

func (e *StatusError) Unwrap() error { return e.Err }
