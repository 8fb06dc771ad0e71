// Package ai asks a model, which can use tools. Inside an agent's function each exchange and each use of a tool
// is in the journal, so a later run pays for nothing again and repeats no action.
package ai

import (
	"context"
	"encoding/json"
	"fmt"
)

// Text returns a model's answer as plain text.
func Text(ctx context.Context, model Model, prompt string, options ...Option) (string, error) {
	c, err := begin(ctx, model, prompt, nil, options)
	if err != nil {
		return "", err
	}
	answer, err := c.answer(ctx)
	return answer.Text, err
}

// Ask returns an answer that fits the schema of T. One that does not is sent back once, with the reason.
func Ask[T any](ctx context.Context, model Model, prompt string, options ...Option) (result T, err error) {
	wanted, err := shapeOf[T]()
	if err != nil {
		return result, err
	}
	if wanted.derived.Type == "object" {
		return ask[T](ctx, model, prompt, wanted, options)
	}
	// Providers take only an object at the top.
	if wanted, err = shapeOf[wrapper[T]](); err != nil {
		return result, err
	}
	wrapped, err := ask[wrapper[T]](ctx, model, prompt, wanted, options)
	return wrapped.Answer, err
}

type wrapper[T any] struct {
	Answer T `json:"answer"`
}

func ask[T any](ctx context.Context, model Model, prompt string, wanted *shape, options []Option) (result T, err error) {
	c, err := begin(ctx, model, prompt, wanted, options)
	if err != nil {
		return result, err
	}
	for corrected := false; ; corrected = true {
		answer, err := c.answer(ctx)
		if err != nil {
			return result, err
		}
		text := json.RawMessage(answer.Text)
		if !answer.isBare() {
			text = withoutNulls(c.request.Schema, text)
		}
		result, errMismatch := parse[T](text, wanted)
		if errMismatch == nil {
			return result, nil
		}
		if corrected {
			return result, fmt.Errorf("%w: %w", ErrMismatch, errMismatch)
		}
		if err := c.sendBack(answer, errMismatch); err != nil {
			return result, err
		}
	}
}
