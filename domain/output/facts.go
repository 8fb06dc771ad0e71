package output

import (
	"time"

	"github.com/parley/parley/domain/call"
	"github.com/parley/parley/domain/event"
)

// Streams has one stream for each call that has output. Output shows work in progress, and is no part of the call's story.
var Streams = event.Category{
	Name: "output", Loading: event.LastEvent, Lifespan: event.Aging, MaxAge: 7 * 24 * time.Hour,
	Facts: []event.Fact{Written{}, Truncated{}, Rested{}},
}

// Progress is where a call's output stands after an event. Each event has all of it, since those before may have aged out.
type Progress struct {
	CallID     string    `json:"call_id"`
	Attempt    int       `json:"attempt"`
	End        int       `json:"end" doc:"How many bytes the attempt has written."`
	Bytes      int       `json:"bytes" doc:"How many all attempts have written."`
	Writes     int       `json:"writes"`
	PacedUntil time.Time `json:"paced_until" doc:"When the writes so far would have ended, had none come faster than the call's rate."`
}

func (p Progress) header(eventType string) event.Envelope {
	return event.Envelope{Type: eventType, Subject: p.CallID, CorrelationID: call.RootOf(p.CallID)}
}

// Written records a piece of output.
type Written struct {
	Progress
	Text string `json:"text"`
}

// Truncated records that the rest of an attempt's output was past the call's limit.
type Truncated struct{ Progress }

// Rested follows output that has stopped coming. A log may keep a stream's last event for good, so that one must hold no text.
type Rested struct{ Progress }

func (f Written) Header() event.Envelope { return f.header("parley.output.written.v1") }

func (f Truncated) Header() event.Envelope { return f.header("parley.output.truncated.v1") }

func (f Rested) Header() event.Envelope { return f.header("parley.output.rested.v1") }
