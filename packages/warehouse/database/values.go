package database

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
)

// maxDepth leaves room for what is around a value, within the 128 levels that Parley stores.
const maxDepth = 100

var jsonNumber = regexp.MustCompile(`^-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?$`)

// Null is SQL's NULL.
func Null() json.RawMessage { return json.RawMessage("null") }

// Text returns a JSON string.
func Text(text string) json.RawMessage {
	quoted, _ := jsontext.AppendQuote(nil, text) // It replaces what is not UTF-8, and reports only that.
	return quoted
}

// Number keeps the digits that the database wrote. What JSON has no number for, such as NaN, is a string, and so is one that is out of range.
func Number(text string) json.RawMessage {
	if jsonNumber.MatchString(text) && isInRange(text) {
		return json.RawMessage(text)
	}
	return Text(text)
}

// isInRange reports false beyond a float's range, where some readers of JSON refuse the whole event.
func isInRange(number string) bool {
	_, err := strconv.ParseFloat(number, 64)
	return err == nil
}

// Document keeps the digits of JSON and the order of its keys. JSON that Parley or its readers would refuse,
// with a repeated key, half a surrogate pair, too many levels or a number out of range, is a string.
func Document(text string) json.RawMessage {
	value := jsontext.Value(text)
	if !value.IsValid() || !isWithinLimits(value) {
		return Text(text)
	}
	if err := value.Compact(); err != nil {
		return Text(text)
	}
	return json.RawMessage(value)
}

func isWithinLimits(value jsontext.Value) bool {
	tokens := jsontext.NewDecoder(bytes.NewReader(value))
	for {
		token, err := tokens.ReadToken()
		if err != nil {
			return errors.Is(err, io.EOF)
		}
		if tokens.StackDepth() > maxDepth || token.Kind() == '0' && !isInRange(token.String()) {
			return false
		}
	}
}

// String returns the text of a JSON string, "" for null, and any other value as it is written.
func String(value json.RawMessage) string {
	var text string
	if err := json.Unmarshal(value, &text); err != nil {
		return string(value)
	}
	return text
}
