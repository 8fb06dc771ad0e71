package output

import (
	"fmt"

	"github.com/parley/parley/domain/call"
	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/function"
)

// The types of item.
const (
	TypeText      = "text"
	TypeRestart   = "restart"
	TypeGap       = "gap"
	TypeTruncated = "truncated"
	TypeEnd       = "end"
)

// Item is one thing that a reader is told.
type Item struct {
	Type    string            `json:"type" enum:"text,restart,gap,truncated,end"`
	Attempt int               `json:"attempt"`
	Text    string            `json:"text,omitzero"`
	Status  call.Status       `json:"status,omitzero" enum:"succeeded,failed,cancelled,timed_out" doc:"At the end."`
	Result  codec.Raw         `json:"result,omitzero" doc:"At the end of a call that has succeeded."`
	Error   *function.Failure `json:"error,omitzero" doc:"At the end of any other."`
	Cursor  string            `json:"cursor" doc:"Pass it as after, to go on behind this item."`
}

// Cursor is how far a reader has got. It means the same on every node.
type Cursor struct {
	// Next is the revision of the first event that it has not read.
	Next int64
	// Offset is how many bytes of that attempt it has passed.
	Attempt, Offset int
	// Ended says that it has had the outcome.
	Ended bool
}

const (
	cursorFormat = "%d-%d-%d"
	endCursor    = "end"
)

// ParseCursor reads the written form of one. The empty text lies before all output.
func ParseCursor(field, text string) (c Cursor, err error) {
	switch text {
	case "":
		return Cursor{Attempt: 1}, nil
	case endCursor:
		return Cursor{Ended: true}, nil
	}
	const maxNext = 1 << 40
	_, err = fmt.Sscanf(text, cursorFormat, &c.Next, &c.Attempt, &c.Offset)
	if err != nil || c.String() != text || c.Next < 0 || c.Next > maxNext || c.Attempt < 1 || c.Offset < 0 {
		return Cursor{}, fault.InvalidCursor.At(field, "is not the cursor of an item of output")
	}
	return c, nil
}

func (c Cursor) String() string {
	if c.Ended {
		return endCursor
	}
	return fmt.Sprintf(cursorFormat, c.Next, c.Attempt, c.Offset)
}

// Reading turns the events after a cursor into items. Pieces of text that follow each other make one item.
type Reading struct {
	Cursor Cursor
	// TextBytes is how much text it has taken.
	TextBytes int

	items []Item
	// text is not in an item yet.
	text []byte
}

// Take reads the stream's next event.
func (r *Reading) Take(e event.Event) {
	var (
		at   Progress
		text string
	)
	switch fact := e.Fact.(type) {
	case Written:
		at, text = fact.Progress, fact.Text
	case Truncated:
		at = fact.Progress
	case Rested:
		at = fact.Progress
	}
	// A write can pass the fence just before its attempt ends, and be stored after the reader was told of the next.
	if at.Attempt < r.Cursor.Attempt {
		r.Cursor.Next = e.Revision + 1
		return
	}
	r.restart(at.Attempt)
	if start := at.End - len(text); start > r.Cursor.Offset {
		r.add(Item{Type: TypeGap}, Cursor{Next: e.Revision, Attempt: at.Attempt, Offset: start})
	}
	after := Cursor{Next: e.Revision + 1, Attempt: at.Attempt, Offset: at.End}
	if _, isTruncated := e.Fact.(Truncated); isTruncated {
		r.add(Item{Type: TypeTruncated}, after)
	}
	r.text = append(r.text, text...)
	r.TextBytes += len(text)
	r.Cursor = after
}

// CatchUp is for a reading that has taken every event. It tells of a later attempt that has begun, and has written nothing.
func (r *Reading) CatchUp(c call.Call) {
	if c.Underway() || c.Status == call.StatusSucceeded || c.Status == call.StatusFailed {
		r.restart(c.Attempt)
	}
}

// End adds the outcome of a call that has ended.
func (r *Reading) End(c call.Call, result codec.Raw, failure *function.Failure) {
	r.add(Item{Type: TypeEnd, Status: c.Status, Result: result, Error: failure}, Cursor{Attempt: c.Attempt, Ended: true})
}

// Items returns all that has been read.
func (r *Reading) Items() []Item {
	r.closeText()
	return r.items
}

func (r *Reading) restart(attempt int) {
	if attempt > r.Cursor.Attempt {
		r.add(Item{Type: TypeRestart}, Cursor{Next: r.Cursor.Next, Attempt: attempt})
	}
}

func (r *Reading) add(item Item, after Cursor) {
	r.closeText()
	r.Cursor = after
	item.Attempt, item.Cursor = after.Attempt, after.String()
	r.items = append(r.items, item)
}

func (r *Reading) closeText() {
	if len(r.text) > 0 {
		r.items = append(r.items, Item{Type: TypeText, Attempt: r.Cursor.Attempt, Text: string(r.text), Cursor: r.Cursor.String()})
		r.text = nil
	}
}
