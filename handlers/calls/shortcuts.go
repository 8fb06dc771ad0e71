package calls

import (
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/parley/parley/domain/call"
	"github.com/parley/parley/domain/event"
	view "github.com/parley/parley/projections/calls"
	"github.com/parley/parley/projections/engine"
)

const (
	shortcutEvents = 256
	shortcutBytes  = 32 << 10
)

// shortcuts hand this node's small offers and outcomes straight to those who wait
// here. What a shortcut drops is still found through the views or the log.
type shortcuts struct {
	outcomes *lru.Cache[event.Ref, event.Fact]

	mu     sync.Mutex
	offers map[string]*offerQueue
}

// offerQueue is shared by the workers of one agent.
type offerQueue struct {
	offers  chan view.Offer
	workers int
}

func newShortcuts() *shortcuts {
	outcomes, _ := lru.New[event.Ref, event.Fact](shortcutEvents) // Only a size below 1 fails.
	return &shortcuts{outcomes: outcomes, offers: map[string]*offerQueue{}}
}

func (s *shortcuts) offersTo(agent string) (offers <-chan view.Offer, stop func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	queue := s.offers[agent]
	if queue == nil {
		queue = &offerQueue{offers: make(chan view.Offer, shortcutEvents)}
		s.offers[agent] = queue
	}
	queue.workers++
	return queue.offers, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		queue.workers--
		if queue.workers == 0 {
			delete(s.offers, agent)
		}
	}
}

func (s *shortcuts) offer(e *event.Event, requested call.Requested) {
	s.mu.Lock()
	defer s.mu.Unlock()
	queue := s.offers[requested.AgentID]
	if queue == nil || e.Address == "" || len(e.Bytes) > shortcutBytes {
		return
	}
	offer := Offer{Entry: engine.Entry{Ref: e.Ref(), Body: e.Bytes}, CallID: requested.CallID, Function: requested.Function, Attempt: requested.Attempt}
	select {
	case queue.offers <- offer:
	default:
	}
}

// Forget drops the outcomes that are kept at hand, as it must be after an erasure.
func (t *Trees) Forget() { t.shortcuts.outcomes.Purge() }

// announce spares those who wait on this node the lag of the view.
func (t *Trees) announce(tree call.Tree, events []event.Event) {
	for i := range events {
		e := &events[i]
		switch fact := e.Fact.(type) {
		case call.Requested:
			t.shortcuts.offer(e, fact)
		case call.End:
			t.announceEnd(e, tree.Call(fact.End().CallID))
		}
	}
}

func (t *Trees) announceEnd(e *event.Event, ended call.Call) {
	if len(e.Bytes) <= shortcutBytes {
		t.shortcuts.outcomes.Add(e.Ref(), e.Fact)
	}
	t.node.News.Wake(view.EndOf(ended.ID))
	if ended.Span.ID != "" && t.span != nil {
		_, failure := call.Payload(e.Fact)
		t.span(ended, failure)
	}
}
