package call

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/function"
	"github.com/parley/parley/domain/trust"
)

const (
	// DefaultClaimTTL is how long a claim lasts unless its worker asks otherwise.
	DefaultClaimTTL = 30 * time.Second
	minClaimTTL     = 100 * time.Millisecond
	maxClaimTTL     = 24 * time.Hour

	maxNotes     = 1000
	maxNoteBytes = 4096
	maxNameBytes = 255
)

// Assigned returns a call that is open and is the caller's to work on.
func (t Tree) Assigned(by access.Principal, field, id string) (Call, error) {
	c := t.Call(id)
	switch {
	case c.ID == "":
		return c, Unknown(field)
	case !by.Is(c.AgentID):
		return c, fault.WrongIdentity.At(field, "the call is not assigned to %s", by.Actor)
	case !c.Status.Open():
		return c, fault.CallEnded.New("the call %s has ended as %s", id, c.Status)
	case t.abandoned(id) != nil:
		return c, fault.CallEnded.New("the call %s is being cancelled with one above it", id)
	case c.Held():
		return c, fault.StaleAttempt.New("the call %s was open when the mesh was restored, and is held until an admin releases it", id)
	default:
		return c, nil
	}
}

// held is Assigned for a worker that speaks for one attempt.
func (t Tree) held(by access.Principal, id string, attempt int) (Call, error) {
	c, err := t.Assigned(by, "id", id)
	if err == nil && !c.Holds(attempt) {
		err = errStaleAttempt(id, attempt)
	}
	return c, err
}

func errStaleAttempt(id string, attempt int) error {
	return fault.StaleAttempt.At("attempt", "attempt %d of the call %s is over or has not begun", attempt, id)
}

// Claim asks to work on a call, or to go on working on it.
type Claim struct {
	Attempt   int      `json:"attempt,omitzero" doc:"The current one by default."`
	TTL       string   `json:"ttl,omitzero" doc:"How long the claim lasts, up to 24h. By default as long as before, or 30s."`
	Worker    string   `json:"worker,omitzero" doc:"Tells apart replicas that share a token."`
	Journal   bool     `json:"journal,omitzero" doc:"The worker begins each action before it acts, and is held to what earlier runs did."`
	Functions []string `json:"functions,omitzero" maxItems:"256" doc:"Those that the worker serves. By default those that were registered with its token."`
}

// Check refuses a claim that is wrong for any call, and returns its TTL.
func (c Claim) Check(fallback time.Duration) (time.Duration, error) {
	ttl, err := event.ParseSpan("ttl", c.TTL, fallback, minClaimTTL, maxClaimTTL)
	if err != nil {
		return 0, err
	}
	return ttl, event.CheckLine("worker", c.Worker, maxNameBytes)
}

// Claim starts the attempt that is on offer, or renews it for the worker that has it.
func (t Tree) Claim(by access.Principal, id string, claim Claim, now time.Time) ([]event.Fact, error) {
	ttl, err := claim.Check(t.Call(id).claimTTL)
	if err != nil {
		return nil, err
	}
	c, err := t.held(by, id, cmp.Or(claim.Attempt, t.Call(id).Attempt))
	if err != nil {
		return nil, err
	}
	worker := cmp.Or(claim.Worker, by.Credential)
	switch {
	case c.overdue(now):
		return nil, fault.CallEnded.New("the call %s is past its deadline", id)
	case c.Worker != "" && c.Worker != worker:
		return nil, errAlreadyClaimed(id)
	case c.Offered() && c.journal.strict && !claim.Journal:
		return nil, fault.AlreadyClaimed.At("journal",
			"the call %s was begun with a journal, and only a claim with journal can go on with it", id)
	case c.Status != StatusWaiting || c.Offered() || c.watched():
		return []event.Fact{Claimed{About{id}, c.Attempt, worker, now.Add(ttl), by.Credential, claim.Journal, c.turn != 0}}, nil
	case c.ClaimExpiresAt.IsZero():
		return nil, nil
	default:
		// The call waits for a person, perhaps for days. The claim stops expiring, so that renewals do not fill the log.
		return []event.Fact{Blocked{About: About{id}, Reason: c.Reason}}, nil
	}
}

// Release is the request to give a claim back.
type Release struct {
	Attempt int    `json:"attempt,omitzero" doc:"The current one by default."`
	Worker  string `json:"worker,omitzero" doc:"As in the claim. If another has it, nothing is given back."`
	Sleep   string `json:"sleep,omitzero" doc:"The name of a sleep. The call is not offered again until that ends."`
}

// Release ends an attempt without counting it as a failure. A release that names no worker
// can also turn down an offer. A release that comes too late changes nothing.
func (t Tree) Release(by access.Principal, id string, release Release, now time.Time) ([]event.Fact, error) {
	c, err := t.fenced(by, "id", id, cmp.Or(release.Attempt, t.Call(id).Attempt))
	wakesAt, sleeps := c.SleepsUntil(release.Sleep)
	failure := function.Failure{Message: "the worker gave the call back", Code: CodeReleased, Retryable: true}
	switch {
	case errors.Is(err, fault.StaleAttempt) || errors.Is(err, fault.CallEnded):
		return nil, nil
	case err != nil:
		return nil, err
	case release.Worker != "" && release.Worker != c.Worker:
		return nil, nil
	case release.Sleep != "" && !sleeps:
		return nil, fault.NotFound.At("sleep", "the call has no sleep %.200q", release.Sleep)
	case sleeps && c.Reason != ReasonDiverged:
		return t.withConsequences(now, Interrupted{About{id}, c.Attempt, failure, false, wakesAt, true}), nil
	case c.Offered():
		// The same worker may well be offered it again.
		return t.withConsequences(now, Interrupted{About{id}, c.Attempt, failure, false, now.Add(BackOff(c.Attempt)), false}), nil
	default:
		return t.withConsequences(now, c.interruption(failure, false, now)), nil
	}
}

// Take is Claim for a delivery, which must not renew what another delivery began.
func (t Tree) Take(by access.Principal, id string, claim Claim, now time.Time) ([]event.Fact, error) {
	if !t.Call(id).Offered() {
		return nil, errAlreadyClaimed(id)
	}
	return t.Claim(by, id, claim, now)
}

func errAlreadyClaimed(id string) error {
	return fault.AlreadyClaimed.New("another worker has claimed the call %s", id)
}

// The codes of the failures that Parley itself reports.
const (
	CodeClaimLapsed = "claim_lapsed"
	CodeUnreachable = "unreachable"
	CodePushFailed  = "push_failed"
	CodeReleased    = "released"
	CodeDiverged    = "diverged"
	CodeCorrected   = "corrected"
)

// Report is how an attempt went.
type Report struct {
	Attempt int               `json:"attempt,omitzero" default:"1"`
	Result  codec.Raw         `json:"result,omitzero" doc:"Any JSON value."`
	Error   *function.Failure `json:"error,omitzero"`
	Forget  []string          `json:"forget,omitzero" doc:"With an error: the names of the failed steps, and the ids of the actions, that led to it. The next run tries those again."`
	// Handed is set by the server, to the trust of an agent that has worked on the call without claiming it.
	Handed trust.Label `json:"-"`
}

// Check refuses a report that is wrong for any call.
func (r Report) Check(maxBytes int) error {
	if len(r.Forget) > maxSteps || slices.ContainsFunc(r.Forget, func(name string) bool { return len(name) > maxNameBytes }) {
		return fault.InvalidField.At("forget", "can have %d names, of %d bytes each", maxSteps, maxNameBytes)
	}
	return function.CheckOutcome(r.Result, r.Error, maxBytes)
}

// publicError is the report's error as the call's caller gets it: without the traceback.
func (r Report) publicError() *function.Failure {
	if r.Error == nil {
		return nil
	}
	failure := *r.Error
	failure.Traceback = ""
	return &failure
}

// Report decides on the end of an attempt.
func (t Tree) Report(by access.Principal, id string, report Report, now time.Time) ([]event.Fact, error) {
	c, err := t.held(by, id, cmp.Or(report.Attempt, 1))
	if err != nil {
		return nil, err
	}
	facts := c.lowering(report.Handed)
	if len(facts) > 0 {
		c.Trust = report.Handed.Trust
	}
	facts = append(facts, t.handUp(c)...)
	if report.Error == nil {
		facts = append(facts, t.strayed(c)...)
		return t.withConsequences(now, append(facts, Succeeded{c.outcome(StatusSucceeded), report.Result})...), nil
	}
	if report.Error.Type+report.Error.Traceback != "" || len(report.Forget) > 0 {
		raised := Raised{About{id}, *report.Error, report.Forget}
		// The outcome keeps the whole message and the details, so the journal need not.
		raised.Error.Message = fmt.Sprintf("%.*s", maxReasonBytes, raised.Error.Message)
		raised.Error.Details = nil
		facts = append(facts, raised)
	}
	if c.retry.Retries(*report.Error) {
		return t.withConsequences(now, append(facts, c.interrupt(*report.publicError(), c.Status != StatusWaiting, now))...), nil
	}
	return t.withConsequences(now, append(facts, Failed{c.outcome(StatusFailed), *report.publicError()})...), nil
}

// Repeats reports whether the fact is what this report came to.
func (r Report) Repeats(fact event.Fact) bool {
	var stored Report
	switch fact := fact.(type) {
	case Succeeded:
		stored = Report{Attempt: fact.Attempt, Result: fact.Result}
	case Failed:
		stored = Report{Attempt: fact.Attempt, Error: &fact.Error}
	case Interrupted:
		stored = Report{Attempt: fact.Attempt, Error: &fact.Error}
	}
	r.Attempt = cmp.Or(r.Attempt, 1)
	if r.Error != nil {
		r.Result = nil
		r.Error = r.publicError()
	}
	r.Forget = nil
	given, err := codec.Encode(r)
	if err != nil {
		return false
	}
	first, err := codec.Encode(stored)
	return err == nil && bytes.Equal(given, first)
}

// Unreachable gives back an attempt whose agent is down. That is no failure of
// the call, which waits for the agent until its timeout.
func (t Tree) Unreachable(id string, attempt int, reason string, now time.Time) []event.Fact {
	if c := t.Call(id); c.Holds(attempt) {
		return t.withConsequences(now, c.interrupt(function.Failure{Message: reason, Code: CodeUnreachable, Retryable: true}, false, now))
	}
	return nil
}

// BackOff is the pause after that many tries.
func BackOff(tries int) time.Duration {
	return event.BackOff(tries, function.DefaultBackOff, function.DefaultMaxBackOff)
}

func (c Call) interrupt(failure function.Failure, counted bool, now time.Time) event.Fact {
	if counted && c.failures+1 >= c.MaxAttempts {
		return Failed{c.outcome(StatusFailed), failure}
	}
	pause := BackOff(c.setbacks + 1)
	if counted {
		pause = c.retry.Pause(c.failures + 1)
	}
	return c.interruption(failure, counted, now.Add(pause))
}

// interruption leaves a call that waits for a person where it is, since a rerun could do nothing until they answer.
// One that has diverged runs again, since the next worker's code may take the old path. So does one whose sleep ends.
func (c Call) interruption(failure function.Failure, counted bool, retryAt time.Time) Interrupted {
	switch {
	case c.Status != StatusWaiting || c.answered || c.Reason == ReasonDiverged:
		return Interrupted{About{c.ID}, c.Attempt, failure, counted, retryAt, false}
	case len(c.alarms) > 0:
		return Interrupted{About{c.ID}, c.Attempt, failure, counted, slices.MinFunc(c.alarms, alarm.compare).at, true}
	default:
		return Interrupted{About{c.ID}, c.Attempt, failure, counted, time.Time{}, false}
	}
}

func (c Call) outcome(status Status) Outcome {
	outcome := Outcome{
		About: About{c.ID}, Status: status, Target: c.Target(), Attempt: c.Attempt,
		Webhook: c.Webhook != 0, ApprovalID: c.ApprovalID,
	}
	if c.notify {
		outcome.Notified, _ = c.Caller.Agent()
	}
	return outcome
}

// Note is what a function says of its work.
type Note struct {
	Attempt  int      `json:"attempt,omitzero" doc:"The current one by default."`
	Message  string   `json:"message,omitzero" maxLength:"4096"`
	Progress *float64 `json:"progress,omitzero" nullable:"false" minimum:"0" maximum:"100"`
}

// Note decides on a note.
func (t Tree) Note(by access.Principal, id string, note Note) ([]event.Fact, error) {
	note.Attempt = cmp.Or(note.Attempt, t.Call(id).Attempt)
	c, err := t.held(by, id, note.Attempt)
	if err != nil {
		return nil, err
	}
	if err := event.CheckProse("message", note.Message, maxNoteBytes); err != nil {
		return nil, err
	}
	switch {
	case note.Message == "" && note.Progress == nil:
		return nil, fault.InvalidField.At("message", "give message, progress or both")
	case note.Progress != nil && (*note.Progress < 0 || *note.Progress > 100):
		return nil, fault.InvalidField.At("progress", "must be from 0 to 100")
	case len(c.Notes) == maxNotes:
		return nil, fault.LimitReached.New("the call already has %d notes, which is the limit", maxNotes)
	default:
		return []event.Fact{Noted{About{id}, note}}, nil
	}
}
