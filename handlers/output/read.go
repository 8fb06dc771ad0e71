package output

import (
	"context"
	"time"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/call"
	"github.com/parley/parley/domain/output"
	"github.com/parley/parley/domain/trust"
	"github.com/parley/parley/handlers/command"
	"github.com/parley/parley/internal/quota"
	callsview "github.com/parley/parley/projections/calls"
	view "github.com/parley/parley/projections/output"
)

const (
	// pageBytes ends a page of text. A reader that has stopped reading holds one page.
	pageBytes = 32 << 10
	// The log reads by count, and pieces differ in size, so a page begins with a small read and goes on with larger ones.
	firstRead = 4
)

// Page is some items of a call's output.
type Page struct {
	Items  []output.Item `json:"items"`
	Cursor string        `json:"cursor" doc:"Pass it as after to read on. It is end once the outcome has been given."`
}

// Follower reads one call's output, and keeps only its place.
type Follower struct {
	service *Service
	by      command.Caller
	id      string
	cursor  output.Cursor
	// grant is set if it reads with an output token.
	grant *access.OutputGrant
}

// Follow returns a follower that begins after a cursor.
func (s *Service) Follow(ctx context.Context, by command.Caller, id string, after output.Cursor) (*Follower, error) {
	if _, err := s.callFor(ctx, by.Principal, id); err != nil {
		return nil, err
	}
	return &Follower{service: s, by: by, id: id, cursor: after}, nil
}

// Read returns the items after a cursor, and waits up to that long if there are none.
func (s *Service) Read(ctx context.Context, by command.Caller, id string, after output.Cursor, wait time.Duration) (Page, error) {
	f := Follower{service: s, by: by, id: id, cursor: after}
	items, err := f.Next(ctx, wait)
	return Page{Items: append([]output.Item{}, items...), Cursor: f.cursor.String()}, err
}

// Cursor is how far it has got.
func (f *Follower) Cursor() output.Cursor { return f.cursor }

// Ended reports whether the follower has given the outcome.
func (f *Follower) Ended() bool { return f.cursor.Ended }

// Next returns the next items. It returns none if the wait is over first, or the node drains.
func (f *Follower) Next(ctx context.Context, wait time.Duration) ([]output.Item, error) {
	node := f.service.Node
	written, stopWritten := node.News.Listen(view.Of(f.id))
	defer stopWritten()
	changed, stopChanged := node.News.Listen(callsview.ChangesOf(f.id))
	defer stopChanged()
	for giveUp := time.After(wait); ; {
		items, err := f.read(ctx)
		if err != nil || len(items) > 0 || f.Ended() {
			return items, err
		}
		select {
		case <-written:
		case <-changed:
		case <-giveUp:
			return nil, nil
		case <-node.Draining:
			return nil, nil
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// read takes the call first and its output second, so whatever was stored before the outcome comes before it.
func (f *Follower) read(ctx context.Context) ([]output.Item, error) {
	c, err := f.admit(ctx)
	if err != nil || f.Ended() {
		return nil, err
	}
	found, err := quota.ReadLog(ctx, func() (*batch, int, error) {
		b := &batch{Reading: output.Reading{Cursor: f.cursor}}
		err := f.fill(ctx, b)
		return b, b.TextBytes, err
	})
	if err != nil {
		return nil, err
	}
	if found.caughtUp {
		found.CatchUp(c)
	}
	if found.caughtUp && !c.Status.Open() {
		if err := f.addOutcome(ctx, found, c); err != nil {
			return nil, err
		}
	}
	if err := f.show(ctx, c, found.trust); err != nil {
		return nil, err
	}
	f.cursor = found.Cursor
	return found.Items(), nil
}

// admit returns the call, if the reader may still read it.
func (f *Follower) admit(ctx context.Context) (c call.Call, err error) {
	s := f.service
	if f.grant != nil {
		if err := f.grant.CheckExpiry(s.Node.Now()); err != nil {
			return c, err
		}
	}
	by, err := s.Directory.Confirm(ctx, f.by.Principal)
	if err != nil {
		return c, err
	}
	return s.callFor(ctx, by, f.id)
}

// batch is a page while it is read.
type batch struct {
	output.Reading
	// trust is the lowest of all that it holds.
	trust    trust.Level
	caughtUp bool
}

func (f *Follower) fill(ctx context.Context, b *batch) error {
	s := f.service
	for limit := firstRead; ; limit = min(4*limit, command.ReadPage) {
		records, err := s.Node.Log.Read(ctx, s.Streams.Name(f.id), b.Cursor.Next, limit)
		if err != nil || len(records) == 0 {
			b.caughtUp = err == nil
			return command.LogError(err)
		}
		for _, record := range records {
			e, err := record.Decode(output.Streams)
			if err != nil {
				return err
			}
			b.Take(e)
			b.trust = trust.Lowest(b.trust, e.Trust)
			if b.TextBytes >= pageBytes {
				return nil
			}
		}
	}
}

func (f *Follower) addOutcome(ctx context.Context, b *batch, c call.Call) error {
	if f.grant != nil && !f.grant.WithResult {
		b.End(c, nil, nil)
		return nil
	}
	ending, err := f.service.Node.Event(ctx, c.Latest)
	if err != nil {
		return err
	}
	result, failure := call.Payload(ending.Fact)
	b.End(c, result, failure)
	b.trust = trust.Lowest(b.trust, c.Trust)
	return nil
}

// show records that the reader is about to see what came out of a call.
func (f *Follower) show(ctx context.Context, c call.Call, level trust.Level) error {
	if !level.Tainted() {
		return nil
	}
	return f.service.Trust.ReadFromCall(ctx, f.by, c, level.From(trust.Call(c.ID)))
}
