package backup

import (
	"strings"
	"time"

	"github.com/parley/parley/domain/event"
)

// Kind is a kind of work that a restore holds.
type Kind string

// The kinds. A question only gets the warning: it is its call that waits for a release.
const (
	Call     Kind = "call"
	Action   Kind = "action"
	Question Kind = "question"
	Delivery Kind = "delivery"
	Message  Kind = "message"
)

// Work names a call, an action, a question, a trigger's delivery or a delayed message.
// The facts about it go in its own stream, so that a hold and a use have one order. They hold no caller's text.
type Work struct {
	Kind Kind   `json:"kind" enum:"call,action,question,delivery,message"`
	ID   string `json:"id"`
}

// Held keeps work from going on, since it may have been done after the backup.
// The hold outlasts the end of the work, so that nothing does it again in its place.
type Held struct {
	Work
	BackupAt time.Time `json:"backup_at"`
}

// Released is a person's word that held work may go on.
type Released struct{ Work }

// Cancelled is a person's word that a held action or delivery must not. Calls and messages have cancels of their own.
type Cancelled struct{ Work }

func (f Held) Header() event.Envelope {
	return event.Envelope{Type: "parley.work.held.v1", Subject: f.ID}
}

func (f Released) Header() event.Envelope {
	return event.Envelope{Type: "parley.work.released.v1", Subject: f.ID}
}

func (f Cancelled) Header() event.Envelope {
	return event.Envelope{Type: "parley.work.cancelled.v1", Subject: f.ID}
}

const (
	warningStart = "Warning: this may have run already. The mesh was restored from a backup of "
	warningEnd   = ", and knows nothing of what happened after that."
)

// Warning is for whoever is about to let work go on that was open at that time.
func Warning(backupAt time.Time) string {
	return warningStart + backupAt.UTC().Format(time.RFC3339) + warningEnd
}

// WarningIn returns the warning that a text begins with, or "".
func WarningIn(text string) string {
	before, _, found := strings.Cut(text, warningEnd)
	if !found || !strings.HasPrefix(before, warningStart) {
		return ""
	}
	return before + warningEnd
}

// Warn begins a text with the warning, in place of any that it has.
func Warn(warning, text string) string {
	return strings.TrimSpace(warning + " " + strings.TrimSpace(strings.TrimPrefix(text, WarningIn(text))))
}
