package gateway

import (
	"bytes"
	"fmt"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/parley/parley/domain/action"
	"github.com/parley/parley/domain/canon"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/guard"
)

// ErrandStreams has one stream for each errand: one agent's asking for one tool with one set of arguments. An MCP client has no
// idempotency key, so an equal request is taken for a repeat until an answer has reached it. Each event ends one such round.
var ErrandStreams = event.Category{Name: "errand", Loading: event.LastEvent, Facts: []event.Fact{Answered{}}}

// resultKept is how long a result waits for the agent that missed it.
const resultKept = 24 * time.Hour

// Answered records that an equal request is from now on a new action.
type Answered struct {
	ActionID string `json:"action_id"`
	AgentID  string `json:"agent_id"`
}

func (f Answered) Header() event.Envelope {
	return event.Envelope{Type: "parley.errand.answered.v1", Subject: f.ActionID}
}

// Errand is how far one has got.
type Errand struct {
	// Round counts the actions that have been answered.
	Round int64
}

// Evolve applies one event. The last event alone fixes the state.
func (Errand) Evolve(e event.Event) Errand { return Errand{e.Revision + 1} }

// Close decides on ending a round. Several requests may have shared it.
func (e Errand) Close(round int64, answered Answered) []event.Fact {
	if e.Round != round {
		return nil
	}
	return []event.Fact{answered}
}

// Stale reports whether a request that finds the action there already is better served by a new one.
func Stale(a action.Action, now time.Time) bool {
	if a.Held {
		return false
	}
	switch a.Status {
	case action.StatusDenied, action.StatusExpired, action.StatusWithdrawn, action.StatusUnreported:
		return true
	case action.StatusRejected:
		return now.Sub(a.Approval.DecidedAt) > resultKept
	case action.StatusSucceeded:
		last := a.LastTry()
		return now.Sub(last.EndedAt) > resultKept && (last.Resolution == nil || now.Sub(last.Resolution.At) > resultKept)
	case action.StatusFailed:
		// It did nothing, so all that is worth keeping is an approval that still holds.
		return !now.Before(a.Approval.ExpiresAt)
	default:
		return a.Approval.Lapsed(now)
	}
}

// ErrandOf spells out what an agent asks for, so that equal values give equal text: 100 and 100.0 are one amount.
// Whether it mutates is left out, so that a new pin does not lose sight of an action in doubt.
func ErrandOf(agent string, asked guard.Action) (string, error) {
	asked.MutatesState = true
	if _, err := asked.Hash(); err != nil {
		return "", err
	}
	form, err := canon.Of([]any{agent, asked})
	var text strings.Builder
	for in := jsontext.NewDecoder(bytes.NewBuffer(form)); err == nil && in.PeekKind() != 0; {
		var token jsontext.Token
		if token, err = in.ReadToken(); token.Kind() == '0' {
			fmt.Fprint(&text, valueOf(token.String()), " ")
		} else if err == nil {
			fmt.Fprintf(&text, "%c%q ", token.Kind(), token.String())
		}
	}
	return text.String(), err
}

// valueOf must stay as it is, since the names of stored errands depend on it.
func valueOf(literal string) string {
	number := canon.NumberOf(literal)
	if number.Digits == "" {
		return "0"
	}
	return fmt.Sprint(number.Negative, ":", number.Digits, "e", number.Power)
}
