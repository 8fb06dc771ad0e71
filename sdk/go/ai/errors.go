package ai

import (
	"fmt"

	"github.com/parley/parley/sdk/go/agent"
	"github.com/parley/parley/sdk/go/client"
)

// Ask and Text wrap these errors. Each gives its code to a call that ends with it.
var (
	ErrTruncated = coded("model_truncated", "the model's answer was cut short")
	ErrRefused   = coded("model_refused", "the model refused to answer")
	ErrLimit     = coded("model_limit", "the model is still not done")
	ErrMismatch  = coded("model_mismatch", "the model's answer does not fit the schema")
	ErrSchema    = coded("model_schema", "the model's provider cannot take the schema")
	ErrBusy      = coded("model_busy", "the model's provider asks for too long a wait")
)

func coded(code, message string) error { return &client.Failure{Code: code, Message: message} }

// ToolError is the error of a tool that has done nothing, and tells the model why. The model then goes on.
func ToolError(format string, arguments ...any) error {
	return agent.DidNotAct(coded("tool_error", fmt.Sprintf(format, arguments...)))
}
