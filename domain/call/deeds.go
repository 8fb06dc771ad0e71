package call

import (
	"cmp"
	"slices"
	"time"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/action"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/table"
)

// deed is a call's copy of the state of one of its actions. It may lag behind the action's
// own stream, but an action that may have begun is never shown here as one that has not.
type deed struct {
	status  action.Status
	try     int
	hash    string
	mutates bool
	// entries has one number for each time that a function asked for it, and latest is the one asked for last.
	entries []int
	latest  int
	// run asked last, and named that attempt, or none.
	run, attempt int
}

func (d deed) isEffect() bool { return d.mutates && d.status.MayHaveActed() }

// deeds is the actions of a journal. Its tables of ids are indexes.
type deeds struct {
	byAction                 table.Table[deed]
	approvals, doubts, begun table.Table[string]
	// owed has, by digest, those that were begun and whose success has not reached the function.
	owed table.Table[string]
	// mistaken has, by resource, those of them that have succeeded after the function was given an error.
	mistaken table.Table[string]
}

func (j *journal) deed(id string) deed {
	d, _ := j.byAction.Get(id)
	return d
}

func (j *journal) owedKey(id string) string { return j.entry(j.deed(id).latest).digest + "\n" + id }

func including(ids table.Table[string], id string, included bool) table.Table[string] {
	if included {
		return ids.With(id, id)
	}
	return ids.Without(id)
}

func (j *journal) enterDeed(entry Entry, fact Entered) {
	d, known := j.byAction.Get(entry.ID)
	if !known {
		d = deed{hash: fact.ActionHash, mutates: fact.Mutates}
	}
	d.entries = append(slices.Clip(d.entries), entry.Number)
	j.byAction = j.byAction.With(entry.ID, d)
	if !known {
		j.move(ActionMoved{ActionID: entry.ID, Status: fact.Status})
	}
	j.meetDeed(entry, fact.Attempt)
}

func (j *journal) meetDeed(entry Entry, attempt int) {
	d := j.deed(entry.ID)
	d.latest = entry.Number
	d.run = entry.run
	d.attempt = attempt
	j.byAction = j.byAction.With(entry.ID, d)
	if j.delivers(entry) {
		j.owed = j.owed.Without(j.owedKey(entry.ID))
	}
	if entry.Raised == 0 {
		j.mistaken = j.mistaken.Without(mistakeKey(entry))
	}
}

// delivers reports whether answering with that entry gives the function a success that it has not had.
func (j *journal) delivers(entry Entry) bool {
	_, owed := j.owed.Get(j.owedKey(entry.ID))
	return owed && entry.Raised == 0 && j.deed(entry.ID).status == action.StatusSucceeded
}

func (j *journal) move(fact ActionMoved) {
	id := fact.ActionID
	d := j.deed(fact.ActionID)
	_, acting := j.run.acting.Get(id)
	d.status = fact.Status
	d.try = fact.Try
	j.byAction = j.byAction.With(id, d)
	j.approvals = including(j.approvals, id, d.status == action.StatusWaiting)
	j.doubts = including(j.doubts, id, d.status == action.StatusInDoubt)
	j.begun = including(j.begun, id, d.status == action.StatusBegun)
	j.run.unfinished = including(j.run.unfinished, id, d.status == action.StatusBegun && !fact.Begins)
	j.run.acting = including(j.run.acting, id, fact.Begins)
	if d.status != action.StatusInDoubt {
		j.run.awaited = j.run.awaited.Without(id)
	}
	switch latest := j.entry(d.latest); {
	case fact.Begins:
		latest.Raised = 0
		j.owed = j.owed.With(j.owedKey(id), id)
		j.put(latest)
	case fact.Raised:
		latest.Raised = fact.Try
		j.put(latest)
	case d.status.Barred() || acting && d.status == action.StatusSucceeded:
		j.owed = j.owed.Without(j.owedKey(id))
	}
	j.noteMistake(id)
}

// forgetDeed leaves an action one entry, which no longer raises.
func (j *journal) forgetDeed(id string) {
	for i, number := range j.deed(id).entries {
		entry := j.entry(number)
		entry.Raised = 0
		entry.Forgotten = i > 0
		j.put(entry)
	}
}

// retried returns the action that an equal request tries again: one whose tool raised, or whose run died.
func (j *journal) retried(digest string) string {
	for id := range j.owed.Under(digest + "\n") {
		d := j.deed(id)
		_, acting := j.run.acting.Get(id)
		earlierRun := d.run != j.run.number
		// One that a later try may yet perform has a taker already, unless the last to ask has given up.
		free := earlierRun || j.entry(d.latest).Raised != 0 || d.status == action.StatusSucceeded || d.status == action.StatusInDoubt
		if !acting && free && (!earlierRun || !j.run.journaled) {
			return id
		}
	}
	return ""
}

// Use is a function's request for an action.
type Use struct {
	Ask
	// ActionID and Status are those that the action has if it is new to the journal.
	ActionID, ActionHash string
	Status               action.Status
	Mutates              bool
}

// Use decides which action a request is.
func (t Tree) Use(by access.Principal, id string, use Use, now time.Time) (Placement, error) {
	c := t.Call(id)
	again := use.Joins
	if again == "" {
		again = c.journal.retried(use.Digest)
	}
	// What this run has asked for already is nothing new.
	use.Starts = use.Starts && c.journal.deed(again).run != c.journal.run.number
	p, fresh, err := t.place(by, "call_id", id, use.Ask, now)
	if err != nil {
		return Placement{}, err
	}
	if fresh {
		p.ID = cmp.Or(again, use.ActionID)
		// The approval is stored after this entry. If the call began to wait now,
		// a crash between the two would leave it waiting for nothing.
		if use.Status == action.StatusWaiting {
			use.Status = action.StatusAllowed
		}
		p.Facts = append(p.Facts, Entered{
			About: About{id}, Kind: KindAction, ID: p.ID, Name: use.Name, Resource: use.Resource, Mark: use.mark(), Attempt: use.Attempt,
			Status: use.Status, ActionHash: use.ActionHash, Mutates: use.Mutates,
		})
	}
	p.Facts = t.withConsequences(now, p.Facts...)
	return p, nil
}

// Deliver notes that a request which was placed before its action had succeeded is answered with that success.
// Otherwise the success would still be owed, and the next equal request would get it in place of an action of its own.
func (t Tree) Deliver(by access.Principal, id string, ask Ask, placed Placement, now time.Time) Placement {
	c, err := t.fenced(by, "call_id", id, ask.Attempt)
	if err != nil || !c.Knows(placed.ID) {
		return Placement{ID: placed.ID}
	}
	j := &c.journal
	entry := j.entry(cmp.Or(placed.Earlier.Number, j.deed(placed.ID).latest))
	if entry.run != j.run.number || !j.delivers(entry) {
		return Placement{ID: placed.ID}
	}
	p := c.matching(entry, ask, now)
	p.Facts = t.withConsequences(now, p.Facts...)
	return p
}

// Adopt enters an action that a release which kept none in the journal decided on within the call.
func (t Tree) Adopt(id string, use Use, now time.Time) []event.Fact {
	if t.Call(id).Knows(use.ActionID) {
		return nil
	}
	return t.withConsequences(now, Entered{
		About: About{id}, Kind: KindAction, ID: use.ActionID, Name: use.Name, Resource: use.Resource, Mark: use.mark(),
		Status: use.Status, ActionHash: use.ActionHash, Mutates: use.Mutates, Adopted: true,
	})
}

// Superseded returns the action of an earlier run, not known to have begun, that a new request stands in for.
func (c Call) Superseded(ask Ask) string {
	j := &c.journal
	if !j.run.journaled || j.hasTwin(ask.Digest) {
		return ""
	}
	for entry := range j.each(j.run.unaccounted, "") {
		d := j.deed(entry.ID)
		alike := likeness(entry, ask)
		unsettled := d.status.Ahead() || d.status == action.StatusBegun
		if unsettled && d.run != j.run.number && (alike == sameBranch || alike == sameResource && ask.Resource != "") {
			return entry.ID
		}
	}
	return ""
}

// Obstacle returns an action in doubt that has the same hash as another, or the same named resource.
func (c Call) Obstacle(actionID string) string {
	j := &c.journal
	d := j.deed(actionID)
	resource := j.entry(d.latest).Resource
	for id := range j.doubts.Under("") {
		other := j.deed(id)
		if id != actionID && (other.hash == d.hash || resource != "" && j.entry(other.latest).Resource == resource) {
			return id
		}
	}
	return ""
}

// Unfinished returns the actions that earlier runs began, and whose ends the call has not heard of.
func (c Call) Unfinished() []string { return slices.Collect(c.journal.run.unfinished.Under("")) }

// Uncertain returns some actions of earlier runs that the call takes for effects, and that may turn out not to have happened.
func (c Call) Uncertain() []string {
	ids := slices.AppendSeq(c.Unfinished(), c.journal.doubts.Under(""))
	return ids[:min(len(ids), maxShown)]
}

// AttemptFor is the attempt that a begin speaks for, where named is the one that it names, if any.
func (c Call) AttemptFor(actionID string, named int) int {
	return cmp.Or(named, c.journal.deed(actionID).attempt, c.Attempt)
}

// BeginAction notes in the call that an action is about to begin. It is stored before the action's own
// begin, so that after a crash between the two no later run takes the action for one that never began.
// It ends the attempt instead, if the function is mistaken about an earlier action on that resource.
func (t Tree) BeginAction(by access.Principal, id, actionID string, attempt, try int, now time.Time) ([]event.Fact, error) {
	c, err := t.fenced(by, "call_id", id, attempt)
	if err != nil {
		return nil, err
	}
	d := c.journal.deed(actionID)
	_, acting := c.journal.run.acting.Get(actionID)
	if d.entries == nil || acting && d.try == try {
		return nil, nil
	}
	if !d.isEffect() && t.mustWait(c) {
		return nil, fault.Held.New("an earlier run did something that this one has not asked for yet; authorize the action again, with wait")
	}
	if mistaken, found := c.journal.mistakeBefore(actionID); found {
		return t.withConsequences(now, c.correct(mistaken, now)...), nil
	}
	moved := ActionMoved{About: About{id}, ActionID: actionID, Status: action.StatusBegun, Try: try, Begins: true}
	return t.withConsequences(now, moved), nil
}

// Lags reports whether a call's copy of an action, at that status and try, is behind the action.
// A begin is stored in the call first and in the action second, so between the two the copy is ahead.
func Lags(status action.Status, try int, actual action.Action) bool {
	now := actual.Standing()
	canBegin := !now.Barred() && now != action.StatusWaiting && now != action.StatusSucceeded
	isAhead := status == action.StatusBegun && actual.Try < try && canBegin
	if now == "" || isAhead {
		return false
	}
	return status != now || try != actual.Try
}

// Follow brings the call's copy of an action up to date.
func (t Tree) Follow(id, actionID string, actual action.Action, now time.Time) []event.Fact {
	c := t.Call(id)
	d := c.journal.deed(actionID)
	if d.entries == nil || !c.Status.Open() || !Lags(d.status, d.try, actual) {
		return nil
	}
	_, acting := c.journal.run.acting.Get(actionID)
	moved := ActionMoved{About: About{id}, ActionID: actionID, Status: actual.Standing(), Try: actual.Try}
	moved.Raised = raises(id, actual, acting && actual.Try == d.try)
	return t.withConsequences(now, moved)
}

// AwaitDoubt makes the call wait for a person to resolve an action.
func (t Tree) AwaitDoubt(by access.Principal, id, actionID string, attempt int, now time.Time) ([]event.Fact, error) {
	c, err := t.fenced(by, "call_id", id, attempt)
	if err != nil {
		return nil, err
	}
	_, awaited := c.journal.run.awaited.Get(actionID)
	if awaited || c.journal.deed(actionID).status != action.StatusInDoubt {
		return nil, nil
	}
	return t.withConsequences(now, DoubtAwaited{About{id}, actionID}), nil
}
