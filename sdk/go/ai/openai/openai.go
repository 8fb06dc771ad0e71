// Package openai asks models behind an OpenAI-compatible endpoint.
package openai

import (
	"cmp"
	"context"
	"errors"
	"net/http"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/packages/param"

	"github.com/parley/parley/sdk/go/agent"
	"github.com/parley/parley/sdk/go/ai"
	"github.com/parley/parley/sdk/go/internal/schema"
)

type model struct {
	name  string
	chats openai.ChatCompletionService
}

// Model reads OPENAI_API_KEY and OPENAI_BASE_URL, unless the options say otherwise.
func Model(name string, options ...option.RequestOption) ai.Model {
	defaults := append(openai.DefaultClientOptions(), option.WithMaxRetries(0))
	return &model{name, openai.NewChatCompletionService(append(defaults, options...)...)}
}

func (m *model) Name() string { return m.name }

func (m *model) Complete(ctx context.Context, request ai.Request) (ai.Reply, error) {
	completion, err := m.send(ctx, m.params(request), request.OnText)
	if refusal, ok := errors.AsType[*openai.Error](err); ok && refusal.StatusCode >= http.StatusBadRequest {
		return ai.Reply{}, &ai.StatusError{Status: refusal.StatusCode, Header: refusal.Response.Header, Err: err}
	}
	if err != nil {
		return ai.Reply{}, err
	}
	if len(completion.Choices) == 0 {
		return ai.Reply{}, errors.New("it has no choices")
	}
	return replyOf(completion), nil
}

func (m *model) send(ctx context.Context, params openai.ChatCompletionNewParams, onText func(string)) (*openai.ChatCompletion, error) {
	if onText == nil {
		return m.chats.New(ctx, params)
	}
	params.StreamOptions.IncludeUsage = openai.Bool(true)
	stream := m.chats.NewStreaming(ctx, params)
	defer stream.Close() //nolint:errcheck // It is only read.
	var whole openai.ChatCompletionAccumulator
	finished := false
	for stream.Next() {
		chunk := stream.Current()
		whole.AddChunk(chunk)
		for _, choice := range chunk.Choices {
			finished = finished || choice.FinishReason != ""
			if choice.Delta.Content != "" {
				onText(choice.Delta.Content)
			}
		}
	}
	if !finished {
		return nil, cmp.Or(stream.Err(), errors.New("its stream broke off"))
	}
	return &whole.ChatCompletion, nil
}

func (m *model) params(request ai.Request) openai.ChatCompletionNewParams {
	params := openai.ChatCompletionNewParams{Model: m.name, MaxCompletionTokens: openai.Int(request.MaxTokens)}
	params.SetExtraFields(request.Extra)
	if request.Temperature != nil {
		params.Temperature = openai.Float(*request.Temperature)
	}
	if request.System != "" {
		params.Messages = append(params.Messages, openai.SystemMessage(request.System))
	}
	for _, message := range request.Messages {
		params.Messages = append(params.Messages, messagesOf(message)...)
	}
	for _, tool := range request.Tools {
		function := openai.FunctionDefinitionParam{Name: tool.Name, Description: openai.String(tool.Description)}
		function.Parameters, function.Strict = strictIfPossible(tool.Schema)
		params.Tools = append(params.Tools, openai.ChatCompletionFunctionTool(function))
	}
	if request.Schema != nil {
		format := openai.ResponseFormatJSONSchemaJSONSchemaParam{Name: "answer"}
		format.Schema, format.Strict = strictIfPossible(request.Schema)
		params.ResponseFormat.OfJSONSchema = &openai.ResponseFormatJSONSchemaParam{JSONSchema: format}
	}
	return params
}

// strictIfPossible sends a schema that cannot be enforced, such as one with a map, as a guide.
func strictIfPossible(whole schema.Plain) (_ schema.Plain, strict param.Opt[bool]) {
	reduced, err := schema.Reduce(whole, schema.OpenAI)
	if err != nil {
		return schema.InOrder(whole), openai.Bool(false)
	}
	return schema.InOrder(reduced), openai.Bool(true)
}

func messagesOf(m ai.Message) (messages []openai.ChatCompletionMessageParamUnion) {
	if m.Role == "assistant" {
		said := openai.ChatCompletionAssistantMessageParam{}
		if m.Text != "" || len(m.ToolCalls) == 0 {
			said.Content.OfString = openai.String(m.Text)
		}
		for _, call := range m.ToolCalls {
			function := openai.ChatCompletionMessageFunctionToolCallFunctionParam{Name: call.Name, Arguments: call.Arguments}
			said.ToolCalls = append(said.ToolCalls, openai.ChatCompletionMessageToolCallUnionParam{
				OfFunction: &openai.ChatCompletionMessageFunctionToolCallParam{ID: call.ID, Function: function},
			})
		}
		return append(messages, openai.ChatCompletionMessageParamUnion{OfAssistant: &said})
	}
	if len(m.ToolResults) == 0 {
		return append(messages, openai.UserMessage(m.Text))
	}
	for _, result := range m.ToolResults {
		if result.IsError {
			result.Text = "Error: " + result.Text
		}
		messages = append(messages, openai.ToolMessage(result.Text, result.ID))
	}
	return messages
}

func replyOf(completion *openai.ChatCompletion) ai.Reply {
	choice := completion.Choices[0]
	reply := ai.Reply{
		Usage: agent.Usage{Model: completion.Model, InputTokens: completion.Usage.PromptTokens, OutputTokens: completion.Usage.CompletionTokens},
		Text:  cmp.Or(choice.Message.Refusal, choice.Message.Content), Stop: ai.StopEnd,
	}
	for _, call := range choice.Message.ToolCalls {
		reply.ToolCalls = append(reply.ToolCalls, ai.ToolCall{ID: call.ID, Name: call.Function.Name, Arguments: call.Function.Arguments})
	}
	switch {
	case choice.Message.Refusal != "" || choice.FinishReason == "content_filter":
		reply.Stop = ai.StopRefused
	case choice.FinishReason == "length":
		reply.Stop = ai.StopTruncated
	}
	return reply
}
