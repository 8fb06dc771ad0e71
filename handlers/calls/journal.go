package calls

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/action"
	"github.com/parley/parley/domain/call"
	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/function"
	"github.com/parley/parley/handlers/command"
	"github.com/parley/parley/handlers/paging"
)

// inlineBytes is the largest step that the list of a journal holds, so that a worker can keep the list in memory.
const inlineBytes = 2 << 10

// RecordStep keeps a result or a failure for a call's later attempts, and returns the one that stands.
func (s *Service) RecordStep(ctx context.Context, by command.Caller, id string, step call.Step) (call.Step, error) {
	step, err := step.Checked(s.Node.MaxEventBytes)
	if err != nil {
		return call.Step{}, err
	}
	result, err := s.Trees.submit(ctx, id, treeCommand{
		// The step's name makes a repeat harmless.
		By: withoutKey(by),
		Decide: func(tree call.Tree, now time.Time) ([]event.Fact, error) {
			return tree.Step(by.Principal, id, step, now)
		},
	})(ctx)
	if stepped, isFirst := command.FactOf[call.Stepped](result.Events); err != nil || isFirst {
		return stepped.Step, err
	}
	return s.stepOf(ctx, result.State.Call(id), step.Name, step.Try)
}

// Step returns a result that was recorded, or with a try a failure. It is the agent's working, which its caller does not see.
func (s *Service) Step(ctx context.Context, by command.Caller, id, name string, try int) (call.Step, error) {
	tree, err := s.treeFor(ctx, by.Principal, id)
	if err != nil {
		return call.Step{}, err
	}
	if by.NeedSelfOr(tree.Call(id).AgentID, access.ReadAll) != nil {
		return call.Step{}, errNoStep(name)
	}
	if err := s.showJournal(ctx, by, tree.Call(id)); err != nil {
		return call.Step{}, err
	}
	if len(tree.Replay(by.Principal, id, name, try, s.Node.Now())) > 0 {
		err := s.Trees.apply(ctx, by.Principal, id, func(tree call.Tree, now time.Time) ([]event.Fact, error) {
			return tree.Replay(by.Principal, id, name, try, now), nil
		})
		if err != nil {
			return call.Step{}, err
		}
	}
	return s.stepOf(ctx, tree.Call(id), name, try)
}

func (s *Service) stepOf(ctx context.Context, c call.Call, name string, try int) (call.Step, error) {
	ref, recorded := c.StepAt(name, try)
	if !recorded {
		return call.Step{}, errNoStep(name)
	}
	stepped, err := command.FactAt[call.Stepped](ctx, s.Node, ref)
	return stepped.Step, err
}

func errNoStep(name string) error {
	return fault.NotFound.At("name", "the call has no step %.200q", name)
}

// JournalEntry is an entry with what came of it.
type JournalEntry struct {
	call.Entry
	Status   string            `json:"status,omitzero" doc:"Of a child or an action. A sleep is sleeping or over."`
	Result   codec.Raw         `json:"result,omitzero" doc:"Of a step, unless it is over 2 KiB."`
	Error    *function.Failure `json:"error,omitzero" nullable:"false" doc:"Of a step, unless it is over 2 KiB, or of an attempt."`
	Encloses bool              `json:"encloses,omitzero" doc:"A worker must read this step by its name before it skips it, which accounts for what was done inside."`
}

// Journal returns a page of what a call's runs have done, oldest first.
func (s *Service) Journal(ctx context.Context, by command.Caller, id string, want paging.Request) (page paging.Page[JournalEntry], err error) {
	tree, err := s.treeFor(ctx, by.Principal, id)
	if err != nil {
		return page, err
	}
	c := tree.Call(id)
	if !by.Is(c.AgentID) && !by.Can(access.ReadAll) {
		return page, fault.Forbidden.New("a journal is for the call's agent, admins and auditors")
	}
	if err := s.showJournal(ctx, by, c); err != nil {
		return page, err
	}
	after, err := strconv.Atoi(cmp.Or(want.After, "0"))
	if err != nil || after < 0 {
		return page, fault.InvalidCursor.At("after", "%.40q is not the number of an entry", want.After)
	}
	entries := paging.Take(c.Journal(after), want.Limit, func(entry call.Entry) string { return strconv.Itoa(entry.Number) })
	page = paging.Map(entries, func(entry call.Entry) JournalEntry {
		return JournalEntry{Entry: entry, Status: tree.StatusOf(id, entry, s.Node.Now()), Encloses: entry.IsStep() && c.Encloses(entry)}
	})
	if !c.Status.Open() {
		if err := s.refreshActions(ctx, page.Items); err != nil {
			return page, err
		}
	}
	return page, s.addPayloads(ctx, c.Request.Ref.Stream, page.Items)
}

// refreshActions is for a call that has ended, and so hears no more of its actions.
func (s *Service) refreshActions(ctx context.Context, entries []JournalEntry) error {
	for i, entry := range entries {
		if entry.Kind != call.KindAction || entry.Status == string(action.StatusSucceeded) {
			continue
		}
		state, err := s.Actions.State(ctx, entry.ID)
		if err != nil {
			return err
		}
		entries[i].Status = cmp.Or(string(state.Standing()), entry.Status)
	}
	return nil
}

func (s *Service) addPayloads(ctx context.Context, stream event.Stream, entries []JournalEntry) error {
	byRevision := map[int64]*JournalEntry{}
	for i, entry := range entries {
		if entry.Kind == call.KindError || entry.IsStep() && entry.Size <= inlineBytes {
			byRevision[entry.Revision] = &entries[i]
		}
	}
	events, err := s.eventsAt(ctx, stream, slices.Collect(maps.Keys(byRevision)))
	for _, e := range events {
		entry := byRevision[e.Revision]
		switch fact := e.Fact.(type) {
		case call.Stepped:
			entry.Result, entry.Error = fact.Result, fact.Error
		case call.Raised:
			entry.Error = &fact.Error
		}
	}
	return err
}
