package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
)

type message struct {
	Role    string  `json:"role"`
	Content []block `json:"content"`
}

type block struct {
	Type      string          `json:"type"`
	Text      string          `json:"text,omitzero"`
	ID        string          `json:"id,omitzero"`
	Name      string          `json:"name,omitzero"`
	Input     json.RawMessage `json:"input,omitzero"`
	ToolUseID string          `json:"tool_use_id,omitzero"`
	Content   string          `json:"content,omitzero"`
}

// prompt asks the model and runs its tools, until it uses none.
func (a *agent) prompt(ctx context.Context, text string) (any, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	a.mu.Lock()
	a.interrupt = cancel
	a.mu.Unlock()
	if quirk == "turns_auto" {
		a.tell(ctx, "current_mode_update", object{"currentModeId": "auto"})
	}
	a.messages = append(a.messages, message{"user", []block{{Type: "text", Text: text}}})
	for ctx.Err() == nil {
		said, err := a.askModel(ctx)
		if err != nil {
			return nil, err
		}
		var uses, results []block
		for _, part := range said.Content {
			if part.Type == "text" {
				a.say(ctx, part)
				continue
			}
			uses = append(uses, part)
			results = append(results, block{Type: "tool_result", ToolUseID: part.ID, Content: "interrupted"})
		}
		a.messages = append(a.messages, said)
		if uses == nil {
			return object{"stopReason": "end_turn"}, a.save()
		}
		// A kill leaves the session without the results of the last tools.
		a.messages = append(a.messages, message{"user", results})
		if err := a.save(); err != nil {
			return nil, err
		}
		for i, use := range uses {
			results[i].Content = "Result: " + a.use(ctx, use)
		}
	}
	return object{"stopReason": "cancelled"}, nil
}

func (a *agent) say(ctx context.Context, text block) {
	id := fmt.Sprint(len(a.messages))
	if quirk == "bursts" {
		const piece = `{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":%q,"update":` +
			`{"sessionUpdate":"agent_message_chunk","messageId":%q,"content":{"type":"text","text":"."}}}}` + "\n"
		fmt.Print(strings.Repeat(fmt.Sprintf(piece, a.id, id), 10_000))
	}
	a.tell(ctx, "agent_message_chunk", object{"messageId": id, "content": text})
}

func (a *agent) save() error {
	encoded, err := json.Marshal(a.messages)
	if err != nil {
		return err
	}
	return os.WriteFile(a.file(), encoded, 0o600)
}

func (a *agent) askModel(ctx context.Context) (said message, _ error) {
	body, err := json.Marshal(object{"model": os.Getenv("ANTHROPIC_MODEL"), "max_tokens": 1000, "messages": a.messages})
	if err != nil {
		return said, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, os.Getenv("ANTHROPIC_BASE_URL")+"/v1/messages", bytes.NewReader(body))
	if err != nil {
		return said, err
	}
	request.Header.Set("X-Api-Key", os.Getenv("ANTHROPIC_API_KEY"))
	request.Header.Set("Anthropic-Version", "2023-06-01")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return said, err
	}
	defer response.Body.Close()
	if body, err = io.ReadAll(response.Body); err != nil {
		return said, err
	}
	if response.StatusCode != http.StatusOK {
		return said, fmt.Errorf("API Error: %d %s", response.StatusCode, body)
	}
	return said, json.Unmarshal(body, &said)
}
