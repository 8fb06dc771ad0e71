package call

import (
	"bytes"
	"cmp"
	"time"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
)

const (
	// DefaultClaimTTL is how long a claim lasts unless its worker asks otherwise.
	DefaultClaimTTL = 30 * time.Second
	minClaimTTL     = 100 * time.Millisecond
	maxClaimTTL     = 24 * time.Hour

	firstBackOff = time.Second
	maxBackOff   = time.Minute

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
	default:
		return c, nil
	}
}

// held is Assigned for a worker that speaks for one attempt.
func (t Tree) held(by access.Principal, id string, attempt int) (Call, error) {
	c, err := t.Assigned(by, "id", id)
	if err == nil && !c.Holds(attempt) {
		err = fault.StaleAttempt.At("attempt", "attempt %d of the call %s is over or has not begun", attempt, id)
	}
	return c, err
}

// Claim asks to work on a call, or to go on working on it.
type Claim struct {
	Attempt int    `json:"attempt,omitzero" doc:"The current one by default."`
	TTL     string `json:"ttl,omitzero" doc:"How long the claim lasts, up to 24h. By default as long as before, or 30s."`
	Worker  string `json:"worker,omitzero" doc:"Tells apart replicas that share a token."`
}

// Check refuses a claim that is wrong for any call, and returns its TTL.
func (c Claim) Check(fallback time.Duration) (time.Duration, error) {
	ttl, err := event.ParseSpan("ttl", c.TTL, fallback, minClaimTTL, maxClaimTTL)
	return ttl, cmp.Or(err, event.CheckLine("worker", c.Worker, maxNameBytes))
}

// Claim starts the attempt that is on offer, or renews it for the worker that has it.
func (t Tree) Claim(by access.Principal, id string, claim Claim, now time.Time) ([]event.Fact, error) {
	c, err := t.held(by, id, cmp.Or(claim.Attempt, t.Call(id).Attempt))
	ttl, badClaim := claim.Check(c.claimTTL)
	worker := cmp.Or(claim.Worker, by.Credential)
	switch err = cmp.Or(badClaim, err); {
	case err != nil:
		return nil, err
	case c.overdue(now):
		return nil, fault.CallEnded.New("the call %s is past its deadline", id)
	case c.worker != "" && c.worker != worker:
		return nil, claimedAlready(id)
	case c.Status == StatusWaiting:
		return nil, nil
	default:
		return []event.Fact{Claimed{About{id}, c.Attempt, worker, now.Add(ttl)}}, nil
	}
}

// Take is Claim for a delivery, which must not renew what another delivery began.
func (t Tree) Take(by access.Principal, id string, claim Claim, now time.Time) ([]event.Fact, error) {
	if !t.Call(id).Offered() {
		return nil, claimedAlready(id)
	}
	return t.Claim(by, id, claim, now)
}

func claimedAlready(id string) error {
	return fault.AlreadyClaimed.New("another worker has claimed the call %s", id)
}

// Failure is an error of a call. A caller may give just its message, as a string.
type Failure struct {
	Message   string    `json:"message"`
	Code      string    `json:"code,omitzero"`
	Retryable bool      `json:"retryable,omitzero"`
	Details   codec.Raw `json:"details,omitzero"`
}

// UnmarshalJSON implements json.Unmarshaler.
func (f *Failure) UnmarshalJSON(data []byte) error {
	if codec.Raw(data).Kind() == '"' {
		return codec.Decode(data, &f.Message)
	}
	type plain Failure
	return codec.Decode(data, (*plain)(f))
}

// The codes of the failures that Parley itself reports.
const (
	CodeClaimLapsed = "claim_lapsed"
	CodeUnreachable = "unreachable"
	CodePushFailed  = "push_failed"
)

// Report is how an attempt went.
type Report struct {
	Attempt int       `json:"attempt,omitzero" default:"1"`
	Result  codec.Raw `json:"result,omitzero" doc:"Any JSON value."`
	Error   *Failure  `json:"error,omitzero"`
}

// Check refuses a report that is wrong for any call.
func (r Report) Check(maxBytes int) error {
	switch {
	case r.Error == nil && r.Result == nil:
		return fault.InvalidField.At("result", "give result, which may be null, or error")
	case r.Error == nil:
		return codec.CheckData("result", r.Result, maxBytes)
	case r.Result != nil && r.Result.Kind() != 'n':
		return fault.InvalidField.At("error", "give result or error, not both")
	case len(r.Error.Message) > maxBytes:
		return fault.TooLarge.At("error.message", "is over the limit of %d bytes", maxBytes)
	default:
		return cmp.Or(event.CheckLine("error.code", r.Error.Code, maxNameBytes), codec.CheckData("error.details", r.Error.Details, maxBytes))
	}
}

// Report decides on the end of an attempt.
func (t Tree) Report(by access.Principal, id string, report Report, now time.Time) ([]event.Fact, error) {
	c, err := t.held(by, id, cmp.Or(report.Attempt, 1))
	switch {
	case err != nil:
		return nil, err
	case report.Error == nil:
		return t.withTimeouts(now, Succeeded{c.outcome(StatusSucceeded), report.Result}), nil
	case !report.Error.Retryable:
		return t.withTimeouts(now, Failed{c.outcome(StatusFailed), *report.Error}), nil
	default:
		return c.interrupt(*report.Error, true, now), nil
	}
}

// Repeats reports whether the fact is what this report came to.
func (r Report) Repeats(fact event.Fact) bool {
	var stored Report
	switch fact := fact.(type) {
	case Succeeded:
		stored = Report{fact.Attempt, fact.Result, nil}
	case Failed:
		stored = Report{fact.Attempt, nil, &fact.Error}
	case Interrupted:
		stored = Report{fact.Attempt, nil, &fact.Error}
	}
	if r.Attempt = cmp.Or(r.Attempt, 1); r.Error != nil {
		r.Result = nil
	}
	given, badGiven := codec.Encode(r)
	first, badFirst := codec.Encode(stored)
	return badGiven == nil && badFirst == nil && bytes.Equal(given, first)
}

// Unreachable gives back an attempt whose agent is down. That is no failure of
// the call, which waits for the agent until its timeout.
func (t Tree) Unreachable(id string, attempt int, reason string, now time.Time) []event.Fact {
	if c := t.Call(id); c.Holds(attempt) {
		return c.interrupt(Failure{Message: reason, Code: CodeUnreachable, Retryable: true}, false, now)
	}
	return nil
}

// BackOff is the pause after that many tries.
func BackOff(tries int) time.Duration { return event.BackOff(tries, firstBackOff, maxBackOff) }

func (c Call) interrupt(failure Failure, counted bool, now time.Time) []event.Fact {
	switch {
	case c.Status == StatusWaiting:
		return nil // The question stands, and the claim lapses once it is answered.
	case counted && c.failures+1 >= c.MaxAttempts:
		return []event.Fact{Failed{c.outcome(StatusFailed), failure}}
	default:
		retryAt := now.Add(BackOff(c.Attempt))
		return []event.Fact{Interrupted{About{c.ID}, c.Attempt, failure, counted, retryAt}}
	}
}

func (c Call) outcome(status Status) Outcome {
	outcome := Outcome{About: About{c.ID}, Status: status, Target: c.Target(), Attempt: c.Attempt, Webhook: c.webhook, ApprovalID: c.ApprovalID}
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
	switch err = cmp.Or(err, event.CheckProse("message", note.Message, maxNoteBytes)); {
	case err != nil:
		return nil, err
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
