package ai

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/parley/parley/sdk/go/agent"
	"github.com/parley/parley/sdk/go/internal/deeds"
	"github.com/parley/parley/sdk/go/internal/schema"
	"github.com/parley/parley/sdk/go/internal/wire"
)

// maxRecordedPrompt keeps a long prompt from making its step too large to record, after its answer is paid for.
const maxRecordedPrompt = 1 << 20

// conversation is one Ask or Text: a prompt, and the exchanges that follow from it.
//
// Its first exchange is known in the journal by what is asked. That exchange records a random id, by which the later ones
// and the uses of tools are known. So a rerun finds them whatever has become of the tools, the model or the options.
type conversation struct {
	model   Model
	limits  settings
	request Request
	tools   []tool
	schema  json.RawMessage

	id     string
	deeds  deeds.Conversation
	turns  int
	tokens int64
	// recorded is how many of the messages earlier exchanges have on the record.
	recorded int
}

// exchange is a step of the kind model.
type exchange struct {
	Reply
	Conversation string          `json:"conversation"`
	Prompt       json.RawMessage `json:"prompt"`
	MaxTokens    int64           `json:"max_tokens"`
}

// isBare reports whether the step has only an answer and its usage, as those of SDKs without conversations have.
func (e exchange) isBare() bool { return e.Conversation == "" }

func begin(ctx context.Context, model Model, prompt string, wanted *shape, options []Option) (*conversation, error) {
	s, err := settle(options)
	if err != nil {
		return nil, err
	}
	c := &conversation{model: model, limits: s, request: s.Request}
	c.request.Messages = append(c.request.Messages, Message{Role: "user", Text: prompt})
	if wanted != nil {
		c.schema = wanted.encoded
		c.request.Schema, _ = schema.ForAnswer(decoded(wanted.encoded))
	}
	if c.tools, err = gather(ctx, s.sources); err != nil {
		return nil, err
	}
	for _, t := range c.tools {
		c.request.Tools = append(c.request.Tools, t.ToolSpec)
	}
	return c, nil
}

// answer goes on until the model asks for no more tools.
func (c *conversation) answer(ctx context.Context) (exchange, error) {
	for {
		c.turns++
		e, err := c.exchange(ctx)
		if err != nil {
			return exchange{}, err
		}
		if err := c.checkWhole(e); err != nil {
			return exchange{}, err
		}
		if len(e.ToolCalls) == 0 {
			return e, nil
		}
		// A tool must not act if the model could not be told what came of it.
		if err := c.checkLimits(); err != nil {
			return exchange{}, err
		}
		results := make([]ToolResult, len(e.ToolCalls))
		for i, call := range e.ToolCalls {
			step, err := agent.RepeatableStep(ctx, fmt.Sprintf("tool:%s/%d/%d", c.id, c.turns, i+1), func(ctx context.Context) (toolStep, error) {
				return c.use(ctx, call)
			})
			if err != nil {
				return exchange{}, fmt.Errorf("the tool %s: %w", call.Name, err)
			}
			c.deeds.Recall(step.Record)
			results[i] = step.ToolResult
		}
		c.follow(e, Message{Role: "user", ToolResults: results})
	}
}

// toolStep is the record of a tool call. By its deeds, a rerun knows what the model has already had done.
type toolStep struct {
	ToolResult
	deeds.Record
}

func (c *conversation) use(ctx context.Context, call ToolCall) (toolStep, error) {
	toolCall := &deeds.ToolCall{Conversation: &c.deeds, ConversationID: c.id}
	result, err := use(deeds.With(ctx, toolCall), c.tools, call)
	done, remarks := toolCall.Notes()
	if len(remarks) == 0 || result.Text != "" && result.Text != "null" {
		remarks = slices.Insert(remarks, 0, result.Text)
	}
	result.Text = strings.Join(remarks, "\n")
	return toolStep{result, done}, err
}

func (c *conversation) checkWhole(e exchange) error {
	switch cmp.Or(e.Stop, StopEnd) {
	case StopEnd:
		return nil
	case StopTruncated:
		return fmt.Errorf("%w after %d tokens; raise the limit of tokens, or ask for less", ErrTruncated, e.OutputTokens)
	case StopRefused:
		return fmt.Errorf("%w: %s", ErrRefused, cmp.Or(e.Text, "it gave no reason"))
	default:
		return fmt.Errorf("%w, for the reason %s", ErrTruncated, e.Stop)
	}
}

func (c *conversation) checkLimits() error {
	if c.turns >= c.limits.maxTurns {
		return fmt.Errorf("%w after %d turns, which is the limit", ErrLimit, c.turns)
	}
	if c.tokens >= c.limits.maxTotalTokens {
		return fmt.Errorf("%w after %d tokens, and the limit is %d", ErrLimit, c.tokens, c.limits.maxTotalTokens)
	}
	return nil
}

// follow adds the model's answer, and what is said to that.
func (c *conversation) follow(e exchange, next Message) {
	if e.Text != "" || len(e.ToolCalls) > 0 {
		c.request.Messages = append(c.request.Messages, Message{Role: "assistant", Text: e.Text, ToolCalls: e.ToolCalls, Blocks: e.Blocks})
	}
	c.recorded = len(c.request.Messages)
	c.request.Messages = append(c.request.Messages, next)
}

func (c *conversation) sendBack(e exchange, mismatch error) error {
	if e.isBare() {
		// The run that recorded this step asked again with a longer prompt, and its next step is known by that.
		c.request.Messages[0].Text += fmt.Sprintf("\n\nYou answered:\n%s\n\nThat does not fit the schema: %v\nAnswer again.", e.Text, mismatch)
	} else {
		c.follow(e, Message{Role: "user", Text: fmt.Sprintf("That does not fit the schema: %v\nAnswer again.", mismatch)})
	}
	return c.checkLimits()
}

func (c *conversation) exchange(ctx context.Context) (exchange, error) {
	whole, err := wire.Encode(c.request)
	if err != nil {
		return exchange{}, err
	}
	replayed := true
	estimate := agent.Estimate{Model: c.model.Name(), MaxTokens: c.request.MaxTokens, PromptBytes: len(whole)}
	e, err := agent.Exchange(ctx, c.stepName(), estimate, func(ctx context.Context) (exchange, *agent.Usage, error) {
		replayed = false
		reply, usage, err := complete(ctx, c.model, c.request)
		return exchange{reply, cmp.Or(c.id, rand.Text()[:16]), c.newInPrompt(), c.request.MaxTokens}, usage, err
	})
	if err != nil {
		return e, err
	}
	if e.Stop == StopTruncated && e.MaxTokens < c.request.MaxTokens {
		// The limit has been raised since an earlier run, so the answer may now fit.
		return c.exchange(ctx)
	}
	if replayed && c.request.OnText != nil && e.Text != "" && e.Stop != StopRefused {
		c.request.OnText(e.Text)
	}
	c.id = e.Conversation
	c.tokens += e.InputTokens + e.OutputTokens
	return e, nil
}

// stepName must stay as it is, since stored steps depend on it.
func (c *conversation) stepName() string {
	if c.id != "" {
		return fmt.Sprintf("ai:%s/%d", c.id, c.turns)
	}
	asked := []byte(c.request.Messages[0].Text)
	if c.request.System != "" || len(c.request.Messages) > 1 {
		asked, _ = wire.Encode([]any{c.request.System, c.request.Messages}) // The whole request has been encoded.
	}
	return fmt.Sprintf("ai:%.8x", sha256.Sum256(slices.Concat(c.schema, asked)))
}

// newInPrompt returns what no earlier exchange has recorded, so that the record grows as the conversation does.
func (c *conversation) newInPrompt() json.RawMessage {
	prompt := struct {
		System   string    `json:"system,omitzero"`
		Tools    []string  `json:"tools,omitzero"`
		Messages []Message `json:"messages"`
	}{Messages: c.request.Messages[c.recorded:]}
	if c.recorded == 0 {
		prompt.System = c.request.System
		for _, t := range c.tools {
			prompt.Tools = append(prompt.Tools, t.Name)
		}
	}
	encoded, _ := wire.Encode(prompt) // The whole request has been encoded.
	if len(encoded) > maxRecordedPrompt {
		return fmt.Appendf(nil, `{"omitted_bytes":%d}`, len(encoded))
	}
	return encoded
}
