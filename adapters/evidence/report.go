package evidence

import (
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"time"
	"unicode/utf8"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/approval"
	"github.com/parley/parley/domain/audit"
	"github.com/parley/parley/domain/canon"
	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/guard"
	auditing "github.com/parley/parley/handlers/audit"
)

// A report is for reading, so it stops where a browser would struggle. The other files have the rest.
const (
	reportedEvents    = 5000
	reportedApprovals = 1000
	reportedRunes     = 2000
)

//go:embed report.html
var reportSource string

var reportTemplate = template.Must(template.New("").Funcs(template.FuncMap{
	"time": func(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05") },
	"file": policyFile,
}).Parse(reportSource))

type report struct {
	*Manifest
	Key        string
	Checkpoint audit.Checkpoint
	Timeline   []moment
	Approvals  []approvalLine
	// ApprovalCount includes those that Approvals has no room for.
	ApprovalCount int
	Policies      []guard.PolicySet

	names          map[event.Actor]string
	lastOfApproval map[event.Stream]int64
}

type moment struct {
	Index   int64
	At      time.Time
	Actor   event.Actor
	Summary string
}

type approvalLine struct {
	ID, Agent, Status, What, Hash string
	Approver                      event.Actor
	At                            time.Time
}

func newReport(manifest *Manifest, evidence *auditing.Evidence) report {
	return report{Manifest: manifest, Key: evidence.Signer.String(), Checkpoint: evidence.Checkpoint,
		names: map[event.Actor]string{}, lastOfApproval: map[event.Stream]int64{}}
}

func (r *report) note(index int64, e *event.Event) {
	switch fact := e.Fact.(type) {
	case access.KeyIssued:
		r.names[event.KeyActor(fact.KeyID)] = fact.Name
	case interface{ Names() approval.Parties }:
		r.lastOfApproval[e.Stream] = index
	}
	if len(r.Timeline) < reportedEvents {
		r.Timeline = append(r.Timeline, moment{index, e.Recorded, e.Actor, audit.Describe(e)})
	}
}

func (r *report) noteApproval(a approval.Approval) {
	r.ApprovalCount++
	if len(r.Approvals) == reportedApprovals {
		return
	}
	var what any = a.Action
	if a.Action == nil {
		what = a.Question
	}
	form, _ := canon.Of(what) // It was stored.
	shown := codec.Visible(form, "")
	if utf8.RuneCountInString(shown) > reportedRunes {
		shown = fmt.Sprintf("%.*s… (the rest is in %s)", reportedRunes, shown, approvalsFile)
	}
	r.Approvals = append(r.Approvals, approvalLine{a.ID, a.AgentID, string(a.Status), shown, a.ActionHash, a.DecidedBy, a.RequestedAt})
}

// Who gives a key's name beside its id.
func (r *report) Who(actor event.Actor) string {
	if name := r.names[actor]; name != "" {
		return fmt.Sprintf("%q (%s)", name, actor)
	}
	return string(actor)
}

func (r *report) write(w io.Writer) error { return reportTemplate.Execute(w, r) }
