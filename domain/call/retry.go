package call

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
)

// Latest returns a call's last successor, or the call itself if it has none.
func (t Tree) Latest(id string) Call {
	c := t.Call(id)
	for c.Successor != "" {
		c = t.Call(c.Successor)
	}
	return c
}

func (c Call) unsuccessful() bool { return !c.Status.Open() && c.Status != StatusSucceeded }

// childToRetry returns the child that an equal request tries again: one that acted, and then did not succeed.
// The new child is its successor, so that a retry loop around a child repeats no action.
func (t Tree) childToRetry(parent Call, digest string) Call {
	for id := range parent.journal.retryable.Under(digest + "\n") {
		if child := t.Call(id); child.Successor == "" && parent.Journaled() {
			return child
		}
	}
	return Call{}
}

// noteRetryable tells the parent of a call that has just ended, if an equal request would try that call again.
func (t Tree) noteRetryable(child Call) Tree {
	parent := t.Call(child.above())
	number, known := parent.journal.byID.Get(child.ID)
	if !known || !child.unsuccessful() || !t.hasEffect(child) {
		return t
	}
	parent.journal.retryable = parent.journal.retryable.With(parent.journal.entry(number).digest+"\n"+child.ID, child.ID)
	return t.with(parent)
}

// Retry gives a call that has ended without success its one successor. first is the
// call's first request, with StartsAt only if the successor must wait for its turn. hook is its webhook, if it has one.
func (t Tree) Retry(by access.Principal, id string, first Requested, hook WebhookSet, limits Limits, now time.Time) ([]event.Fact, error) {
	c := t.Call(id)
	switch {
	case !c.Involves(by):
		return nil, Unknown("id")
	case by.Actor != c.Caller && !by.Can(access.Administer):
		return nil, fault.Forbidden.New("only its caller or an admin can retry a call")
	case c.Successor != "":
		return nil, nil
	case c.Status.Open():
		return nil, fault.CallOpen.New("the call %s is still %s", id, c.Status)
	case c.Status == StatusSucceeded:
		return nil, fault.CallEnded.New("the call %s has succeeded, so there is nothing to retry", id)
	}
	first.Caller = c.Caller
	first.AgentID = c.AgentID
	first.Deadline = now.Add(c.timeout)
	first.TraceParent = c.TraceParent
	first.Cause = c.Request
	first.Span = Span{}
	first.Round = ""
	next, err := t.following(c, first, limits)
	if err != nil {
		return nil, err
	}
	if hook.URL == "" {
		return []event.Fact{next}, nil
	}
	hook.CallID = next.CallID
	return []event.Fact{next, hook}, nil
}

// Redeliver decides on a trigger's replay of the delivery that became that call. next is the call as if it were
// new, and round names the replay. It returns the id of the call that the round has become.
func (t Tree) Redeliver(id, round string, next Requested, limits Limits) (string, []event.Fact, error) {
	if made, done := t.rounds.Get(round); done {
		return made, nil, nil
	}
	next.Round = round
	next, err := t.following(t.Latest(id), next, limits)
	return next.CallID, []event.Fact{next}, err
}

// following makes next the successor of a call. If that call ended without success, next is a
// retry and goes on from its journal. Otherwise next is a replay, and does all the work again.
func (t Tree) following(c Call, next Requested, limits Limits) (Requested, error) {
	if t.erased {
		return next, fault.Erased.New("payloads of the tree of the call %s were erased, so it cannot run again; make a new call", c.ID)
	}
	if c.Held() {
		return next, errHeldBack(c)
	}
	if reason := limits.Breach(0, t.size); reason != "" {
		return next, Refused{Target: c.Target(), Reason: reason}.Err()
	}
	for below := range t.family(c.ID) {
		if c.Status.Abandons() && below.Status.Open() {
			return next, fault.Unavailable.New("the calls below %s are still being cancelled", c.ID)
		}
	}
	// The journal that it goes by holds what that call was handed.
	next = next.lowered(c.Label())
	next.CallID = RootOf(c.ID) + "~" + strconv.Itoa(t.successors+1)
	next.Parent = ""
	next.Detached = false
	next.Attempt = 1
	if !next.StartsAt.IsZero() {
		next.Attempt = 0
	}
	next.Format = journalFormat
	next.RetryOf = ""
	next.ReplayOf = ""
	next.Origin = ""
	if c.Status.Open() || c.Status == StatusSucceeded {
		next.ReplayOf = c.ID
	} else {
		next.RetryOf = c.ID
		next.Origin = c.Origin()
	}
	return next, nil
}

// Lineage returns the calls whose journals a successor of this one would go by: itself, and all below it.
func (t Tree) Lineage(id string) []Call { return slices.Collect(t.family(id)) }

// MayHaveOrigin reports whether an id is that of a successor, or of a call below one.
func MayHaveOrigin(id string) bool { return strings.Contains(id, "~") }

// Origin is the id of the call that began this one's journal.
func (c Call) Origin() string { return cmp.Or(c.origin, c.ID) }
