package erasure

import (
	"slices"

	"github.com/parley/parley/domain/action"
	"github.com/parley/parley/domain/approval"
	"github.com/parley/parley/domain/call"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/guard"
	"github.com/parley/parley/domain/output"
)

// Link ties a payload to the other events that hold a hash or a piece of it. They go with it,
// or a guess at what was erased could be tested against them.
type Link struct{ kind, id string }

func ofRequest(id string) Link { return Link{"request", id} }

// LinksFrom returns the links of an event whose payload goes.
func LinksFrom(e *event.Event) []Link {
	var links []Link
	switch fact := e.Fact.(type) {
	case guard.Decided, approval.Requested:
		links = append(links, ofRequest(e.Stream.ID()))
	case approval.Approved:
		if fact.Edited != nil {
			links = append(links, ofRequest(e.Stream.ID()))
		}
	case call.Requested:
		links = append(links, ofRequest(fact.CallID))
	case call.Paused:
		links = append(links, ofRequest(fact.Approval.ApprovalID))
	case call.Held:
		links = append(links, Link{"held", fact.CallID})
	case output.Written:
		links = append(links, Link{"output", fact.CallID})
	}
	return append(links, ofDigest(e)...)
}

// ofDigest ties together the events of one request, which all have its digest.
func ofDigest(e *event.Event) []Link {
	if e.Digest == "" || !MayLink(e.Stream) {
		return nil
	}
	return []Link{{string(e.Stream), e.Digest}}
}

// MayLink reports whether a link can lead to an event of the stream.
func MayLink(stream event.Stream) bool {
	return slices.Contains([]Kind{Calls, Actions}, KindOf(stream))
}

// LinksTo returns the links that lead to an event.
func LinksTo(e *event.Event) []Link {
	links := ofDigest(e)
	if action.Streams.Has(e.Stream) {
		links = append(links, ofRequest(e.Stream.ID()))
	}
	switch fact := e.Fact.(type) {
	case action.Holder:
		links = append(links, ofRequest(fact.ActionID))
	case call.Entered:
		links = append(links, ofRequest(fact.ID))
	case call.Matched:
		links = append(links, ofRequest(fact.ID))
	case call.Requested, call.Enqueued:
		links = append(links, ofRequest(e.Subject))
	case call.Paused:
		links = append(links, ofRequest(fact.Approval.ApprovalID))
	case call.Ruled:
		links = append(links, Link{"held", fact.CallID})
	case output.Written:
		links = append(links, Link{"output", fact.CallID})
	}
	return links
}
