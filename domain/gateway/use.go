package gateway

import (
	"time"

	"github.com/parley/parley/domain/action"
)

// unaskedTries is how often a function's use of an idempotent tool is tried before a person is asked about the doubt.
// An SDK repeats its request at once, so a tool that always fails would otherwise be run a hundred times.
const unaskedTries = 3

// Step is what a function's request does next about its action.
type Step int

// The steps.
const (
	// Tell answers with where the action stands.
	Tell Step = iota
	// Run begins a try.
	Run
	// Escalate asks a person whether it happened.
	Escalate
)

// Next decides that. ranLast says that the request is a repeat of the one that began the last try.
func Next(a action.Action, ranLast bool, now time.Time) Step {
	repeatable := a.Status == action.StatusInDoubt && a.Repeatable(now)
	switch {
	case a.Status == action.StatusAllowed, repeatable && a.Try < unaskedTries:
		return Run
	case repeatable:
		return Escalate
	case a.Status == action.StatusFailed && (!ranLast || a.Error == nil):
		// Each use gets one error of the tool's own. A try that was only cut off has given it none.
		return Run
	default:
		return Tell
	}
}
