package database

import (
	"context"
	"errors"
	"fmt"

	"github.com/parley/parley/sdk/go/client"
)

// The codes of a call's error.
const (
	Refused     = "query_refused"
	TimedOut    = "query_timeout"
	TooLarge    = "row_too_large"
	Privileged  = "privileged_role"
	Unavailable = "warehouse_unavailable"
)

// Errorf returns an error with a code. Its message is cut short, since a database may quote a whole value.
func Errorf(code, format string, args ...any) error {
	message := fmt.Sprintf("%.2000s", fmt.Sprintf(format, args...))
	return &client.Failure{Code: code, Message: message, Retryable: code == Unavailable}
}

// Code returns the code of an error from Errorf, or "".
func Code(err error) string {
	if failure, ok := errors.AsType[*client.Failure](err); ok {
		return failure.Code
	}
	return ""
}

// WithDeadline ends a context when the query's time is up, with a cause that says so.
func (q Query) WithDeadline(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, q.Timeout, Errorf(TimedOut, "the query was stopped after %s", q.Timeout))
}
