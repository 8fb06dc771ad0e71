// Package login holds the rules of single sign-on: what a person's groups at the provider give them, and for how long.
package login

import (
	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/event"
)

var (
	// Streams has one stream for each login. The provider is asked every few minutes, so these are kept out of history.
	Streams = event.Category{Name: "login", Loading: event.LastEvent, Lifespan: event.Transient, Bookkeeping: true, Facts: []event.Fact{Login{}}}
	// HistoryStreams has one stream for each person's key, which tells auditors of their logins.
	HistoryStreams = event.Category{Name: "person", Loading: event.LastEvent, Facts: []event.Fact{Started{}, Ended{}}}
)

// Started records that a person signed on.
type Started struct {
	LoginID string      `json:"login_id"`
	Role    access.Role `json:"role" enum:"admin,approver,auditor,analyst,enroller"`
	Groups  []string    `json:"groups,omitzero" doc:"The approver groups that they are in."`
}

// Ended records that a login ended before its time.
type Ended struct {
	LoginID string `json:"login_id"`
	Reason  string `json:"reason"`
}

func (f Started) Header() event.Envelope {
	return event.Envelope{Type: "parley.login.started.v1", Subject: f.LoginID}
}

func (f Ended) Header() event.Envelope {
	return event.Envelope{Type: "parley.login.ended.v1", Subject: f.LoginID}
}

func (l Login) Header() event.Envelope {
	return event.Envelope{Type: "parley.login.saved.v1", Subject: l.ID}
}
