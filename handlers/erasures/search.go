package erasures

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/parley/parley/domain/erasure"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/output"
	"github.com/parley/parley/handlers/command"
	"github.com/parley/parley/projections/engine"
)

const (
	// maxShown bounds each list of an answer, maxCases the cache of cases, and maxLinks what one more pass over the log follows.
	maxShown = 1000
	maxCases = 4096
	maxLinks = 50_000
	// progressSteps is the unit of search.done.
	progressSteps = 1000
)

// search is one pass over the log for one request. Its memory does not grow with the log.
type search struct {
	service *Service
	by      command.Caller
	request erasure.ErasureRequest
	began   time.Time
	ledger  erasure.Ledger
	matcher *erasure.Matcher
	// isRetention ends the search at the first event that is too young, and has it pass over what is not encrypted.
	isRetention bool

	head  event.Position
	done  atomic.Int64
	cases map[erasure.Work]erasure.Case
	links map[erasure.Link]bool

	considered  bool
	tally       erasure.Tally
	taken, left []SelectedEvent
	// settled is the position up to which a later search would find nothing more, and isSettling says that it still moves on.
	settled    event.Position
	isSettling bool

	// recorded is zero until the request is in the log, and list is what has been found since.
	recorded erasure.Confirmed
	list     erasure.Listed
}

func (s *Service) newSearch(by command.Caller, request erasure.ErasureRequest, ledger erasure.Ledger) *search {
	return &search{
		service: s, by: by, request: request, began: s.Node.Now(), ledger: ledger, matcher: erasure.NewMatcher(request.Selection, s.MasterKey),
		cases: map[erasure.Work]erasure.Case{}, links: map[erasure.Link]bool{},
	}
}

// progress may be called from any goroutine.
func (f *search) progress() erasure.Erasure {
	return erasure.Erasure{
		ID: f.request.ID, Status: erasure.Searching, Scope: f.request.Scope(), Reason: f.request.Reason,
		RequestedBy: f.by.Actor, RequestedAt: f.began, Searched: float64(f.done.Load()) / progressSteps,
	}
}

func (f *search) run(ctx context.Context, after event.Position) (err error) {
	node := f.service.Node
	if f.head, err = node.Log.Head(ctx); err != nil {
		return command.LogError(err)
	}
	// What these views do not know of would be taken for finished.
	if err := command.AwaitPosition(ctx, f.service.View.Cases, f.head); err != nil {
		return err
	}
	f.settled, f.isSettling = after, true
	err = f.each(ctx, after, func(record event.Record) error {
		// Positions are opaque to everything else; a progress bar may guess.
		f.done.Store(int64(progressSteps * (float64(record.Position.Commit) / float64(f.head.Commit))))
		if f.matcher.Considers(record) {
			if err := f.consider(ctx, record); err != nil {
				return err
			}
		}
		if f.isSettling {
			f.settled = record.Position
		}
		if len(f.links) < maxLinks {
			return nil
		}
		return f.followLinks(ctx)
	})
	if err != nil {
		return err
	}
	return f.followLinks(ctx)
}

// each visits the records up to the head that the search began with.
func (f *search) each(ctx context.Context, after event.Position, visit func(event.Record) error) error {
	node := f.service.Node
	err := command.ReadOnToHead(ctx, node.Log, after, func(records []event.Record, _ event.Position) error {
		if node.IsDraining() {
			return command.ErrShuttingDown
		}
		for _, record := range records {
			if f.head.Before(record.Position) {
				return engine.ErrEnough
			}
			if err := visit(record); err != nil {
				return err
			}
		}
		return nil
	})
	if errors.Is(err, engine.ErrEnough) {
		return nil
	}
	return err
}

// decode reports false for a damaged event, which no reader is given either.
func (f *search) decode(record event.Record) (e event.Event, payload erasure.Payload, ok bool) {
	e, err := f.service.Node.Catalog.Decode(record)
	if err == nil {
		payload, err = erasure.PayloadOf(&e, f.service.Node.Lookup.Key)
	}
	return e, payload, err == nil
}

func (f *search) consider(ctx context.Context, record event.Record) error {
	f.considered = true
	if f.isRetention && record.Encrypted == nil {
		return nil
	}
	e, payload, ok := f.decode(record)
	if !ok {
		return nil
	}
	if f.isRetention && !e.Recorded.Before(f.request.Before) && e.Recorded.Before(f.began) {
		return engine.ErrEnough
	}
	if f.matcher.Misses(&e, payload) {
		f.leave(&e, erasure.NotPayload)
	}
	selected, err := f.selects(ctx, &e, payload)
	if err != nil {
		return err
	}
	if f.followsLinks() && output.Streams.Has(e.Stream) {
		// A call's output goes as a whole, by its link.
		if spans := f.matcher.EndsInOutput(&e); spans || selected {
			f.link(&e)
		}
		return nil
	}
	if !selected {
		f.isSettling = f.isSettling && payload.IsEmpty()
		return nil
	}
	taken, err := f.take(ctx, &e)
	if taken && f.followsLinks() {
		f.link(&e)
	}
	return err
}

func (f *search) selects(ctx context.Context, e *event.Event, payload erasure.Payload) (bool, error) {
	if payload.IsEmpty() {
		return false, nil
	}
	return f.matcher.Selects(e, payload, func() (erasure.Case, error) { return f.caseOf(ctx, e) })
}

// followsLinks is false for the selections that take all of a piece of work in any case.
func (f *search) followsLinks() bool { return f.request.Containing != nil || !f.request.Event.IsZero() }

func (f *search) link(e *event.Event) {
	for _, link := range erasure.LinksFrom(e) {
		f.links[link] = true
	}
}

// followLinks takes what the links so far lead to. That may lie before them, so it reads the log again.
func (f *search) followLinks(ctx context.Context) error {
	if len(f.links) == 0 {
		return nil
	}
	defer clear(f.links)
	return f.each(ctx, event.Position{}, func(record event.Record) error {
		if !erasure.MayLink(record.Stream) {
			return nil
		}
		e, payload, ok := f.decode(record)
		if !ok || payload.IsEmpty() || !slices.ContainsFunc(erasure.LinksTo(&e), func(link erasure.Link) bool { return f.links[link] }) {
			return nil
		}
		if f.matcher.Considers(record) && !output.Streams.Has(e.Stream) {
			if selected, err := f.selects(ctx, &e, payload); selected || err != nil {
				return err // The first pass takes it.
			}
		}
		_, err := f.take(ctx, &e)
		return err
	})
}

// take lists an event, unless something stands in the way.
func (f *search) take(ctx context.Context, e *event.Event) (taken bool, _ error) {
	encrypted, ok := erasure.Parse(e.Stored())
	if !ok {
		f.leave(e, erasure.NotEncrypted)
		return false, nil
	}
	c, err := f.caseOf(ctx, e)
	if err != nil {
		return false, err
	}
	if obstacle := f.ledger.Obstacle(e.Recorded, c); obstacle != "" {
		f.leave(e, obstacle)
		return false, nil
	}
	f.tally.Count++
	f.taken = show(f.taken, e, "")
	if f.request.DryRun {
		return true, nil
	}
	f.list.Add(e.Ref(), encrypted.KeyID)
	if len(f.list.Events) < erasure.ListSize {
		return true, nil
	}
	return true, f.record(ctx)
}

func (f *search) leave(e *event.Event, because erasure.Obstacle) {
	if f.tally.Left == nil {
		f.tally.Left = map[erasure.Obstacle]int64{}
	}
	f.tally.Left[because]++
	f.left = show(f.left, e, because)
	f.isSettling = f.isSettling && because != erasure.Open
}

func show(shown []SelectedEvent, e *event.Event, because erasure.Obstacle) []SelectedEvent {
	if len(shown) == maxShown {
		return shown
	}
	return append(shown, SelectedEvent{e.Ref(), e.Type, e.Recorded, because})
}

func (f *search) caseOf(ctx context.Context, e *event.Event) (erasure.Case, error) {
	return erasure.CaseOf(e, func(work erasure.Work) (erasure.Case, error) {
		if c, known := f.cases[work]; known {
			return c, nil
		}
		if len(f.cases) == maxCases {
			clear(f.cases)
		}
		c, err := f.service.View.CaseOf(ctx, work, f.began)
		f.cases[work] = c
		return c, err
	})
}
