package harness

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/parley/parley/sdk/go/client"
)

// The codes of the errors that a function gets.
const (
	codeSetup   = "harness_setup"
	codeLimit   = "harness_limit"
	codeUnsafe  = "harness_unsafe"
	codeAnswer  = "harness_answer"
	codeModel   = "harness_model"
	codeCrashed = "harness_crashed"
)

const maxMessageBytes = 4000

func failure(code, format string, args ...any) *client.Failure {
	return &client.Failure{Code: code, Message: shortened(fmt.Sprintf(format, args...), maxMessageBytes), Retryable: code == codeCrashed}
}

func failureOf(err error) *client.Failure {
	if own, ok := errors.AsType[*client.Failure](err); ok {
		return own
	}
	other := failure(cmp.Or(client.Code(err), codeSetup), "%v", err)
	other.Retryable = client.Temporary(err) || other.Code == "agent_frozen"
	return other
}

// shortened returns valid UTF-8, which is all that JSON takes.
func shortened(text string, maxBytes int) string {
	if len(text) > maxBytes {
		text = text[:maxBytes] + "…"
	}
	return strings.ToValidUTF8(text, "")
}
