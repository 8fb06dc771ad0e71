package call

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/function"
)

const maxSteps = 10_000

// Step is what came of some work inside a function, kept so that a later attempt can skip that work.
type Step struct {
	Name   string            `json:"name" required:"true" doc:"Tells it from the call's other steps. What is done inside it has the branch <branch>/<name>."`
	Result codec.Raw         `json:"result,omitzero" doc:"Any JSON value."`
	Error  *function.Failure `json:"error,omitzero" nullable:"false" doc:"In place of a result."`
	Try    int               `json:"try,omitzero" doc:"With an error: which failure of the step this is, from 1."`
	Kind   Kind              `json:"kind,omitzero" enum:"step,message,memory,model"`
	Place
}

// stepKey tells a step's result, whose try is 0, from each of its failures.
func stepKey(name string, try int) string { return name + "\n" + numbered(try) }

// Checked refuses a step that is wrong for any call, and numbers a failure that has no try.
func (s Step) Checked(maxBytes int) (Step, error) {
	if s.Error != nil {
		s.Result = nil
		s.Try = cmp.Or(s.Try, 1)
	}
	switch {
	case s.Name == "" || s.Result == nil && s.Error == nil:
		return s, fault.InvalidField.New("a step needs a name and a result, which may be null, or an error")
	case s.Try < 0 || s.Try > maxSteps || s.Try > 0 && s.Error == nil:
		return s, fault.InvalidField.At("try", "goes with an error, and must be from 1 to %d", maxSteps)
	case !slices.Contains([]Kind{"", KindStep, KindMessage, KindMemory, KindModel}, s.Kind):
		return s, fault.InvalidField.At("kind", "%.40q is not step, message, memory or model", s.Kind)
	default:
		return s, fault.First(
			event.CheckLine("name", s.Name, maxNameBytes),
			s.Check(),
			function.CheckOutcome(s.Result, s.Error, maxBytes),
		)
	}
}

// Step decides on a step that is Checked. The first result of a name stands, whichever attempt or holder it came from.
func (t Tree) Step(by access.Principal, id string, step Step, now time.Time) ([]event.Fact, error) {
	c, err := t.fenced(by, "id", id, step.Attempt)
	_, recorded := c.StepAt(step.Name, step.Try)
	switch {
	case err != nil:
		return nil, err
	case recorded:
		return t.Replay(by, id, step.Name, step.Try, now), nil
	case c.journal.steps >= maxSteps && cmp.Or(step.Kind, KindStep) == KindStep:
		return nil, fault.LimitReached.New("the call already has %d steps, which is the limit", maxSteps)
	default:
		return t.withoutEndedSleeps(now, []event.Fact{Stepped{About{id}, step}}), c.journal.checkRoom()
	}
}

// Replay decides on a step's being read. If the call's worker reads it, that accounts for what was done inside it.
func (t Tree) Replay(by access.Principal, id, name string, try int, now time.Time) []event.Fact {
	c, err := t.fenced(by, "id", id, 0)
	number, recorded := c.journal.byStep.Get(stepKey(name, try))
	if err != nil || !recorded || !c.Journaled() || !c.Holds(c.Attempt) || !c.Encloses(c.journal.entry(number)) {
		return nil
	}
	return t.withConsequences(now, Replayed{About{id}, number, c.journal.run.extended(Mark{}, now)})
}

// StepAt returns the event that holds a step's result, or with a try one of its failures.
func (c Call) StepAt(name string, try int) (event.Ref, bool) {
	number, recorded := c.journal.byStep.Get(stepKey(name, try))
	return event.Ref{Stream: c.Request.Ref.Stream, Revision: c.journal.entry(number).Revision}, recorded
}

// Encloses reports whether something was done inside a step that the current run has yet to account for.
func (c Call) Encloses(step Entry) bool {
	for range c.journal.inside(step) {
		return true
	}
	return false
}

// inside yields the unaccounted entries that were made within a step. All tries of a step
// share one branch, so entries that came after this one belong to a later try and are left out.
func (j *journal) inside(step Entry) iter.Seq[Entry] {
	return func(yield func(Entry) bool) {
		for entry := range j.each(j.run.unaccounted, within(step.Branch, step.Name)) {
			if entry.Number < step.Number && !yield(entry) {
				return
			}
		}
	}
}

func (j *journal) replay(step Entry) {
	for entry := range j.inside(step) {
		j.account(entry)
		// The step's next try is then a retry of the tool, as it would have been in the run that died.
		if d := j.deed(entry.ID); d.latest == entry.Number && entry.Raised != 0 {
			d.run = j.run.number
			j.byAction = j.byAction.With(entry.ID, d)
		}
	}
}

func (c *Call) addStep(step Step, e *event.Event) {
	entry := c.add(Entry{
		Kind: cmp.Or(step.Kind, KindStep), Name: step.Name, Branch: step.Branch, Try: step.Try,
		Size: len(step.Result) + step.Error.Size(),
	}, e)
	c.journal.byStep = c.journal.byStep.With(stepKey(step.Name, step.Try), entry.Number)
	c.dropAlarmsWithin(step)
	if entry.Kind == KindStep {
		c.journal.steps++
	}
}

// forget drops the errors of those steps and actions, so that the next run tries them again.
func (j *journal) forget(names []string) {
	for _, name := range names {
		for entry := range j.each(j.byStep, name+"\n") {
			if entry.Try > 0 {
				entry.Forgotten = true
				j.byStep = j.byStep.Without(stepKey(name, entry.Try))
				j.put(entry)
			}
		}
		j.forgetDeed(name)
	}
}
