package erasure

import (
	"errors"
	"iter"

	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/table"
)

// LedgerID is the id of the one stream in LedgerStreams.
const LedgerID = "main"

// LedgerStreams is the category of the stream in which erasures, legal holds and retention have one order.
var LedgerStreams = event.Category{Name: "retention", Facts: []event.Fact{
	Confirmed{}, Advanced{}, Destroyed{}, Stalled{}, Completed{}, HoldPlaced{}, HoldReleased{}, RuleSet{}, RetentionRemoved{},
}}

// ErrOvertaken says that what a search went by has changed, so that it must be made again.
var ErrOvertaken = errors.New("a hold, a rule or the work itself changed during the search")

// Confirmed records that a search is complete, and that what it listed will be erased.
type Confirmed struct {
	Search
	End int64 `json:"end" doc:"The revision that follows its last list."`
	Tally
}

// Advanced records how far a long erasure has got, so that it can go on from there.
type Advanced struct {
	ErasureID string `json:"erasure_id"`
	Next      int64  `json:"next" doc:"The revision of the next list."`
	Destroyed int64  `json:"destroyed"`
}

// Destroyed records that no pool has an erasure's keys any more. Each node now purges its copies.
type Destroyed struct {
	ErasureID string `json:"erasure_id"`
}

// Stalled records that only EventStoreDB still has earlier versions of those pools.
type Stalled struct {
	ErasureID string `json:"erasure_id"`
}

// Completed records that every copy which Parley controls is gone.
type Completed struct {
	ErasureID string `json:"erasure_id"`
}

func (f Confirmed) Header() event.Envelope {
	return event.Envelope{Type: "parley.erasure.confirmed.v1", Subject: f.ErasureID}
}

func (f Advanced) Header() event.Envelope {
	return event.Envelope{Type: "parley.erasure.advanced.v1", Subject: f.ErasureID}
}

func (f Destroyed) Header() event.Envelope {
	return event.Envelope{Type: "parley.erasure.keys_destroyed.v1", Subject: f.ErasureID}
}

func (f Stalled) Header() event.Envelope {
	return event.Envelope{Type: "parley.erasure.scavenge_awaited.v1", Subject: f.ErasureID}
}

func (f Completed) Header() event.Envelope {
	return event.Envelope{Type: "parley.erasure.completed.v1", Subject: f.ErasureID}
}

// Job is an erasure that is confirmed.
type Job struct {
	Confirmed
	Status Status
	// Next is the revision of the first list whose keys may still exist, and Destroyed counts those before it.
	Next, Destroyed int64
	// Number is its place among those whose keys are destroyed, from 1.
	Number int64
}

// Request names the event that has its request.
func (j Job) Request(mesh string) event.Ref {
	return event.Ref{Stream: Streams.Stream(mesh, j.ErasureID), Revision: j.Start}
}

// Ledger is the fold of that stream.
type Ledger struct {
	jobs table.Table[Job]
	// unfinished has the ids of the jobs that are not done.
	unfinished table.Table[string]
	holds      table.Table[LegalHold]
	rules      table.Table[RetentionRule]
	// Changes counts those of the holds and the rules, and Destructions the erasures whose keys are destroyed.
	Changes, Destructions int64
}

// Evolve applies one event.
func (l Ledger) Evolve(e event.Event) Ledger {
	job, _ := l.jobs.Get(e.Subject)
	switch fact := e.Fact.(type) {
	case Confirmed:
		job = Job{Confirmed: fact, Status: Erasing, Next: fact.Start + 1}
		l.unfinished = l.unfinished.With(fact.ErasureID, fact.ErasureID)
	case Advanced:
		job.Next, job.Destroyed = fact.Next, fact.Destroyed
	case Destroyed:
		l.Destructions++
		job.Status, job.Number = Purging, l.Destructions
	case Stalled:
		job.Status = AwaitingScavenge
	case Completed:
		job.Status = Done
		l.unfinished = l.unfinished.Without(fact.ErasureID)
	default:
		return l.evolveHolds(e).evolveRules(e)
	}
	l.jobs = l.jobs.With(job.ErasureID, job)
	return l
}

// Job reports false for an erasure that is not confirmed.
func (l Ledger) Job(id string) (Job, bool) { return l.jobs.Get(id) }

// Jobs yields all that were ever confirmed.
func (l Ledger) Jobs() iter.Seq[Job] { return l.jobs.After("") }

// Unfinished returns the jobs that have that status, which is not Done.
func (l Ledger) Unfinished(status Status) (jobs []Job) {
	for id := range l.unfinished.After("") {
		if job, _ := l.Job(id); job.Status == status {
			jobs = append(jobs, job)
		}
	}
	return jobs
}

// Confirm lets an erasure go ahead, if its search went by the holds and rules that are in force. searched is the ledger as it was then.
func (l Ledger) Confirm(found Confirmed, searched Ledger) ([]event.Fact, error) {
	if _, confirmed := l.Job(found.ErasureID); confirmed {
		return nil, nil
	}
	if l.Changes != searched.Changes {
		return nil, ErrOvertaken
	}
	return []event.Fact{found}, nil
}

// Advance records the next step of a job, unless it has moved on from where it was.
func (l Ledger) Advance(was Job, step event.Fact) []event.Fact {
	if now, _ := l.Job(was.ErasureID); now.Status != was.Status || now.Next != was.Next {
		return nil
	}
	return []event.Fact{step}
}
