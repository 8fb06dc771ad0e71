package call

import (
	"cmp"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
)

const maxSteps = 10_000

// Step is the result of some work inside a function, kept so that a later attempt can skip that work.
type Step struct {
	Name   string    `json:"name" required:"true" doc:"Tells it from the call's other steps."`
	Result codec.Raw `json:"result" doc:"Any JSON value."`
}

// Stepped records a step.
type Stepped struct {
	About
	Step
}

func (f Stepped) Header() event.Envelope { return f.header("parley.call.stepped.v1", "") }

// Step decides on a step. The first result of a name stands, whichever attempt or holder it came from.
func (t Tree) Step(by access.Principal, id string, step Step, maxBytes int) ([]event.Fact, error) {
	c, err := t.Assigned(by, "id", id)
	_, recorded := c.StepAt(step.Name)
	switch err = cmp.Or(err, event.CheckLine("name", step.Name, maxNameBytes), codec.CheckData("result", step.Result, maxBytes)); {
	case err != nil || recorded:
		return nil, err
	case step.Name == "" || step.Result == nil:
		return nil, fault.InvalidField.New("a step needs a name and a result, which may be null")
	case c.stepCount == maxSteps:
		return nil, fault.LimitReached.New("the call already has %d steps, which is the limit", maxSteps)
	default:
		return []event.Fact{Stepped{About{id}, step}}, nil
	}
}

// StepAt returns the event that holds a step.
func (c Call) StepAt(name string) (event.Ref, bool) {
	revision, recorded := c.steps.Get(name)
	return event.Ref{Stream: c.Request.Ref.Stream, Revision: revision}, recorded
}
