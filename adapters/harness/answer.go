package harness

import (
	"errors"
	"fmt"
	"strings"

	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/function"
)

// maxCandidates bounds the places in a message at which JSON is looked for.
const maxCandidates = 100

// answerReader returns what turns a last message into the answer. Without a schema, that is its text.
func answerReader(schema codec.Raw) (func(message string) (codec.Raw, error), error) {
	if schema == nil {
		return func(message string) (codec.Raw, error) { return codec.Quote(strings.TrimSpace(message)), nil }, nil
	}
	// The schema is checked as that of a function's input is, with the same bounds.
	checked, err := function.CheckAll([]function.Function{{Name: "answer", InputSchema: schema}})
	if err != nil {
		return nil, fmt.Errorf("the schema cannot be used: %w", err)
	}
	wanted := function.Declare(checked)[0]
	return func(message string) (codec.Raw, error) {
		value := jsonIn(message)
		if value == nil {
			return nil, errors.New("it does not end with a JSON value")
		}
		if err := wanted.Accept(value); err != nil {
			return nil, err
		}
		return value, nil
	}, nil
}

// jsonIn returns the JSON that a message ends with, or has in its last code block. Models put words around it, whatever they are told.
func jsonIn(message string) codec.Raw {
	if value := jsonAtEnd(message); value != nil {
		return value
	}
	if end := strings.LastIndex(message, "```"); end >= 0 {
		return jsonAtEnd(message[:end])
	}
	return nil
}

// jsonAtEnd returns the longest JSON that starts a line and runs to the end.
func jsonAtEnd(text string) codec.Raw {
	for tried := 0; text != "" && tried < maxCandidates; _, text, _ = strings.Cut(text, "\n") {
		candidate := strings.TrimSpace(text)
		if candidate == "" || !strings.ContainsAny(candidate[:1], `{["-0123456789tfn`) {
			continue
		}
		if value := codec.Raw(candidate); value.IsValid() {
			return value
		}
		if candidate[0] == '{' || candidate[0] == '[' {
			tried++
		}
	}
	return nil
}
