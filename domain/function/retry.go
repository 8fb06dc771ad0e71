package function

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
)

// What holds for a call without a retry policy, and where a policy leaves something out.
const (
	DefaultAttempts   = 3
	DefaultBackOff    = time.Second
	DefaultMaxBackOff = time.Minute
)

const (
	maxAttempts   = 100
	longestPause  = 7 * 24 * time.Hour
	maxFinalCodes = 32
)

// settledCodes, like those of a model's errors, are the SDKs' for what another attempt would only get again.
var settledCodes = []string{"invalid_input", "over_budget", "NotAllowed", "not_allowed"}

// RetryPolicy says how a call is tried again. With one, any error gets another attempt, and not only one that is retryable.
type RetryPolicy struct {
	MaxAttempts int      `json:"max_attempts,omitzero" default:"3" minimum:"1" maximum:"100" doc:"A call's own max_attempts overrides it."`
	BackOff     string   `json:"backoff,omitzero" default:"1s" doc:"The pause after the first failure. It doubles after each further one."`
	MaxBackOff  string   `json:"max_backoff,omitzero" doc:"The longest pause: 1m by default, or backoff if that is longer."`
	Final       []string `json:"final,omitzero" maxItems:"32" doc:"Codes or types of errors that fail the call at once, unless they are retryable. * stands for all."`
}

// CheckAttempts refuses a max_attempts that is out of range. Zero stands for the default.
func CheckAttempts(attempts int) error {
	if attempts < 0 || attempts > maxAttempts {
		return fault.InvalidField.At("max_attempts", "must be from 1 to %d", maxAttempts)
	}
	return nil
}

// Check refuses a policy that makes no sense. Like the other methods, it takes nil for no policy.
func (p *RetryPolicy) Check() error {
	if p == nil {
		return nil
	}
	if err := CheckAttempts(p.MaxAttempts); err != nil {
		return err
	}
	if len(p.Final) > maxFinalCodes {
		return fault.InvalidField.At("final", "there are %d; the limit is %d", len(p.Final), maxFinalCodes)
	}
	for i, code := range p.Final {
		if err := event.CheckLine("final."+strconv.Itoa(i), code, maxLabelBytes); err != nil {
			return err
		}
	}
	_, _, err := p.pauses()
	return err
}

func (p *RetryPolicy) pauses() (first, longest time.Duration, err error) {
	if p == nil {
		return DefaultBackOff, DefaultMaxBackOff, nil
	}
	first, err = event.ParseSpan("backoff", p.BackOff, DefaultBackOff, time.Millisecond, longestPause)
	if err != nil {
		return 0, 0, err
	}
	least := time.Millisecond
	if p.BackOff != "" {
		least = first
	}
	longest, err = event.ParseSpan("max_backoff", p.MaxBackOff, max(first, DefaultMaxBackOff), least, longestPause)
	return first, longest, err
}

// Attempts is how many attempts may fail before the call does.
func (p *RetryPolicy) Attempts() int {
	if p == nil {
		return DefaultAttempts
	}
	return cmp.Or(p.MaxAttempts, DefaultAttempts)
}

// Pause is the one after that many failures.
func (p *RetryPolicy) Pause(failures int) time.Duration {
	first, longest, _ := p.pauses() // The policy was checked when it was declared.
	return event.BackOff(failures, first, longest)
}

// AllPauses is the time that a policy has a call spend between that many attempts.
func (p *RetryPolicy) AllPauses(attempts int) (sum time.Duration) {
	for failures := 1; p != nil && failures < attempts; failures++ {
		sum += p.Pause(failures)
	}
	return sum
}

// Retries reports whether an error is worth another attempt.
func (p *RetryPolicy) Retries(failure Failure) bool {
	if failure.Retryable || p == nil {
		return failure.Retryable
	}
	if slices.Contains(settledCodes, failure.Code) || strings.HasPrefix(failure.Code, "model_") {
		return false
	}
	return !slices.ContainsFunc(p.Final, func(code string) bool {
		return code == "*" || code != "" && (code == failure.Code || code == failure.Type)
	})
}
