package call

import (
	"fmt"
	"iter"
	"strings"
	"time"

	"github.com/parley/parley/domain/action"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/table"
)

const (
	maxEntries     = 100_000
	maxBranchBytes = 16 << 10
)

// Kind is what an entry of a journal records.
type Kind string

// The kinds of entry. A message, a use of memory and a model's answer are steps that say what they are.
const (
	KindStep     Kind = "step"
	KindMessage  Kind = "message"
	KindMemory   Kind = "memory"
	KindModel    Kind = "model"
	KindSleep    Kind = "sleep"
	KindChild    Kind = "child"
	KindQuestion Kind = "question"
	KindAction   Kind = "action"
	KindError    Kind = "error"
)

// Place says where in a function a request is made.
type Place struct {
	Attempt int    `json:"attempt,omitzero" doc:"The attempt that asks. The request is refused once that is over."`
	Branch  string `json:"branch,omitzero" doc:"The path of steps and tasks that the request is made in, joined by slashes."`
}

// Check refuses a place that is wrong for any call.
func (p Place) Check() error {
	if p.Attempt < 0 {
		return fault.InvalidField.At("attempt", "must be at least 1")
	}
	return event.CheckLine("branch", p.Branch, maxBranchBytes)
}

// Mark is what a later run's request is known by.
type Mark struct {
	Branch string `json:"branch,omitzero"`
	Key    string `json:"key,omitzero" doc:"The request's idempotency key."`
	Digest string `json:"digest" doc:"Of what was asked."`
}

// Entry is one thing that a function has done.
type Entry struct {
	Number   int    `json:"number"`
	Kind     Kind   `json:"kind" enum:"step,message,memory,model,sleep,child,question,action,error"`
	Name     string `json:"name,omitzero" doc:"Of a step, a child's target, or tool.action."`
	Resource string `json:"resource,omitzero"`
	Branch   string `json:"branch,omitzero"`
	ID       string `json:"id,omitzero" doc:"Of the child, the approval or the action."`
	CallID   string `json:"call_id" doc:"The call that made it, which after a retry is an earlier one."`
	Attempt  int    `json:"attempt"`
	Try      int    `json:"try,omitzero" doc:"Counts the failures of a step."`
	// Forgotten is also set on a question that a successor has to ask again.
	Forgotten bool      `json:"forgotten,omitzero" doc:"A later run is not given it."`
	Time      time.Time `json:"time"`
	Until     time.Time `json:"until,omitzero" doc:"When a sleep ends."`

	// Revision is that of the event which holds its payload, of Size bytes.
	Revision int64 `json:"-"`
	Size     int   `json:"-"`
	// Key is that of the request which made it.
	Key string `json:"-"`
	// Journaled says that it was made under a claim with journal.
	Journaled bool `json:"-"`
	// Raised is the try of an action whose error reached the function here.
	Raised int `json:"-"`

	digest string
	// run is the last that asked for it.
	run int
	// unanswered marks a question that nobody answered in time.
	unanswered bool
}

// journal is all that a call's runs have done. Its tables of numbers are indexes of entries.
type journal struct {
	entries     table.Table[Entry]
	size, steps int
	// foreign counts the entries of a call that this one replays: they can be unaccounted for, but never matched.
	foreign int

	byStep, bySleep, byID table.Table[int]
	byKey                 table.Table[keyed]
	// byContent and byBranch hold the children, questions and actions.
	byContent, byBranch table.Table[int]
	deeds
	// retryable has, by digest, the children that acted and then did not succeed.
	retryable table.Table[string]

	// strict says that an entry was made which only a claim with journal can find again.
	strict bool
	// replaysOpenCall says that the call replays one that is still open, whose effects cannot all be known.
	replaysOpenCall bool
	ruling          ruling
	run             run
}

type keyed struct {
	number int
	digest string
}

// scopedKey keeps the idempotency keys of actions apart from those of children and questions.
func scopedKey(kind Kind, key string) string {
	if kind == KindAction {
		return "\n" + key
	}
	return key
}

// run is what one attempt has made of the journal.
type run struct {
	number    int
	journaled bool
	// unmatched and unaccounted begin as byContent and byBranch, and lose what is asked for again.
	unmatched, unaccounted table.Table[int]
	// acting has the actions that this run has begun, and awaited those in doubt that it waits for.
	acting, awaited table.Table[string]
	// unfinished has the actions that others began, and whose ends the call has not heard of.
	unfinished table.Table[string]
	hold
}

func numbered(n int) string { return fmt.Sprintf("%07d", n) }

func (e Entry) contentKey() string { return e.digest + "\n" + e.Branch + "\n" + numbered(e.Number) }

func (e Entry) branchKey() string { return e.Branch + "/\n" + numbered(e.Number) }

// within is the prefix of the branches inside a step or an action.
func within(branch, name string) string {
	if branch == "" {
		return name + "/"
	}
	return branch + "/" + name + "/"
}

// IsStep reports whether the entry is read with its name.
func (e Entry) IsStep() bool { return e.ID == "" && e.Kind != KindError && e.Kind != KindSleep }

// StatusOf returns what a call last heard of a child or an action in its journal, or whether a sleep is over.
func (t Tree) StatusOf(id string, e Entry, now time.Time) string {
	switch c := t.Call(id); {
	case e.Kind == KindAction:
		return string(c.journal.deed(e.ID).status)
	case e.Kind != KindSleep:
		return string(t.Call(e.ID).Status)
	case e.Until.After(now):
		return "sleeping"
	default:
		return "over"
	}
}

func (j *journal) entry(number int) Entry {
	e, _ := j.entries.Get(numbered(number))
	return e
}

func (j *journal) put(e Entry) { j.entries = j.entries.With(numbered(e.Number), e) }

// each yields the entries of an index that have that prefix.
func (j *journal) each(index table.Table[int], prefix string) iter.Seq[Entry] {
	return func(yield func(Entry) bool) {
		index.Under(prefix)(func(number int) bool { return yield(j.entry(number)) })
	}
}

func (j *journal) checkRoom() error {
	if j.size-j.foreign >= maxEntries {
		return fault.LimitReached.New("the call's journal already has %d entries, which is the limit", maxEntries)
	}
	return nil
}

// Journal yields the call's entries that come after a number, oldest first.
func (c Call) Journal(after int) iter.Seq[Entry] {
	return c.journal.entries.After(numbered(max(after, c.journal.foreign)))
}

// Knows reports whether the journal has that child, question or action.
func (c Call) Knows(id string) bool {
	_, known := c.journal.byID.Get(id)
	return known
}

// Journaled reports whether the attempt was claimed with journal.
func (c Call) Journaled() bool { return c.journal.run.journaled }

// Predates reports whether the call was made by a release that kept its actions out of the journal.
func (c Call) Predates() bool { return c.predates }

func (j *journal) startRun() {
	if j.ruling.applied {
		j.ruling = ruling{}
	}
	j.run = run{number: j.run.number + 1, unmatched: j.byContent, unaccounted: j.byBranch, unfinished: j.begun}
}

// add gives an entry the next number, and makes it the current run's.
func (c *Call) add(entry Entry, e *event.Event) Entry {
	j := &c.journal
	j.size++
	entry.Number = j.size
	entry.CallID = c.ID
	entry.Attempt = c.Attempt
	entry.Time = e.Recorded
	entry.Revision = e.Revision
	entry.run = j.run.number
	entry.Journaled = j.run.journaled
	j.put(entry)
	return entry
}

// enter adds a child, a question or an action.
func (c *Call) enter(fact Entered, e *event.Event) {
	j := &c.journal
	entry := c.add(Entry{
		Kind: fact.Kind, Name: fact.Name, Resource: fact.Resource, Branch: fact.Branch, ID: fact.ID,
		Key: fact.Key, digest: fact.Digest,
	}, e)
	if fact.Adopted {
		entry.run = 0
		entry.Journaled = false
		j.put(entry)
		j.run.unmatched = j.run.unmatched.With(entry.contentKey(), entry.Number)
		j.run.unaccounted = j.run.unaccounted.With(entry.branchKey(), entry.Number)
	}
	j.strict = j.strict || entry.Journaled
	j.index(entry, fact.Mark)
	if fact.Kind == KindAction {
		j.enterDeed(entry, fact)
	}
}

// enterAsked notes the event that makes a child or a question. Without a journal, no Entered has come before it.
func (c *Call) enterAsked(kind Kind, name, id string, e *event.Event) {
	if number, known := c.journal.byID.Get(id); known {
		entry := c.journal.entry(number)
		entry.Revision = e.Revision
		c.journal.put(entry)
	} else {
		c.enter(Entered{Kind: kind, Name: name, ID: id, Mark: Mark{Key: strings.TrimPrefix(e.Key, c.ID+"/"), Digest: e.Digest}}, e)
	}
}

func (j *journal) index(entry Entry, asked Mark) {
	j.byID = j.byID.With(entry.ID, entry.Number)
	j.byContent = j.byContent.With(entry.contentKey(), entry.Number)
	j.byBranch = j.byBranch.With(entry.branchKey(), entry.Number)
	if asked.Key != "" {
		j.byKey = j.byKey.With(scopedKey(entry.Kind, asked.Key), keyed{entry.Number, asked.Digest})
	}
	j.run.hold = j.run.without(asked)
}

// account takes an entry off the run's lists.
func (j *journal) account(entry Entry) {
	j.run.unmatched = j.run.unmatched.Without(entry.contentKey())
	j.run.unaccounted = j.run.unaccounted.Without(entry.branchKey())
}

// match gives an entry the content and the branch of the request that it now answers, for the runs to come.
func (c *Call) match(fact Matched) {
	j := &c.journal
	entry := j.entry(fact.Entry)
	j.account(entry)
	if entry.Kind == KindAction {
		// What its tool did is part of it. Those entries can still be matched, should it be begun again.
		for inside := range j.each(j.run.unaccounted, within(entry.Branch, entry.ID)) {
			j.run.unaccounted = j.run.unaccounted.Without(inside.branchKey())
		}
	}
	j.byContent = j.byContent.Without(entry.contentKey())
	j.byBranch = j.byBranch.Without(entry.branchKey())
	entry.digest = fact.Digest
	entry.Branch = fact.Branch
	entry.ID = fact.ID
	entry.run = j.run.number
	if entry.Kind == KindChild {
		entry.CallID = c.ID
	}
	j.put(entry)
	j.index(entry, fact.Mark)
	j.ruling.applied = j.ruling.applied || fact.Taken
	j.run.progress(fact.HeldUntil)
	if entry.Kind == KindAction {
		j.meetDeed(entry, fact.Attempt)
	}
}

// journalForRetry is the journal that a retry begins with. The questions and actions
// that the end of the call withdrew are marked, so that the retry asks for them again.
func (c Call) journalForRetry() journal {
	j := c.journal
	for entry := range j.entries.After("") {
		status := j.deed(entry.ID).status
		stillCounts := status.MayHaveActed() || status == action.StatusFailed || status == action.StatusRejected
		if entry.unanswered || entry.Kind == KindQuestion && c.asks(entry.ID) {
			entry.Forgotten = true
			j.put(entry)
		} else if entry.Kind == KindAction && !stillCounts {
			j.move(ActionMoved{ActionID: entry.ID, Status: action.StatusWithdrawn})
		}
	}
	j.ruling = ruling{}
	return j
}

// journalForReplay is the journal that a replay begins with: it does all its work again, and knows what was done before.
func (c Call) journalForReplay() journal {
	old := c.journalForRetry()
	return journal{
		entries: old.entries, size: old.size, foreign: old.size, byID: old.byID, byBranch: old.byBranch,
		deeds:           deeds{byAction: old.byAction, doubts: old.doubts},
		replaysOpenCall: old.replaysOpenCall || c.Status.Open(), run: run{number: old.run.number},
	}
}
