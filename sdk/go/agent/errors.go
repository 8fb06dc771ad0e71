package agent

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/parley/parley/sdk/go/client"
	"github.com/parley/parley/sdk/go/internal/wire"
)

const (
	maxLinks = 16
	maxText  = 4000
)

// guardRefusals are the codes with which the guard says no for good. Every SDK reports them as NotAllowed.
var guardRefusals = []string{"policy_denied", "approval_expired", "once_taken", "consent_exceeded", "forbidden", "invalid_field"}

// Retryable marks an error as worth another attempt. Any other error that a function returns ends its call.
func Retryable(err error) error { return retryableError{err} }

type retryableError struct{ error }

func (e retryableError) Unwrap() error { return e.error }

// isOutage reports whether Parley was away or the agent frozen. Both pass, and say nothing about the work.
func isOutage(err error) bool { return client.Temporary(err) || client.Code(err) == "agent_frozen" }

func failureOf(err error) *client.Failure {
	failure := client.Failure{Code: client.Code(err)}
	if own, ok := errors.AsType[*client.Failure](err); ok {
		failure = *own
	}
	if errors.Is(err, ErrNotAllowed) && (failure.Code == "" || slices.Contains(guardRefusals, client.Code(err))) {
		failure.Code = "NotAllowed"
	}
	_, marked := errors.AsType[retryableError](err)
	links := chain(err)
	failure.Message = err.Error()
	failure.Retryable = failure.Retryable || marked || client.Temporary(err)
	failure.Type = fmt.Sprintf("%.200s", reflect.TypeOf(links[len(links)-1]))
	return &failure
}

// chain returns an error and the first of those that it wraps.
func chain(err error) []error {
	links := []error{err}
	for i := 0; i < len(links) && len(links) < maxLinks; i++ {
		switch wrapper := links[i].(type) { //nolint:errorlint // Each link is looked at by itself.
		case interface{ Unwrap() error }:
			links = append(links, wrapper.Unwrap())
		case interface{ Unwrap() []error }:
			links = append(links, wrapper.Unwrap()...)
		}
		links = slices.DeleteFunc(links, func(link error) bool { return link == nil })
	}
	return links
}

// link is what the record keeps of one error in a chain.
type link struct {
	Type    string                     `json:"type"`
	Message string                     `json:"message"`
	Fields  map[string]json.RawMessage `json:"fields,omitzero"`
}

// preserve turns the error of a step or a tool into what is recorded, from which revive makes an error again.
func preserve(err error) *client.Failure {
	var links []link
	for _, each := range chain(err) {
		// An error that is no JSON object keeps only its type and its message.
		encoded, _ := wire.Encode(each)
		fields, _ := wire.As[map[string]json.RawMessage](encoded)
		// What is large or nested may be a request with its credentials.
		maps.DeleteFunc(fields, func(_ string, value json.RawMessage) bool {
			return len(value) > maxText || strings.ContainsAny(string(value[:1]), "{[")
		})
		links = append(links, link{reflect.TypeOf(each).String(), fmt.Sprintf("%.*s", maxText, each), fields})
	}
	failure := failureOf(err)
	failure.Message = fmt.Sprintf("%.*s", maxText, failure.Message)
	failure.Details = map[string]any{"chain": links}
	return failure
}

// replayedError stands for an earlier run's error. errors.Is and errors.As find in it what they found in that.
type replayedError struct {
	message string
	links   []link
}

func revive(failure *client.Failure) error {
	// Details of another form leave only the message.
	encoded, _ := wire.Encode(failure.Details)
	details, _ := wire.As[struct{ Chain []link }](encoded)
	var err error = &replayedError{failure.Message, details.Chain}
	if failure.Retryable {
		return Retryable(err)
	}
	return err
}

func (e *replayedError) Error() string { return e.message }

func (e *replayedError) Is(target error) bool {
	return slices.ContainsFunc(e.links, func(l link) bool { return l.Type == reflect.TypeOf(target).String() && l.Message == target.Error() })
}

func (e *replayedError) As(target any) bool {
	wanted := reflect.TypeOf(target).Elem()
	at := slices.IndexFunc(e.links, func(l link) bool { return l.Type == wanted.String() })
	if at < 0 || e.links[at].Fields == nil {
		return false
	}
	encoded, err := wire.Encode(e.links[at].Fields)
	return err == nil && wire.Decode(encoded, target) == nil
}
