package call

import (
	"cmp"
	"slices"
	"time"

	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/function"
)

const (
	// Quiet is how long a request is held with nothing more matched before a person is asked.
	Quiet = 10 * time.Second
	// maxHeld and maxShown bound what that person is shown of the new and of the old.
	maxHeld  = 16
	maxShown = 100
)

// hold is the requests of a run that wait for earlier effects to be accounted for.
type hold struct {
	held                         []heldRequest
	quietAt                      time.Time
	diverged, cleared, reordered bool
}

type heldRequest struct {
	Ask
	revision int64
}

func (r heldRequest) is(m Mark) bool { return r.Digest == m.Digest && r.Branch == m.Branch }

func (h hold) with(f Held, revision int64) hold {
	ask := Ask{Place: Place{Branch: f.Branch}, Kind: f.Kind, Digest: f.Digest, Name: f.Name, Resource: f.Resource}
	h.held = append(slices.Clip(h.held), heldRequest{ask, revision})
	h.quietAt = f.Until
	return h
}

func (h hold) without(m Mark) hold {
	h.held = slices.DeleteFunc(slices.Clone(h.held), func(r heldRequest) bool { return r.is(m) })
	return h
}

// extended returns the new end of the quiet period once a request has been matched.
// It is zero if no other request is held.
func (h hold) extended(matched Mark, now time.Time) time.Time {
	if len(h.without(matched).held) == 0 {
		return time.Time{}
	}
	return now.Add(Quiet)
}

// progress notes a match, which shows that the run may yet be on the old path.
func (h *hold) progress(quietAt time.Time) {
	h.quietAt = quietAt
	h.diverged = false
}

func (j *journal) endHold(f HoldEnded) {
	j.run.hold = hold{cleared: j.run.cleared || f.Cleared, reordered: j.run.reordered || f.Reordered}
	if f.Cleared {
		j.replaysOpenCall = false
		j.ruling.applied = true
	}
}

func (c Call) holding(ask Ask, now time.Time) Placement {
	h := c.journal.run.hold
	if len(h.held) == maxHeld || slices.ContainsFunc(h.held, func(r heldRequest) bool { return r.is(ask.mark()) }) {
		return Placement{}
	}
	held := Held{About: About{c.ID}, Kind: ask.Kind, Name: ask.Name, Resource: ask.Resource, Mark: ask.mark(), Request: ask.Request}
	if !h.diverged {
		held.Until = cmp.Or(h.quietAt, now.Add(Quiet))
	}
	return Placement{Facts: []event.Fact{held}}
}

// afterQuiet decides on a hold that nothing has been matched in for a while.
func (t Tree) afterQuiet(c Call) event.Fact {
	j := &c.journal
	hasTwin := func(r heldRequest) bool { return j.hasTwin(r.Digest) }
	mayAct := func(r heldRequest) bool { return r.Kind != KindQuestion }
	switch {
	case slices.ContainsFunc(j.run.held, hasTwin) && !j.run.reordered:
		// The branch that first asked has not come, so the work is divided differently this time.
		return HoldEnded{About: About{c.ID}, Reordered: true}
	case !j.run.cleared && t.hasUnaccounted(c) && slices.ContainsFunc(j.run.held, mayAct):
		return Diverged{About{c.ID}, c.AgentID, c.Target(), c.Attempt}
	default:
		return HoldEnded{About: About{c.ID}}
	}
}

// Choice is what a person can do about a call that has diverged.
type Choice string

// The choices.
const (
	TakeOld  Choice = "old"
	RunNew   Choice = "new"
	FailCall Choice = "fail"
)

// Ruling is a person's answer to a divergence.
type Ruling struct {
	Attempt int    `json:"attempt" doc:"The one that diverged, as the person saw it."`
	Choice  Choice `json:"choice" enum:"old,new,fail" doc:"Take the old result, run the new as well, or fail the call."`
	Comment string `json:"comment,omitzero" maxLength:"4096"`
}

// ruling lasts for the attempt that first applies it, which is a later one if the worker had gone.
type ruling struct {
	choice  Choice
	by      event.Actor
	pairs   []Pair
	applied bool
}

// Fork is where a rerun has left the old path.
type Fork struct {
	Old []Entry
	// New has the events that hold the new requests, and Takes for each the entry whose result it would get, or 0.
	New   []event.Ref
	Takes []int
}

// Fork returns the divergence of a call, if it has one.
func (t Tree) Fork(id string) (Fork, bool) {
	c := t.Call(id)
	if !c.Status.Open() || !c.journal.run.diverged {
		return Fork{}, false
	}
	held := c.journal.run.held
	fork := Fork{Old: t.shown(id), Takes: make([]int, len(held))}
	for _, r := range held {
		fork.New = append(fork.New, event.Ref{Stream: c.Request.Ref.Stream, Revision: r.revision})
	}
	for least := sameBranch; least > unlike; least-- {
		for i, r := range held {
			at := slices.IndexFunc(fork.Old, func(old Entry) bool {
				return likeness(old, r.Ask) >= least && !slices.Contains(fork.Takes, old.Number)
			})
			if fork.Takes[i] == 0 && at >= 0 {
				fork.Takes[i] = fork.Old[at].Number
			}
		}
	}
	return fork, true
}

func (t Tree) shown(id string) (effects []Entry) {
	for entry := range t.Unaccounted(id) {
		effects = append(effects, entry)
		if len(effects) == maxShown {
			break
		}
	}
	slices.SortFunc(effects, func(a, b Entry) int { return a.Number - b.Number })
	return effects
}

// How far a request agrees with an entry. Each takes in those before it.
const (
	unlike = iota
	sameKind
	sameName
	sameResource
	sameBranch
)

func likeness(old Entry, ask Ask) int {
	switch {
	case old.Kind != ask.Kind:
		return unlike
	case old.Name != ask.Name:
		return sameKind
	case old.Resource != ask.Resource:
		return sameName
	case old.Branch != ask.Branch:
		return sameResource
	default:
		return sameBranch
	}
}

// counterpart returns the effect whose result a new request takes, if a person has chosen that.
// One that they were not shown takes only that of the same tool or target, and the same resource.
func (t Tree) counterpart(c Call, ask Ask) (Entry, bool) {
	r := c.journal.ruling
	if r.choice != TakeOld {
		return Entry{}, false
	}
	var best Entry
	for old := range t.Unaccounted(c.ID) {
		if slices.Contains(r.pairs, Pair{ask.Digest, old.Number}) {
			return old, true
		}
		if alike := likeness(old, ask); alike >= sameResource && (best.Number == 0 || alike > likeness(best, ask)) {
			best = old
		}
	}
	return best, best.Number != 0
}

// Rule decides on a person's answer to a divergence.
func (t Tree) Rule(id string, r Ruling, by event.Actor, now time.Time) ([]event.Fact, error) {
	c := t.Call(id)
	fork, diverged := t.Fork(id)
	ruled := Ruled{About: About{id}, Ruling: r}
	if err := event.CheckProse("comment", r.Comment, maxNoteBytes); err != nil {
		return nil, err
	}
	switch {
	case !slices.Contains([]Choice{TakeOld, RunNew, FailCall}, r.Choice):
		return nil, fault.InvalidField.At("choice", "%.40q is not old, new or fail", r.Choice)
	case r.Attempt < 1:
		return nil, fault.InvalidField.At("attempt", "is required: give the one that diverged")
	case !diverged && c.journal.ruling.by != "":
		return nil, fault.AlreadyDecided.New("%s has answered first, and chose %s; this answer was not used", c.journal.ruling.by, c.journal.ruling.choice)
	case !diverged:
		return nil, fault.AlreadyDecided.New("the call %s has no divergence to answer", id)
	case r.Attempt != c.Attempt:
		return nil, errStaleAttempt(id, r.Attempt)
	case r.Choice == FailCall:
		failure := function.Failure{Code: CodeDiverged, Message: "a rerun asked for something new, and " + string(by) + " failed the call"}
		ending := c.withdraw(StatusFailed, Failed{c.outcome(StatusFailed), failure})
		return t.withConsequences(now, append([]event.Fact{ruled}, ending...)...), nil
	case r.Choice == RunNew:
		return t.withConsequences(now, ruled), nil
	}
	for i, number := range fork.Takes {
		if number != 0 {
			ruled.Pairs = append(ruled.Pairs, Pair{c.journal.run.held[i].Digest, number})
		}
	}
	if ruled.Pairs == nil {
		return nil, fault.InvalidField.At("choice", "no earlier result can stand in for what is now asked; choose new or fail")
	}
	return t.withConsequences(now, ruled), nil
}

// strayed returns the fact for a run that returns with effects unaccounted for, if this is one.
func (t Tree) strayed(c Call) []event.Fact {
	if j := &c.journal; !j.run.journaled || j.ruling.choice == RunNew {
		return nil
	}
	var ids []string
	for _, entry := range t.shown(c.ID) {
		if entry.Number > c.journal.foreign {
			ids = append(ids, entry.ID)
		}
	}
	if ids == nil {
		return nil
	}
	return []event.Fact{Strayed{About{c.ID}, c.AgentID, ids}}
}
