package modelmock

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/tidwall/gjson"
)

// responses is OpenAI's Responses API, without stored responses. It has the keys and the refusals of openAI.
type responses struct{ openAI }

func (r responses) check(request gjson.Result, _ []Turn) error {
	return errors.Join(
		checkFields(request, `model input instructions tools tool_choice parallel_tool_calls text reasoning stream stream_options store include
			max_output_tokens temperature top_p metadata client_metadata service_tier prompt_cache_key safety_identifier truncation`),
		checkRange(request, "max_output_tokens", 16, math.MaxInt32),
		r.checkInput(request.Get("input").Array()),
		checkToolNames(request.Get("tools.#.name")),
	)
}

func isCall(kind string) bool { return kind == "function_call" || kind == "custom_tool_call" }

func isOutput(kind string) bool {
	return kind == "function_call_output" || kind == "custom_tool_call_output"
}

// takesText reports whether the tool of that name is among the custom ones, whose input is not JSON.
func takesText(tools gjson.Result, name string) bool {
	return slices.ContainsFunc(tools.Array(), func(tool gjson.Result) bool {
		return tool.Get("type").Str == "custom" && tool.Get("name").Str == name || takesText(tool.Get("tools"), name)
	})
}

func (responses) checkInput(items []gjson.Result) error {
	if len(items) == 0 {
		return errors.New("input must not be empty")
	}
	var open []string
	for _, item := range items {
		id := item.Get("call_id").Str
		switch kind, answered := item.Get("type").Str, slices.Index(open, id); {
		case isCall(kind):
			open = append(open, id)
		case isOutput(kind) && answered < 0:
			return fmt.Errorf("no tool call was found for the output of %q", id)
		case isOutput(kind):
			open = slices.Delete(open, answered, answered+1)
		}
	}
	if len(open) > 0 {
		return fmt.Errorf("no output was found for the tool calls %v", open)
	}
	return nil
}

// answered counts each run of the model's items as one answer.
func (responses) answered(request gjson.Result) (count int) {
	wasOwn := false
	for _, item := range request.Get("input").Array() {
		isOwn := item.Get("role").Str == "assistant" || isCall(item.Get("type").Str)
		if isOwn && !wasOwn {
			count++
		}
		wasOwn = isOwn
	}
	return count
}

func (responses) results(request gjson.Result) (all []string) {
	for _, item := range request.Get("input").Array() {
		if isOutput(item.Get("type").Str) {
			all = append(all, textOf(item.Get("output")))
		}
	}
	return all
}

func (responses) message(a answer, parts ...object) object {
	return object{"type": "message", "id": fmt.Sprint("msg_", a.id), "role": "assistant", "content": append([]object{}, parts...)}
}

func (r responses) output(a answer) []object {
	items := []object{}
	if a.Text != "" {
		items = append(items, r.message(a, object{"type": "output_text", "text": a.Text, "annotations": []object{}}))
	}
	for i, call := range a.Calls {
		item := object{
			"type": "function_call", "id": "fc_" + a.callID(i), "call_id": a.callID(i), "status": "completed",
			"name": call.Name, "arguments": call.Arguments,
		}
		// An item of the input can offer tools too.
		if takesText(a.request.Get("tools"), call.Name) || takesText(a.request.Get("input"), call.Name) {
			item["type"], item["input"] = "custom_tool_call", call.Arguments
			delete(item, "arguments")
		}
		if call.Namespace != "" {
			item["namespace"] = call.Namespace
		}
		items = append(items, item)
	}
	return items
}

func (responses) response(a answer, status string, output []object, usage any) object {
	return object{
		"id": fmt.Sprint("resp_", a.id), "object": "response", "created_at": 1, "model": a.request.Get("model").Str,
		"status": status, "output": output, "usage": usage,
	}
}

func (r responses) whole(a answer) any {
	return r.response(a, "completed", r.output(a), object{
		"input_tokens": InputTokens, "input_tokens_details": object{"cached_tokens": 3},
		"output_tokens": OutputTokens, "total_tokens": InputTokens + OutputTokens,
	})
}

func (r responses) events(a answer) (events []string) {
	send := func(kind string, data object) {
		data["type"], data["sequence_number"] = kind, len(events)
		events = append(events, "event: "+kind+"\ndata: "+encode(data))
	}
	send("response.created", object{"response": r.response(a, "in_progress", []object{}, nil)})
	for i, item := range r.output(a) {
		if item["type"] == "message" {
			send("response.output_item.added", object{"output_index": i, "item": r.message(a)})
			for _, piece := range pieces(a.Text) {
				send("response.output_text.delta", object{"output_index": i, "item_id": item["id"], "content_index": 0, "delta": piece})
			}
		} else {
			send("response.output_item.added", object{"output_index": i, "item": item})
		}
		send("response.output_item.done", object{"output_index": i, "item": item})
	}
	send("response.completed", object{"response": r.whole(a)})
	return events
}
