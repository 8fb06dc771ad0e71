package ai

import (
	"errors"
	"fmt"
	"slices"
)

const (
	defaultMaxTokens      = 8192
	defaultMaxTurns       = 20
	defaultMaxTotalTokens = 500_000
)

// ownFields are those of a provider's request that the loop and the budgets depend on.
var ownFields = []string{"model", "messages", "system", "tools", "stream", "n", "max_tokens", "max_completion_tokens", "response_format"}

type settings struct {
	// The Messages of the request are the history.
	Request
	sources        []Tool
	maxTurns       int
	maxTotalTokens int64
}

// Option says more about what is asked.
type Option func(*settings)

// System is the system prompt.
func System(prompt string) Option { return func(s *settings) { s.System = prompt } }

// History is what was said before the prompt.
func History(messages ...Message) Option {
	return func(s *settings) { s.Messages = append(s.Messages, messages...) }
}

// Tools lets the model use tools until it has an answer.
func Tools(tools ...Tool) Option {
	return func(s *settings) { s.sources = append(s.sources, tools...) }
}

// OnText streams the answer, and gives each piece of its text to write. An exchange that a rerun replays gives all its text at once.
func OnText(write func(text string)) Option { return func(s *settings) { s.OnText = write } }

// Temperature is otherwise left to the provider.
func Temperature(t float64) Option { return func(s *settings) { s.Temperature = &t } }

// Extra adds the provider's own fields to each request, such as reasoning_effort or thinking.
func Extra(fields map[string]any) Option { return func(s *settings) { s.Extra = fields } }

// MaxTokens limits each answer, with the model's thinking. The default is 8,192.
func MaxTokens(n int64) Option { return func(s *settings) { s.MaxTokens = n } }

// MaxTurns limits the number of exchanges. The default is 20.
func MaxTurns(n int) Option { return func(s *settings) { s.maxTurns = n } }

// MaxTotalTokens stops a model that is not done once its exchanges have used that many, in and out. The default is 500,000.
func MaxTotalTokens(n int64) Option { return func(s *settings) { s.maxTotalTokens = n } }

func settle(options []Option) (settings, error) {
	s := settings{Request: Request{MaxTokens: defaultMaxTokens}, maxTurns: defaultMaxTurns, maxTotalTokens: defaultMaxTotalTokens}
	for _, option := range options {
		option(&s)
	}
	if s.MaxTokens < 1 || s.maxTurns < 1 || s.maxTotalTokens < 1 {
		return s, errors.New("a limit of tokens or of turns must be at least 1")
	}
	for _, m := range s.Messages {
		if m.Role != "user" && m.Role != "assistant" {
			return s, fmt.Errorf("a message of the history has the role %q, which is not user or assistant", m.Role)
		}
	}
	for field := range s.Extra {
		if slices.Contains(ownFields, field) {
			return s, fmt.Errorf("%s cannot be among the extra fields", field)
		}
	}
	return s, nil
}
