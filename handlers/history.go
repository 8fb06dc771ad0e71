package handlers

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/control"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/projections"
)

const (
	// FromStart is the cursor before the first event.
	FromStart = "start"

	searchTimeout = 30 * time.Second
	tailPage      = 500
)

// History returns a page of events, oldest first. An agent without a reading
// role sees what it sent or received.
func (a *App) History(ctx context.Context, by Caller, filter projections.Filter, paging Paging) (Page[codec.Raw], error) {
	tail, err := a.openTail(ctx, by.Principal, filter, paging.After)
	if err != nil {
		return Page[codec.Raw]{}, err
	}
	entries, more, err := tail.search(ctx, paging.Limit)
	page := Page[codec.Raw]{Items: bodies(entries)}
	if more {
		page.Next = entries[len(entries)-1].Ref.String()
	}
	return page, err
}

// Event returns the one at a cursor, if History would show it to the caller.
func (a *App) Event(ctx context.Context, by Caller, cursor string) (codec.Raw, error) {
	ref, _ := event.ParseRef(cursor)
	if _, err := a.openTail(ctx, by.Principal, projections.Filter{}, cursor); errors.Is(err, fault.InvalidCursor) || err == nil && ref.IsZero() {
		return nil, fault.NotFound.At("cursor", "%.200q names no event in history", cursor)
	} else if err != nil {
		return nil, err
	}
	e, err := a.read(ctx, ref)
	return e.Bytes, err
}

// Tail follows history as it grows.
type Tail struct {
	// Start is a cursor that resumes from where the tail began. It is empty if
	// the caller gave one, or may not see the event that it would name.
	Start string

	app    *App
	by     access.Principal
	filter projections.Filter
	after  int64
}

// Tail starts after a cursor or, without one, at the present.
func (a *App) Tail(ctx context.Context, by Caller, filter projections.Filter, after string) (*Tail, error) {
	tail, err := a.openTail(ctx, by.Principal, filter, after)
	if err != nil || after != "" {
		return tail, err
	}
	latest, err := a.views.Latest(ctx)
	if tail.after = latest.Seq; tail.filter.Reader == "" {
		tail.Start = latest.Ref.String()
	}
	return tail, err
}

func (a *App) openTail(ctx context.Context, by access.Principal, filter projections.Filter, after string) (*Tail, error) {
	tail := &Tail{app: a, filter: filter}
	if err := tail.readAs(by); err != nil {
		return nil, err
	}
	if filter.Stream != "" && filter.Stream.Mesh() != a.config.Mesh {
		return nil, fault.InvalidField.At("stream", "a stream's name begins with the mesh's, as in %s", a.control.name(control.StreamID))
	}
	if after == FromStart {
		after = ""
	}
	cursor, err := event.ParseRef(after)
	if err != nil {
		return nil, fault.Within("after", err)
	}
	if err := a.settle(ctx); err != nil {
		return nil, err
	}
	tail.after, err = a.place(ctx, a.views.Seq, tail.filter.Reader, cursor, func() error {
		return fault.InvalidCursor.At("after", "%.200q names no event in history", cursor)
	})
	return tail, err
}

func (t *Tail) readAs(by access.Principal) error {
	t.by, t.filter.Reader = by, ""
	if agent, isAgent := by.Actor.Agent(); isAgent && !by.Can(access.ReadAll) {
		t.filter.Reader = agent
		return nil
	}
	return by.Need(access.ReadAll)
}

func (t *Tail) search(ctx context.Context, limit int) ([]projections.Entry, bool, error) {
	ctx, cancel := context.WithTimeout(ctx, searchTimeout)
	defer cancel()
	page, err := t.app.views.History(ctx, t.filter, t.after, limit)
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		err = fault.Unavailable.New("the search took over %s; give an exact type or a later cursor", searchTimeout)
	}
	return page.Items, page.More, err
}

// Next returns the next events, and waits if there are none. It returns none
// when giveUp fires or the node drains, and an error once the caller is shut out.
func (t *Tail) Next(ctx context.Context, giveUp <-chan time.Time) ([]projections.Entry, error) {
	for {
		_, moved := t.app.views.Watch()
		latest, err := t.app.views.Latest(ctx)
		if err != nil {
			return nil, err
		}
		by, err := t.app.Confirm(ctx, t.by)
		if err != nil {
			return nil, err
		}
		if err := t.readAs(by); err != nil {
			return nil, err
		}
		page, _, err := t.search(ctx, tailPage)
		if err != nil {
			return nil, err
		}
		// What has come since the caller was checked may follow their revocation.
		page = slices.DeleteFunc(page, func(entry projections.Entry) bool { return entry.Seq > latest.Seq })
		if len(page) > 0 {
			t.after = page[len(page)-1].Seq
			return page, nil
		}
		// Nothing up to the latest event matches, so it need not be searched again.
		t.after = max(t.after, latest.Seq)
		if woken, err := t.app.await(ctx, moved, giveUp); !woken {
			return nil, err
		}
	}
}
