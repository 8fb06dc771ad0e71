package action

import (
	"bytes"
	"slices"
	"strconv"
	"time"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/approval"
	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/function"
	"github.com/parley/parley/domain/redact"
	"github.com/parley/parley/domain/trust"
)

const maxCommentBytes = 4096

// Outcome is what a tool says of a try.
type Outcome struct {
	Try    int               `json:"try" doc:"From the begin."`
	Result codec.Raw         `json:"result,omitzero" doc:"Any JSON value."`
	Error  *function.Failure `json:"error,omitzero"`
	Acted  *bool             `json:"acted,omitzero" nullable:"false" doc:"With an error: false if the tool is sure that it did nothing. Otherwise the action is in doubt."`
	// Gateway says that it is the gateway that reports, which has blanked what the record must not have.
	Gateway bool `json:"-"`
	// Trust is then that of the server.
	Trust trust.Level `json:"-"`
}

// Check refuses an outcome that is wrong for any action.
func (o Outcome) Check(maxBytes int) error {
	if o.Error == nil && o.Result != nil && o.Acted != nil && !*o.Acted {
		return fault.InvalidField.At("acted", "false goes with an error, not with a result")
	}
	return function.CheckOutcome(o.Result, o.Error, maxBytes)
}

// Blanked returns the outcome without those fields. A tool often says the same again in
// prose or in an error, so what they held, there or in the parameters, is struck too.
func (o Outcome) Blanked(fields []string, parameters codec.Raw) Outcome {
	if len(fields) == 0 || o.Gateway {
		return o
	}
	mask := redact.NewMask(fields, parameters, o.Result)
	o.Result = mask.Value(o.Result)
	if o.Error != nil {
		failure := *o.Error
		failure.Message, failure.Traceback, failure.Details = mask.Text(failure.Message), mask.Text(failure.Traceback), mask.Value(failure.Details)
		o.Error = &failure
	}
	return o
}

// Struck returns the outcome with a placeholder for all that the tool has said.
func (o Outcome) Struck(placeholder string) Outcome {
	if o.Result != nil {
		o.Result = codec.Raw(strconv.Quote(placeholder))
	}
	if o.Error != nil {
		failure := *o.Error
		failure.Message, failure.Traceback, failure.Details = placeholder, "", nil
		o.Error = &failure
	}
	return o
}

func (o Outcome) status() Status {
	switch {
	case o.Error == nil:
		return StatusSucceeded
	case o.Acted != nil && !*o.Acted:
		return StatusFailed
	default:
		return StatusInDoubt
	}
}

// Report decides on an outcome. It accepts one however late, as long as it adds to what is known.
func (a Action) Report(agent string, o Outcome, now time.Time) ([]event.Fact, error) {
	if !a.AskedBy(agent) {
		return nil, Unknown()
	}
	if err := fault.First(a.checkRunner(o.Gateway), a.checkTry(o.Try)); err != nil {
		return nil, err
	}
	try := a.History[o.Try-1]
	said := o.status()
	final := try.Outcome == StatusSucceeded || try.Outcome == StatusFailed
	switch {
	case agent != try.AgentID:
		return nil, fault.WrongIdentity.At("try", "another agent began try %d", o.Try)
	case o.Try < a.Try && (final || said != StatusSucceeded):
		return nil, a.staleTry(o.Try)
	case said == try.Outcome && (said != StatusSucceeded || bytes.Equal(o.Result, a.Result)):
		return nil, nil
	case final:
		return nil, fault.StaleTry.At("try", "try %d has %s already", o.Try, try.Outcome)
	case said == StatusSucceeded:
		// A success can come late, when an approval for another try is already open. That try must not run.
		contradicts := try.Resolution != nil && !try.Resolution.Happened
		return append(a.Approval.Withdraw(), Succeeded{a.about(), o.Try, o.Result, contradicts}), nil
	case said == StatusFailed:
		contradicts := try.happened() && !slices.ContainsFunc(a.History[:o.Try-1], Try.happened)
		return a.withDoubt(now, Failed{a.about(), o.Try, *o.Error, contradicts}), nil
	default:
		return a.withDoubt(now, Interrupted{a.about(), o.Try, o.Error}), nil
	}
}

func (a Action) checkTry(number int) error {
	switch {
	case number < 1:
		return fault.InvalidField.At("try", "is required: give the one that the begin answered")
	case number > a.Try:
		return fault.StaleTry.At("try", "try %d of the action %s has not begun", number, a.ID)
	default:
		return nil
	}
}

func (a Action) staleTry(number int) error {
	return fault.StaleTry.At("try", "try %d of the action %s is over, and it is at try %d", number, a.ID, a.Try)
}

// withDoubt follows the end of a try with a question to people, if it leaves a doubt that no other try can clear.
func (a Action) withDoubt(now time.Time, end event.Fact) []event.Fact {
	if a.Repeatable(now) {
		return []event.Fact{end}
	}
	return append([]event.Fact{end}, a.Evolve(event.Event{Fact: end, Stamp: event.Stamp{Recorded: now}}).Escalate()...)
}

// Escalate puts an action that is in doubt before people, unless that is done.
func (a Action) Escalate() []event.Fact {
	if a.Status != StatusInDoubt || a.Escalated {
		return nil
	}
	return []event.Fact{InDoubt{a.about(), a.Try, a.ApproverGroups}}
}

// Resolution is what a person has found out about an action in doubt.
type Resolution struct {
	Try      int       `json:"try" doc:"The action's, as the person saw it."`
	Happened *bool     `json:"happened" nullable:"false"`
	Result   codec.Raw `json:"result,omitzero" doc:"If it happened: what the function gets in place of the tool's result. null by default."`
	Comment  string    `json:"comment,omitzero" maxLength:"4096"`
}

// Resolve decides on a person's word.
func (a Action) Resolve(by approval.Approver, r Resolution, maxBytes int) ([]event.Fact, error) {
	if err := by.Need(access.Approve); err != nil {
		return nil, err
	}
	if !a.Exists() {
		return nil, Unknown()
	}
	if err := by.Within(a.ApproverGroups); err != nil {
		return nil, err
	}
	err := fault.First(
		event.CheckProse("comment", r.Comment, maxCommentBytes),
		codec.CheckData("result", r.Result, maxBytes),
	)
	if err != nil {
		return nil, err
	}
	switch {
	case r.Happened == nil:
		return nil, fault.InvalidField.At("happened", "is required: true or false")
	case !*r.Happened && r.Result != nil && r.Result.Kind() != 'n':
		return nil, fault.InvalidField.At("result", "is only for an action that happened")
	case a.Held && *r.Happened && !a.Status.MayHaveActed():
		return a.happenedAfterBackup(r), nil
	case a.Status != StatusInDoubt:
		return nil, fault.AlreadyDecided.New("the action %s is not in doubt: its status is %s", a.ID, a.Status)
	case r.Try > 0 && r.Try < a.Try:
		return nil, a.staleTry(r.Try)
	case !*r.Happened:
		r.Result = nil
	case r.Result == nil:
		r.Result = codec.Raw("null")
	}
	if err := a.checkTry(r.Try); err != nil {
		return nil, err
	}
	return []event.Fact{Resolved{a.about(), r.Try, *r.Happened, r.Result, r.Comment}}, nil
}

// Adopt gives an outcome to an action whose agent reported none, for a rerun that needs one.
// result is what that agent kept as a step, or nil.
func (a Action) Adopt(result codec.Raw) []event.Fact {
	if a.Standing() != StatusUnreported || !a.Mutates {
		return nil
	}
	begun := Begun{About: a.about(), Try: a.Try + 1, IdempotencyKey: a.providerKey(), PolicyVersion: a.Verdict.PolicyVersion}
	if result != nil {
		return []event.Fact{begun, Succeeded{About: a.about(), Try: begun.Try, Result: result}}
	}
	return []event.Fact{begun, Interrupted{About: a.about(), Try: begun.Try}, InDoubt{a.about(), begun.Try, a.ApproverGroups}}
}
