package modelmock

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// anthropic follows https://platform.claude.com/docs/en/api/messages and
// https://platform.claude.com/docs/en/build-with-claude/structured-outputs/schema-rules.
type anthropic struct{}

const (
	thought   = "Let me think."
	signature = "c2lnbmVk"
)

var propertyName = regexp.MustCompile(`^[A-Za-z0-9_.-]{1,64}$`)

func (anthropic) authenticated(h http.Header) bool {
	return h.Get("Anthropic-Version") != "" && cmp.Or(h.Get("X-Api-Key"), h.Get("Authorization")) != ""
}

func (p anthropic) check(request gjson.Result, script []Turn) error {
	if !request.Get("max_tokens").Exists() {
		return errors.New("max_tokens is required")
	}
	var errFormat error
	if format := request.Get("output_config.format"); format.Exists() {
		errFormat = p.checkSchema(format.Get("schema"))
	}
	return errors.Join(
		checkFields(request, `model messages max_tokens system tools tool_choice output_config stream temperature top_p top_k
			stop_sequences metadata thinking service_tier cache_control`),
		checkRange(request, "temperature", 0, 1),
		checkRange(request, "max_tokens", 1, math.MaxInt32),
		p.checkMessages(request.Get("messages").Array(), script),
		p.checkTools(request.Get("tools")),
		errFormat,
	)
}

func (p anthropic) checkMessages(messages []gjson.Result, script []Turn) error {
	if len(messages) == 0 || messages[len(messages)-1].Get("role").Str != "user" {
		return errors.New("messages must end with one of the user")
	}
	var open []string
	turn := 0
	for _, m := range messages {
		role, content := m.Get("role").Str, m.Get("content")
		if !isIn(role, "user assistant") {
			return fmt.Errorf("there is no role %q", role)
		}
		if err := p.checkContent(content); err != nil {
			return err
		}
		if answered := idsOf(content, "tool_result", "tool_use_id"); !slices.Equal(answered, open) {
			return fmt.Errorf("the next message must have a tool_result for each of %v, and has them for %v", open, answered)
		}
		open = idsOf(content, "tool_use", "id")
		if role == "user" {
			continue
		}
		if first := content.Get("0"); len(script) > 0 && turnAt(script, turn).Thinks && len(open) > 0 && (first.Get("thinking").Str != thought || first.Get("signature").Str != signature) {
			return errors.New("a message that uses tools must begin with its thinking block, unchanged")
		}
		turn++
	}
	return nil
}

func idsOf(content gjson.Result, blockType, field string) (ids []string) {
	for _, id := range content.Get(`#(type=="` + blockType + `")#.` + field).Array() {
		ids = append(ids, id.Str)
	}
	slices.Sort(ids)
	return ids
}

func (anthropic) checkContent(content gjson.Result) error {
	if !content.IsArray() && strings.TrimSpace(content.Str) == "" || content.Raw == "[]" {
		return errors.New("a message must have content")
	}
	for _, block := range content.Array() {
		switch kind := block.Get("type").Str; {
		case kind == "text" && strings.TrimSpace(block.Get("text").Str) == "":
			return errors.New("a text block must have text")
		case kind == "tool_use" && !block.Get("input").IsObject():
			return errors.New("the input of a tool_use must be an object")
		case block.Get("is_error").Bool() && textOf(block.Get("content")) == "":
			return errors.New("a tool_result that is an error must have content")
		}
	}
	return nil
}

func (p anthropic) checkTools(tools gjson.Result) error {
	if len(tools.Get("#(strict==true)#").Array()) > 20 {
		return errors.New("at most 20 tools can be strict")
	}
	for _, tool := range tools.Array() {
		schema := tool.Get("input_schema")
		err := checkRoot(schema)
		if tool.Get("strict").Bool() {
			err = p.checkSchema(schema)
		}
		for name := range schema.Get("properties").Map() {
			if !propertyName.MatchString(name) {
				err = fmt.Errorf("the property %q must match %s", name, propertyName)
			}
		}
		if err != nil {
			return fmt.Errorf("the tool %s: %w", tool.Get("name"), err)
		}
	}
	return checkToolNames(tools.Get("#.name"))
}

func (p anthropic) checkSchema(root gjson.Result) error {
	return errors.Join(checkRoot(root), p.checkNotRecursive(root, root, []string{"#"}), walk(root, func(schema gjson.Result) error {
		switch {
		case schema.Get("minItems").Int() > 1:
			return errors.New("minItems must be 0 or 1")
		case schema.Get("anyOf").Exists() && (schema.Get("type").Exists() || schema.Get("properties").Exists()):
			return errors.New("anyOf cannot be beside type or properties")
		case slices.ContainsFunc(schema.Get("enum").Array(), func(value gjson.Result) bool { return value.Type == gjson.JSON }):
			return errors.New("an enum cannot hold objects or arrays")
		}
		return checkGrammar(root, schema, "default allOf minItems", "date-time time date duration email hostname uri ipv4 ipv6 uuid")
	}))
}

func (p anthropic) checkNotRecursive(root, from gjson.Result, followed []string) error {
	return walk(from, func(schema gjson.Result) error {
		reference := schema.Get("$ref").Str
		if slices.Contains(followed, reference) {
			return errors.New("recursive schemas are not supported")
		}
		if reference == "" {
			return nil
		}
		return p.checkNotRecursive(root, resolve(root, reference), append(slices.Clip(followed), reference))
	})
}

func (anthropic) answered(request gjson.Result) int { return assistantMessages(request) }

func (anthropic) results(request gjson.Result) (all []string) {
	for _, m := range request.Get("messages").Array() {
		for _, block := range m.Get(`content.#(type=="tool_result")#`).Array() {
			all = append(all, textOf(block.Get("content")))
		}
	}
	return all
}

func (anthropic) refusal(status int, message string) any {
	kinds := map[int]string{401: "authentication_error", 404: "not_found_error", 429: "rate_limit_error", 500: "api_error", 529: "overloaded_error"}
	return object{"type": "error", "error": object{"type": cmp.Or(kinds[status], "invalid_request_error"), "message": message}}
}

func (anthropic) stopReason(a answer) string {
	switch {
	case a.Stop == "refused":
		return "refusal"
	case a.Stop == "truncated":
		return "max_tokens"
	case len(a.Calls) > 0:
		return "tool_use"
	default:
		return "end_turn"
	}
}

// message counts some of the input as read from the cache, which input_tokens leaves out.
func (anthropic) message(a answer, content []object, reason any, outputTokens int) object {
	return object{
		"id": fmt.Sprint("msg_", a.id), "type": "message", "role": "assistant", "model": a.request.Get("model").Str,
		"content": content, "stop_reason": reason, "stop_sequence": nil,
		"usage": object{"input_tokens": InputTokens - 3, "cache_read_input_tokens": 3, "output_tokens": outputTokens},
	}
}

func (p anthropic) whole(a answer) any {
	content := []object{}
	if a.Thinks {
		content = append(content, object{"type": "thinking", "thinking": thought, "signature": signature})
	}
	if a.Text != "" {
		content = append(content, object{"type": "text", "text": a.Text})
	}
	for i, call := range a.Calls {
		content = append(content, object{"type": "tool_use", "id": a.callID(i), "name": call.Name, "input": json.RawMessage(call.Arguments)})
	}
	return p.message(a, content, p.stopReason(a), OutputTokens)
}

func (p anthropic) events(a answer) (events []string) {
	send := func(kind string, data object) {
		data["type"] = kind
		events = append(events, "event: "+kind+"\ndata: "+encode(data))
	}
	index := 0
	sendBlock := func(block object, deltaType, field, text string, more ...object) {
		send("content_block_start", object{"index": index, "content_block": block})
		for _, piece := range pieces(text) {
			send("content_block_delta", object{"index": index, "delta": object{"type": deltaType, field: piece}})
		}
		for _, delta := range more {
			send("content_block_delta", object{"index": index, "delta": delta})
		}
		send("content_block_stop", object{"index": index})
		index++
	}
	send("message_start", object{"message": p.message(a, []object{}, nil, 1)})
	send("ping", object{})
	if a.Thinks {
		sendBlock(object{"type": "thinking", "thinking": "", "signature": ""}, "thinking_delta", "thinking", thought,
			object{"type": "signature_delta", "signature": signature})
	}
	if a.Text != "" {
		sendBlock(object{"type": "text", "text": ""}, "text_delta", "text", a.Text)
	}
	for i, call := range a.Calls {
		sendBlock(object{"type": "tool_use", "id": a.callID(i), "name": call.Name, "input": object{}}, "input_json_delta", "partial_json", call.Arguments)
	}
	send("message_delta", object{"delta": object{"stop_reason": p.stopReason(a), "stop_sequence": nil}, "usage": object{"output_tokens": OutputTokens}})
	send("message_stop", object{})
	return events
}
