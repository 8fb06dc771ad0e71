// Package anthropic asks Anthropic's models.
package anthropic

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/anthropics/anthropic-sdk-go"
	"github.com/anthropics/anthropic-sdk-go/option"
	"github.com/anthropics/anthropic-sdk-go/packages/param"

	"github.com/parley/parley/sdk/go/agent"
	"github.com/parley/parley/sdk/go/ai"
	"github.com/parley/parley/sdk/go/internal/schema"
)

// maxUnstreamedTokens is the most that the library asks of every model without a stream.
const maxUnstreamedTokens = 8192

var stops = map[anthropic.StopReason]string{
	"": ai.StopEnd, "end_turn": ai.StopEnd, "stop_sequence": ai.StopEnd, "tool_use": ai.StopEnd,
	"max_tokens": ai.StopTruncated, "refusal": ai.StopRefused,
}

type model struct {
	name     string
	messages anthropic.MessageService
}

// Model reads ANTHROPIC_API_KEY and ANTHROPIC_BASE_URL, unless the options say otherwise.
func Model(name string, options ...option.RequestOption) ai.Model {
	return &model{name, anthropic.NewClient(append([]option.RequestOption{option.WithMaxRetries(0)}, options...)...).Messages}
}

func (m *model) Name() string { return m.name }

func (m *model) Complete(ctx context.Context, request ai.Request) (ai.Reply, error) {
	params, err := m.params(request)
	if err != nil {
		return ai.Reply{}, err
	}
	message, err := m.send(ctx, params, request.OnText)
	if refusal, ok := errors.AsType[*anthropic.Error](err); ok && refusal.StatusCode >= http.StatusBadRequest {
		return ai.Reply{}, &ai.StatusError{Status: refusal.StatusCode, Header: refusal.Response.Header, Err: err}
	}
	if err != nil {
		return ai.Reply{}, err
	}
	return replyOf(message), nil
}

func (m *model) send(ctx context.Context, params anthropic.MessageNewParams, onText func(string)) (*anthropic.Message, error) {
	if onText == nil && params.MaxTokens <= maxUnstreamedTokens {
		return m.messages.New(ctx, params)
	}
	stream := m.messages.NewStreaming(ctx, params)
	defer stream.Close() //nolint:errcheck // It is only read.
	var whole anthropic.Message
	for stream.Next() {
		event := stream.Current()
		if err := whole.Accumulate(event); err != nil {
			return nil, err
		}
		if onText != nil && event.Delta.Text != "" {
			onText(event.Delta.Text)
		}
	}
	if whole.StopReason == "" {
		return nil, cmp.Or(stream.Err(), errors.New("its stream broke off"))
	}
	return &whole, nil
}

func (m *model) params(request ai.Request) (anthropic.MessageNewParams, error) {
	params := anthropic.MessageNewParams{Model: m.name, MaxTokens: request.MaxTokens}
	extra := map[string]any{}
	maps.Copy(extra, request.Extra)
	if request.Temperature != nil {
		extra["temperature"] = *request.Temperature
	}
	if request.System != "" {
		params.System = []anthropic.TextBlockParam{{Text: request.System}}
	}
	for _, message := range request.Messages {
		params.Messages = append(params.Messages, messageOf(message))
	}
	for _, tool := range request.Tools {
		params.Tools = append(params.Tools, anthropic.ToolUnionParam{OfTool: &anthropic.ToolParam{
			Name: tool.Name, Description: anthropic.String(tool.Description),
			InputSchema: param.Override[anthropic.ToolInputSchemaParam](schema.InOrder(tool.Schema)),
		}})
	}
	if request.Schema != nil {
		reduced, err := schema.Reduce(request.Schema, schema.Anthropic)
		if err != nil {
			return params, fmt.Errorf("%w: %w", ai.ErrSchema, err)
		}
		// The caller's own output_config, such as its effort, stays.
		given, _ := extra["output_config"].(map[string]any)
		config := map[string]any{}
		maps.Copy(config, given)
		config["format"] = anthropic.JSONOutputFormatParam{Schema: schema.InOrder(transformed(reduced))}
		extra["output_config"] = config
	}
	params.SetExtraFields(extra)
	return params, nil
}

// transformed has the library move what Anthropic does not enforce, such as bounds, into the descriptions.
func transformed(reduced schema.Plain) schema.Plain {
	plain, _ := anthropic.BetaJSONSchemaOutputFormat(reduced).Schema.(schema.Plain)
	return plain
}

func messageOf(m ai.Message) anthropic.MessageParam {
	if m.Blocks != nil {
		return param.Override[anthropic.MessageParam](map[string]any{"role": m.Role, "content": m.Blocks})
	}
	message := anthropic.MessageParam{Role: anthropic.MessageParamRole(m.Role)}
	for _, result := range m.ToolResults {
		message.Content = append(message.Content, anthropic.NewToolResultBlock(result.ID, result.Text, result.IsError))
	}
	if strings.TrimSpace(m.Text) != "" {
		message.Content = append(message.Content, anthropic.NewTextBlock(m.Text))
	}
	for _, call := range m.ToolCalls {
		message.Content = append(message.Content, anthropic.NewToolUseBlock(call.ID, json.RawMessage(call.Arguments), call.Name))
	}
	return message
}

func replyOf(message *anthropic.Message) ai.Reply {
	used := message.Usage
	reply := ai.Reply{
		Usage: agent.Usage{
			Model: message.Model, InputTokens: used.InputTokens + used.CacheCreationInputTokens + used.CacheReadInputTokens, OutputTokens: used.OutputTokens,
		},
		Stop: cmp.Or(stops[message.StopReason], string(message.StopReason)),
	}
	var blocks []string
	for _, block := range message.Content {
		blocks = append(blocks, block.RawJSON())
		reply.Text += block.Text
		if block.Type == "tool_use" {
			reply.ToolCalls = append(reply.ToolCalls, ai.ToolCall{ID: block.ID, Name: block.Name, Arguments: string(block.Input)})
		}
	}
	isOther := func(block anthropic.ContentBlockUnion) bool { return block.Type != "text" && block.Type != "tool_use" }
	if reply.ToolCalls != nil && slices.ContainsFunc(message.Content, isOther) {
		reply.Blocks = json.RawMessage("[" + strings.Join(blocks, ",") + "]")
	}
	return reply
}
