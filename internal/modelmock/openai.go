package modelmock

import (
	"errors"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// openAI follows https://platform.openai.com/docs/api-reference/chat and https://platform.openai.com/docs/guides/structured-outputs.
type openAI struct{}

func (openAI) authenticated(h http.Header) bool {
	return strings.HasPrefix(h.Get("Authorization"), "Bearer ")
}

func (o openAI) check(request gjson.Result, _ []Turn) error {
	if request.Get("stream_options").IsObject() && !request.Get("stream").Bool() {
		return errors.New("stream_options is only allowed with stream")
	}
	return errors.Join(
		checkFields(request, `model messages tools tool_choice parallel_tool_calls response_format stream stream_options max_tokens
			max_completion_tokens temperature top_p n stop seed user metadata store reasoning_effort verbosity service_tier logit_bias
			logprobs top_logprobs frequency_penalty presence_penalty prompt_cache_key prompt_cache_retention safety_identifier`),
		checkRange(request, "temperature", 0, 2),
		checkRange(request, "max_completion_tokens", 1, math.MaxInt32),
		o.checkMessages(request.Get("messages").Array()),
		checkPictures(request),
		o.checkTools(request.Get("tools")),
		o.checkFormat(request.Get("response_format.json_schema")),
	)
}

func (openAI) checkMessages(messages []gjson.Result) error {
	if len(messages) == 0 {
		return errors.New("messages must not be empty")
	}
	var open []gjson.Result
	for _, m := range messages {
		role, calls := m.Get("role").Str, m.Get("tool_calls")
		answered := slices.IndexFunc(open, func(id gjson.Result) bool { return id.Str == m.Get("tool_call_id").Str })
		switch {
		case !isIn(role, "system developer user assistant tool"):
			return fmt.Errorf("there is no role %q", role)
		case m.Get("content").Type == gjson.Null && !calls.IsArray():
			return errors.New("a message needs content or tool_calls")
		case calls.IsArray() && len(calls.Array()) == 0:
			return errors.New("tool_calls must not be empty")
		case slices.ContainsFunc(calls.Array(), func(c gjson.Result) bool { return c.Get("function.arguments").Type != gjson.String }):
			return errors.New("the arguments of a tool call must be a string")
		case role == "tool" && answered < 0:
			return errors.New("a message with the role tool must answer a preceding tool call")
		case role == "tool":
			open = slices.Delete(open, answered, answered+1)
		case len(open) > 0:
			return fmt.Errorf("the tool calls %v have no answer", open)
		default:
			open = calls.Get("#.id").Array()
		}
	}
	if len(open) > 0 {
		return fmt.Errorf("the tool calls %v have no answer", open)
	}
	return nil
}

func (o openAI) checkTools(tools gjson.Result) error {
	if count := len(tools.Array()); tools.IsArray() && (count == 0 || count > 128) {
		return errors.New("tools must have from 1 to 128 items")
	}
	for _, function := range tools.Get("#.function").Array() {
		if err := o.checkSchema(function.Get("parameters"), function.Get("strict").Bool()); err != nil {
			return fmt.Errorf("the function %s: %w", function.Get("name"), err)
		}
	}
	return checkToolNames(tools.Get("#.function.name"))
}

func (o openAI) checkFormat(format gjson.Result) error {
	if !format.Exists() {
		return nil
	}
	return errors.Join(checkToolNames(format.Get("[name]")), o.checkSchema(format.Get("schema"), format.Get("strict").Bool()))
}

func (openAI) checkSchema(root gjson.Result, strict bool) error {
	return errors.Join(checkRoot(root), walk(root, func(schema gjson.Result) error {
		if hasType(schema, "array") && !schema.Get("items").Exists() {
			return errors.New("an array needs items")
		}
		if !strict {
			return nil
		}
		if schema.Get("$ref").Exists() && len(schema.Map()) > 1 {
			return errors.New("$ref cannot have other keywords")
		}
		properties, required := schema.Get("properties").Map(), schema.Get("required").Array()
		if len(required) != len(properties) || slices.ContainsFunc(required, func(name gjson.Result) bool { return !properties[name.Str].Exists() }) {
			return errors.New("required must list exactly the keys of properties")
		}
		return checkGrammar(root, schema,
			"default minimum maximum exclusiveMinimum exclusiveMaximum multipleOf minItems maxItems minLength maxLength",
			"date-time time date duration email hostname ipv4 ipv6 uuid")
	}))
}

func (openAI) answered(request gjson.Result) int { return assistantMessages(request) }

func (openAI) results(request gjson.Result) (all []string) {
	for _, content := range request.Get(`messages.#(role=="tool")#.content`).Array() {
		all = append(all, textOf(content))
	}
	return all
}

func (openAI) refusal(_ int, message string) any {
	return object{"error": object{"message": message, "type": "invalid_request_error", "param": nil, "code": nil}}
}

var openAIUsage = object{"prompt_tokens": InputTokens, "completion_tokens": OutputTokens, "total_tokens": InputTokens + OutputTokens}

// ending returns the field that has an answer's text, and its finish_reason.
func (openAI) ending(a answer) (field, reason string) {
	switch {
	case a.Stop == "refused":
		return "refusal", "stop"
	case a.Stop == "truncated":
		return "content", "length"
	case len(a.Calls) > 0:
		return "content", "tool_calls"
	default:
		return "content", "stop"
	}
}

func (openAI) envelope(a answer, kind string, usage any, choices ...object) object {
	return object{
		"id": fmt.Sprint("chatcmpl-", a.id), "object": kind, "created": 1, "model": a.request.Get("model").Str,
		"choices": append([]object{}, choices...), "usage": usage,
	}
}

func (o openAI) whole(a answer) any {
	field, reason := o.ending(a)
	message := object{"role": "assistant", "content": nil, "refusal": nil}
	if a.Text != "" {
		message[field] = a.Text
	}
	var calls []object
	for i, call := range a.Calls {
		calls = append(calls, object{"id": a.callID(i), "type": "function", "function": call})
	}
	if calls != nil {
		message["tool_calls"] = calls
	}
	return o.envelope(a, "chat.completion", openAIUsage, object{"index": 0, "message": message, "finish_reason": reason})
}

func (o openAI) events(a answer) (events []string) {
	send := func(delta object, reason any) {
		choice := object{"index": 0, "delta": delta, "finish_reason": reason}
		events = append(events, "data: "+encode(o.envelope(a, "chat.completion.chunk", nil, choice)))
	}
	field, reason := o.ending(a)
	send(object{"role": "assistant", "content": ""}, nil)
	for _, piece := range pieces(a.Text) {
		send(object{field: piece}, nil)
	}
	for i, call := range a.Calls {
		send(object{"tool_calls": []object{{"index": i, "id": a.callID(i), "type": "function", "function": Call{Name: call.Name}}}}, nil)
		for _, piece := range pieces(call.Arguments) {
			send(object{"tool_calls": []object{{"index": i, "function": object{"arguments": piece}}}}, nil)
		}
	}
	send(object{}, reason)
	if a.request.Get("stream_options.include_usage").Bool() {
		events = append(events, "data: "+encode(o.envelope(a, "chat.completion.chunk", openAIUsage)))
	}
	return append(events, "data: [DONE]")
}
