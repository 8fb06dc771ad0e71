package access

import (
	"encoding/base64"
	"strings"
	"time"

	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/trust"
)

const outputTokenPrefix = tokenPrefix + "output_"

// outputContext keeps an output token from being opened as anything else that the master key seals.
var outputContext = []byte("output")

// OutputGrant is what an output token holds: leave to read one call's output in the name of whoever made the token.
type OutputGrant struct {
	ID         string      `json:"id"`
	CallID     string      `json:"call"`
	WithResult bool        `json:"result,omitzero"`
	ExpiresAt  time.Time   `json:"expires"`
	Actor      event.Actor `json:"actor"`
	Role       Role        `json:"role,omitzero"`
	Credential string      `json:"credential,omitzero"`
	Renewal    int         `json:"renewal,omitzero"`
	LoginID    string      `json:"login,omitzero"`
	Work       trust.Work  `json:"work,omitzero"`
}

// Maker is who made the token, as they were then.
func (g OutputGrant) Maker() Principal {
	return Principal{Actor: g.Actor, Role: g.Role, Credential: g.Credential, Renewal: g.Renewal, LoginID: g.LoginID}
}

// CheckExpiry refuses a grant that has run out.
func (g OutputGrant) CheckExpiry(now time.Time) error {
	if now.Before(g.ExpiresAt) {
		return nil
	}
	return fault.TokenExpired.At("token", "expired at %s; make another", g.ExpiresAt.Format(time.RFC3339))
}

// IssueOutputToken returns a grant as text that is safe in a URL. The log holds nothing of it.
func (k MasterKey) IssueOutputToken(g OutputGrant) (string, error) {
	content, err := codec.Encode(g)
	return outputTokenPrefix + base64.RawURLEncoding.EncodeToString(k.current().secrets.Seal(nil, nil, content, outputContext)), err
}

// OpenOutputToken returns the grant of a token that has not expired.
func (k MasterKey) OpenOutputToken(token string, now time.Time) (g OutputGrant, err error) {
	text, hasPrefix := strings.CutPrefix(token, outputTokenPrefix)
	sealed, malformed := base64.RawURLEncoding.DecodeString(text)
	content, err := k.openPresented(sealed, outputContext)
	if !hasPrefix || malformed != nil || err != nil || codec.DecodeStored(content, &g) != nil {
		return OutputGrant{}, fault.Unauthenticated.At("token", "is not an output token of this mesh")
	}
	return g, g.CheckExpiry(now)
}
