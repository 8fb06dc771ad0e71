package calls

import (
	"context"
	"strings"
	"time"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/call"
	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/function"
	"github.com/parley/parley/handlers/command"
	"github.com/parley/parley/handlers/directory"
	"github.com/parley/parley/handlers/paging"
	view "github.com/parley/parley/projections/calls"
	"github.com/parley/parley/projections/engine"
)

// CallState is a call with those of its payloads that were asked for.
type CallState struct {
	call.Call
	Input  codec.Raw         `json:"input,omitzero"`
	Result codec.Raw         `json:"result,omitzero" doc:"Once it has succeeded."`
	Error  *function.Failure `json:"error,omitzero" doc:"Why it did not succeed. While it is open, why its last attempt ended."`
	Notes  []CallNote        `json:"notes,omitzero"`

	Consequential bool `json:"consequential,omitzero" doc:"Only where one call is read: it or a call below it is open, may have run an action that mutates, has sent a message, or has had an action rejected."`
}

// CallNote is a note and when it was made.
type CallNote struct {
	call.Note
	Time time.Time `json:"time"`
}

func (s CallState) size() int {
	size := len(s.Input) + len(s.Result)
	if s.Error != nil {
		size += len(s.Error.Message) + len(s.Error.Details)
	}
	for _, note := range s.Notes {
		size += len(note.Message)
	}
	return size
}

// treeFor returns the tree of a call that the caller may read.
func (s *Service) treeFor(ctx context.Context, by access.Principal, id string) (call.Tree, error) {
	if err := call.CheckID("id", id); err != nil {
		return call.Tree{}, err
	}
	tree, err := s.Trees.Tree(ctx, id)
	if err == nil && !tree.Call(id).Involves(by) {
		err = call.Unknown("id")
	}
	return tree, err
}

// AwaitOutcome returns a call, without its input or notes, once it has ended or that long has passed.
func (s *Service) AwaitOutcome(ctx context.Context, by command.Caller, id string, wait time.Duration) (CallState, error) {
	c, err := s.awaitEnd(ctx, by, id, wait)
	if err != nil {
		return CallState{}, err
	}
	return s.showOutcome(ctx, by, c)
}

// AwaitStarted is AwaitOutcome for a call that the caller has just made.
func (s *Service) AwaitStarted(ctx context.Context, by command.Caller, started CallState, wait time.Duration) (CallState, error) {
	if wait <= 0 || !started.Status.Open() {
		return started, nil
	}
	ended, err := s.AwaitOutcome(ctx, by, started.ID, wait)
	if fault.Temporary(err) {
		// The call is stored, and a refusal would invite the caller to make it again.
		return started, nil
	}
	return ended, err
}

func (s *Service) awaitEnd(ctx context.Context, by command.Caller, id string, wait time.Duration) (call.Call, error) {
	return directory.LongPoll(ctx, s.Directory, by.Principal, view.EndOf(id), wait, func(by access.Principal) (call.Call, bool, error) {
		tree, err := s.treeFor(ctx, by, id)
		c := tree.Call(id)
		return c, !c.Status.Open(), err
	})
}

// ReadCall is AwaitOutcome with all of the call's payloads.
func (s *Service) ReadCall(ctx context.Context, by command.Caller, id string, wait time.Duration) (CallState, error) {
	c, err := s.awaitEnd(ctx, by, id, wait)
	if err != nil {
		return CallState{}, err
	}
	state, err := s.withOutcome(ctx, c)
	if err != nil {
		return state, err
	}
	if err := s.addInput(ctx, &state); err != nil {
		return state, err
	}
	if err := s.addNotes(ctx, &state); err != nil {
		return state, err
	}
	tree, err := s.Trees.Tree(ctx, id)
	if err != nil {
		return state, err
	}
	state.Consequential = tree.Consequential(id)
	return state, s.show(ctx, by, state)
}

func (s *Service) withOutcome(ctx context.Context, c call.Call) (CallState, error) {
	renewal, err := s.renewalOf(ctx, c)
	state := CallState{Call: c.WithRenewal(renewal)}
	if err != nil || c.Latest.IsZero() {
		return state, err
	}
	latest, isRecent := s.Trees.shortcuts.outcomes.Peek(c.Latest)
	if !isRecent {
		e, err := s.Node.Event(ctx, c.Latest)
		if err != nil {
			return state, err
		}
		latest = e.Fact
	}
	state.Result, state.Error = call.Payload(latest)
	return state, nil
}

func (s *Service) addInput(ctx context.Context, state *CallState) error {
	requested, err := command.FactAt[call.Requested](ctx, s.Node, state.Request.Ref)
	state.Input = requested.Input
	return err
}

func (s *Service) addNotes(ctx context.Context, state *CallState) error {
	events, err := s.eventsAt(ctx, state.Request.Ref.Stream, state.Call.Notes)
	for _, e := range events {
		noted, _ := e.Fact.(call.Noted)
		state.Notes = append(state.Notes, CallNote{noted.Note, e.Recorded})
	}
	return err
}

// eventsAt reads many events of a tree at once, which the log cannot.
func (s *Service) eventsAt(ctx context.Context, stream event.Stream, revisions []int64) ([]event.Event, error) {
	if len(revisions) == 0 {
		return nil, nil
	}
	if err := s.Node.AwaitView(ctx, s.View); err != nil {
		return nil, err
	}
	stored, err := s.View.Bodies(ctx, stream, revisions)
	if err != nil {
		return nil, err
	}
	events := make([]event.Event, len(stored))
	for i, body := range stored {
		events[i], err = call.Streams.Decode(body)
		if err != nil {
			return nil, err
		}
	}
	return events, nil
}

// CallTree returns a page of a call and those below it, each parent before its
// children. Only a call's own parties, and those who read everything, get its payloads.
func (s *Service) CallTree(ctx context.Context, by command.Caller, id string, want paging.Request) (paging.Page[CallState], error) {
	page, size := paging.Page[CallState]{Items: []CallState{}}, 0
	tree, err := s.treeFor(ctx, by.Principal, id)
	if err != nil {
		return page, err
	}
	if after := want.After; after != "" && (!strings.HasPrefix(after+".", id+".") || tree.Call(after).ID == "") {
		return page, fault.InvalidCursor.At("after", "%.200q names no call in this tree", after)
	}
	for c := range tree.Subtree(id, want.After) {
		if len(page.Items) == want.Limit || size >= engine.PageBytes {
			page.Next = page.Items[len(page.Items)-1].ID
			break
		}
		state, err := s.shownTo(ctx, by, c)
		if err != nil {
			return page, err
		}
		page.Items = append(page.Items, state)
		size += state.size()
	}
	return page, nil
}

func (s *Service) shownTo(ctx context.Context, by command.Caller, c call.Call) (state CallState, err error) {
	state = CallState{Call: c}
	if c.Involves(by.Principal) {
		state, err = s.withOutcome(ctx, c)
		if err != nil {
			return state, err
		}
		if err := s.addInput(ctx, &state); err != nil {
			return state, err
		}
	}
	if err := s.addNotes(ctx, &state); err != nil {
		return state, err
	}
	return state, s.show(ctx, by, state)
}

// Calls lists calls, newest first. An agent without a reading role sees those that it made or was given.
func (s *Service) Calls(ctx context.Context, by command.Caller, filter CallFilter, want paging.Request) (page paging.Page[CallSummary], err error) {
	filter.Party, err = by.AgentFilter("", access.ReadAll)
	if err != nil {
		return page, err
	}
	return s.list(ctx, filter, want)
}

func (s *Service) list(ctx context.Context, filter CallFilter, want paging.Request) (paging.Page[CallSummary], error) {
	if err := s.Node.AwaitView(ctx, s.View); err != nil {
		return paging.Page[CallSummary]{}, err
	}
	found, err := s.View.Calls(ctx, filter, want.After, want.Limit)
	return paging.Of(found, func(c CallSummary) string { return c.ID }), err
}
