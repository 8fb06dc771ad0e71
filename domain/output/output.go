// Package output holds the text that a function streams while it runs.
package output

import (
	"cmp"
	"time"
	"unicode/utf8"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/call"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
)

const (
	maxWriteBytes = 64 << 10
	// maxBytes and maxWrites are for all the attempts of a call together.
	maxBytes  = 4 << 20
	maxWrites = 100_000

	// A call may write once in each interval, and can save up a burst.
	writeInterval = 50 * time.Millisecond
	writeBurst    = 200
)

// Write is the request to add to a call's output.
type Write struct {
	Attempt int    `json:"attempt,omitzero" default:"1"`
	Offset  *int   `json:"offset,omitzero" nullable:"false" minimum:"0" doc:"How many bytes of UTF-8 this attempt wrote before the text. With it, a repeat adds nothing."`
	Text    string `json:"text" doc:"Up to 64 KiB."`
}

// Receipt says where an attempt's output stands after a write.
type Receipt struct {
	Offset    int  `json:"offset" doc:"That of the next write."`
	Truncated bool `json:"truncated,omitzero" doc:"The call has reached its limit, so some of the text was left out."`
}

// Check refuses a write that is wrong for any call.
func (w Write) Check() error {
	switch {
	case w.Text == "":
		return fault.InvalidField.At("text", "is required")
	case len(w.Text) > maxWriteBytes:
		return fault.TooLarge.At("text", "has %d bytes, and one write can have %d", len(w.Text), maxWriteBytes)
	case w.Offset != nil && *w.Offset < 0:
		return fault.InvalidField.At("offset", "must not be negative")
	default:
		return nil
	}
}

func (w Write) attempt() int { return cmp.Or(w.Attempt, 1) }

// Fence returns the call, if the caller has claimed the attempt that the write is for and still holds it.
func (w Write) Fence(tree call.Tree, by access.Principal, id string) (call.Call, error) {
	c, err := tree.Assigned(by, "id", id)
	if err != nil {
		return c, err
	}
	if err := tree.Fence(by, id, w.attempt()); err != nil {
		return c, err
	}
	if !c.Underway() {
		return c, fault.StaleAttempt.At("attempt", "claim attempt %d of the call %s before you write its output", c.Attempt, id)
	}
	return c, nil
}

// Output is how far a call's output has got. The text stays in the log.
type Output struct {
	at        Progress
	truncated bool
	// endsInText says that the stream's last event has some.
	endsInText bool
}

// Evolve applies one event. The last event alone fixes the state.
func (Output) Evolve(e event.Event) Output {
	switch fact := e.Fact.(type) {
	case Written:
		return Output{at: fact.Progress, endsInText: true}
	case Truncated:
		return Output{at: fact.Progress, truncated: true}
	case Rested:
		return Output{at: fact.Progress}
	default:
		return Output{}
	}
}

// Receipt is the answer to the last write.
func (o Output) Receipt() Receipt { return Receipt{Offset: o.at.End, Truncated: o.truncated} }

// Delay is how long the next write must wait to be within the call's rate.
func (o Output) Delay(now time.Time) time.Duration {
	return max(0, o.at.PacedUntil.Sub(now.Add(writeBurst*writeInterval)))
}

// Write stores the part of a write that is new. The log keeps an event for as long as retention says.
func (o Output) Write(c call.Call, w Write, retention time.Duration, now time.Time) ([]event.Fact, error) {
	if o.at.Attempt > w.attempt() {
		return nil, fault.StaleAttempt.At("attempt", "attempt %d of the call %s is over", w.attempt(), c.ID)
	}
	mayHaveAgedOut := o.at.Attempt == 0 && now.Sub(c.StartedAt) >= retention
	if o.at.Attempt < w.attempt() {
		o.at.CallID, o.at.Attempt, o.at.End, o.truncated = c.ID, w.attempt(), 0, false
	}
	if mayHaveAgedOut && w.Offset != nil {
		o.at.End = min(*w.Offset, maxBytes)
		o.at.Bytes = o.at.End
	}
	text, err := o.newPart(w)
	switch {
	case err != nil || text == "":
		return nil, err
	case o.Delay(now) > 0:
		return nil, fault.RateLimited.New("the call %s is over its limit of %d writes of output a second", c.ID, time.Second/writeInterval)
	default:
		return o.add(text, now), nil
	}
}

// newPart leaves out what an earlier write has stored.
func (o Output) newPart(w Write) (string, error) {
	stored := o.at.End - *cmp.Or(w.Offset, &o.at.End)
	switch {
	case o.truncated && (stored < 0 || w.Offset == nil):
		return "", fault.LimitReached.New("the call's output has reached its limit of %d bytes or %d writes", maxBytes, maxWrites)
	case stored < 0:
		return "", fault.InvalidField.At("offset", "is %d, but this attempt has written %d bytes", *w.Offset, o.at.End)
	case o.truncated || stored >= len(w.Text):
		return "", nil
	case !utf8.RuneStart(w.Text[stored]):
		return "", fault.InvalidField.At("offset", "does not fit the %d bytes that this attempt has written; count bytes of UTF-8", o.at.End)
	default:
		return w.Text[stored:], nil
	}
}

func (o Output) add(text string, now time.Time) (facts []event.Fact) {
	at, room := o.at, maxBytes-o.at.Bytes
	if at.Writes >= maxWrites {
		room = 0
	}
	kept := clip(text, room)
	if kept != "" {
		at.End += len(kept)
		at.Bytes += len(kept)
		at.Writes++
		at.PacedUntil = now.Add(max(0, at.PacedUntil.Sub(now)) + writeInterval)
		facts = append(facts, Written{at, kept})
	}
	if len(kept) < len(text) {
		facts = append(facts, Truncated{at})
	}
	return facts
}

// clip returns the whole characters among the first bytes of a text.
func clip(text string, bytes int) string {
	if bytes >= len(text) {
		return text
	}
	for bytes > 0 && !utf8.RuneStart(text[bytes]) {
		bytes--
	}
	return text[:bytes]
}

// Rest ends the stream with an event that has no text, unless it ends so already.
func (o Output) Rest() []event.Fact {
	if !o.endsInText {
		return nil
	}
	return []event.Fact{Rested{o.at}}
}
