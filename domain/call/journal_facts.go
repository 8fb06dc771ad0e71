package call

import (
	"time"

	"github.com/parley/parley/domain/action"
	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/function"
)

var journalFacts = []event.Fact{
	Stepped{}, Slept{}, Replayed{}, Entered{}, Matched{}, Raised{}, ActionMoved{},
	DoubtAwaited{}, Held{}, HoldEnded{}, Diverged{}, Ruled{}, Strayed{},
}

// Stepped records a step.
type Stepped struct {
	About
	Step
}

// Replayed records that a later run was given a step's result, which accounts for all that was done inside it.
type Replayed struct {
	About
	Entry     int       `json:"entry"`
	HeldUntil time.Time `json:"held_until,omitzero"`
}

// Entered puts a child, a question or an action in the journal.
type Entered struct {
	About
	Kind     Kind   `json:"kind" enum:"child,question,action"`
	ID       string `json:"id"`
	Name     string `json:"name,omitzero"`
	Resource string `json:"resource,omitzero"`
	Mark
	Attempt    int           `json:"attempt,omitzero" doc:"As the request named it."`
	Status     action.Status `json:"status,omitzero" doc:"Of an action."`
	ActionHash string        `json:"action_hash,omitzero"`
	Mutates    bool          `json:"mutates_state,omitzero"`
	Adopted    bool          `json:"adopted,omitzero" doc:"It was asked for under a release that kept actions out of the journal."`
}

// Matched records that a run has asked for an entry again.
type Matched struct {
	About
	Entry int    `json:"entry"`
	ID    string `json:"id" doc:"The entry's, or that of a child's successor."`
	Mark
	Attempt   int       `json:"attempt,omitzero" doc:"As the request named it."`
	Taken     bool      `json:"taken,omitzero" doc:"The request differs, and a person chose the old result."`
	HeldUntil time.Time `json:"held_until,omitzero"`
}

// Raised keeps, for the journal, more of an attempt's error than its caller is told.
type Raised struct {
	About
	Error  function.Failure `json:"error"`
	Forget []string         `json:"forget,omitzero" doc:"The steps and actions whose errors the next attempt is not given."`
}

// ActionMoved is the call's copy of where one of its actions stands. For a begin it comes first, and is the fence.
type ActionMoved struct {
	About
	ActionID string        `json:"action_id"`
	Status   action.Status `json:"status"`
	Try      int           `json:"try"`
	Begins   bool          `json:"begins,omitzero" doc:"The attempt is about to begin that try."`
	Raised   bool          `json:"raised,omitzero" doc:"The tool's error reached the function."`
}

// DoubtAwaited records that an attempt cannot go on until an action in doubt is resolved.
type DoubtAwaited struct {
	About
	ActionID string `json:"action_id"`
}

// Held records a request that waits until the effects of earlier runs are accounted for.
type Held struct {
	About
	Kind     Kind   `json:"kind" enum:"child,question,action"`
	Name     string `json:"name,omitzero"`
	Resource string `json:"resource,omitzero"`
	Mark
	Request codec.Raw `json:"request,omitzero" doc:"The action's parameters, or the child's input."`
	Until   time.Time `json:"until,omitzero" doc:"When the call diverges, unless more is matched. Absent if it has."`
}

// HoldEnded lets the held requests be decided again.
type HoldEnded struct {
	About
	Cleared   bool `json:"cleared,omitzero" doc:"This attempt may start new effects."`
	Reordered bool `json:"reordered,omitzero" doc:"This attempt's requests match equal entries of any branch."`
}

// Diverged asks a person what to do about a rerun that has left the path of an earlier one.
type Diverged struct {
	About
	AgentID string `json:"agent_id"`
	Target  string `json:"target"`
	Attempt int    `json:"attempt"`
}

// Ruled is that person's answer.
type Ruled struct {
	About
	Ruling
	Pairs []Pair `json:"pairs,omitzero"`
}

// Pair gives a held request the entry whose result it takes.
type Pair struct {
	Digest string `json:"digest"`
	Entry  int    `json:"entry"`
}

// Strayed records that a rerun returned without asking again for effects of an earlier one.
type Strayed struct {
	About
	AgentID string   `json:"agent_id"`
	Effects []string `json:"effects" doc:"The ids of the first 100 of those actions and children."`
}

func (f Stepped) Header() event.Envelope { return f.header("parley.call.stepped.v1", "") }

func (f Replayed) Header() event.Envelope { return f.header("parley.call.replayed.v1", "") }

func (f Entered) Header() event.Envelope { return f.header("parley.call.entered.v1", "") }

func (f Matched) Header() event.Envelope { return f.header("parley.call.matched.v1", "") }

func (f Raised) Header() event.Envelope { return f.header("parley.call.raised.v1", "") }

func (f ActionMoved) Header() event.Envelope { return f.header("parley.call.action_moved.v1", "") }

func (f DoubtAwaited) Header() event.Envelope { return f.header("parley.call.doubt_awaited.v1", "") }

func (f Held) Header() event.Envelope { return f.header("parley.call.held.v1", "") }

func (f HoldEnded) Header() event.Envelope { return f.header("parley.call.hold_ended.v1", "") }

func (f Diverged) Header() event.Envelope { return f.header("parley.call.diverged.v1", "") }

func (f Ruled) Header() event.Envelope { return f.header("parley.call.ruled.v1", "") }

func (f Strayed) Header() event.Envelope { return f.header("parley.call.strayed.v1", "") }

// record applies a fact about the journal.
func (c *Call) record(e *event.Event) {
	j := &c.journal
	switch fact := e.Fact.(type) {
	case Stepped:
		c.addStep(fact.Step, e)
	case Slept:
		c.addSleep(fact, e)
	case Replayed:
		j.replay(j.entry(fact.Entry))
		j.run.progress(fact.HeldUntil)
	case Entered:
		c.enter(fact, e)
	case Matched:
		c.match(fact)
	case Raised:
		c.add(Entry{Kind: KindError, Name: c.Worker, Size: fact.Error.Size()}, e)
		j.forget(fact.Forget)
		j.noteCorrection(fact)
	case ActionMoved:
		j.move(fact)
	case DoubtAwaited:
		j.run.awaited = j.run.awaited.With(fact.ActionID, fact.ActionID)
	case Held:
		j.run.hold = j.run.with(fact, e.Revision)
	case HoldEnded:
		j.endHold(fact)
	case Diverged:
		j.run.diverged = true
		j.run.quietAt = time.Time{}
	case Ruled:
		j.ruling = ruling{choice: fact.Choice, by: e.Actor, pairs: fact.Pairs}
		j.endHold(HoldEnded{})
	}
}
