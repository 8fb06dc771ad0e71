package access

import (
	"encoding/base64"
	"time"

	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/event"
)

// SignInStreams has one stream for each link to the console that has been used, and for each session that was ended.
var SignInStreams = event.Category{Name: "signin", Loading: event.LastEvent, Facts: []event.Fact{SignedIn{}, SignedOut{}}}

// SignedIn records the one use of a link to the console.
type SignedIn struct {
	LinkID string `json:"link_id"`
}

func (f SignedIn) Header() event.Envelope {
	return event.Envelope{Type: "parley.console.signed_in.v1", Subject: f.LinkID}
}

// SignedOut records that a session's cookie stopped working.
type SignedOut struct {
	SessionID string `json:"session_id"`
}

func (f SignedOut) Header() event.Envelope {
	return event.Envelope{Type: "parley.console.signed_out.v1", Subject: f.SessionID}
}

// Pass stands for a token until it expires, and does not give the token away.
type Pass struct {
	// LinkID is set on a link's pass, which is good only for getting a session's.
	LinkID string `json:"link,omitzero"`
	// SessionID is set on a session's.
	SessionID string    `json:"session,omitzero"`
	Token     string    `json:"token"`
	ExpiresAt time.Time `json:"expires"`
}

// passContext keeps a pass and a sealed secret from being opened as each other.
var passContext = []byte("pass")

// Issue returns a pass as text that is safe in a URL or a cookie.
func (k MasterKey) Issue(p Pass) (string, error) {
	content, err := codec.Encode(p)
	return base64.RawURLEncoding.EncodeToString(k.current().secrets.Seal(nil, nil, content, passContext)), err
}

// Redeem reads a pass that has not expired.
func (k MasterKey) Redeem(text string, now time.Time) (p Pass, ok bool) {
	sealed, _ := base64.RawURLEncoding.DecodeString(text) // Text that is not base64 fails in Open.
	content, err := k.openPresented(sealed, passContext)
	ok = err == nil && codec.DecodeStored(content, &p) == nil && now.Before(p.ExpiresAt)
	return p, ok
}
